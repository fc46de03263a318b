"""What the agents' roles will mean for a night, where that may not be what the operator expects."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from famstore.fam.settings import ROLES, Settings
from famstore.text import listed, one_line


def note(chosen: Settings, actor: str, everyone: Collection[str]) -> str:
    role = chosen.agent(actor).role.strip()
    if role.lower() in ("", *ROLES):
        return ""
    offered = "any task" if actor in chosen.implementers(everyone) else "only the tasks that name it"
    meant = "".join(f" Did you mean {each}?" for each in get_close_matches(role.lower(), ROLES, 1, 0.75))
    return f"{actor}'s role, {one_line(role, 70)!r}, is one of your own, and it is offered {offered}.{meant}"


def notes(chosen: Settings, woken: Collection[str], everyone: Collection[str]) -> Iterator[str]:
    yield from filter(None, (note(chosen, actor, everyone) for actor in woken))
    if not (implementers := chosen.implementers(everyone)):
        yield "No agent's role is to implement, so a task is offered only to an agent that it names."
    elif not set(implementers).intersection(woken):
        yield f"Tasks that name no agent go to {listed(implementers)}, whom this does not wake."
