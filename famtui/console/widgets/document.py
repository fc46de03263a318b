"""Text of any length. Its position is a part and a line within it, so only visible parts are laid out."""

import io
import time

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.cache import LRUCache
from textual.geometry import Region, Size
from textual.strip import Strip

from famstore.text import count
from famtui.console import theme
from famtui.console.content import Block, Code, Detail, Part, Span, spanned
from famtui.console.tones import DIM
from famtui.console.widgets.toned import Toned, drawable

Line = list[Segment]
Position = tuple[int, int]
_RICH = Console(file=io.StringIO(), markup=False, emoji=False, highlight=False)
_TWO_NUMBERS = 76


def _coloured(text: str, language: str) -> list[Span]:
    from famtui.console import syntax

    return syntax.of_text(text, language)


class Document(Toned, can_focus=True):
    def __init__(self, id: str, classes: str = "", detail: Detail | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.detail = detail or Detail()
        self._subject = self._theme = ""
        self._top: Position = (0, 0)
        self._following = False
        self._parts_seen = 0
        self._laid_out: LRUCache[tuple[Part, int], list[Line]] = LRUCache(400)
        self._visible: list[Line] = []
        self._drawn_for = Size()

    def show(self, detail: Detail, subject: str = "") -> None:
        """The position is kept for as long as the subject is the same."""
        if subject != self._subject or detail.follow != self.detail.follow:
            self._subject, self._top, self._following = subject, (0, 0), detail.follow
        self.detail = detail
        self.redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        if self._theme != self.app.theme:
            self._theme = self.app.theme
            self._laid_out.clear()
            self.call_later(self.redraw)

    def _lines(self, index: int, width: int = 0) -> list[Line]:
        key = (self.detail.parts[index], max(width or self.size.width, 4))
        if (lines := self._laid_out.get(key)) is None:
            lines = self._laid_out[key] = [line for block in key[0] for line in self._lay_out(block, key[1])]
        return lines

    def _lay_out(self, block: Block, width: int) -> list[Line]:
        if block.code:
            return self._lay_out_code(block.code, width)
        label = self.segments([block.label])
        indent = min(cell_len(label[0].text), width - 3)
        lines = self._rendered(block, width - indent) or [[]]
        return [
            [
                *(label if number == 0 else [Segment(" " * indent)]),
                *(Segment(drawable(s.text), s.style) for s in line),
            ]
            for number, line in enumerate(lines)
        ]

    def _lay_out_code(self, code: Code, width: int) -> list[Line]:
        """Its first segment is the gutter. Rich's own wrapping would take several times as long."""
        old, new = code.numbers
        gutter = f"  {old} {new} " if width >= _TWO_NUMBERS else f"  {new if new.strip() else old} "
        room, ground = (
            max(width - len(gutter) - 1, 2),
            self.tone(code.background) if code.background else Style(),
        )
        lines, used = [Line()], 0
        for text, tone, own in code.pieces:
            style, rest = (
                self.tone(tone) + (self.tone(own) if own else ground),
                drawable(text).replace("\t", "    "),
            )
            while (length := cell_len(rest)) > room - used:
                fits = set_cell_size(rest, room - used)
                fits = fits if rest.startswith(fits) else fits[:-1]  # half of a wide character
                lines[-1].append(Segment(fits, style))
                lines, used, rest = [*lines, []], 0, rest[len(fits) :]
            lines[-1].append(Segment(rest, style))
            used += length
        return [
            [
                Segment(" " * len(gutter) if number else gutter, self.tone(DIM)),
                Segment(" " if number else code.sign[0], self.tone(code.sign[1]) + ground),
                *Segment.adjust_line_length(line, room, ground),
            ]
            for number, line in enumerate(lines)
        ]

    def _rendered(self, block: Block, width: int) -> list[Line]:
        options = _RICH.options.update(width=width, overflow="fold")
        if block.markdown:
            from famtui.console.widgets import markdown

            with _RICH.use_theme(markdown.theme(theme.styles(self.app))):
                return _RICH.render_lines(markdown.Prose(drawable(block.markdown)), options, pad=False)
        cells = (
            _coloured("".join(spanned(cell)[0] for cell in block.cells), block.language)
            if block.language
            else block.cells
        )
        spans = ((drawable(text), self.tone(tone)) for text, tone in map(spanned, cells))
        return _RICH.render_lines(Text.assemble(*spans, tab_size=4), options, pad=False)

    def _moved(self, position: Position, lines: int) -> Position:
        index, offset = position[0], position[1] + lines
        while offset < 0 and index > 0:
            index -= 1
            offset += len(self._lines(index))
        while index < len(self.detail.parts) and offset >= len(self._lines(index)):
            offset -= len(self._lines(index))
            index += 1
        return index, max(offset, 0)

    def _last_page(self) -> Position:
        return self._moved((len(self.detail.parts), 0), -self.size.height)

    def _page(self) -> tuple[list[Line], bool]:
        """The visible lines, and whether more follow."""
        lines: list[Line] = []
        index, offset = self._top
        while index < len(self.detail.parts) and len(lines) <= self.size.height:
            lines += self._lines(index)[offset : offset + self.size.height + 1]
            index, offset = index + 1, 0
        return lines[: self.size.height], len(lines) > self.size.height

    def redraw(self) -> None:
        self._drawn_for = self.size
        if not self.size.height:
            return
        visible, more = ([], False) if self._following else self._page()
        if len(visible) < self.size.height:
            self._top = self._last_page()
            visible, more = self._page()
        if not more:
            self._following, self._parts_seen = self.detail.follow, len(self.detail.parts)
        if visible != self._visible:
            self._visible = visible
            self.refresh()
        new = len(self.detail.parts) - self._parts_seen if self.detail.follow else 0
        note = f"↓ {count(new, 'new entry', 'new entries')}" if new > 0 else "↓ more" if more else ""
        self.label(self.detail.title, note or ("↑ more" if self._top != (0, 0) else ""))

    def step(self, lines: int) -> None:
        self._top, self._following = self._moved(self._top, lines), False
        self.redraw()

    def move_to(self, index: int) -> None:
        self._top, self._following = (min(index, len(self.detail.parts)), 0), False
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        height = 0
        for index in range(len(self.detail.parts)):
            height += len(self._lines(index, width))
            if height >= viewport.height:
                break
        return max(min(height, viewport.height * 92 // 100 - 3), 1)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Painting can come before the resize event, and it reads the border's labels before any line.
        if self._drawn_for != self.size:
            self.redraw()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self.strip(self._visible[y] if y < len(self._visible) else [])

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.step(3)

    def on_mouse_scroll_up(self) -> None:
        self.step(-3)


class Notice(Document, can_focus=False):
    """A line above the key hints. It stays until it can have been read."""

    def __init__(self) -> None:
        super().__init__("notice")
        self.until = 0.0

    def say(self, cells: tuple[Span, ...]) -> None:
        self.show(Detail(parts=[(Block(cells),)]))
        self.display, self.until = bool(cells), time.monotonic() + 10
        self.refresh(layout=True)

    def expire(self) -> None:
        if self.display and time.monotonic() > self.until:
            self.display = False
