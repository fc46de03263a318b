"""What views hand to widgets: plain text with a tone. Nothing here is ever read as markup."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, overload

from msgspec import Struct

from famstore.lazy import cached_property
from famstore.oversight.findings.items import Target, id_of
from famstore.text import span
from famtui.console.tones import DIM, PLAIN, STRONG

Span = tuple[str, str]
Cell = str | Span
TICKED, UNTICKED = "[x]", "[ ]"
"""The values of a form's field that is a tick."""


def spanned(cell: Cell) -> Span:
    return (cell, PLAIN) if isinstance(cell, str) else cell


class Column(NamedTuple):
    width: int = 0
    """0 takes what is left, so subjects are the first to be cut."""
    right: bool = False
    needs: int = 0
    """The column is left out of a list narrower than this."""


class Row(NamedTuple):
    key: str
    item: Any
    cells: Callable[[Any, float], Sequence[Cell]]
    """Called with the item and the time, and only for rows that are on screen."""
    columns: Sequence[Column] | None = None
    """Its own, if not its table's. With none at all it is a rule, whose one cell is its words."""
    is_heading: bool = False
    """The cursor passes over it."""


def rule(words: str) -> Row:
    return Row(f"rule {words}", None, lambda *_: (words,), (), is_heading=True)


class Table(Struct, frozen=True, dict=True):
    title: str
    columns: Sequence[Column] = (Column(),)
    rows: Sequence[Row] = ()
    empty: str = ""
    """What would appear here."""
    older: int = 0
    """How many more rows there are in history that was not read yet."""
    follow: bool = False
    """It is growing at its end: start there, and stay there."""

    @property
    def start(self) -> int:
        return len(self.rows) - 1 if self.follow else 0

    @cached_property
    def positions(self) -> dict[str, int]:
        return {row.key: index for index, row in enumerate(self.rows)}

    @cached_property
    def headings(self) -> list[int]:
        return [index for index, row in enumerate(self.rows) if row.is_heading]

    def position(self, key: str, otherwise: int, step: int = 1) -> int:
        """The cursor follows its row. If that is gone, it stays where it was."""
        index = self.positions.get(key, max(min(otherwise, len(self.rows) - 1), 0))
        return index + (step if index else 1) if self.rows and self.rows[index].is_heading else index


class Code(NamedTuple):
    """A line of a diff."""

    numbers: tuple[str, str]
    """In the old file and the new, padded to one width."""
    sign: Span
    pieces: tuple[tuple[str, str, str], ...]
    """Each one's text, its tone, and its own background if it has one."""
    background: str = ""


class Block(NamedTuple):
    """A paragraph. `label` hangs to its left."""

    cells: tuple[Cell, ...] = ()
    label: Span = ("", PLAIN)
    markdown: str = ""
    language: str = ""
    """Its cells are code, to be coloured."""
    code: Code | None = None


Part = tuple[Block, ...]
GAP = Block()


class Detail(Struct, frozen=True):
    title: str = ""
    parts: Sequence[Part] = ()
    """Each is laid out only when it scrolls into view."""
    follow: bool = False
    """A log: start at its end, and stay there as it grows."""


class Selection(Struct, frozen=True):
    """What the row under the cursor, or the marked rows, stand for."""

    items: Sequence[object] = ()
    targets: Sequence[Target] = ()
    fixes: frozenset[str] | None = None
    """For findings, the names of their fixes."""
    train: Target | None = None
    """Where it can be landed from any row."""
    ready: int = 0
    """How many of its changes would land."""
    is_all: bool = False
    """Nothing of the plan or the train would be left."""
    may_push: bool = False
    is_pushed: bool | None = None
    """Whether the open pull request has the train. None if none is open."""

    @property
    def ids(self) -> list[str]:
        return [*dict.fromkeys(map(id_of, self.targets))]


def line(*cells: Cell) -> Block:
    return Block(cells)


def fact(label: str, *cells: Cell, width: int = 9) -> Block:
    return Block(cells, (label.ljust(width - 1) + " ", DIM))


def age(seconds: float) -> Span:
    return span(seconds), DIM


def dotted(cells: Sequence[Cell]) -> list[Cell]:
    return [each for cell in cells for each in ((" · ", DIM), cell)][1:]


def heading(text: str) -> Part:
    return GAP, line((text, STRONG))


def text_parts(text: str, tone: str = PLAIN) -> list[Part]:
    """Any amount of text as typed, in pieces small enough to lay out between two keys."""
    parts: list[Part] = []
    start = 0
    while start < len(text):
        limit = start + 4000
        end = (
            len(text)
            if limit >= len(text)
            else text.rfind("\n", start, limit) + 1 or text.rfind(" ", start, limit) + 1 or limit
        )
        parts.append((line((text[start:end].removesuffix("\n").removesuffix("\r"), tone)),))
        start = end
    return parts


class LazyParts(Sequence[Part]):
    """Parts that are made only when they scroll into view."""

    def __init__(self, length: int, part: Callable[[int], Part]) -> None:
        self._length = length
        self._part = part

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Part: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Part]: ...
    def __getitem__(self, index: int | slice) -> Part | Sequence[Part]:
        chosen = range(self._length)[index]
        return [*map(self._part, chosen)] if isinstance(chosen, range) else self._part(chosen)


def gauge(fraction: float) -> str:
    filled = min(max(round(fraction * 6 + 0.49), 0), 6)
    return ("━" * filled).ljust(6, "┄")
