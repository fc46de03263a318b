"""The base of the console's widgets: the one place where text becomes segments for the terminal."""

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from famstore.text import one_line, sanitise
from famtui.console import theme
from famtui.console.content import Cell, spanned

_BLANKS = str.maketrans("\t\n", "  ")
_PICTURE = "[\u2600-\u2bff\U0001f300-\U0001faff]"
# The emoji form of a symbol, a skin tone, and the joiner between two pictures.
_EMOJI_MODIFIERS = re.compile(f"\ufe0f|(?<={_PICTURE})[\U0001f3fb-\U0001f3ff]|\u200d(?={_PICTURE})")


def drawable(text: str) -> str:
    """Sanitised, with each emoji in its plain form. Terminals disagree on the others' widths, which tears panes."""
    text = sanitise(text)
    return text if text.isascii() else _EMOJI_MODIFIERS.sub("", text)


def fitted(text: str, width: int, right: bool = False) -> str:
    """Safe text of exactly this many cells."""
    text = drawable(text[: width * 4 + 4]).translate(_BLANKS)
    if (length := cell_len(text)) > width:
        return set_cell_size(text, width - 1) + "…" if width > 0 else ""
    return " " * (width - length) + text if right else text + " " * (width - length)


class _Line(Strip):
    """An undivided Strip caches itself, and collecting screenfuls of such cycles stalls a key."""

    __slots__ = ()

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        return [self] if (cuts := list(cuts)) == [self.cell_length] else super().divide(cuts)


class Toned(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.bordered: Widget = self
        """Whose border shows the labels."""
        self.columns, self._base = 0, Style()
        self._labels = ("", "")
        self._first: Strip | None = None
        self._painted: list[Strip] = []

    def tone(self, name: str) -> Style:
        return theme.styles(self.app)[name]

    def segments(self, cells: Iterable[Cell]) -> list[Segment]:
        styles = theme.styles(self.app)
        return [
            Segment(drawable(text).translate(_BLANKS), styles[tone]) for text, tone in map(spanned, cells)
        ]

    def strip(self, segments: Iterable[Segment], background: Style | None = None) -> Strip:
        style = self._base + background if background else self._base
        styled = list(Segment.apply_style(segments, style))  # a Strip is slow to make, so make only one
        return Strip(Segment.adjust_line_length(styled, self.columns, style), self.columns)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base, self.columns = self.rich_style, self.size.width  # both are slow to ask for at each line
        lines = self._all_lines()[crop.y : crop.bottom]
        whole = crop.column_span == (0, self.outer_size.width)
        return lines if whole else [line.crop(*crop.column_span) for line in lines]

    def _all_lines(self) -> list[Strip]:
        """Textual works out the border and the padding anew for each line, which is most of a paint.

        So it draws only the edges and the first line, and the other lines get that one's sides. CSS
        `tint` and `opacity` would not reach them.
        """
        (width, height), gutter = self.outer_size, self.gutter
        if height <= gutter.height + 1 or width <= gutter.width:
            return super().render_lines(Region(0, 0, width, height))
        *top, first = super().render_lines(Region(0, 0, width, gutter.top + 1))
        if first is not self._first or len(self._painted) != height:  # it keeps a line until it is outdated
            left, right = first.crop(0, gutter.left), first.crop(width - gutter.right, width)
            rest = [list(self.render_line(y)) for y in range(1, height - gutter.height)]
            for each in self.get_line_filters():
                background = self.background_colors[1]
                rest = [each.apply(segments, background) for segments in rest]
            bottom = super().render_lines(Region(0, height - gutter.bottom, width, gutter.bottom))
            lines = [
                *map(list, (*top, first)),
                *([*left, *line, *right] for line in rest),
                *map(list, bottom),
            ]
            self._first, self._painted = first, [_Line(line, width) for line in lines]
        return self._painted

    def label(self, title: str, subtitle: str = "") -> None:
        if (title, subtitle) != self._labels:
            self._labels = (title, subtitle)
            self.bordered.border_title = Content(drawable(one_line(title))) if title else None
            self.bordered.border_subtitle = Content(one_line(subtitle)) if subtitle else None
