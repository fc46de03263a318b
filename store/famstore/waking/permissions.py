"""Tool calls that an agent's program refused, kept until the operator has seen them.

The same call by the same agent is one request, however often it is refused. Its folder is its state.
"""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Damaged
from famstore.fam import journal
from famstore.fam.handles import Agent, Fam
from famstore.fam.records import Time
from famstore.text import one_line
from famstore.waking.events import Called, Kind

OPEN, CLOSED = "open", "closed"


class Request(Struct, frozen=True):
    id: str
    actor: str
    kind: Kind
    tool: str
    command: str
    """The command, the file, or the arguments."""
    reason: str
    first_at: Time
    last_at: Time
    times: int = 1
    was_allowed: bool = False
    """The settings allowed it, and the program refused it all the same."""
    caveat: str = ""
    """What the operator should know before they allow a command of this program's."""

    @property
    def summary(self) -> str:
        return one_line(self.command if self.kind == "command" else f"{self.tool} {self.command}")


def home(fam: Fam) -> Path:
    return files.inside(fam.own, "permissions")


def folder(fam: Fam, state: str) -> Path:
    return files.inside(home(fam), state)


def path(fam: Fam, request_id: str, state: str = OPEN) -> Path:
    return folder(fam, state) / f"{request_id}.json"


def load(fam: Fam, name: str) -> Request | None:
    """An open request, or None if it has moved. Raises `Damaged`."""
    data = files.read(folder(fam, OPEN) / name)
    return (
        None
        if data is None
        else codec.shaped(codec.decode_object(data), Request, id=name.removesuffix(".json"))
    )


def _id(actor: str, call: Called) -> str:
    tool = call.kind if call.kind in ("command", "edit") else call.tool
    return sha256(codec.encode([actor, tool, call.subject])).hexdigest()[:32]


def refused(agent: Agent, call: Called, reason: str, was_allowed: bool = False, caveat: str = "") -> Request:
    fam, request_id, before = agent.writable(), _id(agent.name, call), None
    with suppress(Damaged):
        before = load(fam, f"{request_id}.json")
    now = fam.clock()
    first_at, times = (before.first_at, before.times + 1) if before else (now, 1)
    about = (call.kind, call.tool, call.subject[: codec.MAX_VALUE], one_line(reason, 400))
    request = Request(request_id, agent.name, *about, first_at, now, times, was_allowed, caveat)
    fam.write(path(fam, request_id), codec.encode(request, indent=2))
    journal.record(agent, "lack", "permission", request_id, summary=request.summary)
    return request


def succeeded(agent: Agent, call: Called) -> None:
    """The call has now gone through, so nobody need be asked about it."""
    fam, request_id = agent.fam, _id(agent.name, call)
    if files.exists(path(fam, request_id)):
        files.move(path(fam, request_id), path(fam, request_id, CLOSED))
