"""Who holds a reserved message, since when, and how often it has been delivered.

The record in `.famtui/held/` lasts from the first delivery to the ack. It describes a reservation and
never decides one, so it is not synced: without it the holder is a server, and the time is the file's ctime.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from famstore.disk import codec, files
from famstore.disk.locks import LockTable
from famstore.fam import presence
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.mail.message import Message, path_of

Holder = Literal["server", "loop", "cli"]


class Hold(Struct, frozen=True):
    holder: Holder = "server"
    at: Time = 0
    deliveries: int = 0
    limit: Time = 0
    """How long a loop's run may take."""


class Reservation(Struct, frozen=True):
    message: Message
    holder: Holder
    since: float
    deliveries: int
    limit: float
    holder_alive: bool | None
    """None when nothing can tell: a CLI call has no lasting process."""

    def is_stuck(self, now: float) -> bool:
        """A living loop ends its own run. By the wall clock that may be late, since a machine can sleep."""
        if self.holder_alive is False or (self.holder_alive and self.holder == "loop"):
            return not self.holder_alive
        return now - self.since > self.limit


def path(fam: Fam, message: Message) -> Path:
    return files.inside(fam.own, "held", message.mailbox, message.id)


def read(fam: Fam, message: Message) -> Hold:
    return codec.load(path(fam, message), Hold) or Hold()


def write(fam: Fam, message: Message, hold: Hold) -> None:
    fam.write(path(fam, message), codec.encode(hold), sync=False)


def reservation(fam: Fam, message: Message, stuck_after: float, table: LockTable) -> Reservation:
    hold = read(fam, message)
    since, deliveries = hold.at, hold.deliveries
    if not since:  # botfam reserved it, and keeps no record
        found = files.status(path_of(fam, message))
        since, deliveries = found.st_ctime if found else fam.clock(), deliveries + 1
    alive = None if hold.holder == "cli" else presence.is_seated(fam, message.mailbox, hold.holder, table)
    return Reservation(message, hold.holder, since, deliveries, hold.limit or stuck_after, alive)
