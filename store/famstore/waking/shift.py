"""What the loops of one command share: when to stop, how many wakes are left, and how the runs went."""

import threading
import time


class Shift:
    def __init__(self, until: float | None = None, max_total: int | None = None) -> None:
        self.until = until
        self.left = max_total
        self.interrupted = False
        """Set by a signal. Runs under way are ended too."""
        self.any_failed = self.any_succeeded = False
        self._until_uptime: float | None = None
        self._lock = threading.Lock()

    def is_over(self, now: float) -> bool:
        """It lasts no longer than it was to, even if the clock is put back."""
        if self.until is not None:
            self._until_uptime = self._until_uptime or time.monotonic() + self.until - now
            if now >= self.until or time.monotonic() > self._until_uptime:
                return True
        return self.interrupted or self.left == 0

    def spend(self) -> bool:
        with self._lock:
            if self.left is not None and self.left > 0:
                self.left -= 1
                return True
            return self.left is None
