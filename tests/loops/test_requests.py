"""Permission requests: held by the real hook, answered once, and never failing open."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from famstore import Refused, mail, tasks
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.loops import held_calls
from famstore.oversight.actions import permitting
from famstore.permissions import requests
from famstore.runs.events import Called
from support.console import SMALL, console, press, words
from support.in_process import document
from support.loops import configure, loop_of, tell, wait_until
from support.night import set_ask_wait
from support.project import Project, reported
from support.stories import put, stored, trouble
from support.terminal import EXECUTABLE, at_terminal

INSTALL = "npm install left-pad"


@pytest.fixture
def project(repo):
    return Project(repo, "ada:claude,bo:claude,cy:gemini")


def event(command, name="PermissionRequest", tool="Bash"):
    return json.dumps({"hook_event_name": name, "tool_name": tool, "tool_input": {"command": command}})


@contextmanager
def held(project, command=INSTALL, actor="ada", run="run1"):
    """A hook that is waiting. Gives its request, and a function that waits for its decision."""
    options = {"cwd": project.worktrees[actor], "env": os.environ | {"FAMTUI_LOOP_RUN": run}, "text": True}
    with subprocess.Popen(
        [EXECUTABLE, "hook"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    ) as hook:
        try:
            hook.stdin.write(event(command))
            hook.stdin.close()
            (request,) = wait_until(
                lambda: [r for r in requests.every(project.fam, "open") if (r.actor, r.run) == (actor, run)]
            )
            yield request, lambda: json.load(hook.stdout)["hookSpecificOutput"]["decision"]
        finally:
            hook.kill()


def decided(project, text, run="run1", actor="ada"):
    done = project.run(actor, "hook", input=text, env={"FAMTUI_LOOP_RUN": run})
    assert done.returncode == 0
    return json.loads(done.stdout or "{}")


def behavior(project, command=INSTALL, run="run1"):
    return decided(project, event(command), run)["hookSpecificOutput"]["decision"]["behavior"]


def answer(project, *args):
    return at_terminal("permission", *args, cwd=project.repo)


def test_an_answer_reaches_the_waiting_call_and_wakes_nobody(project):
    with held(project) as (request, decision):
        (listed,) = reported("permission", "list", cwd=project.repo)
        assert [listed[name] for name in ("actor", "tool", "command", "state", "waiting")] == [
            "ada",
            "Bash",
            INSTALL,
            "open",
            True,
        ]
        assert document("status", cwd=project.repo)["agents"][0]["state"] == "waiting for you"
        assert answer(project, "allow", request.id[:8])[0] == 0
        assert decision() == {"behavior": "allow"}
    with held(project) as (request, decision):  # it was allowed only once
        answer(project, "deny", request.id, "Use the vendored one")
        assert decision() == {"behavior": "deny", "message": "The operator denied this. Use the vendored one"}
    assert (behavior(project), project.ids("ada/new"), trouble(project.fam)) == ("deny", [], [])


def test_a_late_answer_wakes_the_agent_and_lets_that_call_through_once(project):
    set_ask_wait(project, 0)
    assert (behavior(project), behavior(project)) == ("deny", "deny")
    (row,) = trouble(project.fam)
    answer(project, "allow", row.id)
    assert [one["payload"]["command"] for one in stored(project.fam, "ada/new")] == [INSTALL]
    asked = (f"{INSTALL} evil", f"{INSTALL} && true", INSTALL, INSTALL)
    assert [behavior(project, command, "run2") for command in asked] == ["deny", "deny", "allow", "deny"]


def test_an_answer_to_a_hook_that_was_killed_is_a_late_one(project):
    with held(project) as (request, _):
        pass
    assert "hears when the night is started" in answer(project, "allow", request.id)[1]
    assert len(project.ids("ada/new")) == 1


def test_of_two_consoles_that_answer_at_once_one_counts(project):
    operator = stand_in_operator(project.fam)

    def attempt(verb):
        try:
            return verb(operator, [request]).summary
        except Refused as refusal:
            return str(refusal)

    with held(project) as (request, decision), ThreadPoolExecutor() as pool:
        allowing, denying = pool.map(attempt, [permitting.allow, permitting.deny])
        won, lost = (allowing, denying) if decision()["behavior"] == "allow" else (denying, allowing)
    assert (won.endswith("goes on."), "so this answer was not used" in lost) == (True, True)


def test_always_adds_exactly_what_it_says(project):
    set_ask_wait(project, 0)
    behavior(project, f"git status && {INSTALL} | tee log")
    code, said = answer(project, "allow", "--always", trouble(project.fam)[0].id)
    assert (code, "“npm install left-pad” and “tee log”" in said.replace("\n", "")) == (0, True)
    chosen = settings.load(project.fam)
    assert (chosen.agent("ada").allow, chosen.agent("bo").allow, chosen.problems) == (
        (INSTALL, "tee log"),
        (),
        (),
    )


@pytest.mark.parametrize(
    "command", ["bash -c 'x'", "rm -rf $DIR", "echo \x1b[2J", "ls *", "cat > x", "a" * 300]
)
def test_always_never_allows_more_than_was_asked(project, command):
    set_ask_wait(project, 0)
    behavior(project, command)
    code, said = answer(project, "allow", "--always", trouble(project.fam)[0].id)
    assert (code, "only once" in said, settings.load(project.fam).agent("ada").allow) == (1, True, ())


@pytest.mark.parametrize("env", [{"GEMINI_CLI": 1}, {"FAMTUI_LOOP_RUN": "run1"}, {"COLLAB_ACTOR": "ada"}])
def test_no_agent_can_answer(project, env):
    with held(project) as (request, _):
        assert project.run("ada", "permission", "allow", request.id).returncode == 1
        assert at_terminal("permission", "allow", request.id, cwd=project.repo, env=env)[0] == 1
        assert requests.current(project.fam, request.id).state == "open"


@pytest.mark.parametrize("fault", ["cut input", "no call", "no folder", "newer format", "no fam"])
def test_any_fault_denies(project, fault):
    text = {"cut input": event(INSTALL)[:-5], "no call": '{"hook_event_name": "PermissionRequest"}'}.get(
        fault, event(INSTALL)
    )
    if fault == "no folder":
        put(requests.home(project.fam), "")
    elif fault == "newer format":
        put(project.fam.own / "version", "99")
    elif fault == "no fam":
        project.root.rename(project.root.with_name("gone"))
    assert decided(project, text)["hookSpecificOutput"]["decision"]["behavior"] == "deny"


def test_outside_a_loop_the_person_is_asked_by_the_program_itself(project):
    assert (project.run("ada", "hook", input=event(INSTALL)).stdout, trouble(project.fam)) == ("", [])


def test_geminis_grant_can_be_used_whole_and_once(project):
    cy, command = project.agent("cy"), "mkdir a && touch a/b"
    request = requests.refused(cy, Called("1", "command", "run_shell_command", command), "Not allowed")
    permitting.allow(stand_in_operator(project.fam), [request])
    held_calls.hand_out(cy)
    asked = ("touch a/b", "git status", command, command)
    answers = [decided(project, event(each, "BeforeTool", "run_shell_command"), actor="cy") for each in asked]
    assert [each.get("decision") for each in answers] == ["deny", None, None, "deny"]


def test_an_agent_keeps_its_task_while_it_waits(fam, ada, bo, clock):
    tasks.claim(bo, tasks.post(ada, {"title": "Pad it"}).id)
    requests.refused(bo, Called("1", "command", "Bash", INSTALL), "")
    with loop_of(bo, "true") as loop:
        for _ in range(200):
            clock.advance(30)
            loop.turn()
        (row,) = trouble(fam)
    assert "It holds up “Pad it”." in row.why


async def test_one_row_for_one_thing_and_the_dialog_shows_all_of_it(fam, ada, bo):
    command = "echo \x1b]0;x\x07 \r[/bad] " + "word " * 20_000 + "; rm -rf ~"
    for agent in (ada, bo):
        fam.clock.advance(1)
        requests.refused(agent, Called("1", "command", "Bash", command), "")
    async with console(fam, SMALL) as pilot:
        assert "1 needs you" in words(pilot, "#header")
        await press(pilot, "A")
        assert "characters long. Scroll to read all of it. echo \\x1b]0;x\\x07 \\x0d[/bad] word" in words(
            pilot, "#box"
        )
        await press(pilot, "G")
        assert "; rm -rf ~ Lets ada and bo run this once. Enter Allow once Esc" in words(pilot, "#box")
        await press(pilot, "enter")
    assert [one.command for one in requests.every(fam, "answered")] == [command] * 2


async def test_the_console_allows_for_good_and_denies_with_a_reason(fam, ada, clock):
    configure(fam, "# Mine\n[agents.ada]\nautonomy = 'work'\nallow = ['ls']  # kept\n")
    for command in (INSTALL, "curl example.invalid"):
        requests.refused(ada, Called("1", "command", "Bash", command), "")
        clock.advance(1)
    async with console(fam) as pilot:
        await press(pilot, "A")
        assert f"Always adds “{INSTALL}” to ada's `allow`" in words(pilot, "#box")
        await press(pilot, "a", "g", "d", *"No", "enter")
    assert f"allow = ['ls', \"{INSTALL}\"]  # kept" in settings.path(fam).read_text()
    assert stored(fam, "ada/new")[1]["payload"]["text"].splitlines()[:2] == [
        "Denied: curl example.invalid",
        "The operator denied this. No",
    ]


@pytest.mark.parametrize("more", [{"dangerouslyDisableSandbox": True}, {"workdir": "/"}])
def test_a_grant_is_not_for_the_same_command_in_another_place(project, more):
    set_ask_wait(project, 0)
    behavior(project)
    answer(project, "allow", trouble(project.fam)[0].id)
    other = json.loads(event(INSTALL))
    other["tool_input"] |= more
    assert decided(project, json.dumps(other), "run2")["hookSpecificOutput"]["decision"]["behavior"] == "deny"
    assert trouble(project.fam)[0].targets[0].whole.endswith(("Outside its sandbox.", "In /."))


def test_an_answer_stands_until_the_agent_has_heard_it_and_then_lapses(fam, ada, bo, operator):
    call = Called("1", "command", "Bash", INSTALL)
    permitting.allow(operator, [requests.refused(bo, call, "", "run1")])
    assert requests.refused(bo, call, "", "run2").state == "allowed"
    mail.ack(bo, mail.receive(bo).id)
    tell(ada, "bo", "Something else")
    with loop_of(bo, "true") as loop:
        loop.turn()
    assert (requests.granted(fam, "bo"), requests.is_held_up(fam, "bo")) == ([], False)
