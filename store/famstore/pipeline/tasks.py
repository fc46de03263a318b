"""Where a task stands. It is ready once each task that it waits for has arrived on the train or the trunk."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from famstore.pipeline.changes import Change
from famstore.pipeline.stages import ARRIVED, FINISHED, Stage
from famstore.tasks.task import CLAIMED, OPEN, Task

_ORDER = list(Stage)


class Awaited(NamedTuple):
    """A task that another waits for. One that is still in the queue is `WAITING` here, ready or not."""

    id: str
    name: str
    stage: Stage

    def __str__(self) -> str:
        return self.name if self.stage is Stage.WAITING else f"{self.name} ({self.stage})"


class Standing(NamedTuple):
    task: Task
    stage: Stage
    awaited: tuple[Awaited, ...] = ()
    change: Change | None = None
    """For a completed task, the change that has got least far."""


def judge(
    task: Task, earlier: Callable[[str], Awaited], changes: Sequence[Change], is_unproposed: bool
) -> Standing:
    """`earlier` gives a task by its id. `is_unproposed` says that it was completed with work in no proposal."""
    if task.status == OPEN:
        awaited = tuple(each for each in map(earlier, task.after) if each.stage not in ARRIVED)
        return Standing(task, Stage.WAITING if awaited else Stage.READY, awaited)
    if task.status == CLAIMED or task.is_cancelled:
        return Standing(task, Stage.CANCELLED if task.is_cancelled else Stage.IN_HAND)
    change = min(changes, key=lambda each: _ORDER.index(each.stage), default=None)
    stage = Stage.NOT_PROPOSED if is_unproposed else change.stage if change else Stage.DONE
    return Standing(task, stage, change=None if is_unproposed else change)


def progress(planned: Sequence[Standing]) -> tuple[int, int]:
    """How many are done, and of how many. Cancelled tasks don't count."""
    return sum(each.stage in FINISHED for each in planned), sum(
        each.stage is not Stage.CANCELLED for each in planned
    )
