"""Moves an agent's worktree to other work, by force. The caller has first set aside whatever git can see there.

Ignored files stay, unless the new commit would overwrite them or no longer ignores them. Those are parked in the
worktree's git dir, and come back when their place is free and ignored again. The `.git` of a repo that the agent
made there is parked too.
"""

import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from famstore import git
from famstore.checkouts import provision, scratch, set_aside, submodules
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import registry, repo
from famstore.fam.handles import Fam

_LEFT_BY_A_KILL = 60


def _park(top: Path, parking: Path, paths: Iterable[str]) -> None:
    for path in (each for each in paths if repo.is_within(top, each)):
        name = f"{time.time_ns()}-{quote(path, safe='', errors='surrogateescape')}"[:255]
        files.make_folder(parking)
        with files.explained("move", top / path), suppress(FileNotFoundError):
            shutil.move(top / path, parking / name)


def _unpark(top: Path, parking: Path) -> None:
    names = {
        unquote(name.partition("-")[2], errors="surrogateescape"): name
        for name in sorted(files.listing(parking))
    }
    for path in provision.lacking(top, [path for path, name in names.items() if len(name) < 255]):
        files.make_folder((top / path).parent)
        with files.explained("move", parked := parking / names[path]):
            shutil.move(parked, top / path)


def _listed(top: Path, code: str) -> set[str]:
    found = git.status(
        top, "-uall", "--ignored=matching", "--ignore-submodules=all", timeout=git.CHECKOUT_TIMEOUT
    )
    return {one.path for one in found if one.code == code}


def _exposed(top: Path, ignored: Collection[str]) -> Iterator[str]:
    """What was ignored, and is no longer. A folder goes whole, unless git now tracks something in it."""
    visible = _listed(top, "??")
    for entry in ignored:
        if entry in visible:
            yield entry
        elif entry.endswith("/") and (inside := [path for path in visible if path.startswith(entry)]):
            yield from inside if git.run(top, "ls-files", *git.literal(entry)) else [entry]


def _in_the_way(top: Path, commit: str) -> set[str]:
    """Ignored files where the commit has a file or a folder."""
    added = git.fields(top, *git.DIFF, "--name-only", "-z", "--no-renames", "--diff-filter=A", "HEAD", commit)
    above = {
        str(folder) for path in added for folder in Path(path).parents[:-1] if not (top / folder).is_dir()
    }
    there = [path for path in (*added, *above) if os.path.lexists(top / path)]
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return set(git.fields(top, *listing, *git.literal(*there))) if there else set()


def _check_out(
    own: repo.Checkout,
    parking: Path,
    commit: str,
    branch: str,
    made: Mapping[str, str],
    others: Sequence[Path],
) -> None:
    top, lock = own.top, own.git_dir / "index.lock"
    if (found := files.status(lock)) and found.st_mtime < time.time() - _LEFT_BY_A_KILL:
        files.remove(lock)
    for name in ("rebase-merge", "rebase-apply", "sequencer"):
        scratch.remove(own.git_dir / name)
    going = [
        one.path
        for one in set_aside.uncommitted(top, made)
        if one.code == "??" and repo.is_within(top, one.path)
    ]
    repos = {
        f"{folder}/.git"
        for path in going
        for folder in Path(path).parents[:-1]
        if (top / folder / ".git").is_dir()
    }
    _park(top, parking, repos)
    ignored = _listed(top, "!!")  # by rules that may be among the files that go
    _park(top, parking, _in_the_way(top, commit))
    for file in (top / path for path in going if not (top / path).is_dir() or (top / path).is_symlink()):
        files.remove(file)
        with suppress(OSError):
            os.removedirs(file.parent)  # the top has .git, so it stops there
    git.run(
        top,
        "checkout",
        "--quiet",
        "--force",
        *(("-B", branch) if branch else ("--detach",)),
        commit,
        timeout=git.CHECKOUT_TIMEOUT,
    )
    _park(top, parking, list(_exposed(top, ignored)) if ignored else ())
    _unpark(top, parking)
    for path, wanted in submodules.of(top).items():
        if inner := submodules.at(top / path):
            with suppress(Refused):  # it then shows as changed
                submodules.obtain(inner.top, wanted, copies := [other / path for other in others])
                beside = parking.with_name(f"{parking.name}-{repo.fam_id([ascii(path)])}")
                _check_out(inner, beside, wanted, "", {}, copies)
    submodules.fill(top, others, borrow=False)


def move(
    fam: Fam,
    own: repo.Checkout,
    head: str,
    with_files: str,
    branch: str,
    made: Mapping[str, str],
    *,
    tracked: bool,
) -> None:
    """It ends at `head`, with what `with_files` adds to that uncommitted. With no `branch`, it is detached.

    With `tracked`, new files are known to git, so that the next commit can't miss them.
    """
    home = registry.operator_checkout(fam)
    if own.common_dir != home.common_dir:
        git.fetch(own.top, home.top, with_files)
    holder = branch and git.run(own.top, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    is_free = not holder or repo.real(holder) == own.top
    files.remove(own.git_dir / repo.SEEN_FILE)
    _check_out(
        own,
        own.git_dir / "famtui-parked",
        with_files,
        branch * is_free,
        made,
        [home.top, *(each.top for each in registry.checkouts(fam))],
    )
    if with_files != head:
        git.run(
            own.top,
            "reset",
            "--quiet",
            *["--intent-to-add"] * tracked,
            head,
            "--",
            timeout=git.CHECKOUT_TIMEOUT,
        )
