"""The fam at one moment, frozen. It holds the live work; history is read only when someone asks."""

from pathlib import Path

from msgspec import Struct

from famstore.fam.presence import Liveness
from famstore.fam.settings import Settings
from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.sessions.session import Session
from famstore.tasks.task import Task


class Damage(Struct, frozen=True):
    """Something in the store that can't be read, or is where it should not be."""

    path: str
    """From the fam's root."""
    cause: str
    since: float
    actor: str = ""
    line: int = 0
    """For a log, the first damaged line. The rest of the file is sound."""


class Mailbox(Struct, frozen=True):
    actor: str
    in_roster: bool
    liveness: Liveness
    unread: tuple[Message, ...]
    reservations: tuple[Reservation, ...]


class Snapshot(Struct, frozen=True, kw_only=True):
    root: Path
    name: str
    taken_at: float
    settings: Settings
    read_only: str
    """Why this famtui can't write here, if it can't."""
    mailboxes: tuple[Mailbox, ...]
    open_tasks: tuple[Task, ...]
    leases: tuple[Task, ...]
    sessions: tuple[Session, ...]
    """Those that are not archived."""
    archived: tuple[str, ...]
    damage: tuple[Damage, ...]

    @property
    def reservations(self) -> list[Reservation]:
        return [reservation for mailbox in self.mailboxes for reservation in mailbox.reservations]

    def mailbox(self, actor: str) -> Mailbox | None:
        return next((mailbox for mailbox in self.mailboxes if mailbox.actor == actor), None)
