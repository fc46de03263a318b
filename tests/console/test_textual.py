"""Where the console leans on Textual's insides. These fail if an upgrade changes them."""

from textual.geometry import Region
from textual.theme import BUILTIN_THEMES
from textual.widget import Widget

from famstore.fam import console as names
from famtui.console.actions.table import ACTIONS
from support.console import console, press
from support.stories import stuck_message
from support.terminal import Terminal


def test_the_store_knows_every_action_and_theme():
    assert sorted(action.name for action in ACTIONS) == sorted(names.ACTIONS)
    assert set(names.THEMES) == {"dark", "light", *BUILTIN_THEMES}


async def test_a_pane_that_reuses_its_border_looks_as_textual_would_draw_it(fam, ada, bo):
    stuck_message(ada, bo)
    async with console(fam) as pilot:
        for pane in pilot.app.main.rows, pilot.app.main.detail:
            whole = Region(0, 0, *pane.outer_size)
            ours, textuals = pane.render_lines(whole), Widget.render_lines(pane, whole)
            assert [list(line.simplify()) for line in ours] == [list(line.simplify()) for line in textuals]


async def test_a_paint_waits_for_our_timer_and_not_textuals_slower_one(fam):
    async with console(fam) as pilot:
        assert pilot.app.screen._update_timer._interval == 1 / 250


async def test_a_field_runs_its_own_bindings_in_the_order_typed(fam):
    async with console(fam) as pilot:
        await press(pilot, "/", *"abc", "left", "backspace", "home", "x")
        assert pilot.app.main.filter.value == "xac"


def test_the_terminals_title_is_set(fam):
    with Terminal("--root", fam.root) as terminal:
        terminal.wait_until(lambda: f"\x1b]2;famtui {fam.name}".encode() in terminal.raw)
        assert terminal.screen.title.startswith(f"famtui {fam.name}")
