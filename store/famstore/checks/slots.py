"""How many checks run at once, and who goes first. A slot is a lock file, so a killed holder frees it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum, auto
from pathlib import Path

from famstore.checks.workers import record as workers
from famstore.disk import locks
from famstore.errors import DiskFault, Interrupted
from famstore.execution import CarryOn
from famstore.fam import settings
from famstore.fam.handles import Fam

_PAUSE = 0.05


class Rank(Enum):
    TRAIN = auto()
    """It has the first call on a slot."""
    ASKED = auto()
    SPARE = auto()
    """It never waits for a slot, and gives its own up when the train wants one."""
    LATER = auto()
    """It waits for a slot, and gives it up when the train wants one."""


def _folder(fam: Fam) -> Path:
    return fam.own / "slots"


def count(fam: Fam) -> int:
    """As many as the workers take, or with none in reach, as this machine does."""
    chosen = settings.load(fam)
    return sum(each.slots for each in workers.read(fam, chosen).of(workers.READY)) or chosen.slots


def wait_for(held: ExitStack, path: Path, carry_on: CarryOn) -> None:
    while not _take(held, path):
        _pause(carry_on)


def _pause(carry_on: CarryOn) -> None:
    if not carry_on(0):
        raise Interrupted
    time.sleep(_PAUSE)


def _take(held: ExitStack, path: Path) -> bool:
    try:
        if (fd := locks.take(path)) is None:
            return False
    except DiskFault:  # a sandbox that can't write the fam can still run checks
        return True
    held.callback(locks.release, fd)
    return True


def _train_waits(lock: Path) -> bool:
    with ExitStack() as held:
        return not _take(held, lock)


@contextmanager
def one(fam: Fam, rank: Rank, carry_on: CarryOn, *, is_here: bool = False) -> Iterator[CarryOn]:
    """Hold a slot. Gives what the check should ask whether to go on. Raises `Interrupted` if it got none.

    A check that has a worker's slot, and must run on this machine after all, also takes one that `is_here`.
    """
    folder = _folder(fam) / "here" if is_here else _folder(fam)
    lock = folder / "train.lock"
    with ExitStack() as held:
        with ExitStack() as waiting:
            if rank is Rank.TRAIN:
                wait_for(waiting, lock, carry_on)
            while (rank is not Rank.TRAIN and _train_waits(lock)) or not any(
                _take(held, folder / f"{number}.lock")
                for number in range(settings.load(fam).slots if is_here else count(fam))
            ):
                if rank is Rank.SPARE:
                    raise Interrupted
                _pause(carry_on)
        gives_way = rank in (Rank.SPARE, Rank.LATER)
        yield (lambda pid: carry_on(pid) and not _is_wanted(lock)) if gives_way else carry_on


def _is_wanted(lock: Path) -> bool:
    """The train holds its lock for a moment even when a slot is free, so this looks twice."""
    if not _train_waits(lock):
        return False
    time.sleep(2 * _PAUSE)
    return _train_waits(lock)
