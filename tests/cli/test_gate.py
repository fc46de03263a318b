"""The console and every operator command want a person at a terminal."""

import os

import pytest

from famstore import Operator, Refused, as_operator
from famtui.cli.root import famtui as entry_point
from support.fams import contents
from support.stories import FOREIGN_ID, finished_session, foreign_message
from support.terminal import Terminal, famtui

STEPS = ("compact", "promote", "archive", "close", "reopen")
COMMANDS = [[], ["demo"], ["undo"], ["release", FOREIGN_ID, "--yes"]]
COMMANDS += [["session", step, "auth", "--yes"] for step in STEPS]
MARKERS = [
    "CLAUDE_CODE_CHILD_SESSION",
    "CODEX_THREAD_ID",
    "CODEX_CI",
    "GEMINI_CLI",
    "OPENCODE",
    "CURSOR_AGENT",
    "ANTIGRAVITY_AGENT",
]
REFUSAL = (
    "famtui: This is for the human operator at a terminal, and {}. If you are an agent, write your closeout "
    "entry and hand back to the operator. `famtui status` shows the state of the fam.\n"
)
BY_AGENT = REFUSAL.format("it was started by an agent program")


@pytest.fixture(autouse=True)
def nothing_changes(fam, ada, bo, in_the_checkout):
    foreign_message(fam, "processing")
    finished_session(ada, bo)
    before = contents(fam.root)
    yield
    assert contents(fam.root) == before


@pytest.fixture
def pty_on_stdin():
    saved, (master, slave) = os.dup(0), os.openpty()
    os.dup2(slave, 0)
    yield
    os.dup2(saved, 0)
    for fd in (saved, master, slave):
        os.close(fd)


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_a_pipe_is_refused(command):
    done = famtui(*command, input="y\n")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", REFUSAL.format("this is not a terminal"))


@pytest.mark.parametrize("marker", MARKERS)
def test_an_agent_program_with_a_pty_is_refused_the_console(marker):
    with Terminal(env={marker: "1"}) as terminal:
        assert (terminal.finish(), terminal.raw.decode()) == (1, BY_AGENT.replace("\n", "\r\n"))


@pytest.mark.parametrize("marker", MARKERS)
def test_an_agent_program_with_a_pty_is_refused_every_command(fam, capfd, pty_on_stdin, monkeypatch, marker):
    assert as_operator(fam).name == "operator"
    monkeypatch.setenv(marker, "1")
    with pytest.raises(Refused):
        as_operator(fam)
    for command in COMMANDS:
        with pytest.raises(SystemExit) as stop:
            entry_point(command, prog_name="famtui")
        assert (stop.value.code, capfd.readouterr().err) == (1, BY_AGENT)


def test_the_operators_handle_cannot_be_made_by_hand(fam):
    with pytest.raises(TypeError, match="as_operator"):
        Operator(None, fam, "operator")
