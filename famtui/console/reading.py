"""The threads that look at the fam: one takes snapshots, and a slower one asks git.

Snapshots are taken on the watcher's hints, and once a second regardless, because hints get lost. Each kind
of work rests for a multiple of the time it took, so a flood of writes or a huge repo can't take the machine.
"""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from famstore.disk.watch import RECONCILE, Watcher
from famstore.fam.handles import Fam
from famstore.oversight.brief import Brief, Briefer
from famstore.oversight.finding import Finding
from famstore.oversight.findings import review
from famstore.oversight.observer import Observer
from famstore.oversight.snapshot import Snapshot, Survey
from famstore.oversight.surveying import survey
from famtui.console import preferences

PAINT = 0.06


@dataclass(frozen=True)
class Look:
    snapshot: Snapshot
    findings: list[Finding]
    snoozed: list[Finding]
    brief: Brief | None
    fresh: int
    """The last request for a new look that this one answers."""


class Reading:
    """Calls `deliver` from its own thread, with each look or with what went wrong."""

    def __init__(self, fam: Fam, deliver: Callable[[Look | Exception], None]) -> None:
        self.git_is_on_screen = False
        self._observer = Observer(fam, preferences.problems)
        self._observer.breathe = self._breathe
        self._quiet_until = self._look_began = 0.0
        self._deliver = deliver
        self._survey = Survey()
        self._fresh = 0
        self._changed = threading.Event()
        self._urgent = threading.Event()
        self._survey_due = threading.Event()
        self._surveyed: list[Callable[[], object]] = []
        self._stopping = False
        self._looker = threading.Thread(target=self._look_forever, name="snapshots", daemon=True)

    def start(self) -> None:
        self._looker.start()

    def stop(self) -> None:
        self._stopping = True
        self.look_again(self._fresh)
        self._survey_due.set()
        self._looker.join(2)

    def look_again(self, fresh: int) -> None:
        self._fresh = fresh
        self._urgent.set()
        self._changed.set()

    def give_way(self) -> None:
        """A key was pressed. Threads share one interpreter, so looking stands still while it is painted."""
        self._quiet_until = time.monotonic() + PAINT

    def _breathe(self) -> None:
        while not self._urgent.is_set() and (now := time.monotonic()) < min(
            self._quiet_until, self._look_began + 0.5
        ):
            self._urgent.wait(self._quiet_until - now)

    def survey_again(self, then: Callable[[], object] | None = None) -> None:
        self._surveyed += [then] if then else []
        self._survey_due.set()

    def _look_forever(self) -> None:
        briefer, brief, brief_due = Briefer(history := Observer(self._observer.fam)), None, 0.0
        history.breathe, answered, first = self._breathe, 0, True
        with ExitStack() as later:
            while not self._stopping:
                self._changed.clear()
                self._urgent.clear()
                fresh, started = self._fresh, time.thread_time()
                self._look_began = time.monotonic() if fresh == answered else 0
                try:
                    snapshot = self._observer.snapshot(self._survey)
                    found, snoozed = review(snapshot, snapshot.taken_at)
                    cost = time.thread_time() - started
                    # The brief lists history, so a look that is waited for doesn't wait for it.
                    if fresh == answered:
                        self._deliver(Look(snapshot, found, snoozed, brief, fresh))
                    if fresh != answered or time.monotonic() >= brief_due:
                        before, begun = brief, time.thread_time()
                        brief = briefer.brief(snapshot)
                        brief_due = time.monotonic() + min(500 * (time.thread_time() - begun), 20)
                        if fresh != answered or before is None or before.counts() != brief.counts():
                            self._deliver(Look(snapshot, found, snoozed, brief, fresh))
                    answered = fresh
                except Exception as error:  # the console says that it is stale, and the next look may succeed
                    self._deliver(error)
                    cost = RECONCILE
                if first:  # after the first frame, which they would delay
                    first = False
                    later.enter_context(Watcher(lambda: self._observer.watched, self._changed.set, step=20))
                    threading.Thread(target=self._survey_forever, name="git", daemon=True).start()
                rest = min(3 * cost, RECONCILE)
                self._urgent.wait(rest)
                self._changed.wait(RECONCILE - rest)

    def _survey_forever(self) -> None:
        while not self._stopping:
            self._survey_due.clear()
            waiting, started = len(self._surveyed), time.monotonic()
            try:
                self._survey = survey(self._observer.fam)
            except Exception as error:
                self._deliver(error)
            self._changed.set()
            for _ in range(waiting):
                self._surveyed.pop(0)()
            cost = time.monotonic() - started
            self._survey_due.wait(
                max(2, 5 * cost) if self.git_is_on_screen else min(max(10, 200 * cost), 300)
            )
