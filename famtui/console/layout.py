"""The main screen's widgets, and how they share it.

This sets the few styles that differ. A class on the screen would have every widget restyled at each change of
view, which takes longer than drawing the view does.
"""

from collections.abc import Callable, Mapping

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip

from famtui.console.content import Table
from famtui.console.views.catalogue import HOME
from famtui.console.widgets.bar import Bar
from famtui.console.widgets.document import Document, Notice
from famtui.console.widgets.field import Field
from famtui.console.widgets.rowlist import RowList

NARROW, WIDE, ROOMY = 100, 170, 200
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
        self.zoomed, self.shown_view = False, HOME
        self.is_inside = self._stacked = False
        self._number_of_rows = 0
        self._shown_panes: tuple[int, ...] = ()
        self._has_aside = self._has_timeline = False
        self._list_height: int | str = "1fr"
        self.places = RowList("places", "pane", place_moved)
        self.rows = RowList("list", "pane", cursor_moved)
        self.panes = [RowList(f"pane{number}", "pane", cursor_moved) for number in range(4)]
        self.detail = Document("detail", "pane")
        self.pair = _Holder(self.rows, self.detail, id="pair")
        self.grid = _Holder(*self.panes, id="panes")
        self.filter = Field("filter", "Type to filter. Enter keeps it, Esc clears it.", filter_changed)
        self.bars = {name: Bar(name) for name in ("header", "tabs", "brief", "summary", "footer")}
        self.aside = Bar("aside")
        self.aside.add_class("pane")
        self.notice = Notice()
        for pane in self.panes:
            pane.quiet = True

    def compose(self) -> ComposeResult:
        bars = self.bars
        yield from (bars["header"], bars["tabs"], bars["brief"])
        yield _Holder(self.places, self.pair, self.aside, id="body")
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
        view, width = self.shown_view, self.app.size.width
        home, narrow, zoomed = view.panes is not None, self.narrow, self.zoomed
        self.places.display = view.places is not None and not (zoomed or self.is_inside)
        self.rows.display = not zoomed
        self.detail.display = zoomed or not (narrow and self._has_timeline)
        self.grid.display = home and bool(self._shown_panes) and not zoomed
        self.aside.display = self._has_aside and not zoomed
        self._stacked = (
            narrow or self._has_aside or (width < WIDE and (view.stacked or view.places is not None))
        )
        self.pair.styles.layout = "vertical" if self._stacked else "horizontal"
        widths = ("1fr", "1fr") if self._stacked or view.for_reading else ("3fr", "2fr")
        widths = ("2fr", "1fr") if view.shows_the_night and not self._stacked else widths
        self.rows.styles.width, self.detail.styles.width = widths
        self.fit_rows(self._number_of_rows)

    def fit_extras(
        self, panes: Mapping[int, int], is_full: bool, *, has_aside: bool, has_timeline: bool
    ) -> None:
        """`panes` has the lines that each of Home's needs, by its number. `is_full` gives them all their share."""
        height, needs = self.app.size.height, [min(max(each, 1), 8) + 2 for each in panes.values()]
        lines = [max(needs[start : start + 2]) for start in range(0, len(needs), 2)]
        wanted = min(height * 39 // 100, 24 if is_full else sum(lines))
        if panes and (
            self.grid.styles.height is None
            or self.grid.styles.height.value != wanted
            or tuple(panes) != self._shown_panes
        ):
            self.grid.styles.height = wanted
            self.grid.set_styles(f"grid-rows: {' '.join(f'{1 if is_full else each}fr' for each in lines)};")
        if (tuple(panes), has_aside, has_timeline) != (
            self._shown_panes,
            self._has_aside,
            self._has_timeline,
        ):
            self._shown_panes, self._has_aside, self._has_timeline = tuple(panes), has_aside, has_timeline
            for number, pane in enumerate(self.panes):
                pane.display = number in panes
                pane.styles.column_span = 2 if len(panes) % 2 and number == max(panes) else 1
            self.place_panes()

    def fit_rows(self, number: int) -> None:
        """Above its detail, a list takes the lines that it needs, up to its share."""
        height, self._number_of_rows = self.app.size.height, number
        if not (self._stacked and self.detail.display) or (
            self.shown_view.panes and self._shown_panes and self.narrow
        ):
            wanted: int | str = "1fr"
        elif self.shown_view.panes:
            wanted = min(max(number + 2, 7), (height - 6) * (50 if self._shown_panes else 62) // 100)
        else:
            share = (height - 3) * (40 if self.shown_view.for_reading and not self.is_inside else 55) // 100
            wanted = min(max(number + 2, 6), share)
        if wanted != self._list_height:
            self._list_height = self.rows.styles.height = wanted

    def room_for_brief(self) -> int:
        """The lines that Home's list and panes can spare."""
        height = self.app.size.height
        return max(height - 3 - min(height * 39 // 100, 24) - _NEEDS_YOU, 3)
