"""Random keys at random sizes while the store churns, and the terminal as it was found afterwards."""

import os
import random
import signal
import termios

import pytest

from famtui.console.actions.table import ACTIONS
from famtui.demo import crew as crew_module
from famtui.demo.stage import troubled
from support.console import console, press
from support.scale import scaled
from support.terminal import Terminal

KEYS = [key for action in ACTIONS for key in action.keys if key != "q"]
KEYS += [
    "j",
    "j",
    "j",
    "k",
    "g",
    "G",
    "down",
    "up",
    "pagedown",
    "backspace",
    "@",
    "é",
    *["enter", "escape"] * 5,
]
BYTES = {"enter": "\r", "escape": "\x1b[27u", "tab": "\t", "space": " ", "down": "\x1b[B", "up": "\x1b[A"}
ENDINGS = [("quit", 0), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]


def size(dice):
    return dice.choice([(80, 24), (120, 36), (dice.randint(1, 200), dice.randint(1, 60))])


@pytest.mark.parametrize("seed", range(scaled(1, 20)))
async def test_no_keys_and_no_size_break_the_console(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(crew_module, "BEAT", 0.2)
    dice = random.Random(seed)
    with troubled(tmp_path) as (fam, crew):
        crew.start()
        async with console(fam) as pilot:
            for _ in range(scaled(12, 60)):
                if dice.random() < 0.3:
                    await pilot.resize_terminal(*size(dice))
                await press(pilot, *dice.choices(KEYS, k=8))
                if pilot.app._exit:  # the palette has a Quit
                    break
                assert pilot.app.main._trouble == ""


@pytest.mark.parametrize(("ending", "code"), scaled(ENDINGS[:1], ENDINGS))
def test_the_terminal_is_restored_however_it_ends(tmp_path, ending, code):
    dice = random.Random(code)
    (scratch := tmp_path / "scratch").mkdir()
    with Terminal("demo", env={"TMPDIR": scratch}) as terminal:
        terminal.wait_for("need you")
        leaving = (":", "t", "!")  # the palette has a Quit, and these two lend the terminal to a program
        keys = [key for key in KEYS if key not in leaving and (len(key) == 1 or key in BYTES)]
        for _ in range(scaled(4, 40)):
            terminal.resize(*size(dice))
            terminal.press("".join(BYTES.get(key, key) for key in dice.choices(keys, k=8)))
        terminal.resize(120, 36)
        terminal.press(BYTES["escape"] * 4 + "?")
        terminal.wait_for("set-aside work back")
        if ending == "quit":
            terminal.press("?q")
        else:
            terminal.process.send_signal(ending)
        assert terminal.finish() == code
        modes = termios.tcgetattr(terminal._master)[3]
    assert b"Traceback" not in terminal.raw
    assert modes & (termios.ICANON | termios.ECHO) == termios.ICANON | termios.ECHO
    for mode, restored in ((b"1049", b"l"), (b"1000", b"l"), (b"25", b"h")):  # screen, mouse, cursor
        assert terminal.raw.rpartition(b"\x1b[?" + mode)[2][:1] == restored
    assert os.listdir(scratch) == []


def test_when_the_terminal_goes_away_the_console_ends_and_cleans_up(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with Terminal("demo", env={"TMPDIR": scratch}) as terminal:
        terminal.wait_for("need you")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), terminal._master)  # closes the pty, as a dropped connection does
        terminal.process.wait(60)
    assert os.listdir(scratch) == []
