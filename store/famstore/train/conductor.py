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

_TRUNK_EVERY, _RETRY_AFTER = 5.0, 30.0


class Conductor(ExitStack):
    """It holds its locks until it is closed."""

    def __init__(self, driver: TrainDriver) -> None:
        super().__init__()
        self._driver, self._seen, self._due, self._leads = driver, object(), 0.0, False
        self.enter_context(locks.holding(train.tender_path(driver.fam), shared=True))

    def turn(self) -> None:
        """Drive the train if a proposal has changed, or it is time to look at the trunk."""
        if not self._leads and (lead := locks.take(train.home(self._driver.fam) / "lead.lock")) is not None:
            self.callback(locks.release, lead)
            self._leads = True
        context = self._driver.context()
        work = [(one.id, len(one.history)) for one in context.proposals.values()]
        if not self._leads or (work == self._seen and time.monotonic() < self._due):
            return
        self._seen, rest = work, _RETRY_AFTER
        waiting = (each.is_for_the_train for each in judge_open(context))
        with suppress(Refused):  # it is kept with the train, and is a row
            if context.train.cars or context.train.problem or any(waiting):
                self._driver.tend()
            rest = _TRUNK_EVERY
        self._due = time.monotonic() + rest
