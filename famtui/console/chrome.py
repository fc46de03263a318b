"""The header, the tabs and the key hints."""

from typing import TYPE_CHECKING

from famstore.oversight.finding import QUESTION, URGENT
from famstore.text import local, one_line
from famtui.console import actions
from famtui.console.content import BAD, DIM, GOOD, KEY, STRONG, WARN, Cell
from famtui.console.views import brief, home
from famtui.console.views.catalogue import VIEWS
from famtui.console.widgets.bar import Piece, hint

if TYPE_CHECKING:
    from famtui.console.desk import Desk


def draw(desk: "Desk", stale_because: str) -> None:
    _header(desk, stale_because)
    _tabs(desk)
    _brief(desk)
    _footer(desk)


def _header(desk: "Desk", stale_because: str) -> None:
    left: list[Cell] = [("famtui", KEY)]
    right: list[Cell] = [(" read-only ", WARN)] if desk.read_only else []
    if desk.frame:
        scene = desk.frame.scene
        number, pressing = len(scene.findings), any(f.severity in (QUESTION, URGENT) for f in scene.findings)
        left.append((f"  {one_line(scene.snapshot.name, 30)}   ", STRONG))
        if not stale_because:
            left.append((home.needing(number), BAD if pressing else WARN if number else GOOD))
            if scene.brief and not desk.narrow:
                said = brief.the_rest if desk.listing.view.panes else brief.in_a_line
                left.append((f" · {said(scene.brief, scene.now)}", DIM))
        state = (" stale since", BAD) if stale_because else (" live", GOOD)
        right += [state, (f" {local(scene.now, '%H:%M')}", DIM)]
    if stale_because:
        left.append((f" {one_line(stale_because)}", BAD))
    desk.bars["header"].show([Piece(left)], right=[Piece(right)])


def _tabs(desk: "Desk") -> None:
    def tabs(short: bool, gap: str) -> list[Piece]:
        pieces = []
        for view in VIEWS:
            key = desk.keymap.key(view.name.lower())
            if view is (desk.frame.query.listing if desk.frame else desk.listing).view:
                pieces.append(Piece([(f"[{key} {view.name}]", KEY), gap], key))
            else:
                pieces.append(
                    Piece([(key, STRONG), (f" {view.short_name if short else view.name}{gap}", DIM)], key)
                )
        return pieces

    for short, gap in ((False, "  "), (False, " "), (True, "  "), (True, " ")):
        pieces = tabs(short, gap)
        if sum(piece.width for piece in pieces) <= desk.size.width - 2:
            break
    desk.bars["tabs"].show(pieces)


def _brief(desk: "Desk") -> None:
    bar, shown = desk.bars["brief"], desk.frame and desk.frame.scene.brief
    lines: list[list[Cell]] = []
    if desk.frame and shown and shown.counts() and desk.listing.view.panes:
        roomy = not desk.narrow
        lines = brief.lines(shown) if roomy else [[(brief.in_a_line(shown, desk.frame.scene.now), DIM)]]
    keys = [
        hint(desk.keymap.key(name), label) for name, label in (("brief", "Brief"), ("caught_up", "Caught up"))
    ]
    bar.show(*([Piece(cells)] for cells in lines), right=keys[: 1 if desk.read_only else 2])
    bar.display, bar.styles.height = bool(lines), len(lines)


def _footer(desk: "Desk") -> None:
    keymap, selection = desk.keymap, desk.selection()
    offered = [a for a in actions.available(desk) if a.is_hinted(selection) and keymap.key(a.name)]
    left = [hint(keymap.key(action.name), action.label_for(selection)) for action in offered]
    desk.bars["footer"].show(left, right=[hint(keymap.key("help"), "Help"), hint(keymap.key("quit"), "Quit")])
