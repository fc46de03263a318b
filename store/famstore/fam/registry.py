"""The fams on this machine, and the checkouts of one fam."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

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


def remember(root: Path) -> None:
    """List a fam that lives in a folder of the user's choosing, by a link to it."""
    if root not in (fam.root for fam in known_fams()):
        link = data_home() / f"fam-at-{repo.fam_id([ascii(str(root))])}"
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
    return [checkout for checkout in dict.fromkeys(found) if fam.has_member(checkout)]


def agent_worktrees(fam: Fam, among: Sequence[Checkout] = ()) -> dict[str, Checkout]:
    """`among` is the fam's checkouts, from a caller that has found them already."""
    roster = fam.roster
    return {
        actor: checkout for checkout in reversed(among or checkouts(fam)) if (actor := checkout.actor(roster))
    }


def operator_checkout(fam: Fam) -> Checkout:
    """Where the operator's commits go: never an agent's worktree."""
    here, roster = fam.checkout, fam.roster
    named = fam.found_by in (roots.BY_FLAG, roots.BY_VARIABLE)
    nearby = [here, *repo.worktrees(here.common_dir)] if here and (named or fam.has_member(here)) else []
    for checkout in (*nearby, *checkouts(fam)):
        if checkout.actor(roster) is None:
            return checkout
    raise Refused(
        "There is no checkout of the operator's to commit in.",
        remedy="Start famtui in the project's main checkout.",
    )
