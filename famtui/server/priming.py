"""The tools for picking work up again."""

from typing import Literal

from famstore.disk.codec import Json
from famstore.fam.handles import Agent
from famstore.prompting import context as contexts
from famstore.prompting.prime import prime as primed
from famtui.server.declaring import tool


@tool
def prime(agent: Agent) -> Json:
    """Your role, the team, and where your work stands."""
    return {"text": primed(agent.fam, agent.name).text}


@tool
def context(
    agent: Agent,
    action: Literal["save", "show", "history", "restore"],
    text: str = "",
    version: int | None = None,
) -> object:
    """Notes to your future self. Every version is kept."""
    if action == "save":
        return contexts.save(agent, text)
    if action == "restore":
        return contexts.restore(agent, version)
    if action == "show":
        return contexts.show(agent.fam, agent.name, version)
    return [
        {"version": v.version, "ts": v.ts, "start": v.text[:80]}
        for v in contexts.history(agent.fam, agent.name)
    ]
