"""A plan at night and one key in the morning, with the three real programs."""

import re
import shlex
import subprocess
from functools import partial
from pathlib import Path

from famstore import tasks
from famstore.checkouts import train
from famstore.mail import message
from famstore.proposals import logs
from famstore.runs.record import Book
from support.fams import git
from support.loops import wait_until
from support.night import LONG_PATIENCE, PROGRAMS, Agent, findings
from support.plans import JOBS, PLAN, START, is_quiet, load, operate, stop
from support.project import Project
from support.review import commit
from support.terminal import Terminal


def committing(agent, files, subject, then):
    yield from (agent.write(name, text.strip()) for name, text in files.items())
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
            yield agent.shell(given("merge"))
            yield from committing(agent, JOBS["mends"][proposal.summary], "Mend it", given("revise"))


def test_ten_tasks_are_finished_with_no_human_step_and_land_with_one_key(repo, model):
    commit(repo, START | {"Makefile": "test:\n\t@sh check.sh\n"})
    project, trunk = Project(repo, ",".join(PROGRAMS)), git(repo, "rev-parse", "HEAD")
    for agent in (Agent(project, model, name) for name in PROGRAMS):
        if agent.name == "gemini":
            agent.trust()
        model.improvise(agent.name, partial(does_as_asked, agent, set()))
    # Each pair starts from the same commit, so one of each must come back.
    owners = {"red": "claude", "blue": "codex", "rename": "claude", "call": "codex", "base": "gemini"}
    load(project, re.sub(rf"\b({'|'.join(owners)})\b", lambda name: f"{name[0]} @{owners[name[0]]}", PLAN))

    def is_over():
        assert not model.faults
        return len(train.read(project.fam).cars) >= 10 and is_quiet(project)

    operate(project, "start", "--train")
    try:
        wait_until(is_over, patience=2 * LONG_PATIENCE)
    finally:
        stop(project)
    assert ([row["kind"] for row in findings(project)], git(repo, "rev-parse", "HEAD")) == (
        ["ready_to_land"],
        trunk,
    )
    returns = [e.text for one in logs.every(project.fam) for e in one.history if e.event == "returned"]
    assert {"conflicts" in text for text in returns} == {True, False}
    assert {(run.program, run.state) for run in Book(project.fam).every()} == {
        (name, "done") for name in PROGRAMS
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
