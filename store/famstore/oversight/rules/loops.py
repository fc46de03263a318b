"""Trouble with waking: a loop whose runs fail or hang, or that has used its budget."""

from collections.abc import Iterator

from famstore.oversight.finding import DISMISS, OUTPUT, PAUSE, URGENT, WARNING, Finding, is_accepted, others
from famstore.oversight.snapshot import Mailbox, Snapshot
from famstore.text import clock_time, count, one_line
from famstore.waking.status import OVER_BUDGET, RUNNING, LoopView

_ENDING_TAKES = 10.0


def _trouble(mailbox: Mailbox, now: float) -> tuple[str, str, str] | None:
    """Its kind, title and cause."""
    if not mailbox.loop or mailbox.loop.paused:
        return None
    actor, status = mailbox.actor, mailbox.loop.status
    if status.state == RUNNING and now > status.run_deadline + _ENDING_TAKES and mailbox.loop.alive:
        return (
            "loop_hung",
            "Loop hung",
            f"{actor}'s run (process group {status.run_pid}) is past its timeout, and its loop has not ended it",
        )
    if status.failures and status.timed_out:
        return "loop_hung", "Loop hung", f"{actor}'s last run did not finish: {status.reason}"
    if status.failures:
        return (
            "loop_failing",
            "Loop failing",
            f"{actor} has had {count(status.failures, 'failed run')} in a row: {status.reason}",
        )
    if status.state == OVER_BUDGET and (not status.next_try or status.next_try > now):
        return "loop_over_budget", "Over budget", f"{actor} is not being woken, because {status.reason}"
    return None


def explains_backlog(snapshot: Snapshot, mailbox: Mailbox, now: float) -> bool:
    loop = mailbox.loop
    return (
        loop is not None
        and loop.alive
        and _trouble(mailbox, now) is not None
        and not is_accepted(snapshot, loop)
    )


def _advice(loop: LoopView, now: float) -> str:
    if not loop.alive:
        return "The loop has stopped."
    if loop.status.next_try > now:
        return f"The next try is at {clock_time(loop.status.next_try, now)}. Pause and resume to try now."
    return ""


def loops(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for mailbox in snapshot.agents:
        if (loop := mailbox.loop) and (trouble := _trouble(mailbox, now)) and not is_accepted(snapshot, loop):
            kind, title, cause = trouble
            overdue = loop.status.state == RUNNING and not loop.status.failures
            yield Finding(
                kind=kind,
                cause=mailbox.actor,
                title=title,
                severity=WARNING if kind == "loop_failing" and loop.status.failures < 3 else URGENT,
                actor=mailbox.actor,
                summary=one_line(loop.status.reason or "the run is past its timeout"),
                since=loop.status.run_deadline if overdue else loop.status.troubled_since,
                why=f"{cause.rstrip('.')}.",
                fixes=(OUTPUT, PAUSE, DISMISS),
                targets=(loop,),
                waiting=others((one.sender for one in mailbox.unread if not one.is_cc), mailbox.actor),
                advice=_advice(loop, now),
            )
