"""A list of any length, with a cursor that follows its row's key."""

import textwrap
import time
from bisect import bisect
from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.cache import LRUCache
from textual.geometry import Size
from textual.strip import Strip

from famtui.console.content import Cell, Column, Row, Table, spanned
from famtui.console.theme import BLURRED_CURSOR, CURSOR
from famtui.console.tones import ACCENT, DIM, FAINT, KEY, STRONG
from famtui.console.widgets.toned import Toned, fitted


class RowList(Toned, can_focus=True):
    def __init__(self, id: str, classes: str = "", on_move: Callable[[], None] | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.table = Table("")
        self.index = 0
        self.marks: set[str] = set()
        self.displaced_at = 0.0
        """When what was chosen last went away, so that a key would now act on another row."""
        self.quiet = False
        """Hide the cursor unless focused."""
        self._on_move = on_move
        self._strips: LRUCache[object, Strip] = LRUCache(300)
        self._top = 0
        self._now = 0.0
        self._drawn: list[object] = []

    @property
    def row(self) -> Row | None:
        return self.table.rows[self.index] if self.table.rows else None

    @property
    def key(self) -> str:
        return self.row.key if self.row else ""

    def chosen(self) -> list[Row]:
        """The marked rows, or else the one under the cursor."""
        positions = self.table.positions
        marked = [self.table.rows[i] for i in sorted(positions[key] for key in self.marks)]
        return marked or ([self.row] if self.row else [])

    def show(self, table: Table, now: float, select: str | None = None) -> None:
        """`select` is for a different list: the key to put the cursor on, if it is there."""
        if select is not None:
            self.marks.clear()
            self.index, self._top, self.displaced_at = table.position(select, table.start), 0, 0
        else:
            if self.row and not any(key in table.positions for key in self.marks or [self.key]):
                self.displaced_at = time.monotonic()
            follows = self.table.follow and self.index == self.table.start
            index = table.position("", len(table.rows)) if follows else table.position(self.key, self.index)
            self._top += index - self.index if self._top else 0
            self.index = index
            self.marks = {key for key in self.marks if key in table.positions}
        self.table, self._now = table, now
        self.redraw()

    def move_to(self, index: int) -> None:
        self.index, self.displaced_at = self.table.position("", index, -1 if index < self.index else 1), 0
        self.redraw()
        if self._on_move:
            self._on_move()

    def step(self, lines: int) -> None:
        self.move_to(self.index + lines)

    def toggle_mark(self) -> None:
        if self.row:
            self.marks ^= {self.key}
            self.step(1)

    def redraw(self) -> None:
        """Repaint only if what is visible has changed, so that an idle console stays idle."""
        table, height = self.table, max(self.size.height, 1)
        first = self.index - bool(self.index and table.rows[self.index - 1].is_heading)
        self._top = max(min(self._top, first, len(table.rows) - height), self.index - height + 1, 0)
        visible = table.rows[self._top : self._top + height]
        drawn: list[object] = [(row.cells(row.item, self._now), row.key in self.marks) for row in visible]
        drawn += [self.index - self._top, table.columns, table.empty]
        if drawn != self._drawn:
            self._drawn = drawn
            self.refresh(layout=self.styles.is_auto_height)
        total, number = len(table.rows) + table.older, self.index + 1 - bisect(table.headings, self.index)
        notes = [f"{len(self.marks)} marked"] if self.marks else []
        notes += [f"{number:,} of {total - len(table.headings):,}"] if total > height and table.rows else []
        self.label(table.title, " · ".join(notes))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.table.rows) or len(self._empty_lines(width))

    def _empty_lines(self, width: int) -> list[str]:
        lines = self.table.empty.split("\n")
        return [part for line in lines for part in textwrap.wrap(line, max(width - 3, 8)) or [""]]

    def render_line(self, y: int) -> Strip:
        index, rows = self._top + y, self.table.rows
        if not rows:
            return self.strip(
                self.segments((f" {t}", DIM) for t in self._empty_lines(self.size.width)[y : y + 1])
            )
        if index >= len(rows):
            return self.strip([])
        row, width, cursor = rows[index], self.columns, ""
        if index == self.index and (self.has_focus or not self.quiet):
            cursor = CURSOR if self.has_focus or not self.can_focus else BLURRED_CURSOR
        if row.columns == ():
            words = fitted(f"─ {row.cells(None, 0)[0]} ", width).rstrip() + " "
            return self.strip(
                self.segments(
                    [(words[0], FAINT), (words[1:], STRONG), ("─" * (width - cell_len(words)), FAINT)]
                )
            )
        cells = tuple(zip(row.columns or self.table.columns, row.cells(row.item, self._now), strict=True))
        key = (cells, width, cursor, row.key in self.marks, self.app.theme)
        if (strip := self._strips.get(key)) is None:
            strip = self._strips[key] = self._laid_out(*key[:-1])
        return strip

    def _laid_out(self, cells: Sequence[tuple[Column, Cell]], width: int, cursor: str, marked: bool) -> Strip:
        shown = [pair for pair in cells if pair[0].needs <= width]
        rest = max(width - 2 - sum(column.width + 1 for column, _ in shown), 0)
        segments = self.segments([(">" if cursor else " ", KEY), ("●" if marked else " ", ACCENT)])
        for column, cell in shown:
            text, tone = spanned(cell)
            segments.append(Segment(fitted(text, column.width or rest, column.right) + " ", self.tone(tone)))
        return self.strip(segments, self.tone(cursor) if cursor else None)

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self._top + offset.y < len(self.table.rows):
            self.move_to(self._top + offset.y)
            if event.chain == 2:
                self.app.post_message(events.Key("enter", None))

    def on_mouse_scroll_down(self) -> None:
        self.step(1)

    def on_mouse_scroll_up(self) -> None:
        self.step(-1)
