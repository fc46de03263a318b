"""A plan as a tree, and its night as each agent's stretches of work."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from famstore.oversight.snapshot.state import Snapshot
from famstore.pipeline import TaskStanding
from famstore.runs.record import Record
from famstore.tasks import waiting

WORK, REVIEW, SENT_BACK, ASKED = "work", "review", "sent back", "asked"


class Branch(NamedTuple):
    standing: TaskStanding
    depth: int


class Stretch(NamedTuple):
    actor: str
    kind: str
    start: float
    end: float
    label: str = ""


def tree(planned: Sequence[TaskStanding]) -> list[Branch]:
    """Each hangs under its deepest prerequisite, in the file's order. So no task moves as the work does."""
    depths, under = (
        waiting.depths([each.task for each in planned]),
        defaultdict[str, list[TaskStanding]](list),
    )

    @cache
    def deepest(ids: tuple[str, ...]) -> str:
        return max((each for each in reversed(ids) if each in depths), key=depths.__getitem__, default="")

    for each in planned:
        under[deepest(each.task.after) if each.task.id in depths else ""].append(each)
    found, left = [], under[""][::-1]
    while left:
        found.append(Branch(each := left.pop(), depths.get(each.task.id, 0)))
        left += under[each.task.id][::-1]
    return found


def stretches(snapshot: Snapshot, runs: Iterable[Record]) -> Iterator[Stretch]:
    """The oldest is first. A run that blocked a change, or that ended in a question, has a mark at its end.

    What the train sent back is marked for its author.
    """
    names = {each.task.id: each.task.name for each in snapshot.board.planned}
    blocked = defaultdict[str, list[float]](list)
    for change in (each.change for each in snapshot.board.planned if each.change):
        for said in (each.event for each in change.proposal.critiques if each.event.severity == "blocking"):
            blocked[said.actor].append(said.ts)
    asking = {one.id: one.owner for one in snapshot.leases if one.question}
    ordered = sorted(runs, key=lambda run: run.started_at)
    last = {task_id: run for run in ordered for task_id in run.tasks if asking.get(task_id) == run.actor}
    for run in ordered:
        end = run.started_at + run.length(snapshot.taken_at)
        label = next((names[each] for each in run.tasks if each in names), "")
        yield Stretch(
            run.actor, REVIEW if run.reviews else WORK, run.started_at, end, label * (not run.reviews)
        )
        if any(run.started_at <= ts <= end for ts in blocked[run.actor]):
            yield Stretch(run.actor, SENT_BACK, end, end)
        elif any(last.get(each) is run for each in run.tasks):
            yield Stretch(run.actor, ASKED, end, end)
    for one in (each.change.proposal for each in snapshot.board.planned if each.change and ordered):
        times = (each.ts for each in one.history if each.event == "returned")
        yield from (Stretch(one.author, SENT_BACK, ts, ts) for ts in times if ts > ordered[0].started_at)
