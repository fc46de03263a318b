"""Retry: a task that was dropped, was cancelled or has stalled is queued again."""

from contextlib import suppress

from famstore.disk import codec
from famstore.errors import NotFound, Refused
from famstore.fam.handles import Fam, Operator
from famstore.oversight import handled
from famstore.oversight.actions.outcomes import Report
from famstore.oversight.actions.taking import change_task
from famstore.oversight.actions.undo import Batch
from famstore.pipeline import Pipeline, Stage
from famstore.plans import offers
from famstore.proposals import logs
from famstore.proposals.fold import MERGED, OPEN
from famstore.tasks import queue, task, unproposed
from famstore.tasks.task import CLAIMED, Task
from famstore.text import listed, short


def retry_one(operator: Operator, seen: Task, text: str, batch: Batch) -> str:
    """The caller holds the queue's lock."""
    fam, pipeline = operator.fam, Pipeline(operator.fam)
    if seen.status == CLAIMED and not seen.has_expired(fam.clock()):
        raise Refused(queue.whereabouts(seen), remedy=f"`famtui release {short(seen.id)}` takes it back.")
    for change in pipeline.changes(pipeline.reader.of_task(seen.id)):
        name = short(change.proposal.id)
        if change.state == MERGED:
            raise Refused(f"Task {seen.name}'s change has landed.", remedy="Post a new task.")
        if change.state == OPEN:
            ending = f"train drop {name}" if change.is_aboard else f"proposal withdraw {name}"
            raise Refused(
                f"Task {seen.name} has change {name}, which is {change.stage}.",
                remedy=f"End that first, with `famtui {ending}`.",
            )
    notes = unproposed.path(fam, seen.id), offers.path(fam, seen.id)
    change_task(operator, seen, queue.retrying(seen, text, fam.clock()), "retry", batch, *notes)
    handled.note(fam, seen.id)
    now = Pipeline(fam).task(task.find(fam, seen.id))
    state = "is next up again" if now.stage is Stage.READY else f"waits for {listed(map(str, now.awaited))}"
    return f"“{seen.summary}” {state}."


def _named(fam: Fam, reference: str) -> Task:
    """By its own id, or by its proposal's."""
    try:
        return task.find(fam, reference)
    except NotFound:
        with suppress(Refused, IndexError):
            return task.find(fam, logs.find(fam, reference).tasks[0])
        raise


def retry(operator: Operator, reference: str, text: str = "") -> Report:
    """`text` is added to the task's own."""
    codec.check_value(text, "text")
    with queue.changing(operator):
        seen, batch = _named(operator.fam, reference), Batch()
        said = retry_one(operator, seen, text.strip(), batch)
    return batch.checked(Report(said, undoable=True, data=task.find(operator.fam, seen.id).stored))
