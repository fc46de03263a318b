"""Which commits of a branch are its own, and which it only stands on."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from famstore import git
from famstore.checkouts import placement, train
from famstore.checkouts import trunk as trunks
from famstore.fam import registry, repo
from famstore.fam.handles import Fam

Parents = Mapping[str, list[str]]
"""By commit, each before its parents."""
# A merge or a reset may only have been the operator's trial of an agent's work.
_OPERATORS_OWN = re.compile(r"(commit|pull|rebase|cherry-pick|revert|am|clone)\b")


def history(top: Path, commit: str, *known: str) -> Parents:
    listing = ("rev-list", "--ignore-missing", "--parents", "--topo-order", commit, "--not", *known, "--")
    return {words[0]: words[1:] for words in map(str.split, git.run(top, *listing).splitlines())}


def above(parents: Parents, floor: Collection[str]) -> list[str]:
    """Those that are neither in `floor`, nor beneath one that is. Newest first."""
    hidden = set(floor).intersection(parents)
    for commit, its_parents in parents.items():
        hidden.update(its_parents if commit in hidden else ())
    return [commit for commit in parents if commit not in hidden]


def _reflog(top: Path, branch: str) -> list[tuple[str, str]]:
    return git.reflog(top, branch, 1000) if git.branch_head(top, branch) else []


def starting_points(fam: Fam, own: repo.Checkout, trunk: str = "") -> set[str]:
    """The commits that work in this checkout may start from, though the trunk lacks them now.

    They are past trains, what famtui put there, and what the operator once committed on the trunk.
    """
    home = registry.operator_checkout(fam)
    found = {*train.read(fam).past, *(commit for commit, _ in _reflog(home.top, train.BRANCH))}
    if own.top != home.top:
        moves = _reflog(home.top, trunk or git.branch(home.top) or "")
        found.update(commit for commit, how in moves if _OPERATORS_OWN.match(how))
    return found | {placement.read(own).start}


def loose_commits(fam: Fam, own: repo.Checkout, commit: str = "HEAD", trunk_head: str = "") -> list[str]:
    """Those of a worktree, newest first, that no proposal holds and that are nobody else's.

    A merge counts only if it has lines of its own.
    """
    home, placed = registry.operator_checkout(fam).top, placement.read(own)
    proposed = [f"--glob={train.PROPOSED}"]
    if own.common_dir != registry.operator_checkout(fam).common_dir:
        proposed = list(git.refs(home, train.PROPOSED).values())
    parents = history(own.top, commit, trunk_head or trunks.of(home)[1], *proposed, *placed.kept)
    found = above(parents, starting_points(fam, own, placed.trunk)) if parents else []
    showing = ("diff-tree", "--cc", "--no-commit-id", "--no-ext-diff", "--no-textconv")
    return [each for each in found if len(parents[each]) < 2 or "\n@@@" in git.run(own.top, *showing, each)]
