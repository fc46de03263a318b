"""Clocks, processes on a pty, and the table's rows."""

import fcntl
import os
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

FAMTUI = str(Path(sys.executable).with_name("famtui"))
_PEAK = """
import os, sys
print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss, file=sys.stderr)
"""


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def medians(times: int, *actions: Callable[[], float]) -> list[float]:
    """In turns, so that a noisy moment touches a figure and its baseline alike."""
    rounds = [[action() for action in actions] for _ in range(times)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def p95(values: Sequence[float]) -> float:
    return sorted(values)[int(len(values) * 0.95)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def _row(figure: str, measured: str, baseline: str, target: str, met: bool) -> None:
    print(f"| {figure} | {measured} | {baseline} | {target} | {'met' if met else 'missed'} |", flush=True)


def against(figure: str, value: float, baseline: float, of: str, most: float, unit: str = "ms") -> None:
    ratio = value / baseline
    compared, target = (
        (f"{ratio:.2f}×", f"≤ {most:.3g}×")
        if most > 0.1
        else (f"{1 / ratio:.0f}× faster", f"≥ {1 / most:.0f}×")
    )
    _row(
        figure,
        f"{_number(value)} {unit}, {compared}",
        f"{_number(baseline)} {unit}, {of}",
        target,
        ratio <= most,
    )


def within(figure: str, value: float, most: float, unit: str = "ms") -> None:
    _row(figure, f"{_number(value)} {unit}", "", f"≤ {most:g} {unit}", value <= most)


def at_least(figure: str, value: float, least: float, unit: str) -> None:
    _row(figure, f"{_number(value)} {unit}", "", f"≥ {least:g} {unit}", value >= least)


def noted(figure: str, value: float, unit: str = "ms") -> None:
    """For a figure that has no target."""
    print(f"| {figure} | {_number(value)} {unit} | | | |", flush=True)


def memory_of(*command: str, cwd: Path, feed: bytes = b"") -> float:
    """Its peak, in MB. A small process starts it, since a child's peak begins at its parent's size."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _PEAK, *command], cwd=cwd, input=feed, capture_output=True, check=True
    )
    return int(done.stderr) / 1024


def run(*command: str, cwd: Path, feed: bytes = b"") -> float:
    return timed(lambda: subprocess.run(command, cwd=cwd, input=feed, capture_output=True, check=True))


@contextmanager
def started(*command: str, cwd: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            child.kill()


def cpu_seconds(pid: int) -> float:
    """Its own, and its finished children's."""
    return sum(
        map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15])
    ) / os.sysconf("SC_CLK_TCK")


def peak_memory(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


class Screen:
    """A program on a 120 by 36 pty. A paint is timed by when its text arrives."""

    def __init__(self, *command: str) -> None:
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 36, 120, 0, 0))
        self.child = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, *_: object) -> None:
        self.child.kill()
        self.child.wait()
        os.close(self._master)

    def until(self, text: str) -> None:
        seen, deadline = b"", time.monotonic() + 60
        while text.encode() not in seen:
            if (
                not select.select([self._master], [], [], max(deadline - time.monotonic(), 0))[0]
                or time.monotonic() > deadline
            ):
                raise TimeoutError(f"{text!r} was never painted")
            seen = seen[-200:] + os.read(self._master, 1 << 16)

    def rest(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([self._master], [], [], left)[0]:
                os.read(self._master, 1 << 16)

    def press(self, key: str, painted: str) -> float:
        os.write(self._master, key.encode())
        return timed(lambda: self.until(painted))
