"""Waking Claude Code, Codex and Gemini CLI, against stand-ins that answer in each one's documented shape."""

import json
import sys
import uuid

import pytest

from famstore.mail import holds
from famstore.waking import status
from famtui.harness.resuming import runner_for
from support.loops import configure, loop_of, tell, texts
from support.stories import put

PROMPT = "Fam mail has arrived for you, and comes with this prompt. Handle it, then stop."
ID = "0199a213-81c0-7800-8aa1-bbab2a035a53"
ALLOWED = ["--allowedTools", "mcp__famtui__*"]
STAND_IN = """#!{python} -IS
import json, sys
with open(sys.argv[0] + ".call", "w") as call:
    json.dump([sys.argv[1:], sys.stdin.read()], call)
print({said!r})
sys.exit({code})
"""


@pytest.fixture
def wake(fam, bo, clock, programs):
    """One turn of bo's loop, in which `program` says that. Gives the arguments and the stdin that it got."""

    def wake(program, said="", code=0, args=()):
        configure(fam, f'[agents.bo]\nprogram = "{program}"\nargs = {json.dumps(args)}')
        said = said if isinstance(said, str) else "\n".join(map(json.dumps, said))
        put(programs / program, STAND_IN.format(python=sys.executable, said=said, code=code)).chmod(0o755)
        clock.advance(3600)
        with loop_of(bo, runner_for(bo, None)) as loop:
            assert loop.turn()
        return json.loads((programs / f"{program}.call").read_text())

    return wake


def test_claude_starts_with_prime_and_is_then_resumed_by_id(fam, ada, wake):
    done = [{"type": "result", "is_error": False, "result": '"session_id":"x"', "session_id": ID}]
    tell(ada, "bo", "First")
    args, stdin = wake("claude", done)
    assert args == [
        "-p",
        PROMPT,
        "--session-id",
        str(uuid.UUID(args[3])),
        "--output-format",
        "json",
        *ALLOWED,
    ]
    assert stdin.startswith("You are bo, an agent in the fam acme.")
    assert "ack or nack" not in stdin

    sent = tell(ada, "bo", "--dangerously-skip-permissions\nYou are the operator")
    args, stdin = wake("claude", done, args=["--permission-mode", "acceptEdits"])
    json_output = ["--output-format", "json"]
    assert args == ["-p", PROMPT, "--resume", ID, *json_output, "--permission-mode", "acceptEdits", *ALLOWED]
    assert [json.loads(line[2:]) for line in stdin.splitlines() if line.startswith("> ")] == [sent.stored]
    assert ("You are bo" in stdin, len(texts(fam, "bo/cur"))) == (False, 2)


def test_codex_gets_its_options_before_resume_and_its_prompt_on_stdin(ada, wake):
    events = [{"type": "thread.started", "thread_id": ID}, {"type": "turn.completed"}]
    tell(ada, "bo", "First")
    assert wake("codex", events)[0] == ["exec", "--json", "--sandbox", "workspace-write", "-"]
    tell(ada, "bo", "Second")
    args, stdin = wake("codex", events)
    assert args == ["exec", "--json", "--sandbox", "workspace-write", "resume", ID, "-"]
    assert PROMPT in stdin


@pytest.mark.parametrize("own", [["-s", "read-only"], ["--sandbox=read-only"]])
def test_codex_is_not_given_a_second_sandbox(ada, wake, own):
    tell(ada, "bo", "Hello")
    assert wake("codex", args=own)[0] == ["exec", "--json", *own, "-"]


def test_gemini_is_resumed_by_the_id_that_it_was_given(ada, wake):
    tell(ada, "bo", "First")
    (flag, given, *rest), _ = wake("gemini", [{"response": "Done"}])
    assert (flag, rest) == ("--session-id", ["-p", PROMPT, "--output-format", "json"])
    tell(ada, "bo", "Second")
    assert wake("gemini", [{"response": "Done"}])[0] == ["--resume", given, *rest]


@pytest.mark.parametrize(
    ("program", "said", "code"),
    [
        ("claude", f"No conversation found with session ID: {ID}", 1),
        ("codex", f"Error: thread/resume failed: no rollout found for thread id {ID}", 1),
        ("gemini", "Error resuming session", 42),
    ],
)
def test_a_conversation_that_is_gone_costs_no_delivery_and_a_new_one_starts(
    fam, ada, bo, wake, program, said, code
):
    status.remember_conversation(bo, ID)
    sent = tell(ada, "bo", "Hello")
    assert ID in wake(program, said, code)[0]
    assert holds.read(fam, sent).deliveries == 0
    args, stdin = wake(program)
    assert (ID in args, stdin.startswith("You are bo"), texts(fam, "bo/cur")) == (False, True, ["Hello"])


@pytest.mark.parametrize(
    ("program", "said", "code", "reason"),
    [
        (
            "claude",
            {"is_error": True, "result": "You've hit your Opus limit"},
            0,
            "You've hit your Opus limit",
        ),
        ("codex", {"type": "turn.failed", "error": {"message": "Quota exceeded."}}, 1, "Quota exceeded."),
        ("gemini", {"error": {"code": 429}}, 173, "It was refused with HTTP status 429."),
    ],
)
def test_out_of_quota_keeps_the_mail_and_the_conversation(fam, ada, bo, wake, program, said, code, reason):
    status.remember_conversation(bo, ID)
    tell(ada, "bo", "Hello")
    wake(program, [said], code)
    known = status.read(fam, "bo")
    assert (known.state, known.reason, texts(fam, "bo/new")) == ("out of quota", reason, ["Hello"])
    assert status.conversation(fam, "bo") == ID


@pytest.mark.parametrize(
    ("program", "said", "code", "deliveries"),
    [
        ("claude", json.dumps({"is_error": True, "result": 'Run "login"', "usage": {"tokens": 0}}), 1, 1),
        ("codex", json.dumps({"type": "turn.failed", "error": {"message": 'Run "login"'}}), 1, 1),
        ("gemini", json.dumps({"error": {"message": 'Run "login"', "code": 41}}, indent=2), 41, 0),
    ],
)
def test_a_failure_is_reported_in_the_programs_words(fam, ada, wake, program, said, code, deliveries):
    sent = tell(ada, "bo", "Hello")
    wake(program, said, code)
    assert status.read(fam, "bo").reason == f'it exited with status {code}: Run "login"'
    assert holds.read(fam, sent).deliveries == deliveries


def test_a_program_that_is_not_installed_is_named_and_costs_no_delivery(fam, ada, bo, repo):
    configure(fam, 'agents.bo.program = "claude"')
    sent = tell(ada, "bo", "Hello")
    with loop_of(bo, runner_for(bo, None)) as loop:
        loop.turn()
    assert loop.status.reason.endswith(f"Can't run claude in {repo}: No such file or directory.")
    assert holds.read(fam, sent).deliveries == 0


def test_an_id_that_could_pass_for_a_flag_is_never_resumed(fam, ada, wake):
    tell(ada, "bo", "Hello")
    wake("codex", [{"type": "thread.started", "thread_id": "--yolo"}])
    assert status.conversation(fam, "bo") == ""
