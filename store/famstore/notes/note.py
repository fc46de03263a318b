"""Notes, in one log. A note's tier is derived from what has happened to it, and is never stored."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import journal, records
from famstore.fam.handles import Fam, Writer
from famstore.fam.ledger import Ledger
from famstore.fam.names import OPERATOR
from famstore.fam.records import Time
from famstore.text import headline, short

TIERS = ("working", "episodic", "semantic", "procedural")
_RECALLS = (1, 5, 20)
LONGEST_LOCKED = 500


class Event(Struct, frozen=True, omit_defaults=True):
    event: Literal["added", "recalled", "helped", "failed", "retired"]
    ids: tuple[str, ...]
    actor: str
    ts: Time
    text: str = ""
    locked: bool = False
    source: str = ""
    """The decision that a note came from, or the task that cited it."""


class Note(Struct):
    id: str
    author: str
    ts: float
    text: str
    locked: bool
    source: str
    recalls: int = 0
    impact: int = 0
    retired: bool = False

    @property
    def level(self) -> int:
        """Use earns a tier. Each task that it helped moves it up one more, and each that failed with it down."""
        return min(max(sum(self.recalls >= needed for needed in _RECALLS) + self.impact, 0), len(TIERS) - 1)

    def as_json(self) -> Json:
        return asdict(self) | {"tier": TIERS[self.level]}


def ledger(fam: Fam) -> Ledger[Event]:
    return Ledger(fam.own / "notes.jsonl", Event)


def fold(events: Iterable[Event]) -> dict[str, Note]:
    notes: dict[str, Note] = {}
    for e in events:
        if e.event == "added":
            notes |= {i: Note(i, e.actor, e.ts, e.text, e.locked, e.source) for i in e.ids if i not in notes}
        for note in (notes[i] for i in e.ids if i in notes):
            note.recalls += e.event == "recalled"
            note.impact += (e.event == "helped") - (e.event == "failed")
            note.retired |= e.event == "retired"
    return notes


def every(fam: Fam) -> list[Note]:
    return [note for note in fold(ledger(fam).events()).values() if not note.retired]


def find(fam: Fam, reference: str) -> Note:
    return records.by_prefix({note.id: note for note in every(fam)}, reference, "note")


def add(writer: Writer, text: str, *, locked: bool = False, source: str = "") -> Note:
    fam = writer.writable()
    codec.check_value(text, "note")
    if not text.strip():
        raise Refused("The note is empty.", remedy="Say what was learnt.")
    if locked and len(text) > LONGEST_LOCKED:
        raise Refused(
            f"A locked note is longer than the limit of {LONGEST_LOCKED} characters.", remedy="Shorten it."
        )
    now = fam.clock()
    event = Event("added", (records.new_id(now),), writer.name, now, text, locked, source)
    ledger(fam).append(event)
    journal.record(writer, "note", "note", event.ids[0], summary=headline(text))
    return fold([event])[event.ids[0]]


def record(
    writer: Writer,
    what: Literal["recalled", "helped", "failed", "retired"],
    notes: Sequence[Note],
    task: str = "",
) -> None:
    if ids := tuple(dict.fromkeys(note.id for note in notes)):
        ledger(writer.writable()).append(Event(what, ids, writer.name, writer.fam.clock(), source=task))


def retire(writer: Writer, reference: str) -> Note:
    """It stays in the log, and is no longer recalled or shown."""
    note = find(writer.fam, reference)
    if writer.name not in (note.author, OPERATOR):
        raise Refused(f"Only {note.author} or the operator can retire note {short(note.id)}.")
    record(writer, "retired", [note])
    note.retired = True
    return note
