"""What the loops of one command share: when to stop, how many wakes and dollars are left, and how the runs went."""

import threading
import time

from famstore.runs.record import Record
from famstore.runs.totals import Total, money, total

GRACE = 0.1
"""The share of its cap that a night may still spend once it has reached that, so that runs under way can finish."""


class Shift:
    def __init__(
        self, until: float | None = None, max_total: int | None = None, max_spend: float | None = None
    ) -> None:
        self.until = until
        self.left = max_total
        self.max_spend = max_spend
        self.interrupted = False
        """Set by a signal. Runs under way are ended too."""
        self.any_failed = self.any_succeeded = False
        self.spent = 0.0
        """With what the runs under way have cost so far."""
        self._spent_at_the_cap: float | None = None
        self._runs: dict[str, Record] = {}
        self._until_uptime: float | None = None
        self._lock = threading.RLock()

    def note(self, run: Record) -> None:
        with self._lock:
            before = self._runs.get(run.id)
            self.spent += (run.cost_usd or 0) - ((before and before.cost_usd) or 0)
            self._runs[run.id] = run
            if self.is_spent and self._spent_at_the_cap is None:
                self._spent_at_the_cap = self.spent

    def total(self) -> Total:
        with self._lock:
            return total(self._runs.values())

    @property
    def is_spent(self) -> bool:
        return self.max_spend is not None and round(self.spent, 6) >= self.max_spend

    @property
    def is_overspent(self) -> bool:
        then = self._spent_at_the_cap
        return then is not None and self.spent - then > GRACE * (self.max_spend or 0)

    @property
    def shortage(self) -> str:
        """What the loops have run out of, if anything."""
        if self.is_spent:
            return f"the night has spent {self.total().cost}, and its cap was {money(self.max_spend)}"
        return "the loops have used all the wakes they were given" if self.left == 0 else ""

    def is_over(self, now: float) -> bool:
        """It lasts no longer than it was to, even if the clock is put back."""
        if self.until is not None:
            self._until_uptime = self._until_uptime or time.monotonic() + self.until - now
            if now >= self.until or time.monotonic() > self._until_uptime:
                return True
        return self.interrupted or bool(self.shortage)

    def spend(self) -> bool:
        """Take one wake, if a run may start."""
        with self._lock:
            if self.shortage:
                return False
            self.left = None if self.left is None else self.left - 1
            return True
