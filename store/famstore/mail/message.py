"""A message, the folders it moves through, and finding it again.

The folder a copy is in is its state. Copies sent to several people share an id and a file name.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from famstore.disk import files
from famstore.disk.codec import Json
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam import records
from famstore.fam.handles import Fam
from famstore.fam.names import is_name
from famstore.text import listed, short

NEW, PROCESSING, CUR, EXPIRED, PARKED = STATES = ("new", "processing", "cur", "expired", "parked")
STATE_WORDS = {NEW: "unread", PROCESSING: "reserved", CUR: "acked", EXPIRED: "expired", PARKED: "parked"}
NEWS = "news"
CALL = "call"
"""It asks an agent with no loop to take a task or a review. A loop drops it, and makes its own offers."""


class Message(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    sender: str = field(name="from")
    to: str = ""
    type: str = "message"
    payload: Json = {}
    ts: records.Time
    in_reply_to: str = ""
    expires_at: records.Time = 0
    outcome: Any = None
    recipients: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    forwarded_from: str = ""
    mailbox: str
    state: str
    file_name: str
    stored: Json
    """The record as it is on disk, unknown fields included."""
    quiet: str = ""
    """`NEWS` or `CALL`, for a notice that wakes nobody."""
    groups: tuple[str, ...] = ()
    """Those that its sender named."""

    @property
    def summary(self) -> str:
        return records.summary(self.payload) or f"({self.type})"

    @property
    def address(self) -> str:
        """How the operator names this one copy."""
        return f"{short(self.id)}@{self.mailbox}"

    @property
    def is_cc(self) -> bool:
        return self.mailbox in self.cc

    @property
    def wakes(self) -> bool:
        """A CC copy and news only go along with the next wake."""
        return not (self.quiet or self.mailbox in self.cc)

    def has_expired(self, now: float) -> bool:
        return 0 < self.expires_at <= now


class Match(Struct, frozen=True):
    """Which messages a receiver wants. An empty field matches everything."""

    type: str = ""
    sender: str = ""
    reply_to: str = ""
    """An id, or its first digits."""

    def accepts(self, message: Message) -> bool:
        return (
            self.type in ("", message.type)
            and self.sender in ("", message.sender)
            and message.in_reply_to.startswith(self.reply_to)
        )


ANY = Match()


def folder(fam: Fam, actor: str, state: str) -> Path:
    return files.inside(fam.root, actor, state)


def path_of(fam: Fam, message: Message, state: str = "") -> Path:
    return fam.root.joinpath(message.mailbox, state or message.state, message.file_name)


def load(fam: Fam, actor: str, state: str, name: str) -> Message | None:
    """None if the file has moved. Raises `Damaged`."""
    return records.load(f"{fam.root}/{actor}/{state}", name, Message, mailbox=actor, state=state)


def readable(fam: Fam, actor: str, state: str, names: Sequence[str] | None = None) -> Iterator[Message]:
    """A folder's messages, oldest first. Damaged files stay where they are, for the operator to see."""
    for name in files.names(folder(fam, actor, state)) if names is None else names:
        try:
            message = load(fam, actor, state, name)
        except Damaged:
            continue
        if message:
            yield message


def current(fam: Fam, message: Message, actor: str = "") -> Message | None:
    """That copy, or its twin in another mailbox, wherever it is now."""
    for state in STATES * 2:  # twice, since a release moves it against the direction of the search
        with suppress(Damaged):
            if found := load(fam, actor or message.mailbox, state, message.file_name):
                return found
    return None


def _search(fam: Fam, reference: str, actors: Sequence[str], states: Sequence[str]) -> list[Message]:
    return [
        message
        for actor in actors
        for state in states
        for message in readable(fam, actor, state, records.candidates(folder(fam, actor, state), reference))
        if message.id.startswith(reference)
    ]


def copies(fam: Fam, reference: str, actor: str | None = None) -> list[Message]:
    """Every copy of the message with this id or unique prefix, in one mailbox or in all."""
    reference = records.check_reference(reference, "message")
    actors = [actor] if actor else fam.mailboxes()
    found = []
    if actor and len(reference) >= 8:  # what is in hand is found without listing the history
        found = _search(fam, reference, actors, [PROCESSING])
    found = found or _search(fam, reference, actors, STATES) or _search(fam, reference, actors, STATES[:2])
    records.check_unique((message.id for message in found), reference, "message")
    return found


def _copies_at(fam: Fam, address: str) -> list[Message]:
    reference, _, actor = address.partition("@")
    found = copies(fam, reference, actor or None) if not actor or is_name(actor) else []
    if not found:
        where = f" in {actor}'s mailbox" if actor else ""
        raise NotFound(f"There is no message {reference}{where}.", remedy="Check the id.")
    return found


def show(fam: Fam, address: str, *, prefer: str | None = None) -> Message:
    """A message in any state, by `ID` or `ID@actor`. Of several copies, the one in `prefer`'s mailbox."""
    found = _copies_at(fam, address)
    return next((message for message in found if message.mailbox == prefer), found[0])


def one_copy(fam: Fam, address: str) -> Message:
    """The copy that `ID` or `ID@actor` names. An id that is in several mailboxes is refused."""
    found = _copies_at(fam, address)
    if len({message.mailbox for message in found}) > 1:
        raise Refused(
            f"Message {short(found[0].id)} is in several mailboxes.",
            remedy=f"Name one of {listed(message.address for message in found)}.",
        )
    return found[0]
