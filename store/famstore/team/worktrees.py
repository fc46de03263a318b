"""A worktree and a branch for each agent. One that exists is reused as it is, and never reset.

New ones go in `<repo>.agents/` beside the repo, so two projects in one folder never collide. Whose worktree
it is, is kept in its private git dir, where no commit can pick it up.
"""

import os
from functools import partial
from pathlib import Path

from msgspec import Struct

from famstore import git
from famstore.checkouts import provision, scratch, submodules
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import registry, repo, settings
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout, branch_of
from famstore.sandbox import guarding
from famstore.team import links
from famstore.team.founding import Founding
from famstore.team.steps import Step, Undo, read_existing


class Workplace(Struct, frozen=True):
    """Where an agent works. It may not exist yet."""

    top: Path
    common_dir: Path
    planned_from: tuple[Path, str] | None = None
    """If it is still to be made: a checkout in which to ask git, and the commit that it will hold."""

    def is_tracked(self, path: str) -> bool:
        """Also if it lies behind a tracked link, or in a submodule."""
        names = [path, *map(str, Path(path).parents[:-1])]
        if self.planned_from:
            top, commit = self.planned_from
            found = git.fields(top, "ls-tree", "-r", "-z", "--name-only", commit, *git.literal(names[-1]))
        else:
            found = git.fields(self.top, "ls-files", "-z", *git.literal(names[-1]))
        return not set(names).isdisjoint(found)

    def read(self, path: str) -> bytes | None:
        return git.blob(*self.planned_from, path) if self.planned_from else read_existing(self.top / path)


def usual_place(main: Checkout, actor: str) -> Path:
    return main.top.with_name(f"{main.top.name}.agents") / f"wt-{actor}"


def _register(top: Path, actor: str, undo: Undo) -> None:
    if checkout := repo.checkout_at(top):
        undo.write(checkout.git_dir / repo.ACTOR_FILE, f"{actor}\n".encode())


def _finish(checkout: Checkout, actor: str, undo: Undo) -> None:
    """For one with no index. Git writes that last, and keeps a worktree locked until it is filled."""
    git_dir = checkout.git_dir
    files.remove(git_dir / "index.lock")
    if files.exists(git_dir / "locked") and not files.exists(git_dir / repo.ACTOR_FILE):
        git.run(checkout.top, "read-tree", "-u", "--reset", "HEAD", timeout=git.CHECKOUT_TIMEOUT)
        files.remove(git_dir / "locked")
    else:  # it has been worked in, and has only lost its index
        git.run(checkout.top, "read-tree", "HEAD")
    _register(checkout.top, actor, undo)


def _existing(founding: Founding, actor: str, *, by_branch: bool) -> tuple[Checkout | None, list[Step]]:
    main, roster = founding.main, tuple(agent.name for agent in founding.agents)
    here = repo.worktrees(main.common_dir)
    found = next((c for c in (*here, *registry.checkouts(founding.fam)) if c.owner(roster) == actor), None)
    if (
        not found
        and by_branch
        and (found := next((c for c in here if git.branch(c.top) == branch_of(actor)), None))
    ):
        if found == main or found.actor(roster):
            raise Refused(
                f"Branch {branch_of(actor)} is checked out in {found.top}, which is not {actor}'s.",
                remedy="Switch that checkout to another branch.",
            )
    elif found and found.top == usual_place(main, actor) and not files.exists(found.git_dir / "index"):
        return found, [
            Step("update", f"finishes {actor}'s worktree", found.top, partial(_finish, found, actor))
        ]
    if found and not found.owner(()) and (found.top == usual_place(main, actor) or not found.owner(roster)):
        return found, [
            Step("update", f"now {actor}'s worktree", found.top, partial(_register, found.top, actor))
        ]
    return found, []


def plan(founding: Founding, *, create: bool) -> tuple[dict[str, Workplace], list[Step]]:
    """Each agent's workplace. Without `create`, only those that have one."""
    main, places, steps = founding.main, {}, []
    broken = {one.actor: one for one in links.broken(main)} if create else {}
    for actor in (agent.name for agent in founding.agents):
        found, adopting = _existing(founding, actor, by_branch=create)
        steps += adopting
        if found:
            places[actor] = Workplace(found.top, found.common_dir)
        elif create:
            places[actor], step = make(founding.fam, main, actor, broken.get(actor))
            steps.append(step)
    wanted = provision.included(main.top) if places else []
    return places, [*steps, *(s for place in places.values() for s in _provision(founding, place, wanted))]


def _check_free(top: Path) -> None:
    # A lone .git file is what a git that was killed at once leaves.
    if files.exists(top) and (
        not top.is_dir() or set(files.listing(top)) - {".git"} or (top / ".git").is_dir()
    ):
        remedy = "Run `famtui repair`." if links.leads_to(top) else "Move it away."
        raise Refused(f"{top} exists, and is not a worktree of this repo.", remedy=remedy)


def make(fam: Fam, main: Checkout, actor: str, broken: links.Broken | None) -> tuple[Workplace, Step]:
    """`broken` is what the repo remembers of the agent's last one."""
    top, branch = usual_place(main, actor), branch_of(actor)
    if broken and broken.found:
        raise Refused(
            f"{actor}'s worktree at {broken.found} has lost its link.", remedy="Run `famtui repair`."
        )
    if broken and files.exists(broken.git_dir / "index") and not files.exists(broken.recorded / ".git"):
        if files.exists(broken.git_dir / "locked"):
            raise Refused(
                f"{actor}'s worktree at {broken.recorded} is locked, and not there.", remedy="Put it back."
            )
        _check_free(top := broken.recorded if broken.recorded.parent.is_dir() else top)
        last = git.run(main.top, "rev-parse", "--verify", f"worktrees/{broken.git_dir.name}/HEAD")
        return Workplace(top, main.common_dir, (main.top, last)), links.restore(broken.git_dir, top, actor)
    _check_free(top)
    branches = git.run(main.top, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/agent").split()
    if blocking := [name for name in branches if name == "agent" or name.startswith(f"{branch}/")]:
        raise Refused(
            f"Git can't have both {branch} and the branch {blocking[0]}.", remedy="Rename that branch."
        )
    kept = branch in branches
    commit = git.run(main.top, "rev-parse", f"refs/heads/{branch}" if kept else "HEAD")
    what = f"{actor}'s worktree, on {'the existing' if kept else 'a new'} branch {branch}"
    step = Step("create", what, top, partial(_add, fam, main, top, actor, None if kept else commit))
    return Workplace(top, main.common_dir, (main.top, commit)), step


def _privacy(top: Path) -> int:
    """The mode that lets in only those who can reach the operator's checkout."""
    mode = top.stat().st_mode & 0o777
    for folder in top.parents:
        passing = folder.stat().st_mode
        mode &= 0o700 | (0o070 if passing & 0o011 else 0) | (0o007 if passing & 0o001 else 0)
    return mode | 0o700


def _add(fam: Fam, main: Checkout, top: Path, actor: str, start: str | None, undo: Undo) -> None:
    branch, known = branch_of(actor), repo.linked(main.common_dir)

    def take_away() -> None:
        for git_dir, recorded in repo.linked(main.common_dir).items():
            if recorded == top and git_dir not in known:
                scratch.remove(git_dir)
        scratch.remove(top)

    undo.keep_folders(top)
    undo.keep_folders(main.common_dir / "worktrees" / top.name)
    if start:
        undo.by(git.run, main.top, "update-ref", "-d", f"refs/heads/{branch}", start)
    undo.by(take_away)
    files.remove(top / ".git")
    # Twice --force overrides only git's memory of a worktree that is gone: a living one was found before.
    adding = ("worktree", "add", "--quiet", "--force", "--force", *(("-b", branch) if start else ()))
    # An old branch has the agent's code, which filters and hooks may run. So it begins at the operator's.
    is_wary = not start and settings.load(fam).sandbox.enabled
    where = ("--detach", str(top), "HEAD") if is_wary else (str(top), start or branch)
    with files.explained("make", top):  # it gets the repo's files, and those that .worktreeinclude names
        top.mkdir(_privacy(main.top), parents=True, exist_ok=True)
    finished = git.attempt(main.top, *adding, *where, hooks=True, timeout=git.CHECKOUT_TIMEOUT)
    if finished.code:
        is_filled = (made := repo.checkout_at(top)) and files.exists(made.git_dir / "index")
        what = "The post-checkout hook failed in" if is_filled else "Git could not make"
        raise git.failure(f"{what} {actor}'s worktree", finished)
    if is_wary and (made := repo.checkout_at(top)):
        guarding.guard(fam, made, git.config(top), nests=False)
        switching = ("checkout", "--quiet", "--force", "--ignore-other-worktrees", branch, "--")
        git.run(top, *switching, timeout=git.CHECKOUT_TIMEOUT)
    _register(top, actor, undo)


_LATER = "later: "
"""Before a set-up command that `init` chose itself. Nobody has asked it to run that."""


def _provision(founding: Founding, place: Workplace, included: list[str]) -> list[Step]:
    """What the worktree lacks. The set-up command runs once, and again when it is changed."""
    fam, main, top, steps = founding.fam, founding.main.top, place.top, []
    setup, found = settings.load(fam).worktrees.setup.strip(), repo.checkout_at(top)

    def fill(undo: Undo) -> None:
        for path in submodules.empty(top):
            undo.by(os.mkdir, top / path)
            undo.by(scratch.remove, top / path)
        submodules.fill(top, [main, *(other.top for other in registry.checkouts(fam))], borrow=False)

    def copy(undo: Undo) -> None:
        for path in provision.lacking(top, included):
            undo.keep_folders(top / path)
            undo.by(files.remove, top / path)
            provision.copy(main, top, path)

    def set_up(undo: Undo) -> None:
        if found:
            undo.cannot(f"what the set-up command did in {top.name}")
        if made := repo.checkout_at(top):
            undo.keep(made.git_dir / repo.PLACEMENT_FILE)
            if failed := provision.set_up_worktree(fam, made, made.owner(fam.roster) or top.name):
                raise provision.setup_failure(failed)
            undo.write(made.git_dir / repo.SETUP_FILE, f"{setup}\n".encode())

    def put_off(undo: Undo) -> None:
        if made := repo.checkout_at(top):
            undo.write(made.git_dir / repo.SETUP_FILE, f"{_LATER}{founding.checks.setup}\n".encode())

    is_new = not found or not files.exists(found.git_dir / "index")
    unfilled = [] if is_new else [path for path in submodules.empty(top) if repo.checkout_at(main / path)]
    if unfilled or (
        is_new and Workplace(main, place.common_dir, place.planned_from).is_tracked(".gitmodules")
    ):
        steps.append(Step("update", "its submodules", top, fill))
    if included and (is_new or provision.lacking(top, included)):
        steps.append(Step("update", f"the files that {provision.INCLUDE} names", top, copy))
    if setup and (not found or repo.read_line(found.git_dir / repo.SETUP_FILE).removeprefix(_LATER) != setup):
        steps.append(Step("update", f"runs `{setup}`", top, set_up))
    if founding.checks.setup:
        steps.append(Step("update", "its loop will run the set-up before its first task", top, put_off))
    return steps
