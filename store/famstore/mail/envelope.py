"""What a look at the fam needs to know of an unread message. A deep backlog then takes little time or memory."""

from collections.abc import Sequence

from msgspec import Struct

from famstore.disk import codec
from famstore.disk.packed import Packed
from famstore.fam import records
from famstore.fam.handles import Fam
from famstore.mail.message import NEW, Message


class Envelope(Struct, array_like=True, gc=False):
    mailbox: str
    file_name: str
    id: str
    sender: str
    ts: float
    expires_at: float
    wakes: bool
    asks: bool
    """It is a notice that asks for work on a task or a proposal."""
    contents: bytes
    opened: Message | None = None

    def open(self) -> Message:
        if self.opened is None:
            fields = codec.decode_object(self.contents)
            self.opened = records.shaped(fields, self.file_name, Message, mailbox=self.mailbox, state=NEW)
        return self.opened


Envelopes = Packed[Envelope, Message]


def messages_in(envelopes: Sequence[Envelope]) -> Envelopes:
    return Packed(envelopes, Envelope.open)


def load(fam: Fam, actor: str, name: str) -> Envelope | None:
    """None if the file has moved. Raises `Damaged`."""
    contents = records.contents(f"{fam.root}/{actor}/{NEW}", name)
    if contents is None:
        return None
    one = records.parsed(contents, name, Message, mailbox=actor, state=NEW)
    asks = one.type in ("task:notice", "proposal:notice") and one.payload.get("asks") is True
    return Envelope(actor, name, one.id, one.sender, one.ts, one.expires_at, one.wakes, asks, contents)
