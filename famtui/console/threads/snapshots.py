"""The threads that look at the fam: one takes snapshots, and a slower one asks git.

Snapshots are taken on the watcher's hints, and once a second regardless, because hints get lost. While neither the
fam nor the operator does anything, that slows to every 2 to 4 seconds. Each kind of work
rests for a multiple of the time it took, so a flood of writes or a huge repo can't take the machine.
"""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from famstore.disk.watch import RECONCILE, Watcher
from famstore.fam.handles import Fam
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.review import review
from famstore.oversight.reports.brief import Brief, Briefer
from famstore.oversight.snapshot.history import History
from famstore.oversight.snapshot.observer import Observer
from famstore.oversight.snapshot.state import Snapshot, Survey
from famstore.oversight.snapshot.surveying import survey
from famtui.console.views.view import Look

PAINT = 0.06
_QUIET_AFTER = 3.0


class Snapshots:
    """Calls `deliver` from its own thread, with each look or with what went wrong."""

    def __init__(self, fam: Fam, deliver: Callable[[Look | Exception], None]) -> None:
        self._interval = RECONCILE
        self._stirred_at = 0.0
        self.git_is_on_screen = False
        self.also_watched: list[Path] = []
        self._observer = Observer(fam, self._wait_for_paint, is_hurried=True)
        self._briefer = Briefer(History(fam, self._wait_for_paint))
        self._brief: Brief | None = None
        self._reviewed: Snapshot | None = None
        self._found: tuple[list[Finding], list[Finding]] = ([], [])
        self._quiet_until = self._look_began = self._briefed_at = self._brief_rests = self._stands_for = 0.0
        self._deliver = deliver
        self._survey = Survey()
        self._fresh = self._answered = 0
        self._changed = threading.Event()
        self._urgent = threading.Event()
        self._survey_due = threading.Event()
        self._outdated = threading.Event()
        self._work: object = None
        self._surveyed: list[Callable[[], object]] = []
        self._stopping = False
        self._looker = threading.Thread(target=self._look_forever, name="snapshots", daemon=True)

    def start(self) -> None:
        self._looker.start()

    def stop(self) -> None:
        self._stopping = True
        self.look_again(self._fresh)
        self.survey_again()
        self._looker.join(2)

    def look_again(self, fresh: int) -> None:
        self._fresh = fresh
        self._urgent.set()
        self._changed.set()

    def give_way(self) -> None:
        """A key was pressed. Threads share one interpreter, so looking stands still while it is painted."""
        self._stirred_at, self._quiet_until = time.monotonic(), time.monotonic() + PAINT
        if self._interval > RECONCILE:
            self._changed.set()

    def _wait_for_paint(self) -> None:
        while not self._urgent.is_set() and (now := time.monotonic()) < min(
            self._quiet_until, self._look_began + 0.5
        ):
            self._urgent.wait(self._quiet_until - now)

    def survey_again(self, then: Callable[[], object] | None = None) -> None:
        self._surveyed += [then] if then else []
        self._survey_due.set()
        self._outdated.set()

    def _look_forever(self) -> None:
        with ExitStack() as later:
            for number in itertools.count():
                self._changed.clear()
                self._urgent.clear()
                try:
                    cost = self._look()
                except Exception as error:  # the console says that it is stale, and the next look may succeed
                    self._deliver(error)
                    cost = RECONCILE
                if number == 0:  # after the first frame, which they would delay
                    self._urgent.wait(PAINT)
                    later.enter_context(
                        Watcher(
                            lambda: self._observer.watched + self.also_watched, self._changed.set, step=25
                        )
                    )
                    threading.Thread(target=self._survey_forever, name="git", daemon=True).start()
                rest = min(3 * cost, RECONCILE)
                if not self._stopping:
                    self._urgent.wait(rest)
                    self._changed.wait(self._interval - rest)
                if self._stopping:
                    return

    def _look(self) -> float:
        """Gives what the snapshot cost. The brief lists history, so it is renewed less often, and afterwards."""
        fresh, started = self._fresh, time.thread_time()
        requested = fresh != self._answered
        self._look_began = 0 if requested else time.monotonic()
        snapshot = self._observer.snapshot(self._survey)
        self._follow_the_work(snapshot)
        self._wait_for_paint()
        found = self._review(snapshot, requested)
        cost, is_quiet = time.thread_time() - started, time.monotonic() > self._stirred_at + _QUIET_AFTER
        self._interval = min(max(500 * cost, 2), 4) if is_quiet else RECONCILE
        look = Look(snapshot, *found, self._brief, fresh, self._interval)
        if not requested:
            self._deliver(look)
            if self._brief is None and cost > PAINT:  # in a fam this large, the first frame goes first
                self._urgent.wait(2 * PAINT)
        is_news = self._stirred_at >= self._briefed_at
        if requested or time.monotonic() >= self._briefed_at + self._brief_rests * (1 if is_news else 3):
            self._brief = brief = self._briefer.brief(snapshot)
            self._briefed_at = time.monotonic()
            self._brief_rests = min(500 * (time.thread_time() - started - cost), 20)
            if (
                requested
                or look.brief is None
                or (look.brief.counts(), look.brief.account) != (brief.counts(), brief.account)
                or look.brief.spend != brief.spend
            ):
                self._deliver(replace(look, brief=brief))
        self._answered = fresh
        return cost

    def _follow_the_work(self, snapshot: Snapshot) -> None:
        """Git is asked again as soon as its answer may have changed, so that the rows are those of `status`."""
        work = (
            [(one.id, one.commit) for one in snapshot.proposals],
            snapshot.train.commit,
            [lease.id for lease in snapshot.leases],
            [(box.liveness, bool(box.run)) for box in snapshot.mailboxes],
        )
        if self._work not in (None, work):
            self._outdated.set()
        self._work = work

    def _review(self, snapshot: Snapshot, requested: bool) -> tuple[list[Finding], list[Finding]]:
        """While only the clock moves, findings that took long to work out stand for a few seconds."""
        now, before = snapshot.taken_at, self._reviewed
        is_same = before is not None and replace(before, taken_at=now) == snapshot
        self._stirred_at = self._stirred_at if is_same else time.monotonic()
        if requested or not (before and is_same and 0 <= now - before.taken_at < self._stands_for):
            started = time.thread_time()
            self._reviewed, self._found = snapshot, review(snapshot, now, self._wait_for_paint)
            self._stands_for = min(1000 * (time.thread_time() - started), 15)
        return self._found

    def _survey_forever(self) -> None:
        if sys.platform == "linux":  # there it lowers only this thread, and the gits that it starts
            with suppress(OSError):
                os.nice(10)
        while not self._stopping:
            self._survey_due.clear()
            self._outdated.clear()
            if not self._surveyed:  # the key that opened a view of git's is painted first
                time.sleep(max(self._quiet_until - time.monotonic(), 0))
            waiting, started = len(self._surveyed), time.monotonic()
            try:
                self._survey = survey(self._observer.fam)
            except Exception as error:
                self._deliver(error)
            self._changed.set()
            for _ in range(waiting):
                self._surveyed.pop(0)()
            cost = time.monotonic() - started
            if not self._survey_due.wait(rest := max(2, 5 * cost)) and not self.git_is_on_screen:
                self._outdated.wait(min(max(10, 1000 * cost), 300) - rest)
