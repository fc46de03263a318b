"""Which panes the main screen shows, and how they share it.

This sets the few styles that differ. A class on the screen would have every widget restyled at each change of
view, which takes longer than drawing the view does.
"""

from typing import TYPE_CHECKING

from famtui.console.content import Table
from famtui.console.views.view import View

if TYPE_CHECKING:
    from famtui.console.desk import Desk

NARROW = 100
_PLACES, _WIDEST_PLACES = 18, 28


def fit_places(desk: "Desk", places: Table) -> None:
    """Where there is room, long names and large counts widen the pane, so that names stay distinct."""
    wanted = max((len(row.item.label) for row in places.rows), default=0) + places.columns[-1].width + 6
    desk.places.styles.width = _PLACES if desk.narrow else min(max(wanted, _PLACES), _WIDEST_PLACES)


def arrange(desk: "Desk", view: View) -> None:
    home, narrow, zoomed = view.panes is not None, desk.narrow, desk.zoomed
    desk.places.display = not (home or zoomed)
    desk.rows.display = not zoomed
    desk.grid.display = home and not (narrow or zoomed)
    desk.bars["summary"].display = home and narrow and not zoomed
    stacked = narrow or view.stacked
    desk.pair.styles.layout = "vertical" if stacked else "horizontal"
    widths = ("1fr", "1fr") if stacked else ("4fr", "5fr") if view.for_reading else ("11fr", "9fr")
    desk.rows.styles.width, desk.detail.styles.width = widths
    desk.rows.styles.height = (7 if narrow else 9) if stacked and view.for_reading else "1fr"
