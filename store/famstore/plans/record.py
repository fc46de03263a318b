"""Which tasks came from which plan."""

import re

from msgspec import Struct

from famstore.disk import codec, files
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.tasks.batch import plans_folder
from famstore.tasks.task import Task


class Entry(Struct, frozen=True):
    label: str
    title: str
    id: str


class Loaded(Struct, frozen=True):
    file: str
    title: str
    loaded_at: Time
    entries: tuple[Entry, ...]
    current: int
    """How many of them were in the file at its last load. The rest are kept so that they are not posted twice."""
    context: str = ""
    """The plan's goal and rules, as they were at its last load."""

    @property
    def ids(self) -> list[str]:
        return [entry.id for entry in self.entries[: self.current]]


def load(fam: Fam, name: str) -> Loaded | None:
    return codec.load(plans_folder(fam) / name, Loaded)


def of_task(fam: Fam, task: Task) -> Loaded | None:
    return load(fam, task.plan) if re.fullmatch(r"plan-\w+\.json", task.plan) else None


def latest_name(fam: Fam) -> str:
    times = {name: files.status(plans_folder(fam) / name) for name in files.names(plans_folder(fam))}
    return max(times, key=lambda name: found.st_mtime_ns if (found := times[name]) else 0, default="")
