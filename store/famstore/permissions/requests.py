"""Requests: tool calls that an agent may not make alone.

The same call by the same agent is one request, however often it is made. Its folder is its state: `open` waits
for the operator, `answered` waits for the agent, and `closed` is done with. Each change is made under one brief
lock, so an answer is given once, and a grant is used once.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec, files, locks
from famstore.errors import Damaged
from famstore.fam import journal, records
from famstore.fam.handles import Agent, Fam
from famstore.mail import message
from famstore.runs.events import Called, Kind
from famstore.text import one_line, sanitise

OPEN, ANSWERED, CLOSED = FOLDERS = ("open", "answered", "closed")
ALLOWED, DENIED = "allowed", "denied"
_LONGEST = codec.MAX_VALUE


class Request(Struct, frozen=True):
    id: str
    actor: str
    kind: Kind
    tool: str
    command: str
    """The command, the file, or the arguments."""
    reason: str
    first_at: records.Time
    last_at: records.Time
    times: int = 1
    was_allowed: bool = False
    """The settings allowed it, and the program refused it all the same."""
    caveat: str = ""
    """What the operator should know before they allow it."""
    change: str = ""
    is_cut: bool = False
    run: str = ""
    """The last run that made the call."""
    answer: str = ""
    always: bool = False
    note: str = ""
    """The operator's reason for a denial."""
    notice: str = ""
    """The file name of the message that tells the agent the answer."""
    manner: str = ""
    """Where and how it would run, if that is not as usual. A grant holds only for the same."""
    folder: str = OPEN

    @property
    def summary(self) -> str:
        return one_line(
            self.command if self.kind in ("command", "host") else f"{self.tool} {self.command[:1000]}"
        )

    @property
    def whole(self) -> str:
        """All of the call, with nothing in it hidden."""
        command = sanitise(self.command.replace("\r", "\\x0d"))
        return "\n\n".join(
            filter(
                None,
                [f"{self.tool} {command}" if self.kind == "other" else command, self.manner, self.change],
            )
        )

    @property
    def call(self) -> str:
        """The same for requests that ask the same thing, whoever makes them."""
        return f"{self.tool if self.kind == 'other' else self.kind} {self.command} {self.manner}"

    @property
    def verb(self) -> str:
        return {"command": "run", "edit": "edit", "host": "reach"}.get(self.kind, "call")

    @property
    def state(self) -> str:
        return self.answer or self.folder

    def as_json(self, fam: Fam) -> codec.Json:
        names = (
            "id",
            "actor",
            "tool",
            "command",
            "state",
            "reason",
            "first_at",
            "last_at",
            "times",
            "always",
        )
        waits = self.folder == OPEN and is_awaited(fam, self.id, locks.LockTable())
        return {name: getattr(self, name) for name in names} | {"waiting": waits}


def home(fam: Fam) -> Path:
    return files.inside(fam.own, "permissions")


def folder(fam: Fam, state: str) -> Path:
    return files.inside(home(fam), state)


def path(fam: Fam, request_id: str, state: str = OPEN) -> Path:
    return folder(fam, state) / f"{request_id}.json"


def changing(fam: Fam) -> AbstractContextManager[None]:
    files.make_folder(home(fam))
    return locks.locked(home(fam))


def waiter_path(fam: Fam, request_id: str) -> Path:
    """Locked by a hook that is holding the call."""
    return home(fam) / "waiting" / request_id


def is_awaited(fam: Fam, request_id: str, table: locks.LockTable) -> bool:
    return bool(table.is_held(waiter_path(fam, request_id)))


def load(fam: Fam, name: str, state: str = OPEN) -> Request | None:
    """None if it has moved. Raises `Damaged`."""
    undecided = {"answer": ""} if state == OPEN else {}
    return codec.read(
        folder(fam, state) / name, Request, id=name.removesuffix(".json"), folder=state, **undecided
    )


def current(fam: Fam, request_id: str) -> Request | None:
    for state in FOLDERS:
        with suppress(Damaged):
            if found := load(fam, f"{request_id}.json", state):
                return found
    return None


def every(fam: Fam, *states: str) -> Iterator[Request]:
    for state in states:
        for name in files.names(folder(fam, state)):
            with suppress(Damaged):
                yield from filter(None, [load(fam, name, state)])


def find(fam: Fam, reference: str) -> Request:
    return records.by_prefix({one.id: one for one in every(fam, *reversed(FOLDERS))}, reference, "permission")


def id_of(actor: str, call: Called) -> str:
    tool = call.kind if call.kind in ("command", "edit") else call.tool
    return sha256(codec.encode([actor, tool, call.subject])).hexdigest()[:32]


def move(fam: Fam, request: Request, state: str) -> Request:
    """Under the lock. It is rewritten where it is, and then moved, so a crash leaves it in one folder."""
    fam.write(path(fam, request.id, request.folder), codec.encode(request, indent=2))
    if state != request.folder:
        files.move(path(fam, request.id, request.folder), path(fam, request.id, state))
    return replace(request, folder=state)


def _is_unread(fam: Fam, request: Request) -> bool:
    """Whether the agent has yet to be told the answer."""
    return not request.notice or files.exists(
        message.folder(fam, request.actor, message.NEW) / request.notice
    )


def open_one(
    agent: Agent,
    call: Called,
    reason: str,
    run: str,
    was_allowed: bool = False,
    caveat: str = "",
    manner: str = "",
) -> Request:
    """Under the lock."""
    fam, request_id, now = agent.writable(), id_of(agent.name, call), agent.fam.clock()
    before = current(fam, request_id)
    first_at, times = (before.first_at, before.times + 1) if before and before.folder == OPEN else (now, 1)
    about = (call.kind, call.tool, call.subject[:_LONGEST], one_line(reason, 400))
    request = Request(
        request_id,
        agent.name,
        *about,
        first_at,
        now,
        times,
        was_allowed,
        caveat,
        call.change[:_LONGEST],
        is_cut=len(call.subject) > _LONGEST,
        run=run,
        manner=manner,
        folder=before.folder if before else OPEN,
    )
    request = move(fam, request, OPEN)
    journal.record(agent, "lack", "permission", request_id, summary=request.summary)
    return request


def refused(
    agent: Agent, call: Called, reason: str, run: str = "", was_allowed: bool = False, caveat: str = ""
) -> Request:
    """For a refusal in a run's stream. It adds nothing if the run's hook has dealt with the call."""
    with changing(agent.fam):
        known = current(agent.fam, id_of(agent.name, call))
        is_dealt_with = (
            known and run and known.run == run and (known.folder, known.answer) != (CLOSED, ALLOWED)
        )
        if known and (is_dealt_with or (known.folder == ANSWERED and _is_unread(agent.fam, known))):
            return known
        return open_one(agent, call, reason, run, was_allowed, caveat)


def close(fam: Fam, request_id: str, *states: str) -> None:
    """If it is in one of these folders."""
    if any(files.exists(path(fam, request_id, state)) for state in states):
        with changing(fam):
            for state in states:
                files.move(path(fam, request_id, state), path(fam, request_id, CLOSED))


def lapse(fam: Fam, actor: str) -> None:
    """After a run that is done: the answers that the agent has been told of, and has left unused."""
    if files.listing(folder(fam, ANSWERED)):
        with changing(fam):
            for one in (
                one for one in every(fam, ANSWERED) if one.actor == actor and not _is_unread(fam, one)
            ):
                move(fam, one, CLOSED)


def granted(fam: Fam, actor: str) -> list[Request]:
    """What the agent may now do once."""
    return [one for one in every(fam, ANSWERED) if (one.actor, one.answer) == (actor, ALLOWED)]


def is_held_up(fam: Fam, actor: str) -> bool:
    return any(one.actor == actor for one in every(fam, OPEN, ANSWERED))
