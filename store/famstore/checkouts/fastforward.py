"""Moving the operator's branch: only by a fast-forward, which git refuses rather than overwrite anything.

So nothing of theirs is ever undone, reset or stashed.
"""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from famstore import git
from famstore.checkouts import half_written
from famstore.disk import files
from famstore.errors import Refused
from famstore.execution import Finished
from famstore.fam.repo import Checkout
from famstore.text import listed

_FORWARD = (
    "merge",
    "--quiet",
    "--ff-only",
    "--no-overwrite-ignore",
    "--no-autostash",
    "--no-verify-signatures",
)


class Tip(NamedTuple):
    """The operator's branch at one moment."""

    checkout: Checkout
    branch: str
    commit: str


def tip_of(checkout: Checkout) -> Tip:
    """Refused when a commit there would be lost, or would land in something unfinished."""
    top, branch = checkout.top, git.branch(checkout.top)
    if operation := checkout.under_way():
        raise Refused(
            f"A {operation} is under way in {top}, so git cannot take another commit.",
            remedy=f"Finish or abort the {operation} first.",
        )
    if branch is None:
        raise Refused(f"{top} is on a detached HEAD.", remedy="Check out a branch first.")
    return Tip(checkout, branch, git.head(top))


def check_room(checkout: Checkout, paths: Collection[str]) -> None:
    """Refuse if the operator has work at these paths. Git alone would bring back a file that they deleted."""
    top, paths = checkout.top, set(paths).difference(half_written.paths(checkout))
    tags = git.index_tags(top)
    changed = {one.path for one in git.status(top, "-uno", "--no-renames", "--ignore-submodules=all")}
    changed |= {path for path in paths if tags.get(path) == "h" and not os.path.lexists(top / path)}
    if lost := sorted(changed.intersection(paths)):
        raise Refused(
            f"{top} has uncommitted changes that would be overwritten: {listed(lost)}.",
            remedy="Commit or stash those first.",
        )
    above = {str(folder) for path in paths for folder in Path(path).parents[:-1]}
    taken = {path for path in paths if os.path.lexists(top / path)}
    taken |= {path for path in above if (top / path).is_file() or (top / path).is_symlink()}
    if lost := sorted(p for p in taken - tags.keys() if not any(name.startswith(f"{p}/") for name in tags)):
        raise Refused(
            f"It would overwrite what git does not track: {listed(lost)}.", remedy="Move that away first."
        )


def _check_submodules(tip: Tip, paths: Collection[str], commit: str) -> None:
    """Git deletes a submodule's folder, whatever is in it, to put files in its place or above it."""
    top = tip.checkout.top
    for path in set(paths).intersection(git.submodules(top, tip.commit)) - set(git.submodules(top, commit)):
        above = {str(folder) for folder in Path(path).parents}.intersection(paths)
        if files.listing(top / path) and (above or git.run(top, "ls-tree", commit, *git.literal(path))):
            raise Refused(
                f"It would replace the submodule {path} with files.", remedy="Move its folder away first."
            )


def forward(tip: Tip, commit: str, hooks: Path) -> None:
    top = tip.checkout.top
    paths = git.changed_paths(top, tip.commit, commit)
    half_written.take_back(tip.checkout)
    check_room(tip.checkout, paths)
    _check_submodules(tip, paths, commit)
    if tip_of(tip.checkout) != tip:
        raise Refused(
            f"{tip.branch} was moved or left in the meantime, so nothing landed.", remedy="Try again."
        )
    # Git changes the files first, so a branch that it then can't lock would leave them changed.
    locking = git.attempt(
        top, "update-ref", "--stdin", feed=f"start\nverify HEAD {tip.commit}\nprepare\nabort\n"
    )
    if locking.code:
        raise git.failure(f"Git would not move {tip.branch}", Finished(locking.code, "", locking.err))
    chosen = (f"core.hooksPath={hooks}", f"branch.{tip.branch}.mergeOptions=", "maintenance.auto=false")
    with half_written.guarded(tip.checkout, tip.commit, commit):
        finished = git.attempt(top, *_FORWARD, commit, settings=chosen, timeout=git.CHECKOUT_TIMEOUT)
        if finished.code and git.head(top) != commit:
            raise half_written.failure(top, f"Git would not move {tip.branch}", finished)
