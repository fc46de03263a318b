"""Where a task stands. It is ready when each that it waits for is done, and that one's changes have arrived."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from famstore import git
from famstore.checkouts import train
from famstore.errors import Refused
from famstore.fam import records, registry
from famstore.fam.handles import Fam
from famstore.proposals import logs, mergeability
from famstore.proposals.fold import MERGED, OPEN, Proposal
from famstore.proposals.mergeability import Mergeability
from famstore.tasks import task as tasks
from famstore.tasks import unproposed
from famstore.tasks.task import Task
from famstore.text import short

WAITING, READY, IN_HAND, IN_REVIEW, ON_THE_TRAIN, LANDED = (
    "waiting",
    "ready",
    "in hand",
    "in review",
    "on the train",
    "landed",
)
DONE, NOT_PROPOSED, SENT_BACK = "done", "not proposed", "sent back"
CANCELLED, DROPPED, WITHDRAWN, MISSING = LOST = ("cancelled", "dropped", "withdrawn", "missing")
ARRIVED = (ON_THE_TRAIN, LANDED, DONE)


class Awaited(NamedTuple):
    id: str
    name: str
    stage: str
    owner: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.stage})"


class Readiness:
    """For one moment. It asks git only about a proposal that is open and not on the train."""

    def __init__(
        self,
        fam: Fam,
        reader: logs.Reader | None = None,
        known: Mapping[str, Task] | None = None,
        standing: Callable[[Proposal], Mergeability | None] | None = None,
    ) -> None:
        """`known` are tasks that need not be looked for. `standing` gives what git has said already."""
        self._fam, self._known = fam, known or {}
        self.reader = reader or logs.Reader(fam)
        self._asks_git = standing is None
        self._standing = standing or (lambda one: mergeability.of(fam, [one]).get(one.commit))
        self._awaited: dict[str, Awaited] = {}

    @cached_property
    def _train(self) -> train.Train:
        return train.read(self._fam)

    def find(self, task_id: str) -> Task | None:
        if known := self._known.get(task_id):
            return known
        names = [records.file_name(task_id)] if records.is_own_id(task_id) else []
        with suppress(Refused):
            return next(tasks.readable(self._fam, tasks.DONE, names=names), None) or tasks.find(
                self._fam, task_id
            )
        return None

    def _of_proposal(self, one: Proposal) -> str:
        if one.state != OPEN:
            return LANDED if one.state == MERGED else one.state
        if self._train.carries(one.id, one.commit):
            return ON_THE_TRAIN
        if (known := self._standing(one)) and known.landed:
            return LANDED
        return (
            SENT_BACK
            if one.returned
            or any(each.commit == one.commit for each in one.standing)
            or not all(each.passed for each in one.results)
            else IN_REVIEW
        )

    def _is_on_the_trunk(self, commit: str) -> bool:
        with suppress(Refused):
            return self._asks_git and git.is_ancestor(
                registry.operator_checkout(self._fam).top, commit, "HEAD"
            )
        return False

    def _of_changes(self, task: Task) -> str:
        if (loose := unproposed.of(self._fam, task.id)) and not self._is_on_the_trunk(loose[1]):
            return NOT_PROPOSED
        stages = [self._of_proposal(one) for one in self.reader.of_task(task.id)]
        return next(
            (
                each
                for each in (SENT_BACK, IN_REVIEW, ON_THE_TRAIN, LANDED, DROPPED, WITHDRAWN)
                if each in stages
            ),
            DONE,
        )

    def stage(self, task: Task) -> str:
        if task.status == tasks.OPEN:
            return WAITING if self.awaited(task) else READY
        if task.status == tasks.CLAIMED:
            return IN_HAND
        return CANCELLED if task.is_cancelled else self._of_changes(task)

    def is_done(self, task: Task) -> bool:
        """Its agent has finished, and its changes have neither come back nor been lost."""
        return task.status == tasks.DONE and self.stage(task) in (IN_REVIEW, *ARRIVED)

    def _one(self, task_id: str) -> Awaited:
        if task_id not in self._awaited:
            found = self.find(task_id)
            stage = MISSING if not found else "open" if found.status == tasks.OPEN else self.stage(found)
            self._awaited[task_id] = Awaited(
                task_id, found.name if found else short(task_id), stage, found.owner if found else ""
            )
        return self._awaited[task_id]

    def has_arrived(self, task_id: str) -> bool:
        return self._one(task_id).stage in ARRIVED

    def awaited(self, task: Task) -> Sequence[Awaited]:
        return [each for each in map(self._one, task.after) if each.stage not in ARRIVED]
