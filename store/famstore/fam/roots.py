"""The one resolver: from a folder to its fam.

The answer is the same from the main checkout, any worktree and any subfolder. It depends on no XDG
variable, because some agent programs strip those from the servers they start.
"""

import os
import time
from pathlib import Path

from famstore.disk import files
from famstore.errors import NotFound, Refused
from famstore.fam import manifest, repo
from famstore.fam.handles import Clock, Fam

BY_FLAG = "--root"
BY_VARIABLE = "COLLAB_ROOT"
BY_POINTER = "the repo's pointer"
BY_THE_DEMO = "the demo"
"""No code of an agent's runs there."""
BY_BOTFAM = "botfam's folder for this repo"
_REPAIR = "The operator mends that with `famtui repair`, in the project's checkout."
_SIGNS = frozenset({manifest.FILE, ".famtui", "tasks", "sessions"})
_MAILBOX_SIGNS = ("new", "processing", "cur", "expired", "parked", ".lock")


class NoFam(NotFound):
    """The folder belongs to no fam."""


def open_fam(root: Path | str | None = None, *, cwd: Path | None = None, clock: Clock = time.time) -> Fam:
    """The fam at `root`, else the one that COLLAB_ROOT names, else that of the repo around `cwd`."""
    checkouts = repo.enclosing(cwd or current_folder())
    if named := root or os.environ.get(BY_VARIABLE):
        found_by = BY_FLAG if root else BY_VARIABLE
        fam = Fam(_checked(repo.real(os.path.expanduser(named))), clock=clock, found_by=found_by)
        fam.checkout = next(filter(fam.has_member, checkouts), checkouts[0] if checkouts else None)
        return fam
    for checkout in checkouts:
        if own := fam_of(checkout, clock):
            return _admitted(own, checkout)
    check_linked(cwd or current_folder())
    if checkouts:
        raise NoFam(f"The repo at {checkouts[0].top} has no fam.", remedy="Start one with `famtui init`.")
    raise NoFam("This folder is not in a git repo.", remedy="Go to your project, and run `famtui init`.")


def check_linked(folder: Path) -> None:
    for top in ((here := repo.real(folder)), *here.parents):
        if repo.checkout_at(top):
            return
        if repo.read_line(top / ".git").startswith("gitdir:"):
            raise Refused(f"The worktree {top} has lost its repo, which may have been moved.", remedy=_REPAIR)


def current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError:
        raise Refused("The current folder no longer exists.", remedy="Change to one that does.") from None


def botfam_home() -> Path:
    return Path.home() / ".botfam"


def fam_of(checkout: repo.Checkout, clock: Clock = time.time) -> Fam | None:
    """The fam that a checkout leads to, whether or not it is a member."""
    if root := checkout.pointer():
        return Fam(root, clock=clock, found_by=BY_POINTER, checkout=checkout)
    if botfam_home().is_dir() and (commits := checkout.root_commits()):
        root = repo.real(botfam_home() / f"fam-{repo.fam_id(commits)}")
        if root.is_dir():
            return Fam(root, clock=clock, found_by=BY_BOTFAM, checkout=checkout)
    return None


def looks_like_fam(root: Path) -> bool:
    """Any part of a fam may be missing, so an empty folder is one. A folder of other things is not."""
    present = set(files.listing(root))
    return (
        not _SIGNS.isdisjoint(present)
        or all(name == "tmp" or files.is_litter(name) for name in present)
        or any(files.exists(root / name / sign) for name in present for sign in _MAILBOX_SIGNS)
    )


def _checked(root: Path) -> Path:
    if not root.is_dir():
        raise NotFound(f"There is no folder at {root}.", remedy="Name the folder that holds fam.toml.")
    if not looks_like_fam(root):
        raise NotFound(f"{root} is not a fam.", remedy="Name the folder that holds fam.toml.")
    return root


def _admitted(fam: Fam, checkout: repo.Checkout) -> Fam:
    if not fam.root.is_dir():
        raise NotFound(
            f"This repo's fam was at {fam.root}, which is gone.",
            remedy="Put the folder back, or mount it here. If it has moved: famtui --root DIR repair",
        )
    if not fam.has_member(checkout):
        raise (
            moved(fam)
            if fam.found_by == BY_POINTER and former_git_dirs(fam)
            else not_a_member(fam, checkout.top)
        )
    return fam


def not_a_member(fam: Fam, top: Path) -> Refused:
    name = fam.manifest.name or fam.name  # a damaged manifest is the cause to name, if there is one
    return Refused(
        f"{top} is a separate copy of the repo of the fam {name}, and is not a member.",
        remedy="The operator can run `famtui init --join` here, or `--separate NAME` for a fam of its own.",
    )


def former_git_dirs(fam: Fam) -> list[Path]:
    """Where the fam's repos were, and are no longer."""
    known = [Path(store).parent for store in fam.readable_manifest.object_stores]
    if len(known) == 1 and files.exists(known[0]) and not files.exists(known[0] / repo.POINTER):
        # Another clone has taken the name, if the one that points to this fam is elsewhere.
        here = fam.checkout
        return known if here and here.pointer() == fam.root and not fam.has_member(here) else []
    return [git_dir for git_dir in known if not files.exists(git_dir)]


def moved(fam: Fam) -> Refused:
    was = former_git_dirs(fam)[0]
    return Refused(f"The project was moved or renamed: it is no longer at {was.parent}.", remedy=_REPAIR)


def check_same_fam(fam: Fam) -> None:
    """Refuse to write in a fam that the environment names, from a repo that belongs to another."""
    if fam.found_by != BY_VARIABLE or fam.checkout is None:
        return
    own = fam_of(fam.checkout)
    if own and own.root != fam.root and own.has_member(fam.checkout):
        raise Refused(
            f"This process was started for the fam at {fam.root}, but this repo belongs to the fam at "
            f"{own.root}.",
            remedy="Go back to your own worktree.",
        )
