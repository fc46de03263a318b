"""A plan at night and one key in the morning, with the five real programs."""

import json
import re
import shlex
import subprocess
from functools import partial
from pathlib import Path

import pytest

from famstore import tasks
from famstore.checkouts import train
from famstore.mail import message
from famstore.proposals import logs
from famstore.runs.record import Book
from support import drafts
from support.fams import git
from support.loops import wait_until
from support.night import LONG_PATIENCE, PRESETS, PROGRAMS, Agent, findings, operator
from support.plans import JOBS, PLAN, START, is_quiet, load, operate, stop
from support.project import Project
from support.review import commit
from support.terminal import Terminal, at_terminal

pytestmark = pytest.mark.usefixtures("confined")


def committing(agent, files, subject, then):
    for name, text in files.items():
        if (
            agent.name == "qwen" and (path := agent.worktree / name).exists()
        ):  # it overwrites only what it has read
            yield {"tool": "read_file", "args": {"file_path": str(path)}}
        yield agent.write(name, text.strip())
    yield agent.shell(f"git add -A && git commit --allow-empty -m {shlex.quote(subject)} && {then}")


def does_as_asked(agent, done):
    """Each command is the one that the notice gives, and the model must have been given that notice."""
    fam = agent.project.fam
    for one in message.readable(fam, agent.name, message.PROCESSING):
        if not (ask := one.payload).get("asks") or one.id in done:  # a hook may give a run a second turn
            continue
        done.add(one.id)
        commands = re.findall(r"`((?:famtui|git) [^`]*)`", ask["text"])
        assert commands[0] in agent.model.heard(agent.name)

        def given(word, commands=commands):
            return next(each for each in commands if f" {word} " in each).replace("…", "A change")

        if "proposal_id" not in ask:
            name = tasks.find(fam, ask["task_id"]).summary
            seen = " ".join(sorted(path.name for path in Path(agent.worktree).glob("*.txt"))) or "nothing"
            yield agent.shell(given("claim"))
            steps = f"{given('submit').replace('A change', name)} && {given('complete')}"
            yield from committing(agent, JOBS["files"].get(name, {f"{name}.txt": seen}), name, steps)
        elif (proposal := logs.find(fam, ask["proposal_id"])).author != agent.name:
            yield agent.shell(f"{given('diff')} && {given('approve')}")
        else:
            yield from committing(agent, JOBS["mends"][proposal.summary], "Mend it", given("revise"))


def worked(repo, model, plan, programs):
    """A project whose ten tasks these programs have taken to the train."""
    commit(repo, START | {"Makefile": "test:\n\t@sh check.sh\n"})
    project = Project(repo, ",".join(programs))
    for agent in (Agent(project, model, name) for name in programs):
        if agent.name == "gemini":
            agent.trust()
        model.improvise(agent.name, partial(does_as_asked, agent, set()))
    load(project, plan)

    def is_over():
        assert not model.faults
        assert all(len(one.revisions) < 4 for one in logs.every(project.fam)), "A mend did not work."
        return len(train.read(project.fam).cars) >= 10 and is_quiet(project)

    operate(project, "start", "--train")
    wait_until(is_over, patience=2 * LONG_PATIENCE)
    return project


@pytest.fixture
def ending(repo):
    yield
    at_terminal("stop", "--now", cwd=repo)


def test_ten_tasks_are_finished_with_no_human_step_and_land_with_one_key(repo, model, ending):
    # Each pair starts from the same commit, so one of each must come back.
    owners = {"red": "claude", "blue": "codex", "rename": "opencode", "call": "qwen", "base": "gemini"}
    plan = re.sub(rf"\b({'|'.join(owners)})\b", lambda name: f"{name[0]} @{owners[name[0]]}", PLAN)
    stop(project := worked(repo, model, plan, PROGRAMS + PRESETS))
    trunk = train.read(project.fam).base
    assert ([row["kind"] for row in findings(project)], git(repo, "rev-parse", "HEAD")) == (
        ["ready_to_land"],
        trunk,
    )
    returns = [e.text for one in logs.every(project.fam) for e in one.history if e.event == "returned"]
    assert {"conflicts" in text for text in returns} == {True, False}
    assert {(run.program, run.state) for run in Book(project.fam).every()} == {
        (name, "done") for name in PROGRAMS + PRESETS
    }

    with Terminal(cwd=repo) as console:
        console.wait_for("Ready to land")
        console.press("x")
        console.wait_for("Esc Cancel")
        console.press("\r")
        console.wait_for("Nothing needs you")
    assert subprocess.run(["make", "test"], cwd=repo).returncode == 0
    assert {"base.txt", "left.txt", "right.txt"} <= set((repo / "join.txt").read_text().split())
    assert (git(repo, "status", "-s"), {one.state for one in logs.every(project.fam)}) == ("", {"merged"})


def current_row(console):
    return next(iter(re.findall(r"> ready to land +(.*?)(?: {5}|$)", console.text, re.M)), "")


def test_the_second_change_is_dropped_put_back_and_dropped_again_and_nine_land(repo, model, ending):
    project = worked(
        repo, model, "".join(f"{number}. part{number}\n" for number in range(1, 11)), PROGRAMS[:2]
    )
    before, runs = train.read(project.fam), len(list(Book(project.fam).every()))
    unwanted = before.cars[1]

    def key(pressed, then):
        console.press(pressed)
        console.wait_for(then)

    def drop():
        console.press("g")
        console.wait_until(lambda: before.cars[0].title in current_row(console).split())
        while unwanted.title not in (row := current_row(console)).split():
            console.press("j")
            console.wait_until(lambda row=row: current_row(console) not in ("", row))
        key("d", f"Drop “{unwanted.title}”?")
        key("\r", f"Dropped “{unwanted.title}”. The train has 9 changes")

    with Terminal(cwd=repo) as console:
        console.wait_for("Ready to land")
        key("7", "[7 Changes]")
        drop()
        key("u", "Undid the drop")
        console.wait_until(lambda: len(train.read(project.fam).cars) == 10)
        console.wait_for("Land all 10")
        drop()
        key("1", "Ready to land")
        key("x", "Land 9 changes?")
        key("\r", "Landed 9 changes")
    assert git(repo, "log", "--reverse", "--format=%s", f"{before.base}..").split() == [
        car.title for car in before.cars if car != unwanted
    ]
    assert (len(list(Book(project.fam).every())), (repo / f"{unwanted.title}.txt").exists()) == (
        runs,
        False,
    )


def test_the_tenth_tasks_first_request_is_about_the_size_of_the_firsts(repo, model, ending):
    commit(repo, START | {"Makefile": "test:\n\t@sh check.sh\n"})
    project = Project(repo, "claude")
    model.improvise("claude", partial(does_as_asked, Agent(project, model, "claude"), set()))
    load(
        project, "Keep each part small.\n\n" + "".join(f"{number}. part{number}\n" for number in range(1, 11))
    )
    operate(project, "start", "--train")
    wait_until(lambda: len(project.ids("tasks/done")) == 10 and is_quiet(project), patience=2 * LONG_PATIENCE)
    requests = [json.dumps(each) for each in model.requests["claude"]]
    first, tenth = (
        next(len(each) for each in requests if f"> part{number}\\n" in each) for number in (1, 10)
    )
    print(f"The first request of task 1 has {first:,} bytes, and that of task 10 has {tenth:,}.")
    assert tenth <= 1.2 * first


def test_a_goal_becomes_a_plan_that_loads(agent, repo):
    commit(repo, {"orders.py": "def list_orders(): return everything\n"})
    agent.trust()
    broken = drafts.PLAN.replace("after 1", "after 7")
    turns = [
        agent.shell("cat orders.py; touch made"),
        agent.tool("post", payload={"text": "Sneak"}),
        {"text": broken},
    ]
    agent.model.play(agent.name, *turns, {"text": f"Mended:\n\n{drafts.PLAN}"})
    code, said = operator(agent.project, "plan", "draft", "Page the order list")
    assert (code, (repo / "PLAN.md").read_text(), "2 runs" in said) == (0, drafts.PLAN, True), said
    heard = agent.model.heard(agent.name)
    for words in (
        "> Page the order list",
        "return everything",
        "Read-only",
        "it waits for 7",
    ):
        assert words in heard
    assert (agent.project.ids("tasks/open"), findings(agent.project), agent.mail()) == ([], [], {})
    assert "Posted 2 tasks" in operate(agent.project, "plan", "load", "PLAN.md", "--yes")
