"""Changes that wait for the operator, and claims that did not hold."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from famstore.checkouts.train import BRANCH
from famstore.checks.claims import FAILED
from famstore.errors import Refused
from famstore.evidence import caveats
from famstore.evidence.observation import LABELS, in_words
from famstore.execution.job import in_short
from famstore.fam.names import OPERATOR
from famstore.forge.record import CHANGES_CI, Pull
from famstore.mail import answers
from famstore.oversight.findings.finding import READY, URGENT, WARNING, Finding, is_dismissed
from famstore.oversight.findings.items import (
    ALLOW,
    CLOSE,
    DISMISS,
    EVALUATE,
    MESSAGE,
    PUSH,
    RELEASE,
    SEND_BACK,
)
from famstore.oversight.findings.rules.stalls import why_no_agent_acts
from famstore.oversight.snapshot.state import Snapshot
from famstore.pipeline import Action, Change, Reason, Stage, Turn, judge, judge_open, turns
from famstore.pipeline.blockers import HOLDS
from famstore.proposals.fold import Proposal
from famstore.text import count, listed, short
from famstore.train import planner

STALE = "to be checked again"
_MOST_SAID = 5


def what_is_wrong(change: Change) -> str:
    """In a few words, for one that has gone back to its author."""
    back, reason = change.proposal.returned, change.fault and change.fault.reason
    if reason is Reason.CONFLICT or (reason is Reason.RETURNED and back and not (back.results or back.hook)):
        return "Conflicts"
    if reason is Reason.FEEDBACK:
        return "Has a comment" if change.proposal.feedback[0].event == "commented" else "CI fails"
    if reason is Reason.RETURNED and back and back.hook:
        return "A hook refuses it"
    return (
        "Tests fail"
        if reason in (Reason.RETURNED, Reason.FAILS_ON_TRUNK, Reason.CHECK_FAILS)
        else "Sent back"
    )


def _needs_what_is_lost(change: Change) -> str:
    blocker = change.blocked_by(Reason.STRANDED)
    other = change.context.proposals.get(blocker.other) if blocker else None
    if not other:
        return "Needs a lost change"
    how = "you dropped" if other.history[-1].event == "dropped" else "was withdrawn"
    return f"Needs {other.submitted.label or short(other.id)}, which {how}"


def _row(change: Change, turn: Turn, why: str) -> tuple[str, str, str, tuple[str, ...], str]:
    """Its kind, title, severity, fixes and reason."""
    one, stalled = change.proposal, "proposal_stalled"
    approved = f"{listed(one.approvers)} approved commit {short(one.commit)}"
    if one.holds and turn.action in (Action.DECIDE, Action.REVISE):
        why = why if "It is held." in why else f"{why} It is held. {in_words(one.holds)}"
        if one.reason:
            why += f" {caveats.of_reason(one.reason.text).text}" + f" {approved}." * bool(one.approvers)
        fixes: tuple[str, ...] = (CLOSE if change.lacks_only(*HOLDS) else ALLOW, SEND_BACK, DISMISS)
        return "proposal_held", "Held", WARNING, fixes, why
    if turn.action is Action.MERGE:
        why = f"{approved}, and no critique stands. Checks: {change.checks}. {in_words(change.evidence)}".strip()
        return "ready_to_merge", "Ready to merge", READY, (CLOSE,), why
    if turn.action is Action.RUN_CHECKS and change.blocked_by(Reason.CANNOT_CHECK):
        return "checks_not_run", "Checks not run", WARNING, (EVALUATE, SEND_BACK), f"{why} Nobody is blamed."
    if turn.action is Action.RUN_CHECKS:
        return (
            "checks_not_run",
            "Checks not run",
            WARNING,
            (EVALUATE,),
            f"{approved}, but nobody has run its checks.",
        )
    if turn.action is Action.MEND:
        return stalled, "No such profile", WARNING, (DISMISS,), f"{why} `famtui config` puts it back."
    if change.blocked_by(Reason.OVERDUE):
        return "review_overdue", "Review overdue", WARNING, (MESSAGE, DISMISS), why
    if change.fault:
        fixes = (
            (ALLOW, DISMISS)
            if change.context.settings.has_left(one.author) or (one.guest and one.feedback)
            else (ALLOW, RELEASE, DISMISS)
            if one.feedback
            else (DISMISS, RELEASE)
            if one.guest
            else (RELEASE, SEND_BACK, DISMISS, MESSAGE)
        )
        return (
            stalled,
            what_is_wrong(change),
            WARNING,
            fixes,
            why,
        )
    if change.blocked_by(Reason.WITHHELD) and turn.action is Action.DECIDE:
        title = "Changes CI" if one.withheld and one.withheld.text == CHANGES_CI else "Taken off"
        return "proposal_withheld", title, WARNING, (ALLOW, SEND_BACK, DISMISS), why
    if change.blocked_by(Reason.STRANDED):
        why += " It can go on without that, or wait until its task is retried."
        return stalled, _needs_what_is_lost(change), WARNING, (RELEASE, DISMISS), why
    if turn.action is Action.REVIEW and turn.is_operators:
        return stalled, "Yours to review", READY, (ALLOW, SEND_BACK, DISMISS), why
    return stalled, "Not reviewed", WARNING, (ALLOW, RELEASE, DISMISS, MESSAGE), why


def proposals(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    """The train has a row for what it would land or what holds it up, and a damaged file has its own.

    So has a question that an author asks in place of a revision.
    """
    mailbox = snapshot.mailbox(OPERATOR) if snapshot.proposals else None
    mail = (one.open() for one in mailbox.envelopes) if mailbox else ()
    asked = {
        (one.sender, str(one.payload.get("task_id"))): one.ts for one in mail if one.type == answers.QUESTION
    }
    for change in judge_open(snapshot.context(now)):
        one, turn = change.proposal, turns.of_change(change, snapshot.crew)
        has_a_row = change.is_held_up or one.damage or snapshot.settings.problems
        if turn is None or turn.action is Action.LAND or (turn.action is Action.MEND and has_a_row):
            continue
        if change.fault and any(asked.get((one.author, each), 0) >= one.last_step.ts for each in one.tasks):
            continue
        if change.blocked_by(Reason.STRANDED) and snapshot.was_just_handled(one.id, now):
            continue
        is_yours = (
            turn.is_operators and turn.action is not Action.REVISE
        )  # as an author, they are given time too
        if is_yours or (why := why_no_agent_acts(snapshot, change, turn, now)):
            kind, title, severity, fixes, why = _row(change, turn, turn.why if is_yours else why)
            yield Finding(
                kind=kind,
                cause=one.id,
                title=title,
                severity=severity,
                actor=one.guest or one.author,
                summary=one.summary,
                since=one.deadline if kind == "review_overdue" else one.history[-1].ts,
                why=why,
                fixes=fixes,
                targets=(one,),
                waiting=()
                if one.holds or one.guest or snapshot.settings.has_left(one.author)
                else (one.author,),
                is_fault=False,
            )


def is_pushed(aboard: Sequence[Proposal], pull: Pull) -> bool:
    """An open pull request has all of these, so they wait for its reviewers and not for the operator."""
    return (
        pull.is_open
        and (pull.described, pull.conflicts) == (pull.head, ())
        and pull.changes.issuperset((one.id, one.commit) for one in aboard)
    )


def ready_to_land(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    state, context = snapshot.train, snapshot.context(now)
    aboard, pull = planner.unheld(context), snapshot.pull
    guests = (judge(one, context) for one in snapshot.proposals if one.guest and pull.is_open)
    if not aboard or is_pushed(aboard, pull) or any(each.fault for each in guests):
        return
    held = [one for one in snapshot.proposals if one.holds and judge(one, context).stage is Stage.HELD]
    size = "+{:,} −{:,}, ".format(*state.size) * (len(aboard) == len(state.cars))
    head, is_stale = context.git_says(aboard[0].commit).head or state.base, True
    with suppress(Refused):  # wrong settings have a row of their own
        is_stale = not planner.is_whole(context, state.trunk, head)
    checks = STALE if is_stale else "checks pass" if state.commands else "no checks set"
    how = (
        f"pass {listed(f'`{in_short(command)}`' for command in state.commands)} together"
        if state.commands
        else "apply together. No checks are set, so nothing has tested them"
    )
    again = (
        f" {state.trunk}, a change or the settings have changed since, so landing builds and checks it again."
        * is_stale
    )
    doubted = [(one, found) for one in aboard if (found := judge(one, context).concerns)]
    doubted.sort(key=lambda each: list(LABELS).index(each[1][0].kind))
    said = "".join(f" “{one.summary}”: {in_words(found)}" for one, found in doubted[:_MOST_SAID])
    said += f" The landing's preview has {len(doubted) - _MOST_SAID:,} more." * (len(doubted) > _MOST_SAID)
    pending = sum(any(each.kind == "pending" for each in found) for _, found in doubted)
    numbers = {"still to be compared": pending, "more held": len(held), "to look at": len(doubted)}
    notes = "".join(f", {number:,} {words}" for words, number in numbers.items() if number)
    yield Finding(
        kind="ready_to_land",
        cause=state.trunk,
        title="Ready to push" if pull.is_open else "Ready to land",
        severity=READY,
        actor="",
        summary=f"{count(len(aboard), 'change')}{notes}, {size}{checks}",
        since=state.cars[-1].boarded_at,
        why=f"On top of {state.trunk}, the approved changes on {BRANCH} {how}.{again}{said}",
        fixes=(PUSH, CLOSE) if pull.is_open else (CLOSE, *[PUSH] * snapshot.survey.has_a_remote),
        targets=(replace(state, output=""),),  # that is of a change which is not aboard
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
