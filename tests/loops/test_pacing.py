"""When a loop waits: the wake budget, quota, the end of a shift, and a clock that is put back."""

from contextlib import ExitStack

import pytest

from famstore.loops import status
from famstore.loops.shift import Shift
from famstore.mail import holds
from support.loops import loop_findings, loop_of, tell, texts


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
        why = "bo is not being woken, because it was woken 3 times within an hour, mostly by ada's mail."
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
        ("Rate limit reached. Please retry in 2 s", 1, "08:42"),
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
