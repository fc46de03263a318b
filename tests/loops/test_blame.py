"""Whether a failed run is held against its mail, or against the program."""

import pytest

from famstore.loops.launch import Exec
from famstore.oversight.actions import snoozing
from support.loops import FUSSY, configure, keep_trying, loop_findings, loop_of, runs, tell, texts
from support.stories import claimed_task, read_all, trouble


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


def test_a_commands_output_that_only_sounds_like_an_outage_starves_no_mail(fam, ada, bo, clock):
    tell(ada, "bo", "poison")
    with loop_of(bo, FUSSY.replace("Cannot digest it", "test_db: Connection refused"), max_wakes=2) as loop:
        loop.turn()
        tell(ada, "bo", "Good")
        assert [loop.turn(), loop.turn()] == [True, False]
        assert (texts(fam, "bo/cur"), loop.status.state) == (["Good"], "over budget")


def test_a_loop_that_starts_with_no_mail_waiting_forgets_an_old_failure(fam, ada, bo):
    tell(ada, "bo", "Hello")
    with loop_of(bo, "exit 1") as loop:
        loop.turn()
    read_all(bo)
    with loop_of(bo, "true"):
        pass
    assert trouble(fam) == []


@pytest.mark.parametrize("said", ["It broke", "API Error: Connection error.", "Credit balance is too low"])
@pytest.mark.parametrize("ttl", [600, 86400])
def test_a_task_that_a_failing_loop_leaves_in_hand_is_in_that_loops_row(fam, ada, bo, clock, said, ttl):
    claimed_task(bo, ttl, "Page it")
    tell(ada, "bo", "Go on")
    with loop_of(bo, f'echo "{said}"; exit 1') as loop:
        loop.turn()
        clock.advance(4 * 3600)
        assert [row.kind for row in trouble(fam)] == ["loop_failing"]
    (row,) = trouble(fam)
    assert row.why.endswith("Still in hand: “Page it”.")


@pytest.mark.parametrize("is_earlier", [True, False])
def test_a_lease_that_ran_out_apart_from_the_failures_has_its_own_row(fam, ada, bo, clock, is_earlier):
    tell(ada, "bo", "Go on")
    with loop_of(bo, "exit 1") as loop:
        loop.turn()
    clock.advance(-3600 if is_earlier else 60)
    claimed_task(bo)
    clock.advance(7200)
    assert sorted(row.kind for row in trouble(fam)) == ["expired_lease", "loop_failing"]


def test_a_lease_that_runs_out_makes_its_loops_row_urgent_and_ends_its_snooze(fam, ada, bo, operator, clock):
    for number in range(5):
        claimed_task(bo, 600, f"Page {number}")
    tell(ada, "bo", "Go on")
    with loop_of(bo, "exit 1") as loop:
        loop.turn()
    assert [row.severity for row in trouble(fam)] == ["warning"]
    snoozing.snooze(operator, trouble(fam))
    assert trouble(fam) == []
    clock.advance(601)
    (row,) = trouble(fam)
    assert (row.kind, row.severity, row.why.endswith("and 3 more.")) == ("loop_failing", "urgent", True)
