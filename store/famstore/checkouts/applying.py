"""Applies a change's own diff on top of another commit, in a side clone, with the repo's merge drivers."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from famstore import git
from famstore.checkouts import changelogs, placement
from famstore.checkouts.sideclone import SideClone
from famstore.checkouts.trials import Applied
from famstore.disk import files

_NO_UNION = ("merge.union.driver=git merge-file --marker-size=%L %A %O %B",)
_DRIVER = re.compile(r"merge\.(.*)\.driver$")
Stages = dict[str, list[str]]
"""A conflicting path's mode and object, by stage: 1 is the base, 2 is ours and 3 is the change."""


def _drivers_of(side: SideClone, paths: Sequence[str]) -> dict[str, str]:
    found = side.git("check-attr", "--stdin", "-z", "merge", feed="".join(f"{path}\0" for path in paths))
    fields = found.split("\0")
    return dict(zip(fields[:-1:3], fields[2::3], strict=True))


def _settled_changelog(side: SideClone, stages: Stages) -> str | None:
    """Its object."""
    if not {"2", "3"} <= stages.keys() or not all(mode == "100644" for mode, _ in stages.values()):
        return None
    names = []
    for stage in "213":
        text = git.attempt(side.top, "cat-file", "blob", stages[stage][1]).out if stage in stages else ""
        names.append(str(files.create(files.staging_name(side.folder), os.fsencode(text), sync=False)))
    merged = git.attempt(
        side.top, "merge-file", "-p", "--diff3", f"--marker-size={changelogs.MARKER_SIZE}", *names
    )
    whole = changelogs.settled(merged.out) if 0 <= merged.code < 128 else None
    return None if whole is None else side.git("hash-object", "-w", "--stdin", feed=whole)


def _settle(side: SideClone, unmerged: dict[str, Stages]) -> tuple[str, ...]:
    """Leave nothing unmerged in the index. Gives the paths that really conflict."""
    drivers, entries, conflicts, marked = _drivers_of(side, list(unmerged)), "", [], []
    for path, stages in unmerged.items():
        is_a_changelog = changelogs.is_one(path) or drivers[path] == "union"
        if blob := is_a_changelog and _settled_changelog(side, stages):
            entries += f"{stages['3'][0]} {blob}\t{path}\0"
            continue
        conflicts.append(path)
        if (last := stages[max(stages)])[0] == git.SUBMODULE:  # it has no file to hold markers
            entries += f"{' '.join(last)}\t{path}\0"
        else:
            marked.append(path)
    side.git("update-index", "-z", "--index-info", feed=entries)
    side.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed="\0".join([*marked, ""]))
    return tuple(conflicts)


def apply(side: SideClone, base: str, commit: str, onto: str) -> Applied:
    """The diff from `base` to `commit`, whatever history those have."""
    if base == onto:
        return Applied(git.tree_of(side.top, commit))
    side.take(onto)
    named = {match[1] for key, _ in side.config if (match := _DRIVER.match(key))}
    if named and named.intersection(_drivers_of(side, git.changed_paths(side.top, base, commit)).values()):
        side.prepare_for_programs()
    side.holds = ""
    squashed = git.scaffold(side.top, commit, base, message=placement.MARKED)
    picking = ("cherry-pick", "--no-commit", squashed)
    finished = git.attempt(side.top, *picking, settings=_NO_UNION, timeout=git.CHECKOUT_TIMEOUT)
    if not finished.code:
        side.holds = side.git("write-tree")
        return Applied(side.holds)
    unmerged = defaultdict[str, Stages](dict)
    for about, _, path in (
        each.partition("\t") for each in git.fields(side.top, "ls-files", "--unmerged", "-z")
    ):
        *entry, stage = about.split()
        unmerged[path][stage] = entry
    if not unmerged:
        raise git.failure("Git could not apply it", finished)
    conflicts = _settle(side, unmerged)
    return Applied(side.git("write-tree"), conflicts)
