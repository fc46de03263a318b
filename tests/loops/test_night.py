"""Starting, stopping and stepping into the night, and hearing of it."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from famstore.loops import conversations, status
from famstore.oversight.actions.stopping import started
from famstore.oversight.notices import Notifier
from support.in_process import document
from support.loops import configure, is_running, last_run, looping, tell, texts, wait_until
from support.stories import put, trouble
from support.terminal import EXECUTABLE, Terminal, at_terminal


@pytest.fixture
def operate(project, puppet):
    configure(project.fam, f"[agents.bo]\nexec = {json.dumps(puppet.command)}\n[agents.ada]\nexec = 'true'\n")
    yield lambda *args: at_terminal(*args, cwd=project.repo)
    at_terminal("stop", "--now", cwd=project.repo)


def state(project, actor="bo"):
    return next(one for one in document("status", cwd=project.repo)["agents"] if one["actor"] == actor)[
        "state"
    ]


def test_the_night_outlives_its_terminal_and_stop_lets_a_run_finish(project, puppet, operate):
    assert state(project) == "not started"
    code, said = operate("start", "--until", "8h")
    assert (code, "Waking ada and bo on mail until" in said, "awake" in said, state(project)) == (
        0,
        True,
        True,
        "idle",
    )
    assert "is still going" in operate("start", "bo")[1]
    tell(project.agent("ada"), "bo", "Hello")
    assert (puppet.woken(), state(project)) == (["Hello"], "working")
    assert operate("stop")[1] == "Stopped ada. bo will stop once the run under way has ended."
    tell(project.agent("ada"), "bo", "Too late")
    puppet.exit()
    wait_until(lambda: not started(project.fam))
    assert (texts(project.fam, "bo/cur"), texts(project.fam, "bo/new")) == (["Hello"], ["Too late"])
    assert operate("stop") == (0, "No loop is running.")


def test_stop_now_ends_the_run_and_hands_its_mail_back(project, puppet, operate):
    operate("start")
    tell(project.agent("ada"), "bo", "Hello")
    puppet.woken()
    assert operate("stop", "bo", "--now") == (0, "Stopped bo.")
    assert (is_running(puppet.pid), texts(project.fam, "bo/new"), started(project.fam)) == (
        False,
        ["Hello"],
        ["ada"],
    )
    assert last_run(project.fam).state == "stopped"


def test_a_stopped_run_is_not_started_again_until_there_is_more_to_say(project, puppet, operate):
    operate("start")
    tell(project.agent("ada"), "bo", "Hello")
    puppet.woken()
    assert operate("run", "stop", "bo")[0] == 0
    assert (is_running(puppet.pid), "no run under way" in operate("run", "stop", "bo")[1]) == (False, True)
    tell(project.agent("ada"), "bo", "Another way")
    assert puppet.woken() == ["Hello", "Another way"]


def test_a_run_whose_loop_was_killed_says_so_and_can_be_stopped(project, puppet, operate):
    tell(project.agent("ada"), "bo", "Hello")
    with looping(project, "bo") as loop:
        puppet.woken()
        loop.kill()
    (run,) = document("run", "list", cwd=project.repo)
    assert (run["state"], "loop was killed" in run["summary"], is_running(puppet.pid)) == (
        "failed",
        True,
        True,
    )
    assert (operate("run", "stop", "bo")[0], is_running(puppet.pid)) == (0, False)
    assert texts(project.fam, "bo/new") == ["Hello"]
    operate("start")
    puppet.woken()
    assert [one["state"] for one in document("run", "list", cwd=project.repo)] == ["failed", "running"]


def test_a_cap_needs_a_count_where_a_cost_is_unknown(project, operate):
    code, said = operate("start", "--max-spend", "$5")
    assert (code, "Give --max-total too" in said, started(project.fam)) == (1, True, [])
    assert [operate("start", "--max-spend", each)[0] for each in ("0", "-1", "nan", "1,5")] == [2] * 4
    said = operate("start", "--max-spend", "5", "--max-total", 9)[1]
    assert ("more, and are ended at that" in said, "The cost of ada and bo is unknown" in said) == (
        True,
        True,
    )


@pytest.mark.parametrize("command", [("start",), ("stop",), ("open", "bo"), ("run", "stop", "bo")])
def test_these_are_the_operators(project, command):
    assert "human operator" in project.run("ada", *command).stderr


def test_t_opens_the_agents_conversation_with_its_loop_paused_and_bang_a_shell(project, tmp_path):
    configure(project.fam, "[agents.ada]\nprogram = 'claude'\n")
    conversations.remember(project.agent("ada"), "abc-123")
    script = (
        f'#!/bin/sh\necho "in ${{PWD##*/}} $1 $2" $(cd {status.folder(project.fam, "ada")}; echo *); '
        "read line\n"
    )
    put(tmp_path / "bin/claude", script).chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "SHELL": tmp_path / "bin/claude"}
    with Terminal(cwd=project.repo, env=env) as terminal:
        terminal.wait_for("Nothing needs you")
        terminal.press("6")
        terminal.wait_for("t Take over")
        terminal.press("t")
        terminal.wait_for("in wt-ada --resume abc-123 conversation paused")
        terminal.press("\r")
        terminal.wait_for("Back from ada, whose loop may wake it again")
        terminal.press("!")
        terminal.wait_for("conversation resumed")
        terminal.press("\r")
        terminal.wait_for("Back from ada's worktree")


def test_an_agent_run_by_hand_has_its_hooks_state_and_no_loop_wakes_it(project, puppet, operate):
    def hook(name, **more):
        project.run("bo", "hook", input=json.dumps({"hook_event_name": name, "session_id": "c1", **more}))
        return state(project)

    operate("start")
    assert hook("UserPromptSubmit", prompt="Fix it") == "working"
    assert hook("Notification", notification_type="permission_prompt") == "waiting for you"
    assert hook("Stop") == "idle"
    tell(project.agent("ada"), "bo", "Hello")
    tell(project.agent("bo"), "ada", "Hello")
    wait_until(lambda: project.ids("ada/cur"))
    assert (hook("UserPromptSubmit", prompt="More"), puppet.runs()) == ("working", set())
    hook("SessionEnd")
    assert puppet.woken() == ["Hello"]


def test_a_state_from_hooks_fades_to_unknown(project):
    project.run("bo", "hook", input=json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "Fix it"}))
    configure(project.fam, "[thresholds]\nsilent_after = 0.001\n")
    assert state(project) == "unknown"


def test_each_question_is_sent_once_as_data_and_then_the_nights_end(project):
    heard, text = Path.home() / "heard", 'May I? $(: > pwned) `id` "; key sk-' + "A1" * 20
    configure(project.fam, f"[notify]\ncommand = 'cat >> {heard}'\n")
    with looping(project, "ada", "--exec", "true") as one, looping(project, "bo", "--exec", "true") as two:
        tell(project.agent("ada"), "operator", text)
        wait_until(lambda: heard.exists() and heard.read_text())
        for loop in (one, two):
            loop.terminate()
            loop.wait()
        question, end = map(json.loads, heard.read_text().splitlines())
    assert (question["kind"], question["actor"], end["kind"]) == ("asks_you", "ada", "night_ended")
    assert question["body"].startswith('May I? $(: > pwned) `id` "; key [masked]')
    assert not list(project.root.rglob("pwned"))


def test_a_notifier_that_hangs_holds_up_no_loop(project):
    began = Path.home() / "began"
    configure(project.fam, f"[notify]\ncommand = ': > {began}; while test -e {began}; do sleep 0.1; done'\n")
    tell(project.agent("ada"), "operator", "Well?")
    with looping(project, "bo", "--exec", "true"):
        wait_until(began.exists)
        tell(project.agent("ada"), "bo", "Hello")
        wait_until(lambda: project.ids("bo/cur"))
        configure(project.fam, "")
        began.unlink()


def test_a_url_gets_plain_text_and_one_that_fails_is_a_row_without_its_key(fam, ada):
    got, codes = [], [500, 200]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            got.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(codes.pop(0))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        configure(fam, f"[notify]\nurls = ['json://127.0.0.1:{server.server_port}/secret']\n")
        tell(ada, "operator", "@everyone <b>Ship</b>?")
        Notifier(fam).look()
        row = trouble(fam)[1]
        assert (row.kind, "secret" in str(row.as_json())) == ("notifier_failing", False)
        for _ in range(2):
            Notifier(fam).look()
        server.shutdown()
    assert [one["message"].splitlines()[0] for one in got] == ["@\u200beveryone <b>Ship</b>?"] * 2
    assert [row.kind for row in trouble(fam)] == ["asks_you"]


def test_the_hooks_of_a_program_under_exec_do_not_pass_for_a_persons(project):
    hook = f"""echo '{{"hook_event_name": "Stop"}}' | {EXECUTABLE} hook"""
    with looping(project, "bo", "--exec", hook):
        for number in (1, 2):
            tell(project.agent("ada"), "bo", "Hello")
            wait_until(lambda number=number: len(project.ids("bo/cur")) == number)


def test_a_second_root_is_urgent_enough_for_a_notice(project, tmp_path):
    configure(project.fam, f"[notify]\ncommand = 'cat >> {tmp_path}/notices'\n")
    put(project.root.with_name("fam-other") / "fam.toml", (project.root / "fam.toml").read_text())
    Notifier(project.fam).look()
    assert json.loads((tmp_path / "notices").read_text())["kind"] == "split_brain"
