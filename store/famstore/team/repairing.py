"""Mending a fam whose project was moved or renamed, or whose worktrees were moved or deleted."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tomlkit

from famstore import git
from famstore.checkouts import scratch
from famstore.disk import files
from famstore.errors import NotFound, Refused
from famstore.fam import gate, manifest, registry, repo, roots
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.team import founding, links, worktrees
from famstore.team.steps import Step, Undo, edit, parse_toml, read_existing

_MOUNTS = Path("/proc/self/mountinfo")


class Repair(NamedTuple):
    fam: Fam
    main: Checkout
    steps: list[Step]


def _common_dir(here: Path) -> Path:
    """That of the repo around this folder; or of a moved one nearby, whose worktree this is."""
    if found := next((checkout for checkout in repo.enclosing(here) if roots.fam_of(checkout)), None):
        return found.common_dir
    for top in (here, *here.parents):
        if (target := links.leads_to(top)) and not files.exists(target):
            for folder in links.nearby(top.parent, top.parent.parent):
                for git_dir in (folder / ".git", folder):
                    root = repo.read_line(git_dir / repo.POINTER)
                    if root and target.parent.parent in roots.former_git_dirs(Fam(Path(root))):
                        return repo.real(git_dir)
            raise NotFound(
                f"The repo of {top} is no longer at {target.parent.parent}.",
                remedy="Run this in its new place.",
            )
    raise roots.NoFam("This folder is not in a repo that has a fam.", remedy="Run it in your project.")


def _fam(common_dir: Path, root: str | None) -> Fam:
    """The fam's own folder may have moved too, with the user's home."""
    pointed = roots.fam_of(Checkout(common_dir, common_dir, common_dir))
    assert pointed
    if pointed.root.is_dir():
        return pointed
    namesakes = (fam.root for fam in registry.known_fams() if fam.root.name == pointed.root.name)
    if (named := root or os.environ.get(roots.BY_VARIABLE) or next(namesakes, None)) is None:
        raise NotFound(
            f"This repo's fam was at {pointed.root}, which is not here.",
            remedy="If it has moved, name it: famtui --root DIR repair",
        )
    fam = roots.open_fam(named)
    if fam.manifest.root_set and not any(
        git.commit_at(common_dir, commit) for commit in fam.manifest.root_set
    ):
        raise Refused(f"The fam at {fam.root} is another project's.", remedy="Name this repo's.")
    return Fam(fam.root, found_by=roots.BY_POINTER)


def _main(fam: Fam, common_dir: Path, old_dirs: Sequence[Path]) -> Checkout:
    """The operator's. Where the repo is bare it is a linked worktree, which may be waiting for its link."""
    recorded = [Path(path) for path in fam.manifest.repo_paths]
    moved = [links.translated(path, old, common_dir) for old in old_dirs for path in recorded]
    for top in (*moved, *recorded, *(checkout.top for checkout in repo.worktrees(common_dir))):
        if (found := repo.checkout_at(top)) and found.common_dir == common_dir and not found.is_bare:
            return found
        if (target := links.leads_to(top)) and target.parent.parent in old_dirs:
            return Checkout(top, common_dir / "worktrees" / target.name, common_dir)
    raise NotFound("The project's own checkout was not found.", remedy="Run this in it.")


def _rehome(fam: Fam, main: Checkout, old_dirs: Sequence[Path]) -> list[Step]:
    def change(text: str) -> str:
        document = parse_toml(text)
        stores = [store for store in fam.manifest.object_stores if Path(store).parent not in old_dirs]
        paths = (
            links.translated(Path(path), old_dirs[0], main.common_dir) for path in fam.manifest.repo_paths
        )
        document["repo_paths"] = list(
            dict.fromkeys([*(str(path) for path in paths if path.is_dir()), str(main.top)])
        )
        document["object_stores"] = list(dict.fromkeys([*stores, str(main.object_stores[0])]))
        return tomlkit.dumps(document)

    path = fam.root / manifest.FILE
    return edit("the repo's new place", path, read_existing(path), change) if old_dirs else []


def _readopt(main: Checkout, top: Path, actor: str, undo: Undo) -> None:
    """Git has pruned its git dir. A new one is made for an empty folder, and then given to this one."""
    with scratch.folder() as folder:
        adding = ("worktree", "add", "--quiet", "--no-checkout", "--force")
        git.run(main.top, *adding, str(folder / top.name), repo.branch_of(actor))
        git_dir = links.leads_to(folder / top.name)
    assert git_dir
    undo.by(scratch.remove, git_dir)
    undo.write(git_dir / repo.ACTOR_FILE, f"{actor}\n".encode())
    git.run(main.top, "read-tree", f"--index-output={git_dir / 'index'}", repo.branch_of(actor))
    links.link(git_dir, top, undo)


def _unlinked(fam: Fam, main: Checkout, old_dirs: Sequence[Path], named: Sequence[Path]) -> Iterator[Step]:
    """For agents who had a worktree, of which the repo has only the branch left."""
    having = {*repo.registered_worktrees(main.common_dir), *registry.agent_worktrees(fam)}
    for actor in (actor for actor in fam.roster if actor not in having):
        places = (top for top in (*named, *links.nearby(main.top.parent)) if top.name == f"wt-{actor}")
        for top, target in ((top, links.leads_to(top)) for top in places):
            if target and target.parent.parent in (main.common_dir, *old_dirs):
                if not files.exists(main.common_dir / "worktrees" / target.name):
                    yield Step(
                        "update",
                        f"{actor}'s worktree again, with all that is in it",
                        top,
                        partial(_readopt, main, top, actor),
                    )
                break


def _is_a_copy(fam: Fam, common_dir: Path, old_dirs: Sequence[Path]) -> bool:
    """Its worktrees still belong to another of the fam's repos."""
    living = {Path(store).parent for store in fam.manifest.object_stores} - set(old_dirs)
    return any(
        (found := repo.checkout_at(top)) and found.common_dir in living
        for top in repo.linked(common_dir).values()
    )


def _check_not_mounted(common_dir: Path, old_dirs: Sequence[Path]) -> None:
    """A container may show the project at another path. Linux tells where on its disk each mount really is."""
    unescaped = partial(re.sub, r"\\(\d{3})", lambda code: chr(int(code[1], 8)))
    for line in os.fsdecode(_MOUNTS.read_bytes()).splitlines() if _MOUNTS.exists() else ():
        source, place = map(unescaped, line.split(" ")[3:5])
        if source not in ("/", place) and common_dir.is_relative_to(place):
            really = str(Path(source, common_dir.relative_to(place)))
            for old in (old for old in old_dirs if str(old).endswith(really)):
                raise Refused(
                    f"The project has not moved: {old.parent} is mounted here as {common_dir.parent}.",
                    remedy="Use famtui outside the container, or mount the project at its own path.",
                )


def _check_not_replaced(top: Path, common_dir: Path) -> None:
    git_dir = links.leads_to(top)
    other = repo.linked(common_dir).get(git_dir) if git_dir else None
    if other and other != top and links.leads_to(other) == git_dir:
        raise Refused(
            f"{other} has taken the place of {top}, and git can have only one of them.",
            remedy=f"To use this one, move {other} away and run this again.",
        )


def relinking(root: str | None, named: Sequence[Path], here: Path | None = None) -> Repair:
    """The first part: whatever was moved is tied together again."""
    if gate.is_agents():
        raise Refused(
            "This is for the human operator, and it was started by an agent.", remedy="Tell the operator."
        )
    here = here or roots.current_folder()
    common_dir = _common_dir(here)
    fam = _fam(common_dir, root)
    if refusal := fam.why_read_only():
        raise refusal
    old_dirs = roots.former_git_dirs(fam)
    if not (
        fam.has_member(Checkout(common_dir, common_dir, common_dir))
        or (old_dirs and not _is_a_copy(fam, common_dir, old_dirs))
    ):
        raise roots.not_a_member(fam, here)
    _check_not_mounted(common_dir, old_dirs)
    if strange := [top for top in named if not links.leads_to(top)]:
        raise Refused(f"{strange[0]} is not a worktree.", remedy="Name the folder that holds its .git file.")
    for top in named:
        _check_not_replaced(repo.real(top), common_dir)
    main, named = _main(fam, common_dir, old_dirs), [*map(repo.real, named), here, *here.parents]
    moved = (one for one in links.broken(main, old_dirs, named) if one.found)
    steps = [links.relink(one.git_dir, one.found) for one in moved if one.found]
    steps += _unlinked(fam, main, old_dirs, named)
    steps += _rehome(fam, main, old_dirs)  # last but one, since the others go by the old place that it holds
    if main.pointer() != fam.root and fam.found_by == roots.BY_POINTER:
        steps.append(founding.pointer_step(fam, main))
    fam.checkout = main
    return Repair(fam, main, steps)


def restoring(repair: Repair) -> list[Step]:
    """The second part, once the first is done: worktrees that are nowhere to be found are made again."""
    fam, main = repair.fam, repair.main
    broken, having = {one.actor: one for one in links.broken(main)}, registry.agent_worktrees(fam)
    lost = (actor for actor in fam.roster if actor not in having and registry.had_a_worktree(main, actor))
    return [worktrees.make(fam, main, actor, broken.get(actor))[1] for actor in lost]
