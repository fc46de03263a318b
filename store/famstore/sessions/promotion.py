"""Committing files in the operator's checkout, and nothing else that is there.

Staged and dirty work stays as it was. If the commit fails, so do the files and the index.
"""

import os
from contextlib import suppress
from pathlib import Path

from famstore.disk import files, process
from famstore.errors import Refused
from famstore.fam import repo
from famstore.fam.repo import Checkout

HOOK_TIMEOUT = 300.0
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


def branch_to_commit_on(checkout: Checkout) -> str:
    """The current branch. Refused when a commit there would be lost, or would land in something unfinished."""
    for sign, operation in _UNDER_WAY.items():
        if files.exists(checkout.git_dir / sign):
            raise Refused(
                f"A {operation} is under way in {checkout.top}, so git cannot take another commit.",
                remedy=f"Finish or abort the {operation} first.",
            )
    finished = process.try_git(checkout.top, "symbolic-ref", "--short", "HEAD")
    if finished.code and "not a symbolic ref" in finished.err:
        raise Refused(f"{checkout.top} is on a detached HEAD.", remedy="Check out a branch first.")
    if finished.code:
        raise Refused(f"Git can't use {checkout.top}: {finished.reason}")
    return finished.out.strip()


def _literal(paths: list[str]) -> list[str]:
    return ["--", *(f":(literal){path}" for path in paths)]


def _is_dirty(top: Path, path: str) -> bool:
    return bool(process.git(top, "status", "--porcelain", "--ignored", "-uall", *_literal([path])))


def check_free(checkout: Checkout, contents: dict[str, bytes]) -> None:
    """Refuse to write over someone's uncommitted edits, or through a link."""
    for path, data in contents.items():
        target = checkout.top / path
        if repo.real(target) != target:
            raise Refused(f"{target} goes through a symbolic link.", remedy="Make it a plain folder first.")
        if files.exists(target) and _is_dirty(checkout.top, path) and _bytes(target) != data:
            raise Refused(
                f"{path} has changes that are not committed, and would be overwritten.",
                remedy="Commit them or move the file away first.",
            )


def _bytes(path: Path) -> bytes | None:
    with files.explained("read", path):
        return path.read_bytes() if files.exists(path) else None


def commit(checkout: Checkout, contents: dict[str, bytes], message: str) -> str:
    """Write these files and commit them alone. Returns the commit that holds them."""
    top, paths = checkout.top, list(contents)
    branch_to_commit_on(checkout)
    check_free(checkout, contents)
    before = {path: _bytes(top / path) for path in paths}
    index_before = process.git(top, "ls-files", "--stage", "-z", *_literal(paths))
    new_folders = {folder for path in paths for folder in (top / path).parents if not files.exists(folder)}
    staged = False
    try:
        for path, data in contents.items():
            files.write((top / path).parent, top / path, data)
        process.git(top, "add", "--force", *_literal(paths))
        staged = True
        if process.try_git(top, "diff", "--cached", "--quiet", *_literal(paths)).code:
            arguments = ("commit", "--only", "--quiet", "--message", message, *_literal(paths))
            process.git(top, *arguments, timeout=HOOK_TIMEOUT)
    except BaseException:
        _put_back(top, before, new_folders)
        if staged:
            process.try_git(top, "update-index", "--force-remove", "--", *paths)
            process.try_git(top, "update-index", "-z", "--index-info", feed=index_before)
        raise
    return process.git(top, "log", "-1", "--format=%H", *_literal(paths))


def _put_back(top: Path, before: dict[str, bytes | None], new_folders: set[Path]) -> None:
    for path, data in before.items():
        with suppress(Refused):
            if data is None:
                files.remove(top / path)
            else:
                files.write((top / path).parent, top / path, data)
    for folder in sorted(new_folders, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)
