import json
import sys

import pytest

from famstore import mail
from support.fams import contents, git
from support.stories import MINUTES, claimed_task, finished_session, places, put, stuck_message
from support.terminal import Terminal, at_terminal


def test_release_returns_a_message_and_a_lease_and_undo_puts_both_back(fam, ada, bo):
    message, task = stuck_message(ada, bo), claimed_task(ada)
    assert at_terminal("release", message.id[:8], task.id[:8]) == (0, "Released 2 items.")
    assert places(fam, message) + places(fam, task) == ["bo/new", "tasks/open"]
    code, text = at_terminal("undo", "--json")
    assert (code, json.loads(text)["summary"]) == (0, "Put back 2 items.")
    assert places(fam, message) + places(fam, task) == ["bo/processing", "tasks/claimed/ada"]
    assert at_terminal("undo") == (1, "famtui: There is nothing to undo.")


def test_release_of_work_in_hand_needs_a_yes(fam, ada, bo):
    mail.send(ada, "bo", {})
    message = mail.receive(bo)
    with Terminal("release", message.id) as terminal:
        terminal.wait_for("Release work that is in hand? [y/N]")
        terminal.press("\r")
        assert (terminal.finish(), places(fam, message)) == (1, ["bo/processing"])
    assert (at_terminal("release", message.id, "--yes")[0], places(fam, message)) == (0, ["bo/new"])


def test_a_session_is_closed_step_by_step_and_reopened(repo, ada, bo):
    home = finished_session(ada, bo)
    assert at_terminal("session", "compact", "auth") == (
        0,
        "Compacted 3 entries to sessions/auth/minutes.md.",
    )
    assert at_terminal("session", "promote", "auth", "--yes")[0] == 0
    assert (repo / MINUTES).read_text() == (home / "minutes.md").read_text()
    assert at_terminal("session", "archive", "auth") == (0, "Archived auth.")
    assert at_terminal("session", "reopen", "auth") == (0, "Reopened auth.")
    assert not (home / "ARCHIVED").exists()


@pytest.mark.parametrize("module", ["store.py", "store/__init__.py"])
def test_close_works_in_a_repo_with_its_own_store_module_and_so_do_its_hooks(repo, ada, bo, module):
    home = finished_session(ada, bo)
    put(repo / module, "print('the shop')")
    python = f"'{sys.executable}'"
    hook = f"#!/bin/sh\n{python} -c 'import store' > $HOME/hook.txt && cd '{repo}' && {python} -m famtui status\n"
    put(repo / ".git/hooks/pre-commit", hook).chmod(0o755)
    with Terminal("session", "close", "auth", env={"PYTHONPATH": repo}) as terminal:
        terminal.wait_for("Close auth? [y/N]")
        terminal.press("y\r")
        assert terminal.finish() == 0
    assert git(repo, "show", "--name-only", "--format=") == MINUTES
    assert ((repo.with_name("home") / "hook.txt").read_text(), (home / "ARCHIVED").exists()) == (
        "the shop\n",
        True,
    )


def test_read_only_refuses_an_operator_command(fam, ada, bo):
    message, before = stuck_message(ada, bo), contents(fam.root)
    refusal = "famtui: This command writes, and famtui was started read-only."
    assert at_terminal("--read-only", "release", message.id) == (1, refusal)
    assert contents(fam.root) == before


def test_an_editors_terminal_is_not_taken_for_an_agents(fam, ada, bo):
    message = stuck_message(ada, bo)
    assert at_terminal("release", message.id, env={"CLAUDECODE": "1"})[0] == 0


def test_the_close_preview_names_the_decisions_that_will_be_committed(ada, bo):
    finished_session(ada, bo)
    with Terminal("session", "close", "auth", "--decision", "1", size=(200, 36)) as terminal:
        terminal.wait_for("[y/N]")
        assert "and a file in doc/decisions/ for each decision" in terminal.text
        assert "Picked: Use tokens" in terminal.text
