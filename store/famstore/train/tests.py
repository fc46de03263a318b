"""Runs of the checks in the background, each in a thread that can be called off."""

import threading
from collections.abc import Callable, Collection, Hashable
from typing import Generic, TypeVar

from famstore.checks.runner import Outcome, Verdict
from famstore.errors import Interrupted, Refused
from famstore.execution import CarryOn

K = TypeVar("K", bound=Hashable)


def in_words(error: Exception) -> str:
    return str(error) if isinstance(error, Refused) else f"famtui itself failed: {error!r}."


class Test(threading.Thread):
    def __init__(self, run: Callable[[CarryOn], Outcome], carry_on: CarryOn, wake: threading.Event) -> None:
        super().__init__(name="checks")
        self._run, self._carry_on, self._wake = run, carry_on, wake
        self.is_wanted, self.has_ended = True, False
        self.outcome: Outcome | None = None
        """None until it has ended, and for good if it was interrupted."""

    def run(self) -> None:
        try:
            self.outcome = self._run(lambda pid: self.is_wanted and self._carry_on(pid))
        except Interrupted:
            pass
        except Exception as error:
            self.outcome = Outcome(Verdict.COULD_NOT_RUN, cause=in_words(error))
        finally:
            self.has_ended = True
            self._wake.set()


class Tests(Generic[K]):
    """`wake` is set whenever one ends."""

    def __init__(self, carry_on: CarryOn, wake: threading.Event) -> None:
        self._carry_on, self._wake = carry_on, wake
        self._wanted: dict[K, Test] = {}
        self._ending: list[Test] = []

    def __contains__(self, key: K) -> bool:
        return key in self._wanted

    def __len__(self) -> int:
        return len(self._wanted)

    def start(self, key: K, run: Callable[[CarryOn], Outcome]) -> None:
        (test := Test(run, self._carry_on, self._wake)).start()
        self._wanted[key] = test

    def collect(self) -> dict[K, Outcome | None]:
        """Those that have ended since the last call."""
        ended = [key for key, test in self._wanted.items() if test.has_ended]
        return {key: self._wanted.pop(key).outcome for key in ended}

    def keep_only(self, keys: Collection[K]) -> None:
        self._ending = [test for test in self._ending if test.is_alive()]
        for key in [key for key in self._wanted if key not in keys]:
            self._ending.append(self._wanted.pop(key))
            self._ending[-1].is_wanted = False

    def end_all(self) -> None:
        self.keep_only(())
        for test in self._ending:
            test.join()
