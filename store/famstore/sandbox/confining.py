"""Runs jobs in a cell."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec, files
from famstore.execution import Job
from famstore.fam import settings
from famstore.fam.handles import Fam
from famstore.sandbox import access, bubblewrap, inside, lacking, packages, private, proxy, srt
from famstore.sandbox.cell import Cell, Mount, readable
from famstore.sandbox.doors import PROXY_PORT, Broker, Doors
from famstore.sandbox.masks import Masks


class Learned(Struct, frozen=True):
    """What the trunk's own set-up and checks have shown."""

    of: str = ""
    """The fingerprint of their settings."""
    trunk: str = ""
    asked: tuple[str, ...] = ()
    """The hosts that the package managers name."""
    reached: tuple[str, ...] = ()
    home: str = ""
    """The name of the folder with their warm caches."""


def learned_path(fam: Fam) -> Path:
    return private.of_fam(fam) / "learned.json"


def learned(fam: Fam) -> Learned:
    return codec.load(learned_path(fam), Learned) or Learned()


def warm_home(fam: Fam) -> Path | None:
    known = learned(fam)
    return home if known.home and (home := private.of_fam(fam) / known.home / private.HOME).is_dir() else None


def _copy(warm: Path, home: Path) -> None:
    """What can't be copied, such as a daemon's socket, is left out. It is only a cache."""
    private.make_everyones()
    files.make_folder(home.parent)
    ready = files.staging_name(home.parent)
    with files.explained("copy", warm), suppress(shutil.Error):
        shutil.copytree(warm, ready, symlinks=True)
    files.move(ready, home, sync=False)


def backend(chosen: settings.SandboxSettings) -> ModuleType:
    return srt if chosen.engine == "srt" or sys.platform == "darwin" else bubblewrap


class Confinement:
    """One checkout, with a folder for what is the cell's own. Any number of jobs can run in it, one at a time."""

    def __init__(
        self,
        fam: Fam,
        top: Path,
        folder: Path,
        mounts: Iterable[Mount],
        *,
        is_passing: bool,
        is_learning: bool = False,
    ) -> None:
        """Its home starts with the warm caches, and is thrown away if it `is_passing`.

        While it `is_learning` the code is the operator's, which starts cold and may reach any public host.
        """
        chosen, known, secret = settings.load(fam).sandbox, learned(fam), access.hidden(fam)
        self._backend, self.masks = backend(chosen), Masks(access.passed(chosen).values())
        self._chosen, whole = chosen, settings.load(fam)
        commands = (whole.worktrees.setup, *whole.commands)
        warm = warm_home(fam) if not is_learning else None
        if warm and not (is_passing and self._backend.can_lend()):
            if not files.exists(folder / private.HOME):
                _copy(warm, folder / private.HOME)
            warm = None
        private.make(folder)
        theirs = packages.settings()
        granted = access.named(chosen.read)
        for name, text in theirs.items():
            if not any((Path.home() / name).is_relative_to(each) for each in granted):
                private.write(folder / private.HOME, name, os.fsencode(text))
        self.cell = Cell(
            top=top,
            mounts=(
                *readable(*packages.certificates(theirs.values())),
                *access.mounts(chosen, secret),
                *readable(*access.linked_tools(commands, secret)),
                *mounts,
            ),
            hidden=secret,
            private=folder,
            lent_home=warm,
            env=packages.environment() | access.environment(chosen),
        )
        hosts = [
            *chosen.hosts,
            *packages.configured(),
            *known.asked,
            *[proxy.EVERY_PUBLIC_HOST] * is_learning,
        ]
        self.gate = proxy.Gate(hosts, known.reached)
        self.door: dict[str, str] = {}
        """The variable by which a `famtui` in the job under way reaches the fam."""

    def grant(self, *mounts: Mount, env: Mapping[str, str] = {}) -> None:
        self.cell = replace(self.cell, mounts=(*mounts, *self.cell.mounts), env={**env, **self.cell.env})

    @contextmanager
    def around(self, job: Job, *mounts: Mount, broker: Broker | None = None) -> Iterator[Job]:
        """Gives the job to start in its place."""
        self.gate.refused.clear()
        with Doors(self.gate, broker) as doors:
            url, local = f"http://127.0.0.1:{PROXY_PORT}", ",".join(proxy.LOOPBACK)
            env = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": local}
            env |= {name.lower(): value for name, value in env.items()} | {"NODE_USE_ENV_PROXY": "1"}
            self.door = {inside.DOOR: str(self._backend.door(doors.folder) / "door")} if broker else {}
            env |= self.door
            yield self._backend.job(
                replace(self.cell, env={**self.cell.env, **env}, mounts=(*self.cell.mounts, *mounts)),
                job,
                doors,
            )

    def refusals(self, output: str) -> str:
        """For a job that has failed: what it may have lacked, with the setting that would grant it."""
        return lacking.explain(output, self.cell, self._chosen, self.gate.refused)
