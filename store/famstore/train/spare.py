"""What the night does in the slots that the train leaves spare: it compares changes, and tests those in review."""

import threading
import time
from collections.abc import Sequence
from functools import partial

from famstore.checks import slots
from famstore.checks.runner import Outcome, Verdict
from famstore.checks.slots import Rank
from famstore.execution import CarryOn
from famstore.fam.handles import Operator
from famstore.pipeline import Change, Reason, Stage, evidence
from famstore.train import comparing, evaluation
from famstore.train.tests import Tests

_RETRY_AFTER = 30.0


class EarlyChecks:
    def __init__(self, operator: Operator, carry_on: CarryOn, wake: threading.Event) -> None:
        self._operator, self._tests = operator, Tests[tuple[str, str]](carry_on, wake)
        self._tried: set[tuple[str, str]] = set()

    def _check(self, proposal_id: str, carry_on: CarryOn) -> Outcome:
        return evaluation.check(self._operator, proposal_id, carry_on=carry_on, rank=Rank.SPARE)[1]

    def turn(self, judged: Sequence[Change]) -> None:
        """One that has been approved meanwhile runs on, since the train may be waiting for that very result."""
        self._tried.update(key for key, outcome in self._tests.collect().items() if outcome)
        off = {
            (each.proposal.id, each.proposal.commit): each
            for each in judged
            if not (each.is_aboard or each.fault)
        }
        self._tests.keep_only(off)
        self._tried.intersection_update(off)
        most = slots.count(self._operator.fam)
        for key, change in off.items():
            is_due = (
                change.stage is Stage.IN_REVIEW
                and change.blocked_by(Reason.NOT_CHECKED)
                and key not in self._tried
            )
            if is_due and key not in self._tests and len(self._tests) + 1 < most:
                self._tests.start(key, partial(self._check, key[0]))

    def end_all(self) -> None:
        self._tests.end_all()


class Comparisons:
    def __init__(self, operator: Operator, carry_on: CarryOn, wake: threading.Event) -> None:
        self._operator, self._tests = operator, Tests[tuple[str, str]](carry_on, wake)
        self._resting: dict[tuple[str, str], float] = {}

    def _compare(self, proposal_id: str, carry_on: CarryOn) -> Outcome:
        comparing.compare(self._operator, proposal_id, carry_on=carry_on, rank=Rank.LATER)
        return Outcome(Verdict.PASSED)

    def turn(self, judged: Sequence[Change]) -> None:
        """Those in review go first, since their reviewers can still use the result."""
        for key, outcome in self._tests.collect().items():
            if outcome and outcome.cause:  # it could not even be logged
                self._resting[key] = time.monotonic() + _RETRY_AFTER
        due = {
            (each.proposal.id, each.proposal.commit): each
            for each in sorted(judged, key=lambda each: each.stage is not Stage.IN_REVIEW)
            if (not each.fault or each.fault.reason is Reason.HELD)
            and evidence.is_due(each.proposal, each.context)
        }
        self._tests.keep_only([(each.proposal.id, each.proposal.commit) for each in judged])
        most = max(slots.count(self._operator.fam) // 2, 1)
        for key in due:
            if (
                len(self._tests) < most
                and key not in self._tests
                and self._resting.get(key, 0) < time.monotonic()
            ):
                self._tests.start(key, partial(self._compare, key[0]))

    def end_all(self) -> None:
        self._tests.end_all()
