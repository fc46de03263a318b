"""Who pays, what a run costs, and the limit that one account's agents share."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from famstore.loops import status
from famstore.loops.launch import Exec
from famstore.runs import metering
from famstore.runs.events import Used
from famstore.runs.payers import SUBSCRIPTION, Payer
from famstore.runs.record import Record
from famstore.runs.totals import total
from famtui import programs
from support.fams import MORNING
from support.in_process import document
from support.logins import log_in
from support.loops import loop_findings, loop_of, looping, tell, texts, wait_until
from support.project import Project
from support.stories import put
from support.terminal import PATIENCE, at_terminal

PRO = "gemini-3-pro-preview"


def test_a_price_tier_is_for_each_request_and_not_for_their_sum():
    small, large = Used(50_000, 0, 1_000, model=PRO), Used(250_000, 0, 1_000, model=PRO)
    whole = Used(300_000, 0, 6_000, model=PRO)
    for known in range(7):  # some requests, such as for a summary, are in no file
        assert metering.reading([small] * known, [whole], None, MORNING) == (300_000, 6_000, 0.672, True)
    assert (
        metering.reading([large, small], [Used(300_000, 0, 2_000, model=PRO)], None, MORNING).cost_usd == 1.13
    )
    cached = Used(1_000_000, 800_000, 0, model=PRO)
    assert metering.reading([], [cached], None, MORNING).cost_usd == pytest.approx(
        10 * metering.price(Used(100_000, 80_000, model=PRO), MORNING)
    )


def test_a_run_is_priced_at_the_rates_of_its_own_day():
    used = [Used(20_000, 0, 1_000, model="gemini-2.5-pro")]  # whose price rose on the first of January
    days = (datetime(2026, 12, 31, tzinfo=UTC), datetime(2027, 1, 2, tzinfo=UTC))
    before, after = (metering.reading(used, [], None, day.timestamp()).cost_usd for day in days)
    assert 0 < before < after


def test_dollars_on_a_subscription_are_said_to_be_at_api_prices():
    def run(paid_by):
        return Record(id="", actor="ada", state="done", started_at=0, cost_usd=2, paid_by=paid_by)

    assert total([run("key"), run("overage")]).in_words() == "2 runs, $4.00"
    assert total([run(SUBSCRIPTION)]).in_words() == "1 run, $2.00 at API prices, covered by your subscription"
    assert "$2.00 of it covered" in total([run(SUBSCRIPTION), run("key")]).in_words()


class Paid(Exec):
    def __init__(self, command, name="a plan"):
        super().__init__(command)
        self.name = name

    def payer(self):
        return Payer(SUBSCRIPTION, self.name, "claude")

    def launch(self, *terms):
        return replace(super().launch(*terms), payer=self.payer())


@pytest.mark.parametrize(
    ("limit", "account", "shares"),
    [("usage", "a plan", True), ("usage", "another", False), ("Opus", "a plan", False)],
)
def test_one_agent_meets_a_limit_and_the_others_on_its_account_wait_with_it(
    fam, ada, bo, operator, clock, limit, account, shares
):
    limited = Paid(f'echo "You\'ve hit your {limit} limit, try again in 3h"; exit 1')
    tell(operator, "ada", "One")
    tell(operator, "bo", "Two")
    with loop_of(ada, limited) as adas, loop_of(bo, Paid("true", account)) as bos:
        assert (adas.turn(), bos.turn()) == (True, not shares)
        clock.advance(3600)
        if shares:
            assert (bos.status.next_try, texts(fam, "bo/new")) == (adas.status.next_try, ["Two"])
            assert ["ada and bo can't work" in why for *_, why in loop_findings(fam)] == [True]
            status.set_paused(operator, ["bo"], False)
            assert (bos.turn(), texts(fam, "bo/cur")) == (True, ["Two"])


@pytest.mark.parametrize(
    ("program", "stored", "env", "kind", "words"),
    [
        ("claude", {}, {}, "", "no login or key"),
        (
            "claude",
            {".claude.json": {"primaryApiKey": "k"}},
            {"ANTHROPIC_API_KEY": "k2"},
            "key",
            "Console login, and not",
        ),
        ("claude", {".claude/settings.json": {"apiKeyHelper": "vault"}}, {}, "key", "apiKeyHelper"),
        (
            "claude",
            {".claude.json": {"customApiKeyResponses": {"rejected": ["k"]}}},
            {"ANTHROPIC_API_KEY": "k"},
            "",
            "and not",
        ),
        ("claude", {".claude.json": []}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, "key", "Bedrock"),
        ("codex", {}, {"OPENAI_API_KEY": "k"}, "", "no login or key"),
        ("gemini", {}, {"GEMINI_API_KEY": "k", "GOOGLE_GENAI_USE_VERTEXAI": "true"}, "key", "Google Cloud"),
        (
            "opencode",
            {".local/share/opencode/auth.json": {"openai": {"type": "oauth"}}},
            {"OPENAI_API_KEY": "k"},
            SUBSCRIPTION,
            "ChatGPT",
        ),
        (
            "opencode",
            {".config/opencode/opencode.json": {"model": "groq/x"}},
            {"GROQ_API_KEY": "k", "OPENAI_API_KEY": "k"},
            "key",
            "GROQ",
        ),
        (
            "qwen",
            {
                ".qwen/settings.json": {
                    "model": {"name": "q"},
                    "modelProviders": {"openai": [{"id": "q", "envKey": "BAILIAN_CODING_PLAN_API_KEY"}]},
                }
            },
            {"OPENAI_API_KEY": "k"},
            SUBSCRIPTION,
            "Alibaba",
        ),
    ],
)
def test_who_pays(monkeypatch, program, stored, env, kind, words):
    for name, value in stored.items():
        put(Path.home() / name, json.dumps(value))
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    payer = programs.load(program).payer(None, ())
    assert (payer.kind, words in payer.in_words()) == (kind, True), payer


def test_doctor_says_who_pays(repo):
    Project(repo, "claude")
    log_in("claude")
    (agent,) = document("doctor", cwd=repo, code=1)["agents"]
    assert (agent["paid_by"], agent["payer"]) == (SUBSCRIPTION, "your Claude Max subscription")


def test_a_service_does_not_restart_a_loop_that_was_stopped_though_no_run_succeeded(repo):
    project = Project(repo)
    printed = at_terminal(
        "loop", "ada", "--exec", "true", "--print-service", "--system", "launchd", cwd=repo
    )[1]
    assert "<key>SuccessfulExit</key><false/>" in "".join(printed.split())
    tell(project.agent("bo"), "ada", "Hello")
    with looping(project, "ada", "--exec", "false") as loop:
        wait_until(lambda: status.read(project.fam, "ada").failures)
        at_terminal("stop", cwd=repo)
        assert loop.wait(PATIENCE) == 0
