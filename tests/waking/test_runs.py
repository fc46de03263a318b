"""What one loop does with its mail, a turn at a time, on a clock that the test moves."""

import json
import shutil
import sys
import threading
from contextlib import ExitStack

import pytest

from famstore import mail, tasks
from famstore.disk.supervised import OUTPUT_LIMIT
from famstore.mail import holds
from famstore.waking import status
from famstore.waking.runners import Exec
from famstore.waking.shift import Shift
from support.fams import git
from support.loops import configure, is_running, loop_of, tell, texts, wait_until
from support.stories import claimed_task, full_disk, read_all, trouble, worktree

FUSSY = 'mail=$(cat); echo "$mail"; case $mail in *poison*) echo "Cannot digest it"; exit 3;; esac'


def runs(fam, actor="bo"):
    """The texts that each run echoed, oldest run first."""
    return [
        [json.loads(line)["payload"]["text"] for line in output.splitlines() if line.startswith("{")]
        for _, output in reversed(status.outputs(fam, actor))
    ]


def loop_findings(fam):
    return [(found.kind, found.actor, found.why) for found in trouble(fam) if found.kind.startswith("loop")]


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


def keep_trying(loop, clock, turns):
    """Gives the wait before each run."""
    waits = []
    for _ in range(turns):
        if wait := max(loop.status.next_try - clock(), 0):
            assert not loop.turn()
        waits.append(wait)
        clock.advance(wait or 0.5)
        assert loop.turn()
    return waits


def test_after_a_failure_each_message_is_tried_alone_and_in_turn(fam, ada, bo, clock):
    for text in ("poison", "Second", "Third"):
        tell(ada, "bo", text)
    with loop_of(bo, FUSSY) as loop:
        assert keep_trying(loop, clock, 7) == [0, 1, 2, 0, 0, 1, 2]
        assert loop_findings(fam) == []
        keep_trying(loop, clock, 3)
        why = "bo has had 6 failed runs in a row: it exited with status 3: Cannot digest it."
        assert loop_findings(fam) == [("loop_failing", "bo", why)]
    assert runs(fam) == [["poison", "Second", "Third"], ["poison"], ["Second"], ["Third"], *[["poison"]] * 6]
    assert (texts(fam, "bo/cur"), texts(fam, "bo/new")) == (["Second", "Third"], ["poison"])


def test_a_message_is_parked_once_it_has_failed_five_times_among_runs_that_work(fam, ada, bo, clock):
    tell(ada, "bo", "poison")
    with loop_of(bo, FUSSY) as loop:
        keep_trying(loop, clock, 4)
        for number in range(5):
            assert texts(fam, "bo/new") == ["poison"]
            tell(ada, "bo", str(number))
            assert [loop.turn(), loop.turn()] == [True, True]  # new mail does not wait out the back-off
        assert (texts(fam, "bo/parked"), len(texts(fam, "bo/cur"))) == (["poison"], 5)
        assert [found.kind for found in trouble(fam)] == ["parked"]


@pytest.mark.parametrize(
    ("said", "needs_a_person"),
    [
        ("API Error: Connection error.", False),
        ("The flux capacitor is sulking", False),
        ("Not logged in · Please run /login", True),
        ("You've hit your org's monthly spend limit", True),
        ("Credit balance is too low", True),
        ("Quota exceeded. Check your plan and billing details.", True),
    ],
)
def test_an_outage_of_any_wording_parks_nothing_and_is_a_row_once_it_needs_a_person_or_lasts(
    fam, ada, bo, clock, tmp_path, said, needs_a_person
):
    down = tmp_path / "down"
    with loop_of(bo, f'test ! -e {down} || {{ echo "{said}"; exit 1; }}') as loop:
        tell(ada, "bo", "Earlier")
        loop.turn()
        down.touch()
        for text in ("One", "Two"):
            tell(ada, "bo", text)
        keep_trying(loop, clock, 5)
        assert len(trouble(fam)) == needs_a_person
        keep_trying(loop, clock, 15)
        (row,) = trouble(fam)
        assert (row.kind, said in row.why) == ("loop_failing", True)
        down.unlink()
        while texts(fam, "bo/new"):
            keep_trying(loop, clock, 1)
        assert (texts(fam, "bo/cur"), trouble(fam)) == (["Earlier", "One", "Two"], [])


def test_agents_that_fail_for_one_cause_share_a_row(fam, ada, bo, cy, operator):
    configure(fam, '[agents]\nada.program = "claude"\nbo.program = "claude"\ncy.program = "codex"')
    tell(operator, "ada,bo,cy", "Hello")
    for agent in (ada, bo, cy):
        with loop_of(agent, "echo Not logged in; exit 1") as loop:
            loop.turn()
    assert [found.key for found in trouble(fam)] == ["loop_failing:ada+bo", "loop_failing:cy"]


@pytest.mark.parametrize(
    "text", ["Disk quota exceeded", "It said: You've hit your limit", "NOT LOGGED IN", "Overloaded"]
)
def test_mail_that_a_failing_run_echoes_says_nothing_of_the_program(fam, ada, bo, clock, text):
    tell(ada, "bo", text)
    with loop_of(bo, 'mail=$(cat); case $mail in *Later*) exit 0;; esac; echo "$mail"; exit 1') as loop:
        loop.turn()
        assert (loop.status.state, loop.status.cause) == ("backing off", "other")
        tell(ada, "bo", "Later")
        loop.turn()
    assert texts(fam, "bo/cur") == ["Later"]


def test_a_restarted_loop_still_retries_singly(fam, ada, bo, clock):
    tell(ada, "bo", "Fine")
    tell(ada, "bo", "poison")
    for _ in range(2):
        with loop_of(bo, FUSSY) as loop:
            assert loop.turn()
        clock.advance(1)
    assert runs(fam) == [["Fine", "poison"], ["Fine"]]


def test_a_command_that_cannot_start_never_uses_up_a_message(fam, ada, bo, clock):
    tell(ada, "bo", "Hello")
    with loop_of(bo, "no-such-agent") as loop:
        for _ in range(12):
            clock.now = max(clock(), loop.status.next_try)
            assert loop.turn()
        assert loop.status.next_try - clock() == 900
    assert texts(fam, "bo/new") == ["Hello"]


def test_a_fault_in_the_loop_itself_is_a_finding_and_hands_the_mail_back(fam, ada, bo):
    class Broken(Exec):
        def launch(self, *_):
            raise ValueError("embedded null byte")

    tell(ada, "bo", "Hello")
    with loop_of(bo, Broken("")) as loop:
        assert not loop.turn()
    assert texts(fam, "bo/new") == ["Hello"]
    assert loop_findings(fam)[0][2].endswith("ValueError('embedded null byte').")


def test_two_agents_who_thank_each_other_are_stopped_by_the_budget(fam, ada, bo, clock):
    began = clock()
    with loop_of(ada, "true", max_wakes=3) as adas, loop_of(bo, "true", max_wakes=3) as bos:
        tell(ada, "bo", "Thanks")
        while bos.turn():
            tell(bo, "ada", "Thanks")
            assert adas.turn()
            tell(ada, "bo", "Thanks")
            clock.advance(10)
        assert (len(texts(fam, "bo/cur")), texts(fam, "bo/new")) == (3, ["Thanks"])
        why = "bo is not being woken, because it was woken 3 times within an hour."
        assert loop_findings(fam) == [("loop_over_budget", "bo", why)]
    with loop_of(bo, "true", max_wakes=3) as restarted:
        clock.now = began + 3599
        assert not restarted.turn()
        clock.advance(1)
        assert restarted.turn()
        assert loop_findings(fam) == []


@pytest.mark.parametrize("budget", ["hourly", "total"])
def test_runs_that_fail_until_the_budget_is_used_are_reported_as_failing(fam, ada, bo, clock, budget):
    tell(ada, "bo", "Hello")
    limit = {"max_wakes": 2} if budget == "hourly" else {"shift": Shift(max_total=2)}
    with loop_of(bo, "echo boom; exit 3", **limit) as loop:
        while loop.turn():
            clock.advance(10)
    why = "bo has had 2 failed runs in a row: it exited with status 3: boom."
    assert loop_findings(fam) == [("loop_failing", "bo", why)]


@pytest.mark.parametrize("mail_waits", [True, False])
def test_resuming_starts_the_budget_afresh(fam, ada, bo, operator, clock, mail_waits):
    with loop_of(bo, "true", max_wakes=1) as loop:
        tell(ada, "bo", "One")
        assert loop.turn()
        if mail_waits:
            tell(ada, "bo", "Two")
        assert not loop.turn()
        clock.advance(1)
        status.set_paused(operator, ["bo"], paused=False)
        tell(ada, "bo", "Three")
        assert loop.turn()
        tell(ada, "bo", "Four")
        assert not loop.turn()


@pytest.mark.parametrize(
    ("said", "code", "shown"),
    [
        ("You've hit your session limit · resets 11:45am", 1, "11:45"),
        ("You've hit your limit · resets 1am (Asia/Tokyo)", 1, "16:00"),
        ("You've hit your weekly limit · resets Jun 12, 4pm (America/New_York)", 1, "Jun 12 20:00"),
        ("You've hit your weekly limit · resets Mon 12:00am", 1, "Jun 15 00:00"),
        ("You've hit your limit · resets 8:42am", 1, "08:43"),
        ("You've hit your limit · resets 3pm (Nowhere/Known)", 1, "08:57"),
        ("You’ve hit your usage limit. Try again at Jun 13th, 2026 4:43 PM.", 1, "Jun 13 16:43"),
        ("You've hit your limit · resets 1am (UTC+9)", 1, "16:00"),
        ("You've hit your limit · resets 3pm PDT", 1, "22:00"),
        ("You've hit your limit. Try again in 1 month", 1, "08:57"),
        ("You've hit your limit. Try again in 999 days", 1, "08:57"),
        ("Rate limit reached. Please retry in 120 s", 1, "08:44"),
        ("You have exhausted your capacity. Your quota will reset after 2h3m10s.", 1, "10:45"),
        ("You've hit your usage limit. Try again in 1 hour 5 minutes.", 1, "09:47"),
        ("You've hit your weekly limit · resets 8am", 1, "08:57"),
        ("You've hit your usage limit. Upgrade, or try again at 1:05 PM.", 1, "13:05"),
        ("Request rejected (429)", 1, "08:57"),
        ("Quota exceeded for quota metric 'Requests'", 1, "08:57"),
        ("exceeded retry limit, last status: 429", 1, "08:57"),
        ("You have exhausted your daily quota on this model.", 1, "08:57"),
        ("Resource has been exhausted", 1, "08:57"),
        ("", 173, "08:57"),
    ],
)
def test_running_out_of_quota_is_no_delivery_and_no_failure(fam, ada, bo, clock, said, code, shown):
    sent = tell(ada, "bo", "Hello")
    with loop_of(bo, f'echo "{said}"; exit {code}', max_wakes=1) as loop:
        assert [loop.turn(), loop.turn()] == [True, False]
    with loop_of(bo, "true", max_wakes=1) as restarted:
        assert status.view(fam, "bo", alive=True).in_words(clock()) == f"out of quota, next try {shown}"
        assert (texts(fam, "bo/new"), holds.read(fam, sent).deliveries) == (["Hello"], 0)
        assert (restarted.turn(), loop_findings(fam)) == (False, [])
        clock.now = restarted.status.next_try
        assert restarted.turn()


def test_a_run_that_only_talks_about_quota_succeeds(fam, ada, bo):
    tell(ada, "bo", "Quota exceeded")
    with loop_of(bo, "cat") as loop:
        loop.turn()
    assert texts(fam, "bo/cur") == ["Quota exceeded"]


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


def test_a_shift_starts_no_run_after_its_end(fam, ada, bo, clock):
    tell(ada, "bo", "Too late")
    with loop_of(bo, "true", Shift(until=clock())) as loop:
        loop.run()
    assert texts(fam, "bo/new") == ["Too late"]


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize(
    ("command", "limits"), [("echo Quota exceeded; exit 1", {}), ("true", {"max_wakes": 1})]
)
def test_no_wait_outlasts_its_length_when_the_clock_is_put_back(
    fam, ada, bo, clock, command, limits, restarted
):
    tell(ada, "bo", "One")
    with ExitStack() as running:
        loop = running.enter_context(loop_of(bo, command, **limits))
        loop.turn()
        tell(ada, "bo", "Two")
        assert not loop.turn()
        length = loop.status.next_try - clock()
        clock.advance(-86400)
        if restarted:
            running.close()
            loop = running.enter_context(loop_of(bo, command, **limits))
        assert not loop.turn()
        clock.advance(length)
        assert loop.turn()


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
        assert (row.summary, row.advice[:25]) == ("bo's worktree is gone.", "`famtui init --worktrees`")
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


def test_a_commands_output_that_only_sounds_like_an_outage_starves_no_mail(fam, ada, bo, clock):
    tell(ada, "bo", "poison")
    with loop_of(bo, FUSSY.replace("Cannot digest it", "test_db: Connection refused"), max_wakes=2) as loop:
        loop.turn()
        tell(ada, "bo", "Good")
        assert [loop.turn(), loop.turn()] == [True, False]
        assert (texts(fam, "bo/cur"), loop.status.state) == (["Good"], "over budget")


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


def test_a_loop_that_starts_with_no_mail_waiting_forgets_an_old_failure(fam, ada, bo):
    tell(ada, "bo", "Hello")
    with loop_of(bo, "exit 1") as loop:
        loop.turn()
    read_all(bo)
    with loop_of(bo, "true"):
        pass
    assert trouble(fam) == []
