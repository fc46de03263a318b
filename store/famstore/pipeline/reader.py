"""Reads from the fam what the pipeline's pure functions need, and calls them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import train
from famstore.errors import Refused
from famstore.fam import records, registry, settings
from famstore.fam.handles import Fam
from famstore.lazy import cached_property
from famstore.pipeline import changes, needs, tasks
from famstore.pipeline.changes import Change
from famstore.pipeline.context import GateContext
from famstore.pipeline.stages import Stage
from famstore.pipeline.tasks import Awaited, TaskStanding, Waits
from famstore.proposals import logs, mergeability
from famstore.proposals.fold import OPEN, Proposal
from famstore.tasks import task as stored
from famstore.tasks import unproposed
from famstore.text import short


def read_context(fam: Fam, reader: logs.Reader | None = None) -> GateContext:
    """The gate's context as the fam's files have it, with no answers from git."""
    found = (reader := reader or logs.Reader(fam)).with_their_needs(reader.open())
    return GateContext(settings.load(fam), fam.clock(), *found, train.read(fam), train.is_tended(fam))


def ask_git(
    fam: Fam, proposals: Iterable[Proposal], task_ids: Iterable[str]
) -> dict[str, mergeability.Mergeability]:
    """How these proposals stand to the trunk, and whether it has the commits that these tasks never proposed."""
    found = mergeability.of(fam, [one for one in proposals if one.state == OPEN])
    for _, commit in filter(None, (unproposed.of(fam, each) for each in task_ids)):
        with suppress(Refused):
            if commit != unproposed.UNCOMMITTED and git.is_ancestor(
                registry.operator_checkout(fam).top, commit, "HEAD"
            ):
                found.setdefault(commit, mergeability.Mergeability(landed=commit))
    return found


class Pipeline:
    """The fam's tasks and changes at one moment. It reads only what it is asked about."""

    def __init__(
        self,
        fam: Fam,
        reader: logs.Reader | None = None,
        known: Iterable[stored.Task] = (),
        context: GateContext | None = None,
    ) -> None:
        """`known` are tasks that need not be looked for. With a `context`, git is not asked."""
        self._fam, self._given, self._known = fam, context, {one.id: one for one in known}
        self.reader = reader or logs.Reader(fam)
        self._from_git: dict[str, mergeability.Mergeability] = {}
        self._earlier: dict[str, Awaited] = {}
        self._waits: dict[object, Waits] = {}

    @cached_property
    def context(self) -> GateContext:
        return self._given or replace(read_context(self._fam, self.reader), mergeability=self._from_git)

    def changes(self, proposals: Sequence[Proposal], task_ids: Iterable[str] = ()) -> list[Change]:
        if not self._given:
            unasked = [one for one in proposals if one.state == OPEN and one.commit not in self._from_git]
            has_needs = any(
                needs.of(one, self.context) for one in unasked
            )  # all of those are judged together
            asked = [*unasked, *(self.context.proposals.values() if has_needs else ())]
            self._from_git |= ask_git(
                self._fam, (one for one in asked if one.commit not in self._from_git), task_ids
            )
        return [changes.judge(one, self.context) for one in proposals]

    def open_changes(self) -> list[Change]:
        """Those whose logs are open. Asking git about all at once spares asking for each task in turn."""
        return self.changes(self.reader.open())

    def find(self, task_id: str) -> stored.Task | None:
        names = [records.file_name(task_id)] if records.is_own_id(task_id) else []
        with suppress(Refused):
            done = stored.readable(self._fam, stored.DONE, names=names)
            self._known[task_id] = (
                self._known.get(task_id) or next(done, None) or stored.find(self._fam, task_id)
            )
        return self._known.get(task_id)

    def task(self, task: stored.Task) -> TaskStanding:
        if task.status != stored.DONE:
            order = task.after, task.follows
            if task.status == stored.OPEN and order not in self._waits:
                self._waits[order] = Waits(tasks.still_awaited(task, self._awaited, self.find))
            return tasks.judge(task, self._waits.get(order, Waits()), (), False)
        made = [one for one in self.reader.of_task(task.id) if one.submitted.ts >= task.retried_at]
        own, loose = self.changes(made, [task.id]), unproposed.of(self._fam, task.id)
        return tasks.judge(task, Waits(), own, bool(loose and not self.context.git_says(loose[1]).landed))

    def tasks(self, task_ids: Iterable[str]) -> list[TaskStanding]:
        """Each once, less any that can't be found."""
        return [self.task(one) for one in map(self.find, dict.fromkeys(task_ids)) if one]

    def _awaited(self, task_id: str) -> Awaited:
        if task_id not in self._earlier:
            found = self.find(task_id)
            stage = (
                Stage.MISSING
                if not found
                else Stage.WAITING
                if found.status == stored.OPEN
                else self.task(found).stage
            )
            self._earlier[task_id] = Awaited(task_id, found.name if found else short(task_id), stage)
        return self._earlier[task_id]

    def can_start(self, task: stored.Task) -> bool:
        return not any(tasks.still_awaited(task, self._awaited, self.find))


def change_of(fam: Fam, proposal: Proposal) -> Change:
    return Pipeline(fam).changes([proposal])[0]
