"""Who is listening: an actor's MCP server and its wake loop each hold a lock while they live.

Liveness is the kernel's word on that lock, never a heartbeat, so a laptop that slept calls nobody gone.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from famstore.disk import files, locks
from famstore.errors import Refused
from famstore.fam import repo
from famstore.fam.handles import Agent, Fam, Writer

Role = Literal["server", "loop"]
Liveness = Literal["live", "asleep", "active", "gone", "unknown"]
_ACTIVE_FOR, _GIVES_WAY_WITHIN = 300.0, 5.0


def _lock(fam: Fam, actor: str, role: Role) -> Path:
    if role == "server":
        return files.inside(fam.root, actor, ".lock")
    return files.inside(fam.own, "presence", f"{actor}.loop.lock")


def _namespace_note(fam: Fam, actor: str, role: Role) -> Path:
    return files.inside(fam.own, "presence", f"{actor}.{role}")


def _remote_note(fam: Fam, actor: str) -> Path:
    return files.inside(fam.own, "presence", f"{actor}.remote")


def _cli_lock(fam: Fam, actor: str) -> Path:
    """Its time is that of the actor's last command."""
    return files.inside(fam.own, "presence", f"{actor}.cli.lock")


def run_lock(fam: Fam, actor: str) -> Path:
    """Its loop holds it during a run."""
    return files.inside(fam.own, "runs", "live", f"{actor}.lock")


def is_in_a_run(fam: Fam, actor: str) -> bool:
    return bool(locks.LockTable().is_held(run_lock(fam, actor)))


def is_remote(writer: Writer) -> bool:
    """Whether it is an agent on another machine, whose key starts famtui outside every checkout."""
    fam = writer.fam
    is_inside = fam.checkout and fam.has_member(fam.checkout)
    return isinstance(writer, Agent) and "SSH_CONNECTION" in os.environ and not is_inside


@contextmanager
def at_the_cli(fam: Fam, actor: str) -> Iterator[None]:
    """An agent with no server and no loop shows only in its commands."""
    path, is_looped = _cli_lock(fam, actor), files.exists(run_lock(fam, actor)) and is_in_a_run(fam, actor)
    with ExitStack() as held:
        with suppress(Refused, OSError):
            if not (is_looped or fam.why_read_only()):
                held.enter_context(locks.holding(path, shared=True))
                held.callback(_touch, fam, path)
        yield


def _touch(fam: Fam, path: Path) -> None:
    with suppress(OSError):
        os.utime(path, (fam.clock(), fam.clock()))


class Seat:
    """The right to be an actor's one server, or its one loop."""

    def __init__(self, agent: Agent, role: Role) -> None:
        self.agent = agent
        self.role: Role = role
        self.fd: int | None = None

    def take(self) -> bool:
        """True once this process has the seat. It can be tried again."""
        if self.fd is None:
            fam, name = self.agent.writable(), self.agent.name
            self.fd = locks.take(_lock(fam, name, self.role))
            if self.fd is not None:
                with suppress(Refused):
                    fam.write(
                        _namespace_note(fam, name, self.role), locks.pid_namespace().encode(), sync=False
                    )
                    if self.role == "server" and is_remote(self.agent):
                        import psutil

                        own = f"{os.getpid()} {psutil.Process().create_time()}"
                        fam.write(_remote_note(fam, name), own.encode(), sync=False)
        return self.fd is not None

    def keep(self) -> None:
        """If the fam's folder has been swapped for a copy, the seat is taken in that one."""
        found = files.status(_lock(self.agent.fam, self.agent.name, self.role))
        if self.fd is not None and not (found and os.path.samestat(found, os.fstat(self.fd))):
            former, self.fd = self.fd, None
            try:
                self.take()
            finally:
                if self.fd is None:
                    self.fd = former
                else:
                    locks.release(former)

    def take_over(self) -> bool:
        """A server whose SSH link was cut lives on until sshd notices. It gives way to its agent's next."""
        if self.take() or not is_remote(self.agent):
            return self.fd is not None
        import psutil

        with suppress(psutil.Error, ValueError):
            pid, began = repo.read_line(_remote_note(self.agent.fam, self.agent.name)).split()
            if (earlier := psutil.Process(int(pid))).create_time() == float(began):
                earlier.kill()
                deadline = time.monotonic() + _GIVES_WAY_WITHIN
                while not self.take() and time.monotonic() < deadline:
                    time.sleep(0.01)
        return self.fd is not None

    def leave(self) -> None:
        if self.fd is not None:
            with suppress(Refused):
                files.remove(_namespace_note(self.agent.fam, self.agent.name, self.role))
            locks.release(self.fd)
            self.fd = None


def is_seated(fam: Fam, actor: str, role: Role, table: locks.LockTable | None = None) -> bool | None:
    """None when the holder is in another PID namespace, where its lock can't be seen."""
    held = (table or locks.LockTable()).is_held(_lock(fam, actor, role))
    note = _namespace_note(fam, actor, role)
    if held is False and files.exists(note) and repo.read_line(note) not in ("", locks.pid_namespace()):
        return None
    return held


def seats(fam: Fam, actor: str, table: locks.LockTable) -> tuple[bool | None, bool | None]:
    """Whether its server is seated, and whether its loop is."""
    return is_seated(fam, actor, "server", table), is_seated(fam, actor, "loop", table)


def liveness(fam: Fam, actor: str, table: locks.LockTable) -> Liveness:
    server, loop = seats(fam, actor, table)
    if server:
        return "live"
    if loop:
        return "asleep"
    if (found := files.status(path := _cli_lock(fam, actor))) and (
        abs(fam.clock() - found.st_mtime) < _ACTIVE_FOR or table.is_held(path)
    ):
        return "active"
    return "unknown" if server is None or loop is None else "gone"
