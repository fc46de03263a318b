"""A full disk, a read-only store, and a format that is newer than this famtui."""

import os

import pytest

from famstore import Refused, mail, sessions, tasks
from famstore.oversight.actions import archiving, closing, snoozing
from famstore.oversight.actions.releasing import release
from famstore.oversight.actions.undo import undo
from famstore.oversight.snapshot.observer import Observer
from support.fams import contents
from support.stories import claimed_task, file_contents, finished_session, full_disk, put, race, trouble


@pytest.fixture
def writes(ada, bo, operator):
    """One of each kind of write, all ready to succeed."""
    mail.send(ada, "bo", {})
    message, task = mail.receive(bo), claimed_task(ada)
    tasks.post(ada, {})
    finished_session(ada, bo)
    release(operator, [claimed_task(bo)]).proceed()
    return [
        lambda: mail.send(ada, "bo", {}),
        lambda: mail.send(ada, "bo,cy", {}),
        lambda: mail.receive(bo),
        lambda: mail.ack(bo, message.id, "done"),
        lambda: tasks.post(ada, {}),
        lambda: tasks.claim(bo),
        lambda: tasks.complete(ada, task.id),
        lambda: sessions.start(ada, "other"),
        lambda: sessions.append(ada, "auth", "More"),
        lambda: closing.compact(operator, ["auth"]),
        lambda: closing.close(operator, ["auth"]).proceed(),
        lambda: undo(operator),
    ]


def test_a_full_disk_refuses_every_write_and_leaves_no_half_record(fam, writes):
    before = file_contents(fam.root)
    for write in writes:
        with pytest.raises(Refused, match=r"Can't .*File too large"), full_disk(room=10):
            write()
        assert file_contents(fam.root) == before
    with full_disk():
        found = trouble(fam)
    assert [finding.kind for finding in found] == ["ready_to_close", *["nobody_listening"] * 2]


def test_a_disk_that_fills_during_an_append_leaves_no_half_line(ada, bo):
    log = finished_session(ada, bo) / "session.jsonl"
    before = log.read_bytes()
    with pytest.raises(Refused, match="Can't append to"), full_disk(room=len(before) + 20):
        sessions.append(ada, "auth", "More")
    assert log.read_bytes() == before


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_read_only_store_refuses_writes_and_can_still_be_read(fam, ada, bo):
    finished_session(ada, bo)
    trouble(fam)  # imports all it needs, while the code is still within reach
    before, paths = contents(fam.root), [fam.root, *fam.root.rglob("*")]

    def unprivileged(action):
        def run():
            os.chdir(fam.root)  # the folders above are private, so go by relative paths
            if os.geteuid() == 0:
                os.setuid(65534)
            fam.__init__(type(fam.root)("."), clock=fam.clock)
            return action()

        return run

    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)
    try:
        sent, appended, found = race(
            unprivileged(lambda: mail.send(ada, "bo", {})),
            unprivileged(lambda: sessions.append(ada, "auth", "More")),
            unprivileged(lambda: [finding.kind for finding in trouble(fam)]),
        )
    finally:
        for path in paths:
            path.chmod(0o755)
    assert sent.cause == "Can't write in tmp: Permission denied."
    assert appended.cause == "Can't append to sessions/auth/session.jsonl: Permission denied."
    assert (found, contents(fam.root)) == (["ready_to_close", *["nobody_listening"] * 2], before)


def test_an_action_that_the_journal_missed_does_not_offer_undo(fam, ada, bo, operator):
    finished_session(ada, bo)
    first, second = claimed_task(ada), claimed_task(bo)
    assert release(operator, [first]).proceed().undoable
    (log,) = (fam.own / "journal").iterdir()
    log.unlink()
    log.mkdir()
    reports = [
        release(operator, [second]).proceed(),
        snoozing.snooze(operator, trouble(fam)[:1]),
        snoozing.catch_up(operator, fam.clock()),
        archiving.archive(operator, ["auth"]).proceed(),
        archiving.reopen(operator, ["auth"]),
        closing.close(operator, ["auth"]).proceed(),
    ]
    for report in reports:
        assert not report.undoable
        assert report.summary.endswith("The journal can't be written, so this can't be undone.")
    assert len(Observer(fam).snapshot().open_tasks) == 2


def test_a_newer_format_is_read_only(fam, writes):
    put(fam.own / "version", "99\n")
    before = contents(fam.root)
    for write in writes:
        with pytest.raises(Refused, match=r"format version 99.*read-only\. Upgrade famtui"):
            write()
    snapshot = Observer(fam).snapshot()
    assert ("format version 99" in snapshot.read_only, len(snapshot.open_tasks)) == (True, 2)
    assert contents(fam.root) == before
