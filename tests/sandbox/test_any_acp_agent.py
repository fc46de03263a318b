"""`program = "acp"`, with an agent that speaks the protocol by hand."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from famstore.fam import settings
from famstore.loops import status
from famstore.runs.events import Said
from famtui.programs.runner import runner_for
from support.in_process import document
from support.loops import configure, last_events, last_run, loop_of, tell, texts
from support.terminal import at_terminal


@pytest.fixture
def wake(project, tmp_path):
    script = shutil.copy(Path(__file__).parents[1] / "support/acp_agent.py", tmp_path)

    def wake(*ways, autonomy="work", text="Hello"):
        command = json.dumps([sys.executable, script, *ways])
        configure(
            project.fam,
            f'[loop]\nask_wait = 0\n[agents.ada]\nprogram = "acp"\ncommand = {command}\nautonomy = "{autonomy}"',
        )
        if text:
            tell(project.agent("bo"), "ada", text)
        with loop_of(ada := project.agent("ada"), runner_for(ada, None)) as loop:
            assert loop.wake()
        return "".join(event.text for event in last_events(project.fam, "ada") if isinstance(event, Said))

    return wake


def test_it_answers_and_resumes_and_its_cost_is_unknown(project, wake):
    assert [wake("loads", "lingers"), wake("loads")] == ["Heard True."] * 2
    run, printed = last_run(project.fam, "ada"), status.outputs(project.fam, "ada")
    assert (run.state, run.program, run.tokens_in, run.cost_usd) == ("done", "acp", None, None)
    assert (["It was loaded" in text for _, text in printed], texts(project.fam, "ada/new")) == (
        [True, False],
        [],
    )
    assert not runner_for(project.agent("ada"), None).has_a_price()


@pytest.mark.parametrize(
    ("way", "cause", "words"),
    [
        ("limited", "quota", "429 Too Many Requests"),
        ("logged-out", "login", "Sign in"),
        ("no-tools", "setup", "has no famtui tools"),
        ("dies", "other", "status 3"),
        ("refuses", "other", "refusal"),
    ],
)
def test_a_run_that_fails_keeps_its_mail(project, wake, way, cause, words):
    wake(way)
    known = status.read(project.fam, "ada")
    assert (known.cause, words in known.reason, texts(project.fam, "ada/new")) == (cause, True, ["Hello"]), (
        known
    )


def test_with_only_mail_it_needs_a_grant_which_is_good_once(project, wake):
    assert wake("asks") == "It was allow_once."
    assert wake("asks", autonomy="mail") == "It was reject_once."
    (asked,) = document("permission", "list", cwd=project.repo)
    assert at_terminal("permission", "allow", asked["id"], cwd=project.repo)[0] == 0
    assert [wake("asks", autonomy="mail") for _ in "12"] == ["It was allow_once.", "It was reject_once."]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('program = "acp"', "needs its `command`"),
        ('program = "acp"\ncommand = ["no-such-agent"]', "`no-such-agent` is not on PATH"),
        ('program = "acp"\ncommand = ["sh"]\n[sandbox]\nenabled = false', "runs only in the sandbox"),
    ],
)
def test_doctor_says_what_it_lacks(project, table, words):
    configure(project.fam, f"[agents.ada]\n{table}")
    assert [
        words in each for each in document("doctor", cwd=project.repo, code=1)["agents"][0]["problems"]
    ] == [True]


def test_a_command_without_that_program_is_a_wrong_setting(project):
    configure(project.fam, '[agents.ada]\nprogram = "claude"\ncommand = ["goose", "acp"]')
    assert settings.load(project.fam).problems == ('agents.ada.command goes with program = "acp".',)
