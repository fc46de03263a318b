"""The two links between a repo and each of its worktrees, which a move breaks, and mending them.

`git worktree repair` would do, if it knew where the worktrees went, and never took one from a copy of the repo.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from famstore import git
from famstore.checkouts import scratch, submodules
from famstore.disk import files
from famstore.fam import repo
from famstore.team.steps import Step, Undo


class Broken(NamedTuple):
    git_dir: Path
    recorded: Path
    """Where git was told that the worktree is."""
    found: Path | None
    """Where it is."""

    @property
    def actor(self) -> str:
        return repo.read_line(self.git_dir / repo.ACTOR_FILE).strip()


def leads_to(top: Path) -> Path | None:
    """The git dir that a folder's `.git` file names, whether or not it is there."""
    line = repo.read_line(top / ".git")
    return repo.real(top / line.removeprefix("gitdir:").strip()) if line.startswith("gitdir:") else None


def translated(path: Path, old: Path, new: Path) -> Path:
    """Where `path` is, if it moved along with what took `old` to `new`."""
    while old.name == new.name and old != old.parent and new != new.parent:
        old, new = old.parent, new.parent
    return new / path.relative_to(old) if path.is_relative_to(old) else path


def nearby(*folders: Path) -> Iterator[Path]:
    """What is in these folders, and in those of their subfolders that are not checkouts."""
    for folder in dict.fromkeys(folders):
        with suppress(OSError):
            for inner in sorted(path for path in folder.iterdir() if os.path.isdir(path)):
                yield inner
                with suppress(OSError):
                    yield from [] if files.exists(inner / ".git") else sorted(inner.iterdir())


def broken(
    main: repo.Checkout, old_dirs: Sequence[Path] = (), named: Sequence[Path] = ()
) -> Iterator[Broken]:
    """`old_dirs` are where the repo's git dir was. `named` are more places to look."""
    common_dir = main.common_dir
    for git_dir, recorded in repo.linked(common_dir).items():
        if leads_to(recorded) == git_dir:
            continue
        names = {folder / "worktrees" / git_dir.name for folder in (common_dir, *old_dirs)}
        likely = [recorded, *named, *(translated(recorded, old, common_dir) for old in old_dirs)]
        places = (*likely, *nearby(main.top.parent, recorded.parent))
        found = next((repo.real(top) for top in places if leads_to(top) in names), None)
        if (
            not found
            and files.exists(git_dir / repo.ACTOR_FILE)  # any other's place may hold something else by now
            and files.listing(recorded)
            and not (recorded / ".git").is_dir()
            and not repo.checkout_at(recorded)
        ):
            found = recorded
        yield Broken(git_dir, recorded, found)


def link(git_dir: Path, top: Path, undo: Undo) -> None:
    undo.write(git_dir / "gitdir", os.fsencode(f"{top / '.git'}\n"))
    undo.write(top / ".git", os.fsencode(f"gitdir: {git_dir}\n"))


def _link_submodules(top: Path, git_dir: Path, undo: Undo) -> None:
    """Those that git itself filled keep their git dirs in the worktree's."""
    for path in submodules.of(top):
        _, sign, rest = str(leads_to(top / path)).rpartition(f"/worktrees/{git_dir.name}/")
        if sign and files.exists(inner := git_dir / rest):
            undo.write(top / path / ".git", os.fsencode(f"gitdir: {inner}\n"))
            undo.keep(inner / "config")
            git.run(Path("/"), "config", "--file", str(inner / "config"), "core.worktree", str(top / path))
            _link_submodules(top / path, git_dir, undo)


def relink(git_dir: Path, top: Path) -> Step:
    def run(undo: Undo) -> None:
        link(git_dir, top, undo)
        _link_submodules(top, git_dir, undo)

    return Step("update", "linked to the repo again, with all that is in it", top, run)


def _restore(git_dir: Path, top: Path, undo: Undo) -> None:
    """It is filled beside its place, so that a half-filled one is never taken for the agent's work."""
    scratch.remove(ready := top.with_name(f"{files.STAGING_PREFIX}{top.name}"))
    undo.keep_folders(ready)
    undo.by(scratch.remove, ready)
    files.create(ready / ".git", os.fsencode(f"gitdir: {git_dir}\n"))
    git.run(ready, "checkout-index", "--all", "--index", timeout=git.CHECKOUT_TIMEOUT)
    undo.keep(git_dir / repo.SETUP_FILE)
    files.remove(git_dir / repo.SETUP_FILE)
    undo.write(git_dir / "gitdir", os.fsencode(f"{top / '.git'}\n"))
    files.move(ready, top)
    undo.by(scratch.remove, top)


def restore(git_dir: Path, top: Path, actor: str) -> Step:
    what = f"{actor}'s worktree, as it was last committed or staged. If it was moved: famtui repair PATH"
    return Step("create", what, top, partial(_restore, git_dir, top))
