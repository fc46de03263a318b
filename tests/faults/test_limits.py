"""Input past each limit, in a process whose memory is capped; and a console on a store that can't be written."""

import json
import os
import resource
import subprocess
import sys

import pytest

from famstore import mail, sessions
from support.console import console, press, select, words
from support.fams import contents
from support.stories import full_disk, stuck_message
from support.terminal import EXECUTABLE

CAP = 400 * 2**20
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")


def capped(fam, *args, stdin=os.devnull):
    with open(stdin, "rb") as source:
        return subprocess.run(
            [EXECUTABLE, *args],
            stdin=source,
            env={**os.environ, "COLLAB_ROOT": str(fam.root), "COLLAB_ACTOR": "bo"},
            capture_output=True,
            text=True,
            timeout=60,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        )


@pytest.mark.parametrize(
    "command",
    [
        "send ada -",
        "send ada --payload -",
        "task post -",
        "session append auth -",
        "context save",
        "note add -",
    ],
)
def test_endless_input_is_refused_with_the_limit_named(fam, ada, command):
    sessions.start(ada, "auth")
    before = contents(fam.root)
    run = capped(fam, *command.split(), stdin="/dev/zero")
    assert (run.returncode, "limit of 1 MiB" in run.stderr, contents(fam.root)) == (1, True, before)


def test_endless_input_does_not_make_the_hook_fail(fam):
    run = capped(fam, "hook", stdin="/dev/zero")
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


@pytest.mark.parametrize("depth", [65, 100_000])
def test_deep_nesting_is_refused_with_the_limit_named(fam, tmp_path, depth):
    (tmp_path / "deep").write_text('{"a":' * depth + "1" + "}" * depth)
    run = capped(fam, "send", "ada", "--payload", "-", stdin=tmp_path / "deep")
    assert (run.returncode, "64 levels" in run.stderr, os.listdir(fam.root)) == (1, True, ["fam.toml"])


def test_too_many_recipients_are_refused_with_the_limit_named(fam):
    (fam.root / "fam.toml").write_text("")
    run = capped(fam, "send", ",".join(f"agent{n}" for n in range(257)), "Hello")
    assert (run.returncode, "limit of 256" in run.stderr, os.listdir(fam.root)) == (1, True, ["fam.toml"])


def test_records_larger_than_memory_are_reported_and_hold_nothing_up(fam, ada):
    sessions.start(ada, "auth", "ada", "Before")
    log, huge = fam.root / "sessions/auth/session.jsonl", fam.root / "bo/new" / f"{'0' * 20}-{'a' * 32}.json"
    sent = mail.send(ada, "bo", {"text": "Behind it"})
    huge.touch()
    for path in (log, huge):
        os.truncate(path, CAP + 2**20)
    sessions.append(ada, "auth", "After")
    found = json.loads(capped(fam, "status", "--json").stdout)["findings"]
    assert ["16 MiB" in finding["why"] for finding in found if finding["kind"] == "damaged"] == [True, True]
    assert json.loads(capped(fam, "recv", "--json").stdout)["id"] == sent.id
    read = json.loads(capped(fam, "session", "read", "auth", "--json").stdout)
    assert [entry["body"] for entry in read] == ["Before", "After"]


async def test_on_a_full_disk_the_console_opens_and_says_why_it_cannot_write(fam, ada, bo):
    stuck_message(ada, bo)
    with full_disk():
        async with console(fam) as pilot:
            await select(pilot, "Stuck message")
            await press(pilot, "m", *"Hi", "enter")
            shown = words(pilot, "#box")
    assert "Can't write" in shown and "File too large" in shown and "Hi" in shown
    assert not list(fam.root.glob("*/new/*")) and not list(fam.staging.iterdir())
