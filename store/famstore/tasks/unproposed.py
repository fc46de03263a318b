"""Changes that were made for a task, and that no proposal held when it was completed.

What waits on it can't start.
"""

from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.checkouts import confined, lineage, placement, train
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import registry, repo
from famstore.fam.handles import Agent, Fam
from famstore.tasks.task import Task, proposals_path

UNCOMMITTED = "uncommitted"


def _folder(fam: Fam) -> Path:
    return files.inside(fam.own, "unproposed")


def path(fam: Fam, task_id: str) -> Path:
    return _folder(fam) / task_id


def _never_committed(fam: Fam, own: repo.Checkout, task: Task, since: float) -> bool:
    """What is left beside the task's own proposal, or from before it was begun, is not the task's."""
    made = placement.read(own).made_by_set_up
    names = (each.path for each in git.status(own.top, "-uall"))
    found = (files.status(own.top / name) for name in names if made.get(name) != files.stamp(own.top / name))
    return any(not one or one.st_mtime >= since for one in found) and not (
        files.exists(proposals_path(fam, task.id))
        and git.run(own.top, "for-each-ref", "--points-at=HEAD", train.PROPOSED)
    )


def _last_commit(fam: Fam, own: repo.Checkout, since: float) -> str:
    if not (loose := lineage.loose_commits(fam, own)):
        return ""
    made_at = int(git.run(own.top, "log", "--max-count=1", "--format=%ct", loose[0], "--"))
    return loose[0] if made_at >= int(since) - 1 else ""


def note(agent: Agent, task: Task) -> None:
    fam, here = agent.fam, agent.fam.checkout
    with suppress(Refused):
        own = (
            here
            if here and here.owner(fam.roster) == agent.name
            else registry.agent_worktrees(fam).get(agent.name)
        )
        if not own:
            return
        confined.catch_up(fam, own)
        since = 0 if placement.read(own).subject == task.id else task.claimed_at
        if last := _last_commit(fam, own, since) or UNCOMMITTED * _never_committed(fam, own, task, since):
            fam.write(path(fam, task.id), f"{agent.name} {last}".encode())


def of(fam: Fam, task_id: str) -> tuple[str, str] | None:
    """Whose they are, and the last of them."""
    actor, _, commit = repo.read_line(path(fam, task_id)).partition(" ")
    return (actor, commit) if commit.isalnum() else None


def by(fam: Fam, actor: str) -> list[str]:
    """The tasks' ids."""
    return [name for name in files.names(_folder(fam)) if (found := of(fam, name)) and found[0] == actor]


def forget(fam: Fam, task_id: str) -> None:
    files.remove(path(fam, task_id))


def ids(fam: Fam) -> list[str]:
    return files.names(_folder(fam))
