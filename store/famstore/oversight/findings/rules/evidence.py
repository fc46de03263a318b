"""Proposals that wait for the operator, and claims that did not hold."""

from collections.abc import Iterator

from famstore.checks.claims import FAILED
from famstore.oversight.findings.finding import READY, URGENT, WARNING, Finding, is_dismissed
from famstore.oversight.findings.items import CLOSE, DISMISS, EVALUATE, MESSAGE
from famstore.oversight.snapshot.state import Snapshot
from famstore.text import listed, short


def proposals(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for proposal in snapshot.proposals:
        verdict, since = snapshot.gate_of(proposal, now), proposal.history[-1].ts
        approved = f"{listed(proposal.approvers)} approved commit {short(proposal.commit)}"
        fixes: tuple[str, ...]
        if verdict.is_open:
            kind, title, severity, fixes = "ready_to_merge", "Ready to merge", READY, (CLOSE,)
            why = f"{approved}, and no critique stands. Checks: {verdict.checks}."
        elif verdict.fails_to_merge and len(proposal.approvers) >= proposal.needed:
            kind, title, severity, fixes = "proposal_stalled", "Won't merge", WARNING, (MESSAGE, DISMISS)
            why = f"{verdict.fails_to_merge} {approved}, but {proposal.author} must merge the trunk and revise it."
        elif verdict.awaits_only_checks:
            kind, title, severity, fixes = "checks_not_run", "Checks not run", WARNING, (EVALUATE,)
            why = f"{approved}, but nobody has run its checks."
        elif verdict.overdue:
            kind, title, severity, fixes = "review_overdue", "Review overdue", WARNING, (MESSAGE, DISMISS)
            why = "Its deadline has passed, so its gate is shut until it is revised with a new one."
            since = proposal.deadline
        else:
            continue
        yield Finding(
            kind=kind,
            cause=proposal.id,
            title=title,
            severity=severity,
            actor=proposal.author,
            summary=proposal.summary,
            since=since,
            why=why,
            fixes=fixes,
            targets=(proposal,),
            waiting=(proposal.author,),
            is_fault=False,
        )


def failed_checks(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for claim in snapshot.claims:
        if claim.state == FAILED and not is_dismissed(snapshot, claim):
            yield Finding(
                kind="failed_check",
                cause=claim.id,
                title="Claim failed",
                severity=URGENT,
                actor=claim.author,
                summary=claim.summary,
                since=claim.runs[-1].ts,
                why=f"{claim.author}'s claim does not hold. {claim.verdict}",
                fixes=(MESSAGE, EVALUATE, DISMISS),
                targets=(claim,),
                is_fault=False,
            )
