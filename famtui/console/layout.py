"""The main screen's widgets, and how they share it.

This sets the few styles that differ. A class on the screen would have every widget restyled at each change of
view, which takes longer than drawing the view does.
"""

import time
from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip

from famtui.console.content import Detail, Table, line
from famtui.console.views.catalogue import HOME
from famtui.console.widgets.bar import Bar
from famtui.console.widgets.document import Document
from famtui.console.widgets.field import Field
from famtui.console.widgets.rowlist import RowList

NARROW, WIDE = 100, 170
_NEEDS_YOU = 13
_PLACES, _WIDEST_PLACES = 18, 28


class _Holder(Container):
    def render_lines(self, crop: Region) -> list[Strip]:
        """Its panes cover it, so its own blank lines would be drawn for nothing."""
        return []


class Layout(Screen[None]):
    AUTO_FOCUS = "#list"

    def __init__(
        self,
        place_moved: Callable[[], None],
        cursor_moved: Callable[[], None],
        filter_changed: Callable[[str], None],
    ) -> None:
        super().__init__()
        self.zoomed, self.shown_view, self.notice_until = False, HOME, 0.0
        self.is_inside = self._stacked = False
        self._number_of_rows = 0
        self._list_height: int | str = "1fr"
        self.places = RowList("places", "pane", place_moved)
        self.rows = RowList("list", "pane", cursor_moved)
        self.panes = [RowList(f"pane{number}", "pane", cursor_moved) for number in range(4)]
        self.detail = Document("detail", "pane")
        self.pair = _Holder(self.rows, self.detail, id="pair")
        self.grid = _Holder(*self.panes, id="panes")
        self.filter = Field("filter", "Type to filter. Enter keeps it, Esc clears it.", filter_changed)
        self.bars = {name: Bar(name) for name in ("header", "tabs", "brief", "summary", "footer")}
        self.notice = Document("notice")
        self.notice.can_focus = False
        for pane in self.panes:
            pane.quiet = True

    def compose(self) -> ComposeResult:
        bars = self.bars
        yield from (bars["header"], bars["tabs"], bars["brief"])
        yield _Holder(self.places, self.pair, id="body")
        yield from (self.grid, bars["summary"], bars["footer"], self.filter, self.notice)

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        """The first time, every widget has only just been styled."""
        if not self.stack_updates:
            event.refresh_styles = False

    @property
    def narrow(self) -> bool:
        return self.app.size.width < NARROW

    def zoom(self, zoomed: bool) -> None:
        if zoomed != self.zoomed:
            self.zoomed = zoomed
            self.place_panes()

    def fit_places(self, places: Table) -> None:
        """Where there is room, long names and large counts widen the pane, so that names stay distinct."""
        wanted = max((len(row.item.label) for row in places.rows), default=0) + places.columns[-1].width + 6
        self.places.styles.width = _PLACES if self.narrow else min(max(wanted, _PLACES), _WIDEST_PLACES)

    def place_panes(self) -> None:
        view = self.shown_view
        home, narrow, zoomed = view.panes is not None, self.narrow, self.zoomed
        self.places.display = not (home or zoomed or self.is_inside)
        self.rows.display = not zoomed
        self.grid.display = home and not (narrow or zoomed)
        self.bars["summary"].display = home and narrow and not zoomed
        self._stacked = narrow or view.stacked or (self.app.size.width < WIDE and not home)
        self.pair.styles.layout = "vertical" if self._stacked else "horizontal"
        widths = ("1fr", "1fr") if self._stacked else ("4fr", "5fr") if view.for_reading else ("11fr", "9fr")
        self.rows.styles.width, self.detail.styles.width = widths
        self.fit_rows(self._number_of_rows)

    def fit_rows(self, number: int) -> None:
        """Above its detail, a list takes the lines that it needs, up to its share."""
        height, self._number_of_rows = self.app.size.height, number
        if not self._stacked or self.shown_view.panes:
            wanted: int | str = "1fr"
        else:
            share = (height - 3) * (40 if self.shown_view.for_reading and not self.is_inside else 55) // 100
            wanted = min(max(number + 2, 6), share)
        if wanted != self._list_height:
            self._list_height = self.rows.styles.height = wanted

    def room_for_brief(self) -> int:
        """The lines that Home's list and panes can spare."""
        height = self.app.size.height
        return max(height - 3 - min(height * 39 // 100, 24) - _NEEDS_YOU, 3)

    def say(self, *cells: tuple[str, str]) -> None:
        """A line above the key hints. It stays until it can have been read, or a little past the next key."""
        self.notice.show(Detail(parts=[(line(*cells),)]))
        self.notice.display = bool(cells)
        self.notice.refresh(layout=True)
        self.notice_until = time.monotonic() + 10
