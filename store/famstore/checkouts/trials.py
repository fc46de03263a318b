"""Applying one commit's diff to another with no checkout, to see what would come of it. It needs git 2.38."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from famstore import git
from famstore.disk import files
from famstore.fam.repo import Checkout

_USAGE = 129


class Applied(NamedTuple):
    tree: str
    """With markers in the files that conflict."""
    conflicts: tuple[str, ...] = ()

    @property
    def sure_conflicts(self) -> tuple[str, ...]:
        """For a trial: less changelogs, which the train can usually settle."""
        from famstore.checkouts import changelogs

        return tuple(path for path in self.conflicts if not changelogs.is_one(path))


@contextmanager
def leaving_no_trace(checkout: Checkout) -> Iterator[dict[str, str]]:
    """The environment in which git writes its objects to a temporary folder."""
    with files.explained("make a folder in", "the temporary folder"), TemporaryDirectory() as objects:
        files.create(
            Path(objects, "info/alternates"), os.fsencode(checkout.common_dir / "objects"), sync=False
        )
        yield {"GIT_OBJECT_DIRECTORY": objects}


def merge(top: Path, ours: str, theirs: str, env: Mapping[str, str] | None = None) -> Applied | None:
    """None with an older git."""
    arguments = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    finished = git.attempt(top, *arguments, env=env)
    if finished.code == _USAGE:
        return None
    if finished.code not in (0, 1) or not finished.out:
        raise git.failure("git merge-tree failed", finished)
    tree, *conflicts = finished.out.rstrip("\0").split("\0")
    return Applied(tree, tuple(conflicts or ["the names of files or folders"] * finished.code))


def apply(
    top: Path, base: str, commit: str, onto: str, env: Mapping[str, str] | None = None
) -> Applied | None:
    """The diff from `base` to `commit`, whatever history those have. `onto` may be a tree."""
    ours, theirs = (git.scaffold(top, each, base, env=env) for each in (onto, commit))
    return merge(top, ours, theirs, env)
