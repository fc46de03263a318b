"""Notes, in one log. A note's tier is derived from what has happened to it, and is never stored."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from famstore.disk import codec
from famstore.disk.jsonl import Line
from famstore.errors import Refused
from famstore.fam import journal, records
from famstore.fam.folding import Folded, events_in, readable
from famstore.fam.handles import Fam, Writer
from famstore.fam.ledger import Ledger
from famstore.fam.names import OPERATOR
from famstore.text import headline, sanitise, short

TIERS = ("working", "episodic", "semantic", "procedural")
_RECALLS = (1, 5, 20)
LONGEST_LOCKED = 500


class Event(Struct, frozen=True, omit_defaults=True):
    event: Literal["added", "recalled", "helped", "failed", "retired"]
    ids: tuple[str, ...]
    actor: str
    ts: records.Time
    text: str = ""
    locked: bool = False
    source: str = ""
    """The decision that a note came from, or the task that cited it."""


def level(recalls: int, impact: int) -> int:
    """Use earns a tier. Each task that it helped moves it up one more, and each that failed with it down."""
    return min(max(sum(recalls >= needed for needed in _RECALLS) + impact, 0), len(TIERS) - 1)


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
        return level(self.recalls, self.impact)

    def as_json(self) -> codec.Json:
        return asdict(self) | {"tier": TIERS[self.level]}


def ledger(fam: Fam) -> Ledger[Event]:
    return Ledger(fam.own / "notes.jsonl", Event)


def _use(event: Event) -> tuple[int, int]:
    """What it adds to a note's recalls, and to its impact."""
    return event.event == "recalled", (event.event == "helped") - (event.event == "failed")


def fold(events: Iterable[Event]) -> dict[str, Note]:
    notes: dict[str, Note] = {}
    for e in events:
        if e.event == "added":
            notes |= {i: Note(i, e.actor, e.ts, e.text, e.locked, e.source) for i in e.ids if i not in notes}
        for note in (notes[i] for i in e.ids if i in notes):
            recalls, impact = _use(e)
            note.recalls, note.impact = note.recalls + recalls, note.impact + impact
            note.retired |= e.event == "retired"
    return notes


def every(fam: Fam) -> list[Note]:
    return [note for note in fold(ledger(fam).events()).values() if not note.retired]


def find(fam: Fam, reference: str) -> Note:
    found = fold(ledger(fam).mentioning(records.check_reference(reference, "note")))
    return records.by_prefix({i: note for i, note in found.items() if not note.retired}, reference, "note")


def is_in_the_log(fam: Fam, note_id: str, start: str) -> bool:
    """Someone may have taken it out, or changed its words, since it was indexed."""
    added = next(
        (e for e in ledger(fam).newest_first(note_id) if e.event == "added" and note_id in e.ids), None
    )
    return added is not None and sanitise(added.text).strip().startswith(start[:1000])


class Standing(Struct, frozen=True):
    """The log, less the text of the notes that are not locked."""

    locked: dict[str, Note] = {}
    recalls: dict[str, int] = {}
    impact: dict[str, int] = {}
    retired: frozenset[str] = frozenset()

    def level(self, note_id: str) -> int:
        return level(self.recalls.get(note_id, 0), self.impact.get(note_id, 0))

    def constraints(self) -> list[Note]:
        return [
            replace(note, recalls=self.recalls.get(i, 0), impact=self.impact.get(i, 0))
            for i, note in self.locked.items()
            if i not in self.retired
        ]


def _standing(before: Standing, lines: list[Line]) -> Standing:
    events, _ = events_in(lines, Event)
    locked = fold(e for e in events if e.locked)
    tallies = dict(before.recalls), dict(before.impact)
    for e in events:
        for tally, more in zip(tallies, _use(e), strict=True):
            tally.update({i: tally.get(i, 0) + more * e.ids.count(i) for i in e.ids if more})
    retired = before.retired.union(*(e.ids for e in events if e.event == "retired"))
    return Standing(before.locked | locked | before.locked, *tallies, retired)


def standing(fam: Fam) -> Standing:
    return readable(Folded(fam, ledger(fam).path, Standing, _standing), Standing())


class Soundness(Struct, frozen=True):
    damage: str = ""


def soundness(fam: Fam) -> Folded[Soundness]:
    def step(before: Soundness, lines: list[Line]) -> Soundness:
        return Soundness(before.damage or events_in(lines, Event)[1])

    return Folded(fam, ledger(fam).path, Soundness, step)


def add(writer: Writer, text: str, *, locked: bool = False, source: str = "") -> Note:
    fam = writer.writable()
    codec.check_text(text, "note", "Say what was learnt.")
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
    note_ids: Iterable[str],
    task: str = "",
) -> None:
    if ids := tuple(dict.fromkeys(note_ids)):
        ledger(writer.writable()).append(Event(what, ids, writer.name, writer.fam.clock(), source=task))


def retire(writer: Writer, reference: str) -> Note:
    """It stays in the log, and is no longer recalled or shown."""
    note = find(writer.fam, reference)
    if writer.name not in (note.author, OPERATOR):
        raise Refused(f"Only {note.author} or the operator can retire note {short(note.id)}.")
    record(writer, "retired", [note.id])
    note.retired = True
    return note
