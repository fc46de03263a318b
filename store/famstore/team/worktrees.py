"""A worktree and a branch for each agent. One that exists is reused as it is, and never reset.

New ones go in `<repo>.agents/` beside the repo, so two projects in one folder never collide. Whose worktree
it is, is kept in its private git dir, where no commit can pick it up.
"""

from functools import partial
from pathlib import Path

from msgspec import Struct

from famstore.disk import files, process
from famstore.errors import Refused
from famstore.fam import registry, repo
from famstore.fam.repo import Checkout, branch_of
from famstore.team.founding import Founding
from famstore.team.steps import Step, read_existing

_CHECKOUT_TIMEOUT = 600.0


class Workplace(Struct, frozen=True):
    """Where an agent works. It may not exist yet."""

    top: Path
    common_dir: Path
    planned_from: str = ""
    """If it is still to be made, the commit that it will hold."""

    def _git(self, *arguments: str, feed: str = "") -> process.Finished:
        return process.try_git(self.common_dir if self.planned_from else self.top, *arguments, feed=feed)

    def is_tracked(self, path: str) -> bool:
        if self.planned_from:
            return self._git("cat-file", "-e", f"{self.planned_from}:{path}").code == 0
        return self._git("ls-files", "--error-unmatch", "--", path).code == 0

    def read(self, path: str) -> bytes | None:
        if not self.planned_from:
            return read_existing(self.top / path)
        shown = self._git("cat-file", "--follow-symlinks", "--batch", feed=f"{self.planned_from}:{path}\n")
        head, _, body = shown.out.partition("\n")
        return body[:-1].encode(errors="surrogateescape") if " blob " in head else None


def _is_on(checkout: Checkout, branch: str) -> bool:
    return repo.read_line(checkout.git_dir / "HEAD") == f"ref: refs/heads/{branch}"


def _register(top: Path, actor: str) -> None:
    if checkout := repo.checkout_at(top):
        files.write(checkout.git_dir, checkout.git_dir / repo.ACTOR_FILE, f"{actor}\n".encode())


def plan(founding: Founding, *, create: bool) -> tuple[dict[str, Workplace], list[Step]]:
    """Each agent's workplace. Without `create`, only those that have one."""
    main, roster = founding.main, tuple(agent.name for agent in founding.agents)
    here = repo.worktrees(main.common_dir)
    places, steps = {}, []
    for actor in roster:
        found = next(
            (c for c in (*here, *registry.checkouts(founding.fam)) if c.actor(roster) == actor), None
        )
        if not found and create and (found := next((c for c in here if _is_on(c, branch_of(actor))), None)):
            if found == main or found.actor(roster):
                raise Refused(
                    f"Branch {branch_of(actor)} is checked out in {found.top}, which is not {actor}'s.",
                    remedy="Switch that checkout to another branch.",
                )
            steps.append(
                Step("update", f"now {actor}'s worktree", found.top, partial(_register, found.top, actor))
            )
        if found:
            places[actor] = Workplace(found.top, found.common_dir)
        elif create:
            places[actor], step = _new_worktree(main, actor)
            steps.append(step)
    return places, steps


def _new_worktree(main: Checkout, actor: str) -> tuple[Workplace, Step]:
    top, branch = main.top.with_name(f"{main.top.name}.agents") / f"wt-{actor}", branch_of(actor)
    if files.exists(top) and (not top.is_dir() or files.listing(top)):
        raise Refused(f"{top} exists, and is not a worktree of this repo.", remedy="Move it away.")
    branches = process.git(
        main.top, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/agent"
    ).split()
    if blocking := [name for name in branches if name == "agent" or name.startswith(f"{branch}/")]:
        raise Refused(
            f"Git can't have both {branch} and the branch {blocking[0]}.", remedy="Rename that branch."
        )
    kept = branch in branches
    commit = process.git(main.top, "rev-parse", f"refs/heads/{branch}" if kept else "HEAD")
    # --force only overrides git's memory of a worktree that was deleted: a living one was found above.
    arguments = ["--force", str(top), branch] if kept else ["--force", "-b", branch, str(top), commit]

    def add() -> None:
        process.git(main.top, "worktree", "add", "--quiet", *arguments, timeout=_CHECKOUT_TIMEOUT)
        _register(top, actor)

    what = f"{actor}'s worktree, on {'the existing' if kept else 'a new'} branch {branch}"
    return Workplace(top, main.common_dir, commit), Step("create", what, top, add)
