"""Review through the real executable and a real MCP server."""

import pytest

from famstore import sessions
from famstore.checks import claims
from famstore.proposals import logs, reviewing
from famstore.sessions.session import load
from support.mcp_client import server
from support.project import Project
from support.review import PAGING, commit, configure, last_landed, steps
from support.stories import repo_state
from support.terminal import Terminal


@pytest.fixture
def project(repo):
    return Project(repo)


def test_a_proposal_goes_from_a_red_check_to_a_merge_on_the_command_line(project, repo):
    configure(project.fam, "! grep -qs 50 src/paging.py")
    first = commit(project.worktrees["ada"], PAGING)
    made = project.json("ada", "proposal", "submit", "HEAD", "--title", "Page it", "--deadline", "2h")
    name = made["id"][:8]
    assert (made["commit"], made["reviewers"]) == (first, ["bo"])
    assert project.json("bo", "proposal", "evaluate", name, code=1)["gate"]["checks"] == "failing"
    at = ("--at", "src/paging.py:1", "--severity", "blocking")
    critique = project.json("bo", "proposal", "critique", name, "Too many", *at)["critiques"][0]["id"][:8]
    shut = project.run("ada", "proposal", "gate", name)
    assert shut.returncode == 1
    assert shut.stdout.splitlines() == [
        "It cannot land. Checks: failing.",
        "  - A check is failing: `! grep -qs 50 src/paging.py` exited with status 1.",
        f"  - It needs 1 approval, and commit {first[:8]} has 0. It waits for bo.",
        f"  - bo's blocking critique {critique} of src/paging.py:1 stands.",
        "  ! No test came with it.",
    ]
    second = commit(project.worktrees["ada"], {"src/paging.py": "SIZE = 20\n"})
    project.json("ada", "proposal", "revise", name, "HEAD", "--addresses", critique)
    project.json("bo", "proposal", "evaluate", name)
    project.json("bo", "proposal", "approve", name, "--commit", second)
    assert project.json("ada", "proposal", "gate", name)["open"]
    with Terminal("proposal", "merge", name, cwd=repo) as terminal:
        terminal.wait_for("Merge “Page it”? [y/N]")
        terminal.press("y\n")
        assert terminal.finish() == 0
    assert last_landed(repo) == second
    assert project.run("bo", "proposal", "list").stdout.split()[:3] == [name, "landed", "ada"]


def test_an_agent_cannot_merge_even_an_open_gate(project, repo):
    made = reviewing.submit(project.agent("ada"), commit(project.worktrees["ada"], PAGING), "Page it")
    reviewing.approve(project.agent("bo"), made.id, made.commit)
    before, merge = repo_state(repo), ("proposal", "merge", made.id, "--yes")
    piped = project.run("ada", *merge)
    assert (piped.returncode, "for the human operator" in piped.stderr) == (1, True)
    with Terminal(*merge, cwd=repo, env={"GEMINI_CLI": "1"}) as terminal:
        terminal.wait_for("for the human operator")
        assert terminal.finish() == 1
    assert (repo_state(repo), steps(project.fam, made)) == (before, ["submitted", "approved"])


def test_check_run_exits_by_whether_the_claim_held_and_an_entry_can_cite_it(project):
    claim = project.json("ada", "check", "add", "22 pass", "--run", "echo 11 passed", "--expect", "22 passed")
    failed = project.run("bo", "check", "run", claim["id"])
    assert failed.returncode == 1
    assert "and the command passed, but did not print “22 passed”." in failed.stdout
    sound = claims.add(project.agent("ada"), "11 pass", "echo 11 passed", "11 passed")
    assert [(r["actor"], r["held"]) for r in project.json("bo", "check", "run", sound.id)["runs"]] == [
        ("bo", True)
    ]
    sessions.start(project.agent("ada"), "auth", "ada,bo", "Tokens?")
    project.json("ada", "session", "append", "auth", "Done", "--cites", sound.id)
    assert load(project.fam, "auth").entries[-1].body == f"Done\n\nCites check {sound.id[:8]}: 11 pass"


async def test_the_mcp_tools_review_and_claim_but_neither_run_nor_merge(project, repo, tmp_path):
    configure(project.fam, touch := f"touch {tmp_path / 'ran'}")
    head, before = commit(project.worktrees["ada"], PAGING), repo_state(repo)
    theirs = reviewing.submit(project.agent("bo"), commit(project.worktrees["bo"], PAGING, "Mine"), "bo's")
    async with server(project.worktrees["ada"]) as ada:
        made = await ada.call("proposal", action="submit", ref="HEAD", title="Page it", deadline="2h")
        own = await ada.refusal("proposal", action="approve", id=made["id"], commit=head)
        assert "can't approve their own" in own
        critique = {"action": "critique", "id": theirs.id, "text": "Hm", "severity": "minor"}
        assert "has 2 lines" in await ada.refusal("proposal", **critique, at="src/paging.py:9")
        await ada.call("proposal", **critique, at="src/paging.py:2")
        await ada.call("proposal", action="approve", id=theirs.id, commit=theirs.commit)
        gate = await ada.call("proposal", action="gate", id=theirs.id)
        assert gate["reasons"] == [f"The checks have not been run on commit {theirs.commit[:8]}."]
        claim = await ada.call("check", action="add", text="It works", run=touch)
        for tool, action, target in (
            ("proposal", "evaluate", made),
            ("proposal", "merge", made),
            ("check", "run", claim),
        ):
            await ada.refusal(tool, action=action, id=target["id"])
        await ada.call("proposal", action="withdraw", id=made["id"])
        assert [each["id"] for each in await ada.call("proposal", action="list")] == [theirs.id]
        assert [each["state"] for each in await ada.call("check", action="list")] == ["unchecked"]
    assert (made["commit"], claim["commit"], logs.find(project.fam, made["id"]).state) == (
        head,
        head,
        "withdrawn",
    )
    assert ((tmp_path / "ran").exists(), repo_state(repo)) == (False, before)
