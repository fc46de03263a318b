"""Advisory locks, which the kernel drops when their holder dies.

`is_held` never takes the lock it asks about: a probe that did would make the real holder's attempt fail.
"""

import fcntl
import os
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from famstore.disk import files
from famstore.errors import Refused
from famstore.lazy import cached_property

PATIENCE, BRIEFLY = 30.0, 0.1


def _try(fd: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def acquire(fd: int, path: Path, patience: float | None = None) -> None:
    """Wait for a lock that others hold only briefly. A stopped holder gives an error, not a hang."""
    deadline, pause = time.monotonic() + (patience or PATIENCE), 0.0005
    while not _try(fd):
        if time.monotonic() > deadline:
            raise Refused(
                f"Another process has held {path} for {PATIENCE:.0f} s.",
                remedy="It may be suspended. Try again once it has been resumed or ended.",
            )
        time.sleep(pause)
        pause = min(pause * 2, 0.01)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder's own flock. No lock file is made, so a refused operation leaves no trace."""
    try:
        fd = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:  # nothing is in it, so there is nothing to guard
        fd = None
    except OSError as error:
        raise files.fault("lock", folder, error) from error
    try:
        if fd is not None:
            acquire(fd, folder)
        yield
    finally:
        if fd is not None:
            os.close(fd)


def take(path: Path, *, shared: bool = False) -> int | None:
    """Take a long-lived lock and return its descriptor, or None if another process has it."""
    with files.explained("lock", path):
        fd = files.open_creating(path, os.O_RDWR)
        if _try(fd, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
            return fd
    os.close(fd)
    return None


@contextmanager
def holding(path: Path, *, shared: bool = False) -> Iterator[bool]:
    """Hold a long-lived lock for the block, if it can be had at once. Says whether it could."""
    fd = take(path, shared=shared)
    try:
        yield fd is not None
    finally:
        if fd is not None:
            release(fd)


def is_free(path: Path) -> bool:
    """For a lock that nobody will take again, so that trying it disturbs no one."""
    with open(path, "rb") as file:
        return _try(file.fileno())


def release(fd: int) -> None:
    """Closing alone would leave it held by any process that a run left behind."""
    fcntl.flock(fd, fcntl.LOCK_UN)
    os.close(fd)


@cache
def pid_namespace() -> str:
    """Locks held in another PID namespace are invisible from this one."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""


class LockTable:
    """The flocks held at one moment: when it is first asked about a file that exists."""

    @cached_property
    def _devices(self) -> dict[int, set[int]] | None:
        return _read_proc_locks()

    def read_now(self) -> None:
        """Linux makes a reader wait some 10 ms, which another thread can do for the one that will ask."""
        _ = self._devices

    def is_held(self, path: Path) -> bool | None:
        """None if this system won't say."""
        found = files.status(path)
        if found is None:
            return False
        if sys.platform == "darwin":
            return _ask_fcntl(path)
        if self._devices is None:
            return None
        devices = self._devices.get(found.st_ino)
        return devices is not None and (found.st_dev in devices or _mounted_device(path.parent) in devices)


def _read_proc_locks() -> dict[int, set[int]] | None:
    try:
        lines = Path("/proc/locks").read_text().splitlines()
        if len(lines) > 30:  # the kernel lists a page at a time, and skips a line if a lock goes in between
            lines += Path("/proc/locks").read_text().splitlines()
    except OSError:
        return None
    devices: dict[int, set[int]] = {}
    for fields in map(str.split, lines):
        if fields[1] == "FLOCK" and fields[5].count(":") == 2:  # a waiter's line has "->" here
            major, minor, inode = fields[5].split(":")
            devices.setdefault(int(inode), set()).add(os.makedev(int(major, 16), int(minor, 16)))
    return devices


@cache
def _mounted_device(folder: Path) -> int:
    """On btrfs and overlayfs /proc/locks names the mount's device, which is not the one stat gives."""
    best, device = "", 0
    real = os.path.realpath(folder)
    for fields in map(bytes.split, Path("/proc/self/mountinfo").read_bytes().splitlines()):
        mount = os.fsdecode(fields[4]).replace("\\040", " ")
        if len(mount) >= len(best) and Path(real).is_relative_to(mount):
            best, device = mount, os.makedev(*map(int, fields[2].split(b":")))
    return device


def _ask_fcntl(path: Path) -> bool | None:
    """On macOS F_GETLK also reports flock holders."""
    layout = "qqihh"  # start, length, pid, type, whence
    try:
        with open(path, "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, 0, 0, 0, fcntl.F_WRLCK, 0))
    except OSError:
        return None
    return bool(struct.unpack(layout, answer)[3] != fcntl.F_UNLCK)
