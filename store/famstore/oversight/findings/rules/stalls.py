"""Work that no agent is going to move on: tasks, changes, and commits that were never proposed.

The pipeline says whose turn it is. These rules add how long the operator need not hear of an agent that has no
loop.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from famstore.checkouts.train import BRANCH
from famstore.fam.names import OPERATOR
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
from famstore.oversight.snapshot.state import Snapshot, Unproposed
from famstore.pipeline import (
    FINISHED,
    Action,
    Change,
    Reason,
    Stage,
    TaskStanding,
    Turn,
    judge_open,
    turns,
)
from famstore.plans.offers import UNFINISHED
from famstore.proposals.fold import OPEN
from famstore.text import count, listed, one_line, short

WONT_MERGE = (Reason.CONFLICT, Reason.RETURNED, Reason.FAILS_ON_TRUNK, Reason.FEEDBACK)


def _have_a_loop(snapshot: Snapshot, actors: Iterable[str]) -> bool:
    """Whether any has. One that is in trouble has its own row, once that lasts."""
    return any(snapshot.crew.agent(name).has_a_loop for name in actors)


def _is_overdue(snapshot: Snapshot, actors: Sequence[str], since: float, now: float) -> bool:
    """For work that no loop will see to. The night may be about to start, or they may be open by hand."""
    if now - since > snapshot.settings.thresholds.backlog_after:
        return True
    boxes = [box for box in map(snapshot.mailbox, actors) if box]
    has_been_tried = _have_a_loop(snapshot, snapshot.crew.agents) or snapshot.last_night > since
    may_be_at_it = any(
        box.liveness in ("live", "active") or box.by_hand or (box.loop and box.loop.alive) for box in boxes
    )
    return has_been_tried and not may_be_at_it


def _has_stopped(snapshot: Snapshot, actor: str, now: float) -> bool:
    if not (mailbox := snapshot.mailbox(actor)):
        return True
    is_going = (
        mailbox.by_hand
        or mailbox.reservations
        or (_have_a_loop(snapshot, [actor]) and any(one.wakes for one in mailbox.envelopes))
    )
    word = states.of(snapshot, mailbox, now).word
    return not is_going and word not in (
        states.WORKING,
        states.LIVE,
        states.ACTIVE,
        states.UNKNOWN,
        states.WAITING,
    )


def _why_nobody(snapshot: Snapshot, actors: Sequence[str], now: float) -> str:
    found = [
        (box.actor, states.of(snapshot, box, now).word) for box in snapshot.agents if box.actor in actors
    ]
    return "; ".join(
        f"{listed(actor for actor, _ in group)} {'are' if group[1:] else 'is'} {word}"
        for word, group in grouped(found, lambda each: each[1]).items()
    )


def _why_none_acts(snapshot: Snapshot, now: float, actors: tuple[str, ...]) -> str:
    """Empty if one of them has a loop, or a row of its own."""
    is_seen_to = _have_a_loop(snapshot, actors) or loops.have_a_row(snapshot, actors, now)
    return "" if is_seen_to else _why_nobody(snapshot, actors, now)


def _abandoned(snapshot: Snapshot, now: float) -> dict[str, tuple[TaskStanding, str]]:
    """By id, the completed tasks that nobody will propose, and why. Work in a worktree has its own row."""
    rows = (
        (*unproposed_work(snapshot, now), *work_set_aside(snapshot, now)) if snapshot.board.completed else ()
    )
    with_work = {row.actor for row in rows}
    return {
        each.task.id: (each, turn.why)
        for each in snapshot.board.completed
        if (
            each.stage is Stage.WITHDRAWN
            or (
                each.stage is Stage.NOT_PROPOSED and snapshot.survey.done and each.task.owner not in with_work
            )
        )
        and (turn := turns.of_task(each, snapshot.context(now), snapshot.crew))
        and turn.is_operators
        and _has_stopped(snapshot, each.task.owner, now)
    }


def _task_trouble(
    snapshot: Snapshot,
    standing: TaskStanding,
    turn: Turn | None,
    now: float,
    why_none_acts: Callable[[tuple[str, ...]], str],
    abandoned: dict[str, tuple[TaskStanding, str]],
) -> tuple[str, str, tuple[str, ...]] | None:
    """For a queued task: the cause that it shares with others, why, and the fixes."""
    task = standing.task
    assert turn
    if turn.action is Action.DECIDE:
        return (
            (turn.behind[0], turn.why, (EDIT, DISMISS))
            if turn.behind
            else (task.id, turn.why, (RELEASE, EDIT, DISMISS))
        )
    for cause in sorted(abandoned.keys() & turn.behind):
        return cause, f"{abandoned[cause][1].rstrip('.')}, so what waits for it can't start.", (EDIT, DISMISS)
    takers = () if turn.is_operators else turn.who
    if turn.behind or not (why := turn.why or why_none_acts(takers)):
        return None
    since = max(
        task.created_at, task.edited_at, task.swept_at, snapshot.handled_at(task.id, *task.waits[-16:])
    )
    is_left = snapshot.last_night > since and snapshot.how_the_night_ended
    why = f"{is_left} It was not begun." if is_left else f"No loop is running that could hand it out: {why}."
    return (
        ("+".join(takers) or "nobody", why, (START, EDIT, DISMISS))
        if _is_overdue(snapshot, takers, since, now)
        else None
    )


def _lost_tasks(snapshot: Snapshot, abandoned: dict[str, tuple[TaskStanding, str]]) -> Iterator[Finding]:
    """Those that nothing waits for. The operator's own withdrawal or dismissal makes no row."""
    with_work = {work.actor for work in snapshot.survey.work if work.loose or work.uncommitted}
    for each, why in abandoned.values():
        is_known = (
            each.change.proposal.history[-1].actor == OPERATOR
            if each.change
            else each.task.owner in with_work
        )
        if not (is_known or each.task.id in snapshot.board.awaited or is_dismissed(snapshot, each)):
            yield Finding(
                kind="task_stalled",
                cause=each.task.id,
                title="Task not done",
                severity=WARNING,
                actor=each.task.owner,
                summary=each.task.summary,
                since=each.task.completed_at,
                why=why,
                fixes=(RELEASE, MESSAGE, DISMISS),
                targets=(each,),
                is_fault=False,
            )


def stalled_tasks(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    why_none_acts = cache(partial(_why_none_acts, snapshot, now))  # most tasks have the same takers
    yield from _lost_tasks(snapshot, abandoned := _abandoned(snapshot, now))
    lost = {
        *abandoned,
        *(one.id for each in snapshot.board.queued for one in each.awaited.lost[:1]),
    }
    by_owner = dict[str, Turn | None]()

    def turn_of(each: TaskStanding) -> Turn | None:
        """Tasks that are next up, and were never offered, differ only in their suggested owner."""
        if each.awaited or each.task.id in snapshot.crew.offers:
            return turns.of_task(each, snapshot.context(now), snapshot.crew)
        if (owner := each.task.suggested_owner) not in by_owner:
            by_owner[owner] = turns.of_task(each, snapshot.context(now), snapshot.crew)
        return by_owner[owner]

    troubled = (
        (each.task, found)
        for each in snapshot.board.queued
        if (abandoned or not each.awaited or each.awaited.lost)
        and (found := _task_trouble(snapshot, each, turn_of(each), now, why_none_acts, abandoned))
    )
    for cause, group in grouped(troubled, lambda each: each[1][0]).items():
        stalled, (_, why, fixes) = [task for task, _ in group], group[0][1]
        later = [one.name for one in snapshot.board.waiters.behind([task.id for task in stalled])]
        yield Finding(
            kind="task_stalled",
            cause=cause,
            title="Not begun" if START in fixes else "Task stalled",
            severity=WARNING,
            actor=stalled[0].suggested_owner if len({task.suggested_owner for task in stalled}) == 1 else "",
            summary=stalled[0].summary
            if len(stalled) == 1
            else f"{len(stalled):,} tasks: {listed((t.name for t in stalled), 4)}",
            since=min(max(task.created_at, task.abandoned_at) for task in stalled),
            why=why + (f" That holds up {listed(later, 8)}." if later else ""),
            fixes=fixes,
            targets=tuple(stalled),
            advice=f"`famtui task retry {short(cause)}` has it done again." * (cause in lost),
            is_fault=False,
        )


def why_no_agent_acts(snapshot: Snapshot, change: Change, turn: Turn, now: float) -> str:
    """For a change whose turn is an agent's. Empty while one may yet get to it."""
    one, step = change.proposal, change.proposal.last_step
    if turn.action is Action.REVIEW:
        why = _why_none_acts(snapshot, now, turn.who)
        return (
            f"Nobody is going to review it: {why}."
            if why and _is_overdue(snapshot, turn.who, step.ts, now)
            else ""
        )
    if turn.action is not Action.REVISE or not change.fault or _have_a_loop(snapshot, turn.who):
        return ""
    is_tonights = snapshot.waits_for_the_night(one.author)
    is_known = step.actor == OPERATOR and step.event in ("critiqued", "released")
    is_known |= step.event == "returned" and step.ref != BRANCH and is_tonights
    if is_known and is_tonights and snapshot.last_night <= step.ts:
        return ""
    is_approved = change.fault.reason in WONT_MERGE and one.has_its_quorum
    is_approved |= change.fault.reason is Reason.HELD and _has_stopped(snapshot, one.author, now)
    if (is_approved and not is_known) or _is_overdue(snapshot, turn.who, step.ts, now):
        why = _why_nobody(snapshot, turn.who, now)
        duty = "revise or explain it" if one.holds else "revise it"
        return f"{change.fault.summary} {one.author} must {duty}{f', and {why}' if why else ''}."
    return ""


def held_up_train(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    state, context = snapshot.train, snapshot.context(now)
    held = [each.proposal for each in judge_open(context) if each.is_held_up] if state.problem else []
    if state.problem and (held or state.cars):
        has_moved = any(each.head not in ("", state.base) for each in context.mergeability.values())
        is_stale = has_moved or state.settings not in ("", snapshot.settings.checks_fingerprint)
        stale = f"{state.trunk or 'Your branch'} or the settings have changed since the train was held up."
        yield Finding(
            kind="proposal_stalled",
            cause="train",
            title="Train held up",
            severity=WARNING if is_stale else URGENT,
            actor="",
            summary=stale if is_stale else one_line(state.problem),
            since=min((one.history[-1].ts for one in held), default=0),
            why=f"{stale} The cause was this. " * is_stale
            + state.problem
            + f" That holds up {count(len(held), 'approved proposal')}." * bool(held),
            fixes=(RELEASE,),
            targets=(state, *held),
            advice="Once that is mended, a night with --train goes on by itself, as does `famtui train run`.",
            is_fault=False,
        )


def _under_way(snapshot: Snapshot, now: float) -> set[str]:
    """The ids of the tasks and changes that an agent may yet be given, and with them what was left of its work."""
    found = {one.id for one in (*snapshot.open_tasks, *snapshot.leases)}
    for one in (each.proposal for each in judge_open(snapshot.context(now)) if each.stage not in FINISHED):
        found.update(one.tasks, [one.id])
    return found


def work_set_aside(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    if not snapshot.asides:
        return
    under_way = _under_way(snapshot, now)
    for each in (each for each in snapshot.board.completed if each.stage is Stage.NOT_PROPOSED):
        if (turn := turns.of_task(each, snapshot.context(now), snapshot.crew)) and not turn.is_operators:
            under_way.add(each.task.id)
    left = (one for one in snapshot.asides if one.placed.subject not in under_way)
    for actor, group in grouped(left, lambda one: one.actor).items():
        if not snapshot.was_just_handled(actor, now):
            what = f"{len(group):,} lots of work" if group[1:] else group[0].summary
            yield Finding(
                kind="unproposed_work",
                cause=f"{actor}:aside",
                title="Set aside",
                severity=WARNING,
                actor=actor,
                summary=f"{what}: {listed(dict.fromkeys(p for one in group for p in one.paths), 3)}".removesuffix(
                    ": "
                ),
                since=group[0].at,
                why=f"{actor} left {what} that nobody has proposed, and that no task will take up again.",
                fixes=(PROPOSE, DISMISS),
                targets=tuple(group),
                is_fault=False,
            )


def unproposed_work(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    holders = {lease.owner for lease in snapshot.leases} | {one.actor for one in snapshot.requests}
    # One that left a task unfinished goes on with it, and the task is the row if it can't.
    holders |= {one.abandoned_by for one in snapshot.open_tasks if one.abandoned_reason == UNFINISHED}
    proposed = {one.commit for one in snapshot.proposals if one.state == OPEN}
    under_way = _under_way(snapshot, now) if any(work.subject for work in snapshot.survey.work) else ()
    for work in snapshot.survey.work:
        mailbox = snapshot.mailbox(work.actor)
        if (
            not mailbox
            or work.actor in (*holders, OPERATOR)
            or work.subject in under_way
            or snapshot.was_just_handled(work.actor, now)
            or not (work.uncommitted or (work.loose and work.head not in proposed))
        ):
            continue
        if not _has_stopped(snapshot, work.actor, now) or is_dismissed(snapshot, found := Unproposed(work)):
            continue
        owed = {
            each.task.id
            for each in snapshot.board.completed
            if (each.stage, each.task.owner) == (Stage.NOT_PROPOSED, work.actor)
        }
        later = {one.name for one in snapshot.open_tasks if not owed.isdisjoint(one.waits)}
        yield Finding(
            kind="unproposed_work",
            cause=work.actor,
            title="Not proposed",
            severity=WARNING,
            actor=work.actor,
            summary=f"{found.summary} on {work.branch}",
            since=snapshot.last_active(mailbox),
            why=f"{work.actor} has stopped, with {found.summary} that nobody has proposed."
            + (f" That holds up {listed(sorted(later), 8)}." if later else ""),
            fixes=(PROPOSE, SEND_BACK, SHELL, DISMISS, MESSAGE),
            targets=(found,),
            is_fault=False,
        )
