"""Release, marks and undo."""

import pytest

from famstore import mail, tasks
from famtui.console import main_screen
from support.console import console, current_row, lines, press, screen_text, select, settled, words
from support.fams import contents
from support.stories import claimed_task, places, stuck_message


async def test_a_stuck_message_says_why_and_is_released_then_put_back(fam, stuck):
    async with console(fam) as pilot:
        await select(pilot, "Stuck message")
        assert "bo reserved this at 08:42 and never acked. bo's server has ended." in words(pilot, "#detail")
        await press(pilot, "r")
        assert words(pilot, "#notice") == "✓ Released “Review the parser” to bo's inbox. u undoes it."
        assert places(fam, stuck) == ["bo/new"]
        assert "Stuck message" not in words(pilot, "#list")
        await press(pilot, "u")
        assert words(pilot, "#notice") == "✓ Undid the release of “Review the parser”."
        assert places(fam, stuck) == ["bo/processing"]
        await press(pilot, "u")
        assert words(pilot, "#notice") == "! There is nothing to undo."


async def test_an_expired_lease_goes_back_to_the_queue_and_into_the_log(fam, expired):
    async with console(fam) as pilot:
        await press(pilot, "4", "r")
        assert current_row(pilot) == "> Migrate the tables next up"
        await press(pilot, "L")
        assert lines(pilot, "#text") == ["Jun 10 09:43:00 released Migrate the tables ada"]
    assert places(fam, expired) == ["tasks/open"]


async def test_undo_leaves_a_message_that_was_taken_since(fam, bo, stuck):
    async with console(fam) as pilot:
        await press(pilot, "3", "r")
        mail.ack(bo, mail.receive(bo).id)
        await press(pilot, "u")
        assert words(pilot, "#notice").startswith("! Can't undo the release of “Review the parser”:")
    assert places(fam, stuck) == ["bo/cur"]


async def test_undo_names_whoever_has_taken_the_message_since(fam, bo, stuck):
    async with console(fam) as pilot:
        await press(pilot, "3", "r")
        mail.ack(bo, mail.receive(bo).id)
        await press(pilot, "u")
        assert "Can't undo the release of “Review the parser”: bo acked it" in words(pilot, "#notice")


async def test_a_lease_renewed_since_it_was_drawn_is_released_only_after_a_yes(fam, ada, expired):
    async with console(fam) as pilot:
        await press(pilot, "4")
        tasks.heartbeat(ada, expired.id, ttl=120)
        await press(pilot, "r")
        assert "ada still holds “Migrate the tables”, for 2m more." in words(pilot, "#box")
        await press(pilot, "escape")
        assert places(fam, expired) == ["tasks/claimed/ada"]
        await press(pilot, "r", "enter")
    assert places(fam, expired) == ["tasks/open"]


async def test_marked_rows_are_released_and_undone_together(fam, ada, bo, clock):
    held = []
    for subject in ("First", "Second", "Third"):
        held.append(stuck_message(ada, bo, subject))
        clock.advance(1)
    async with console(fam) as pilot:
        await press(pilot, "3", "space", "j", "space")
        assert "2 marked" in screen_text(pilot)
        await press(pilot, "r")
        assert words(pilot, "#notice") == "✓ Released 2 items. u undoes it."
        assert [places(fam, m) for m in held] == [["bo/new"], ["bo/processing"], ["bo/new"]]
        await press(pilot, "u")
    assert [places(fam, m) for m in held] == [["bo/processing"]] * 3


async def test_one_key_releases_everything_that_one_dead_receiver_held(fam, ada, bo):
    held = [stuck_message(ada, bo, f"Part {number}") for number in range(5)]
    async with console(fam) as pilot:
        await select(pilot, "5 messages reserved")
        await press(pilot, "r")
    assert [places(fam, message) for message in held] == [["bo/new"]] * 5


async def test_a_marked_row_that_a_filter_hides_is_not_touched(fam, ada, bo):
    hidden, shown = stuck_message(ada, bo, "Parser"), stuck_message(ada, bo, "Wheels")
    async with console(fam) as pilot:
        await press(pilot, "3", "space", "space", "/", *"wheels", "enter", "r")
    assert (places(fam, hidden), places(fam, shown)) == (["bo/processing"], ["bo/new"])


async def test_the_selected_row_is_released_though_others_arrive_above_it(fam, cy, clock, expired):
    async with console(fam) as pilot:
        await press(pilot, "4")
        clock.advance(-7200)
        older = claimed_task(cy, text="Build the wheels")
        clock.advance(7200)
        await settled(pilot)
        assert "Build the wheels" in lines(pilot)[0]
        await press(pilot, "r")
    assert (places(fam, expired), places(fam, older)) == (["tasks/open"], ["tasks/claimed/cy"])


@pytest.mark.parametrize("marking", [(), ("space", "G")], ids=["under the cursor", "marked"])
async def test_a_key_meant_for_a_row_that_just_vanished_spares_the_next(
    fam, ada, bo, clock, stuck, monkeypatch, marking
):
    monkeypatch.setattr(main_screen, "_REACTION", 30)
    clock.advance(1)
    other = stuck_message(ada, bo, "Innocent")
    async with console(fam) as pilot:
        await press(pilot, "3")
        await select(pilot, "Review the parser")
        await press(pilot, *marking)
        mail.ack(bo, stuck.id)
        await settled(pilot)
        await press(pilot, "r")
        assert "went away just now, so nothing was done." in words(pilot, "#notice")
    assert places(fam, other) == ["bo/processing"]


@pytest.mark.parametrize("view", ["1", "3"])
async def test_a_row_that_went_while_its_view_was_closed_is_not_shown_again_and_costs_no_key(
    fam, ada, bo, clock, stuck, monkeypatch, view
):
    monkeypatch.setattr(main_screen, "_REACTION", 30)
    other = stuck_message(bo, ada, "Next in line")
    clock.advance(3600)
    async with console(fam) as pilot:
        await press(pilot, view)
        await select(pilot, "Review the parser")
        await press(pilot, "5")
        mail.ack(bo, stuck.id)
        await settled(pilot)
        await press(pilot, view)
        await settled(pilot)
        await press(pilot, "r")
        assert "went away" not in words(pilot, "#notice")
    assert places(fam, other) == ["ada/new"]


async def test_a_row_of_one_of_homes_panes_can_be_marked_unmarked_and_released(fam, expired):
    async with console(fam) as pilot:
        await press(pilot, "tab", "tab", "tab", "space")
        assert "1 marked" in screen_text(pilot)
        await press(pilot, "escape")
        assert "1 marked" not in screen_text(pilot)
        await press(pilot, "r")
    assert places(fam, expired) == ["tasks/open"]


async def test_a_key_that_does_not_apply_says_what_it_needs(fam, stuck):
    async with console(fam) as pilot:
        await press(pilot, "3", "x")
        assert words(pilot, "#notice") == "! Nothing is ready to land, and this is no session to close."
        await press(pilot, "4", "r")
        assert words(pilot, "#notice") == "! Release needs a reserved message or a claimed task."


async def test_read_only_removes_the_actions_from_keys_footer_help_and_palette(fam, stuck, auth):
    before = contents(fam.root)
    async with console(fam, read_only=True) as pilot:
        await press(pilot, "5", "x", "c", "p", "a", "u", "3", "r")
        assert words(pilot, "#notice") == "! The console is read-only."
        assert "read-only" in words(pilot, "#header")
        assert "Release" not in words(pilot, "#footer")
        await press(pilot, "?")
        assert "Undo" not in words(pilot, "#box")
        await press(pilot, "escape", ":", *"release")
        assert lines(pilot, "#choices") == ["Nothing matches."]
    assert contents(fam.root) == before
