import json
import re

import pytest

from famstore import mail, sessions
from famtui import __version__
from support.fams import contents
from support.loops import loop_of
from support.stories import claimed_task, finished_session, put, read_all, stuck_message
from support.terminal import famtui

READS = [["status"], ["session", "list"], ["session", "read", "auth"], ["session", "render", "auth"]]


def test_version():
    done = famtui("--version")
    assert (done.returncode, done.stdout) == (0, f"famtui {__version__}\n")


def test_a_quiet_fam_says_so(fam):
    totals = "0 unread, 0 reserved, 0 open tasks, 0 leases, 0 open sessions"
    brief = "In the last 24 hours: nothing new"
    assert famtui("status").stdout == f"acme  {fam.root}\n{totals}\n\n{brief}\n\nNothing needs you.\n"


def test_status_reports_trouble_as_json_and_exits_0(fam, ada, bo, cy, tmp_path):
    message, task = stuck_message(ada, cy), claimed_task(ada)
    finished_session(ada, bo)
    read_all(ada, bo)
    done = famtui("--root", fam.root, "status", "--json", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr, report["root"]) == (0, "", str(fam.root))
    fields = ("kind", "key", "id", "actor", "severity", "summary")
    assert [tuple(map(finding.get, fields)) for finding in report["findings"]] == [
        ("stuck_reservation", "stuck_reservation:cy:gone", message.id, "cy", "urgent", "Review the parser"),
        ("expired_lease", "expired_lease:ada", task.id, "ada", "urgent", "Migrate auth tables"),
        ("ready_to_close", "ready_to_close:auth", "auth", "ada", "ready", "auth · 3 entries"),
    ]


def test_status_gives_every_id_of_a_grouped_finding(ada, bo):
    first, second = stuck_message(ada, bo), stuck_message(ada, bo)
    assert famtui("status").stdout.endswith(f"      {first.id[:8]} {second.id[:8]}\n")


def test_sessions_are_listed_and_read(fam, ada, bo):
    finished_session(ada, bo)
    put(fam.root / "sessions/broken/meta.json", "{")
    assert [" ".join(line.split()) for line in famtui("session", "list").stdout.splitlines()] == [
        "auth ready to close 3 entries 1h ago ada, bo",
        "broken active 0 entries damaged: meta.json",
    ]
    entries = json.loads(famtui("session", "read", "auth", "--from", "bo", "--json").stdout)
    assert [(e["actor"], e["kind"], e["body"]) for e in entries] == [("bo", "decision", "Use tokens")]


@pytest.mark.parametrize("command", READS, ids=" ".join)
def test_looking_changes_nothing_and_imports_no_interface_library(fam, ada, bo, cy, command):
    stuck_message(ada, cy)
    claimed_task(ada)
    finished_session(ada, bo)
    mail.send(ada, "bo", {}, expires_at=1)
    before = contents(fam.root)
    done = famtui(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert (done.returncode, imported & {"click", "textual", "rich", "mcp"}) == (0, {"click"})
    assert contents(fam.root) == before


@pytest.mark.parametrize("command", [*READS, ["session", "read", "auth", "--json"]], ids=" ".join)
def test_no_control_character_in_the_store_reaches_the_terminal(fam, ada, bo, command):
    hostile = "[/x] \x1b]0;title\x07 \x9b2J \0 \u202e &#x202e;"
    stuck_message(ada, bo, hostile)
    sessions.start(ada, "auth", opening=hostile)
    put(fam.root / "sessions/auth/meta.json", json.dumps({"participants": [hostile]}))
    put(fam.root / "bo/new/\x1b[31m.json", "")
    done = famtui(*command)
    assert set(done.stdout + done.stderr) & set("\x1b\x07\x9b\0\u202e") == set()
    assert (r"[/x] \u001b]0;title" if "--json" in command else r"[/x] \x1b]0;title") in done.stdout
    if "render" in command:
        assert "&amp;#x202e;" in done.stdout


def test_a_refusal_exits_1_with_its_remedy_in_both_forms(ada, bo):
    finished_session(ada, bo)
    done = famtui("session", "read", "auht", "--json")
    error = "There is no session auht. Did you mean auth?"
    assert (done.returncode, done.stderr, json.loads(done.stdout)["error"]) == (
        1,
        f"famtui: {error}\n",
        error,
    )


@pytest.mark.parametrize(("command", "hint"), [("stauts", "Did you mean status?"), ("release", "Missing")])
def test_wrong_usage_exits_2(command, hint):
    done = famtui(command)
    assert (done.returncode, done.stdout) == (2, "")
    assert hint in done.stderr


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ("status --root x", "--root goes before the command: famtui --root DIR status"),
        ("session list --root=x", "--root goes before the command: famtui --root DIR session list"),
        ("session --root x list", "--root goes before the command: famtui --root DIR session"),
        ("status --read-only", "--read-only goes before the command: famtui --read-only status"),
    ],
)
def test_a_misplaced_option_is_told_where_it_goes(args, advice):
    done = famtui(*args.split())
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, f"Error: {advice}")


@pytest.mark.parametrize(
    "args",
    [
        "recv --timeout 1d --from",
        "peek --from",
        "wait --timeout 1d --from",
        "inbox --from",
        "task claim --for",
        "session read auth --from",
    ],
)
def test_a_misspelt_name_in_a_filter_is_refused_without_waiting(ada, bo, monkeypatch, args):
    finished_session(ada, bo)
    monkeypatch.setenv("COLLAB_ACTOR", "bo")
    done = famtui(*args.split(), "adda")
    assert (done.returncode, done.stderr) == (1, "famtui: adda is not in this fam. Did you mean ada?\n")


def test_a_sender_off_the_roster_can_be_asked_for(fam, monkeypatch):
    stored = {"id": "a" * 32, "from": "adda", "to": "bo", "type": "message", "payload": {}, "ts": fam.clock()}
    put(fam.root / "bo/new" / f"{int(fam.clock() * 1e9)}-{stored['id']}.json", json.dumps(stored))
    monkeypatch.setenv("COLLAB_ACTOR", "bo")
    assert [famtui(name, "--from", "adda").returncode for name in ("peek", "inbox", "recv")] == [0, 0, 0]
    assert famtui("peek", "--from", "stranger").returncode == 3


def test_doctor_aligns_its_agents_and_gives_advice_a_line_of_its_own(fam, ada, bo, repo):
    assert famtui("init", "--agents", "ada,bo", "--worktrees").returncode == 0
    mail.send(ada, "bo", {"text": "Hello"})
    assert famtui("doctor").stdout.endswith("No fault found.\n")  # that bo has not been started is none
    with loop_of(bo, "exit 1") as loop:
        loop.turn()
    lines = famtui("doctor").stdout.splitlines()
    agents = lines[lines.index("Agents") + 1 : lines.index("Faults")]
    assert len({line.index("/") for line in agents if re.match(r"  \S \w+ +/", line)}) == 1
    assert "      The night has ended. `famtui start` starts another." in lines
