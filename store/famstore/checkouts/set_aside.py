"""Work that was in an agent's worktree, and in no proposal, when famtui set the worktree to something else.

A ref holds all of it as one commit, whose parents are the commits. A record says whose it is, and what for. When
the work is taken up again the record goes, and the ref stays.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from famstore import git
from famstore.checkouts import confined, lineage, scratch, submodules, train
from famstore.checkouts.placement import Placement
from famstore.disk import codec, files
from famstore.fam import records, registry, repo
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.text import count, listed

REFS = f"{train.PINS}/aside"
_MOST_PATHS = 200


class Aside(Struct, frozen=True, kw_only=True):
    id: str
    actor: str
    at: Time
    placed: Placement
    """What the worktree was set to."""
    base: str
    """The commit before the first that no proposal holds."""
    head: str
    files: str
    """A commit on top of `head` with the uncommitted files; or `head`, if there are none."""
    commits: int
    uncommitted: int
    paths: tuple[str, ...]
    """The first of the uncommitted files."""
    under_way: str = ""
    """The git operation that was half done. `head` and `files` are from before it, and the ref has the rest."""

    @property
    def ref(self) -> str:
        return f"{REFS}/{self.id}"

    @property
    def summary(self) -> str:
        parts = ((self.commits, "commit"), (self.uncommitted, "uncommitted file"))
        return listed(count(*each) for each in parts if each[0]) or "staged changes"


class Contents(NamedTuple):
    """What is in a worktree."""

    head: str
    files: str
    aside: Aside | None = None
    """Its record, not yet kept, if any of it is in no proposal."""
    whole: str = ""
    """A commit that holds all of it."""


def folder(fam: Fam) -> Path:
    return files.inside(fam.own, "aside")


def load(fam: Fam, name: str) -> Aside | None:
    return codec.load(folder(fam) / name, Aside)


def every(fam: Fam) -> list[Aside]:
    """Oldest first."""
    return list(filter(None, (load(fam, name) for name in files.names(folder(fam)))))


def path(fam: Fam, aside: Aside) -> Path:
    return folder(fam) / records.file_name(aside.id)


def _repos_among(top: Path, found: Iterable[git.Uncommitted]) -> list[str]:
    """Git lists a folder whole only if it is a repo, or a worktree that the agent's program made."""
    return [one.path for one in found if one.path.endswith("/") and (top / one.path / ".git").is_dir()]


def _files_of_repo(top: Path, folder: str) -> Iterator[str]:
    for path in git.fields(top / folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"):
        yield from _files_of_repo(top, folder + path) if path.endswith("/") else [folder + path]


def uncommitted(top: Path, made_by_set_up: Mapping[str, str]) -> list[git.Uncommitted]:
    """Less what the set-up left and nobody has touched. A repo that was made there counts as its files."""
    listed = git.status(top, "-uall", "--no-renames", "--ignore-submodules=all", timeout=git.CHECKOUT_TIMEOUT)
    found = [one for one in listed if made_by_set_up.get(one.path) != files.stamp(top / one.path)]
    inner = (
        path
        for each in _repos_among(top, found)
        if each not in made_by_set_up
        for path in _files_of_repo(top, each)
    )
    return [
        *(one for one in found if not one.path.endswith("/")),
        *(git.Uncommitted("??", path, None) for path in inner),
    ]


def _tree(top: Path, commit: str, paths: Sequence[str], gitlinks: Mapping[str, str]) -> str:
    """That commit's, with these paths as they are on disk. The checkout's own index is left alone."""
    if not (paths or gitlinks):
        return git.tree_of(top, commit)
    there = {p for p in paths if (top / p).is_file() or (top / p).is_symlink() if repo.is_within(top, p)}
    entries = (
        (("--force-remove", "--stdin"), [each for each in paths if each not in there]),
        (("--add", "--replace", "--stdin"), sorted(there)),
        (
            ("--add", "--replace", "--index-info"),
            [f"{git.SUBMODULE} {at}\t{name}" for name, at in gitlinks.items()],
        ),
    )
    whole = (*git.WHOLE_INDEX, "core.safecrlf=false")
    with scratch.folder() as made:
        # A confined git can write only inside the worktree.
        env = {"GIT_INDEX_FILE": str(top / ".git/famtui-index" if git.is_guarded(top) else made / "index")}
        git.run(top, "read-tree", commit, settings=whole, env=env)
        for options, lines in (each for each in entries if each[1]):
            feed = "\0".join([*lines, ""])
            git.run(
                top,
                "update-index",
                "-z",
                *options,
                feed=feed,
                settings=whole,
                env=env,
                timeout=git.CHECKOUT_TIMEOUT,
            )
        return git.run(top, "write-tree", settings=whole, env=env)


def _submodules(top: Path) -> dict[str, str]:
    """For each that is filled, a commit of its own with all that is in it. A ref there keeps that."""
    staged = git.fields(top, "ls-files", "--stage", "-z") if files.exists(top / ".gitmodules") else []
    found = {}
    for name in (entry.partition("\t")[2] for entry in staged if entry.startswith(git.SUBMODULE)):
        if submodules.at(inner := top / name):
            head = git.head(inner)
            tree = _tree(inner, head, [one.path for one in uncommitted(inner, {})], _submodules(inner))
            found[name] = _on_top(inner, tree, head)
            git.run(inner, "update-ref", f"{train.PINS}/{found[name]}", found[name])
    return found


def _on_top(top: Path, tree: str, head: str) -> str:
    return (
        head if tree == git.tree_of(top, head) else git.scaffold(top, tree, head, message="Uncommitted files")
    )


def _new_in(top: Path, tree: str, others: Iterable[str]) -> set[str]:
    """The paths at which it differs from each of the others."""
    return set.intersection(*(set(git.changed_paths(top, other, tree)) for other in others))


def look(fam: Fam, own: repo.Checkout, actor: str, placed: Placement) -> Contents:
    inside = confined.left_by(fam, own, actor)
    top, head, operation = own.top, git.head(own.top), own.under_way() or inside.operation
    found = uncommitted(top, placed.made_by_set_up)
    tagged = git.index_tags(top).items()  # git status says nothing of these
    hidden = [path for path, tag in tagged if tag in "hsS" and os.path.lexists(top / path)]
    tree = _tree(top, head, [*(one.path for one in found), *hidden], _submodules(top))
    by_rebase = [each for name in repo.HELD_BY_A_REBASE if (each := repo.read_line(own.git_dir / name))]
    by_rebase += inside.by_rebase
    branches = filter(None, [git.branch_head(top, repo.branch_of(actor)), inside.branch_tip])
    tips = list(dict.fromkeys([head, *branches, *by_rebase]))
    commits = {each for tip in tips for each in lineage.loose_commits(fam, own, tip)}
    known = [head, *(each for each in placed.kept if git.commit_at(top, each))]
    new, with_files = _new_in(top, tree, known), _on_top(top, tree, head)
    # It has none while anything is unmerged.
    index = inside.staged or (git.attempt(top, "write-tree").out.strip() if found else "")
    staged = (
        [git.scaffold(top, index, head, message="Staged files")]
        if index and _new_in(top, index, [tree, *known])
        else []
    )
    if not (commits or new or staged):
        return Contents(head, with_files)
    if operation:
        head, agents = (by_rebase[0], ["??"]) if by_rebase else (head, ["??", " M", " D"])
        paths = [one.path for one in found if one.code in agents and one.path not in inside.not_the_agents]
        with_files = _on_top(top, _tree(top, head, paths, {}), head)
    first = lineage.loose_commits(fam, own, head)[-1:] if commits else []
    record = Aside(
        id=records.new_id(fam.clock()),
        actor=actor,
        at=fam.clock(),
        placed=replace(placed, kept=(), made_by_set_up={}),
        base=(first and git.commit_at(top, f"{first[0]}^")) or head,
        head=head,
        files=with_files,
        commits=len(commits),
        uncommitted=len(new),
        paths=tuple(sorted(new)[:_MOST_PATHS]),
        under_way=operation,
    )
    whole = git.scaffold(top, tree, *tips, with_files, *staged, message=f"Work of {actor} that was set aside")
    return Contents(head, with_files, record, whole)


def keep(fam: Fam, own: repo.Checkout, aside: Aside, whole: str) -> None:
    home = registry.operator_checkout(fam)
    if own.common_dir != home.common_dir:
        git.fetch(home.top, own.top, whole)
    git.run(home.top, "update-ref", aside.ref, whole)
    fam.write(path(fam, aside), codec.encode(aside))
