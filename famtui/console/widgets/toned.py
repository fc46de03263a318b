"""The base of the console's widgets: the one place where text becomes segments for the terminal."""

from collections.abc import Iterable
from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from famstore.text import one_line, sanitise
from famtui.console.content import TONES, Cell, spanned

_BLANKS = str.maketrans("\t\n", "  ")


def fitted(text: str, width: int, right: bool = False) -> str:
    """Safe text of exactly this many cells."""
    text = sanitise(text[: width * 4 + 4]).translate(_BLANKS)
    if (length := cell_len(text)) > width:
        return set_cell_size(text, width - 1) + "…" if width > 0 else ""
    return " " * (width - length) + text if right else text + " " * (width - length)


class Toned(Widget):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"cursor", "cursor--blurred", *(f"tone--{t}" for t in TONES)}
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.bordered: Widget = self
        """Whose border shows the labels."""
        self._tones: dict[str, Style] = {}
        self._labels = ("", "")

    def notify_style_update(self) -> None:
        self._tones = {}
        super().notify_style_update()

    def tone(self, name: str) -> Style:
        if name not in self._tones:
            style = self.get_component_rich_style(f"tone--{name}")
            self._tones[name] = Style(color=style.color, bold=style.bold)
        return self._tones[name]

    def segments(self, cells: Iterable[Cell]) -> list[Segment]:
        return [Segment(sanitise(t).translate(_BLANKS), self.tone(tone)) for t, tone in map(spanned, cells)]

    def strip(self, segments: Iterable[Segment], background: Style | None = None) -> Strip:
        style = self.rich_style + background if background else self.rich_style
        return Strip(segments).apply_style(style).adjust_cell_length(self.size.width, style)

    def label(self, title: str, subtitle: str = "") -> None:
        if (title, subtitle) != self._labels:
            self._labels = (title, subtitle)
            self.bordered.border_title = Content(one_line(title)) if title else None
            self.bordered.border_subtitle = Content(one_line(subtitle)) if subtitle else None
