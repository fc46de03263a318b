"""The header, the tabs and the key hints."""

from typing import TYPE_CHECKING

from famstore.oversight.finding import QUESTION, URGENT
from famstore.text import local, one_line
from famtui.console import actions
from famtui.console.content import BAD, DIM, GOOD, KEY, STRONG, WARN, Cell
from famtui.console.views.catalogue import VIEWS
from famtui.console.widgets.bar import Piece, hint

if TYPE_CHECKING:
    from famtui.console.desk import Desk


def draw(desk: "Desk", stale_because: str) -> None:
    _header(desk, stale_because)
    _tabs(desk)
    _footer(desk)


def _header(desk: "Desk", stale_because: str) -> None:
    left: list[Cell] = [("famtui", KEY)]
    right: list[Cell] = [(" read-only ", WARN)] if desk.read_only else []
    if desk.frame:
        scene = desk.frame.scene
        number, pressing = len(scene.findings), any(f.severity in (QUESTION, URGENT) for f in scene.findings)
        needs = f"{number} need{'s' * (number == 1)} you" if number else "all quiet"
        left.append((f"  {one_line(scene.snapshot.name, 30)}   ", STRONG))
        if not stale_because:
            left.append((needs, BAD if pressing else WARN if number else GOOD))
        state = (" stale since", BAD) if stale_because else (" live", GOOD)
        right += [state, (f" {local(scene.now, '%H:%M')}", DIM)]
    if stale_because:
        left.append((f" {one_line(stale_because)}", BAD))
    desk.bars["header"].show([Piece(left)], right=[Piece(right)])


def _tabs(desk: "Desk") -> None:
    def tabs(short: bool) -> list[Piece]:
        pieces = []
        for view in VIEWS:
            key, gap = desk.keymap.key(view.name.lower()), " " if short else "  "
            if view is desk.listing.view:
                pieces.append(Piece([(f"[{key} {view.name}]", KEY), gap], key))
            else:
                pieces.append(
                    Piece([(key, STRONG), (f" {view.short_name if short else view.name}{gap}", DIM)], key)
                )
        return pieces

    full = tabs(short=False)
    desk.bars["tabs"].show(
        full if sum(piece.width for piece in full) <= desk.size.width - 2 else tabs(short=True)
    )


def _footer(desk: "Desk") -> None:
    keymap, selection = desk.keymap, desk.selection()
    offered = [a for a in actions.available(desk) if a.hinted and a.why_not(selection) is None]
    left = [hint(keymap.key(action.name), action.label_for(selection)) for action in offered]
    desk.bars["footer"].show(left, right=[hint(keymap.key("help"), "Help"), hint(keymap.key("quit"), "Quit")])
