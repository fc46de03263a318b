"""The paths that an agent program's own sandbox must let a run write, and those that it must not."""

from pathlib import Path

from famstore import git
from famstore.checkouts import train
from famstore.disk import files
from famstore.fam import manifest, repo, settings
from famstore.fam.handles import Fam
from famstore.loops import status
from famstore.permissions import requests
from famstore.runs import record


def fam_access(fam: Fam) -> dict[Path, bool]:
    """For a sandbox in which the CLI works: each path, and whether it is writable.

    What grants authority is read-only. Its folder is listed too, which makes that a mount, so that it can't be
    renamed and replaced.
    """
    guarded = (
        settings.path(fam),
        fam.root / manifest.FILE,
        status.home(fam),
        requests.home(fam),
        record.home(fam),
        train.home(fam),
    )
    return {fam.root: True, fam.own: True} | dict.fromkeys(guarded, False)


def git_access(own: repo.Checkout) -> dict[Path, bool]:
    """The same, for committing on its branch and pinning a commit. What says whose it is stays as it is."""
    branches = Path("refs/heads", branch).parent if (branch := git.branch(own.top)) else None
    if files.exists(own.common_dir / "reftable"):
        shared = [Path("reftable")]
    else:
        shared = [Path(train.PINS), *([branches, "logs" / branches] if branches else [])]
    shared += [Path("objects"), *([Path("lfs")] if files.exists(own.common_dir / "lfs") else [])]
    guarded = (
        "commondir",
        "gitdir",
        repo.ACTOR_FILE,
        repo.SETUP_FILE,
        repo.PLACEMENT_FILE,
        "config",
        "config.worktree",
        "hooks",
    )
    return (
        {own.git_dir: True}
        | {own.common_dir / path: True for path in shared}
        | {own.git_dir / name: False for name in guarded if files.exists(own.git_dir / name)}
    )
