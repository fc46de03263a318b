"""Mail across mailboxes: a conversation, and what became of the messages someone sent.

Both are read from the files, so they include what botfam wrote. A file's name holds its time, so nothing
older than the window is opened.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from famstore.disk import files
from famstore.disk.codec import Json
from famstore.disk.summaries import MANY
from famstore.errors import NotFound
from famstore.fam import cache, journal, records
from famstore.fam.handles import Fam
from famstore.fam.names import is_name
from famstore.mail import sending
from famstore.mail.message import NEW, STATE_WORDS, STATES, Message, current, folder, readable, show

WINDOW = 30 * 86400.0


Places = dict[str, tuple[str, str]]
"""A mailbox and a state for each file name."""


def _places(fam: Fam, since: float, states: Sequence[str] = STATES) -> Places:
    """One copy of each message from that time on."""
    first = records.first_name_at(since - 1)  # a name's time and the record's differ by rounding
    return {
        name: (actor, state)
        for actor in fam.mailboxes()
        for state in states
        for name in files.names(folder(fam, actor, state))
        if name >= first
    }


def _sent_by(fam: Fam, sender: str, places: Places) -> Places:
    """Those that may be. Among many, a summary says who sent each, so each is opened only once."""
    if len(places) < MANY:
        return places
    summary = cache.summary(fam, "senders", dict[str, str])
    known: dict[str, str] = summary.read() or {}
    if len(new := places.keys() - known.keys()) >= MANY // 4:
        known = {name: who for name, who in known.items() if name in places}
        known |= {one.file_name: one.sender for one in _newest_first(fam, {n: places[n] for n in new})}
        summary.write(known)
    return {name: place for name, place in places.items() if known.get(name, sender) == sender}


def _newest_first(fam: Fam, places: Places) -> Iterator[Message]:
    for name in sorted(places, reverse=True):
        actor, state = places[name]
        moved = (message for other in STATES for message in readable(fam, actor, other, [name]))
        if message := next(readable(fam, actor, state, [name]), None) or next(moved, None):
            yield message


def thread(fam: Fam, reference: str, *, window: float = WINDOW) -> list[Message]:
    """A message with all that it answers and all that answers those, oldest first."""
    named = root = show(fam, reference)
    since = min(fam.clock() - window, named.ts)
    members = {named.id: named}
    with suppress(NotFound):
        while root.in_reply_to and root.in_reply_to not in members:
            if (parent := show(fam, root.in_reply_to)).ts < since:
                break
            members[parent.id] = root = parent
    # If the start is out of reach, the other replies to it still belong here.
    start = since if root.in_reply_to else root.ts
    for message in reversed(list(_newest_first(fam, _places(fam, start)))):
        if message.in_reply_to and (
            message.in_reply_to in members or message.in_reply_to == root.in_reply_to
        ):
            members.setdefault(message.id, message)
    return sorted(members.values(), key=lambda message: (message.ts, message.file_name))


def conversations(messages: Iterable[Message]) -> list[list[Message]]:
    """These messages in threads, each oldest first, the thread with the latest message first."""
    roots: dict[str, str] = {}
    threads: dict[str, list[Message]] = {}
    for message in sorted(messages, key=lambda message: message.file_name):
        if message.id not in roots:
            roots[message.id] = roots.get(message.in_reply_to, message.in_reply_to) or message.id
            threads.setdefault(roots[message.id], []).append(message)
    return sorted(threads.values(), key=lambda thread: thread[-1].file_name, reverse=True)


class Delivery(Struct, frozen=True):
    """One recipient's copy. A time is None until it happens, or where botfam kept none."""

    actor: str
    cc: bool
    state: str
    reserved_at: float | None
    acked_at: float | None
    outcome: object


class Receipt(Struct, frozen=True):
    message: Message
    deliveries: tuple[Delivery, ...]

    def as_json(self) -> Json:
        message = self.message
        head = {"id": message.id, "from": message.sender, "type": message.type, "ts": message.ts}
        return head | {"summary": message.summary, "recipients": self.deliveries}


def states(fam: Fam, message: Message) -> dict[str, Message | None]:
    """Each recipient's copy as it is now."""
    actors = (*message.recipients, *message.cc) if message.recipients else (message.mailbox,)
    return {actor: current(fam, message, actor) if is_name(actor) else None for actor in actors}


def receipt(fam: Fam, message: Message) -> Receipt:
    times = {(event.whose, event.action): event.ts for event in journal.about(fam, message.id, message.ts)}
    deliveries = (
        Delivery(
            actor,
            cc=actor in message.cc,
            state=STATE_WORDS[copy.state] if copy else "missing",
            reserved_at=times.get((actor, "reserve")),
            acked_at=times.get((actor, "ack")),
            outcome=copy.outcome if copy else None,
        )
        for actor, copy in states(fam, message).items()
    )
    return Receipt(message, tuple(deliveries))


def sent(
    fam: Fam, actor: str, *, unread: bool = False, limit: int = 20, window: float = WINDOW
) -> list[Message]:
    """The actor's latest messages, newest first, less notices. With `unread`, those someone has yet to take."""
    found = []
    places = _sent_by(fam, actor, _places(fam, 0, [NEW])) if unread else _places(fam, fam.clock() - window)
    for message in _newest_first(fam, places):
        if message.sender == actor and not sending.is_notice(message):
            found.append(message)
            if len(found) == limit:
                break
    return found
