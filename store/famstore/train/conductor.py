"""Keeps the train's driver going all night.

Each night with a train shares the tender lock, so the train reads as tended while any of them is up. Only the
one with the lead lock drives, and when that ends another takes over.
"""

import time
from contextlib import ExitStack, suppress

from famstore.checkouts import train
from famstore.disk import locks
from famstore.errors import Refused
from famstore.pipeline import judge_open
from famstore.train.driver import TrainDriver
from famstore.train.spare import Comparisons, EarlyChecks

_TRUNK_EVERY, _RETRY_AFTER = 5.0, 30.0


class Conductor(ExitStack):
    """It holds its locks until it is closed."""

    def __init__(self, driver: TrainDriver) -> None:
        super().__init__()
        self._driver, self._seen, self._due, self._leads = driver, object(), 0.0, False
        terms = (driver.operator, driver.callbacks.carry_on, driver.wake)
        self._is_busy, self._spare = False, (EarlyChecks(*terms), Comparisons(*terms))
        self.enter_context(locks.holding(train.tender_path(driver.fam), shared=True))
        self.callback(self.rest)

    def rest(self) -> None:
        for each in self._spare:
            each.end_all()
        self._driver.rest()

    def turn(self, *, is_last: bool = False) -> None:
        """Drive the train if a proposal has changed, a test is under way, or it is time to look at the trunk.

        The last turn goes on until nothing is left to try or to compare.
        """
        if not self._leads and (lead := locks.take(train.home(self._driver.fam) / "lead.lock")) is not None:
            self.callback(locks.release, lead)
            self._leads = True
        context = self._driver.context()
        work = [(one.id, one.history[-1].id, one.comparison) for one in context.proposals.values()]
        is_quiet = work == self._seen and time.monotonic() < self._due and not (self._is_busy or is_last)
        if is_quiet or not self._leads:
            return
        self._seen, self._due, judged = work, time.monotonic() + _RETRY_AFTER, judge_open(context)
        is_needed = self._is_busy or context.train.cars or context.train.problem
        self._is_busy = False
        with suppress(Refused):  # it is kept with the train, and is a row
            if is_needed or any(each.is_for_the_train for each in judged):
                if is_last:
                    self._driver.tend_and_compare()
                else:
                    self._is_busy = self._driver.step()
            self._due = time.monotonic() + _TRUNK_EVERY
        for each in self._spare:
            each.turn(() if is_last else judged)
