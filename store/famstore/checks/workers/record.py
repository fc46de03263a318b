"""The workers as the night last saw them. Any process may send them checks while that night holds the lock."""

from contextlib import suppress
from pathlib import Path
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec, files
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.fam.settings import Settings

STARTING, READY, OUT_OF_REACH, UNFIT, STOPPED = "starting", "ready", "out of reach", "unfit", "stopped"
CLUSTER = "cluster"
"""The name that stands for a team's scheduler while it has no worker to show."""
NO_DASK = "Workers need Dask. In famtui's own folder, install it with: pipx install --force '.[workers]'"


class Doing(Struct, frozen=True):
    about: str
    since: Time
    output: str = ""
    """The end of what it has printed."""


class Worker(Struct, frozen=True, omit_defaults=True):
    name: str
    state: str
    slots: int = 0
    since: Time = 0
    problem: str = ""
    address: str = ""
    running: tuple[Doing, ...] = ()

    @property
    def summary(self) -> str:
        return self.problem or ", ".join(each.about for each in self.running)

    def as_json(self) -> codec.Json:
        about = {"name": self.name, "state": self.state, "slots": self.slots, "running": len(self.running)}
        return about | {"problem": self.problem or None, "checks": self.running}


class Fleet(Struct, frozen=True):
    workers: tuple[Worker, ...] = ()
    scheduler: str = ""
    tls: tuple[str, str, str] = ("", "", "")
    """The files of the authority, the certificate and the key."""
    started_at: Time = 0
    trunk: str = ""
    """A commit that the workers have been sent."""
    is_up: bool = True

    def of(self, *states: str) -> list[Worker]:
        return [each for each in self.workers if self.is_up and each.state in states]

    @property
    def shown(self) -> tuple[Worker, ...]:
        """After the night, a worker's problem is still worth knowing."""
        return tuple(
            each if self.is_up else replace(each, state=STOPPED, running=()) for each in self.workers
        )


def folder(fam: Fam) -> Path:
    return files.inside(fam.own, "workers")


def lock_path(fam: Fam) -> Path:
    return folder(fam) / "lock"


def write(fam: Fam, fleet: Fleet) -> None:
    with suppress(Refused):
        fam.write(folder(fam) / "fleet.json", codec.encode(fleet), sync=False)


def read(fam: Fam, chosen: Settings, table: LockTable | None = None) -> Fleet:
    if not chosen.has_workers:
        return Fleet(is_up=False)
    known = codec.load(folder(fam) / "fleet.json", Fleet) or Fleet(is_up=False)
    if known.is_up and (table or LockTable()).is_held(lock_path(fam)):
        return known
    last = {each.name: each for each in known.workers}
    named = (
        replace(last.get(name, Worker(name, STOPPED)), slots=each.slots)
        for name, each in chosen.workers.items()
    )
    joined = known.workers if known.scheduler == chosen.cluster.scheduler else ()
    return replace(known, is_up=False, workers=tuple(named) or joined or (Worker(CLUSTER, STOPPED),))


def note_set_up(fam: Fam, chosen: Settings, name: str) -> None:
    """Its last problem no longer stands. A night that is on tries it at once."""
    if (known := read(fam, chosen)).is_up:
        doubt(fam, name)
    else:
        write(fam, replace(known, workers=tuple(each for each in known.workers if each.name != name)))


def _doubt_path(fam: Fam, name: str) -> Path:
    return folder(fam) / f"doubt-{crc32(name.encode(errors='replace')):08x}"


def doubt(fam: Fam, name: str) -> None:
    """Asks the night to prove this worker again."""
    with suppress(Refused):
        fam.write(_doubt_path(fam, name), b"", sync=False)


def take_doubt(fam: Fam, name: str) -> bool:
    if is_doubted := files.exists(path := _doubt_path(fam, name)):
        files.remove(path)
    return is_doubted
