"""The header, the tabs and the key hints."""

from famstore.fam.roots import BY_THE_DEMO
from famstore.oversight.findings.finding import QUESTION, URGENT
from famstore.runs.totals import money
from famstore.text import clock_time, count, local, one_line
from famtui.console.actions.ui import Ui
from famtui.console.content import Cell, Selection
from famtui.console.keys import spelled
from famtui.console.layout import Layout
from famtui.console.tones import ACCENT, BAD, DIM, FAINT, GOOD, KEY, PLAIN, STRONG, WARN
from famtui.console.views import brief, home
from famtui.console.views.catalogue import VIEWS
from famtui.console.views.view import Scene, View
from famtui.console.widgets.bar import Piece, hint

_FOR_THE_BRIEF = 45  # with less, the right side leaves only a stub of it
_LEAST_NEEDED = ("reservations", "contracts", "sessions", "feed", "team", "proposals", "mail")


def draw(screen: Layout, ui: Ui, selection: Selection, stale_because: str) -> None:
    _header(screen, ui, stale_because)
    _tabs(screen, ui)
    _brief(screen, ui)
    _footer(screen, ui, selection)


def _is_started(scene: Scene) -> bool:
    return scene.snapshot.board.is_tended or any(box.loop and box.loop.alive for box in scene.snapshot.agents)


def _plan(scene: Scene, is_narrow: bool) -> list[Cell]:
    """A finished plan is shown until the operator has caught up with it."""
    progress, cars, shown = scene.snapshot.board.progress, scene.snapshot.train.cars, scene.brief
    is_news = progress and (
        progress.done < progress.total or cars or (shown and progress.moved_at > shown.since)
    )
    words = (
        [f"Plan {progress.done}/{progress.total}" if is_narrow else progress.in_words()]
        if progress and is_news
        else []
    )
    words += [f"{count(len(cars), 'change')} on the train"] if cars and not is_narrow else []
    return [cell for each in words for cell in ((" · ", DIM), (each, PLAIN))]


def _spend(scene: Scene) -> list[Cell]:
    """With a cap, it is that night's own."""
    night, shown = scene.snapshot.night, scene.brief
    if night and night.max_spend and shown and shown.night_spend:
        return [(" · night ", DIM), (shown.night_spend.cost, STRONG), (f" of {money(night.max_spend)}", DIM)]
    if shown and shown.spend.cost_usd is not None:
        return [(" · ", DIM), (shown.spend.cost, STRONG)]
    return [(" · cost unknown", DIM)] if shown and shown.spend.unknown else []


def _night(scene: Scene, ui: Ui) -> list[Cell]:
    if not _is_started(scene):
        return [] if ui.read_only else [(f" {spelled(ui.keymap.key('night'))}", KEY), (" Start ", DIM)]
    if all(box.loop.is_stopping for box in scene.snapshot.agents if box.loop and box.loop.alive):
        return [(" stopping ", WARN)]
    night = scene.snapshot.night
    until = (
        f" until {clock_time(night.until, scene.now)}" if night and night.until and not night.ended_at else ""
    )
    return [(f" night on{until} ", ACCENT)]


def _header(screen: Layout, ui: Ui, stale_because: str) -> None:
    left: list[Cell] = [("famtui", KEY)]
    right: list[Cell] = [(" read-only ", WARN)] if ui.read_only else []
    if scene := ui.scene:
        if not scene.snapshot.settings.sandbox.enabled and ui.operator.fam.found_by != BY_THE_DEMO:
            right.append((" no sandbox ", WARN))
        number, pressing = len(scene.findings), any(f.severity in (QUESTION, URGENT) for f in scene.findings)
        left.append((f"  {one_line(scene.snapshot.name, 30)}   ", STRONG))
        if not stale_because:
            is_known = number or scene.snapshot.survey.done
            left.append(
                (home.needing(number), BAD if pressing else WARN if number else GOOD)
                if is_known
                else ("looking…", DIM)
            )
            left += _plan(scene, screen.narrow) + _spend(scene)
            if scene.brief and not screen.narrow and screen.size.width - Piece(left).width > _FOR_THE_BRIEF:
                said = brief.the_rest if ui.listing.view.panes else brief.in_a_line
                left.append((f" · {said(scene.brief, scene.now)}", DIM))
        right += _night(scene, ui)
        state = (" stale since", BAD) if stale_because else (" live", GOOD)
        right += [state, (f" {local(scene.now, '%H:%M')}", DIM)]
    if stale_because:
        left.append((f" {one_line(stale_because)}", BAD))
    screen.bars["header"].show([Piece(left)], right=[Piece(right)])


def _tabs(screen: Layout, ui: Ui) -> None:
    """A name is shown whole or not at all. The views with nothing in them are the first to show only their keys."""
    empty = [view for view in VIEWS.values() if ui.scene and view.is_empty(ui.scene)]
    giving_way = sorted((VIEWS[name] for name in _LEAST_NEEDED), key=lambda view: view not in empty)

    def tab(view: View, key: str, is_named: bool, gap: str) -> Piece:
        if view is screen.shown_view:
            return Piece([(f"[{key} {view.name}]", KEY), gap], key)
        tone = FAINT if view in empty else DIM
        return Piece(
            [(key, FAINT if view in empty else STRONG), ((f" {view.name}" if is_named else "…") + gap, tone)],
            key,
        )

    for unnamed, gap in (
        (giving_way[:number], gap) for number in range(len(giving_way) + 1) for gap in ("  ", " ")
    ):
        pieces = [tab(view, ui.keymap.key(name), view not in unnamed, gap) for name, view in VIEWS.items()]
        if sum(piece.width for piece in pieces) <= screen.size.width - 2 and (
            gap == "  " or not set(unnamed) <= set(empty)
        ):
            break
    screen.bars["tabs"].show(pieces)


def _brief(screen: Layout, ui: Ui) -> None:
    bar, shown = screen.bars["brief"], ui.scene and ui.scene.brief
    lines: list[list[Cell]] = []
    if ui.scene and shown and (shown.counts() or shown.account.ready) and ui.listing.view.panes:
        words = " · ".join([*shown.account.headline(), brief.in_a_line(shown, ui.scene.now)])
        lines = [[(words, DIM)]] if screen.narrow else brief.lines(shown, screen.room_for_brief())
    keys = [
        hint(ui.keymap.key(name), label) for name, label in (("brief", "Brief"), ("caught_up", "Caught up"))
    ]
    bar.show(*([Piece(cells)] for cells in lines), right=keys[: 1 if ui.read_only else 2])
    bar.display, bar.styles.height = bool(lines), len(lines)


def _footer(screen: Layout, ui: Ui, selection: Selection) -> None:
    keymap = ui.keymap
    offered = [a for a in ui.offered() if a.is_hinted(selection) and keymap.key(a.name)]
    left = [hint(keymap.key(action.name), action.label_for(selection)) for action in offered]
    screen.bars["footer"].show(
        left, right=[hint(keymap.key("help"), "Help"), hint(keymap.key("quit"), "Quit")]
    )
