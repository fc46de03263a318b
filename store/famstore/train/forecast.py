"""What the train would be with some of its changes left out, for a preview. It leaves no trace in the repo."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from famstore import git
from famstore.checkouts import trials
from famstore.checkouts.train import Train
from famstore.fam.repo import Checkout
from famstore.proposals.fold import Proposal

_STAT = "--stat=70,50,30"


def _split(state: Train, staying: Sequence[Proposal]) -> tuple[str, Sequence[Proposal]]:
    """The last commit that stays as it is, and the changes that must be applied again on top of that."""
    pairs = zip(state.cars, staying, strict=False)
    same = [car.merged for car, _ in takewhile(lambda pair: pair[0].proposal == pair[1].id, pairs)]
    return (state.base, *same)[-1], staying[len(same) :]


def _apply(
    top: Path, tree: str, proposals: Sequence[Proposal], env: Mapping[str, str]
) -> Iterator[tuple[Proposal, trials.Applied]]:
    for one in proposals:
        if applied := trials.apply(top, one.revision.base, one.commit, tree, env):
            tree = tree if applied.sure_conflicts else applied.tree
            yield one, applied._replace(tree=tree)


def conflicts(
    checkout: Checkout, state: Train, staying: Sequence[Proposal], leaving: Sequence[Proposal]
) -> list[tuple[Proposal, tuple[str, ...]]]:
    """Those that would no longer apply, and where."""
    (start, later), touched = _split(state, staying), {path for one in leaving for path in one.revision.paths}
    if not (near := [one for one in later if touched.intersection(one.revision.paths)]):
        return []
    with trials.leaving_no_trace(checkout) as env:
        tried = _apply(checkout.top, start, later[: later.index(near[-1]) + 1], env)
        return [(one, applied.sure_conflicts) for one, applied in tried if applied.sure_conflicts]


def stat(checkout: Checkout, state: Train, staying: Sequence[Proposal]) -> str:
    """The files that these change together, as `git diff --stat` lists them."""
    tree, later = _split(state, staying)
    if not later:
        return git.diff(checkout.top, state.base, tree, _STAT)
    with trials.leaving_no_trace(checkout) as env:
        trees = [applied.tree for _, applied in _apply(checkout.top, tree, later, env)]
        return git.run(checkout.top, *git.DIFF, "-M", _STAT, state.base, trees[-1], env=env) if trees else ""
