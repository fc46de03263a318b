"""What agents owe and have not delivered, and the dangerous things that they did."""

from collections.abc import Iterator
from pathlib import Path

from famstore.drift.alerts import COMMAND
from famstore.oversight.findings.finding import URGENT, WARNING, Finding, grouped, is_dismissed, others
from famstore.oversight.findings.items import DISMISS, MESSAGE, SHOW
from famstore.oversight.snapshot.state import Snapshot
from famstore.text import from_home, one_line, span


def overdue_contracts(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    overdue = (contract for contract in snapshot.contracts.contracts if contract.is_overdue(now))
    for receiver, group in grouped(overdue, lambda contract: contract.receiver).items():
        first, due = group[0], group[0].deadline or now
        what = f"this to {first.giver}" if len(group) == 1 else "these, the first"
        yield Finding(
            kind="contract_overdue",
            cause=receiver,
            title="Overdue",
            severity=WARNING,
            actor=receiver,
            summary=first.summary if len(group) == 1 else f"{len(group):,} contracts not delivered",
            since=due,
            why=f"{receiver} was to deliver {what} {span(now - due)} ago.",
            fixes=(MESSAGE, DISMISS),
            targets=tuple(group),
            waiting=others((contract.giver for contract in group), receiver),
            is_fault=False,
        )


def unreadable_contracts(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    problems = (problem for problem in snapshot.contracts.problems if not is_dismissed(snapshot, problem))
    for file, group in grouped(problems, lambda problem: problem.file).items():
        yield Finding(
            kind="contract_unreadable",
            cause=file,
            title="Bad contract",
            severity=WARNING,
            actor="",
            summary=one_line(f"{Path(file).name}: {group[0].cause}"),
            since=0,
            why=f"{from_home(Path(file))}: {'; '.join(problem.cause for problem in group)}.",
            fixes=(SHOW, DISMISS),
            targets=tuple(group),
        )


def dangerous_commands(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    """The agent's own ack doesn't clear the row: the operator should know of it either way."""
    unseen = (alert for alert in snapshot.alerts if alert.is_danger and alert.operator_outcome is None)
    for cause, group in grouped(unseen, lambda alert: f"{alert.actor}:{alert.rule}").items():
        latest = group[-1]
        answer = f" {latest.actor} answered: {latest.agent_outcome}." if latest.agent_outcome else ""
        only_words = "" if latest.source == COMMAND else " That doesn't show that anything was run."
        yield Finding(
            kind="dangerous_command",
            cause=cause,
            title="Danger",
            severity=URGENT,
            actor=latest.actor,
            summary=latest.excerpt,
            since=group[0].ts,
            why=f"{latest.why}{only_words}{answer}",
            fixes=(DISMISS, MESSAGE),
            targets=tuple(group),
            is_fault=False,
        )
