"""Where a task stands. It is ready once each task that it waits for has arrived on the train or the trunk."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from famstore.lazy import cached_property
from famstore.pipeline.changes import Change
from famstore.pipeline.stages import ARRIVED, FINISHED, LOST, Stage
from famstore.tasks.task import CLAIMED, OPEN, Task
from famstore.text import listed

_ORDER = list(Stage)


class Awaited(NamedTuple):
    """A task that another waits for. One that is still in the queue is `WAITING` here, ready or not."""

    id: str
    name: str
    stage: Stage

    def __str__(self) -> str:
        return self.name if self.stage is Stage.WAITING else f"{self.name} ({self.stage})"


class Waits(tuple[Awaited, ...]):
    """Many tasks may share one."""

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(each.id for each in self)

    @cached_property
    def lost(self) -> tuple[Awaited, ...]:
        return tuple(each for each in self if each.stage in LOST)

    def in_words(self, most: int) -> str:
        return listed(
            [*map(str, self[: most - 1]), f"{len(self) - most + 1} more"]
            if len(self) > most
            else map(str, self)
        )


class TaskStanding(NamedTuple):
    task: Task
    stage: Stage
    awaited: Waits = Waits()
    change: Change | None = None
    """For a completed task, the change that has got least far."""

    @property
    def finished_at(self) -> float:
        """When its change became able to land: at the approval or the check that did it. Else 0."""
        if not self.change or self.stage not in FINISHED:
            return 0
        one = self.change.proposal
        checked = [run.ts for run in one.evaluations if run.commit == one.commit and run.results]
        checked += (
            car.boarded_at
            for car in self.change.context.train.cars
            if car.proposal == one.id and self.change.context.train.commands
        )
        return max([min(checked, default=0), *(each.ts for each in one.approvals.values())])


def still_awaited(
    task: Task, earlier: Callable[[str], Awaited], find: Callable[[str], Task | None]
) -> Iterator[Awaited]:
    """If one that it only follows is lost, it follows what that one waited for."""
    yield from (each for each in map(earlier, task.after) if each.stage not in ARRIVED)
    seen = set(task.after)
    for task_id in (before := list(task.follows)):
        if task_id not in seen and (each := earlier(task_id)).stage not in ARRIVED:
            if each.stage not in LOST:
                yield each
            elif lost := find(task_id):
                before += (one for one in lost.waits if one not in seen)
        seen.add(task_id)


def judge(task: Task, awaited: Waits, changes: Sequence[Change], is_unproposed: bool) -> TaskStanding:
    """`is_unproposed` says that it was completed with work in no proposal."""
    if task.status == OPEN:
        return TaskStanding(task, Stage.WAITING if awaited else Stage.READY, awaited)
    if task.status == CLAIMED or task.is_cancelled:
        return TaskStanding(task, Stage.CANCELLED if task.is_cancelled else Stage.IN_HAND)
    change = min(changes, key=lambda each: _ORDER.index(each.stage), default=None)
    stage = Stage.NOT_PROPOSED if is_unproposed else change.stage if change else Stage.DONE
    return TaskStanding(task, stage, change=None if is_unproposed else change)


def progress(planned: Sequence[TaskStanding]) -> tuple[int, int]:
    """How many are done, and of how many. Cancelled tasks don't count."""
    return sum(each.stage in FINISHED for each in planned), sum(
        each.stage is not Stage.CANCELLED for each in planned
    )
