"""A document with a cursor on one of its lines of code."""

from collections.abc import Callable

from rich.segment import Segment
from textual import events

from famtui.console.content import Detail
from famtui.console.theme import BLURRED_CURSOR, CURSOR
from famtui.console.tones import KEY
from famtui.console.widgets.document import Document, Line

_MARGIN = 3


class Pages(Document):
    """With `cursor` at None it only scrolls. A step past either end calls `turn`."""

    def __init__(self, id: str, classes: str, turn: Callable[[int], None]) -> None:
        super().__init__(id, classes)
        self.cursor: int | None = None
        self._turn = turn

    def open(self, detail: Detail, subject: str, cursor: int | None) -> None:
        self.detail, self._subject, self._top, self.cursor = detail, subject, (0, 0), cursor
        self.move_to(cursor or 0)

    def _lines(self, index: int, width: int = 0) -> list[Line]:
        lines = super()._lines(index, width)
        if index != self.cursor or not (part := self.detail.parts[index]) or not part[0].code:
            return lines
        style = self.tone(KEY) + self.tone(CURSOR if self.has_focus else BLURRED_CURSOR)
        return [[Segment(f">{lines[0][0].text[1:]}", style), *lines[0][1:]], *lines[1:]]

    def _put_cursor(self, index: int) -> None:
        """The first part is no line, so it has the cursor only if there is no other."""
        self.cursor = min(max(index, 1), len(self.detail.parts) - 1)

    def move_to(self, index: int) -> None:
        if self.cursor is None:
            return super().move_to(index)
        self._put_cursor(index)
        self._top = self._moved((self.cursor, 0), -(self.size.height // 3)) if index > 1 else (0, 0)
        return self.redraw()

    def step(self, lines: int) -> None:
        before = (self._top, self.cursor)
        if self.cursor is None:
            super().step(lines)
        else:
            self._step_cursor(self.cursor, lines)
        if (self._top, self.cursor) == before:
            self._turn(1 if lines > 0 else -1)

    def _step_cursor(self, cursor: int, lines: int) -> None:
        height = self.size.height
        is_cut = self._top < self._moved((cursor + 1, 0), -height) if lines > 0 else self._top > (cursor, 0)
        if abs(lines) > 1:
            self._put_cursor(self._moved((cursor, 0), lines)[0])
        if abs(lines) > 1 or is_cut or (lines < 0 and cursor <= 1):
            self._top = self._moved(self._top, lines)
        else:
            if (target := cursor + lines) < len(self.detail.parts):
                self._put_cursor(target)
                self._top = max(self._top, self._moved((target + 1, 0), _MARGIN - height))
                self._top = min(self._top, self._moved((target, 0), -_MARGIN))
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if self.cursor is not None and (offset := event.get_content_offset(self)):
            self._put_cursor(self._moved(self._top, offset.y)[0])
            self.redraw()

    def on_focus(self) -> None:
        self.redraw()

    def on_blur(self) -> None:
        self.redraw()
