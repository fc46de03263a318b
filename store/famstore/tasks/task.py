"""A task, and finding it. The folder it is in says its state and its owner, whatever its fields say."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import files
from famstore.disk.codec import Json
from famstore.errors import Damaged, NotFound
from famstore.fam import records
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.fam.records import Time
from famstore.tasks import order
from famstore.text import one_line, short

OPEN, CLAIMED, DONE = "open", "claimed", "done"
UNLEASED_GRACE = 60.0  # a claim that died before it wrote its lease
Place = tuple[str, str]  # a state, and for a claimed task its owner


class Task(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    type: str = "task"
    payload: Json = {}
    status: str
    created_at: Time
    owner: str = ""
    posted_by: str = ""
    claimed_at: Time = 0
    lease_expires_at: Time = 0
    result: Any = None
    completed_at: Time = 0
    abandoned_at: Time = 0
    abandoned_by: str = ""
    abandoned_reason: str = ""
    swept_at: Time = 0
    swept_from: str = ""
    file_name: str
    stored: Json
    """The record as it is on disk, unknown fields included."""
    after: tuple[str, ...] = ()
    """The ids of the tasks that it waits for, and whose changes it needs."""
    priority: int = 0
    edited_at: Time = 0
    label: str = ""
    """Its name in its plan."""
    trunk: str = ""
    """The branch that its plan was loaded on."""
    retried_at: Time = 0
    """Proposals from before then no longer count for it."""
    plan: str = ""
    """The name of its plan's record."""
    question: str = ""
    """What its holder has asked the operator, or the answer if it `is_answered`. `questions` works these out."""
    is_answered: bool = False
    follows: tuple[str, ...] = ()
    """Those that its plan's own order puts first. It starts after them, and does not need them."""

    @property
    def summary(self) -> str:
        return records.summary(self.payload) or f"({self.type})"

    @property
    def name(self) -> str:
        return one_line(self.label, 20) or short(self.id)

    @property
    def waits(self) -> tuple[str, ...]:
        return self.after + self.follows

    @property
    def added_by(self) -> str:
        """The agent that posted it, if it is not the operator's."""
        return "" if self.posted_by == OPERATOR else self.posted_by

    @property
    def title(self) -> str:
        """For a row."""
        return f"{self.label} {self.summary}".strip() + f" (added by {self.added_by})" * bool(self.added_by)

    @property
    def suggested_owner(self) -> str:
        return owner if isinstance(owner := self.payload.get("suggested_owner"), str) else ""

    @property
    def is_cancelled(self) -> bool:
        return self.status == DONE and "cancelled_by" in self.stored

    @property
    def why_kept(self) -> str:
        return "" if not self.question else "answered" if self.is_answered else "asks you"

    def has_expired(self, now: float) -> bool:
        return self.status == CLAIMED and self.lease_expires_at <= now and not self.question


def folder(fam: Fam, status: str, owner: str = "") -> Path:
    return files.inside(fam.root, "tasks", status, owner if status == CLAIMED else "")


def proposals_path(fam: Fam, task_id: str) -> Path:
    """The list of the proposals that were made for it."""
    return files.inside(fam.own, "proposals", "tasks", task_id)


def path_of(fam: Fam, task: Task) -> Path:
    return folder(fam, task.status, task.owner) / task.file_name


def with_its_order(fam: Fam, task: Task) -> Task:
    return replace(task, **found) if (found := order.long_lists(fam, task.stored)) else task


def load(fam: Fam, status: str, owner: str, name: str) -> Task | None:
    """None if the file has moved. Raises `Damaged`."""
    where = f"{fam.root}/tasks/{status}/{owner}"
    known = {"status": status} if status == DONE else {"status": status, "owner": owner}
    task = (task := records.load(where, name, Task, **known)) and with_its_order(fam, task)
    # A backup was copied over the fam. The last look is for a task that was finished just now.
    if task and status != DONE and files.exists(f"{fam.root}/tasks/{DONE}/{name}"):
        if files.exists(f"{where}/{name}"):
            raise Damaged(f"it is a duplicate of the one in tasks/{DONE}/")
        return None
    if task and status == CLAIMED and not task.lease_expires_at:
        found = files.status(f"{where}/{name}")
        return found and replace(task, lease_expires_at=found.st_ctime + UNLEASED_GRACE)
    return task


def readable(fam: Fam, status: str, owner: str = "", names: Sequence[str] | None = None) -> Iterator[Task]:
    """A folder's tasks, oldest first. Damaged files stay where they are, for the operator to see."""
    for name in files.names(folder(fam, status, owner)) if names is None else names:
        try:
            task = load(fam, status, owner, name)
        except Damaged:
            continue
        if task:
            yield task


def owners(fam: Fam) -> list[str]:
    return files.subfolders(folder(fam, CLAIMED))


def places(fam: Fam) -> list[Place]:
    return [(OPEN, ""), *((CLAIMED, owner) for owner in owners(fam)), (DONE, "")]


def leases(fam: Fam) -> list[Task]:
    """Every claimed task, expired or not."""
    return [task for owner in owners(fam) for task in readable(fam, CLAIMED, owner)]


def find(fam: Fam, reference: str) -> Task:
    """The task with this id or unique prefix, in any state."""
    reference = records.check_reference(reference, "task")
    for _ in range(2):  # a release moves it against the direction of the search
        found = [
            task
            for place in places(fam)
            for task in readable(fam, *place, records.candidates(folder(fam, *place), reference))
            if task.id.startswith(reference)
        ]
        records.check_unique((task.id for task in found), reference, "task")
        if found:
            return found[-1]  # of a duplicate, the copy that got furthest
    raise NotFound(f"There is no task {reference}.", remedy="Check the id against the task list.")


def counts(fam: Fam) -> Json:
    claimed = {owner: len(files.names(folder(fam, CLAIMED, owner))) for owner in owners(fam)}
    return {
        OPEN: len(files.names(folder(fam, OPEN))),
        CLAIMED: {owner: number for owner, number in claimed.items() if number},
        DONE: len(files.names(folder(fam, DONE))),
    }
