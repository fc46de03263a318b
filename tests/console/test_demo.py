"""The demo's night of work, and its scripted agents."""

import signal

import pytest

from famtui.demo.stage import troubled
from support.console import console, press, select, words
from support.fams import git
from support.terminal import Terminal


@pytest.fixture
def demo(tmp_path, clock):
    with troubled(tmp_path, clock) as (fam, crew):
        yield fam, crew


def work(crew, beats):
    for _ in range(beats):
        crew.beat()


async def test_trouble_waits_for_the_operator_and_a_released_message_is_picked_up(demo):
    fam, crew = demo
    [held] = (fam.root / "bo/processing").iterdir()
    work(crew, 12)
    async with console(fam) as pilot:
        listed = words(pilot, "#list")
        await press(pilot, "G")
        for kind in ("Stuck message", "Lease expired", "Ready to close", "Damaged"):
            assert kind in listed + words(pilot, "#list")
        await select(pilot, "Review the parser")
        await press(pilot, "r")
        work(crew, 12)
        await press(pilot, "2", "/", *"trailing", "enter")
        assert "Reviewed. The escapes are right" in words(pilot, "#detail")
    assert (fam.root / "bo/cur" / held.name).exists()


async def test_closing_commits_in_the_demos_own_repo_and_the_crew_carries_on(demo):
    fam, crew = demo
    async with console(fam) as pilot:
        await press(pilot, "5")
        await select(pilot, "release-2-4")
        await press(pilot, "x", "enter")
    work(crew, 45)
    assert git(fam.checkout.top, "log", "-1", "--format=%s") == "Add the minutes of session release-2-4"


@pytest.mark.parametrize(("ending", "code"), [("q", 0), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_however_it_ends_the_terminal_is_restored_and_the_folder_removed(tmp_path, ending, code):
    (scratch := tmp_path / "scratch").mkdir()
    with Terminal("demo", env={"TMPDIR": scratch}) as terminal:
        terminal.wait_for("8 of 8 ready")
        assert len(list(scratch.iterdir())) == 1
        if ending == "q":
            terminal.press(ending)
        else:
            terminal.process.send_signal(ending)
        assert terminal.finish() == code
    assert list(scratch.iterdir()) == []
    for on, off in (("1049h", "1049l"), ("1000h", "1000l"), ("25l", "25h")):  # screen, mouse, cursor
        assert terminal.raw.rindex(f"\x1b[?{off}".encode()) > terminal.raw.rindex(f"\x1b[?{on}".encode())


def test_the_good_morning_lands_with_one_key_and_plays_the_next_night(tmp_path):
    with Terminal("demo", env={"TMPDIR": tmp_path}, size=(80, 24)) as terminal:
        steps = {
            "8 of 8 ready": "x",
            "Land 8 changes": "\r",
            "8 of 8 landed": "S",
            "5 new tasks": "\r",
            "post 5 tasks?": "\r",
        }
        for seen, key in steps.items():
            terminal.wait_for(seen)
            terminal.press(key)
        terminal.wait_for("5 of 5 ready")
        terminal.press("q")
        assert terminal.finish() == 0
