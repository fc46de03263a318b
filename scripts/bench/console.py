"""The console, as a real process on a pty."""

import itertools
import multiprocessing
import random
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bench.measuring import FAMTUI, Screen, against, cpu_seconds, medians, p95, peak_memory, within
from bench.stores import AGENTS
from famstore import mail
from famstore.fam.handles import Fam, stand_in_agent
from famtui.console.views.catalogue import TABS

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("need you")
Empty().run()
"""
_WITH_ROWS_TO_MARK = ("home", "mail", "tasks", "sessions", "agents")
IDLE_SECONDS = 20


def _opened(fam: Fam | None, header: str = "need you") -> Screen:
    screen = Screen(FAMTUI, "--root", str(fam.root)) if fam else Screen(sys.executable, "-c", _EMPTY_APP)
    screen.until(header)
    return screen


def first_frame(fam: Fam | None, header: str = "need you") -> float:
    start = time.perf_counter()
    with _opened(fam, header):
        return (time.perf_counter() - start) * 1000


def first_frames(small: Fam, larges: dict[str, Fam]) -> None:
    empty, little, *big = medians(21, *(partial(first_frame, fam) for fam in (None, small, *larges.values())))
    against("Console, exec to first frame, small", little, empty, "empty app", 1.5)
    for name, value in zip(larges, big, strict=True):
        against(f"The same, {name}", value, little, "small", 1.25)


def _visit(screen: Screen, number: int) -> float:
    tab = [*TABS.values()][number - 1]
    return screen.press(tab.key, f"[{tab.key} {tab.label}]")


def memory(small: Fam, larges: dict[str, Fam]) -> None:
    with _opened(None) as screen:
        screen.rest(1)
        empty = peak_memory(screen.child.pid)
    for name, fam in larges.items():
        with _opened(fam) as screen:
            for number in (*range(2, len(TABS) + 1), 1):
                screen.rest(0.5)
                _visit(screen, number)
            against(
                f"Console's peak memory, after every view, {name}",
                peak_memory(screen.child.pid),
                empty,
                "empty app",
                3,
                "MB",
            )


def _churn(fam: Fam) -> None:
    """200 writes a second, as sends, receives and acks, so that the unread count stays as it is."""
    agents, start = [stand_in_agent(fam, name) for name in AGENTS], time.monotonic()
    for number in itertools.count():
        agent = agents[number % len(agents)]
        mail.send(agents[0], agent.name, {"text": f"Churn {number}"})
        if taken := mail.receive(agent):
            mail.ack(agent, taken.id)
        time.sleep(max(start + number * 3 / 200 - time.monotonic(), 0))


@contextmanager
def _churning(fam: Fam) -> Iterator[None]:
    writer = multiprocessing.get_context("fork").Process(target=_churn, args=(fam,), daemon=True)
    writer.start()
    try:
        yield
    finally:
        writer.kill()
        writer.join()


def keys(small: Fam, larges: dict[str, Fam]) -> None:
    dice = random.Random(1)
    for name, fam in larges.items():
        moves, switches = [], []
        with _churning(fam), _opened(fam) as screen:
            screen.rest(3)
            for _, number in itertools.product(range(8), (*range(2, len(TABS) + 1), 1)):
                switches.append(_visit(screen, number))
                screen.rest(0.1 + dice.random() / 10)
                screen.press("g", "")
                screen.rest(0.15)
                # Marking moves the cursor too, and unlike a plain move it paints words that can be waited for.
                for _ in range(3 if [*TABS][number - 1] in _WITH_ROWS_TO_MARK else 0):
                    moves.append(screen.press(" ", "1 marked"))
                    screen.rest(0.1)
                    screen.press("\x1b", "")
                    screen.rest(0.2 + dice.random() / 10)
        within(f"Key to paint within a view, p95, 200 writes a second, {name}", p95(moves), 50)
        within(f"The same, for a key that changes view, {name}", p95(switches), 50)


def arrivals(small: Fam, larges: dict[str, Fam]) -> None:
    dice = random.Random(1)
    for name, fam in ({"small": small} | larges).items():
        with _opened(fam) as screen:
            _visit(screen, 2)
            screen.rest(3)
            times = []
            for number in range(21):
                screen.press("g", "")  # the list stays with the cursor's row, which each arrival pushes down
                screen.rest(0.3 + dice.random() / 4)
                start = time.perf_counter()
                mail.send(stand_in_agent(fam, "ada"), "eli", {"text": f"Arrival {number}."})
                screen.until(f"Arrival {number}.")
                times.append((time.perf_counter() - start) * 1000)
        within(f"File written to row on screen, median, {name}", statistics.median(times), 100)


def idle(small: Fam, larges: dict[str, Fam]) -> None:
    for name, fam in ({"small": small} | larges).items():
        with _opened(fam) as screen:
            screen.rest(12)  # by then it has done all that it put off for its first frame
            before = cpu_seconds(screen.child.pid)
            screen.rest(IDLE_SECONDS)
            within(
                f"Idle console, {name}",
                (cpu_seconds(screen.child.pid) - before) / IDLE_SECONDS * 100,
                1,
                "% of a core",
            )
