"""From the README's steps to a merge, with each program as author and another as reviewer."""

import threading

import pytest

from famstore.proposals import logs
from support.fams import git
from support.night import LONG_PATIENCE, Agent, findings, operator, with_makefile
from support.plans import is_quiet
from support.project import Project
from support.terminal import Terminal

pytestmark = pytest.mark.usefixtures("confined")

OUTAGE = 60


@pytest.mark.parametrize("pair", ["codex,gemini", "gemini,claude", "claude,codex"])
def test_mail_at_night_is_a_merge_in_the_morning(repo, model, pair):
    project = Project(with_makefile(repo), pair)
    author, reviewer = (Agent(project, model, name) for name in pair.split(","))
    for agent in (agent for agent in (author, reviewer) if agent.name == "gemini"):
        assert f"Run `gemini` once in {agent.worktree}, and trust the folder." in project.report["next"]
        agent.trust()

    def test_as_the_server_goes_down():
        model.stop()
        threading.Timer(OUTAGE, model.start).start()
        return author.shell("make test")

    def proposal():
        return logs.every(project.fam)[0]

    model.play(
        author.name,
        author.write("greeting.txt", "Hello"),
        test_as_the_server_goes_down,
        author.shell('git add -A && git commit -m "Add a greeting"'),
        author.shell('famtui proposal submit HEAD --title "Add a greeting"'),
    )
    model.play(
        reviewer.name,
        lambda: reviewer.shell(f"git show {proposal().commit}"),
        lambda: reviewer.shell(f"famtui proposal evaluate {proposal().id[:8]}"),
        lambda: reviewer.tool("proposal", action="approve", id=proposal().id, commit=proposal().commit),
    )
    assert operator(project, "send", author.name, "Add a greeting, and commit it")[0] == 0

    def is_over():
        return any(one.approvals for one in logs.every(project.fam)) and is_quiet(project)

    with Terminal("loop", "--all", "--until", "8h", cwd=repo, size=(200, 60), patience=LONG_PATIENCE) as loop:
        loop.wait_until(is_over)
        loop.press("\x03")
        assert (loop.finish(), "can't work yet" in loop.text) == (0, False), loop.text
    assert [found["kind"] for found in findings(project)] == ["ready_to_merge"], reviewer.transcript()
    assert (author.worktree / ".tested").exists()
    assert [(e.actor, e.results[0].output) for e in proposal().evaluations] == [
        (reviewer.name, "tests pass\n")
    ]

    with Terminal(cwd=repo) as console:
        console.wait_for("Ready to merge")
        console.press("x")
        console.wait_for("Esc Cancel")
        console.press("\r")
        console.wait_until(lambda: proposal().state == "merged")
    assert git(repo, "show", "--format=", "--name-only", "main") == "greeting.txt"
    assert [git(top, "status", "--porcelain") for top in (repo, *project.worktrees.values())] == [""] * 3
