"""Moving around."""

from typing import TYPE_CHECKING

from famstore.fam.journal import Event
from famstore.oversight.records import FINDERS
from famtui.console.content import Selection
from famtui.console.flows import finding
from famtui.console.views.catalogue import HOME, address_of
from famtui.console.views.home import SNOOZED
from famtui.console.views.view import ALL, View

if TYPE_CHECKING:
    from famtui.console.desk import Desk


def go(view: View, desk: "Desk", selection: Selection) -> None:
    desk.go(view)


def pane(step: int, wrap: bool, desk: "Desk", selection: Selection) -> None:
    desk.cycle_focus(step, wrap=wrap)


def place(step: int, desk: "Desk", selection: Selection) -> None:
    if desk.listing.view.places:
        desk.places.step(step)


async def open_row(desk: "Desk", selection: Selection) -> None:
    row = desk.active.row
    if desk.focused is desk.places:
        desk.focus_on(desk.rows)
    elif (
        row
        and desk.listing.view is HOME
        and desk.focused is desk.active
        and (address := address_of(row.item))
    ):
        desk.go(*address)
    elif row and isinstance(event := row.item, Event) and desk.focused is desk.rows and event.kind in FINDERS:
        await finding.jump(desk, event.kind, event.id, event.whose)
    elif row:
        desk.zoom(True)
        desk.focus_on(desk.detail)


def snoozed(desk: "Desk", selection: Selection) -> None:
    desk.go(HOME, ALL if desk.listing.place == SNOOZED else SNOOZED)


def back(desk: "Desk", selection: Selection) -> None:
    desk.back()


def mark(desk: "Desk", selection: Selection) -> None:
    desk.active.toggle_mark()


def filter_rows(desk: "Desk", selection: Selection) -> None:
    desk.start_filter()


def leave(desk: "Desk", selection: Selection) -> None:
    desk.console.exit()
