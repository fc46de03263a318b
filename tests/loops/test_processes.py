"""`famtui loop` as a real process: signals, locks, who may run it, and services."""

import os
import plistlib
import shlex
import shutil
import signal
import sys

import psutil
import pytest
from msgspec.structs import replace

from famstore.loops import status
from famstore.mail import holds
from famstore.text import local
from famstore.times import parse_end
from support.loops import configure, is_running, looping, tell, texts, wait_until
from support.mcp_client import server
from support.project import Project, reported
from support.stories import stored
from support.terminal import EXECUTABLE, PATIENCE, Terminal, at_terminal, famtui


async def test_the_agents_own_server_leaves_what_the_loop_holds(project, puppet):
    with looping(project, "bo", "--exec", puppet.command):
        tell(project.agent("ada"), "bo", "First")
        assert puppet.woken() == ["First"]
        async with server(project.worktrees["bo"]) as bo:
            assert await bo.call("try_recv") is None
        tell(project.agent("ada"), "bo", "Second")
        assert texts(project.fam, "bo/processing") == ["First"]
        puppet.exit()
        assert puppet.woken() == ["Second"]
        assert texts(project.fam, "bo/cur") == ["First"]


def test_sigterm_ends_the_run_and_hands_its_mail_back_uncounted(project, puppet):
    sent = tell(project.agent("ada"), "bo", "Hello")
    with looping(project, "bo", "--exec", puppet.command) as loop:
        puppet.woken()
        loop.terminate()
        assert loop.wait(PATIENCE) == 0
    assert not is_running(puppet.pid)
    assert (texts(project.fam, "bo/new"), holds.read(project.fam, sent).deliveries) == (["Hello"], 0)


def test_a_program_under_a_shell_gets_to_tidy_up_when_its_run_is_ended(project):
    tell(project.agent("ada"), "bo", "Hello")
    work = project.worktrees["bo"]
    program = "trap 'sleep 0.1; echo > tidied; exit' TERM; echo > started; while :; do sleep 0.02; done"
    with looping(project, "bo", "--exec", f"sh -c {shlex.quote(program)}; true"):
        wait_until((work / "started").exists)
    assert (work / "tidied").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a signal be aimed at a thread.")
def test_a_signal_that_another_thread_is_given_ends_the_loop(project, puppet):
    tell(project.agent("ada"), "bo", "Hello")
    with looping(project, "bo", "--exec", puppet.command) as loop:
        puppet.woken()
        os.kill(psutil.Process(loop.pid).threads()[1].id, signal.SIGTERM)
        wait_until(lambda: loop.poll() is not None)


def test_a_killed_loops_run_is_not_doubled_and_its_mail_is_not_lost(project, puppet):
    def second_loop():
        done = project.run("bo", "loop", "bo", "--exec", puppet.command)
        return done.returncode, "A loop for bo, or its last run, is still going." in done.stderr

    tell(project.agent("ada"), "bo", "Hello")
    with looping(project, "bo", "--exec", puppet.command) as loop:
        puppet.woken()
        assert second_loop() == (1, True)
        loop.kill()
    assert second_loop() == (1, True)
    assert texts(project.fam, "bo/processing") == ["Hello"]
    puppet.exit()
    wait_until(lambda: not is_running(puppet.pid))
    assert project.run("bo", "loop", "--exec", "true", "--max-total", 1).returncode == 0
    assert texts(project.fam, "bo/cur") == ["Hello"]


def test_a_loop_started_in_anothers_worktree_runs_with_nothing_of_theirs(project):
    ada, bo = project.worktrees.values()
    tell(project.agent("ada"), "bo", "Who are you?")
    adas = {"COLLAB_ACTOR": "ada", "CLAUDE_CODE_SESSION_ID": "ada", "CLAUDE_PROJECT_DIR": ada, "OLDPWD": ada}
    command = f"env; {shlex.quote(EXECUTABLE)} send operator Me"
    with Terminal("loop", "bo", "--exec", command, "--max-total", 1, cwd=ada, env=adas) as terminal:
        assert terminal.finish() == 0
    ((_, output),) = status.outputs(project.fam, "bo")
    assert {"COLLAB_ACTOR=bo", f"PWD={bo}"} <= set(output.splitlines())
    assert ("=ada" in output, "wt-ada" in output) == (False, False)
    assert [one["from"] for one in stored(project.fam, "operator/new")] == ["bo"]


def test_away_from_the_operators_terminal_only_ones_own_loop_can_be_run(project):
    for place, args, cause in [
        (project.worktrees["ada"], ["bo"], "You are ada, and can run only your own loop."),
        (project.worktrees["ada"], ["--all"], "this is not a terminal"),
        (project.repo, ["bo"], "This process has no identity in the fam."),
        (project.worktrees["ada"], ["--until", "soon"], "give a time such as 07:00"),
        (project.worktrees["ada"], ["--until", "2020-01-01"], "that time has passed"),
        (project.worktrees["ada"], ["--exec", ""], "the command is empty"),
        (project.worktrees["ada"], ["--print-service", "--until", "07:00"], "takes no --until"),
    ]:
        done = famtui("loop", "--exec", "true", *args, cwd=place)
        assert (done.returncode > 0, cause in done.stderr) == (True, True), done.stderr
    with Terminal("loop", "bo", cwd=project.worktrees["ada"], env={"GEMINI_CLI": 1}) as agents_pty:
        assert (agents_pty.finish(), "only your own loop" in agents_pty.text) == (1, True)


def test_the_bedtime_command_runs_whom_it_can_and_stops_at_its_total(project):
    configure(project.fam, 'agents.bo.exec = "true"')
    with Terminal("loop", "--all", "--until", "8h", "--max-total", 2, cwd=project.repo) as terminal:
        terminal.wait_for("A sleeping machine wakes nobody")
        assert "Not waking ada. No program is known for ada." in terminal.text
        assert "Waking bo on mail until " in terminal.text
        tell(project.agent("ada"), "bo", "One")
        terminal.wait_for("bo is done.")
        tell(project.agent("ada"), "bo", "Two")
        assert terminal.finish() == 0
        assert terminal.text.endswith("Stopped after 2 wakes.")
    assert texts(project.fam, "bo/cur") == ["One", "Two"]


def test_a_loop_ends_by_itself_at_the_time_given(project):
    done = project.run("bo", "loop", "--exec", "true", "--until", "0.1s")
    assert (done.returncode, done.stdout.endswith("Stopped.\n")) == (0, True)


def test_a_paused_loop_wakes_nobody_until_it_is_resumed(project, puppet):
    def operator(*args):
        return at_terminal(*args, cwd=project.repo)

    assert operator("pause") == (0, "Paused waking for ada and bo.")
    tell(project.agent("ada"), "bo", "While paused")
    with looping(project, "bo", "--exec", puppet.command):
        assert project.json("ada", "send", "bo", "Still paused")
        assert operator("resume", "bo") == (0, "Resumed waking for bo.")
        assert puppet.woken() == ["While paused", "Still paused"]
    assert status.view(project.fam, "ada", alive=False).paused


def test_the_systemd_unit_quotes_what_systemd_would_expand(project):
    args = ("loop", "bo", "--exec", 'echo "$HOME" 5%', "--timeout", "5m", "--print-service")
    lines = project.run("bo", *args, "--system", "systemd").stdout.splitlines()
    start = f'ExecStart="{EXECUTABLE}" "loop" "bo" "--exec" "echo \\"$$HOME\\" 5%%" "--timeout" "300.0"'
    assert {start, f"WorkingDirectory={project.worktrees['bo']}", "WantedBy=default.target"} <= set(lines)


def test_the_launchd_job_runs_as_it_is_printed(project):
    args = ("loop", "bo", "--exec", "cat <&0", "--timeout", "5m", "--print-service", "--system", "launchd")
    job = plistlib.loads(project.run("bo", *args).stdout.encode())
    tell(project.agent("ada"), "bo", "After the reboot")
    program, *arguments = job["ProgramArguments"]
    famtui(*arguments, "--max-total", 1, cwd=job["WorkingDirectory"], env=job["EnvironmentVariables"])
    assert (program, job["RunAtLoad"], texts(project.fam, "bo/cur")) == (
        EXECUTABLE,
        True,
        ["After the reboot"],
    )


def doctor_wake(project):
    return at_terminal("doctor", "--wake", cwd=project.repo, size=(240, 60))


def test_doctor_wakes_each_agent_once_and_leaves_other_mail_alone(project):
    configure(project.fam, 'agents.ada.exec = "true"\nagents.bo.exec = "echo Not logged in; exit 1"')
    tell(project.agent("bo"), "ada", "Real work")
    code, text = doctor_wake(project)
    assert code == 1
    assert f"ada  {project.worktrees['ada']}, woke and acked" in text
    assert "It could not be woken: it exited with status 1: Not logged in" in text
    assert (texts(project.fam, "ada/new"), texts(project.fam, "bo/new")) == (["Real work"], [])
    assert "not a terminal" in reported("doctor", "--wake", code=1, cwd=project.repo)["error"]


@pytest.mark.parametrize(
    ("command", "paused", "verdict"),
    [
        ("true", False, "wt-bo, woke and acked"),
        ("true", True, "It could not be woken: its loop is paused"),
        ("echo Quota exceeded; exit 1", False, "It could not be woken: Quota exceeded"),
    ],
)
def test_doctor_goes_through_a_loop_that_is_up(project, command, paused, verdict):
    configure(project.fam, 'agents.bo.exec = "exit 9"')
    with looping(project, "bo", "--exec", command):
        if paused:
            status.pause_path(project.fam, "bo").touch()
        assert verdict in doctor_wake(project)[1]
    assert texts(project.fam, "bo/new") == []


def test_what_a_killed_loops_run_left_behind_is_ended_and_the_next_loop_starts(project, puppet):
    tell(project.agent("ada"), "bo", "Hello")
    daemon = project.worktrees["bo"] / "daemon"
    with looping(project, "bo", "--exec", f"sleep 600 & echo $! > daemon; {puppet.command}") as loop:
        puppet.woken()
        wait_until(lambda: status.read(project.fam, "bo").run_pid)
        loop.kill()
    puppet.exit()
    wait_until(lambda: not is_running(puppet.pid))
    assert project.run("bo", "loop", "--exec", "true", "--max-total", 1).returncode == 0
    assert (is_running(int(daemon.read_text())), texts(project.fam, "bo/cur")) == (False, ["Hello"])


@pytest.mark.parametrize("when_ended", ["exit", "for n in 1 2 3 4 5 6 7 8; do sleep 600 & done; exit"])
def test_a_killed_loops_run_that_overruns_is_a_row_and_the_next_loop_ends_it(project, puppet, when_ended):
    tell(project.agent("ada"), "bo", "Hello")
    with looping(project, "bo", "--exec", f"trap '{when_ended}' TERM; {puppet.command}") as loop:
        puppet.woken()
        wait_until(lambda: status.read(project.fam, "bo").run_pid)
        loop.kill()
    status.write(
        project.fam, "bo", replace(status.read(project.fam, "bo"), run_deadline=1, run_deadline_uptime=0)
    )
    (row,) = project.json("ada", "status")["findings"]
    assert (row["kind"], f"process group {puppet.pid}" in row["why"]) == ("loop_hung", True)
    assert project.run("bo", "loop", "--exec", "true", "--max-total", 1).returncode == 0
    assert (is_running(puppet.pid), texts(project.fam, "bo/cur")) == (False, ["Hello"])


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("0700", "07:00"),
        ("7am", "07:00"),
        ("7 AM", "07:00"),
        ("7:30p.m.", "19:30"),
        ("2330", "23:30"),
        ("7.15", "07:15"),
        ("noon", "12:00"),
        ("12am", "00:00"),
        ("600", "08:52"),
        ("7h", "15:42"),
    ],
)
def test_until_reads_a_time_of_day_as_people_write_it(clock, given, meant):
    end = parse_end(given, clock())
    assert (local(end, "%H:%M"), 0 < end - clock() <= 86400) == (meant, True)


def test_a_loop_whose_runs_all_fail_exits_1_and_status_says_why(project):
    tell(project.agent("ada"), "bo", "Hello")
    done = project.run("bo", "loop", "--exec", "echo boom; exit 3", "--max-total", 1)
    assert (done.returncode, "No run succeeded." in done.stderr) == (1, True)
    shown = project.json("ada", "status")
    assert shown["loops"] == [
        {"actor": "bo", "state": "stopped", "reason": "it exited with status 3: boom", "remedy": ""}
    ]
    assert [row["kind"] for row in shown["findings"]] == ["loop_failing"]


def test_before_it_starts_a_loop_says_what_is_ignored_who_is_paused_and_who_cannot_work(repo):
    project = Project(repo, "ada:claude,bo:codex,cy:gemini")
    path = project.root / ".famtui/settings.toml"
    path.write_text(
        path.read_text().replace("# max_wakes = 30", 'max_wakes = "1"') + '[agents.Ada]\nexec = "true"\n'
    )
    shutil.rmtree(project.worktrees["bo"])
    assert at_terminal("pause", "cy", cwd=repo)[0] == 0
    _, screen = at_terminal("loop", "--all", "--until", "1s", cwd=repo, size=(300, 40))
    before, _, after = screen.partition("Waking ")
    for line in (
        "A setting is ignored: loop.max_wakes is wrong.",
        "A setting is ignored: agents.Ada is not on the roster. Did you mean ada?",
        "ada can't work yet. Claude Code is missing",
        "bo's worktree is gone.",
        "cy can't work yet. Run `gemini` once in",
    ):
        assert line in before
    assert "Waking cy on mail only after `famtui resume cy`: it is paused." in after
    shown = famtui("status", cwd=repo).stdout
    assert ("agents.Ada is not on the roster" in shown, "cy paused" in " ".join(shown.split())) == (
        True,
        True,
    )
    assert at_terminal("loop", "bo", cwd=repo)[0] == 1
