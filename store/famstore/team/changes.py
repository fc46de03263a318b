"""What each agent has changed, asked of git each time: committed beyond the trunk and the train, staged, dirty and
untracked. Git runs with a timeout and takes no index lock. Where it fails, that is said, not skipped.
"""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from famstore import git
from famstore.checkouts import lineage, placement, train
from famstore.checkouts import trunk as trunks
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import registry, repo, roots, settings
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.text import from_home, one_line, short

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
    remedy: str = ""
    head: str = ""
    loose: int = 0
    """Its commits that no proposal holds."""
    subject: str = ""
    """The id of the task or the proposal that famtui has set the worktree to."""

    @property
    def paths(self) -> set[str]:
        return {name for change in self.changes for name in change.names}

    @property
    def uncommitted(self) -> set[str]:
        return {one.path for one in self.changes if one.how != "committed"}


def _uncommitted(top: Path) -> Iterator[Change]:
    for code, path, was in git.status(top, "-uall", "--renames", timeout=TIMEOUT):
        marked = [how for how, letter in zip(("staged", "dirty"), code, strict=True) if letter != " "]
        hows = ["untracked"] if code == "??" else marked
        # A folder is listed whole only if it is a repo, such as a worktree that the agent's program made.
        yield from (Change(path, how, was if "R" in code else None) for how in hows if not path.endswith("/"))


def _committed(top: Path, trunk: str, is_behind: bool) -> Iterator[Change]:
    """Less what the trunk has too, as after a squash."""
    base = git.run(top, "merge-base", trunk, "HEAD") if is_behind else trunk
    differing = set(git.changed_paths(top, trunk, "HEAD")) if is_behind else None
    fields = iter(git.diff(top, base, "HEAD", "--name-status", "-z", timeout=TIMEOUT).split("\0")[:-1])
    for code in fields:
        old = next(fields) if code[0] in "RC" else None
        change = Change(next(fields), "committed", old if code[0] == "R" else None)
        yield from [change] if differing is None or differing.intersection(change.names) else []


def _heads(top: Path) -> dict[Path, tuple[str, str]]:
    """Each worktree's commit, and its branch or that it is detached."""
    heads = {}
    for entry in git.run(top, "worktree", "list", "--porcelain", timeout=TIMEOUT).split("\n\n"):
        facts = dict(line.partition(" ")[::2] for line in entry.splitlines())
        commit, branch = facts.get("HEAD", ""), facts.get("branch", "").removeprefix("refs/heads/")
        heads[repo.real(facts.get("worktree", ""))] = commit, branch or f"detached at {short(commit)}"
    return heads


def _work(fam: Fam, actor: str, own: repo.Checkout, trunk: str, head: tuple[str, str] | None) -> Work:
    top, placed = own.top, placement.read(own)
    try:
        made = placed.made_by_set_up
        uncommitted = tuple(
            one for one in _uncommitted(top) if made.get(one.path) != files.stamp(top / one.path)
        )
        commit, branch = head or (git.head(top), git.branch(top) or "detached")
        counting = ("rev-list", "--left-right", "--count", f"{trunk}...HEAD", "--")
        behind, ahead = (
            (0, 0) if commit == trunk else map(int, git.run(top, *counting, timeout=TIMEOUT).split())
        )
        state = train.read(fam)
        base, is_behind = (state.commit, True) if state.cars else (trunk, behind > 0)
        committed = tuple(_committed(top, base, is_behind)) if ahead and commit != placed.start else ()
        loose = len(lineage.loose_commits(fam, own, trunk_head=trunk)) if committed else 0
    except Refused as refusal:
        return _failed(actor, top, refusal)
    return Work(
        actor,
        str(top),
        branch,
        ahead,
        behind,
        committed + uncommitted,
        head=commit,
        loose=loose,
        subject=placed.subject,
    )


def _failed(actor: str, top: Path, refusal: Refused) -> Work:
    return Work(actor, str(top), problem=one_line(refusal.cause, 500), remedy=refusal.remedy)


def survey(fam: Fam, checkouts: Sequence[repo.Checkout] = ()) -> tuple[Work, ...]:
    """Each agent's worktree against the operator's checkout."""
    from concurrent.futures import ThreadPoolExecutor

    if not (worktrees := registry.agent_worktrees(fam, checkouts)):
        return ()
    try:
        main = registry.operator_checkout(fam).top
        heads = _heads(main)
        trunk = trunks.of(main)[1]
    except Refused as refusal:
        return tuple(_failed(actor, own.top, refusal) for actor, own in worktrees.items())

    def work_of(actor: str) -> Work:
        return _work(fam, actor, worktrees[actor], trunk, heads.get(worktrees[actor].top))

    with ThreadPoolExecutor(max(4, os.cpu_count() or 0)) as pool:
        return tuple(pool.map(work_of, sorted(worktrees)))


def unusable(fam: Fam, checkouts: Sequence[repo.Checkout]) -> Iterator[Work]:
    """What `survey` can't see: worktrees that are gone or cut off, and the operator's own checkout."""
    working = registry.agent_worktrees(fam, checkouts)
    if not checkouts and roots.former_git_dirs(fam) and files.exists(settings.path(fam)):  # init was run here
        yield _failed(OPERATOR, roots.former_git_dirs(fam)[0].parent, roots.moved(fam))
    elif checkouts and not working:
        try:
            git.commit_at(checkouts[0].top, "HEAD")
        except Refused as refusal:
            yield _failed(OPERATOR, checkouts[0].top, refusal)
    for common_dir in dict.fromkeys(checkout.common_dir for checkout in checkouts):
        for actor, top in repo.registered_worktrees(common_dir).items():
            if actor in fam.roster and actor not in working:
                said = git.attempt(top, "rev-parse", "--git-dir", timeout=TIMEOUT) if top.is_dir() else None
                cut_off = git.words_of(said) if said and said.code else "its .git does not lead to this repo"
                problem = cut_off if said else f"{from_home(top)} is gone"
                yield _failed(actor, top, Refused(problem, remedy="`famtui repair` mends that."))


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


def _nested(fam: Fam) -> Iterator[Work]:
    """The worktrees that agents' programs have made inside their own."""
    for own in registry.checkouts(fam):
        if (actor := own.actor(fam.roster)) and not own.owner(fam.roster):
            yield _work(fam, actor, own, trunks.of(registry.operator_checkout(fam).top)[1], None)


def who_has(fam: Fam, path: str, cwd: Path | None = None) -> WhoHas:
    """Who has changed this file, under either name if it was renamed, or anything in this folder."""
    wanted = unicodedata.normalize("NFC", _in_repo(fam, path, cwd))

    def matches(name: str) -> bool:
        return wanted == "." or f"{unicodedata.normalize('NFC', name)}/".startswith(f"{wanted}/")

    holders, everyone = [], survey(fam)
    for work in (*everyone, *_nested(fam)):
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
