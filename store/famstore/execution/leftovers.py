"""Finds and ends every process that a run started, whatever group or session it has moved to.

A run is marked by a file: its processes inherit a variable named for that file, and the file itself, open. One
that has shed both, and whose parent is gone, can't be told from any other process.
"""

import os
import signal
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import psutil

from famstore.execution.executor import signal_group

_GRACE = 3.0
_UNREADABLE = (psutil.Error, OSError)


def variable(mark: Path) -> str:
    return f"FAMTUI_RUN_{sha256(os.fsencode(os.path.realpath(mark))).hexdigest()[:12]}"


def find(mark: Path, *, older_than_us: bool = False) -> set[psutil.Process]:
    """The marked processes and their descendants. Older ones are passed over unless asked for, to save time."""
    name, path, found = variable(mark), os.path.realpath(mark), set[psutil.Process]()
    with suppress(*_UNREADABLE):
        us = psutil.Process()
        for pid in set(psutil.pids()) - {us.pid}:
            with suppress(*_UNREADABLE):
                one = psutil.Process(pid)
                if not older_than_us and one.create_time() < us.create_time():
                    continue
                # A child of ours has all our files open until it execs, and may be another run's.
                if name in one.environ() or (
                    one.ppid() != us.pid and any(f.path == path for f in one.open_files())
                ):
                    found |= {one, *one.children(recursive=True)}
    return found


def _is_alive(one: psutil.Process) -> bool:
    with suppress(*_UNREADABLE):
        return one.is_running() and one.status() != psutil.STATUS_ZOMBIE
    return False


def _signal(group: int, processes: set[psutil.Process], number: int) -> None:
    """Each gets it once, since some programs take a second SIGTERM as an order to skip tidying up."""
    for one in processes:
        with suppress(*_UNREADABLE):
            if os.getpgid(one.pid) != group:
                one.send_signal(number)
    if group:
        signal_group(group, number)


def _wait_for(processes: set[psutil.Process], deadline: float) -> None:
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.005)


def end(mark: Path, group: int = 0) -> None:
    """SIGTERM, then SIGKILL until none is left. `group` is the run's process group, if this process started it.

    All of them get the grace: a shell dies at once, while the program under it is still tidying up.
    """
    found = find(mark, older_than_us=not group)
    _signal(group, found, signal.SIGTERM)
    _wait_for(found, time.monotonic() + _GRACE)
    deadline = time.monotonic() + _GRACE
    while found and time.monotonic() < deadline:  # one that is ending may start another
        found = set(filter(_is_alive, found | find(mark, older_than_us=not group)))
        _signal(group, found, signal.SIGKILL)
        _wait_for(found, deadline)
    if group:
        signal_group(group)
