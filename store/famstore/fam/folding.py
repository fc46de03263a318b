"""What a long log amounts to, at the cost of its new lines. A summary carries that from one process to the next."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from famstore.disk import files
from famstore.disk.jsonl import Line
from famstore.disk.tail import Bookmark, Tail
from famstore.errors import Damaged
from famstore.fam import cache
from famstore.fam.handles import Fam
from famstore.fam.ledger import typed

S = TypeVar("S")

_AT_ONCE = 2000


class Folded(Generic[S]):
    """`kind()` is the state of an empty log, and `step` makes a new one from a state and more lines."""

    def __init__(
        self, fam: Fam, path: Path, kind: type[S], step: Callable[[S, list[Line]], S], long: int = 16 * 1024
    ) -> None:
        """A log of more than `long` bytes gets a summary."""
        self._long = long
        self.path = path
        self._fam, self._kind, self._step = fam, kind, step
        self._tail = Tail(path)
        self._whole = self._state = kind()
        self._has_begun = False

    @property
    def size(self) -> int:
        return self._tail.size

    def changed(self) -> bool:
        return self._tail.changed()

    def read(self) -> S:
        """The same object until the log changes. Raises `Damaged` if none of it can be read."""
        if not self._has_begun:
            self._has_begun = True
            if (found := files.status(self.path)) and found.st_size > self._long:
                self._begin_at_the_summary()
        self._catch_up()
        return self._state

    def _begin_at_the_summary(self) -> None:
        kind: Any = self._kind
        summary = cache.summary(self._fam, kind.__name__.lower(), tuple[Bookmark, kind], str(self.path))
        if (kept := summary.read()) and self._tail.resume(kept[0]):
            self._whole = kept[1]
        self._catch_up()
        if (mark := self._tail.bookmark).offset and not (kept and kept[0] == mark):
            summary.write((mark, self._whole))

    def _catch_up(self) -> None:
        has_more = self._tail.changed()
        while has_more:
            restarted, lines = self._tail.read(_AT_ONCE)
            self._whole = self._kind() if restarted else self._whole
            self._whole = self._step(self._whole, lines) if lines else self._whole
            unfinished = self._tail.unfinished
            self._state = self._step(self._whole, unfinished) if unfinished else self._whole
            has_more = len(lines) == _AT_ONCE and self._tail.changed()


def events_in(lines: Sequence[Line], kind: type[S]) -> tuple[list[S], str]:
    """Those that can be read, and what is wrong with the first that can't."""
    items = [typed(line, kind) for line in lines]
    causes = (item.cause for item in items if isinstance(item, Damaged))
    return [item for item in items if not isinstance(item, Damaged)], next(causes, "")


def readable(log: Folded[S], otherwise: S) -> S:
    """For agents, who carry on without a log that can't be opened. The operator is shown it."""
    try:
        return log.read()
    except Damaged:
        return otherwise
