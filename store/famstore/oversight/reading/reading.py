"""A change as the operator reads it: its commits, its tasks, and its files against one base."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from famstore import git
from famstore.checkouts import lineage, trunk
from famstore.diffs.comparison import Comparison, File
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.oversight.reading import marks
from famstore.oversight.snapshot.state import Unproposed
from famstore.proposals import stacks
from famstore.proposals.fold import Event, Proposal
from famstore.tasks import task, unproposed

Change = Proposal | Unproposed
_MOST_COMMITS = 200


class Commit(NamedTuple):
    id: str
    author: str
    message: str


def worktree_of(fam: Fam, actor: str) -> Checkout:
    if not (own := registry.agent_worktrees(fam).get(actor)):
        raise Refused(f"{actor} has no worktree here.", remedy="`famtui repair` makes one that is missing.")
    return own


def _loose_base(fam: Fam, own: Checkout, actor: str, head: str) -> str:
    if not lineage.loose_commits(fam, own):
        return head
    fork = git.run(own.top, "merge-base", trunk.of(registry.operator_checkout(fam).top)[1], head)
    return stacks.split(fam, own.top, fork, head, stacks.Work(own, actor)).base


class Reading:
    """With `since_last`, only what has changed since the commit that the operator looked at before. Close it."""

    def __init__(self, fam: Fam, change: Change, *, since_last: bool = False) -> None:
        self.fam, self.change = fam, change
        self.key = f"work of {change.work.actor}" if isinstance(change, Unproposed) else change.id
        self.marks = marks.load(fam, self.key)
        self.proposals: list[Proposal] = []
        if isinstance(change, Unproposed):
            self._checkout = worktree_of(fam, actor := change.work.actor)
            self.commit = git.head(self._checkout.top)
            self.base = _loose_base(fam, self._checkout, actor, self.commit)
        else:
            self._checkout, self.commit = registry.operator_checkout(fam), change.commit
            self.base, self.proposals = change.revision.base, [change]
        self.earlier = None if isinstance(change, Unproposed) else self.marks.look_before(self.commit)
        self.since_last = since_last and self.earlier is not None
        self.comparison = Comparison(registry.operator_checkout(fam), self._checkout)
        try:
            self.tree = self._compare()
            self.commits = list(self._commits())
        except BaseException:
            self.close()
            raise
        self.tasks = list(self._tasks())

    def close(self) -> None:
        self.comparison.close()

    def _compare(self) -> str:
        comparison, base, tree = self.comparison, self.base, self.commit
        if isinstance(self.change, Unproposed):
            tree = comparison.working_tree(self._checkout)
        elif self.earlier and self.since_last:
            # What came with a newer base is somebody else's change.
            old_base, old = self.earlier
            base = old if old_base == self.base else comparison.replayed(old_base, old, self.base)
        comparison.compare(base, tree)
        comparison.read_patches()
        return tree

    def _commits(self) -> Iterator[Commit]:
        known = [self.base, *([self.earlier[1]] if self.earlier and self.since_last else [])]
        listing = (
            "log",
            "-z",
            "--reverse",
            "--no-merges",
            f"--max-count={_MOST_COMMITS}",
            "--format=%H%n%an%n%B",
        )
        for entry in git.fields(self._checkout.top, *listing, self.commit, "--not", *known, "--"):
            commit, author, message = f"{entry}\n".split("\n", 2)
            yield Commit(commit, author, message.strip())

    def _tasks(self) -> Iterator[task.Task]:
        ids = [each for one in self.proposals for each in one.tasks]
        if isinstance(self.change, Unproposed):
            ids = unproposed.by(self.fam, self.change.work.actor)
        for each in dict.fromkeys(ids):
            with suppress(Refused):
                yield task.find(self.fam, each)

    def note_the_look(self) -> None:
        self.marks.look_at(self.base, self.commit)
        marks.save(self.fam, self.key, self.marks)

    def toggle_viewed(self, one: File) -> None:
        self.marks.toggle(one)
        marks.save(self.fam, self.key, self.marks)


def placed(
    comparison: Comparison, one: File, proposals: list[Proposal]
) -> dict[int | None, list[tuple[Proposal, Event]]]:
    """A file's critiques, by the row of the line that each cites. Under None, those with no line here."""
    found: dict[int | None, list[tuple[Proposal, Event]]] = {}
    for proposal in proposals:
        for said in (
            each.event for each in proposal.critiques if each.event.file in (one.path, one.was or one.path)
        ):
            patch, row = comparison.patch(one), None
            for removed in (said.removed, True)[: 1 + (said.commit != proposal.commit)] if said.line else ():
                row = patch.row_of(said.cited, said.line, removed=removed) if row is None else row
            if row is not None and said.commit == proposal.commit == comparison.tree:
                row = row if patch.line(row).number == said.line else None
            found.setdefault(row, []).append((proposal, said))
    return found
