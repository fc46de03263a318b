"""Filling a checkout's submodules.

They are cloned from the fam's other checkouts where those have the commit. That needs no network or password, and
finds commits that were never pushed.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.checkouts import scratch
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import repo

_LOCAL = (
    "protocol.file.allow=always",
)  # the path is one of the fam's checkouts, not one that a commit names


def at(top: Path) -> repo.Checkout | None:
    """The repo that is there. A link in an agent's worktree could lead to any on this machine."""
    found = repo.checkout_at(top)
    is_its_own = (
        found
        and found.top == top
        and (found.git_dir == found.common_dir == top / ".git" or not git.is_guarded(top))
    )
    return found if is_its_own else None


def _holder(tops: Sequence[Path], commit: str) -> repo.Checkout | None:
    return next((copy for copy in filter(None, map(at, tops)) if git.commit_at(copy.top, commit)), None)


def of(top: Path) -> dict[str, str]:
    """Each one's path and commit. In a checkout with no `.gitmodules`, git is not asked."""
    return git.submodules(top) if files.exists(top / ".gitmodules") else {}


def empty(top: Path) -> dict[str, str]:
    """Those that the checkout has a folder for, and nothing in it. A sparse checkout may have no folder."""
    return {
        path: commit
        for path, commit in of(top).items()
        if repo.is_within(top, f"{path}/.git") and (top / path).is_dir() and not files.listing(top / path)
    }


def _clone(source: repo.Checkout, target: Path, commit: str, borrow: bool) -> None:
    """It is made beside its place and moved in whole. Its git dir is inside it, so it survives a move."""
    scratch.remove(ready := target.with_name(f"{files.STAGING_PREFIX}{target.name}"))
    options: tuple[str, ...] = (
        "--quiet",
        "--no-checkout",
        "--origin=origin",
        "--shared" if borrow else "--no-hardlinks",
    )
    seen = (source.top, source.common_dir)
    if reading := [] if git.is_guarded(target.parent) else git.from_repo(source.top):
        options = (*options[:3], "--no-local", *reading)
    try:
        git.run(
            target.parent,
            "clone",
            *options,
            str(source.top),
            str(ready),
            settings=_LOCAL,
            timeout=git.CHECKOUT_TIMEOUT,
            sees=seen,
        )
        if not git.commit_at(ready, commit):  # a shallow source is cloned by its branches
            fetching = (
                "fetch",
                "--quiet",
                "--update-shallow",
                *reading * (not git.is_guarded(ready)),
                "origin",
                commit,
            )
            git.run(ready, *fetching, settings=_LOCAL, sees=seen)
        if url := git.ask(source.top, "config", "--get", "remote.origin.url"):
            git.run(ready, "config", "remote.origin.url", url)
        git.run(ready, "checkout", "--quiet", "--detach", commit, timeout=git.CHECKOUT_TIMEOUT)
        files.move(ready, target, sync=False)
    finally:
        scratch.remove(ready)


def fill(top: Path, others: Sequence[Path], *, borrow: bool) -> list[Path]:
    """With `borrow` they share the others' objects, and it gives those stores. The operator's is first in `others`.

    One that no checkout has is fetched, but only from where the operator's own `.gitmodules` says.
    """
    borrowed = []
    for path, commit in empty(top).items():
        copies = [other / path for other in others if other != top]
        if source := _holder(copies, commit):
            _clone(source, top / path, commit, borrow)
            borrowed += source.object_stores if borrow and not git.is_guarded(source.top) else []
        elif repo.read_line(top / ".gitmodules") == repo.read_line(others[0] / ".gitmodules"):
            update = ("submodule", "update", "--init", "--quiet", "--", path)
            fetched = git.attempt(top, *update, timeout=git.CHECKOUT_TIMEOUT)
            if fetched.code and any(map(repo.checkout_at, copies)):
                raise git.failure(f"The submodule {path} can't be checked out", fetched)
        if at(top / path):
            borrowed += fill(top / path, copies, borrow=borrow)
    return borrowed


def obtain(inner: Path, commit: str, copies: Sequence[Path]) -> None:
    """Have the commit in this submodule: from another checkout's copy of it, or else from its origin."""
    if not (source := _holder([inner, *copies], commit)):
        git.run(inner, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", commit)
    elif source.top != inner:
        git.fetch(inner, source.top, commit, sees=(source.top, source.common_dir))


def follow(top: Path, before: str, others: Sequence[Path]) -> Iterator[str]:
    """After the operator's branch moved on from `before`, move each submodule that holds nothing of theirs.

    Yields the paths of those that are left behind.
    """
    if not files.exists(top / ".gitmodules"):
        return
    old = git.submodules(top, before)
    for path, commit in git.submodules(top).items():
        if old.get(path) == commit or not repo.checkout_at(inner := top / path):
            yield from [] if path in old else [path]
            continue
        with suppress(Refused):
            obtain(
                inner, commit, [other / path for other in others]
            )  # even if it stays, as it may be unpushed
            if git.head(inner) == old.get(path) and not holds_work(inner):
                git.run(inner, "checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit)
                yield from (
                    f"{path}/{deeper}" for deeper in follow(inner, old[path], [o / path for o in others])
                )
            if git.head(inner) == commit:
                continue
        yield path


def holds_work(top: Path, *options: str) -> bool:
    """Whether anything in a checkout is uncommitted, though `git status` may be set to hide it."""
    if any(git.status(top, "-unormal", "--ignore-submodules=none", *options)):
        return True
    if any(tag == "h" or files.exists(top / path) for path, tag in git.index_tags(top).items() if tag != "H"):
        return True
    return any(
        holds_work(top / path, *options) if repo.checkout_at(top / path) else files.listing(top / path)
        for path in of(top)
    )
