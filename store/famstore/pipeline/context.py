"""All that a change is judged by, apart from its own log."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from famstore.checkouts.train import Train
from famstore.fam.settings import Settings
from famstore.lazy import cached_property
from famstore.proposals.fold import Proposal
from famstore.proposals.mergeability import Mergeability
from famstore.tasks.task import Task

if TYPE_CHECKING:
    from famstore.pipeline.changes import Change


class GateContext(Struct, frozen=True, dict=True):
    settings: Settings
    now: float
    proposals: Mapping[str, Proposal] = {}
    """The open ones and those that they need, by id."""
    tasks: Mapping[str, Task] = {}
    """Those that an open proposal needs and that have no change to give it, by id."""
    train: Train = Train()
    is_tended: bool = False
    """A night runs the train."""
    mergeability: Mapping[str, Mergeability] = {}
    """By commit, where git has been asked."""

    def remembering(self, judged: "dict[str, Change]") -> "GateContext":
        """It keeps its judgements there. Contexts may share that if they differ only in their time."""
        vars(self)["judged"] = judged
        return self

    @cached_property
    def judged(self) -> "dict[str, Change] | None":
        return None

    def git_says(self, commit: str) -> Mergeability:
        return self.mergeability.get(commit) or Mergeability()

    @cached_property
    def by_task(self) -> Mapping[str, list[Proposal]]:
        found = defaultdict(list)
        for one in self.proposals.values():
            for task_id in one.tasks:
                found[task_id].append(one)
        return dict(found)

    @cached_property
    def by_commit(self) -> Mapping[str, Proposal]:
        return {one.commit: one for one in sorted(self.proposals.values(), key=lambda one: one.submitted.ts)}

    @cached_property
    def hindrances(self) -> dict[str, str]:
        """Filled when first needed: for each open change, why nothing can board on it yet, if that is so."""
        return {}
