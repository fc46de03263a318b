"""One actor's mail beside the state of the queue, in the shape of botfam's `inbox`."""

from msgspec import Struct

from famstore.disk.codec import Json
from famstore.fam.handles import Fam
from famstore.mail import unread
from famstore.mail.message import Match, Message
from famstore.tasks import task


class Inbox(Struct, frozen=True):
    actor: str
    folders: dict[str, list[Message]]
    tasks: Json

    def as_json(self) -> Json:
        ids = {state: [message.id for message in messages] for state, messages in self.folders.items()}
        return {"actor": self.actor, **ids, "tasks": self.tasks}


def read_inbox(fam: Fam, actor: str, match: Match) -> Inbox:
    return Inbox(actor, unread.inbox(fam, actor, match), task.counts(fam))
