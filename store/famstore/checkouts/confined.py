"""Runs commands in one checkout: in the sandbox with a git dir of their own, or as they are if that is off."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from famstore.execution import CarryOn, Job
from famstore.fam import journal, repo, settings
from famstore.fam.handles import Fam
from famstore.programs import BROKERED

if TYPE_CHECKING:  # the sandbox is slow to import, and most commands start nothing
    from famstore.sandbox.cell import Mount
    from famstore.sandbox.doors import Broker
    from famstore.sandbox.git_dir import GitDir, Left

_PROGRAMS_SETTINGS = (
    *(".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".gemini/settings.json"),
    *(".codex/config.toml", ".codex/hooks.json", ".codex/rules"),
    *(".qwen/settings.json", "opencode.json", "opencode.jsonc"),
)
"""They say what a run may do, so it can't change them."""


class Confined:
    def __init__(
        self,
        fam: Fam,
        own: repo.Checkout,
        folder: Path,
        carry_on: CarryOn,
        *,
        is_an_agents: bool = False,
        may_write: bool = True,
        is_learning: bool = False,
    ) -> None:
        """`folder` has what is the cell's own. Raises `Refused` if the sandbox does not work."""
        from famstore.checkouts import warming
        from famstore.sandbox import cell, confining, git_dir, probe

        probe.require(fam)
        if not is_learning:
            warming.see_to(fam, carry_on)
        mounts, self._guarded = (
            [cell.Mount(own.top, own.top, may_write)],
            [own.top / name for name in _PROGRAMS_SETTINGS if is_an_agents],
        )
        self.box = confining.Confinement(
            fam, own.top, folder, mounts, is_passing=not is_an_agents, is_learning=is_learning
        )
        self.git_dir, self._collects = git_dir.GitDir(fam, own, folder), is_an_agents and may_write
        self._fam = fam
        self._collect()  # what the run of a killed loop had committed

    def show(self, *paths: Path) -> None:
        from famstore.sandbox import cell

        self.box.grant(*cell.readable(*paths))

    @contextmanager
    def around(self, job: Job, *mounts: "Mount", broker: "Broker | None" = None) -> Iterator[Job]:
        """Gives the job to start in its place."""
        from famstore.sandbox import cell

        self.git_dir.hand_over(keeps_commits=self._collects)
        guarded = [path for path in self._guarded if path.exists() and repo.real(path) == path]
        # A folder that is mounted can't be renamed.
        mounts += (
            *(cell.Mount(each, each, self._collects) for each in {path.parent for path in guarded}),
            *cell.readable(*guarded),
        )
        try:
            with self.box.around(job, *self.git_dir.mounts(), *mounts, broker=broker) as confined:
                yield confined
        finally:
            self._collect()

    def _collect(self) -> None:
        with journal.guarded(self._fam, "worktree"):  # its files are there all the same, and are set aside
            if self._collects:
                self.git_dir.collect()


def of_agent(
    fam: Fam, own: repo.Checkout, actor: str, carry_on: CarryOn, *, may_write: bool = True
) -> Confined | None:
    """None with the sandbox off."""
    if not settings.load(fam).sandbox.enabled:
        return None
    from famstore.sandbox import private

    return Confined(fam, own, private.of_agent(fam, actor), carry_on, is_an_agents=True, may_write=may_write)


def left_by(fam: Fam, own: repo.Checkout, actor: str) -> "Left":
    """What the agent's runs have left in its private git dir. Any commit in it is brought out."""
    from famstore.sandbox import git_dir, private

    return git_dir.GitDir(fam, own, private.of_agent(fam, actor)).left(repo.branch_of(actor))


def catch_up(fam: Fam, own: repo.Checkout) -> "GitDir | None":
    """For a command that a run has passed out of its cell: bring out what it has committed so far."""
    if BROKERED not in os.environ or not (actor := own.owner(fam.roster)):
        return None
    from famstore.sandbox import git_dir, private

    inside = git_dir.GitDir(fam, own, private.of_agent(fam, actor))
    if settings.load(fam).agent(actor).autonomy != "mail":
        inside.collect()
    return inside
