"""Changes that were made for a task, and that no proposal held when it was completed.

What waits on it can't start.
"""

from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.checkouts import train
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import registry, repo
from famstore.fam.handles import Agent, Fam
from famstore.tasks.task import Task

UNCOMMITTED = "uncommitted"


def _folder(fam: Fam) -> Path:
    return files.inside(fam.own, "unproposed")


def _never_committed(top: Path, since: float) -> bool:
    """What is left beside a proposed commit, or from before the claim, is not the task's."""
    found = (files.status(top / each.path) for each in git.status(top, "-uall"))
    return any(not one or one.st_mtime >= since for one in found) and not git.run(
        top, "for-each-ref", "--points-at=HEAD", train.PROPOSED
    )


def note(agent: Agent, task: Task) -> None:
    fam, here = agent.fam, agent.fam.checkout
    with suppress(Refused):
        own = (
            here
            if here and here.owner(fam.roster) == agent.name
            else registry.agent_worktrees(fam).get(agent.name)
        )
        if own and (loose := train.loose_commits(fam, own.top, since=task.claimed_at)):
            fam.write(_folder(fam) / task.id, f"{agent.name} {loose[0]}".encode())
        elif own and _never_committed(own.top, task.claimed_at):
            fam.write(_folder(fam) / task.id, f"{agent.name} {UNCOMMITTED}".encode())


def of(fam: Fam, task_id: str) -> tuple[str, str] | None:
    """Whose they are, and the last of them."""
    actor, _, commit = repo.read_line(_folder(fam) / task_id).partition(" ")
    return (actor, commit) if commit.isalnum() else None


def by(fam: Fam, actor: str) -> list[str]:
    """The tasks' ids."""
    return [name for name in files.names(_folder(fam)) if (found := of(fam, name)) and found[0] == actor]


def forget(fam: Fam, task_id: str) -> None:
    files.remove(_folder(fam) / task_id)


def ids(fam: Fam) -> list[str]:
    return files.names(_folder(fam))
