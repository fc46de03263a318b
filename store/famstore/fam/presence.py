"""Who is listening: an actor's MCP server and its wake loop each hold a lock while they live.

Liveness is the kernel's word on that lock, never a heartbeat, so a laptop that slept calls nobody gone.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from famstore.disk import files, locks
from famstore.errors import Refused
from famstore.fam import repo
from famstore.fam.handles import Agent, Fam

Role = Literal["server", "loop"]
Liveness = Literal["live", "asleep", "gone", "unknown"]


def _lock(fam: Fam, actor: str, role: Role) -> Path:
    if role == "server":
        return files.inside(fam.root, actor, ".lock")
    return files.inside(fam.own, "presence", f"{actor}.loop.lock")


def _namespace_note(fam: Fam, actor: str, role: Role) -> Path:
    return files.inside(fam.own, "presence", f"{actor}.{role}")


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
        return self.fd is not None

    def leave(self) -> None:
        if self.fd is not None:
            with suppress(Refused):
                files.remove(_namespace_note(self.agent.fam, self.agent.name, self.role))
            locks.release(self.fd)
            self.fd = None


def is_seated(fam: Fam, actor: str, role: Role, table: locks.LockTable) -> bool | None:
    """None when the holder is in another PID namespace, where its lock can't be seen."""
    held = table.is_held(_lock(fam, actor, role))
    note = _namespace_note(fam, actor, role)
    if held is False and files.exists(note) and repo.read_line(note) not in ("", locks.pid_namespace()):
        return None
    return held


def seats(fam: Fam, actor: str, table: locks.LockTable) -> tuple[bool | None, bool | None]:
    """Whether its server is seated, and whether its loop is."""
    return is_seated(fam, actor, "server", table), is_seated(fam, actor, "loop", table)


def liveness(server: bool | None, loop: bool | None) -> Liveness:
    if server:
        return "live"
    if loop:
        return "asleep"
    return "unknown" if server is None or loop is None else "gone"
