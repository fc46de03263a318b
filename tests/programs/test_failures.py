"""Runs that fail keep their mail, and say the true cause."""

import json
from pathlib import Path

import pytest

from famstore.loops import status, trial_wake
from support.fams import git
from support.night import Agent, agent_of, findings, operator, with_makefile
from support.project import Project
from support.stories import put

pytestmark = pytest.mark.usefixtures("confined")

NO_KEY = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "")


def http(code, **error):
    return {"error": code, "body": {"type": "error", "error": {"code": code, **error}}}


TOO_LONG = {
    "claude": http(
        400, type="invalid_request_error", message="prompt is too long: 1200000 tokens > 1000000 maximum"
    ),
    "codex": {
        "events": [
            {
                "type": "response.failed",
                "response": {"id": "r", "error": {"code": "context_length_exceeded", "message": "Too long."}},
            }
        ]
    },
    "gemini": http(
        400, message="The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
    ),
}
NO_QUOTA = {
    "claude": http(
        400, type="invalid_request_error", message="Your credit balance is too low to access the API."
    ),
    "codex": {
        "error": 429,
        "body": {"error": {"type": "usage_limit_reached", "plan_type": "plus", "message": "-"}},
    },
    "gemini": http(
        429,
        message="You exceeded your current quota.",
        details=[
            {
                "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                "violations": [{"quotaId": "RequestsPerDay"}],
            }
        ],
    ),
}


def test_logged_out_then_out_of_quota_then_silent_and_the_mail_waits_throughout(agent):
    def after(text, *turns, **options):
        assert (agent.wake(text, *turns, **options)[0], agent.mail()) == (1, {"new": 1})
        assert operator(agent.project, "resume")[0] == 0
        return status.read(agent.project.fam, agent.name)

    assert after("Hello", env=NO_KEY).cause == "login"
    assert [row["kind"] for row in findings(agent.project)] == ["loop_failing"]
    assert after("", NO_QUOTA[agent.name] | {"repeat": True}).state == "out of quota"
    assert after("", {"text": "", "repeat": True}).cause == "other"
    assert (agent.wake("")[0], agent.mail(), findings(agent.project)) == (0, {"cur": 1}, [])


def test_a_full_conversation_is_left_for_a_new_one(agent):
    agent.wake("First")
    _, screen = agent.wake("Second", TOO_LONG[agent.name] | {"repeat": True})
    assert ("starts a new conversation" in screen, agent.mail()) == (True, {"cur": 1, "new": 1}), screen
    agent.wake("")
    heard = agent.model.heard(agent.name)
    assert ('"First"' in heard, "You are " in heard, agent.mail()) == (False, True, {"cur": 2})


def test_gemini_untrusted_or_without_the_server_is_named_and_keeps_its_mail(repo, model):
    agent = Agent(Project(with_makefile(repo), "gemini"), model, "gemini")
    step = f"Run `gemini` once in {agent.worktree}, and trust the folder."
    code, screen = agent.wake("Hello")
    assert (code, f"gemini can't work yet. {step}" in screen, agent.mail()) == (1, True, {"new": 1})
    assert [row["advice"] for row in findings(agent.project)] == [
        f"{step} The night has ended. `famtui start` starts another."
    ]

    agent.trust()
    path = agent.worktree / ".gemini/settings.json"
    usual = json.loads(path.read_text())
    put(path, json.dumps(usual | {"mcpServers": {"famtui": {"command": "false"}}}))
    code, screen = agent.wake("")
    assert (code, "has no famtui tools" in screen, agent.mail()) == (1, True, {"new": 1})

    put(path, json.dumps(usual))
    own = Path.home() / ".gemini/settings.json"
    put(own, json.dumps(json.loads(own.read_text()) | {"mcpServers": {"theirs": {"command": "false"}}}))
    assert (agent.wake("")[0], agent.mail()) == (0, {"cur": 1})


def test_doctor_proves_a_tool_call_and_a_commit_and_leaves_no_trace(agent):
    put(agent.worktree / "staged.txt", "Unfinished\n")
    git(agent.worktree, "add", "staged.txt")
    agent.model.play(agent.name, agent.tool("whoami"), agent.shell(trial_wake.COMMIT))
    code, screen = operator(agent.project, "doctor", "--wake")
    assert (code, "woke and acked, called a tool, committed" in screen) == (0, True), screen
    assert (agent.commits(), git(agent.worktree, "status", "--porcelain")) == ([], "A  staged.txt")


def test_doctor_is_not_satisfied_by_words_or_by_a_commit_that_fails(repo, model):
    agent = agent_of(repo, model, "claude")
    model.play("claude", {"text": "I called whoami and committed."})
    code, screen = operator(agent.project, "doctor", "--wake")
    assert (code, "no call of a famtui tool went through" in screen) == (1, True)
    put(repo / ".git/hooks/pre-commit", "#!/bin/sh\necho No signing key; exit 1\n").chmod(0o755)
    model.play("claude", agent.tool("whoami"), agent.shell(trial_wake.COMMIT))
    code, screen = operator(agent.project, "doctor", "--wake")
    assert (code, "made no commit: Exit code 1 No signing key." in screen) == (1, True), screen
