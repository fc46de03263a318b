"""Trouble with the work itself: leases, silent agents, sessions, and two agents in one file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from famstore.fam.names import OPERATOR
from famstore.mail.holds import Reservation
from famstore.oversight.findings.finding import READY, URGENT, WARNING, Finding, grouped, others
from famstore.oversight.findings.items import CLOSE, DISMISS, MESSAGE, RELEASE
from famstore.oversight.findings.rules.loops import explains_lease
from famstore.oversight.reports.terms import TERMS
from famstore.oversight.snapshot.state import Overlap, Snapshot
from famstore.tasks.task import Task
from famstore.text import clock_time, count, from_home, listed, one_line, span


def leases_of(snapshot: Snapshot, stuck: Sequence[Reservation]) -> list[Task]:
    """The tasks that these messages offered, whose leases have the same cause: a run that never ended."""
    offered = [
        (held.message.mailbox, held.message.payload.get("task_id"))
        for held in stuck
        if held.holder_alive is False
    ]
    return [lease for lease in snapshot.leases if (lease.owner, lease.id) in offered]


def expired_leases(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    expired = [t for t in snapshot.leases if t.has_expired(now) and not snapshot.is_being_run(t.owner)]
    has_a_row = leases_of(snapshot, [held for held in snapshot.reservations if held.is_stuck(now)])
    expired = [one for one in expired if not (one in has_a_row or explains_lease(snapshot, one, now))]
    expired.sort(key=lambda lease: lease.lease_expires_at)
    for owner, group in grouped(expired, lambda lease: lease.owner).items():
        first, one = group[0], len(group) == 1
        yield Finding(
            kind="expired_lease",
            cause=owner,
            title="Lease expired",
            severity=URGENT,
            actor=owner,
            summary=first.summary if one else f"{len(group):,} tasks claimed, not finished",
            since=first.lease_expires_at,
            why=f"{owner} claimed {'this task' if one else 'these tasks'}, and let the lease run out "
            f"{span(now - first.lease_expires_at)} ago without finishing or renewing it.",
            fixes=(RELEASE, MESSAGE, DISMISS),
            targets=tuple(group),
            waiting=others((lease.posted_by for lease in group), owner),
            advice=TERMS["lease"],
        )


def silent_agents(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    """An agent with a stuck message, an expired lease or a failing loop already has a row for its silence."""
    leases = grouped(snapshot.leases, lambda lease: lease.owner)
    for mailbox in snapshot.agents:
        actor, tasks, mail = mailbox.actor, leases.get(mailbox.actor, []), mailbox.reservations
        has_a_row = any(t.question or t.has_expired(now) or explains_lease(snapshot, t, now) for t in tasks)
        has_a_row = has_a_row or any(r.is_stuck(now) for r in mail)
        if has_a_row or not (tasks or mail) or snapshot.is_being_run(actor):
            continue
        last = snapshot.last_active(mailbox)
        if now - last > snapshot.settings.thresholds.silent_after and last:
            summaries = [*(task.summary for task in tasks), *(held.message.summary for held in mail)]
            yield Finding(
                kind="silent_agent",
                cause=actor,
                title="Silent agent",
                severity=WARNING,
                actor=actor,
                summary=summaries[0] if len(summaries) == 1 else f"holds {len(summaries):,} items",
                since=last,
                why=f"{actor} holds work, and has written nothing to the fam since {clock_time(last, now)}.",
                fixes=(MESSAGE, RELEASE),
                targets=(*tasks, *mail),
                waiting=others([*(t.posted_by for t in tasks), *(r.message.sender for r in mail)], actor),
            )


def ready_to_close(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for session in snapshot.sessions:
        if session.closeout is None:
            continue
        closeout, later = session.entries[session.closeout], session.since_closeout
        signers = listed(session.entries[index].actor for index in session.log.closeouts)
        after = f"{count(later, 'entry', 'entries')} came since." if later else "Nothing came since."
        promoted = " Its minutes are committed, but it is not archived." if session.is_promoted else ""
        yield Finding(
            kind="ready_to_close",
            cause=session.slug,
            title="Ready to close",
            severity=READY,
            actor=closeout.actor,
            summary=f"{one_line(session.slug)} · {count(len(session.entries), 'entry', 'entries')}",
            since=closeout.ts,
            why=f"{signers} wrote a closeout at {clock_time(closeout.ts, now)}. {after}{promoted}",
            fixes=(CLOSE,),
            advice=TERMS["closeout"],
            targets=(session,),
            is_fault=False,
        )


def idle_sessions(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for session in snapshot.sessions:
        last = session.last_activity
        if session.closeout is None and last and now - last > snapshot.settings.thresholds.idle_after:
            author = session.entries[-1].actor if session.entries else session.meta.created_by
            yield Finding(
                kind="idle_session",
                cause=session.slug,
                title="Idle session",
                severity=WARNING,
                actor=author,
                summary=f"{one_line(session.slug)} · {count(len(session.entries), 'entry', 'entries')}",
                since=last,
                why=f"It has no closeout, and nobody has written in it for {span(now - last)}.",
                fixes=(MESSAGE, CLOSE),
                advice=TERMS["closeout"],
                targets=(session,),
                waiting=(author,) if session.open_handoffs() else (),
                is_fault=False,
            )


def file_overlaps(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    """The train sorts overlaps out by itself, and the gate tells of a conflict between proposals."""
    changers: dict[str, list[str]] = {}
    unproposed = {work.actor for work in snapshot.survey.work if work.loose or work.uncommitted}
    for work in () if snapshot.board.is_tended else snapshot.survey.work:
        for path in work.paths:
            changers.setdefault(path, []).append(work.actor)
    shared = sorted(
        path for path, actors in changers.items() if len(actors) > 1 and unproposed.intersection(actors)
    )
    for cause, paths in grouped(shared, lambda path: "+".join(changers[path])).items():
        actors = tuple(changers[paths[0]])
        yield Finding(
            kind="file_overlap",
            cause=cause,
            title="File overlap",
            severity=WARNING,
            actor=actors[0],
            summary=one_line(f"with {listed(actors[1:])}: {listed(paths, 3)}"),
            since=0,
            why=f"{listed(actors)} have each changed {listed(paths, 4)}, so their branches may conflict.",
            fixes=(MESSAGE,),
            targets=(Overlap(actors, tuple(paths)),),
            is_fault=False,
        )


def broken_worktrees(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    known = {OPERATOR, *(mailbox.actor for mailbox in snapshot.agents)}
    broken = (work for work in snapshot.survey.work if work.problem and work.actor in known)
    for problem, group in grouped(broken, lambda work: work.problem).items():
        actors, first = [work.actor for work in group], group[0]
        what = (
            "Git can't use the project"
            if first.actor == OPERATOR
            else f"Git can't say what {listed(actors)} changed"
        )
        yield Finding(
            kind="worktree_broken",
            cause="+".join(actors),
            title="Worktree broken",
            severity=WARNING,
            actor=first.actor,
            summary=problem,
            since=0,
            why=f"{what}: {problem.rstrip('.')}.",
            fixes=(RELEASE, MESSAGE),
            targets=tuple(group),
            advice=first.remedy or f"Start with `git status` in {from_home(Path(first.worktree))}.",
        )
