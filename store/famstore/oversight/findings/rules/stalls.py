"""Work that no agent is going to move on: tasks, proposals, and commits that were never proposed."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain

from famstore.checkouts.train import BRANCH
from famstore.fam.names import OPERATOR
from famstore.loops import availability
from famstore.oversight.findings.finding import URGENT, WARNING, Finding, grouped, is_dismissed
from famstore.oversight.findings.items import (
    DISMISS,
    EDIT,
    MESSAGE,
    PROPOSE,
    RELEASE,
    SEND_BACK,
    SHELL,
    START,
)
from famstore.oversight.findings.rules import loops
from famstore.oversight.reports import states
from famstore.oversight.snapshot.state import Mailbox, Snapshot, Unproposed
from famstore.plans import offers
from famstore.plans.offers import UNFINISHED
from famstore.plans.readiness import LOST, MISSING, NOT_PROPOSED
from famstore.proposals import returning
from famstore.proposals.fold import MOST_RETURNS, OPEN, Proposal
from famstore.proposals.gate import Gate
from famstore.tasks import waiting
from famstore.tasks.task import Task
from famstore.text import count, listed, one_line

TO_REVIEW = "Yours to review"


def _has_a_loop(mailbox: Mailbox | None) -> bool:
    """One that is in trouble has its own row, once that lasts."""
    return bool(mailbox and availability.of(mailbox.loop, mailbox.by_hand) != availability.DOWN)


def _mail_for(mailbox: Mailbox, subject: str = "") -> bool:
    """Whether it has yet to deal with mail that wakes it: any, or about that task or proposal."""
    mail = chain(mailbox.unread, (held.message for held in mailbox.reservations))
    return any(
        one.wakes and subject in ("", one.payload.get("task_id"), one.payload.get("proposal_id"))
        for one in mail
    )


def _is_overdue(snapshot: Snapshot, actors: Sequence[str], since: float, now: float) -> bool:
    """For work that no loop will see to. The night may be about to start, or they may be open by hand."""
    if now - since > snapshot.settings.thresholds.backlog_after:
        return True
    boxes = [box for box in map(snapshot.mailbox, actors) if box]
    has_been_tried = any(map(_has_a_loop, snapshot.agents)) or snapshot.last_night > since
    may_be_at_it = any(
        box.liveness == "live" or box.by_hand or (box.loop and box.loop.alive) for box in boxes
    )
    return has_been_tried and not may_be_at_it


def _has_stopped(snapshot: Snapshot, actor: str, now: float) -> bool:
    if not (mailbox := snapshot.mailbox(actor)):
        return True
    is_going = mailbox.by_hand or mailbox.reservations or (_has_a_loop(mailbox) and _mail_for(mailbox))
    word = states.of(snapshot, mailbox, now).word
    return not is_going and word not in (states.WORKING, states.LIVE, states.UNKNOWN, states.WAITING)


def _why_nobody(snapshot: Snapshot, actors: Sequence[str], now: float) -> str:
    found = [
        (box.actor, states.of(snapshot, box, now).word) for box in snapshot.agents if box.actor in actors
    ]
    return "; ".join(
        f"{listed(actor for actor, _ in group)} {'are' if group[1:] else 'is'} {word}"
        for word, group in grouped(found, lambda each: each[1]).items()
    )


def _why_none_takes(snapshot: Snapshot, now: float, takers: tuple[str, ...]) -> str:
    """Empty if one of them has a loop, or a row of its own."""
    if any(_has_a_loop(snapshot.mailbox(name)) for name in takers) or loops.have_a_row(snapshot, takers, now):
        return ""
    return _why_nobody(snapshot, takers, now) or "no agent's role is to implement"


def _task_trouble(
    snapshot: Snapshot, task: Task, now: float, why_none_takes: Callable[[tuple[str, ...]], str]
) -> tuple[str, str, tuple[str, ...]] | None:
    """The cause that it shares with others, why, and the fixes."""
    board = snapshot.board
    if awaited := board.waits.get(task.id):
        for lost in (each for each in awaited if each.stage in LOST):
            what = "is missing" if lost.stage == MISSING else f"was {lost.stage}"
            whose = "" if lost.stage in (MISSING, "cancelled") else "'s proposal"
            return (
                lost.id,
                f"Task {lost.name}{whose} {what}, so what waits for it can't start.",
                (EDIT, DISMISS),
            )
        for lost in (each for each in awaited if each.stage == NOT_PROPOSED and snapshot.survey.done):
            has_a_row = any(row.actor == lost.owner for row in unproposed_work(snapshot, now))
            if not has_a_row and _has_stopped(snapshot, lost.owner, now):
                why = f"{lost.owner} never proposed task {lost.name}, so what waits for it can't start."
                return lost.id, why, (EDIT, DISMISS)
        return None
    made, agents = offers.current(task, board.offers.get(task.id)), [box.actor for box in snapshot.agents]
    if (
        made.asked
        and _has_a_loop(box := snapshot.mailbox(made.asked[-1]))
        and box
        and _mail_for(box, task.id)
    ):
        return None
    if len(made.asked) >= offers.MOST_OFFERS:
        said = (
            f" {task.abandoned_by} said: {one_line(task.abandoned_reason, 300)}"
            if task.abandoned_reason
            else ""
        )
        return (
            task.id,
            f"It was offered {len(made.asked)} times, to {listed(made.asked)}, and is not done.{said}",
            (RELEASE, EDIT, DISMISS),
        )
    takers = offers.takers(task, made, snapshot.settings, agents)
    if not (why := why_none_takes(tuple(takers))):
        return None
    since = max(task.created_at, task.edited_at, task.swept_at, snapshot.handled_at(task.id, *task.after))
    if not _is_overdue(snapshot, takers, since, now):
        return None
    return (
        "+".join(takers) or "nobody",
        f"No loop is running that could hand out what is ready: {why}.",
        (START, EDIT, DISMISS),
    )


def stalled_tasks(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    why_none_takes = cache(partial(_why_none_takes, snapshot, now))  # most tasks have the same takers
    troubled = (
        (task, found)
        for task in snapshot.open_tasks
        if (found := _task_trouble(snapshot, task, now, why_none_takes))
    )
    for cause, group in grouped(troubled, lambda each: each[1][0]).items():
        stalled, (_, why, fixes) = [task for task, _ in group], group[0][1]
        later = [one.name for one in waiting.behind(snapshot.open_tasks, [task.id for task in stalled])]
        yield Finding(
            kind="task_stalled",
            cause=cause,
            title="Task stalled",
            severity=WARNING,
            actor=stalled[0].suggested_owner if len({task.suggested_owner for task in stalled}) == 1 else "",
            summary=stalled[0].summary
            if len(stalled) == 1
            else f"{len(stalled):,} tasks: {listed((t.name for t in stalled), 4)}",
            since=min(max(task.created_at, task.abandoned_at) for task in stalled),
            why=why + (f" That holds up {listed(later, 8)}." if later else ""),
            fixes=fixes,
            targets=tuple(stalled),
            is_fault=False,
        )


def proposal_trouble(
    snapshot: Snapshot, proposal: Proposal, verdict: Gate, now: float
) -> tuple[str, str] | None:
    """A title, and why no agent is going to act."""
    author, since = snapshot.mailbox(proposal.author), proposal.last_step.ts
    if verdict.for_its_author:
        title = "Won't merge" if verdict.fails_to_merge else "Sent back"
        if snapshot.settings.has_left(proposal.author):
            return title, f"{verdict.for_its_author} {proposal.author} was removed, so nobody can revise it."
        if proposal.waits_for_the_operator:
            return (
                title,
                f"{verdict.for_its_author} It has gone back to {proposal.author} {MOST_RETURNS} times already.",
            )
        if author and _has_a_loop(author):
            if (
                returning.is_untold(proposal, verdict)
                or _mail_for(author, proposal.id)
                or snapshot.is_being_run(author.actor)
            ):
                return None
            held = " Until it does, it gets no new task." * bool(snapshot.open_tasks)
            return (
                title,
                f"{verdict.for_its_author} {proposal.author} was told, and has not revised it.{held}",
            )
        step = proposal.last_step
        is_known = step.actor == OPERATOR and step.event in ("critiqued", "released")
        is_known |= (
            step.event == "returned" and step.ref != BRANCH and snapshot.waits_for_the_night(proposal.author)
        )
        if is_known and snapshot.waits_for_the_night(proposal.author) and snapshot.last_night <= since:
            return None
        is_approved = verdict.fails_to_merge and len(proposal.approvers) >= proposal.needed and not is_known
        if is_approved or _is_overdue(snapshot, [proposal.author], since, now):
            why = _why_nobody(snapshot, [proposal.author], now)
            return (
                title,
                f"{verdict.for_its_author} {proposal.author} must revise it{f', and {why}' if why else ''}.",
            )
        return None
    if not (wanted := offers.reviewers(proposal, offers.Offers())):
        return None
    made = offers.current(proposal, snapshot.board.offers.get(proposal.id))
    left, last = offers.reviewers(proposal, made), snapshot.mailbox(made.asked[-1]) if made.asked else None
    if (last and _has_a_loop(last) and _mail_for(last, proposal.id)) or any(
        _has_a_loop(snapshot.mailbox(n)) for n in left
    ):
        return None
    if OPERATOR in left:
        has_objected = any(each.actor == OPERATOR for each in proposal.standing)
        return (
            TO_REVIEW,
            f"{proposal.author} {'has revised what you sent back' if has_objected else 'asks for your review'}.",
        )
    if left and (loops.have_a_row(snapshot, left, now) or not _is_overdue(snapshot, left, since, now)):
        return None
    silent = [name for name in wanted if name not in left]
    whys = [f"{listed(silent)} gave no verdict" if silent else "", _why_nobody(snapshot, left, now)]
    return (
        "Not reviewed",
        f"Nobody is going to review it: {'; '.join(filter(None, whys)) or 'it waits for you'}.",
    )


def held_up_train(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    state = snapshot.train
    held = [one for one in snapshot.proposals if one.id in state.held_up]
    if state.problem and (held or state.cars):
        yield Finding(
            kind="proposal_stalled",
            cause="train",
            title="Train held up",
            severity=URGENT,
            actor="",
            summary=one_line(state.problem),
            since=min((one.history[-1].ts for one in held), default=0),
            why=state.problem + (f" That holds up {count(len(held), 'approved proposal')}." if held else ""),
            fixes=(RELEASE,),
            targets=(state, *held),
            advice="Once that is mended, a night with --train goes on by itself, as does `famtui train run`.",
            is_fault=False,
        )


def unproposed_work(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    holders = {lease.owner for lease in snapshot.leases} | {one.actor for one in snapshot.requests}
    # One that left a task unfinished goes on with it, and the task is the row if it can't.
    holders |= {one.abandoned_by for one in snapshot.open_tasks if one.abandoned_reason == UNFINISHED}
    proposed = {one.commit for one in snapshot.proposals if one.state == OPEN}
    for work in snapshot.survey.work:
        mailbox = snapshot.mailbox(work.actor)
        if (
            not mailbox
            or work.actor in (*holders, OPERATOR)
            or snapshot.was_just_handled(work.actor, now)
            or not (work.uncommitted or (work.loose and work.head not in proposed))
        ):
            continue
        if not _has_stopped(snapshot, work.actor, now) or is_dismissed(snapshot, found := Unproposed(work)):
            continue
        later = {
            one.name
            for one in snapshot.open_tasks
            if any(a.stage == NOT_PROPOSED for a in snapshot.board.waits.get(one.id, ()))
        }
        yield Finding(
            kind="unproposed_work",
            cause=work.actor,
            title="Not proposed",
            severity=WARNING,
            actor=work.actor,
            summary=f"{found.summary} on {work.branch}",
            since=snapshot.last_active(mailbox),
            why=f"{work.actor} has stopped, with {found.summary} that no proposal holds."
            + (f" That holds up {listed(sorted(later), 8)}." if later else ""),
            fixes=(PROPOSE, SEND_BACK, SHELL, DISMISS, MESSAGE),
            targets=(found,),
            is_fault=False,
        )
