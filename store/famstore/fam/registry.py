"""The fams on this machine, and the checkouts of one fam."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from famstore import git
from famstore.disk import files
from famstore.errors import DiskFault, Refused
from famstore.fam import repo, roots
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout


def data_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("famtui")


def _candidates(beside: Path | None) -> Iterator[Path]:
    # The third is where a process that lost XDG_DATA_HOME would have put a fam.
    for home in (
        data_home(),
        roots.botfam_home(),
        Path.home() / ".local/share/famtui",
        *([beside.parent] if beside else []),
    ):
        try:
            yield from (home / name for name in files.names(home) if name.startswith("fam-"))
        except DiskFault:
            continue


def known_fams(beside: Path | None = None) -> list[Fam]:
    found = dict.fromkeys(repo.real(path) for path in _candidates(beside) if path.is_dir())
    return sorted((Fam(root, found_by="the list of fams") for root in found), key=lambda fam: fam.name)


def link_for(root: Path) -> Path | None:
    """A fam in a folder of the user's choosing is listed by a link to it. None if it is listed already."""
    is_listed = root in (fam.root for fam in known_fams())
    return None if is_listed else data_home() / f"fam-at-{repo.fam_id([ascii(str(root))])}"


def remember(root: Path) -> None:
    if link := link_for(root):
        files.make_folder(link.parent)
        files.remove(link)
        with files.explained("create", link):
            os.symlink(root, link)


def checkouts(fam: Fam) -> list[Checkout]:
    """Every checkout and worktree of the fam's repos that is on this machine."""
    manifest = fam.readable_manifest
    found = [checkout for path in manifest.repo_paths if (checkout := repo.checkout_at(Path(path)))]
    common_dirs = [c.common_dir for c in found] + [Path(store).parent for store in manifest.object_stores]
    found += [checkout for folder in dict.fromkeys(common_dirs) for checkout in repo.worktrees(folder)]
    members = {folder for folder, one in {c.common_dir: c for c in found}.items() if fam.has_member(one)}
    return [checkout for checkout in dict.fromkeys(found) if checkout.common_dir in members]


def agent_worktrees(fam: Fam, among: Sequence[Checkout] = ()) -> dict[str, Checkout]:
    """`among` is the fam's checkouts, from a caller that has found them already."""
    roster = fam.roster
    return {
        actor: checkout
        for checkout in reversed(among or checkouts(fam))
        if (actor := checkout.owner(roster)) and (actor in roster or not roster)
    }


def had_a_worktree(main: Checkout, actor: str) -> bool:
    """Git keeps a deleted worktree's git dir until it is pruned, and its branch after that."""
    if actor in repo.registered_worktrees(main.common_dir):
        return True
    branch = repo.branch_of(actor)
    return git.branch_head(main.top, branch) is not None and git.branch(main.top) != branch


def _is_named_for(fam: Fam, checkout: Checkout) -> bool:
    """A fam that is named can be used from another clone of its project, but not from another project."""
    if fam.found_by not in (roots.BY_FLAG, roots.BY_VARIABLE):
        return False
    known = fam.readable_manifest.root_set or [c for own in checkouts(fam)[:1] for c in own.root_commits()]
    return not known or checkout.has_any(known)


def operator_checkout(fam: Fam) -> Checkout:
    """Where the operator's commits go: never an agent's worktree."""
    here, roster = fam.checkout, fam.roster
    recorded = [found for path in fam.readable_manifest.repo_paths if (found := repo.checkout_at(Path(path)))]

    def nearest_first() -> Iterator[Checkout]:
        if here and (fam.has_member(here) or _is_named_for(fam, here)):
            yield here
            yield from (checkout for checkout in recorded if checkout.common_dir == here.common_dir)
            yield from repo.worktrees(here.common_dir)
        yield from (checkout for checkout in recorded if fam.has_member(checkout))
        yield from checkouts(fam)

    for checkout in nearest_first():
        if checkout.actor(roster) is None and not checkout.is_bare:
            return checkout
    if roots.former_git_dirs(fam):
        raise roots.moved(fam)
    raise Refused(
        "There is no checkout of the operator's to commit in.",
        remedy="Start famtui in the project's main checkout.",
    )
