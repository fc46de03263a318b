"""Which tasks came from which plan. An agent's load has a record of its own, and never replaces the operator's."""

import re
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from famstore.disk import codec, files
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.tasks.batch import plans_folder
from famstore.tasks.task import Task

ISSUES = "the issues of "
"""A plan of a forge's issues has this, and the repo's address, in place of a file."""


class Part(NamedTuple):
    """One of the items that were joined to make a task."""

    heading: str
    title: str
    words: str
    """The digest of its text."""


class Entry(Struct, frozen=True, omit_defaults=True):
    label: str
    title: str
    id: str
    words: str = ""
    """The digest of its whole text as it was last loaded. The task's own text may have been edited since."""
    gist: str = ""
    """The same, less what makes no other words of it. A release that kept only titles left both empty."""
    order: tuple[str, ...] = ()
    """The digests of what the file had it need, and of what it had it follow."""
    parts: tuple[Part, ...] = ()
    heading: str = ""
    owner: str = ""


class Loaded(Struct, frozen=True):
    file: str
    title: str
    loaded_at: Time
    entries: tuple[Entry, ...]
    current: int
    """How many of them were in the file at its last load. The rest are kept so that they are not posted twice."""
    context: str = ""
    """The plan's goal and rules, as they were at its last load."""
    added_by: str = ""
    """The agent that loaded it, if the operator did not."""

    @property
    def is_of_issues(self) -> bool:
        return self.file.startswith(ISSUES)

    @property
    def ids(self) -> list[str]:
        return [entry.id for entry in self.entries[: self.current]]


def name_of(file: str, *, is_operators: bool) -> str:
    return f"{'plan' if is_operators else 'added'}-{sha256(ascii(file).encode()).hexdigest()[:16]}.json"


def load(fam: Fam, name: str) -> Loaded | None:
    return codec.load(plans_folder(fam) / name, Loaded)


def of_task(fam: Fam, task: Task) -> Loaded | None:
    return load(fam, task.plan) if re.fullmatch(r"(plan|added)-\w+\.json", task.plan) else None


def recent_names(fam: Fam) -> list[str]:
    """The latest first, and the operator's before any agent's."""
    times = {name: files.status(plans_folder(fam) / name) for name in files.names(plans_folder(fam))}
    found = [(name.startswith("plan-"), status.st_mtime_ns, name) for name, status in times.items() if status]
    return [name for *_, name in sorted(found, reverse=True)]


def latest(fam: Fam) -> Loaded | None:
    return next((load(fam, name) for name in recent_names(fam)), None)
