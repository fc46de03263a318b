"""Loops as the operator sees them in the console."""

import re
import shlex
import sys

from famstore import sessions
from famstore.loops import status
from support import scripted_agent
from support.console import console, current_row, press, screen_text, select, words
from support.loops import loop_of, tell, texts
from support.stories import stored
from support.terminal import EXECUTABLE, Terminal

TEAM = "6"


async def test_two_loops_carry_a_discussion_to_a_cosigned_closeout_and_fall_quiet(project):
    fam, agent = project.fam, shlex.join([sys.executable, scripted_agent.__file__, EXECUTABLE])

    def is_quiet():
        waiting = [
            one
            for box in ("ada", "bo")
            for state in ("new", "processing")
            for one in project.ids(f"{box}/{state}")
        ]
        return not waiting and len(sessions.read(fam, "auth")) == 9

    with Terminal("loop", "--all", "--exec", agent, cwd=project.repo) as loops:
        loops.wait_for("Waking ada and bo on mail.")
        with Terminal("session", "new", "auth", "Tokens or cookies?", cwd=project.repo) as operator:
            assert operator.finish() == 0
        loops.wait_until(is_quiet)
        async with console(fam) as pilot:
            await select(pilot, "Ready to close")
            assert "ada and bo" in words(pilot, "#detail")
        loops.press("\x03")
        assert (loops.finish(), "failed" in loops.text, is_quiet()) == (0, False, True)
    assert [(entry.actor, entry.body) for entry in sessions.read(fam, "auth")] == [
        ("operator", "Tokens or cookies?"),
        *((actor, f"Round {number}") for number in (1, 2, 3) for actor in ("ada", "bo")),
        ("ada", "Tokens it is"),
        ("bo", "Tokens it is"),
    ]
    assert {one["type"] for box in ("ada", "bo") for one in stored(fam, f"{box}/cur")} == {"session:notice"}


async def test_team_shows_why_a_loop_waits_and_its_output_and_resuming_tries_again(fam, ada, bo, clock):
    tell(ada, "bo", "Hello")
    with loop_of(bo, 'echo Thinking; echo "You\'ve hit your limit · resets 11am"; exit 1') as loop:
        loop.turn()
        async with console(fam) as pilot:
            await press(pilot, TEAM)
            await select(pilot, "bo")
            assert re.search("out of quota .* until 11:00", current_row(pilot))
            assert "You've hit your limit · resets 11am" in words(pilot, "#detail")
            await press(pilot, "o")
            assert "bo's runs, newest first" in screen_text(pilot)
            assert "Thinking" in words(pilot, "#box")

            await press(pilot, "escape", "w")
            assert "paused" in current_row(pilot)
            clock.advance(1)
            assert not loop.turn()
            await press(pilot, "w")
            assert loop.turn()
    assert texts(fam, "bo/new") == ["Hello"]


async def test_one_key_pauses_every_loop_and_resumes_them(fam, ada, bo):
    tell(ada, "bo", "Hello")
    with loop_of(bo, "true") as loop:
        async with console(fam) as pilot:
            await press(pilot, TEAM, "W")
            assert [status.view(fam, actor, alive=False).paused for actor in fam.agents()] == [True] * 3
            assert not loop.turn()
            await press(pilot, "W")
            assert loop.turn()
