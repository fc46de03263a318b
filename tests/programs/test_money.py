"""Who pays, with each mix of made-up logins and keys; and whether famtui counts what the server billed."""

import json
import time
from pathlib import Path

import pytest

from famstore.loops import status
from famstore.runs import metering
from famstore.runs.events import Used
from famstore.runs.record import Book
from support.in_process import document
from support.logins import log_in
from support.loops import wait_until
from support.model import Usage
from support.night import LONG_PATIENCE, PRESETS, PROGRAMS, Agent, agent_of, findings, operator, with_makefile
from support.project import Project
from support.stories import put

pytestmark = pytest.mark.usefixtures("confined")
KEY, STRAY = "made-up-key-for-the-scripted-model", "made-up-stray-key-in-the-shell"
PRICED = {"claude": ["--model", "claude-sonnet-4-5"], "gemini": ["--model", "gemini-2.5-pro"]}


def paid(agent, env=None):
    """What the server was shown, what the run's record says, and what the night said."""
    agent.model.bills.clear()
    code, screen = agent.wake("Go", env=env)
    assert code == 0, screen
    (shown,) = {bill.login for bill in agent.model.bills}
    said = next(line for line in screen.splitlines() if "Paying for" in line).partition(": ")[2].strip()
    return shown, Book(agent.project.fam).latest(1)[0].paid_by, said


def test_claude_code_bills_a_key_only_if_its_own_session_would(repo, model):
    agent, records = agent_of(repo, model, "claude"), Path.home() / ".claude.json"
    by_key = (KEY, "key", "the API key in ANTHROPIC_API_KEY.")
    assert paid(agent) == by_key
    token, plan = log_in("claude"), "your Claude Max subscription"
    by_login = (token, "subscription", f"{plan}, and not the key in ANTHROPIC_API_KEY.")
    assert paid(agent) == by_login
    put(records, json.dumps({"customApiKeyResponses": {"approved": [KEY[-20:]]}}))
    assert paid(agent) == by_key
    put(records, json.dumps({"customApiKeyResponses": {"rejected": [STRAY[-20:]]}}))
    put(Path.home() / ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_API_KEY": STRAY}}))
    assert paid(agent, {"ANTHROPIC_API_KEY": ""}) == by_login
    assert paid(agent, {"ANTHROPIC_AUTH_TOKEN": "made-up-bearer"})[:2] == ("made-up-bearer", "key")
    assert paid(agent, {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-token"})[:2] == ("made-up-token", "subscription")


def test_codex_bills_its_login_before_a_variable(repo, model):
    agent, stray = agent_of(repo, model, "codex"), {"CODEX_API_KEY": STRAY}
    assert paid(agent, stray) == (KEY, "key", "the API key in OPENAI_API_KEY.")
    token = log_in("codex")
    assert paid(agent, stray) == (
        token,
        "subscription",
        "your ChatGPT subscription, and not the key in CODEX_API_KEY.",
    )
    login = put(
        Path.home() / ".codex/auth.json",
        json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": "made-up-stored"}),
    )
    assert paid(agent, stray)[:2] == ("made-up-stored", "key")
    login.unlink()
    assert paid(agent, stray) == (STRAY, "key", "the API key in CODEX_API_KEY.")


def test_gemini_cli_bills_the_way_that_was_chosen(repo, model):
    agent = agent_of(repo, model, "gemini")
    log_in("gemini", is_chosen=False)
    assert paid(agent) == (KEY, "key", "your Gemini API key.")
    log_in("gemini")
    model.bills.clear()
    screen = agent.wake("Go")[1]  # its login's servers are out of reach, and it does not fall back on the key
    assert ("Paying for gemini: the plan of your Google account." in screen, model.bills) == (True, [])


def overage(program, reset):
    if program == "claude":
        limits = {
            "status": "rejected",
            "reset": reset,
            "representative-claim": "five_hour",
            "overage-status": "allowed",
        }
        return {f"anthropic-ratelimit-unified-{name}": value for name, value in limits.items()}
    limits = {"primary-used-percent": 100, "primary-window-minutes": 300, "primary-reset-at": reset}
    limits |= {"credits-has-credits": "true", "credits-unlimited": "false", "credits-balance": 20}
    return {f"x-codex-{name}": value for name, value in limits.items()}


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_paid_overage_stops_the_accounts_agents_unless_there_is_a_cap(repo, model, program):
    project = Project(with_makefile(repo), f"ada:{program},bo:{program}")
    log_in(program)
    model.headers = overage(program, reset := int(time.time()) + 7200)
    operator(project, "send", "ada", "Go")
    operator(project, "loop", "ada", "--max-total", 1)
    operator(project, "send", "ada,bo", "Again")
    operator(project, "loop", "--all", "--until", "3s")
    (row,) = findings(project)
    assert (len(model.requests[program]), "ada and bo" in row["why"], "paid overage" in row["why"]) == (
        1,
        True,
        True,
    )
    assert {status.read(project.fam, name).next_try for name in ("ada", "bo")} == {reset}
    operator(project, "loop", "--all", "--max-total", 2, "--max-spend", 5)
    assert ([run["paid_by"] for run in document("run", "list", cwd=repo)], findings(project)) == (
        ["overage"] * 3,
        [],
    )


def billed(model, program):
    each = [bill.usage for bill in model.bills]
    tokens = (sum(one.all_in for one in each), sum(one.out for one in each))
    if program == "opencode":  # its settings have a price, and none for the cache
        return *tokens, pytest.approx(sum(one.fresh * 10 + one.out * 100 for one in each) / 1e6)
    prices = (
        metering.price(
            Used(one.all_in, one.cached, one.out, model=name, tokens_stored=one.stored), time.time()
        )
        for name, one, _ in model.bills
    )
    return *tokens, pytest.approx(sum(prices), rel=1e-4)


@pytest.mark.parametrize("program", PROGRAMS + PRESETS)
def test_the_total_is_what_the_server_billed_with_a_sub_agent_and_a_cache(repo, model, program):
    agent = agent_of(repo, model, program)
    model.usage = Usage(40_000, 500, 10_000, 2_000 * (program in ("claude", "codex")))
    turns = [agent.shell("true"), agent.shell("true"), agent.helper()]
    agent.configure(args=PRICED.get(program))
    if program == "gemini":
        turns.append({"tool": "complete_task", "args": {"result": "Seen."}})
    if program == "codex":  # it does not wait for its sub-agent, and either of them may get the next turn
        turns[0] = agent.shell("touch /tmp/parent-$CODEX_THREAD_ID")
        turns += [agent.shell("test ! -e /tmp/parent-$CODEX_THREAD_ID || sleep 8")] * 3
    code, screen = agent.wake("Go", *turns)
    (run,) = Book(agent.project.fam).every()
    assert (code, len(model.bills) >= 5) == (0, True), screen + agent.transcript()
    assert (run.tokens_in, run.tokens_out, run.cost_usd) == billed(model, program)


def test_a_run_that_is_cut_off_counts_its_sub_agent_too(repo, model):
    agent = Agent(Project(with_makefile(repo), "claude"), model, "claude")
    agent.configure(args=PRICED["claude"])
    model.usage = Usage(40_000, 500)
    model.play("claude", agent.helper(), {"text": "Seen."}, agent.shell("touch began; sleep 100"))
    operator(agent.project, "send", "claude", "Go")
    operator(agent.project, "start")
    wait_until((agent.worktree / "began").exists, patience=LONG_PATIENCE)
    operator(agent.project, "stop", "--now")
    (run,) = Book(agent.project.fam).every()
    assert (run.state, run.tokens_in, run.tokens_out, run.cost_usd) == ("stopped", *billed(model, "claude"))
