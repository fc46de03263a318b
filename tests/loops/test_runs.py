"""What one loop does with its mail, a turn at a time, on a clock that the test moves."""

import json
import os
import shutil
import sys
import threading

import pytest

from famstore import mail, tasks
from famstore.execution.supervisor import OUTPUT_LIMIT
from famstore.loops import status
from famstore.loops.shift import Shift
from support.fams import git
from support.loops import is_running, keep_trying, loop_findings, loop_of, runs, tell, texts, wait_until
from support.stories import claimed_task, full_disk, trouble, worktree


def test_all_that_waits_goes_to_one_run_untouched_by_the_shell_and_is_acked(fam, ada, bo, repo):
    sent = [tell(ada, "bo", text) for text in ("First", "$(echo > made) `echo > made` '\"\n; echo > made")]
    with loop_of(bo, "cat") as loop:
        assert [loop.turn(), loop.turn()] == [True, False]
    ((_, output),) = status.outputs(fam, "bo")
    assert [json.loads(line) for line in output.splitlines()] == [one.stored for one in sent]
    assert texts(fam, "bo/cur") == [one.payload["text"] for one in sent]
    assert not (repo / "made").exists()


def test_copies_and_expired_mail_wake_nobody_and_copies_go_with_the_next_wake(fam, ada, bo, clock):
    tell(ada, "cy", "For the record", cc="bo")
    tell(ada, "bo", "Too late", expires_at=clock() - 1)
    with loop_of(bo, "cat") as loop:
        assert not loop.turn()
        tell(ada, "bo", "For you")
        assert loop.turn()
    assert runs(fam) == [["For the record", "For you"]]


def test_a_hung_run_is_ended_with_all_that_it_started_and_becomes_a_finding(fam, ada, bo):
    tell(ada, "bo", "Hello")
    with loop_of(bo, "(trap '' TERM; exec sleep 600) & echo $!; wait", timeout=1) as loop:
        assert [loop.turn(), loop.turn()] == [True, False]
        ((_, child),) = status.outputs(fam, "bo")
        wait_until(lambda: not is_running(int(child)))
        why = f"bo's last run did not finish: it was ended after 1s: {int(child)}."
        assert loop_findings(fam) == [("loop_hung", "bo", why)]
    assert texts(fam, "bo/new") == ["Hello"]


def test_during_a_run_leases_are_renewed_a_sleep_is_no_hang_and_the_agents_own_verdicts_stand(
    fam, ada, bo, clock, puppet
):
    claimed_task(bo, ttl=120)
    others = claimed_task(ada, ttl=120)
    done = tell(ada, "bo", "Done at once")
    tell(ada, "bo", "Left over")
    with loop_of(bo, puppet.command) as loop:
        (turn := threading.Thread(target=loop.turn)).start()
        try:
            puppet.woken()
            mail.ack(bo, done.id)
            clock.advance(100)
            renewed = {"bo": clock() + 120, "ada": others.lease_expires_at}
            wait_until(lambda: {t.owner: t.lease_expires_at for t in tasks.leases(fam)} == renewed)

            clock.advance(3600)  # the machine sleeps
            assert [found.actor for found in trouble(fam)] == ["ada"]
            wait_until(lambda: loop.status.run_deadline > clock() + 1700)
            assert is_running(puppet.pid)
        finally:
            puppet.exit(1)
            turn.join()
    assert (texts(fam, "bo/cur"), texts(fam, "bo/new")) == (["Done at once"], ["Left over"])


def test_output_keeps_its_start_and_end_and_only_the_latest_runs(fam, ada, bo, clock):
    with loop_of(bo, "cat") as loop:
        for number in range(22):
            tell(ada, "bo", str(number))
            loop.turn()
            clock.advance(1)
    assert runs(fam) == [[str(number)] for number in range(2, 22)]
    tell(ada, "bo", "Count")
    with loop_of(bo, "seq 500000") as loop:
        loop.turn()
    ((_, output),) = status.outputs(fam, "bo", most=1)
    assert (output[:4], output[-7:], "[... output cut ...]" in output) == ("1\n2\n", "500000\n", True)
    assert (len(status.runs(fam, "bo")), len(output) <= OUTPUT_LIMIT) == (20, True)


@pytest.mark.parametrize("ending", ["exit 0", "exit 1", "sleep 600"])
def test_nothing_of_an_ended_run_is_left(fam, ada, bo, ending):
    stray = (
        f"{sys.executable} -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)'"
    )
    begun = 'until [ "$(cat "$COLLAB_ROOT"/.famtui/loops/bo/runs/*)" != "" ]; do sleep 0.02; done'
    tell(ada, "bo", "Hello")
    with loop_of(bo, f"(env -i {stray} &); {begun}; sleep 600 & echo $!; {ending}", timeout=3) as loop:
        loop.turn()
    pids = status.outputs(fam, "bo")[0][1].split()
    assert [is_running(pid) for pid in pids] == [False, False]


@pytest.mark.parametrize("how", ["deleted", "removed"])
def test_an_agent_whose_worktree_is_gone_is_not_run_in_the_operators_checkout(fam, ada, bo, repo, clock, how):
    tree = worktree(repo, "bo")
    shutil.rmtree(tree) if how == "deleted" else git(repo, "worktree", "remove", tree)
    tell(ada, "bo", "Hello")
    with loop_of(bo, "echo > ran", Shift(max_total=1)) as loop:
        assert not loop.turn()
        (row,) = trouble(fam)
        assert (row.summary, row.advice[:15]) == ("bo's worktree is gone.", "`famtui repair`")
        git(repo, "worktree", "add", "--force", tree, "agent/bo")
        keep_trying(loop, clock, 1)
    assert ((tree / "ran").exists(), (repo / "ran").exists(), texts(fam, "bo/cur")) == (
        True,
        False,
        ["Hello"],
    )


def test_a_full_disk_spends_no_wake_and_is_named(fam, ada, bo, clock):
    tell(ada, "bo", "Hello")
    with loop_of(bo, "true", shift := Shift(max_total=1)) as loop:
        with full_disk():
            assert not loop.turn()
        assert (shift.left, shift.any_failed, "File too large" in loop.status.reason) == (1, True, True)
        keep_trying(loop, clock, 1)
    assert texts(fam, "bo/cur") == ["Hello"]


def test_a_disk_with_no_room_is_a_row_though_no_loop_could_write_that(fam, monkeypatch):
    """Mounting a disk small enough to fill needs privileges, so the system's answer is stood in for."""
    assert trouble(fam) == []
    monkeypatch.setattr(os, "statvfs", lambda path: os.statvfs_result((4096, 4096, 512, *[0] * 7)))
    assert [row.summary for row in trouble(fam)] == ["the disk is full, so no mail can be sent or taken"]


def test_failed_mail_that_could_not_be_handed_back_is_not_acked_with_the_next(fam, ada, bo, clock):
    unread = fam.root / "bo/new"
    tell(ada, "bo", "poison")
    with loop_of(
        bo, f"test -e {unread}.x && exit 0; mv {unread} {unread}.x; echo > {unread}; exit 1"
    ) as loop:
        loop.turn()
        unread.unlink()
        tell(ada, "bo", "Good")
        assert loop.turn()
    assert (texts(fam, "bo/cur"), texts(fam, "bo/new")) == (["Good"], ["poison"])
