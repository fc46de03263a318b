"""A supervised child can be talked to over pipes, and is still timed, stopped and cleared away."""

import json

import pytest

from famstore.execution import Job, in_shell
from famstore.execution.supervisor import supervise
from support.loops import is_running
from support.project import Project
from support.terminal import EXECUTABLE, PATIENCE


@pytest.fixture
def converse(tmp_path):
    def run(script, talk, timeout=PATIENCE, **options):
        job = Job(in_shell(script), tmp_path, timeout)
        return supervise(
            job, tmp_path / "log", mark=tmp_path / "mark", talk=lambda *ends: talk(*ends[:2]), **options
        )

    return run


def say(pipe, data):
    pipe.write(data + b"\n")
    pipe.flush()


def test_a_protocol_is_spoken_with_the_real_server(repo, converse):
    answers, hello = (
        [],
        {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}},
    )

    def talk(to_child, from_child):
        for method, params in (("initialize", hello), ("tools/call", {"name": "whoami", "arguments": {}})):
            say(
                to_child,
                json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode(),
            )
            answers.append(json.loads(from_child.readline())["result"])
            say(to_child, b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')

    ended = converse(f"cd {Project(repo).worktrees['ada']} && exec {EXECUTABLE} serve", talk)
    assert (ended.code, json.loads(answers[1]["content"][0]["text"])["actor"]) == (0, "ada")


def test_its_input_is_closed_after_the_talk_and_its_errors_go_to_the_log(converse):
    ended = converse("cat >&2; seq 200000; exit 3", lambda to_child, _: say(to_child, b"Bye"))
    assert (ended.code, ended.out) == (3, "Bye\n")


@pytest.mark.parametrize("how", ["timed_out", "stopped"])
def test_a_child_that_never_answers_is_ended_with_its_daemon_and_the_talk_ends(converse, tmp_path, how):
    heard = []

    def talk(_, from_child):
        heard.extend([from_child.readline(), from_child.readline()])

    limits = (
        {"timeout": 2} if how == "timed_out" else {"carry_on": lambda pid: not (tmp_path / "up").exists()}
    )
    ended = converse("setsid sleep 600 & echo $!; touch up; sleep 600", talk, **limits)
    assert (getattr(ended, how), ended.out, heard[1], is_running(int(heard[0]))) == (True, "", b"", False)


def test_an_error_in_the_talk_ends_the_child_and_is_raised(converse):
    pids = []

    def talk(_, from_child):
        pids.append(int(from_child.readline()))
        json.loads(from_child.readline())

    with pytest.raises(json.JSONDecodeError):
        converse("echo $$; echo nonsense; exec sleep 600", talk)
    assert not is_running(pids[0])


def test_a_child_that_leaves_in_mid_conversation_gives_its_status(converse):
    def talk(to_child, from_child):
        from_child.read()
        say(to_child, b"Are you there?")

    assert converse("exec <&-; exit 4", talk).code == 4
