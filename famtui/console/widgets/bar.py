"""Single lines of text, parts of which can be clicked: the header, the tabs and the key hints."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.strip import Strip

from famtui.console.content import Cell, spanned
from famtui.console.keys import spelled
from famtui.console.tones import DIM, KEY
from famtui.console.widgets.toned import Toned, fitted


class Piece(NamedTuple):
    cells: Sequence[Cell]
    key: str = ""
    """A click presses this key."""

    @property
    def width(self) -> int:
        return sum(cell_len(spanned(cell)[0]) for cell in self.cells)


def hint(key: str, label: str) -> Piece:
    return Piece([(spelled(key), KEY), (f" {label}  ", DIM)], key)


class Bar(Toned):
    """The right side always stays; the left is cut to fit."""

    def __init__(self, id: str, *lines: Sequence[Piece]) -> None:
        super().__init__(id=id)
        self._lines = lines
        self._right: Sequence[Piece] = ()

    def show(self, *lines: Sequence[Piece], right: Sequence[Piece] = ()) -> None:
        if (lines, right) != (self._lines, self._right):
            self._lines, self._right = lines, right
            self.refresh()

    def _laid_out(self, y: int) -> list[Piece]:
        right = () if y else self._right
        room = self.size.width - sum(piece.width for piece in right)
        pieces = []
        for piece in self._lines[y] if y < len(self._lines) else ():
            if piece.width > room:
                for text, tone in map(spanned, () if piece.key else piece.cells):
                    width = min(cell_len(text), max(room - 1, 0))
                    pieces.append(Piece([(fitted(text, width), tone)]))
                    room -= width
                break
            pieces.append(piece)
            room -= piece.width
        return [*pieces, Piece([" " * room]), *right]

    def render_line(self, y: int) -> Strip:
        segments: list[Segment] = []
        for piece in self._laid_out(y):
            segments += self.segments(piece.cells)
        return self.strip(segments)

    def on_click(self, event: events.Click) -> None:
        x = event.x - self.gutter.left
        for piece in self._laid_out(event.y):
            if 0 <= x < piece.width and piece.key:
                self.app.post_message(events.Key(piece.key, piece.key if len(piece.key) == 1 else None))
            x -= piece.width
