"""Taking a message or task from its holder, for release, forward and dismiss.

Work whose holder is gone, or whose lease has run out, is taken at once. If the holder may be alive the
operator is asked first. Either way the item is checked again under its lock, as it is moved.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from famstore.disk import files
from famstore.disk.locks import LockTable
from famstore.errors import NotFound, Refused
from famstore.fam import settings
from famstore.fam.handles import Fam, Operator
from famstore.mail import delivery, holds, message, outbox
from famstore.mail.message import PROCESSING, STATE_WORDS, Message
from famstore.oversight.actions.outcomes import Outcome, Preview, Report, for_each
from famstore.oversight.actions.undo import Batch, Subject, Undoable
from famstore.oversight.findings.items import Target
from famstore.tasks import queue, task
from famstore.tasks.task import CLAIMED, Task
from famstore.text import count, span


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


def as_it_is(fam: Fam, seen: Message) -> Message:
    """The message, if it is still in the state that the operator saw."""
    found = message.load(fam, seen.mailbox, seen.state, seen.file_name) or message.current(fam, seen)
    if found is None or found.state != seen.state:
        state = f"is now {STATE_WORDS[found.state]}" if found else "is gone"
        raise Refused(f"“{seen.summary}” in {seen.mailbox}'s mailbox {state}, so it was left alone.")
    return found


def _current(fam: Fam, target: Target, stuck_after: float) -> Target:
    """The target at this moment. Refused if it is not in the hands that the operator saw."""
    if isinstance(target, Task):
        found = task.find(fam, target.id)
        if (found.status, found.owner) != (target.status, target.owner):
            raise Refused(queue.whereabouts(found), remedy="It was left alone.")
        return found
    seen = target.message if isinstance(target, holds.Reservation) else target
    if not isinstance(seen, Message):
        return target
    one = as_it_is(fam, seen)
    return holds.reservation(fam, one, stuck_after, LockTable()) if one.state == PROCESSING else one


def _caution(held: Target, now: float) -> dict[object, str]:
    """Why taking this away may interrupt someone, under a key that tells this hold from a later one."""
    if isinstance(held, Task) and held.status == CLAIMED and not held.has_expired(now):
        words = f"{held.owner} still holds “{held.summary}”, for {span(held.lease_expires_at - now)} more."
        return {(held.id, held.owner, held.claimed_at): words}
    if isinstance(held, holds.Reservation) and held.holder_alive is not False:
        one, age = held.message, span(now - held.since)
        words = f"{one.mailbox} still holds “{one.summary}”, reserved {age} ago, and may be working on it."
        return {(one.id, one.mailbox, held.since): words}
    return {}


def _lock(fam: Fam, target: Target) -> AbstractContextManager[None]:
    one = target.message if isinstance(target, holds.Reservation) else target
    if isinstance(one, Message):
        return delivery.mailbox_lock(fam, one.mailbox)
    return queue.queue_lock(fam) if isinstance(one, Task) else nullcontext()


def take_each(
    operator: Operator,
    targets: Sequence[Target],
    act: Callable[[Target, Batch], str],
    verb: str,
    past: str,
    *,
    undoable: bool = True,
) -> Outcome:
    """Call `act` with each target as it is now, under its lock. A reservation comes as its message."""
    fam = operator.writable()
    stuck_after = settings.load(fam).thresholds.stuck_after
    cautions: dict[object, str] = {}
    for target in targets:
        with suppress(Refused):  # reported below, where it is met again
            cautions |= _caution(_current(fam, target, stuck_after), fam.clock())

    def take(target: Target, batch: Batch) -> str:
        with _lock(fam, target):
            held = _current(fam, target, stuck_after)
            for hold, reason in _caution(held, fam.clock()).items():
                if hold not in cautions:
                    raise Refused(reason, remedy="It was left alone.")
            return act(held.message if isinstance(held, holds.Reservation) else held, batch)

    def proceed() -> Report:
        outbox.finish(operator.writable())
        batch = Batch()
        return batch.checked(for_each(targets, lambda target: take(target, batch), past, undoable=undoable))

    if not cautions:
        return proceed()
    title = f"{verb} {count(len(targets), 'item') if len(targets) > 1 else 'work that is in hand'}?"
    lines = ("Its holder is not told, and may go on with it.",)
    return Preview(title, verb, lines, proceed, warnings=tuple(cautions.values()))


def subject_of(item: Message | Task) -> Subject:
    if isinstance(item, Task):
        return "task", item.id, item.owner, item.summary
    return "message", item.id, item.mailbox, item.summary


def change_task(
    operator: Operator, held: Task, changes: dict[str, object], action: str, batch: Batch, *notes: Path
) -> None:
    """The caller holds the queue's lock. `notes` are small files that go with the change."""
    fam = operator.fam
    undoable = Undoable(operator, batch, task.path_of(fam, held), *notes)
    moved_to = task.path_of(fam, queue.change(fam, held, changes))
    for note in notes:
        files.remove(note)
    before = {key: held.stored.get(key) for key in changes}
    undoable.record(action, subject_of(held), moved_to=moved_to, lock="tasks", fields=before)
