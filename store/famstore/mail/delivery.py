"""Delivery, at least once: a receive reserves, an ack finishes, and anything else returns the message.

Each step is one rename, made under the mailbox's brief lock so that the record of who holds a message
changes with it. An ack moves first and rewrites after, so a loser never re-creates a file that the winner
moved.
"""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from famstore.disk import codec, files, locks
from famstore.errors import DiskFault, NotFound, Refused
from famstore.fam import journal, records
from famstore.fam.handles import Agent, Fam, Writer
from famstore.fam.presence import Seat
from famstore.mail import holds, outbox
from famstore.mail.message import (
    ANY,
    CUR,
    EXPIRED,
    NEW,
    PARKED,
    PROCESSING,
    STATE_WORDS,
    Match,
    Message,
    copies,
    current,
    path_of,
    readable,
)
from famstore.mail.unread import Unread, watched
from famstore.text import short

MAX_DELIVERIES = 5
_unread: WeakKeyDictionary[Writer, Unread] = WeakKeyDictionary()


def mailbox_lock(fam: Fam, actor: str) -> AbstractContextManager[None]:
    return locks.locked(fam.root / actor)


def move(fam: Fam, message: Message, state: str) -> Message | None:
    """The message in its new state, or None if another process moved it first."""
    moved = files.move(path_of(fam, message), path_of(fam, message, state))
    return replace(message, state=state) if moved else None


def log(writer: Writer, action: str, message: Message, **detail: object) -> None:
    journal.record(writer, action, "message", message.id, message.mailbox, message.summary, **detail)


def receive(writer: Writer, match: Match = ANY, *, timeout: float = 0) -> Message | None:
    """Reserve the oldest matching message, waiting up to `timeout` seconds for one. Ack it when done."""
    if timeout <= 0:
        return reserve(writer, match.accepts, "cli")
    from famstore.disk.watch import wait_for

    return wait_for(lambda: reserve(writer, match.accepts, "cli"), watched(writer.fam, writer.name), timeout)


def reserve(
    writer: Writer, wanted: Callable[[Message], bool], holder: holds.Holder, *, limit: float = 0
) -> Message | None:
    """Expired mail, and mail that was delivered too often, is moved aside on the way."""
    fam = writer.writable()
    outbox.finish(fam)
    with mailbox_lock(fam, writer.name):
        unread = _unread.get(writer) or _unread.setdefault(writer, Unread(fam, writer.name))
        now = fam.clock()
        for message in unread:
            expired = message.has_expired(now)
            if not (expired or wanted(message)) or not files.exists(path_of(fam, message)):
                continue
            deliveries = holds.read(fam, message).deliveries
            if expired or deliveries >= MAX_DELIVERIES:
                if move(fam, message, EXPIRED if expired else PARKED):
                    log(writer, "expire" if expired else "park", message)
                continue
            holds.write(fam, message, holds.Hold(holder, now, deliveries + 1, limit))
            if reserved := move(fam, message, PROCESSING):
                unread.took(message)
                log(writer, "reserve", message, holder=holder, delivery=deliveries + 1)
                return reserved
    return None


def _own(writer: Writer, reference: str) -> Message:
    fam = writer.writable()
    outbox.finish(fam)
    if found := copies(fam, reference.removesuffix(f"@{writer.name}"), writer.name):
        return found[0]
    raise NotFound(f"There is no message {reference} in {writer.name}'s mailbox.", remedy="Check the id.")


def _not_reserved(message: Message) -> Refused:
    remedy = "Receive it again first." if message.state == NEW else "Leave it."
    return Refused(
        f"Message {short(message.id)} is {STATE_WORDS[message.state]}, not reserved.", remedy=remedy
    )


def ack(writer: Writer, reference: str, outcome: object = None) -> Message:
    """Finish a reserved message. Repeating an ack is harmless, and keeps the first outcome."""
    fam = writer.fam
    codec.check_value(outcome, "outcome")
    with mailbox_lock(fam, writer.name):
        message = _own(writer, reference)
        if message.state == CUR and (outcome is None or message.outcome is not None):
            return message
        if message.state not in (PROCESSING, CUR):
            raise _not_reserved(message)
        if not (acked := retire(fam, message, outcome)):
            raise _not_reserved(current(fam, message) or replace(message, state=NEW))
    if message.state == PROCESSING:
        log(writer, "ack", message)
    return acked


def retire(fam: Fam, message: Message, outcome: object) -> Message | None:
    """Move to `cur/`. The rewrite is staged first, so a full disk refuses before anything has moved."""
    stored = records.changed(message.stored, {} if outcome is None else {"outcome": outcome})
    staging = nullcontext() if outcome is None else files.staged(fam.staging, records.rewritten(stored, {}))
    with staging as ready:
        acked = move(fam, message, CUR)
        if ready and acked:
            files.move(ready, path_of(fam, acked))
        elif ready:
            files.remove(ready)
    with suppress(DiskFault):
        files.remove(holds.path(fam, message))
    return acked and replace(acked, outcome=stored.get("outcome"), stored=stored)


def put_back(fam: Fam, message: Message, *, counted: bool = True, may_park: bool = True) -> Message | None:
    """Return a reserved message, under the mailbox's lock. Its delivery count is kept."""
    hold = holds.read(fam, message)
    deliveries = max(hold.deliveries + (0 if hold.at else 1) - (0 if counted else 1), 0)
    if not may_park:
        deliveries = min(deliveries, MAX_DELIVERIES - 1)  # or the next receive would park it unseen
    returned = move(fam, message, PARKED if deliveries >= MAX_DELIVERIES else NEW)
    if returned:
        with suppress(DiskFault):  # on a full disk the message still goes back
            holds.write(fam, message, holds.Hold(deliveries=deliveries))
    return returned


def nack(writer: Writer, reference: str, *, counted: bool = True) -> Message:
    """Hand a reserved message back. After its fifth delivery it is parked instead."""
    with mailbox_lock(writer.fam, writer.name):
        message = _own(writer, reference)
        returned = message.state == PROCESSING and put_back(writer.fam, message, counted=counted)
        if not returned:
            raise _not_reserved(current(writer.fam, message) or message)
        _unread.pop(writer, None)
    log(writer, "park" if returned.state == PARKED else "nack", message)
    return returned


def roll_back(agent: Agent, holder: holds.Holder) -> None:
    """Return what earlier holders of this kind left reserved. The caller has their seat, so they are gone."""
    with mailbox_lock(agent.writable(), agent.name):
        _roll_back(agent, holder)


def _roll_back(agent: Agent, holder: holds.Holder) -> None:
    fam = agent.writable()
    counted = holder != "loop"  # that a loop was killed says nothing against its mail
    for message in readable(fam, agent.name, PROCESSING):
        if holds.read(fam, message).holder == holder and (
            returned := put_back(fam, message, counted=counted)
        ):
            log(agent, "park" if returned.state == PARKED else "rollback", message)


class Receiver:
    """The receiving side of an actor's one MCP server."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.seat = Seat(agent, "server")
        self._rolled_back = False
        self._starting = threading.Lock()

    def receive(self, match: Match = ANY) -> Message | None:
        return self.take(match.accepts)

    def take(self, wanted: Callable[[Message], bool]) -> Message | None:
        """Reserve the oldest message that is wanted. Several threads may ask at once."""
        with self._starting:
            if not self.seat.take_over():
                raise Refused(
                    f"Another server is already receiving {self.agent.name}'s mail.",
                    remedy="Leave the mail to it. You can receive once it has stopped.",
                )
        if not self._rolled_back:
            with mailbox_lock(self.agent.fam, self.agent.name):
                if not self._rolled_back:
                    _roll_back(self.agent, "server")
                    self._rolled_back = True
        return reserve(self.agent, wanted, "server")
