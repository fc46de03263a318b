"""Release: a reserved message goes back to `new/`, and a claimed task to `open/`.

Work whose holder is gone, or whose lease has run out, is released at once. If the holder may be alive the
operator is asked first. Either way the item is checked again under its lock, as it is moved.
"""

from collections.abc import Sequence
from contextlib import suppress

from famstore.disk.locks import LockTable
from famstore.errors import NotFound, Refused
from famstore.fam import settings
from famstore.fam.handles import Fam, Operator
from famstore.mail import delivery, holds, message, outbox
from famstore.mail.holds import Reservation
from famstore.mail.message import PROCESSING, STATE_WORDS, Message
from famstore.oversight.finding import Target
from famstore.oversight.outcomes import Outcome, Preview, Report, for_each
from famstore.oversight.undo import Undoable, new_batch
from famstore.tasks import queue, task
from famstore.tasks.task import CLAIMED, Task
from famstore.text import count, span

Held = Reservation | Task


def locate(fam: Fam, reference: str) -> Message | Task:
    """The message or task that an operator's command names, as `ID` or `ID@actor`."""
    found: list[Message | Task] = []
    with suppress(NotFound):
        found.append(message.one_copy(fam, reference))
    with suppress(NotFound):
        found.append(task.find(fam, reference))
    if len(found) > 1:
        raise Refused(f"{reference} starts the id of both a message and a task.", remedy="Give more digits.")
    if not found:
        raise NotFound(f"There is no message or task {reference}.", remedy="`famtui status` lists the ids.")
    return found[0]


def can_release(target: Target) -> bool:
    return isinstance(target, Reservation) or (isinstance(target, Task) and target.status == CLAIMED)


def as_it_is(fam: Fam, seen: Message) -> Message:
    """The message, if it is still in the state that the operator saw."""
    found = message.load(fam, seen.mailbox, seen.state, seen.file_name) or message.current(fam, seen)
    if found is None or found.state != seen.state:
        state = f"is now {STATE_WORDS[found.state]}" if found else "is gone"
        raise Refused(f"“{seen.summary}” in {seen.mailbox}'s mailbox {state}, so it was left alone.")
    return found


def _held_now(fam: Fam, target: Target, stuck_after: float) -> Held:
    """The hold on a target at this moment. Refused if it is not the hold that the operator saw."""
    if isinstance(target, Task):
        found = task.find(fam, target.id)
        if found.status != CLAIMED or found.owner != target.owner:
            raise Refused(queue.whereabouts(found), remedy="It was left alone.")
        return found
    seen = target.message if isinstance(target, Reservation) else target
    if not isinstance(seen, Message):
        raise Refused("Only a reserved message or a claimed task can be released.")
    if seen.state != PROCESSING:
        raise Refused(f"Message {seen.address} is {STATE_WORDS[seen.state]}, so there is nothing to release.")
    return holds.reservation(fam, as_it_is(fam, seen), stuck_after, LockTable())


def caution(held: Held, now: float) -> str | None:
    """Why taking this away may interrupt someone."""
    if isinstance(held, Task):
        left = span(held.lease_expires_at - now)
        return (
            None if held.has_expired(now) else f"{held.owner} still holds “{held.summary}”, for {left} more."
        )
    if held.holder_alive is False:
        return None
    actor, age = held.message.mailbox, span(now - held.since)
    return f"{actor} still holds “{held.message.summary}”, reserved {age} ago, and may be working on it."


def _grip(held: Held) -> tuple[str, str, float]:
    """Tells one hold on an item from a later one."""
    if isinstance(held, Task):
        return held.id, held.owner, held.claimed_at
    return held.message.id, held.message.mailbox, held.since


def release(operator: Operator, targets: Sequence[Target]) -> Outcome:
    fam = operator.writable()
    stuck_after = settings.load(fam).thresholds.stuck_after
    cautions = {}
    for target in targets:
        with suppress(Refused):  # reported below, where it is met again
            held = _held_now(fam, target, stuck_after)
            if reason := caution(held, fam.clock()):
                cautions[_grip(held)] = reason

    def release_one(target: Target, batch: str) -> str:
        held = _held_now(fam, target, stuck_after)
        lock = queue.queue_lock(fam) if isinstance(held, Task) else delivery.mailbox_lock(fam, _grip(held)[1])
        with lock:
            held = _held_now(fam, target, stuck_after)
            if (reason := caution(held, fam.clock())) and _grip(held) not in cautions:
                raise Refused(reason, remedy="It was left alone.")
            if isinstance(held, Task):
                return _release_task(operator, held, batch)
            return _release_message(operator, held.message, batch)

    def proceed() -> Report:
        outbox.finish(operator.writable())
        batch = new_batch()
        return for_each(targets, lambda target: release_one(target, batch), "Released")

    if not cautions:
        return proceed()
    return Preview(
        f"Release {count(len(targets), 'item')}?" if len(targets) > 1 else "Release work that is in hand?",
        "Release",
        ("Released work is handed out again, so it may be done twice.",),
        proceed,
        warnings=tuple(cautions.values()),
    )


def subject_of(item: Message | Task) -> tuple[str, str, str, str]:
    if isinstance(item, Task):
        return "task", item.id, item.owner, item.summary
    return "message", item.id, item.mailbox, item.summary


def _release_message(operator: Operator, held: Message, batch: str) -> str:
    fam = operator.fam
    undoable = Undoable(operator, batch, message.path_of(fam, held), holds.path(fam, held))
    if not (returned := delivery.put_back(fam, held, may_park=False)):
        raise Refused(f"{held.mailbox} acked “{held.summary}” just now, so it was left alone.")
    undoable.record("release", subject_of(held), moved_to=message.path_of(fam, returned), lock=held.mailbox)
    return f"Released “{held.summary}” to {held.mailbox}'s inbox."


def _release_task(operator: Operator, held: Task, batch: str) -> str:
    change_task(operator, held, queue.reopening(held, operator.fam.clock()), "release", batch)
    return f"Released “{held.summary}” from {held.owner} to the queue."


def change_task(operator: Operator, held: Task, changes: dict[str, object], action: str, batch: str) -> None:
    """The caller holds the queue's lock."""
    fam = operator.fam
    undoable = Undoable(operator, batch, task.path_of(fam, held))
    moved_to = task.path_of(fam, queue.change(fam, held, changes))
    before = {key: held.stored.get(key) for key in changes}
    undoable.record(action, subject_of(held), moved_to=moved_to, lock="tasks", fields=before)
