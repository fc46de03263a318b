"""How a commit stands to the operator's branch: already in it, in conflict with it, or free to merge.

Asking changes nothing in the repo: the trial merges are written to a temporary folder.
"""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec import Struct

from famstore import git
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.proposals.fold import Proposal
from famstore.text import one_line

_USAGE = 129  # git before 2.38 can't merge without a checkout
_MOST_SEARCHED = 30


class Mergeability(Struct, frozen=True):
    trunk: str = ""
    head: str = ""
    conflicts: tuple[str, ...] = ()
    landed: str = ""
    """A commit of the trunk, or of its upstream, that has all the changes."""
    problem: str = ""


class _Trial(NamedTuple):
    adds_nothing: bool
    conflicts: tuple[str, ...] = ()


def _try_merge(checkout: Checkout, onto: str, commit: str) -> _Trial:
    with files.explained("make a folder in", "the temporary folder"), TemporaryDirectory() as objects:
        files.create(
            Path(objects, "info/alternates"), os.fsencode(checkout.common_dir / "objects"), sync=False
        )
        arguments = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", onto, commit)
        finished = git.attempt(checkout.top, *arguments, env={"GIT_OBJECT_DIRECTORY": objects})
    if finished.code == _USAGE:
        return _Trial(False)
    if finished.code not in (0, 1) or not finished.out:
        raise git.failure("git merge-tree failed", finished)
    tree, *conflicts = finished.out.rstrip("\0").split("\0")
    if finished.code:
        return _Trial(False, tuple(conflicts) or ("the names of files or folders",))
    return _Trial(tree == git.run(checkout.top, "rev-parse", f"{onto}^{{tree}}"))


@lru_cache(maxsize=256)
def _against(checkout: Checkout, head: str, commit: str) -> Mergeability:
    top = checkout.top
    if (base := git.ask(top, "merge-base", head, commit)) is None:
        raise Refused("They share no history.")
    if base in (head, commit):
        return Mergeability(landed=head if base == commit else "")
    trial = _try_merge(checkout, head, commit)
    if not trial.conflicts:
        return Mergeability(landed=head if trial.adds_nothing else "")
    # It may have been squashed or rebased into the trunk, which then changed those lines again.
    paths = git.changed_paths(top, base, commit)
    touching = git.literal(*paths) if len(paths) < 500 else ["--"]
    since = git.run(top, "rev-list", "--reverse", f"{base}..{head}", *touching).split()
    landed = ""
    for each in (each for each in since[:_MOST_SEARCHED] if each != head):
        if not (then := _try_merge(checkout, each, commit)).conflicts:
            landed = (landed or each) if then.adds_nothing else ""  # a revert takes it out again
    return Mergeability(landed=landed, conflicts=() if landed else trial.conflicts)


def _is_only_tried_out(top: Path, branch: str | None, head: str, commit: str) -> bool:
    """The operator has checked the commit out, detached or on a branch made for that."""
    if branch is None or head != commit:
        return branch is None
    last = git.run(
        top, "log", "--walk-reflogs", "--max-count=1", "--format=%gs", f"refs/heads/{branch}", "--"
    )
    return last.startswith("branch: ")


def _is_meant_for(top: Path, branch: str | None, proposal: Proposal) -> bool:
    """Work that is on any other branch is being tried out, or is on its way to a forge."""
    meant = proposal.revision.trunk
    if meant in ("", branch) or not git.commit_at(top, f"refs/heads/{meant}"):
        return True
    defaults = git.run(top, "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD")
    return branch in defaults.split()


def of(fam: Fam, proposals: Sequence[Proposal]) -> dict[str, Mergeability]:
    """By commit. A fam whose repo is not on this machine has none."""
    try:
        checkout = registry.operator_checkout(fam) if proposals else None
    except Refused:
        checkout = None
    if checkout is None:
        return {}
    top, has_a_worktree = checkout.top, registry.agent_worktrees(fam)
    try:
        branch, head = git.branch(top), git.head(top)
        tracked = branch and git.run(top, "for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}")
        upstream = git.commit_at(top, tracked) if tracked and "/agent/" not in tracked else None
    except Refused as refusal:
        return {proposal.commit: Mergeability(problem=one_line(refusal.cause)) for proposal in proposals}

    def prospect(proposal: Proposal) -> Mergeability:
        commit = proposal.commit
        try:
            found = _against(checkout, head, commit)
            # An agent that shares the checkout has its own work on that branch from the start.
            is_shared = (
                found.landed and proposal.author not in has_a_worktree and git.is_ancestor(top, commit, head)
            )
            landed = "" if is_shared or _is_only_tried_out(top, branch, head, commit) else found.landed
            if upstream not in (None, head) and not (landed or is_shared):
                landed = _against(checkout, upstream, commit).landed
            landed = landed if landed and _is_meant_for(top, branch, proposal) else ""
        except Refused as refusal:
            return Mergeability(problem=one_line(refusal.cause))
        return Mergeability(branch or "HEAD", head, () if landed else found.conflicts, landed)

    return {proposal.commit: prospect(proposal) for proposal in proposals}
