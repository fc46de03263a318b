"""Forward, dismiss, snooze and catch up: the operator's ways to clear a row without releasing it.

Nothing is deleted. Dismissed mail is acked or parked, a task is cancelled into `done/`, and a damaged file
is moved to `.famtui/damaged/`.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from famstore.checks.claims import FAILED, Claim
from famstore.contracts import book
from famstore.contracts.contract import OUTSTANDING, Contract
from famstore.disk import files
from famstore.drift.alerts import Alert
from famstore.errors import NotFound, Refused
from famstore.fam import identity, journal, manifest, settings
from famstore.fam.handles import Operator
from famstore.fam.names import OPERATOR
from famstore.mail import addressing, delivery, holds, message, sending
from famstore.mail.addressing import Names
from famstore.mail.holds import Reservation
from famstore.mail.message import CUR, EXPIRED, PARKED, Message
from famstore.oversight import brief, marks, merging
from famstore.oversight.finding import Acceptable, Finding, Target, id_of, version_of
from famstore.oversight.holding import as_it_is, change_task, subject_of, taking
from famstore.oversight.outcomes import Outcome, Preview, Report, for_each
from famstore.oversight.snapshot import Damage
from famstore.oversight.undo import Batch, Undoable
from famstore.proposals import reviewing
from famstore.proposals.fold import OPEN, Proposal
from famstore.sessions.session import LOG
from famstore.tasks.task import DONE, Task
from famstore.text import clock_time, count, listed
from famstore.waking import permissions
from famstore.waking.permissions import Request


def can_forward(target: Target) -> bool:
    return isinstance(target, Message | Reservation)


def forward(operator: Operator, targets: Sequence[Target], to: Names) -> Outcome:
    """Send each on as a new message from the operator, and retire the original."""
    fam = operator.writable()
    recipients, _ = addressing.resolve(fam, OPERATOR, to, (), ())

    def forward_one(one: Target, batch: Batch) -> str:
        if not isinstance(one, Message):
            raise Refused("Only a message can be forwarded.")
        origin = {"forwarded_from": one.id, "in_reply_to": one.id, "original_sender": one.sender}
        # Sent first: a crash in between leaves the message in two hands, not in none.
        sent = sending.dispatch(operator, recipients, [], one.type, one.payload, origin)
        if one.state != CUR:
            delivery.retire(fam, one, {"forwarded_to": ",".join(recipients), "forwarded_as": sent.id})
        journal.record(operator, "forward", *subject_of(one), to=recipients)
        return f"Forwarded “{one.summary}” to {listed(recipients)}."

    return taking(operator, targets, forward_one, "Forward", "Forwarded", undoable=False)


def can_dismiss(target: Target) -> bool:
    match target:
        case Message():
            return target.state != CUR
        case Task():
            return target.status != DONE
        case Proposal():
            return target.state == OPEN
        case Contract():
            return target.status == OUTSTANDING
        case Claim():
            return target.state == FAILED
    return isinstance(target, Reservation | Damage | Request | Acceptable)


def dismiss(operator: Operator, targets: Sequence[Target]) -> Outcome:
    fam = operator.fam
    torn = [one for one in targets if isinstance(one, Damage) and merging.with_unreadable_line(fam, one)]

    def dismiss_one(one: Target, batch: Batch) -> str:
        if not can_dismiss(one):
            if isinstance(one, Alert):
                raise Refused("An alert needs its outcome.", remedy="Use `famtui drift ack`.")
            raise Refused("That is already finished, so there is nothing to dismiss.")
        if isinstance(one, Proposal):
            return f"Withdrew “{reviewing.withdraw(operator, one.id).summary}”."
        if isinstance(one, Contract):
            return f"Cancelled “{book.cancel(operator, one.id).summary}”."
        if isinstance(one, Acceptable):
            mark, what = marks.accepted(operator.fam, version_of(one)), getattr(one, "summary", id_of(one))
            _leave_mark(operator, batch, mark, "", "dismiss", ("finding", "", "", what))
            return "Dismissed. It comes back if there is more of it."
        if isinstance(one, Message):
            return _dismiss_message(operator, one, batch)
        if isinstance(one, Damage) and one in torn:
            return merging.set_line_aside(operator, one)
        if isinstance(one, Damage):
            return _set_aside(operator, one, batch)
        if isinstance(one, Request):
            return _close_request(operator, one, batch)
        assert isinstance(one, Task)
        ending = {"status": DONE, "completed_at": operator.fam.clock(), "cancelled_by": OPERATOR}
        change_task(operator, one, ending | {"result": {"cancelled": True}}, "cancel", batch)
        return f"Cancelled “{one.summary}”."

    final = [target for target in targets if isinstance(target, Proposal | Contract)]
    proceed = partial(
        taking, operator, targets, dismiss_one, "Dismiss", "Dismissed", undoable=not (final or torn)
    )
    lines = [f"{'Withdraws' if isinstance(t, Proposal) else 'Cancels'} “{t.summary}”." for t in final]
    if torn:
        lines += (f"Line {one.line} of {one.path}: {merging.unreadable_line(fam, one)}" for one in torn)
        warning = "The gate will pass over it. If it was a blocking critique or a revision, that is lost."
        return Preview("Set this line aside for good?", "Set aside", tuple(lines), proceed, (warning,))
    if not final:
        return proceed()
    return Preview(
        "End this for good?", "End it", (*lines, "Those concerned are told, and it can't be undone."), proceed
    )


def _dismiss_message(operator: Operator, one: Message, batch: Batch) -> str:
    fam, rested = operator.fam, marks.rested(operator.fam, one)
    if one.state in (EXPIRED, PARKED):
        if files.exists(rested):
            raise Refused(f"“{one.summary}” is already at rest.")
        _leave_mark(operator, batch, rested, "", "dismiss", subject_of(one))
        return f"“{one.summary}” rests in {one.mailbox}/{one.state}/."
    own = one.mailbox == OPERATOR
    state = CUR if own else EXPIRED if one.has_expired(fam.clock()) else PARKED
    undoable = Undoable(operator, batch, message.path_of(fam, one), rested, holds.path(fam, one))
    if not own:
        fam.write(rested, b"")
    if not (moved := delivery.retire(fam, one, None) if own else delivery.move(fam, one, state)):
        as_it_is(fam, one)
        raise Refused(f"“{one.summary}” moved just now, so it was left alone.")
    undoable.record(
        "ack" if own else "dismiss", subject_of(one), moved_to=message.path_of(fam, moved), lock=one.mailbox
    )
    return f"Acked “{one.summary}”." if own else f"Parked “{one.summary}” in {one.mailbox}/{state}/."


def _close_request(operator: Operator, request: Request, batch: Batch) -> str:
    path, closed = (
        permissions.path(operator.fam, request.id, state) for state in (permissions.OPEN, permissions.CLOSED)
    )
    undoable = Undoable(operator, batch, path)
    if not files.move(path, closed):
        raise Refused(f"“{request.summary}” has been dealt with already.")
    undoable.record("dismiss", ("permission", request.id, request.actor, request.summary), moved_to=closed)
    return f"Dismissed. It comes back if {request.actor} is refused it again."


def _leave_mark(
    operator: Operator,
    batch: Batch,
    path: Path,
    text: str | None,
    action: str,
    subject: tuple[str, str, str, str],
) -> None:
    undoable = Undoable(operator, batch, path, path)
    if text is None:
        files.remove(path)
    else:
        operator.fam.write(path, text.encode())
    undoable.record(action, subject)


def _set_aside(operator: Operator, damage: Damage, batch: Batch) -> str:
    fam, subject = operator.fam, ("file", "", damage.actor, damage.path)
    path = fam.root / damage.path
    if damage.line:
        _leave_mark(operator, batch, marks.accepted(fam, damage.path, damage.cause), "", "dismiss", subject)
        return "The damaged line stays in its log, and is no longer listed."
    if path in (fam.root, fam.root / manifest.FILE, settings.path(fam)) or path.name == LOG:
        remedy = "`famtui config` opens it." if path == settings.path(fam) else "Correct it where it is."
        raise Refused(f"The fam needs {damage.path}, so it can't be set aside.", remedy=remedy)
    if files.stamp(path) != damage.stamp:
        raise Refused(f"{damage.path} has changed since it was shown, so it was left alone.")
    undoable, target = Undoable(operator, batch, path), fam.own / "damaged" / batch.id / damage.path
    if not files.move(path, target):
        raise Refused(f"{damage.path} is gone.")
    undoable.record("dismiss", subject, moved_to=target)
    return f"Moved the damaged file to .famtui/damaged/{batch.id}/."


def accept(operator: Operator, findings: Sequence[Finding]) -> None:
    """These were dealt with by words, which no file shows. Each comes back if it changes."""
    for finding in findings:
        operator.fam.write(marks.snoozes(operator.fam) / f"{finding.fingerprint}{marks.SETTLED}", b"")


def snooze(operator: Operator, findings: Sequence[Finding], *, wake: bool = False) -> Report:
    """Hide each until it changes, or with `wake` put each back on the list."""
    fam, batch = operator.writable(), Batch()

    def snooze_one(finding: Finding) -> str:
        path, subject = (
            marks.snoozes(fam) / finding.fingerprint,
            ("finding", "", finding.actor, finding.summary),
        )
        for name in files.names(path.parent):  # its earlier snoozes have ended
            if name != path.name and name.startswith(marks.digest(finding.key)):
                files.remove(path.parent / name)
        _leave_mark(operator, batch, path, None if wake else "", "wake" if wake else "snooze", subject)
        return (
            f"“{finding.summary}” is back on the list."
            if wake
            else f"Snoozed “{finding.summary}” until it changes."
        )

    return batch.checked(for_each(findings, snooze_one, "Woke" if wake else "Snoozed"))


def catch_up(operator: Operator, until: float) -> Report:
    """Move the mark to the end of the brief that was shown."""
    fam, batch = operator.writable(), Batch()
    until = max(until, brief.mark(fam) or 0)
    when = clock_time(until, fam.clock())
    subject = ("mark", "", "", f"caught up to {when}")
    _leave_mark(operator, batch, marks.caught_up(fam), repr(until), "mark", subject)
    return batch.checked(Report(f"Caught up to {when}.", undoable=True, data={"until": until}))


def forget_conversations(operator: Operator, actors: Sequence[str]) -> Report:
    """Free the conversations that once wrote as these actors, to write as someone else."""
    fam = operator.writable()

    def forget(actor: str) -> str:
        if not (paths := identity.conversations_of(fam, actor)):
            raise NotFound(f"No conversation is tied to {actor}.")
        for path in paths:
            files.remove(path)
        journal.record(operator, "free", "agent", actor, summary=f"the conversations of {actor}")
        return f"Freed {count(len(paths), 'conversation')} of {actor}'s."

    return for_each(actors, forget, "Freed", undoable=False)
