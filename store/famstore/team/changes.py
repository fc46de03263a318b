"""What each agent has changed, asked of git each time: committed since the merge base, staged, dirty and
untracked. Git runs with a timeout and takes no index lock. Where it fails, that is said, not skipped.
"""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from famstore.disk import process
from famstore.errors import Refused
from famstore.fam import registry, repo
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.text import one_line

TIMEOUT = 10.0


class Change(Struct, frozen=True):
    path: str
    how: str
    """committed, staged, dirty or untracked"""
    renamed_from: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.path, self.renamed_from) if self.renamed_from else (self.path,)


class Work(Struct, frozen=True):
    actor: str
    worktree: str
    branch: str = ""
    ahead: int = 0
    behind: int = 0
    changes: tuple[Change, ...] = ()
    problem: str = ""

    @property
    def paths(self) -> set[str]:
        return {name for change in self.changes for name in change.names}


def _git(top: Path, *arguments: str) -> str:
    # A file system monitor is a program that the repo names, and looking must not start one.
    return process.git(top, *arguments, timeout=TIMEOUT, settings=("core.fsmonitor=false",))


def _uncommitted(top: Path) -> Iterator[Change]:
    fields = iter(_git(top, "status", "--porcelain", "-z", "-uall", "--renames").split("\0")[:-1])
    for field in fields:
        code, path = field[:2], field[3:]
        old = next(fields) if "R" in code or "C" in code else None
        hows = (
            ["untracked"]
            if code == "??"
            else [h for h, c in zip(("staged", "dirty"), code, strict=True) if c != " "]
        )
        yield from (Change(path, how, old if "R" in code else None) for how in hows)


def _committed(top: Path, base: str) -> Iterator[Change]:
    fields = iter(_git(top, "diff", "--name-status", "-z", "-M", f"{base}...HEAD", "--").split("\0")[:-1])
    for code in fields:
        old = next(fields) if code[0] in "RC" else None
        yield Change(next(fields), "committed", old if code[0] == "R" else None)


def _work(actor: str, checkout: Checkout, base: str) -> Work:
    top, head = checkout.top, repo.read_line(checkout.git_dir / "HEAD")
    branch = head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else f"detached at {head[:8]}"
    try:
        behind, ahead = map(
            int, _git(top, "rev-list", "--left-right", "--count", f"{base}...HEAD", "--").split()
        )
        changes = (*(_committed(top, base) if ahead else ()), *_uncommitted(top))
    except Refused as refusal:
        return Work(actor, str(top), branch, problem=one_line(refusal.cause))
    return Work(actor, str(top), branch, ahead, behind, changes)


def survey(fam: Fam, checkouts: Sequence[Checkout] = ()) -> tuple[Work, ...]:
    """Each agent's worktree against the operator's checkout."""
    from concurrent.futures import ThreadPoolExecutor

    checkouts = checkouts or registry.checkouts(fam)
    if not (worktrees := registry.agent_worktrees(fam, checkouts)):
        return ()
    try:
        main = next((c for c in checkouts if c not in worktrees.values()), None)
        base = _git(main.top, "rev-parse", "HEAD") if main else "HEAD"
    except Refused as refusal:
        return tuple(
            Work(actor, str(c.top), problem=one_line(refusal.cause)) for actor, c in worktrees.items()
        )
    with ThreadPoolExecutor(4) as pool:
        return tuple(pool.map(lambda actor: _work(actor, worktrees[actor], base), sorted(worktrees)))


def severed(fam: Fam, checkouts: Sequence[Checkout]) -> Iterator[Work]:
    """Agents' worktrees whose folders are there, and no longer lead to their repo."""
    working = registry.agent_worktrees(fam, checkouts)
    for common_dir in dict.fromkeys(checkout.common_dir for checkout in checkouts):
        for actor, top in repo.registered_worktrees(common_dir).items():
            if actor in fam.roster and actor not in working and top.is_dir():
                said = process.try_git(top, "rev-parse", "--git-dir", timeout=TIMEOUT)
                problem = said.reason if said.code else "its .git does not lead to this repo"
                yield Work(actor, str(top), problem=one_line(problem))


class Holding(Struct, frozen=True):
    actor: str
    branch: str
    path: str
    renamed_from: str | None
    how: tuple[str, ...]


class WhoHas(Struct, frozen=True):
    path: str
    holders: tuple[Holding, ...]
    unchecked: dict[str, str]
    """Agents whose worktree could not be asked, and why."""


def _in_repo(fam: Fam, path: str, cwd: Path | None) -> str:
    """A path from the top of the repo. It may have been given from any checkout."""
    if not os.path.isabs(path) and (cwd is None or not repo.enclosing(cwd)):
        return os.path.normpath(path)
    whole = Path(os.path.normpath(os.path.join(cwd or "/", path)))
    whole = repo.real(whole) if whole.is_dir() else repo.real(whole.parent) / whole.name
    tops = [c.top for c in (*registry.checkouts(fam), fam.checkout) if c and whole.is_relative_to(c.top)]
    if not tops:
        raise Refused(f"{path} is outside the repo.", remedy="Give a path from the top of the repo.")
    return str(whole.relative_to(max(tops, key=lambda top: len(top.parts))))


def who_has(fam: Fam, path: str, cwd: Path | None = None) -> WhoHas:
    """Who has changed this file, under either name if it was renamed, or anything in this folder."""
    wanted = unicodedata.normalize("NFC", _in_repo(fam, path, cwd))

    def matches(name: str) -> bool:
        return wanted == "." or f"{unicodedata.normalize('NFC', name)}/".startswith(f"{wanted}/")

    holders, everyone = [], survey(fam)
    for work in everyone:
        renamed = {
            name for change in work.changes if any(map(matches, change.names)) for name in change.names
        }
        found: dict[str, list[Change]] = {}
        for change in (change for change in work.changes if change.path in renamed):
            found.setdefault(change.path, []).append(change)
        for name, changes in found.items():
            old = next((change.renamed_from for change in changes if change.renamed_from), None)
            holders.append(
                Holding(work.actor, work.branch, name, old, tuple(change.how for change in changes))
            )
    unchecked = {
        actor: "it has no worktree here" for actor in fam.agents() if actor not in {w.actor for w in everyone}
    }
    return WhoHas(wanted, tuple(holders), unchecked | {w.actor: w.problem for w in everyone if w.problem})
