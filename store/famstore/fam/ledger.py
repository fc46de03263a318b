"""An append-only log of typed events, from which a domain folds its state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from famstore.disk import codec, jsonl
from famstore.errors import Damaged

E = TypeVar("E")


class _Unreadable(NamedTuple):
    line: int
    cause: str


class Ledger(Generic[E]):
    """Kept between calls, it parses only the lines that are new."""

    def __init__(self, path: Path, kind: type[E]) -> None:
        self.path = path
        self.unreadable: dict[int, str] = {}
        """Why each line can't be read, as of the last `events()`. Line 0 is the whole file."""
        self._kind = kind
        self._tail = jsonl.Tail(path)
        self._whole: list[E | _Unreadable] = []
        self._events: tuple[E, ...] = ()

    @property
    def damage(self) -> str:
        return next(iter(self.unreadable.values()), "")

    def _typed(self, line: jsonl.Line) -> E | _Unreadable:
        number, fields = line
        try:
            if isinstance(fields, Damaged):
                raise fields
            return codec.shaped(fields, self._kind)
        except Damaged as damage:
            return _Unreadable(number, f"line {number} can't be read, because {damage.cause}")

    def events(self) -> tuple[E, ...]:
        """The same object until the log changes."""
        if self._tail.changed():
            try:
                restarted, lines = self._tail.read()
                self._whole = ([] if restarted else self._whole) + [self._typed(line) for line in lines]
                items = [*self._whole, *map(self._typed, self._tail.unfinished)]
            except Damaged as damage:
                items = [_Unreadable(0, damage.cause)]
            self._events = tuple(item for item in items if not isinstance(item, _Unreadable))
            self.unreadable = dict(item for item in items if isinstance(item, _Unreadable))
        return self._events

    @contextmanager
    def locked(self) -> Iterator[jsonl.Appender]:
        """For a write that depends on what the log already says."""
        with jsonl.appending(self.path) as log:
            yield log

    def append(self, event: E) -> None:
        jsonl.append(self.path, event)
