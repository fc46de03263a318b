"""Proposals that wait for the operator, and claims that did not hold."""

from collections.abc import Iterator

from famstore.checkouts.train import BRANCH
from famstore.checks.claims import FAILED
from famstore.oversight.findings.finding import READY, URGENT, WARNING, Finding, is_dismissed
from famstore.oversight.findings.items import ALLOW, CLOSE, DISMISS, EVALUATE, MESSAGE, RELEASE, SEND_BACK
from famstore.oversight.findings.rules.stalls import TO_REVIEW, proposal_trouble
from famstore.oversight.snapshot.state import Snapshot
from famstore.proposals.fold import OPEN
from famstore.text import count, listed, short


def proposals(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for proposal in snapshot.proposals:
        verdict, since = snapshot.gate_of(proposal, now), proposal.history[-1].ts
        approved = f"{listed(proposal.approvers)} approved commit {short(proposal.commit)}"
        is_the_trains = snapshot.board.is_tended or (
            snapshot.train.problem and proposal.id in snapshot.train.held_up
        )
        fixes: tuple[str, ...]
        if verdict.state != OPEN or verdict.is_aboard or (verdict.may_board and is_the_trains):
            continue
        if verdict.is_open:
            kind, title, severity, fixes = "ready_to_merge", "Ready to merge", READY, (CLOSE,)
            why = f"{approved}, and no critique stands. Checks: {verdict.checks}."
        elif verdict.awaits_only_checks:
            if any(
                snapshot.is_being_run(name) for name in proposal.approvers
            ):  # one may be about to run them
                continue
            kind, title, severity, fixes = "checks_not_run", "Checks not run", WARNING, (EVALUATE,)
            why = f"{approved}, but nobody has run its checks."
        elif verdict.overdue:
            kind, title, severity, fixes = "review_overdue", "Review overdue", WARNING, (MESSAGE, DISMISS)
            why = "Its deadline has passed, so its gate is shut until it is revised with a new one."
            since = proposal.deadline
        elif trouble := proposal_trouble(snapshot, proposal, verdict, now):
            (title, why), kind, severity = trouble, "proposal_stalled", WARNING
            fixes = (
                (RELEASE, SEND_BACK, DISMISS, MESSAGE)
                if verdict.for_its_author
                else (ALLOW, RELEASE, DISMISS, MESSAGE)
            )
            if verdict.for_its_author and snapshot.settings.has_left(proposal.author):
                fixes = (ALLOW, DISMISS)
            if title == TO_REVIEW:
                severity, fixes = READY, (ALLOW, SEND_BACK, DISMISS)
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
            waiting=() if snapshot.settings.has_left(proposal.author) else (proposal.author,),
            is_fault=False,
        )


def ready_to_land(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    state, others = snapshot.train, snapshot.board.around.others
    gates = (snapshot.gate_of(one, now) for car in state.cars if (one := others.get(car.proposal)))
    if not (aboard := [verdict for verdict in gates if verdict.is_aboard and verdict.is_open]):
        return
    added, removed = state.size
    is_stale = len(aboard) < len(state.cars) or aboard[0].prospect.head not in ("", state.base)
    checks = "to be checked again" if is_stale else "checks pass" if state.commands else "no checks set"
    how = (
        f"pass {listed(f'`{command}`' for command in state.commands)} together"
        if state.commands
        else "merge together"
    )
    again = (
        f" {state.trunk} or a proposal has changed since, so landing builds and checks it again." * is_stale
    )
    flaky = "".join(
        f" `{car.flaky}` failed once on “{car.title}”, and may be flaky." for car in state.cars if car.flaky
    )
    yield Finding(
        kind="ready_to_land",
        cause=state.trunk,
        title="Ready to land",
        severity=READY,
        actor="",
        summary=f"{count(len(aboard), 'change')}, +{added:,} −{removed:,}, {checks}",
        since=state.cars[-1].boarded_at,
        why=f"On top of {state.trunk}, the approved changes on {BRANCH} {how}.{again}{flaky}",
        fixes=(CLOSE,),
        targets=(state,),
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
