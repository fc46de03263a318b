"""Tests changes while they are reviewed, in the slots that the train leaves spare."""

import threading
from collections.abc import Sequence
from functools import partial

from famstore.checks.runner import Outcome
from famstore.checks.slots import Rank
from famstore.execution import CarryOn
from famstore.fam.handles import Operator
from famstore.pipeline import Change, Reason, Stage
from famstore.train import evaluation
from famstore.train.tests import Tests


class EarlyChecks:
    def __init__(self, operator: Operator, carry_on: CarryOn, wake: threading.Event) -> None:
        self._operator, self._tests = operator, Tests[tuple[str, str]](carry_on, wake)
        self._tried: set[tuple[str, str]] = set()

    def _check(self, proposal_id: str, carry_on: CarryOn) -> Outcome:
        return evaluation.evaluate(self._operator, proposal_id, carry_on=carry_on, rank=Rank.SPARE)[1]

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
        for key, change in off.items():
            is_due = (
                change.stage is Stage.IN_REVIEW
                and change.blocked_by(Reason.NOT_CHECKED)
                and key not in self._tried
            )
            if is_due and key not in self._tests and len(self._tests) + 1 < change.context.settings.slots:
                self._tests.start(key, partial(self._check, key[0]))

    def end_all(self) -> None:
        self._tests.end_all()
