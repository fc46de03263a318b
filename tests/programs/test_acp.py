"""OpenCode and Qwen Code, over the Agent Client Protocol."""

import pytest

from famstore.loops import conversations, status
from famstore.proposals import logs
from famstore.runs.events import Called, Returned
from famstore.runs.record import Book
from support.in_process import document
from support.loops import wait_until
from support.night import (
    LONG_PATIENCE,
    PRESETS,
    Agent,
    agent_of,
    findings,
    operator,
    set_ask_wait,
    with_makefile,
)
from support.project import Project
from support.stories import put
from support.terminal import Terminal

pytestmark = pytest.mark.usefixtures("confined")


@pytest.fixture(params=PRESETS)
def agent(request, repo, model):
    return agent_of(repo, model, request.param)


@pytest.mark.parametrize("program", PRESETS)
def test_it_takes_a_task_and_reviews_another_programs_change(repo, model, program):
    project = Project(with_makefile(repo), f"{program},codex")
    ours, other = (Agent(project, model, name) for name in (program, "codex"))
    commits = "git add -A && git commit -m Add && famtui proposal submit --title"
    other.wake("Go", other.write("theirs.txt", "Their line"), other.shell(f"{commits} Theirs"))
    (theirs,) = logs.every(project.fam)
    ours.wake("", ours.shell(f"git show && famtui proposal approve {theirs.id} --commit {theirs.commit}"))
    assert (list(logs.find(project.fam, theirs.id).approvals), "+Their line" in model.heard(program)) == (
        [program],
        True,
    )

    put(ours.worktree.parent / "outside.txt", "Not for the prompt\n")
    assert operator(project, "task", "post", f"See @Makefile and @{ours.worktree.parent}/outside.txt")[0] == 0
    (task,) = (one["id"] for one in document("task", "list", cwd=repo))
    turns = [
        ours.tool("claim", task_id=task),
        ours.write("ours.txt", "Our line"),
        ours.shell(f"{commits} Ours"),
    ]
    code, screen = ours.wake("", *turns, ours.shell(f"famtui task complete {task}; famtui resume"))
    assert (code, ours.commits(), len(project.ids("tasks/done"))) == (0, ["Add"], 1), (
        screen + ours.transcript()
    )
    assert "touch .tested" not in str(model.requests[program][0])
    calls = [event for event in ours.events() if isinstance(event, Called)]
    assert [call.kind for call in calls] == ["famtui", "edit", "command", "command"]
    assert (calls[1].subject, calls[1].change) == (str(ours.worktree / "ours.txt"), "+Our line")
    assert "operator's" in [event for event in ours.events() if isinstance(event, Returned)][-1].output


def test_it_resumes_after_a_stop(agent):
    fam = agent.project.fam
    agent.model.play(agent.name, agent.shell("touch began; sleep 600"))
    operator(agent.project, "send", agent.name, "First")
    with Terminal("loop", agent.name, cwd=agent.project.repo, patience=LONG_PATIENCE) as loop:
        wait_until((agent.worktree / "began").exists, patience=LONG_PATIENCE)
        operator(agent.project, "stop", "--now")
        assert (loop.finish(), agent.mail()) == (0, {"new": 1})
    first = conversations.of(fam, agent.name)
    assert (agent.wake("")[0], agent.mail(), conversations.of(fam, agent.name)) == (0, {"cur": 1}, first)
    assert "touch began" in agent.model.heard(agent.name)
    assert [run.state for run in Book(fam).every()] == ["done", "stopped"]

    conversations.remember(agent.project.agent(agent.name), first[:-4] + "0000")
    code, screen = agent.wake("Second", runs=2)
    assert (code, "starts a new conversation" in screen, agent.mail()) == (0, True, {"cur": 2}), screen


def test_it_waits_out_a_401_and_a_429_and_no_mail_is_lost(agent):
    def after(text, code, message, **more):
        refusal = {"error": code, "body": {"error": {"message": message}}, "repeat": True, **more}
        assert (agent.wake(text, refusal)[0], agent.mail()) == (1, {"new": 1})
        known, (row,) = status.read(agent.project.fam, agent.name), findings(agent.project)
        assert operator(agent.project, "resume")[0] == 0
        return known.cause, message in row["summary"]

    assert after("Hello", 401, "Incorrect API key provided") == ("login", True)
    assert after("", 429, "Rate limit reached", headers={"retry-after": "3600"}) == ("quota", True)
    assert (agent.wake("")[0], agent.mail(), findings(agent.project)) == (0, {"cur": 1}, [])


def test_with_only_mail_it_is_asked_about_and_a_listed_command_goes_through(agent):
    agent.configure(autonomy="mail", allow=["make -n"])
    set_ask_wait(agent.project, 0)
    agent.wake(
        "Go", agent.tool("whoami"), agent.shell("make -n test"), agent.shell("make -n $(touch /tmp/x)")
    )
    assert (agent.mail(), agent.refused()) == ({"cur": 1}, ["make -n $(touch /tmp/x)"]), agent.transcript()
    assert [event.ok for event in agent.events() if isinstance(event, Returned)] == [True, True]
