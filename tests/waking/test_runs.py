"""What one loop does with its mail, a turn at a time, on a clock that the test moves."""

import json
import threading

import pytest

from famstore import mail, tasks
from famstore.disk.supervised import OUTPUT_LIMIT
from famstore.mail import holds
from famstore.waking import status
from famstore.waking.loop import Shift
from support.loops import is_running, loop_of, tell, texts, wait_until
from support.stories import claimed_task, trouble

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


def test_after_a_failure_mail_is_retried_singly_ever_more_slowly_until_the_bad_one_is_parked(
    fam, ada, bo, clock
):
    for text in ("Before", "poison", "After"):
        tell(ada, "bo", text)
    waits = []
    with loop_of(bo, FUSSY) as loop:
        assert loop.turn()
        assert texts(fam, "bo/new") == ["Before", "poison", "After"]
        why = "bo has had 1 failed run in a row: it exited with status 3: Cannot digest it."
        assert loop_findings(fam) == [("loop_failing", "bo", why)]
        while texts(fam, "bo/new"):
            if wait := max(loop.status.next_try - clock(), 0):
                assert not loop.turn()
                waits.append(wait)
            clock.advance(wait or 0.5)
            assert loop.turn()
        assert loop_findings(fam) == []
    assert runs(fam) == [["Before", "poison", "After"], ["Before"], *[["poison"]] * 4, ["After"]]
    assert waits == [1, 1, 2, 4, 8]
    assert texts(fam, "bo/cur") == ["Before", "After"]
    assert "parked" in [found.kind.split("_")[0] for found in trouble(fam)]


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
    class Broken:
        def launch(self, messages):
            raise ValueError("embedded null byte")

    tell(ada, "bo", "Hello")
    with loop_of(bo, Broken()) as loop:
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
        ("You've hit your session limit · resets 11:45am", 1, "11:46"),
        ("You've hit your weekly limit · resets 8am", 1, "08:57"),
        ("You've hit your usage limit. Upgrade, or try again at 1:05 PM.", 1, "13:06"),
        ("Request rejected (429)", 1, "08:57"),
        ("Credit balance is too low", 1, "08:57"),
        ("Quota exceeded. Check your plan and billing details.", 1, "08:57"),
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


def test_during_a_run_leases_are_renewed_and_the_agents_own_verdicts_stand(fam, ada, bo, clock, puppet):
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

            clock.advance(1800)
            (hung,) = (found for found in trouble(fam) if found.kind == "loop_hung")
            assert (hung.since, f"process group {puppet.pid}" in hung.why) == (clock() - 100, True)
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
