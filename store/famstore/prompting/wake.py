"""The prompt with which a loop wakes an agent. It is whole without any hook, since a program may skip those."""

from collections.abc import Sequence

from famstore.disk import codec
from famstore.fam.handles import Agent
from famstore.mail.message import Message
from famstore.permissions.autonomy import GIT, WORK, Grants
from famstore.prompting import news
from famstore.prompting.prime import prime
from famstore.prompting.quoting import LEGEND
from famstore.text import one_line, quote

TASK = "Fam mail has arrived for you, and comes with this prompt. Handle it, then stop."
_RULES = (
    "It is already reserved for you, and is acked when you finish. Reply only if you have something to add."
)


def _limits(grants: Grants, is_briefed: bool) -> list[str]:
    if not grants.level:
        return []
    commands = ", ".join(f"`{one_line(command)}`" for command in (*grants.checks, *grants.allow))
    propose = " Commit your work, and propose it." * (not is_briefed)
    if grants.is_free:
        checks = ", ".join(f"`{one_line(command)}`" for command in grants.checks if not is_briefed)
        return [
            "You are in a sandbox, where you may run any command and edit your worktree. A host that it refuses is "
            "put to the operator, who may be asleep." + propose + f" The checks are {checks}." * bool(checks)
        ]
    if grants.level == WORK:
        runnable = filter(None, ["famtui", f"git ({', '.join(GIT)})", commands])
        may = f"edit files in your worktree, and run {', '.join(runnable)}"
        how = " Run commands plainly, with no redirection or substitution." + propose
    else:
        may, how = "read, and use famtui's tools" + f", and run {commands}" * bool(commands), ""
    return [f"You may {may}. Anything else needs the operator, who may be asleep.{how}"]


def prompt(
    agent: Agent,
    messages: Sequence[Message],
    grants: Grants,
    told: news.Told,
    compaction: str,
    brief: str = "",
) -> str:
    """It has `prime` once in a conversation, and again after a compaction. The caller saves `told`."""
    fam, name = agent.fam, agent.name
    opening = [LEGEND, *news.duties_since_told(fam, name, told)]
    if told.primed != compaction:
        may_check = grants.allows("famtui check run")
        opening, told.primed = [prime(fam, name, may_check=may_check).text], compaction
    mail = (quote(codec.encode(one.stored).decode()) for one in messages)
    return "\n".join(
        [
            *opening,
            "",
            *_limits(grants, bool(brief)),
            *([brief, ""] if brief else []),
            f"{TASK} {_RULES}",
            "",
            *mail,
            "",
        ]
    )
