"""The train as it is stored: the trunk, and one commit for each change, in a line on top of it.

Its file is the truth, and is written only once its last commit has passed the checks. The branch follows the file.
"""

from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files, locks
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.lazy import cached_property

BRANCH = "fam/train"
PINS = "refs/famtui"
PROPOSED = f"{PINS}/proposed"
"""Under it, `PROPOSAL/COMMIT` for each revision."""


class Car(Struct, frozen=True):
    proposal: str
    commit: str
    merged: str
    """Its commit on the train."""
    author: str
    title: str
    boarded_at: Time = 0
    flaky: str = ""
    """A check that failed once, and then passed."""
    worker: str = ""
    """Where the checks passed with it aboard, if not on this machine."""


class Train(Struct, frozen=True, kw_only=True, dict=True):
    trunk: str = ""
    base: str = ""
    cars: tuple[Car, ...] = ()
    commands: tuple[str, ...] = ()
    """Those that passed on its last commit."""
    size: tuple[int, int] = (0, 0)
    """Lines added and removed."""
    problem: str = ""
    """What keeps the proposals in `held_up` from boarding, through no fault of theirs."""
    output: str = ""
    held_up: tuple[str, ...] = ()
    settings: str = ""
    """The fingerprint of the settings with which it was held up."""
    past: tuple[str, ...] = ()
    """The latest of the commits that it has made or stood on."""
    is_linear: bool = False
    """A train of merge commits is built again before it lands."""

    @property
    def commit(self) -> str:
        return self.cars[-1].merged if self.cars else self.base

    def before(self, proposal_id: str) -> str:
        """Its last commit that lacks this change."""
        commits = [self.base, *(car.merged for car in self.cars)]
        return commits[next((n for n, car in enumerate(self.cars) if car.proposal == proposal_id), -1)]

    def has(self, commit: str) -> bool:
        return commit in (self.base, *(car.merged for car in self.cars))

    def carries(self, proposal_id: str, commit: str) -> bool:
        return (proposal_id, commit) in self.by_change

    @cached_property
    def by_change(self) -> dict[tuple[str, str], Car]:
        """By the change's id and commit."""
        return {(car.proposal, car.commit): car for car in self.cars}


def proposed_ref(proposal_id: str, commit: str) -> str:
    return f"{PROPOSED}/{proposal_id}/{commit}"


def home(fam: Fam) -> Path:
    return files.inside(fam.own, "train")


def path(fam: Fam) -> Path:
    return files.inside(home(fam), "state.json")


def tender_path(fam: Fam) -> Path:
    """Each night that tends it holds a shared lock on this."""
    return files.inside(home(fam), "tender")


def is_tended(fam: Fam, table: locks.LockTable | None = None) -> bool:
    return bool((table or locks.LockTable()).is_held(tender_path(fam)))


def changing(fam: Fam) -> AbstractContextManager[None]:
    files.make_folder(home(fam))
    return locks.locked(home(fam))


def read(fam: Fam) -> Train:
    """A damaged file is an empty train, and its proposals board again."""
    return codec.load(path(fam), Train) or Train()


def write(fam: Fam, train: Train) -> None:
    fam.write(path(fam), codec.encode(train, indent=2))
