"""The cell in which an agent's program runs: its worktree, its own home and login, and its doors."""

import os
import re
import shlex
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import confined, own_tools, scratch
from famstore.checkouts.scratch_checkout import ScratchCheckout
from famstore.errors import Refused
from famstore.execution import CarryOn, Job
from famstore.fam import registry, settings
from famstore.fam.handles import Agent, Fam
from famstore.loops import held_calls
from famstore.loops.broker import Broker
from famstore.loops.launch import Needs
from famstore.permissions.autonomy import MAIL
from famstore.sandbox import access, confining, git_dir, lacking, logins, private, probe
from famstore.sandbox.cell import Mount, readable
from famstore.sandbox.masks import secrets_in
from famstore.team.workplace import Workplace

_SYNC_EVERY = 0.25


def operators_commit(fam: Fam, folder: Path) -> ScratchCheckout | None:
    """A copy of it in that folder. None if they have no checkout, or no commit."""
    try:
        main = registry.operator_checkout(fam)
    except Refused:
        return None
    if not (head := git.commit_at(main.top, "HEAD")):
        return None
    made = ScratchCheckout(fam, main, folder, head)
    made.git("read-tree", "-u", "--reset", "HEAD")
    private.write(
        made.top / ".git", "config", os.fsencode(git.config_text(git_dir.harmless(made.config, head)))
    )
    return made


class ConfinedRun:
    """Making it may take as long as the checks, the first time. Raises `Refused` if the sandbox does not work."""

    def __init__(
        self, agent: Agent, place: Workplace, carry_on: CarryOn, *, only_reads: bool = False
    ) -> None:
        """One that `only_reads` has no worktree, and nobody is asked about a host for it."""
        fam, self._agent, self._top, self._only_reads = agent.fam, agent, place.top, only_reads
        self._folder, may_write = (
            private.of_agent(fam, agent.name),
            settings.load(fam).agent(agent.name).autonomy != MAIL,
        )
        self._cell = place.own and confined.of_agent(
            fam, place.own, agent.name, carry_on, may_write=may_write
        )
        probe.require(fam)
        self._box = (
            self._cell.box
            if self._cell
            else confining.Confinement(fam, place.top, self._folder, (), is_passing=False)
        )
        self.masks = self._box.masks

    @property
    def door(self) -> dict[str, str]:
        return self._box.door

    def _stand_in(self, held: ExitStack) -> Iterator[Mount]:
        """For an agent with no worktree: the operator's commit, read-only, where it works."""
        folder = held.enter_context(scratch.folder())
        if made := operators_commit(self._agent.fam, folder):
            yield from (Mount(self._top, made.top), *readable(*made.source.object_stores))
        else:
            yield Mount(self._top, folder)

    def _keep_login(self, login: logins.Login, held: ExitStack) -> None:
        keeper, is_over = logins.Keeper(login, self._folder, self.masks), threading.Event()

        def keep() -> None:
            while not is_over.wait(_SYNC_EVERY):
                with suppress(Refused):
                    keeper.sync()

        keeper.sync(is_running=False)
        (thread := threading.Thread(target=keep, name="login", daemon=True)).start()
        held.callback(keeper.sync, is_running=False)
        held.callback(thread.join)
        held.callback(is_over.set)
        self._box.gate.turns[login.host] = keeper.turn

    def _provide(self, needs: Needs, run: str) -> None:
        box, home = self._box, self._folder / private.HOME
        path = os.pathsep.join([box.cell.env.get("PATH", os.defpath), str(Path(sys.executable).parent)])
        # Some programs run commands in a login shell, which starts from the system's PATH.
        for name, data in {
            ".profile": os.fsencode(f"export PATH={shlex.quote(path)}; {own_tools.first(self._top)}\n"),
            **needs.copies,
        }.items():
            private.write(home, name, data)
        box.grant(*needs.mounts, *readable(*access.files_in(needs.command, box.cell.hidden)), env=needs.env)
        box.cell = replace(box.cell, env={**box.cell.env, "PATH": path})
        self.masks.add([*needs.secrets, *secrets_in(needs.env)])
        box.gate.hosts += needs.hosts
        box.gate.ask = lambda host: (
            not self._only_reads
            and not any(fnmatchcase(host, each) for each in needs.unasked)
            and held_calls.may_reach(self._agent, host, run)
        )

    @contextmanager
    def around(self, job: Job, needs: Needs, identity: Mapping[str, str], run: str = "") -> Iterator[Job]:
        """Gives the job to start in its place. `identity` is the environment of the commands that it passes out."""
        self._provide(needs, run)
        with ExitStack() as held:
            broker = Broker(self._top, identity, held.enter_context(self.masks.shared()))
            if needs.login:
                self._keep_login(needs.login, held)
            yield held.enter_context(
                self._cell.around(job, broker=broker)
                if self._cell
                else self._box.around(job, *self._stand_in(held), broker=broker)
            )

    def refusals(self, output: str) -> str:
        if not self._cell and re.search(lacking.READ_ONLY, output, re.I):
            return "It has no worktree, so it can edit nothing. `famtui init --worktrees` gives it one."
        return self._box.refusals(output)
