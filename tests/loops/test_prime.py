"""What an agent is told about itself: prime, its role, the guides and its saved context."""

import re

from famstore import mail, sessions, tasks
from famstore.prompting import context
from famstore.prompting.prime import prime
from support.loops import configure, tell
from support.mcp_client import server
from support.project import Project, reported
from support.stories import claimed_task
from support.terminal import Terminal, famtui


def sections(text):
    return {title: lines for title, *lines in (part.strip().splitlines() for part in text.split("\n## ")[1:])}


def test_prime_tells_an_agent_where_its_work_stands(fam, ada, bo, cy, clock):
    configure(fam, 'agents.ada.role = "coordinator"')
    held = tell(ada, "bo", "Review the parser")
    mail.receive(bo)
    unread = tell(cy, "bo", "Lunch?")
    unheard = tell(bo, "operator", "Which database?")
    task = claimed_task(bo, ttl=600)
    tasks.post(ada, {"text": "Lint"})
    sessions.start(bo, "auth", "bo", "Tokens or cookies?")
    sessions.start(ada, "docs", "ada,cy")
    context.save(bo, "Parser done.\nNext: commas.")
    clock.advance(120)
    assert sections(prime(fam, "bo").text) == {
        "Unread mail: take it with recv": [f"> {unread.id[:8]} · from cy · 2m ago · Lunch?"],
        "Mail you hold: ack or nack it": [f"> {held.id[:8]} · from ada · 2m ago · Review the parser"],
        "Sent by you, and not yet read": [f"> {unheard.id[:8]} · to operator · 2m ago · Which database?"],
        "Tasks you hold": [f"> {task.id[:8]} · 8m left · Migrate auth tables", "", "1 task is in the queue."],
        "Your active sessions": ["> auth · active · 1 entry · last by bo"],
        "The team (the human is `operator`)": ["> ada · coordinator · gone", "> cy · gone"],
        "Your saved context (version 1, 2m old)": ["> Parser done.", "> Next: commas."],
    }


def test_a_role_is_copied_once_and_the_operators_edit_is_what_the_agent_is_told(repo):
    agents = "ada:claude:coordinator,bo:codex:implementer,cy:gemini:reviewer,di:claude:researcher"
    project = Project(repo, agents)
    roles = {path.stem: path for path in (project.root / ".famtui/roles").iterdir()}
    assert sorted(roles) == ["coordinator", "implementer", "researcher", "reviewer"]
    assert all(
        re.fullmatch(r"CAN\n(- .+\n)+\nCANNOT\n(- .+\n)+", path.read_text()) for path in roles.values()
    )
    roles["implementer"].write_text("CAN\n- Fix typos\n")
    assert reported("init", "--agents", agents, cwd=repo)["changes"] == []
    text = project.run("bo", "prime").stdout
    assert text.startswith("You are bo, the implementer in the fam acme.")
    assert sections(text)["Your role"] == ["CAN", "- Fix typos"]
    assert (
        "Did you mean reviewer?"
        in reported("init", "--agents", "ed:claude:reveiwer", code=1, cwd=repo)["error"]
    )


def test_each_guide_that_prime_points_to_can_be_read(fam):
    names = re.findall(r"`famtui guide (\w+)`", prime(fam, "bo").text)
    assert [famtui("guide", name).stdout.partition("\n")[0] for name in names] == [
        "# Working the mailbox and sessions",
        "# Delegating to sub-agents",
        "# Resuming after context loss",
    ]


def test_prime_is_for_the_fams_agents(project):
    with Terminal("prime", cwd=project.repo) as terminal:
        assert (terminal.finish(), "Run it in that agent's worktree." in terminal.text) == (1, True)
    stranger = reported("prime", code=1, cwd=project.repo, env={"COLLAB_ACTOR": "zed"})
    assert "zed is not on this fam's roster." in stranger["error"]


def test_an_empty_save_is_refused_and_a_mistaken_one_is_undone(project):
    assert project.json("bo", "context", "show", code=3) is None
    assert project.run("bo", "context", "save", input="Parser done.\n").stdout == "Saved version 1.\n"
    assert "is empty" in project.json("bo", "context", "save", input=" \n", code=1)["error"]
    project.run("bo", "context", "save", "oops")
    assert project.run("bo", "context", "restore").stdout == "Restored as version 3.\n"
    history = [(one["version"], one["text"]) for one in project.json("bo", "context", "history")]
    assert history == [(3, "Parser done."), (2, "oops"), (1, "Parser done.")]
    assert "no version 9" in project.json("bo", "context", "restore", 9, code=1)["error"]
    assert context.show(project.fam, "ada") is None


async def test_the_tools_save_restore_and_prime(project):
    async with server(project.worktrees["bo"]) as bo:
        assert "is empty" in await bo.refusal("context", action="save")
        for text in ("Parser done.", "oops"):
            await bo.call("context", action="save", text=text)
        assert (await bo.call("context", action="restore", version=1))["version"] == 3
        assert (await bo.call("context", action="show", version=2))["text"] == "oops"
        assert [one["version"] for one in await bo.call("context", action="history")] == [3, 2, 1]
        assert (await bo.call("prime"))["text"].endswith("\n> Parser done.")
