"""The tools for knowing what the others are doing."""

from famstore.fam.handles import Agent, Fam
from famstore.team import changes
from famstore.team.intent import Intent, declare
from famtui.server.declaring import tool


@tool
def who_has(fam: Fam, path: str) -> changes.WhoHas:
    """Which agents have changed a file or folder. Ask before you edit."""
    return changes.who_has(fam, path)


@tool
def intent(agent: Agent, text: str) -> Intent:
    """Tell the team in a line what you are working on."""
    return declare(agent, text)
