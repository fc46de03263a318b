"""Running the loops of one command side by side, with the dispatcher and, if it is wanted, the train."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from famstore.checkouts import train
from famstore.checkouts.callbacks import UiCallbacks
from famstore.disk import locks
from famstore.disk.watch import RECONCILE, Watcher
from famstore.errors import Refused
from famstore.fam import journal, repo
from famstore.fam.handles import Fam, Operator
from famstore.loops import status
from famstore.loops.dispatcher import Dispatcher
from famstore.loops.loop import Loop
from famstore.mail import unread
from famstore.proposals.boarding import Tender

_TRUNK_EVERY, _RETRY_AFTER, _RED_RETRY_AFTER = 5.0, 30.0, 1800.0
_DISPATCH_SHARE = 0.0025  # of a core: while no run ends, a dearer turn is taken less often


def _guarded(fam: Fam, where: str, step: Callable[[], object]) -> None:
    """The next turn may succeed."""
    try:
        step()
    except Exception as error:
        with suppress(Refused):
            journal.fault(fam, where, str(error) if isinstance(error, Refused) else repr(error))


@contextmanager
def tending(fam: Fam) -> Iterator[None]:
    """Say to every process that the train is tended. If another night does so already, both may."""
    held = locks.take(train.tender_path(fam))
    try:
        yield
    finally:
        if held is not None:
            locks.release(held)


class _Conductor:
    def __init__(
        self,
        operator: Operator,
        loops: Sequence[Loop],
        say: Callable[[str], None],
        boarded: Callable[[], None],
    ) -> None:
        self.rung = threading.Event()
        self._fam, self._loops = operator.fam, loops

        def report(line: str) -> None:
            say(line)
            boarded()

        self._tender = Tender(operator, UiCallbacks(self._carry_on), report)
        self._seen: object = None
        self._due = self._not_before = self._forgets_at = 0.0

    def _carry_on(self, pid: int) -> bool:
        asked = (repo.read_line(status.stop_path(self._fam, loop.agent.name)) for loop in self._loops)
        return not self._loops[0].shift.interrupted and not all(each == status.NOW for each in asked)

    def turn(self) -> None:
        now, work = time.monotonic(), self._tender.work()
        if work is None or now < self._not_before or (work == self._seen and now < self._due):
            return
        if now > self._forgets_at:
            self._forgets_at = now + _RED_RETRY_AFTER
            self._tender.forget_failures()
        self._seen = work
        try:
            self._tender.tend()
        except Refused:  # it is kept with the train, and is a row
            self._not_before = time.monotonic() + _RETRY_AFTER
        self._due = time.monotonic() + _TRUNK_EVERY

    def run(self, is_over: threading.Event) -> None:
        """What the last runs approved still boards."""
        while self._carry_on(0):
            was_over = is_over.is_set()
            _guarded(self._fam, "train", self.turn)
            if was_over:
                return
            self.rung.wait(RECONCILE)
            self.rung.clear()


def run_all(
    loops: Sequence[Loop], tends: Operator | None = None, say: Callable[[str], None] = lambda line: None
) -> None:
    """Until their shift ends, on one watcher. The loops have been entered, so each holds its actor's seat."""
    fam, dispatcher = loops[0].agent.fam, Dispatcher(loops)
    folders = list({f for loop in loops for f in unread.watched(fam, loop.agent.name)})
    has_changed, is_over = threading.Event(), threading.Event()
    conductor = _Conductor(tends, loops, say, has_changed.set) if tends else None

    def ring() -> None:
        for loop in loops:
            loop.rung.set()

    def after_a_run() -> None:
        has_changed.set()
        if conductor:
            conductor.rung.set()

    def dispatch() -> None:
        while not is_over.is_set():
            started = time.thread_time()
            _guarded(fam, "dispatch", dispatcher.turn)
            rest = (time.thread_time() - started) / _DISPATCH_SHARE
            has_changed.wait(min(max(RECONCILE, rest), 3 * RECONCILE))
            has_changed.clear()

    threads = [threading.Thread(target=loop.run, name=loop.agent.name) for loop in loops]
    helpers = [threading.Thread(target=dispatch, name="dispatcher")]
    helpers += [threading.Thread(target=conductor.run, args=[is_over], name="train")] if conductor else []
    for loop in loops:
        loop.after_a_run = after_a_run
    with Watcher(lambda: folders, ring, step=20):
        for thread in (*threads, *helpers):
            thread.start()
        for thread in threads:
            thread.join()
        is_over.set()
        after_a_run()
        for thread in helpers:
            thread.join()
