"""What the agents' roles will mean for a night, where that may not be what the operator expects."""

from collections.abc import Collection, Iterator

from famstore.fam.settings import ROLES, Settings
from famstore.text import listed, one_line


def note(chosen: Settings, actor: str, everyone: Collection[str]) -> str:
    role = chosen.agent(actor).role.strip()
    if role.lower() in ("", *ROLES):
        return ""
    if usual := chosen.agent(actor).usual_role:
        return f"{actor}'s role, {one_line(role, 70)!r}, is taken to mean {usual}."
    offered = "any task" if actor in chosen.implementers(everyone) else "only the tasks that name it"
    return f"{actor}'s role, {one_line(role, 70)!r}, is not one that famtui knows. It is offered {offered}."


def notes(chosen: Settings, woken: Collection[str], everyone: Collection[str]) -> Iterator[str]:
    yield from filter(None, (note(chosen, actor, everyone) for actor in woken))
    if not (implementers := chosen.implementers(everyone)):
        yield "No agent's role is to implement, so a task is offered only to an agent that it names."
    elif not set(implementers).intersection(woken):
        yield f"Tasks that name no agent go to {listed(implementers)}, whom this does not wake."
