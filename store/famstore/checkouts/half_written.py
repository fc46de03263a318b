"""Keeping a full disk from leaving the operator's files half written by a landing.

The files are first written elsewhere on that disk, as a trial. A mark then stands while git writes them in place.
If git stops midway, the mark says which files are its leavings and not the operator's work, and they are put back.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from famstore import git
from famstore.checkouts import scratch
from famstore.disk import files
from famstore.errors import DiskFault, Refused
from famstore.execution import Finished
from famstore.fam import repo
from famstore.text import from_home

_OF_THE_DISK = re.compile(r"no space|quota|too large|unable to write|write error|out of diskspace", re.I)


def _mark(checkout: repo.Checkout) -> Path:
    return checkout.git_dir / "famtui-landing"


def failure(top: Path, what: str, finished: Finished) -> Refused:
    refusal = git.failure(what, finished)
    if finished.code >= 0 and not _OF_THE_DISK.search(refusal.cause):
        return refusal
    free = shutil.disk_usage(top).free / 1e6
    return DiskFault(
        f"The disk that holds {from_home(top)} can't take the files, so nothing landed. It has {free:,.1f} MB "
        f"free. {refusal.cause}",
        remedy="Make room there, and try again.",
    )


def _rehearse(checkout: repo.Checkout, before: str, commit: str) -> None:
    top, folder = checkout.top, checkout.git_dir / "famtui-trial"
    written = git.run(top, *git.DIFF, "--name-only", "-z", "--no-renames", "--diff-filter=d", before, commit)
    steps = (
        (("read-tree", commit), ""),
        (("checkout-index", f"--prefix={folder}/files/", "-z", "--stdin"), written),
    )
    scratch.remove(folder)
    try:
        files.make_folder(folder)
        for words, feed in steps:
            env = {"GIT_INDEX_FILE": str(folder / "index")}
            finished = git.attempt(
                top, *words, feed=feed, settings=git.WHOLE_INDEX, env=env, timeout=git.CHECKOUT_TIMEOUT
            )
            if finished.code:
                raise failure(top, "Git could not write them", finished)
    finally:
        scratch.remove(folder)


def _is_the_start_of(top: Path, path: str, commit: str) -> bool:
    with files.explained("read", file := top / path):
        found = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
    whole = git.attempt(top, "cat-file", "--filters", f"{commit}:{path}", timeout=git.CHECKOUT_TIMEOUT)
    return not whole.code and os.fsencode(whole.out).startswith(found)


def paths(checkout: repo.Checkout) -> list[str]:
    """Those that a landing was writing when it was stopped, less any that the operator has written since."""
    top, commits = checkout.top, repo.read_line(_mark(checkout)).split()
    if len(commits) != 2 or commits[0] != git.head(top) or not git.commit_at(top, commits[1]):
        return []
    return [
        path
        for path in git.changed_paths(top, *commits)
        if not ((top / path).is_file() or (top / path).is_symlink())
        or any(_is_the_start_of(top, path, commit) for commit in commits)
    ]


def take_back(checkout: repo.Checkout) -> None:
    top = checkout.top
    if ours := paths(checkout):
        feed = "".join(f":(literal){path}\0" for path in ours)
        git.run(top, "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD", feed=feed)
        tags = git.index_tags(top)
        for file in (top / path for path in ours if path not in tags):
            if not file.is_dir() or file.is_symlink():
                files.remove(file)
        feed = "".join(f"{path}\0" for path in ours if tags.get(path) == "H")
        restoring = ("checkout-index", "--force", "--index", "-z", "--stdin")
        if (finished := git.attempt(top, *restoring, feed=feed, timeout=git.CHECKOUT_TIMEOUT)).code:
            raise failure(top, "Git could not put back what the last try left", finished)
    files.remove(_mark(checkout))


@contextmanager
def guarded(checkout: repo.Checkout, before: str, commit: str) -> Iterator[None]:
    """Around the fast-forward."""
    _rehearse(checkout, before, commit)
    files.write(checkout.git_dir, _mark(checkout), f"{before} {commit}".encode())
    try:
        yield
    except Refused:
        with suppress(Refused):  # the mark stays, for the next try
            take_back(checkout)
        raise
    files.remove(_mark(checkout))
