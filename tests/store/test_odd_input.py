"""What is accepted is delivered, what is done stays done, and no text in a person's file is dropped unseen."""

import json
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from famstore import mail, sessions, tasks
from famstore.contracts.scanning import Scanner
from famstore.disk import locks
from famstore.fam import journal
from famstore.index import database
from famstore.notes import note, recall
from famstore.sessions import minutes, session
from support.fams import MORNING
from support.project import Project
from support.stories import claimed_task, foreign_message, put, trouble
from support.terminal import famtui

CONTRACT = "  id: {}\n  giver: ada\n  receiver: {}\n"
CONTRACT += "  deadline: 2030-01-01\n  deliverable: Notes\n  status: outstanding\n"


def test_a_large_and_deep_payload_is_delivered_and_finished(ada, bo):
    value = [0] * 400_000
    for _ in range(20):
        value = [value]
    mail.send(ada, "bo", {"rows": value})
    assert mail.ack(bo, mail.receive(bo).id, {"rows": value}).payload == {"rows": value}
    tasks.post(ada, {"rows": value})
    assert tasks.find(bo.fam, tasks.complete(bo, tasks.claim(bo).id, value).id).result == value


def test_a_new_fam_is_private_and_doctor_tells_of_one_that_is_not(repo):
    root = Project(repo).root
    assert (stat.S_IMODE(root.stat().st_mode), "chmod" in famtui("doctor", cwd=repo).stdout) == (0o700, False)
    root.chmod(0o755)
    assert "Other users can read its mail" in famtui("doctor", cwd=repo).stdout


def test_long_locked_notes_crowd_out_no_work_and_what_was_cut_is_told_later(repo):
    project = Project(repo)
    ada, bo = project.agent("ada"), project.agent("bo")
    for number in range(16):
        note.add(bo, f"Rule {number} " + "word " * 95, locked=True)
    claimed_task(ada, text="Migrate auth")
    sent = [mail.send(bo, "ada", {"text": f"Question {number} " + "日本" * 100}) for number in range(2)]

    def told(event):
        return project.run(
            "ada", "hook", input=json.dumps({"hook_event_name": event, "session_id": "a"})
        ).stdout

    primed = told("SessionStart")
    assert all(words in primed for words in ("Cut short", "Migrate auth", *(one.id[:8] for one in sent)))
    assert told("UserPromptSubmit") == ""


@pytest.mark.parametrize("was", ["open", "claimed"])
def test_a_done_task_stays_done_when_a_copy_is_put_back_over_the_fam(fam, ada, bo, tmp_path, clock, was):
    posted = tasks.post(ada, {"text": "Once"})
    if was == "open":
        shutil.copytree(fam.root, tmp_path / "copy")
    tasks.claim(bo)
    if was == "claimed":
        shutil.copytree(fam.root, tmp_path / "copy")
    tasks.complete(bo, posted.id, "It works")
    shutil.copytree(tmp_path / "copy", fam.root, dirs_exist_ok=True)
    clock.advance(3600)
    assert (tasks.claim(ada), tasks.find(fam, posted.id).result) == (None, "It works")
    assert [row.kind for row in trouble(fam)] == ["damaged"]


def test_a_stopped_holder_of_the_journal_or_an_index_holds_up_no_write(fam, ada, monkeypatch):
    recall.similar_work(fam, tasks.post(ada, {"text": "Add paging"}))
    monkeypatch.setattr(locks, "PATIENCE", 10**6)  # whatever waits for them never ends
    held = locks.take(next((fam.own / "journal").iterdir()))
    with closing(sqlite3.connect(database.path_of(fam, "tasks"), isolation_level=None)) as index:
        index.execute("BEGIN EXCLUSIVE")
        assert recall.similar_work(fam, posted := tasks.post(ada, {"text": "Add paging"})) == []
    locks.release(held)
    assert [event.action for event in journal.about(fam, posted.id, 0)] == ["post"]


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_a_time_in_a_finer_unit_is_its_time(fam, bo, unit):
    foreign_message(fam, ts=int(MORNING) * unit, expires_at=int(MORNING + 60) * unit)
    put(fam.root / "sessions/s/session.jsonl", json.dumps({"actor": "ada", "ts": int(MORNING) * unit}) + "\n")
    got = mail.receive(bo)
    assert (got.ts, got.expires_at, sessions.read(fam, "s")[0].ts) == (MORNING, MORNING + 60, MORNING)


def scanned(folder, name, text):
    put(folder / "inbox" / name, text)
    return Scanner().scan([folder / "inbox"], ("ada", "bo"))


def test_each_of_a_repeated_contract_is_read_and_a_receiver_who_is_nobody_is_a_problem(tmp_path):
    text = f"---\ncontract:\n{CONTRACT.format('a', 'bo')}contract:\n{CONTRACT.format('b', 'bob')}---\n"
    scan = scanned(tmp_path, "a.md", text)
    assert [one.id for one in scan.contracts] == ["a", "b"]
    assert [one.cause for one in scan.problems] == [
        "nobody is told of b: bob is not on the roster, and may mean bo"
    ]
    twice = scanned(tmp_path, "a.md", f"---\ncontract:\n{CONTRACT.format('a', 'bo')}  receiver: ada\n---\n")
    assert [one.cause for one in twice.problems] == ["its receiver is given twice"]


@pytest.mark.parametrize(
    ("name", "parties"),
    [
        ("_INBOUND_FROM_ADA_20260720_topic.md", ("ada", "")),
        ("_INBOUND_FROM_ZED_20260720_topic.md", ("zed", "")),
        ("_OUTBOUND_FROM_ADA_TO_BO_20260720_notes_for_ada.md", ("ada", "bo")),
        ("_OUTBOUND_FROM_ADA_TO_ALL_20260720_topic.md", ("ada", "")),
        ("_OUTBOUND_FROM_ADA_BROADCAST_20260720_notes_for_bo.md", ("ada", "")),
    ],
)
def test_a_handoff_is_known_by_its_name(tmp_path, name, parties):
    scan = scanned(tmp_path, name, "# Look at it\n")
    assert ([(one.giver, one.receiver) for one in scan.requests], scan.problems) == ([parties], ())


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("Review\n\n- **Verdict**: APPROVED", "decision"),
        ("### CONSENSUS: use tokens", "decision"),
        ("We have no CONSENSUS, and the Verdict: APPROVED is not mine.", "note"),
    ],
)
def test_an_entry_with_no_kind_that_gives_a_verdict_is_a_decision(fam, body, kind):
    put(
        fam.root / "sessions/s/session.jsonl",
        json.dumps({"actor": "ada", "ts": MORNING, "body": body}) + "\n",
    )
    read = session.load(fam, "s")
    assert (read.entries[0].kind, "**Decisions**" in minutes.render(read)) == (kind, kind == "decision")
