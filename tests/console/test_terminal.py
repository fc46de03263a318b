"""The real executable on a real pty, opened from a repo with staged and dirty work in it."""

import re
import time

import pytest

from famstore import mail, sessions
from famstore.programs import AGENT_MARKERS
from support.fams import Clock, contents, git
from support.stories import places, stuck_message
from support.terminal import Terminal, famtui


@pytest.fixture
def clock():
    """The executable reads the real clock, so the store's work is dated two hours before that."""
    return Clock(time.time() - 7200)


@pytest.fixture
def opened(fam, repo):
    (repo / "staged.txt").write_text("staged\n")
    git(repo, "add", "staged.txt")
    (repo / "README.md").write_text("dirty\n")
    return lambda **options: Terminal("--root", fam.root, cwd=repo, **options)


def test_each_stuck_message_and_expired_lease_is_shown_and_released(fam, opened, ada, cy, stuck, expired):
    second = stuck_message(ada, cy, "Check the wheels")
    homes = {"Review the parser": (stuck, "bo/new"), "Check the wheels": (second, "cy/new")}
    homes["Migrate the tables"] = (expired, "tasks/open")
    with opened() as terminal:
        terminal.wait_until(lambda: all(re.search(f"!! .*{subject}", terminal.text) for subject in homes))
        for subject, (record, folder) in homes.items():
            terminal.press(f"/\x15!! {subject}\rr")  # ctrl+u empties the filter
            terminal.wait_for(f"Released “{subject}”")
            assert places(fam, record) == [folder]


def test_keys_typed_after_quit_do_nothing(fam, opened, stuck):
    with opened() as terminal:
        terminal.wait_for("Stuck message")
        terminal.press("qr" + "?" * 60)
        assert terminal.finish() == 0
    assert places(fam, stuck) == ["bo/processing"]


def test_x_then_enter_commits_the_minutes_alone_and_archives(fam, repo, opened, ada, bo):
    sessions.start(ada, "parity", "ada,bo", "Point 1")
    for number in range(2, 8):
        sessions.append(bo, "parity", f"Point {number}", kind="closeout" if number == 7 else None)
    path = "doc/collab/sessions/parity/session.md"
    with opened(size=(80, 24)) as terminal:
        terminal.wait_for("Ready to close")
        terminal.press("5x")
        terminal.wait_for("Close parity?")
        terminal.press("\r")
        terminal.wait_for("Closed parity")
    assert git(repo, "rev-list", "--count", "HEAD") == "2"
    assert git(repo, "show", "--format=", "--name-only") == path
    entries = re.findall(r"^## \[\w+, .*\]\n+(.*)", git(repo, "show", f"HEAD:{path}"), re.MULTILINE)
    assert len(entries) == 7
    assert all(f"Point {number}" in (repo / path).read_text() for number in range(1, 8))
    assert git(repo, "status", "--porcelain") == " M README.md\nA  staged.txt"
    assert (fam.root / "sessions/parity/ARCHIVED").exists()


def test_mail_from_another_process_appears_unasked_and_cannot_steer_the_terminal(opened, ada):
    with opened(env={"TEXTUAL_THEME": "light", "COLORTERM": "truecolor"}) as terminal:
        terminal.wait_for("Nothing needs you")
        mail.send(ada, "bo", {"subject": "Hi \x1b]0;owned\x07\u202e"})
        terminal.wait_for(r"Hi \x1b]0;owned\x07\u202e")
        assert terminal.screen.buffer[10][10].bg == "fafaf7"
    assert b"\x1b]0;owned" not in terminal.raw
    assert "\u202e".encode() not in terminal.raw


def test_browsing_without_colour_leaves_the_store_byte_for_byte(fam, opened, stuck, expired, auth):
    before = contents(fam.root)
    with opened(env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("Stuck message")
        terminal.press("j\x1b[B\t\t\tj2]][vvy3/parser\r4G\r5\rgGLL?")  # the arrow shows that it is no paste
        terminal.wait_for("set-aside work back")
        terminal.press("?q")
        assert terminal.finish() == 0
    assert contents(fam.root) == before
    styles = {code for codes in re.findall(rb"\x1b\[([\d;]+)m", terminal.raw) for code in codes.split(b";")}
    assert styles <= {b"0", b"1", b"2", b"7", b"39", b"49"}  # plain, bold, dim, reverse, default colours


def test_the_console_is_refused_on_a_pipe_and_under_an_agent_program(fam, repo, opened, stuck):
    before = contents(fam.root)
    piped = famtui("--root", fam.root, cwd=repo, input="3r")
    assert (piped.returncode, piped.stdout) == (1, "")
    assert "this is not a terminal" in piped.stderr
    with opened(env={AGENT_MARKERS[0]: "1"}) as terminal:
        assert terminal.finish() == 1
        assert "it was started by an agent program" in terminal.text
    assert contents(fam.root) == before
