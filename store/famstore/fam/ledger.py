"""An append-only log of typed events, from which a domain folds its state."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from famstore.disk import codec, jsonl
from famstore.disk.tail import Tail
from famstore.errors import Damaged

E = TypeVar("E")


def typed(line: jsonl.Line, kind: type[E]) -> E | Damaged:
    number, fields = line
    try:
        if isinstance(fields, Damaged):
            raise fields
        return codec.shaped(fields, kind)
    except Damaged as damage:
        return Damaged(f"line {number} can't be read, because {damage.cause}")


class Ledger(Generic[E]):
    """Kept between calls, it parses only the lines that are new."""

    def __init__(self, path: Path, kind: type[E]) -> None:
        self.path = path
        self.unreadable: dict[int, str] = {}
        """Why each line can't be read, as of the last `events()`. Line 0 is the whole file."""
        self._kind = kind
        self._tail = Tail(path)
        self._whole: list[tuple[int, E | Damaged]] = []
        self._events: tuple[E, ...] = ()

    @property
    def damage(self) -> str:
        return next(iter(self.unreadable.values()), "")

    def _typed(self, lines: list[jsonl.Line]) -> list[tuple[int, E | Damaged]]:
        return [(line[0], typed(line, self._kind)) for line in lines]

    def events(self) -> tuple[E, ...]:
        """The same object until the log changes."""
        if self._tail.changed():
            try:
                restarted, lines = self._tail.read()
                self._whole = ([] if restarted else self._whole) + self._typed(lines)
                items = self._whole + self._typed(self._tail.unfinished)
            except Damaged as damage:
                items = [(0, damage)]
            self._events = tuple(item for _, item in items if not isinstance(item, Damaged))
            self.unreadable = {number: item.cause for number, item in items if isinstance(item, Damaged)}
        return self._events

    def newest_first(self, containing: str = "\n", first: int = 0) -> Iterator[E]:
        """No other line is parsed, and none before the last that is taken."""
        for fields in jsonl.newest_first(self.path, containing.encode(errors="replace"), first):
            with suppress(Damaged):
                yield codec.shaped(fields, self._kind)

    def mentioning(self, text: str) -> list[E]:
        return list(self.newest_first(text))[::-1]

    def since_the_last(self, most: int, event: str) -> list[E]:
        """The end of the log, as far back as `most` events of that name."""
        found = []
        for each in self.newest_first("{"):
            found.append(each)
            if (most := most - (getattr(each, "event", "") == event)) <= 0:
                break
        return found[::-1]

    def locked(self) -> AbstractContextManager[jsonl.Appender]:
        """For a write that depends on what the log already says."""
        return jsonl.appending(self.path)

    def append(self, event: E) -> None:
        jsonl.append(self.path, event)
