"""What needs the operator: every rule, applied to one snapshot."""

from collections.abc import Callable, Iterator

from famstore.oversight import dismissals
from famstore.oversight.findings.finding import SEVERITIES, Finding
from famstore.oversight.findings.rules import (
    conduct,
    evidence,
    forge,
    loops,
    mail,
    refusals,
    stalls,
    store,
    work,
    workers,
)
from famstore.oversight.snapshot.state import Snapshot

RULES: tuple[Callable[[Snapshot, float], Iterator[Finding]], ...] = (
    mail.asks_you,
    mail.stuck_reservations,
    mail.waiting_mail,
    mail.orphan_mailboxes,
    mail.set_aside,
    work.expired_leases,
    work.silent_agents,
    work.ready_to_close,
    work.idle_sessions,
    work.file_overlaps,
    work.broken_worktrees,
    loops.loops,
    loops.only_talking,
    loops.failing_notifiers,
    workers.workers,
    refusals.requests,
    stalls.stalled_tasks,
    stalls.held_up_train,
    stalls.unproposed_work,
    stalls.work_set_aside,
    evidence.proposals,
    evidence.ready_to_land,
    evidence.failed_checks,
    forge.pull_request,
    conduct.overdue_contracts,
    conduct.unreadable_contracts,
    conduct.dangerous_commands,
    store.damaged,
    store.stranded_files,
    store.split_brains,
)


def review(
    snapshot: Snapshot, now: float, pause: Callable[[], None] = lambda: None
) -> tuple[list[Finding], list[Finding]]:
    """The findings that are awake, and those that are snoozed. Questions come first, then the worst."""
    found: list[Finding] = []
    for rule in RULES:
        pause()
        found += rule(snapshot, now)
    found.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.since or now, finding.key))
    awake, snoozed = list[Finding](), list[Finding]()
    for finding in found:
        mark = finding.fingerprint if snapshot.snoozed or (snapshot.handled and finding.is_a_prod) else ""
        is_told = finding.is_a_prod and snapshot.was_just_handled(mark, now)
        if mark + dismissals.SETTLED not in snapshot.snoozed and not is_told:
            (snoozed if mark in snapshot.snoozed else awake).append(finding)
    return awake, snoozed


def findings(snapshot: Snapshot, now: float) -> list[Finding]:
    return review(snapshot, now)[0]
