"""Makes one commit for each change, in a line: for the train, for a merge, and for trying a change on the train."""

from collections.abc import Mapping
from contextlib import ExitStack

from famstore import git
from famstore.checkouts import applying, sideclone, train
from famstore.checkouts import trunk as trunks
from famstore.checkouts.fastforward import Tip
from famstore.checkouts.sideclone import CannotCommit, SideClone
from famstore.checks.runner import Base
from famstore.errors import Interrupted, Refused
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.lazy import cached_property
from famstore.pipeline import needs, read_context
from famstore.proposals import commit_message
from famstore.proposals.fold import Proposal
from famstore.text import listed, one_line, short


class Conflict(Refused):
    def __init__(self, paths: tuple[str, ...]) -> None:
        super().__init__(f"Merge conflict in {listed(paths)}, so nothing landed.")
        self.where = one_line(listed(paths, 12), 600)


def trunk_of(fam: Fam, planned: str = "") -> Tip:
    """A plan's branch; or the train's, while anything is aboard; or else the one that the operator is on."""
    home, state = registry.operator_checkout(fam), train.read(fam)
    return Tip(home, *trunks.of(home.top, planned, state.trunk * bool(state.cars)))


class Line(ExitStack):
    """Its side clones are made when they are first needed, and go when it is closed."""

    def __init__(self, fam: Fam, trunk: Tip, callbacks: UiCallbacks = NO_UI) -> None:
        super().__init__()
        self._fam, self.trunk, self._callbacks, self._top = fam, trunk, callbacks, trunk.checkout.top

    def _clone(self) -> SideClone:
        """It is not on a branch of the trunk's name, to which many hooks allow no commit."""
        try:
            return self.enter_context(
                sideclone.of(self._fam, self.trunk._replace(branch=train.BRANCH), self._callbacks)
            )
        except Interrupted:
            raise
        except Refused as refusal:
            raise CannotCommit(refusal.cause, remedy=refusal.remedy) from refusal

    @cached_property
    def side(self) -> SideClone:
        return self._clone()

    @cached_property
    def _for_hooks(self) -> SideClone:
        """Hooks may leave anything behind, so they have a clone of their own."""
        (made := self._clone()).borrow_from(self.side)
        return made

    @property
    def source(self) -> Checkout:
        """A repo that has every commit that was made here."""
        return self.side.checkout if "side" in vars(self) else self.trunk.checkout

    def export(self, commit: str) -> str:
        """Bring a commit into the operator's repo."""
        return commit if self.source == self.trunk.checkout else self.side.export(commit)

    def tree_with(self, one: Proposal, parent: str) -> str:
        """Empty if the parent has that very commit, as for an agent that shares the operator's checkout."""
        applied = applying.apply(self.side, one.revision.base, one.commit, parent)
        if (applied.conflicts or applied.tree == git.tree_of(self.side.top, parent)) and git.is_ancestor(
            self.side.top, one.commit, parent
        ):
            return ""
        if applied.conflicts:
            raise Conflict(applied.conflicts)
        return applied.tree

    def message(self, one: Proposal, tree: str, parent: str, text: str = "", *, hooks: bool = True) -> str:
        """The whole message, as the commit hooks leave it. `text` takes the place of its author's."""
        whole = commit_message.with_trailers(text or commit_message.authors_text(self._fam, one), one)
        if not (hooks and self.side.has_hooks):
            return whole
        return self._for_hooks.vet(tree, parent, whole, commit_message.author(self._top, one))

    def commit(self, one: Proposal, tree: str, parent: str, message: str) -> str:
        return self.side.sign(tree, parent, message, commit_message.author(self._top, one))

    def trial(
        self, base: str, commit: str, onto: str, message: str = "famtui", author: Mapping[str, str] = {}
    ) -> tuple[str, tuple[str, ...]]:
        """A commit that will not land, with that diff on top of `onto`; and the files that have markers in it."""
        if base == onto:
            return commit, ()
        applied = applying.apply(self.side, base, commit, onto)
        return git.scaffold(self.side.top, applied.tree, onto, message=message, env=author), applied.conflicts

    def start(self, leaving_out: str = "") -> tuple[str, str]:
        """The commit that new work starts from, and its name: the train as far as that change, or else the trunk.

        If the trunk has moved since the train was built, it has what both have.
        """
        state, (_, trunk, head) = train.read(self._fam), self.trunk
        if state.trunk != trunk or (last := state.before(leaving_out)) == state.base:
            return head, trunk or "the trunk"
        both, conflicts = self.trial(state.base, last, head, "The train")
        return last if conflicts else both, train.BRANCH


def on_the_train(line: Line, fam: Fam, seen: Proposal) -> tuple[str, Base]:
    """The change on top of the train and of what it needs. If it does not apply there, its own commit."""
    context, (commit, name) = read_context(fam), line.start(leaving_out=seen.id)
    aboard = {car.proposal for car in context.train.cars}
    for one in needs.in_order([seen], context):
        if one is seen or one.id not in aboard:
            base, (commit, conflicts) = Base(commit, name), line.trial(one.revision.base, one.commit, commit)
            name = f"{name}, with what the change needs," if "," not in name else name
            if conflicts:
                return seen.commit, Base(seen.revision.base, f"Its base, commit {short(seen.revision.base)},")
    return commit, base
