"""Mail: every state of every mailbox. History is read newest first, only as far as it is scrolled."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice

from famstore.errors import Refused
from famstore.fam.names import OPERATOR
from famstore.mail import addressing, sending
from famstore.mail.holds import Reservation
from famstore.mail.message import CUR, EXPIRED, NEW, PARKED, PROCESSING, STATE_WORDS, Message
from famstore.oversight.findings.items import ALL, copy_key, record_of
from famstore.oversight.snapshot.state import Damage, Mailbox
from famstore.text import local, short, span
from famtui.console.content import Cell, Column, Detail, Part, Table, age, fact
from famtui.console.tones import ACCENT, DIM, PLAIN, STRONG, WARN
from famtui.console.views import conversations
from famtui.console.views.conversations import Sent, Thread
from famtui.console.views.parts import arranged, history_parts, outcome_parts, payload_parts
from famtui.console.views.view import AGE, Details, Place, Scene, View, places_table, rows_of

Item = Message | Reservation | Damage
_UNREAD_DEPTH = 10
THREADS, SENT_BY = "*threads", "*sent "
TONES = {NEW: ACCENT, PROCESSING: PLAIN, CUR: DIM, EXPIRED: WARN, PARKED: WARN}


def key_of(item: Item) -> str:
    return item.path if isinstance(item, Damage) else copy_key(record_of(item))


def cells(item: Item, now: float) -> Sequence[Cell]:
    if isinstance(item, Damage):
        return ("damaged", WARN), item.actor, (item.cause, DIM), age(now - item.since)
    message = item.message if isinstance(item, Reservation) else item
    tone = {NEW: STRONG, CUR: DIM}.get(message.state, PLAIN)
    marks = "cc: " * message.is_cc + "↳ " * bool(message.in_reply_to)
    return (
        (STATE_WORDS[message.state], TONES[message.state]),
        (f"{sending.origin(message)} → {message.mailbox}", DIM if message.state == CUR else PLAIN),
        (marks + message.summary, tone),
        age(now - message.ts),
    )


def columns(scene: Scene) -> Sequence[Column]:
    width = scene.name_column.width
    return Column(8), Column(min(max(width, len(OPERATOR)) + width + 3, 17)), Column(), AGE


def places(scene: Scene) -> Table:
    mailboxes = scene.snapshot.mailboxes
    each = [Place(mailbox.actor, mailbox.actor, len(mailbox.unread), ACCENT) for mailbox in mailboxes]
    everything = Place(ALL, "All mail", sum(len(mailbox.unread) for mailbox in mailboxes), ACCENT)
    groups = [Place(f"@{name}", f"@{name}") for name in addressing.group_names(scene.fam)]
    senders = (*(agent.actor for agent in scene.snapshot.agents), OPERATOR)
    sent = [Place(SENT_BY + name, f"by {'you' if name == OPERATOR else name}") for name in senders]
    return places_table("Mailboxes", [everything, *each, Place(THREADS, "Threads"), *groups, *sent])


def _newest_unread(mailboxes: Sequence[Mailbox], most: int) -> Iterator[Message]:
    each = (reversed(mailbox.envelopes) for mailbox in mailboxes)
    return (
        one.open() for one in islice(heapq.merge(*each, key=lambda one: one.file_name, reverse=True), most)
    )


def _every_state(scene: Scene, place: str, depth: int) -> tuple[list[Item], int]:
    """Unread first, then reserved, damaged and the rest. Under a flood of unread mail, only its top."""
    mailboxes = [mailbox for mailbox in scene.snapshot.mailboxes if place in (ALL, mailbox.actor)]
    actors, most = [mailbox.actor for mailbox in mailboxes], depth * _UNREAD_DEPTH
    items: list[Item] = list(_newest_unread(mailboxes, most))
    if older := sum(len(mailbox.unread) for mailbox in mailboxes) - len(items):
        return items, older
    items += (reservation for mailbox in mailboxes for reservation in mailbox.reservations)
    items += (damage for damage in scene.snapshot.damage if damage.path.partition("/")[0] in actors)
    for state in (PARKED, EXPIRED, CUR):
        found, more = scene.history.mail(actors, state, depth)
        if state == CUR and place == ALL:  # a notice that was read is no news; its mailbox still lists it
            found = [item for item in found if not (isinstance(item, Message) and sending.is_notice(item))]
        items, older = items + found, older + more
    return items, older


def latest(scene: Scene, depth: int) -> tuple[list[Message], int]:
    """The newest copies in any mailbox and state, and how many older ones there are."""
    mailboxes = scene.snapshot.mailboxes
    found = list(_newest_unread(mailboxes, depth))
    found += (reservation.message for reservation in scene.snapshot.reservations)
    total = sum(len(mailbox.unread) + len(mailbox.reservations) for mailbox in mailboxes)
    for state in (PARKED, EXPIRED, CUR):
        items, older = scene.history.mail([mailbox.actor for mailbox in mailboxes], state, depth)
        found += (item for item in items if isinstance(item, Message))
        total += len(items) + older
    return heapq.nlargest(depth, found, key=lambda message: message.file_name), max(total - depth, 0)


def _group_table(scene: Scene, place: str, depth: int) -> Table:
    try:
        members = addressing.group(scene.fam, place[1:])
    except Refused as refusal:
        return Table(place, empty=str(refusal))
    messages, older = latest(scene, depth * 5)
    to_all = [m for m in messages if place[1:] in m.groups]
    return conversations.sent_table(f"To {place}: {', '.join(members)}", to_all, older)


def table(scene: Scene, place: str, depth: int) -> Table:
    if place == THREADS:
        return conversations.thread_table(*latest(scene, depth * 5))
    if place.startswith(SENT_BY):
        (messages, older), sender = latest(scene, depth * 10), place.removeprefix(SENT_BY)
        theirs = [message for message in messages if message.sender == sender]
        return conversations.sent_table(f"Sent by {sender}", theirs, older)
    if place.startswith("@"):
        return _group_table(scene, place, depth)
    items, older = _every_state(scene, place, depth)
    title = "All mail" if place == ALL else f"Mail to {place}"
    empty = "No mail yet. Messages appear here as they are sent: unread first, then reserved and acked."
    return Table(title, columns(scene), rows_of(items, key_of, cells), empty, older)


def message_detail(item: Message | Reservation, scene: Scene, why: Part = ()) -> Detail:
    message = item if isinstance(item, Message) else item.message
    cc = f"  cc {', '.join(message.cc)}" if message.cc else ""
    to = ", ".join(message.recipients) or message.mailbox
    facts = [
        fact("From", (sending.origin(message), STRONG), (" to ", DIM), to, (cc, DIM)),
        fact("Sent", local(message.ts), (f"  {span(scene.now - message.ts)} ago", DIM)),
        fact(
            "State",
            (STATE_WORDS[message.state], TONES[message.state]),
            (f"  {message.type.replace(':', ' ')}" * (message.type != "message"), DIM),
        ),
    ]
    if message.in_reply_to:
        facts.append(fact("Answers", short(message.in_reply_to)))
    if isinstance(origin := message.stored.get("original_sender"), str):
        facts.append(fact("Origin", f"forwarded; first sent by {origin}"))
    if message.expires_at:
        facts.append(fact("Expires", local(message.expires_at)))
    parts = arranged(
        why, facts, payload_parts(message.payload, is_notice=sending.is_notice(message))
    ) + outcome_parts("Outcome", message.outcome)
    return Detail(f"{short(message.id)} · {message.summary}", parts + history_parts(item, scene))


_DETAILS: Details = {
    Message: message_detail,
    Thread: conversations.thread_detail,
    Sent: conversations.sent_detail,
}
VIEW = View("mail", "mail", table, _DETAILS, places, {Message: message_detail})
