"""A night that is started, watched and answered from the console, and what its runs cost."""

import json
import subprocess
from pathlib import Path

import pytest

from famstore.oversight.actions.stopping import started
from support.in_process import document
from support.loops import wait_until
from support.model import TOKENS_IN, TOKENS_OUT
from support.night import LONG_PATIENCE, agent_of, operator, set_ask_wait
from support.terminal import Terminal


def trust_codex_hooks(agent):
    """Record what its /hooks records: a hash of each."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], cwd=agent.worktree, **pipes) as server:
        calls = {
            "initialize": {"clientInfo": {"name": "test", "version": "1"}},
            "hooks/list": {"cwds": [str(agent.worktree)]},
        }
        for method, params in calls.items():
            print(
                json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True
            )
            answer = next(line for line in map(json.loads, server.stdout) if line.get("id") == method)
        server.terminate()
    with open(Path.home() / ".codex/config.toml", "a") as config:
        for hook in answer["result"]["data"][0]["hooks"]:
            config.write(
                f'\n[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n'
            )


@pytest.fixture
def asker(agent):
    if agent.name == "codex":
        agent.trust()
        trust_codex_hooks(agent)
    yield agent
    operator(agent.project, "stop", "--now")


def tagging(agent, name):
    more = (
        {"sandbox_permissions": "require_escalated", "justification": "A tag"}
        if agent.name == "codex"
        else {}
    )
    return agent.shell(f"git tag {name}", **more)


def tags(agent):
    return sorted(path.name for path in (agent.project.repo / ".git/refs/tags").iterdir())


def runs(agent):
    return document("run", "list", cwd=agent.project.repo)


def console(agent):
    return Terminal(cwd=agent.project.repo, size=(120, 36), patience=LONG_PATIENCE)


def has_ended(agent, number):
    return [run["state"] for run in runs(agent)] == ["done"] * number


def test_a_night_is_started_left_watched_and_answered(asker, model):
    agent, can_wait = asker, asker.name != "gemini"
    set_ask_wait(agent.project, 200)
    with console(agent) as first:
        first.wait_for("S Start")
        first.press("S")
        first.wait_for("Tonight")
        first.press("\r")
        first.wait_for("night on")
        first.press("\x03")
        assert first.finish() == 0

    model.play(agent.name, agent.shell("make test"), tagging(agent, "waited"))
    operator(agent.project, "send", agent.name, "Tag it")
    with console(agent) as screen:
        screen.wait_for("Wants to run")
        screen.press("0")
        screen.wait_for("$ make test")
        if not can_wait:
            wait_until(lambda: has_ended(agent, 1))
            model.play(agent.name, tagging(agent, "waited"))
        assert tags(agent) == []
        screen.press("1A")
        screen.wait_for("Allow once")
        screen.press("\r")
        screen.wait_until(lambda: has_ended(agent, 2 - can_wait))
        assert (tags(agent), agent.refused()) == (["waited"], [])

        set_ask_wait(agent.project, 0)
        model.play(agent.name, tagging(agent, "late"), tagging(agent, "never"))
        operator(agent.project, "send", agent.name, "Tag two more")
        screen.wait_until(lambda: has_ended(agent, 3 - can_wait))
        assert agent.refused() == ["git tag late", "git tag never"]

        def untag():
            assert tags(agent) == ["late", "waited"]
            (agent.project.repo / ".git/refs/tags/late").rename(Path.home() / "late")
            return tagging(agent, "late")

        model.play(agent.name, tagging(agent, "never"), tagging(agent, "late"), untag)
        screen.wait_for("2 need you")
        screen.press("gA")
        screen.wait_for("Allow once")
        screen.press("\r")
        screen.wait_until(lambda: has_ended(agent, 4 - can_wait))
        assert ((Path.home() / "late").exists(), tags(agent)) == (True, ["waited"]), agent.transcript()

        model.play(agent.name)
        screen.wait_for("git tag never")
        screen.press("gd")
        screen.wait_for("Deny, and say why")
        screen.press("Tags are mine\r")
        screen.wait_until(lambda: has_ended(agent, 5 - can_wait))
        assert ("Tags are mine" in model.heard(agent.name), tags(agent)) == (True, ["waited"])
        screen.press("S")
        screen.wait_for("Stop the night?")
        screen.press("\r")
        screen.wait_until(lambda: not started(agent.project.fam))


def test_each_run_has_its_own_tokens_across_a_resumed_conversation(agent, model):
    sent = []
    for number in (2, 0, 1):
        before = model.answers
        agent.wake("Go", *[agent.shell("make test")] * number)
        sent.append(model.answers - before)
    found = runs(agent)
    assert [(run["tokens_in"], run["tokens_out"]) for run in found] == [
        (n * TOKENS_IN, n * TOKENS_OUT) for n in sent
    ]
    assert {run["cost_estimated"] for run in found} == {agent.name != "claude"}
    assert found[0]["cost_usd"] > found[2]["cost_usd"] > found[1]["cost_usd"] > 0


def test_a_run_that_is_stopped_has_its_tokens_so_far(agent, model):
    agent.configure(allow=["sleep"])
    model.play(agent.name, agent.shell("make test"), agent.shell("sleep 600"))
    operator(agent.project, "send", agent.name, "Go")
    operator(agent.project, "start")
    try:
        wait_until(lambda: "sleep" in str(runs(agent)))
        assert operator(agent.project, "run", "stop", agent.name)[0] == 0
        (run,) = runs(agent)
        assert (run["state"], run["tokens_in"]) == ("stopped", 2 * TOKENS_IN)
    finally:
        operator(agent.project, "stop", "--now")


def test_the_spending_cap_stops_the_night(repo, model):
    agent = agent_of(repo, model, "claude")
    model.play(
        "claude", *[lambda: operator(agent.project, "send", "claude", "More") and {"text": "Done."}] * 20
    )
    operator(agent.project, "send", "claude", "Go")
    code, said = operator(agent.project, "start", "--max-spend", "0.0015")
    assert (code, "more, and are ended at that" in said) == (0, True)
    wait_until(lambda: not started(agent.project.fam))
    costs = [run["cost_usd"] for run in runs(agent)]
    assert sum(costs[:-1]) < 0.0015 <= sum(costs)
    assert [found["kind"] for found in document("status", cwd=repo)["findings"]] == ["loop_over_budget"]
