"""Dismiss: clear a row without releasing it.

Nothing is deleted. Dismissed mail is acked or parked, a task is cancelled into `done/`, and a damaged file
is moved to `.famtui/damaged/`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from famstore.checkouts import set_aside
from famstore.checkouts.set_aside import Aside
from famstore.contracts import book
from famstore.contracts.contract import Contract
from famstore.disk import codec, files
from famstore.drift.alerts import Alert
from famstore.errors import Refused
from famstore.fam import journal, manifest, settings
from famstore.fam.handles import Fam, Operator
from famstore.fam.names import OPERATOR
from famstore.mail import delivery, holds, message
from famstore.mail.message import CUR, EXPIRED, PARKED, Message
from famstore.oversight import dismissals, handled
from famstore.oversight.actions import permitting
from famstore.oversight.actions.outcomes import Outcome, Preview
from famstore.oversight.actions.taking import as_it_is, change_task, subject_of, take_each
from famstore.oversight.actions.undo import Batch, Undoable, write_undoably
from famstore.oversight.findings.items import DISMISS, Target, actions_on, id_of, type_of, version_of
from famstore.oversight.snapshot.state import Damage, Mailbox
from famstore.permissions.requests import Request
from famstore.proposals import logs, reviewing
from famstore.proposals.fold import OPEN, Proposal
from famstore.sessions.session import LOG
from famstore.tasks import task, waiting
from famstore.text import listed, one_line


def dismiss(operator: Operator, targets: Sequence[Target]) -> Outcome:
    fam = operator.fam
    torn = [one for one in targets if isinstance(one, Damage) and _shuts_a_gate(fam, one)]

    def dismiss_one(one: Target, batch: Batch) -> str:
        if isinstance(one, Alert):
            raise Refused("An alert needs its outcome.", remedy="Use `famtui drift ack`.")
        if DISMISS not in actions_on(one) or isinstance(one, Mailbox):
            raise Refused("That is already finished, so there is nothing to dismiss.")
        if type_of(one).dismissed_in_place:
            mark, what = dismissals.in_place(fam, version_of(one)), getattr(one, "summary", id_of(one))
            write_undoably(operator, batch, mark, "", "dismiss", ("finding", "", "", what))
            return "Dismissed. It comes back if there is more of it."
        if isinstance(one, Damage) and one in torn:
            return _set_line_aside(operator, one)
        return _WAYS[type(one)](operator, one, batch)

    final = [target for target in targets if isinstance(target, Proposal | Contract)]
    undoable = not (final or torn or any(isinstance(one, Request) for one in targets))
    proceed = partial(take_each, operator, targets, dismiss_one, "Dismiss", "Dismissed", undoable=undoable)
    lines = [f"{'Withdraws' if isinstance(t, Proposal) else 'Cancels'} “{t.summary}”." for t in final]
    ids = [each for t in targets if isinstance(t, Proposal) for each in t.tasks]
    if later := waiting.Waiters(task.readable(fam, task.OPEN)).behind(ids, are_lost=True) if ids else []:
        lines.append(
            f"That strands {listed((one.name for one in later), 8)}, until you edit or cancel what waits."
        )
    if torn:
        lines += (f"Line {one.line} of {one.path}: {_line_of(fam, one)}" for one in torn)
        warning = (
            "The review will go on without it. If it was a blocking critique or a revision, that is lost."
        )
        return Preview("Set this line aside for good?", "Set aside", tuple(lines), proceed, (warning,))
    lines.append("Those concerned are told, and it can't be undone.")
    return Preview("End this for good?", "End it", tuple(lines), proceed) if final else proceed()


def _cancel_task(operator: Operator, one: task.Task, batch: Batch) -> str:
    ending = {"status": task.DONE, "completed_at": operator.fam.clock(), "cancelled_by": OPERATOR}
    change_task(operator, one, ending | {"result": {"cancelled": True}}, "cancel", batch)
    handled.note(operator.fam, *filter(None, [one.owner]))
    return f"Cancelled “{one.summary}”."


def _dismiss_message(operator: Operator, one: Message, batch: Batch) -> str:
    fam, dismissal = operator.fam, dismissals.of_mail(operator.fam, one)
    if one.state in (EXPIRED, PARKED):
        if files.exists(dismissal):
            raise Refused(f"“{one.summary}” is already dismissed.")
        write_undoably(operator, batch, dismissal, "", "dismiss", subject_of(one))
        return f"Dismissed “{one.summary}”. It stays in {one.mailbox}'s mailbox, as {one.state}."
    own = one.mailbox == OPERATOR
    state = CUR if own else EXPIRED if one.has_expired(fam.clock()) else PARKED
    undoable = Undoable(operator, batch, message.path_of(fam, one), dismissal, holds.path(fam, one))
    if not own:
        fam.write(dismissal, b"")
    if not (moved := delivery.retire(fam, one, None) if own else delivery.move(fam, one, state)):
        as_it_is(fam, one)
        raise Refused(f"“{one.summary}” moved just now, so it was left alone.")
    verb = "ack" if own else "dismiss"
    undoable.record(verb, subject_of(one), moved_to=message.path_of(fam, moved), lock=one.mailbox)
    return f"Acked “{one.summary}”." if own else f"Parked “{one.summary}”: it is kept, and not delivered."


def _set_aside(operator: Operator, damage: Damage, batch: Batch) -> str:
    fam, subject = operator.fam, ("file", "", damage.actor, damage.path)
    path = fam.root / damage.path
    if damage.line:
        mark = dismissals.in_place(fam, damage.path, damage.cause)
        write_undoably(operator, batch, mark, "", "dismiss", subject)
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


def _shuts_a_gate(fam: Fam, damage: Damage) -> bool:
    """Whether it is an unreadable line in an open proposal's log."""
    path = fam.root / damage.path
    if not damage.line or path.parent != logs.folder(fam):
        return False
    found = logs.read(logs.ledger(fam, path.stem))
    return found is not None and found.state == OPEN and damage.line in found.unreadable


def _line_of(fam: Fam, damage: Damage) -> str:
    lines = (files.read(fam.root / damage.path) or b"").split(b"\n")
    return one_line(codec.decode_text(b"".join(lines[damage.line - 1 : damage.line]), "replace"), 2000)


def _set_line_aside(operator: Operator, damage: Damage) -> str:
    """The line stays in the log, and an event after it says that the gate is to pass over it."""
    path = operator.fam.root / damage.path
    with logs.changing(operator, path.stem) as (proposal, log):
        if proposal.unreadable.get(damage.line) != damage.cause:
            raise Refused(f"{damage.path} has changed since it was shown, so it was left alone.")
        log.append(logs.event(operator, "set aside", line=damage.line))
    journal.record(operator, "dismiss", "file", "", proposal.author, damage.path)
    return f"Set aside line {damage.line} of the log of “{proposal.summary}”."


def _dismiss_aside(operator: Operator, one: Aside, batch: Batch) -> str:
    subject = ("finding", "", one.actor, one.summary)
    write_undoably(operator, batch, set_aside.path(operator.fam, one), None, "dismiss", subject)
    return f"Dismissed. The work stays in the repo, as {one.ref}."


_WAYS: dict[type, Callable[[Operator, Any, Batch], str]] = {
    Message: _dismiss_message,
    task.Task: _cancel_task,
    Damage: _set_aside,
    Aside: _dismiss_aside,
    Request: lambda operator, one, _: permitting.deny(operator, [one]).summary,
    Proposal: lambda operator, one, _: f"Withdrew “{reviewing.withdraw(operator, one.id).summary}”.",
    Contract: lambda operator, one, _: f"Cancelled “{book.cancel(operator, one.id).summary}”.",
}
