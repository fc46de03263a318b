"""Mail: every state of every mailbox. History is read newest first, only as far as it is scrolled."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, repeat

from famstore.mail.holds import Reservation
from famstore.mail.message import CUR, EXPIRED, NEW, PARKED, PROCESSING, STATE_WORDS, Message
from famstore.oversight.snapshot import Damage
from famstore.text import span
from famtui.console.content import ACCENT, DIM, PLAIN, STRONG, WARN, Cell, Column, Table
from famtui.console.views.view import AGE, ALL, Place, Scene, View, places_table, rows_of

Item = Message | Reservation | Damage
TONES = {NEW: ACCENT, PROCESSING: PLAIN, CUR: DIM, EXPIRED: WARN, PARKED: WARN}


def key_of(item: Item) -> str:
    if isinstance(item, Damage):
        return item.path
    message = item.message if isinstance(item, Reservation) else item
    return f"{message.id}@{message.mailbox}"


def cells(item: Item, now: float) -> Sequence[Cell]:
    if isinstance(item, Damage):
        return ("damaged", WARN), item.actor, (item.cause, DIM), (span(now - item.since), DIM)
    message = item.message if isinstance(item, Reservation) else item
    tone = {NEW: STRONG, CUR: DIM}.get(message.state, PLAIN)
    marks = "cc: " * message.is_cc + "↳ " * bool(message.in_reply_to)
    return (
        (STATE_WORDS[message.state], TONES[message.state]),
        (f"{message.sender} → {message.mailbox}", DIM if message.state == CUR else PLAIN),
        (marks + message.summary, tone),
        (span(now - message.ts), DIM),
    )


def columns(scene: Scene) -> Sequence[Column]:
    return Column(8), Column(min(2 * scene.name_column.width + 3, 16)), Column(), AGE


def places(scene: Scene) -> Table:
    mailboxes = scene.snapshot.mailboxes
    each = [Place(mailbox.actor, mailbox.actor, len(mailbox.unread), ACCENT) for mailbox in mailboxes]
    everything = Place(ALL, "All mail", sum(len(mailbox.unread) for mailbox in mailboxes), ACCENT)
    return places_table("Mailboxes", [everything, *each])


def history(scene: Scene, actors: Sequence[str], state: str, depth: int) -> tuple[list[Item], int]:
    """The newest `depth` messages in that state, and how many older ones there are."""
    folders = {actor: scene.observer.messages(actor, state) for actor in actors}
    names = {actor: scene.observer.history(records) for actor, records in folders.items()}
    newest = heapq.merge(*(zip(reversed(names[actor]), repeat(actor)) for actor in actors), reverse=True)
    wanted = Counter(actor for _, actor in islice(newest, depth))
    messages = [m for actor, number in wanted.items() for m in folders[actor].refresh(names[actor][-number:])]
    damage = [damage for actor in wanted for damage in scene.observer.damage_in(folders[actor], actor)]
    older = sum(map(len, names.values())) - wanted.total()
    return [*damage, *sorted(messages, key=lambda message: message.file_name, reverse=True)], older


def _live(scene: Scene, actors: Sequence[str]) -> Iterator[Item]:
    mailboxes = [mailbox for mailbox in scene.snapshot.mailboxes if mailbox.actor in actors]
    unread = (message for mailbox in mailboxes for message in mailbox.unread)
    yield from sorted(unread, key=lambda message: message.file_name, reverse=True)
    yield from (reservation for mailbox in mailboxes for reservation in mailbox.reservations)
    yield from (damage for damage in scene.snapshot.damage if damage.path.partition("/")[0] in actors)


def table(scene: Scene, place: str, depth: int) -> Table:
    actors = [mailbox.actor for mailbox in scene.snapshot.mailboxes if place in (ALL, mailbox.actor)]
    items, older = list(_live(scene, actors)), 0
    for state in (PARKED, EXPIRED, CUR):
        found, more = history(scene, actors, state, depth)
        items, older = items + found, older + more
    title = "All mail" if place == ALL else f"Mail to {place}"
    empty = "No mail yet. Messages appear here as they are sent: unread first, then reserved and acked."
    return Table(title, columns(scene), rows_of(items, key_of, cells), empty, older)


VIEW = View("Mail", "Mail", table, places)
