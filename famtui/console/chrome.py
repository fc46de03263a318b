"""The header, the tabs and the key hints."""

from collections.abc import Sequence
from itertools import pairwise

from famstore.fam.roots import BY_THE_DEMO
from famstore.loops.night import dollars
from famstore.oversight.findings.finding import URGENT
from famstore.oversight.story import Story
from famstore.text import clock_time, local, one_line
from famtui.console.actions.ui import Ui
from famtui.console.browser import Browser
from famtui.console.content import Cell, Selection
from famtui.console.keys import spelled
from famtui.console.tones import ACCENT, BAD, DIM, FAINT, GOOD, KEY, PLAIN, STRONG, WARN
from famtui.console.views import brief, home
from famtui.console.views.catalogue import TABS
from famtui.console.views.view import Listing, Place, Scene
from famtui.console.widgets.bar import Piece, hint

STOP = "stop "
"""A click on a place presses this key, with the place's number."""
_BAR = 12
_PLACE_IN = {"tasks": "leases", "agents": "team", "changes": "proposals"}
"""If the operator has given a tab's key away, the tab shows the key of this place in it."""
_TO_TRY = "x lands, r releases the stuck message, and S plays the next night."


def draw(screen: Browser, ui: Ui, selection: Selection, stale_because: str) -> None:
    _header(screen, ui, stale_because)
    _tabs(screen, ui)
    _top(screen, ui)
    _footer(screen, ui, selection)


def _spend(scene: Scene) -> list[Cell]:
    """With a cap, it is that night's own."""
    last, shown = scene.snapshot.night, scene.brief
    if last and last.max_spend and shown and shown.night_spend:
        return [(f" {shown.night_spend.cost}", STRONG), (f" of {dollars(last.max_spend)} ", DIM)]
    if shown and shown.spend.cost_usd is not None:
        return [(f" {shown.spend.cost} ", STRONG)]
    return [(" cost unknown ", DIM)] if shown and shown.spend.unknown else []


def _night(scene: Scene, ui: Ui) -> list[Cell]:
    if not scene.snapshot.is_night:
        return [] if ui.read_only else [(f" {spelled(ui.keymap.key('night'))}", KEY), (" Start ", DIM)]
    if all(box.loop.is_stopping for box in scene.snapshot.agents if box.loop and box.loop.alive):
        return [(" stopping ", WARN)]
    night = scene.snapshot.night
    until = (
        f" until {clock_time(night.until, scene.now)}" if night and night.until and not night.ended_at else ""
    )
    return [(f" night on{until} ", ACCENT)]


def _header(screen: Browser, ui: Ui, stale_because: str) -> None:
    left: list[Cell] = [("famtui", KEY)]
    right: list[Cell] = [(" read-only ", WARN)] if ui.read_only else []
    if scene := ui.scene:
        if not scene.snapshot.settings.sandbox.enabled and ui.operator.fam.found_by != BY_THE_DEMO:
            right.append((" no sandbox ", WARN))
        told, pressing = scene.look.story, any(f.severity == URGENT for f in scene.findings)
        number = len(scene.findings) - bool(told.landing)
        left.append((f"  {one_line(scene.snapshot.name, 30)}", STRONG))
        has_room = (ui.listing.view.panes and not right) or not screen.narrow
        if has_room and scene.look.story.shares and (title := scene.snapshot.board.plan_title):
            left.append((f" · {one_line(title, 16 if screen.narrow else 40)}", PLAIN))
        is_told = told.sentence and ui.listing.view.panes
        if not stale_because and (number or not is_told):
            tone = BAD if pressing and not is_told else WARN if number else GOOD
            left.append(
                (f"   {'ready to land' if told.landing and not number else home.needing(number)}", tone)
                if number or scene.snapshot.survey.done
                else ("   looking…", DIM)
            )
        right += [*_spend(scene), *_night(scene, ui)]
        right += [(" stale since" * bool(stale_because), BAD), (f" {local(scene.now, '%H:%M')}", DIM)]
    if stale_because:
        left.append((f" {one_line(stale_because)}", BAD))
    screen.bars["header"].show([Piece(left)], right=[Piece(right)])


def _tabs(screen: Browser, ui: Ui) -> None:
    def piece(name: str, label: str, key: str) -> Piece:
        if name == screen.shown_view.tab:
            return Piece([(f"[{key} {label}]", KEY), " "], key)
        return Piece([(f" {key}", STRONG), (f" {label} ", DIM)], key)

    keys = {name: ui.keymap.key(name) or ui.keymap.key(_PLACE_IN.get(name, name)) for name in TABS}
    screen.bars["tabs"].show([piece(name, tab.label, keys[name]) for name, tab in TABS.items()])


def _stops(stops: Sequence[Place], listing: Listing, width: int) -> list[Piece]:
    """From the first, or from a later one if that is needed to show where the operator is."""
    pieces, here = [], 0
    for number, stop in enumerate(stops):
        is_here = (stop.view, stop.key) == (listing.view.name, listing.place)
        cells = [
            (f"‹{stop.label}›", ACCENT) if is_here else (stop.label, DIM),
            (f" {stop.number:,}" if stop.number else "", stop.tone),
        ]
        pieces.append(Piece([*cells, "   "], f"{STOP}{number}"))
        here = number if is_here else here
    first = next(
        (n for n in range(here + 1) if sum(each.width for each in pieces[n : here + 2]) <= width), here
    )
    return pieces[first:]


def _sentence(told: Story, width: int) -> list[Cell]:
    length = min(max(width - len(told.sentence) - 2, 0), _BAR)
    total, bar = sum(told.shares), list[Cell]()
    edges = [round(length * sum(told.shares[:number]) / total) for number in range(4)] if total else []
    for (start, end), ink, tone in zip(pairwise(edges), "█▒░", (GOOD, WARN, FAINT), strict=False):
        bar.append((ink * (end - start), tone))
    head, stop, rest = told.sentence.partition(". ")
    return [*bar, "  " * bool(bar and length), (head + stop, STRONG), rest]


def _top(screen: Browser, ui: Ui) -> None:
    """Under the tabs: Home's sentence and what else is new, or the places of a tab that has several."""
    bar, scene, lines, keys = screen.bars["brief"], ui.scene, list[list[Piece]](), list[Piece]()
    if screen.frame and screen.frame.stops:
        keys = [hint(ui.keymap.key("next_place"), "Next")]
        lines = [_stops(screen.frame.stops, screen.frame.query.listing, screen.size.width - 12)]
    elif scene and screen.shown_view.panes:
        told, shown = scene.look.story, scene.brief
        said = [_sentence(told, screen.size.width - 2)] if told.sentence else []
        if scene.fam.found_by == BY_THE_DEMO and told.shares and not scene.snapshot.is_night:
            said.append(
                [
                    ("Try it: ", KEY),
                    (_TO_TRY if told.changes else "S plays the next night, in about 20 seconds.", DIM),
                ]
            )
        elif shown and shown.counts() and not (screen.narrow and said):
            more = [] if screen.narrow or told.shares else brief.lines(shown, screen.room_for_brief())
            said += [[(brief.in_a_line(shown, scene.now, bool(told.shares)), DIM)], *more]
        lines = [[Piece(cells)] for cells in said]
        keys = [hint(ui.keymap.key("brief"), "Brief"), hint(ui.keymap.key("caught_up"), "Caught up")]
        keys = [] if screen.narrow and told.sentence else keys[: 1 if ui.read_only else 2]
    bar.show(*lines, right=keys)
    bar.display, bar.styles.height = bool(lines), len(lines)


def _go_on(scene: Scene) -> str:
    """The label of the key that starts the night, where tasks are left."""
    cap = scene.snapshot.evening.max_spend
    return f"Go on ({dollars(cap)})" if cap and scene.look.story.causes else "Start"


def _footer(screen: Browser, ui: Ui, selection: Selection) -> None:
    keymap, scene = ui.keymap, ui.scene
    is_for_plans = ui.listing.view.name == "tasks" or (ui.listing.view.panes and not selection.items)
    is_for_tonight = (
        scene
        and (scene.snapshot.open_tasks or scene.look.story.causes)
        and not scene.snapshot.is_night
        and ui.listing.view.panes
    )
    also = {"plan": is_for_plans, "night": is_for_tonight}
    actions = ui.offered()
    offered = {keymap.key(a.name): a for a in reversed(actions) if a.is_hinted(selection) or also.get(a.name)}
    first = sorted(offered.values(), key=lambda action: (action.rank(selection), actions.index(action)))
    labels = {"night": _go_on(scene)} if scene and not scene.snapshot.is_night else {}
    left = [
        hint(key, labels.get(a.name) or a.label_for(selection)) for a in first if (key := keymap.key(a.name))
    ]
    screen.bars["footer"].show(
        left, right=[hint(keymap.key("help"), "Help"), hint(keymap.key("quit"), "Quit")]
    )
