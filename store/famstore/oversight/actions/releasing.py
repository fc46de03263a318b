"""Release: put work back where an agent will get it.

A reserved, expired or parked message goes to `new/`, a claimed or stranded task to `open/`, and the mail in
a second root comes home.
"""

from collections.abc import Sequence
from functools import partial

from famstore.checkouts.train import Train
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import names, records
from famstore.fam.handles import Fam, Operator
from famstore.mail import delivery, holds, message
from famstore.mail.message import CUR, NEW, PROCESSING, STATE_WORDS, Message
from famstore.oversight import dismissals, handled
from famstore.oversight.actions import forwarding, recovering, retrying
from famstore.oversight.actions.outcomes import Outcome, Preview
from famstore.oversight.actions.taking import change_task, subject_of, take_each
from famstore.oversight.actions.undo import Batch, Undoable
from famstore.oversight.findings.items import Target, id_of
from famstore.oversight.snapshot.state import ForgeMatter, SecondRoot, Stranded
from famstore.pipeline import Pipeline, Reason, TaskStanding, change_of
from famstore.plans import offers
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.tasks import queue
from famstore.tasks.task import CLAIMED, OPEN, Task
from famstore.text import count


def _orphan_mailbox(fam: Fam, targets: Sequence[Target]) -> str | None:
    """The mailbox that all the targets are in, if nobody reads it."""
    mailboxes = {t.mailbox if isinstance(t, Message) and t.state != PROCESSING else None for t in targets}
    actor = mailboxes.pop() if len(mailboxes) == 1 else None
    return actor if actor and fam.roster and actor not in (*fam.roster, names.OPERATOR) else None


def release(operator: Operator, targets: Sequence[Target]) -> Outcome:
    fam = operator.writable()
    if any(isinstance(one, Train) for one in targets):
        from famstore.oversight.actions import landing

        return landing.preview_of_run(operator)
    if any(isinstance(one, ForgeMatter) for one in targets):
        from famstore.oversight.actions import pushing

        return pushing.ask_again(operator)
    undone = {one.task.id for one in targets if isinstance(one, TaskStanding)}
    targets = [one.task if isinstance(one, TaskStanding) else one for one in targets]
    if orphan := _orphan_mailbox(fam, targets):
        if (near := names.nearest(orphan, [*fam.roster, names.OPERATOR])) is None:
            raise Refused(
                f"{orphan} is not on the roster, and no name is near it.", remedy="Forward the mail."
            )
        lines = (
            f"{orphan} is not on the roster. Its {count(len(targets), 'message')} will be forwarded to {near}.",
        )
        return Preview(
            f"Deliver to {near}?", "Deliver", lines, lambda: forwarding.forward(operator, targets, near)
        )

    lacking = {
        change.proposal.id: [each for each in change.blockers if each.reason is Reason.STRANDED]
        for change in Pipeline(fam).changes([one for one in targets if isinstance(one, Proposal)])
    }

    def release_one(one: Target, batch: Batch) -> str:
        said = put_back(one, batch)
        handled.note(fam, id_of(one), *([one.owner] if isinstance(one, Task) and one.owner else []))
        return said

    def put_back(one: Target, batch: Batch) -> str:
        match one:
            case Message():
                return (_put_back if one.state == PROCESSING else _deliver_again)(operator, one, batch)
            case Task() if one.status == CLAIMED:
                change_task(operator, one, queue.reopening(one, fam.clock()), "release", batch)
                files.remove(offers.path(fam, one.id))
                return f"Released “{one.summary}” from {one.owner} to the queue."
            case Task() if one.status == OPEN and files.exists(offers.path(fam, one.id)):
                files.remove(offers.path(fam, one.id))
                return f"“{one.summary}” will be offered again."
            case Proposal():
                return _try_again(operator, one, [each.other for each in lacking.get(one.id, ())])
            case Task() if one.id in undone:
                return retrying.retry_one(operator, one, "", batch)
            case Task():
                raise Refused(queue.whereabouts(one), remedy="There is nothing to release.")
            case Stranded():
                return recovering.requeue(operator, one, batch)
            case SecondRoot():
                return recovering.bring_home(operator, one)
        raise Refused("Only a message, a task or a change can be released.")

    undoable = not any(
        isinstance(t, SecondRoot | Proposal) or (isinstance(t, Task) and t.status == OPEN) for t in targets
    )
    proceed = partial(take_each, operator, targets, release_one, "Release", "Released", undoable=undoable)
    if reasons := [each.words for found in lacking.values() for each in found]:
        return Preview(
            "Go on without it?", "Go on", (*reasons, "It will be applied and tested without that."), proceed
        )
    return proceed()


def _try_again(operator: Operator, seen: Proposal, without: Sequence[str]) -> str:
    """Its returns and its reviewers' turns are counted afresh, and it no longer needs what is named."""
    with logs.changing(operator, seen.id) as (proposal, log):
        log.append(logs.event(operator, "released", commit=proposal.commit, addresses=tuple(without)))
    files.remove(offers.path(operator.fam, seen.id))
    fault = change_of(operator.fam, logs.find(operator.fam, seen.id)).fault
    logs.announce(
        operator,
        seen.id,
        "release",
        f"has it tried again. {fault.summary if fault else ''}".strip(),
        sends_back=bool(fault),
    )
    return f"“{seen.summary}” goes {f'back to {seen.author}' if fault else 'on its way'} again."


def _put_back(operator: Operator, held: Message, batch: Batch) -> str:
    fam = operator.fam
    undoable = Undoable(operator, batch, message.path_of(fam, held), holds.path(fam, held))
    if not (returned := delivery.put_back(fam, held, may_park=False)):
        raise Refused(f"{held.mailbox} acked “{held.summary}” just now, so it was left alone.")
    undoable.record("release", subject_of(held), moved_to=message.path_of(fam, returned), lock=held.mailbox)
    return f"Released “{held.summary}” to {held.mailbox}'s inbox."


def _deliver_again(operator: Operator, one: Message, batch: Batch) -> str:
    """It loses its expiry and its count of deliveries, or it would only be set aside again."""
    fam, expired = operator.fam, one.has_expired(operator.fam.clock())
    if one.state == CUR or (one.state == NEW and not expired):
        raise Refused(f"Message {one.address} is {STATE_WORDS[one.state]}, so there is nothing to release.")
    path, notes = message.path_of(fam, one), (holds.path(fam, one), dismissals.of_mail(fam, one))
    undoable = Undoable(operator, batch, path, *notes)
    if expired:
        fam.write(path, records.rewritten(one.stored, {"expires_at": None}))
    for note in notes:
        files.remove(note)
    if not (moved := delivery.move(fam, one, NEW)):
        raise Refused(f"“{one.summary}” moved just now, so it was left alone.")
    before = {"expires_at": one.expires_at} if expired else {}
    undoable.record(
        "release", subject_of(one), moved_to=message.path_of(fam, moved), lock=one.mailbox, fields=before
    )
    return f"“{one.summary}” is in {one.mailbox}'s inbox again."
