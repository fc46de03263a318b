"""What goes below and beside a list: Home's panes or their tallies, the night's timeline, and the plan."""

from collections.abc import Sequence
from itertools import accumulate

from rich.cells import cell_len

from famtui.console.content import Cell, Table, dotted, spanned
from famtui.console.layout import Layout
from famtui.console.threads.frames import Frame
from famtui.console.tones import DIM, GOOD
from famtui.console.views.home import Tally
from famtui.console.widgets.bar import Piece, hint
from famtui.console.widgets.toned import fitted

Lines = list[list[Cell]]


def _to_width(cells: Sequence[Cell], width: int) -> list[Cell]:
    found: list[Cell] = []
    for text, tone in map(spanned, cells):
        found.append((fitted(text, size := min(cell_len(text), width)), tone))
        width -= size
    return [*found, " " * width]


def _tally(tally: Tally, label: int, room: int) -> list[Cell]:
    """As many of its numbers as fit whole, and the first in any case."""
    fit = sum(end - 3 + label <= room for end in accumulate(cell_len(text) + 3 for text, _ in tally.cells))
    return [(f"{tally.label:<{label}}", DIM), *dotted(tally.cells[: max(fit, 1)] or [("none", DIM)])]


def _tallies(tallies: Sequence[Tally], width: int, *, is_full: bool) -> Lines:
    if not is_full and not any(each.holds_something for each in tallies):
        lead: list[Cell] = [("✓ ", GOOD)] * (len(tallies) == 4)
        return [[*lead, *((f"{each.if_empty}   ", DIM) for each in tallies)]] if tallies else []
    if is_full:
        return [_tally(each, 13, 10**6) for each in tallies]
    left, lines = width * 9 // 20, Lines()
    for number in range(0, len(tallies), 2):
        first, *second = tallies[number : number + 2]
        room, label = (
            width - left - 13 + 12 * bool(number),
            max(len(each.label) for each in tallies[1::2] or [first]),
        )
        right = [cell for each in second for cell in _tally(each, label + 1, room)]
        lines.append([*_to_width(_tally(first, 13, left), left), " ", *right])
    return lines


def _rows(table: Table, now: float, width: int, most: int) -> Lines:
    rest = width - sum(column.width + 1 for column in table.columns)
    lines: Lines = [
        [
            (fitted(spanned(cell)[0], column.width or rest, column.right) + " ", spanned(cell)[1])
            for column, cell in zip(table.columns, row.cells(row.item, now), strict=True)
        ]
        for row in table.rows[:most]
    ]
    return (
        [*lines[:-1], [(f"and {len(table.rows) - most + 1:,} more, in Tasks", DIM)]]
        if len(table.rows) > most
        else lines
    )


def draw(screen: Layout, frame: Frame, opened: int | None) -> None:
    """With a plan, each of Home's panes is shown if there is room and it holds something, or if it is `opened`."""
    (width, height), is_full = screen.app.size, not frame.scene.look.story.shares
    shown = {
        number: len(frame.panes[number].rows)
        for number, each in enumerate(frame.tallies)
        if number == opened or (not screen.narrow and (is_full or each.holds_something))
    }
    below = frame.night if not frame.plan else None
    screen.fit_extras(
        shown, is_full and not screen.narrow, has_aside=bool(frame.plan), has_timeline=bool(below)
    )
    rest = [each for number, each in enumerate(frame.tallies) if number not in shown]
    lines = (
        below.lines(width - 2, height // 3)
        if below
        else _tallies(rest, width - 2, is_full=is_full and not shown)
        if rest
        else []
    )
    bar, key = screen.bars["summary"], [hint("tab", "Opens")] * bool(rest and screen.narrow)
    bar.show(*([Piece(cells)] for cells in lines), right=key)
    bar.display, bar.styles.height = bool(lines) and not screen.zoomed, len(lines)
    if frame.plan:
        room, tall = (
            width // 2 - 4,
            height
            - 6
            - len(lines)
            - int(screen.grid.styles.height.value if shown and screen.grid.styles.height else 0),
        )
        night = [[], *frame.night.lines(room, tall // 3)] if frame.night else []
        screen.aside.label(frame.plan.title, "")
        screen.aside.show(
            *(
                [Piece(cells)]
                for cells in (*_rows(frame.plan, frame.scene.now, room, max(tall - len(night), 2)), *night)
            )
        )
