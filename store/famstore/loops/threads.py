"""Runs the loops of one command side by side, with the dispatcher and, if it is wanted, the train."""

import threading
import time
from collections.abc import Callable, Sequence

from famstore.disk.watch import RECONCILE, Watcher
from famstore.execution import UiCallbacks
from famstore.fam import journal, repo
from famstore.fam.handles import Operator
from famstore.loops import status
from famstore.loops.dispatcher import Dispatcher
from famstore.loops.loop import Loop
from famstore.mail import unread
from famstore.train.conductor import Conductor
from famstore.train.driver import TrainDriver

_DISPATCH_SHARE = 0.0025  # of a core: while no run ends, a dearer turn is taken less often


def _wait_for(thread: threading.Thread) -> None:
    """Any thread may be given a signal, and its handler runs only when the main one wakes."""
    while thread.is_alive():
        thread.join(0.5)


class Threads:
    """The loops have been entered, so each holds its actor's seat. Close `conductor`, if there is one."""

    def __init__(self, loops: Sequence[Loop], tends: Operator | None, say: Callable[[str], None]) -> None:
        self._loops, self._fam, self._say = loops, loops[0].agent.fam, say
        self._for_dispatcher, self._is_over = threading.Event(), threading.Event()
        driver = tends and TrainDriver(
            tends, UiCallbacks(self.train_carries_on), self._train_moved, self._is_being_revised
        )
        self._for_train = driver.wake if driver else threading.Event()
        self.conductor = Conductor(driver) if driver else None

    def train_carries_on(self, pid: int) -> bool:
        """Until a signal, or `stop --now` for each of these agents, whether or not their loops have ended."""
        present = (loop.agent.name for loop in self._loops if loop.agent.name in self._fam.agents())
        asked = (repo.read_line(status.stop_path(self._fam, name)) for name in present)
        return not self._loops[0].shift.interrupted and not all(each == status.NOW for each in asked)

    def is_at_rest(self) -> bool:
        """No agent is at work, or about to be."""
        return not any(loop.is_busy() for loop in self._loops)

    def _train_moved(self, news: str) -> None:
        self._say(news)
        self._for_dispatcher.set()

    def _is_being_revised(self, proposal_id: str) -> bool:
        return any(loop.is_at_work_on(proposal_id) for loop in self._loops)

    def _after_a_run(self) -> None:
        self._for_dispatcher.set()
        self._for_train.set()

    def _ring(self) -> None:
        for loop in self._loops:
            loop.rung.set()

    def _dispatch(self) -> None:
        dispatcher = Dispatcher(self._loops)
        while not self._is_over.is_set():
            started = time.thread_time()
            with journal.guarded(self._fam, "dispatch"):
                dispatcher.turn()
            rest = (time.thread_time() - started) / _DISPATCH_SHARE
            self._for_dispatcher.wait(min(max(RECONCILE, rest), 3 * RECONCILE))
            self._for_dispatcher.clear()

    def _conduct(self) -> None:
        """It takes one more turn after the loops have ended, so what the last runs approved still boards."""
        was_over = False
        while self.conductor and self.train_carries_on(0) and not was_over:
            was_over = self._is_over.is_set()
            with journal.guarded(self._fam, "train"):
                self.conductor.turn(is_last=was_over)
            self._for_train.wait(0 if self._is_over.is_set() else RECONCILE)
            self._for_train.clear()
        if self.conductor:
            self.conductor.rest()

    def run(self) -> None:
        """Until the loops' shift ends. One watcher serves them all."""
        folders = list({f for loop in self._loops for f in unread.watched(self._fam, loop.agent.name)})
        threads = [threading.Thread(target=loop.run, name=loop.agent.name) for loop in self._loops]
        helpers = [
            threading.Thread(target=each, name=each.__name__) for each in (self._dispatch, self._conduct)
        ]
        for loop in self._loops:
            loop.after_a_run = self._after_a_run
        with Watcher(lambda: folders, self._ring, step=20):
            for thread in (*threads, *helpers):
                thread.start()
            for thread in threads:
                _wait_for(thread)
            self._is_over.set()
            self._after_a_run()
            for thread in helpers:
                _wait_for(thread)
