"""What reaches each program's model, and what its stream gives back."""

import json

import pytest

from famstore import mail, tasks
from famstore.fam.handles import stand_in_operator
from famstore.loops import conversations
from famstore.mail import message
from famstore.proposals import logs, reviewing
from famstore.runs.events import Returned, Used
from famstore.runs.record import Book
from support.model import TOKENS_IN
from support.night import agent_of, operator

pytestmark = pytest.mark.usefixtures("confined")


def primes(agent):
    return agent.model.heard(agent.name).count(f"You are {agent.name}, an agent in the fam")


def test_a_conversation_is_primed_once_and_gets_its_mail_as_text_and_its_tools_results(agent):
    text = "See @Makefile, and write to a@b.example。@Makefile"
    agent.wake(
        text,
        agent.tool("claim"),
        agent.tool("sent"),
        agent.tool("recall", query="x"),
        {"text": "First answer."},
    )
    heard = agent.model.heard(agent.name)
    (line,) = (line for line in heard.splitlines() if line.startswith('> {"id"'))
    assert (json.loads(line[2:])["payload"]["text"], "tests pass" in heard) == (text, False)
    results = [event for event in agent.events() if isinstance(event, Returned)]
    assert [
        (result.ok, result.output.removeprefix('{"result":').removesuffix("}")) for result in results
    ] == [
        (True, "null"),
        (True, "[]"),
        (True, "[]"),
    ]
    assert max(event.tokens_in for event in agent.events() if isinstance(event, Used)) == 4 * TOKENS_IN

    for again in ("Second", "Third"):
        assert agent.wake(again)[0] == 0
    assert ("First answer." in agent.model.heard(agent.name), primes(agent), agent.mail()) == (
        True,
        1,
        {"cur": 3},
    )


def test_a_conversation_that_is_gone_gives_way_to_a_new_one(agent):
    gone = "01a2adae-66bc-7662-a8e8-7d9fd8ad4e66"
    conversations.remember(agent.project.agent(agent.name), gone)
    code, screen = agent.wake("Hello", runs=2)
    assert (code, agent.mail(), primes(agent), "starts a new conversation" in screen) == (
        0,
        {"cur": 1},
        1,
        True,
    )
    assert conversations.of(agent.project.fam, agent.name) not in ("", gone)


def test_codex_is_primed_again_after_it_compacts(repo, model):
    agent = agent_of(repo, model, "codex")
    agent.configure(args=["-c", "model_auto_compact_token_limit=50"])
    agent.wake("First", agent.shell("true"), agent.shell("true"))
    agent.configure(args=None)
    for text in ("Second", "Third"):
        agent.wake(text)
    assert primes(agent) == 2  # it keeps the user's messages when it compacts


def test_gemini_is_primed_again_after_it_compacts(repo, model):
    agent = agent_of(repo, model, "gemini")
    agent.wake("First", agent.shell("git status"), agent.shell("git log"))
    path = agent.worktree / ".gemini/settings.json"
    usual = path.read_text()
    path.write_text(json.dumps(json.loads(usual) | {"model": {"compressionThreshold": 0.000001}}))
    agent.wake("Second")
    assert primes(agent) == 0
    path.write_text(usual)
    agent.wake("Third")
    assert primes(agent) == 1


def test_claude_gets_its_server_and_its_hooks_with_no_file(repo, model):
    agent = agent_of(repo, model, "claude")
    for name in (".mcp.json", ".claude/settings.json"):
        (agent.worktree / name).unlink()

    def stop_as_mail_comes():
        operator(agent.project, "send", "claude", "Late mail")
        return {"text": "Stopping."}

    agent.wake("First", stop_as_mail_comes, agent.tool("recv"))
    assert "Before you stop, deal with your fam mail." in model.heard("claude")
    assert (agent.mail(), agent.events()[-4].ok) == ({"cur": 1, "new": 1}, True)


def test_each_task_has_its_own_conversation_and_a_revision_or_an_answer_resumes_it(agent):
    fam, model = agent.project.fam, agent.model
    boss, me = stand_in_operator(fam), agent.project.agent(agent.name)
    first = tasks.post(boss, {"text": "First task"})
    work = "echo 1 > one && git add one && git commit -qm One && famtui proposal submit HEAD"
    name = first.id[:8]
    agent.wake(
        "",
        agent.shell(f"famtui task claim {name} && {work} && famtui task complete {name}"),
        {"text": "Did one."},
    )
    second = tasks.post(boss, {"text": "Second task"})
    asking = f"famtui task claim {second.id}"
    agent.wake(
        "", agent.shell(asking), agent.tool("ask", task_id=second.id, text="Which?"), {"text": "Asked."}
    )
    assert ("> Second task" in (heard := model.heard(agent.name)), "Did one." in heard) == (True, False)

    reviewing.critique(boss, logs.every(fam)[0].id, "Not so", "", "blocking")
    agent.wake("")
    assert ("Did one." in (heard := model.heard(agent.name)), "Asked." in heard) == (True, False)
    (question,) = message.readable(fam, "operator", message.NEW)
    mail.send(boss, me.name, {"text": "That one"}, in_reply_to=question.id)
    agent.wake("")
    assert ("Did one." in (heard := model.heard(agent.name)), "Asked." in heard) == (False, True)
    requests = 2 if agent.name == "gemini" else 1  # it first asks which model to use
    assert {run.tokens_in for run in Book(fam).latest(2, agent.name)} == {requests * TOKENS_IN}
