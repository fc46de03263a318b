"""A session's log: its entries, and what kind each is. In a long one, the older entries are kept packed."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from famstore.disk import codec
from famstore.disk.jsonl import Line
from famstore.disk.packed import Packed
from famstore.errors import Damaged
from famstore.fam.records import Time, in_seconds

NOTE, DECISION, CLOSEOUT = KINDS = ("note", "decision", "closeout")
_UNPACKED = 500
_CLOSEOUT = re.compile(r"\s*+[^\n]{0,2000}?(?<![A-Za-z0-9])CLOSEOUT(?![A-Za-z0-9])")
_VERDICT = re.compile(
    r"^ {0,3}#{1,6} [^\w\n]{0,9}CONSENSUS\b.*"
    r"|^[ \t>*_#+-]{0,12}(?:Verdict|VERDICT)[*_: ]{1,9}(?:APPROVED|ACCEPTED|REJECTED)\b.*",
    re.M,
)


class Handoff(Struct, frozen=True):
    task: str = ""
    context: str = ""
    deliverable: str = ""


class Entry(Struct, frozen=True, kw_only=True, gc=False):
    id: str = ""
    actor: str
    ts: Time
    body: str = ""
    handoff: Handoff | None = None
    kind: str
    stored: codec.Json
    """The record as it is on disk, unknown fields included."""


class DamagedLine(Struct, frozen=True):
    line: int
    cause: str


def verdict_in(body: str) -> str:
    """The line with which an entry that has no kind marks itself as a decision, as botfam's agents do."""
    found = ("CONSENSUS" in body or "erdict" in body or "VERDICT" in body) and _VERDICT.search(body)
    return found[0] if found else ""


def kind_of(fields: codec.Json) -> str:
    if isinstance(kind := fields.get("kind"), str) and kind:
        return kind
    if not isinstance(body := fields.get("body"), str):
        return NOTE
    if "CLOSEOUT" in body and _CLOSEOUT.match(body):
        return CLOSEOUT
    return DECISION if verdict_in(body) else NOTE


def as_entry(fields: codec.Json) -> Entry:
    return codec.shaped(in_seconds(fields), Entry, kind=kind_of(fields), stored=fields)


def _unpacked(entry: Raw | Entry) -> Entry:
    return entry if isinstance(entry, Entry) else as_entry(msgspec.msgpack.decode(entry))


class Log(Struct, frozen=True):
    older: tuple[Raw, ...] = ()
    older_until: float = 0
    """The latest time among them."""
    newer: tuple[Entry, ...] = ()
    damaged: tuple[tuple[int, DamagedLine], ...] = ()
    """Each with the number of entries before it."""
    closeouts: tuple[int, ...] = ()
    """Their indexes."""
    handoffs: tuple[int, ...] = ()
    """The indexes of those after which nobody else wrote."""
    authors: frozenset[str] = frozenset()

    def entries(self) -> Sequence[Entry]:
        return Packed[Raw | Entry, Entry]((*self.older, *self.newer), _unpacked) if self.older else self.newer

    def items(self) -> Sequence[Entry | DamagedLine]:
        """In order, where a damaged line keeps its place."""
        items: list[Raw | Entry | DamagedLine] = [*self.older, *self.newer]
        for index, line in reversed(self.damaged):
            items.insert(index, line)
        return Packed(items, lambda item: item if isinstance(item, DamagedLine) else _unpacked(item))

    def since(self, ts: float) -> list[Entry]:
        return [
            entry for entry in (self.newer if ts >= self.older_until else self.entries()) if entry.ts > ts
        ]


def longer(log: Log, lines: list[Line]) -> Log:
    newer, damaged, closeouts = list(log.newer), list(log.damaged), list(log.closeouts)
    handoffs = log.handoffs
    for number, fields in lines:
        index = len(log.older) + len(newer)
        try:
            if isinstance(fields, Damaged):
                raise fields
            entry = as_entry(fields)
            closeouts += [index] * (entry.kind == CLOSEOUT)
            handoffs = handoffs if newer and newer[-1].actor == entry.actor else ()
            handoffs += (index,) * bool(entry.handoff)
            newer.append(entry)
        except Damaged as damage:
            damaged.append((index, DamagedLine(number, damage.cause)))
    older, until, authors = log.older, log.older_until, log.authors.union(entry.actor for entry in newer)
    with suppress(ValueError, OverflowError):  # another writer's entry may hold what MessagePack can't
        if len(going := newer[:-_UNPACKED]) >= _UNPACKED:
            older += tuple(Raw(msgspec.msgpack.encode(entry.stored)) for entry in going)
            until, newer = max(until, *(entry.ts for entry in going)), newer[-_UNPACKED:]
    return Log(older, until, tuple(newer), tuple(damaged), tuple(closeouts), handoffs, authors)
