"""What a change needs: the changes of the tasks that its own waits for, and those that it was stacked on by hand.

What it merely started from, such as the rest of the train, it does not need.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from famstore.pipeline.context import GateContext
from famstore.proposals.fold import MERGED, OPEN, Proposal
from famstore.tasks.task import DONE
from famstore.text import short


class Need(NamedTuple):
    """Something that has not landed. With neither `change` nor `lost`, it is a task that is being done again."""

    id: str
    name: str
    change: Proposal | None = None
    """An open one."""
    lost: str = ""
    """Why it will never come."""


def _on(other: Proposal, context: GateContext) -> Iterator[Need]:
    name = f"change {short(other.id)} ({other.summary})"
    if other.state not in (OPEN, MERGED):
        yield Need(other.id, name, lost=f"was {other.state}")
    elif other.state == OPEN and not context.git_says(other.commit).landed:
        yield Need(other.id, name, other)


def _on_task(task_id: str, context: GateContext) -> Iterator[Need]:
    made, task = context.by_task.get(task_id, []), context.tasks.get(task_id)
    if live := [one for one in made if one.state in (OPEN, MERGED)]:
        yield from (need for one in live for need in _on(one, context))
    elif task and (task.status != DONE or task.is_cancelled):
        yield Need(task.id, f"task {task.name} ({task.summary})", lost="was cancelled" * task.is_cancelled)
    elif ended := [one for one in made if not task or one.submitted.ts >= task.retried_at]:
        yield from _on(ended[-1], context)


def _on_held(other_id: str, context: GateContext) -> Iterator[Need]:
    if (other := context.proposals.get(other_id)) is None:
        yield Need(other_id, f"change {short(other_id)}", lost="can't be read")
    elif other.state not in (OPEN, MERGED) and other.tasks:
        yield from (need for task_id in other.tasks for need in _on_task(task_id, context))
    else:
        yield from _on(other if other.state == OPEN else context.by_commit[other.commit], context)


def _submitted_later(proposal: Proposal, context: GateContext) -> Iterator[Proposal]:
    """Open proposals of commits that are in its own diff."""
    for other in filter(None, map(context.by_commit.get, proposal.revision.own)):
        if other.state == OPEN and (other.standing or proposal.id not in other.revision.holds):
            yield from [other] * (other.commit != proposal.commit)


def _held(proposal: Proposal, context: GateContext) -> Iterator[str]:
    """A part of another change goes with that one. While the part is blocked, it is the whole that waits."""
    for other_id in proposal.revision.holds:
        other = context.proposals.get(other_id)
        if not (proposal.standing and other and proposal.commit in other.revision.own):
            yield other_id


def of(proposal: Proposal, context: GateContext) -> list[Need]:
    found = [
        *(need for other in _submitted_later(proposal, context) for need in _on(other, context)),
        *(need for other_id in _held(proposal, context) for need in _on_held(other_id, context)),
        *(need for task_id in proposal.revision.after for need in _on_task(task_id, context)),
    ]
    spared = {proposal.id, *proposal.tasks, *proposal.waived} if found else set()
    return list({need.id: need for need in found if need.id not in spared}.values())


def in_order(proposals: Iterable[Proposal], context: GateContext) -> list[Proposal]:
    """These and the open changes that they need, each after all that it needs. In a cycle, one comes too soon."""
    placed, seen = list[Proposal](), set[str]()
    for first in proposals:
        path = [(first, False)]
        while path:  # a plan's chain may be longer than Python's stack
            one, is_due = path.pop()
            if is_due:
                placed.append(one)
            elif one.id not in seen:
                seen.add(one.id)
                path += [(one, True), *((n.change, False) for n in reversed(of(one, context)) if n.change)]
    return placed


def above(change_id: str, proposals: Iterable[Proposal], context: GateContext) -> list[Proposal]:
    """Those among these that need it, directly or not."""
    found, among = {change_id}, {one.id: one for one in proposals}
    for one in in_order(among.values(), context):
        found.update([one.id] if any(need.id in found for need in of(one, context)) else [])
    return [one for one in among.values() if one.id in found and one.id != change_id]
