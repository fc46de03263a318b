"""Moving around and reading, by key and by mouse."""

from famstore import mail, tasks
from famstore.errors import Refused
from famstore.fam import gate, registry
from famstore.fam.handles import stand_in_operator
from famtui.console import theme
from famtui.console.actions.table import ACTIONS
from famtui.console.views.catalogue import VIEWS
from famtui.console.views.view import FIRST_DEPTH
from support.console import SMALL, console, current_row, lines, press, screen_text, select, settled, words
from support.fams import contents
from support.stories import claimed_task, places


async def click(pilot, text):
    y, line = next((y, line) for y, line in enumerate(screen_text(pilot).split("\n")) if text in line)
    await pilot.click(offset=(line.index(text), y))
    await settled(pilot)


async def test_empty_panes_say_what_would_appear_there(fam):
    async with console(fam) as pilot:
        assert "Nothing needs you." in words(pilot, "#list")
        assert "No task is claimed." in screen_text(pilot)
        for key, text in zip(
            "2345", ("No mail yet.", "Nothing is reserved.", "No tasks yet.", "No sessions"), strict=True
        ):
            await press(pilot, key)
            assert words(pilot, "#list").startswith(text)


async def test_every_key_is_harmless_in_every_view_of_an_empty_fam_in_a_tiny_terminal(fam):
    before = contents(fam.root)
    writing = ("caught_up", "pause", "pause_all")  # which need no row, or only the roster
    harmless = (a for a in ACTIONS if a.name not in ("quit", *writing))
    keys = [a.keys[0] for a in harmless if a.keys and not a.keys[0].isdigit()]
    async with console(fam, (20, 6)) as pilot:
        for number in range(1, len(VIEWS) + 1):
            await press(pilot, *(k for key in keys if key not in "?:L" for k in (str(number), key, "escape")))
        await press(pilot, "?", "G", "escape", ":", "escape", "L", "escape")
        assert pilot.app.screen is pilot.app.main
    assert contents(fam.root) == before


async def test_mail_lists_each_state_and_shows_the_body(fam, ada, bo, stuck):
    mail.send(ada, "bo", {"subject": "Old news"})
    mail.ack(bo, mail.receive(bo).id)
    mail.send(ada, "cy", {"subject": "Wheels", "body": "They are green."})
    async with console(fam) as pilot:
        await press(pilot, "2")
        assert lines(pilot) == [
            "> unread ada → cy Wheels 0s",
            "reserved ada → bo Review the parser 0s",
            "acked ada → bo Old news 0s",
        ]
        assert "They are green." in words(pilot, "#detail")
        await click(pilot, "  cy  ")
        assert lines(pilot) == ["> unread ada → cy Wheels 0s"]


async def test_leases_lists_the_expired_then_the_live_the_open_and_the_done(fam, ada, bo, clock):
    tasks.complete(ada, claimed_task(ada, text="Done").id)
    tasks.post(ada, {"title": "Open"})
    claimed_task(bo, text="Live", ttl=900)
    claimed_task(ada, text="Late")
    clock.advance(120)
    async with console(fam) as pilot:
        await press(pilot, "4")
        assert [line.replace("┄", "").replace("━", "").split() for line in lines(pilot)] == [
            [">", "ada", "Late", "expired", "1m"],
            ["bo", "Live", "13m", "left"],
            ["Open", "next", "up"],
            ["ada", "Done", "done", "2m", "ago"],
        ]


async def test_enter_goes_to_a_findings_row_then_reads_it_and_escape_steps_back(fam, expired):
    async with console(fam) as pilot:
        await select(pilot, "Lease expired")
        await press(pilot, "enter")
        assert "[4 Tasks]" in words(pilot, "#tabs")
        assert "Migrate the tables" in current_row(pilot)
        await press(pilot, "enter")
        assert "Tasks · 0 queued" not in screen_text(pilot)
        await press(pilot, "escape")
        assert "Tasks · 0 queued" in screen_text(pilot)
        await press(pilot, "escape")
        assert "[1 Home]" in words(pilot, "#tabs")


async def test_a_filter_searches_bodies_and_escape_clears_it(fam, ada, stuck):
    mail.send(ada, "cy", {"subject": "Wheels", "body": "Quite green on aarch64."})
    async with console(fam) as pilot:
        await press(pilot, "2", "/", *"QUITE", "space", *"aarch", "enter")
        assert lines(pilot) == ["> unread ada → cy Wheels 0s"]
        await press(pilot, "/", "z", "enter")
        assert words(pilot, "#list") == "Nothing matches “QUITE aarchz”."
        await press(pilot, "escape")
        assert len(lines(pilot)) == 2


async def test_a_click_on_a_tab_leaves_the_filter_and_a_click_on_a_hint_acts(fam, stuck):
    async with console(fam) as pilot:
        await press(pilot, "/", "p")
        await click(pilot, "3 Reserv")
        assert "[3 Reserv" in words(pilot, "#tabs")
        await click(pilot, "r Release")
    assert places(fam, stuck) == ["bo/new"]


async def test_raw_shows_the_file_and_copy_shows_the_whole_id(fam, stuck):
    async with console(fam) as pilot:
        await press(pilot, "3", "v")
        [path] = (fam.root / "bo/processing").iterdir()
        stored = [line.strip() for line in path.read_text().splitlines()]
        assert lines(pilot, "#text") == [f"bo/processing/{path.name}", *stored]
        await press(pilot, "v", "y")
        assert pilot.app.clipboard.partition("@")[0] == stuck.id
        assert words(pilot, "#notice") == f"Copied {pilot.app.clipboard}"


async def test_the_palette_runs_a_command_on_the_selected_row(fam, stuck):
    async with console(fam) as pilot:
        await press(pilot, "3", ":", *"relea", "enter")
        assert places(fam, stuck) == ["bo/new"]
        await press(pilot, ":", *"theme", "enter")
        assert pilot.app.screen.styles.background.hex.lower() == theme.LIGHT.background


async def test_help_says_when_there_is_more_and_covers_every_key(fam):
    async with console(fam, SMALL) as pilot:
        await press(pilot, "?")
        assert "↓ more" in screen_text(pilot)
        read = words(pilot, "#text")
        while "↓ more" in screen_text(pilot):
            await press(pilot, "ctrl+d")
            read += words(pilot, "#text")
    assert [action.name for action in ACTIONS if action.keys and action.help not in read] == []


async def test_a_terminal_with_a_light_background_gets_the_light_theme(fam, monkeypatch):
    monkeypatch.setenv("COLORFGBG", "0;15")
    async with console(fam) as pilot:
        assert pilot.app.screen.styles.background.hex.lower() == theme.LIGHT.background


async def test_long_history_is_read_as_far_as_it_is_scrolled(fam, ada, bo, clock):
    total = FIRST_DEPTH + 30
    for number in range(1, total + 1):
        clock.advance(1)
        mail.send(ada, "bo", {"subject": f"Note {number}."})
        mail.ack(bo, mail.receive(bo).id)
    async with console(fam) as pilot:
        await press(pilot, "2")
        assert f"1 of {total}" in screen_text(pilot)
        assert len(pilot.app.main.rows.table.rows) == FIRST_DEPTH
        await press(pilot, "G")
        assert "Note 31." in current_row(pilot)
        await press(pilot, "G")
        assert "Note 1." in current_row(pilot)


async def test_outside_any_fam_it_says_how_to_start_one():
    async with console(None, SMALL, why_no_fam="This folder is not in a git repo.") as pilot:
        assert "This folder is not in a git repo. famtui init" in words(pilot, "#intro")
        assert words(pilot, "#fams") == "None yet. A fam is listed once it is started."
        assert words(pilot, "#keys") == "q Quit"


async def test_a_known_fam_opens_from_the_welcome_screen(fam, stuck, monkeypatch):
    monkeypatch.setattr(gate, "as_operator", stand_in_operator)
    registry.remember(fam.root)
    async with console(None) as pilot:
        assert current_row(pilot, "#fams").startswith("> acme ")
        await press(pilot, "enter", "3", "r")
    assert places(fam, stuck) == ["bo/new"]


async def test_the_welcome_screen_returns_with_the_reason_when_a_fam_is_refused(fam, monkeypatch):
    def refuse(fam):
        raise Refused("It belongs to another repo.")

    monkeypatch.setattr(gate, "as_operator", refuse)
    registry.remember(fam.root)
    async with console(None) as pilot:
        await press(pilot, "enter")
        assert "It belongs to another repo." in words(pilot, "#intro")
