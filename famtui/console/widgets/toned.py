"""The base of the console's widgets: the one place where text becomes segments for the terminal."""

from collections.abc import Iterable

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


def fitted(text: str, width: int, right: bool = False) -> str:
    """Safe text of exactly this many cells."""
    text = sanitise(text[: width * 4 + 4]).translate(_BLANKS)
    if (length := cell_len(text)) > width:
        return set_cell_size(text, width - 1) + "…" if width > 0 else ""
    return " " * (width - length) + text if right else text + " " * (width - length)


class Toned(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.bordered: Widget = self
        """Whose border shows the labels."""
        self.columns, self._base = 0, Style()
        self._labels = ("", "")

    def tone(self, name: str) -> Style:
        return theme.styles(self.app)[name]

    def segments(self, cells: Iterable[Cell]) -> list[Segment]:
        styles = theme.styles(self.app)
        return [
            Segment(sanitise(text).translate(_BLANKS), styles[tone]) for text, tone in map(spanned, cells)
        ]

    def strip(self, segments: Iterable[Segment], background: Style | None = None) -> Strip:
        style = self._base + background if background else self._base
        return Strip(segments).apply_style(style).adjust_cell_length(self.columns, style)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base, self.columns = self.rich_style, self.size.width  # both are slow to ask for at each line
        return super().render_lines(crop)

    def label(self, title: str, subtitle: str = "") -> None:
        if (title, subtitle) != self._labels:
            self._labels = (title, subtitle)
            self.bordered.border_title = Content(one_line(title)) if title else None
            self.bordered.border_subtitle = Content(one_line(subtitle)) if subtitle else None
