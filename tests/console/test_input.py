"""Whatever a person types arrives as typed, and nothing else that a terminal sends acts or crashes."""

import os
import random
import subprocess
from itertools import pairwise

import pytest

from famstore import mail
from famtui.console.typed import Burst, Typed
from support.console import console, press, words
from support.loops import wait_until
from support.scale import scaled
from support.stories import places, stored, stuck_message
from support.terminal import EXECUTABLE, PATIENCE, Terminal

COMMITTED = "\x1b[0;;35831:20808:36305:27979:35797u"


@pytest.fixture
def question(fam, ada):
    return mail.send(ada, "operator", {"text": "Which port?"})


@pytest.fixture
def terminal(fam, question):
    with Terminal("--root", fam.root) as opened:
        opened.wait_for("Asks you")
        yield opened


def test_an_input_methods_text_and_a_paste_arrive_as_typed_and_a_stray_byte_is_ignored(fam, terminal):
    terminal.press("m")
    terminal.wait_for("Reply to ada")
    for sent, shown in (
        (COMMITTED.encode(), "试"),
        (b"\xff!", "!"),
        (b" one line\rand another", "and another"),
    ):
        terminal.send(sent)
        terminal.wait_for(shown)
    terminal.press("\r")
    terminal.wait_until(lambda: stored(fam, "ada/new"))
    assert stored(fam, "ada/new")[0]["payload"]["text"] == "请先跑测试! one line\nand another"


def test_a_sentence_pasted_on_a_list_changes_nothing_and_quick_keys_still_work(fam, question, terminal):
    terminal.press("do not release this\r")
    terminal.wait_for("looked like a paste")
    assert places(fam, question) == ["operator/new"]
    terminal.press("21d")
    terminal.wait_for("Acked")


def test_it_exits_when_its_terminal_closes_with_no_signal(fam):
    master, slave = os.openpty()  # it is no process's controlling terminal, so the kernel tells nobody
    with subprocess.Popen([EXECUTABLE, "--root", fam.root], stdin=slave, stdout=slave, stderr=slave) as child:
        try:
            os.close(slave)
            seen = bytearray()
            wait_until(lambda: seen.extend(os.read(master, 2**16)) or b"Mailboxes" in seen)
            os.close(master)
            assert child.wait(PATIENCE) != 0
        finally:
            child.kill()


def test_a_dialog_leaves_the_view_behind_it_without_colour(fam, question):
    with Terminal("--root", fam.root, env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("Asks you")
        terminal.press("m")
        terminal.wait_for("Esc Cancel")
        assert "[1 Home]" in terminal.text


async def test_undo_asks_before_it_reaches_past_an_action_that_is_for_good(fam, ada, bo, question):
    stuck_message(ada, bo)
    async with console(fam) as pilot:
        await press(pilot, "d", "f", *"cy", "enter", "u")
        assert "the forward of “Review the parser”, can't be undone" in words(pilot, "#box")
        await press(pilot, "escape")
        assert places(fam, question) == ["operator/cur"]
        await press(pilot, "u", "enter")
    assert places(fam, question) == ["operator/new"]


@pytest.mark.parametrize("seed", range(scaled(3, 200)))
def test_however_input_is_cut_into_reads_its_text_is_the_same(seed):
    dice = random.Random(seed)
    pieces = {COMMITTED.encode(): "请先跑测试", b"\xff": "", b"\x1b[200~some pasted words\x1b[201~": None}
    pieces |= dict.fromkeys(
        each.encode() for each in ("é", "日本", "\x1b[A", "j", "\r", "some words here", "\x1b[97;5u")
    )
    for _ in range(300):
        chosen, typed, found = dice.choices(list(pieces), k=8), Typed(), []
        data = b"".join(chosen)
        cuts = sorted({0, len(data), *dice.sample(range(len(data)), 4)})
        for now, (start, end) in enumerate(pairwise(cuts)):
            found += typed.feed(data[start:end], now)
        assert "".join([*found, *typed.feed(b"", 9)]) == "".join(
            each.decode() if pieces[each] is None else pieces[each] for each in chosen
        )
        for number, text in enumerate(found):
            before = "".join(found[:number])
            assert not (isinstance(text, Burst) and before.rfind("\x1b[200~") > before.rfind("\x1b[201~"))


@pytest.mark.parametrize("seed", range(scaled(1, 20)))
def test_no_bytes_crash_the_console(fam, question, seed):
    dice = random.Random(seed)
    pieces = [
        b"\x1b[",
        b"\x1b]",
        b"\x1bO",
        b"\x1b[<",
        b";",
        b":",
        b"u",
        b"~",
        b"M",
        b"t",
        b"$y",
        b"9" * 9,
        b"1",
        b"48",
        b"\xff",
        b"\xe2\x82",
        b"\0",
    ]
    with Terminal("--read-only", "--root", fam.root) as terminal:
        terminal.wait_for("Asks you")
        for _ in range(scaled(300, 3000)):
            terminal.send(b"".join(dice.choices(pieces, k=dice.randint(1, 12))))
        # A key can be taken for the end of a cut sequence, so Ctrl-C is pressed until it is answered.
        # In this spelling it is no signal once the terminal is back to normal.
        terminal.wait_until(lambda: terminal.press("\x1b[99;5u") or b"\x1b[?1049l" in terminal.raw)
        assert (terminal.finish(), b"Traceback" in terminal.raw) == (0, False), terminal.text
