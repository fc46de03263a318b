"""What passes between a fam and a worker. It travels as MessagePack, so neither side needs the other's Python."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore.checks import reports
from famstore.execution import Result

RESOURCE = "famtui"
"""A worker has one of this Dask resource for each check that it may run at once."""
HOME = ".local/share/famtui/worker"
"""On a worker, under the user's home."""


class Place(Struct, frozen=True):
    """A fam's repo on a worker, or with a `path` one of its submodules."""

    fam: str
    name: str
    path: str = ""
    has_included: bool = False
    """Workers may share a home, so those that get the files of `.worktreeinclude` have a copy apart."""


Ending = tuple[str, str, int, int]
"""With the last piece of what is sent: its kind, its name, and a file's mode and time."""


class Job(Struct, frozen=True, kw_only=True):
    place: Place
    commit: str
    commands: tuple[str, ...]
    to_the_end: bool = False
    settings: str
    """As TOML: those that say how checks run."""
    included: dict[str, str] = {}
    """The size and time of each file of `.worktreeinclude`, by their paths."""
    included_on: tuple[str, ...] = ()
    base: str = ""
    pack: bytes = b""
    """What the commit adds to `base`, so that a worker that has the trunk need not ask."""
    refs: dict[str, str] = {}
    """For a job that brings the trunk: its branch first, and then its tags."""
    shallow: str = ""

    def place_on(self, worker: str) -> Place:
        return replace(self.place, has_included=worker in self.included_on)


class Wanted(Struct, frozen=True):
    """What a worker lacks, of one repo."""

    path: str = ""
    commits: tuple[str, ...] = ()
    has: tuple[str, ...] = ()
    large_files: tuple[str, ...] = ()
    """By their ids in Git LFS."""
    included: tuple[str, ...] = ()


class Reply(Struct, frozen=True, kw_only=True):
    address: str = ""
    results: tuple[Result, ...] = ()
    tests: reports.Tests = {}
    wanted: tuple[Wanted, ...] = ()
    problem: str = ""
    """Why it could not run them."""


class News(Struct, frozen=True):
    """From a job under way, for the night's record."""

    key: str
    address: str
    output: str = ""
    unfit: str = ""


def topic(fam: str) -> str:
    return f"famtui-{fam}"


def own_files() -> list[Path]:
    return sorted(Path(__file__).parents[2].rglob("*.py"))


@cache
def version() -> str:
    """Two famtuis have the same one only if the code that runs checks is the very same."""
    return sha256(b"\0".join(path.read_bytes() for path in own_files())).hexdigest()[:12]
