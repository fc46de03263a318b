"""The train tests what is waiting at once, finds a culprit by halves, and shares the machine's slots."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from famstore.checkouts import applying, train
from famstore.oversight.actions import landing
from famstore.pipeline import Stage
from famstore.proposals import logs, reviewing
from famstore.train import evaluation, planner
from famstore.train.conductor import Conductor
from famstore.train.driver import TrainDriver
from support.fams import git
from support.loops import night, offered, wait_until
from support.review import aboard, approved, configure, from_the_train, gate_of, proposed, runs
from support.stories import trouble, worktree

NOTHING_BAD = "echo $(ls) >> ~/runs; ! ls bad*"
HELD = "echo $(ls) >> ~/runs; until test -e ~/go; do sleep 0.05; done; ! ls bad*"


@pytest.fixture
def tree(repo):
    return worktree(repo, "ada")


@pytest.fixture
def waiting(ada, bo, tree):
    return lambda *names: [approved(ada, bo, from_the_train(tree), {name: "1\n"}).id for name in names]


def let_go():
    (Path.home() / "go").touch()


@contextmanager
def conducted(operator):
    """The train as a night tends it."""
    over = threading.Event()

    def conduct():
        with Conductor(TrainDriver(operator)) as conductor:
            while not over.wait(0.05):
                conductor.turn()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(conduct)
        try:
            yield
        finally:
            over.set()
            running.result()


def test_all_that_is_waiting_takes_one_check(fam, operator, waiting):
    configure(fam, NOTHING_BAD)
    made = waiting(*"abcde")
    landing.run(operator)
    assert (aboard(fam), runs()) == (made, ["README.md a b c d e"])


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("names", ["bad1 a b c", "a b c bad1", "a bad1 b bad2 c"])
def test_only_those_at_fault_go_back(fam, operator, repo, waiting, names, slots):
    configure(fam, NOTHING_BAD, more=f"[review]\nparallel = {slots}")
    made = dict(zip(names.split(), waiting(*names.split()), strict=True))
    landing.run(operator)
    assert (aboard(fam), len(offered(fam, "ada"))) == ([made[name] for name in "abc"], names.count("bad"))
    assert "README.md a b c" in runs()


@given(
    st.integers(1, 100).flatmap(lambda size: st.tuples(st.just(size), st.integers(1, size))),
    st.integers(1, 8),
)
def test_the_search_ends_at_the_culprit_in_about_a_logarithm_of_rounds(size_and_bad, slots):
    (size, bad), failed, rounds = size_and_bad, set(), 0
    most = size.bit_length() + 2
    while not (bad == 1 and 1 in failed):
        wanted, rounds = planner.to_test(size, failed, (), slots), rounds + 1
        assert (0 < len(wanted) <= slots, rounds <= most) == (True, True)
        passed = max((each for each in wanted if each < bad), default=0)
        failed = {each - passed for each in (*failed, *wanted) if each >= bad}
        size, bad = size - passed, bad - passed


def test_a_fault_of_famtuis_own_holds_up_only_that_change(fam, operator, waiting, monkeypatch):
    first, unlucky, last = waiting(*"abc")
    apply, commit = applying.apply, logs.find(fam, unlucky).commit
    monkeypatch.setattr(applying, "apply", lambda *args: 1 / 0 if commit in args else apply(*args))
    landing.run(operator)
    rows = {row.title: row.why for row in trouble(fam, git=True)}
    assert (aboard(fam), offered(fam, "ada"), "ZeroDivision" in rows["Train held up"]) == (
        [first, last],
        [],
        True,
    )


def test_a_change_that_conflicts_only_with_a_bad_one_boards(fam, ada, bo, operator, tree):
    configure(fam, NOTHING_BAD)
    approved(ada, bo, tree, {"bad": "1\n", "shared": "1\n"})
    good = approved(ada, bo, from_the_train(tree), {"shared": "2\n"})
    landing.run(operator)
    assert (aboard(fam), logs.find(fam, good.id).returned) == ([good.id], None)


@pytest.mark.parametrize("first", ["a", "bad"])
def test_with_a_free_slot_the_next_batch_starts_on_top_of_the_one_under_test(fam, operator, waiting, first):
    configure(fam, HELD, more="[review]\nparallel = 2")
    made = waiting(first)
    with conducted(operator):
        wait_until(runs)
        made += waiting("z")
        wait_until(lambda: f"README.md {first} z" in runs())
        let_go()
        wait_until(lambda: made[1] in aboard(fam))
    assert aboard(fam) == made[first == "bad" :]


def test_a_spare_slot_tests_a_change_in_review_and_that_result_serves_the_train(fam, ada, bo, operator, tree):
    configure(fam, NOTHING_BAD, more="[review]\nparallel = 2")
    made = proposed(ada, tree, {"a": "1\n"})
    with conducted(operator):
        wait_until(lambda: gate_of(fam, made).checks == "passed")
        assert evaluation.evaluate(bo, made.id)[1].cached
        reviewing.approve(bo, made.id, made.commit)
        wait_until(lambda: aboard(fam))
    assert len(runs()) == 1


def test_a_failure_there_ends_the_review(fam, ada, bo, operator, tree):
    configure(fam, HELD, more="[review]\nparallel = 2")
    made = proposed(ada, tree, {"bad": "1\n"})
    with conducted(operator), night(bo, command="touch ~/go; exec sleep 600") as turn:
        assert (turn(), turn()) == (["bo"], [])
    assert (gate_of(fam, made).stage, len(offered(fam, "ada"))) == (Stage.SENT_BACK, 1)


def test_with_one_slot_no_two_checks_meet(fam, ada, bo, cy, operator, tree, waiting):
    configure(
        fam, "mkdir ~/port && sleep 0.2 && rmdir ~/port && echo >> ~/runs || { echo met >> ~/runs; false; }"
    )
    made = waiting(*"abc")
    with ThreadPoolExecutor() as pool:
        tending = pool.submit(landing.run, operator)
        outcomes = list(pool.map(evaluation.evaluate, (bo, cy, bo), made))
        tending.result()
    assert ({each.verdict for _, each in outcomes}, set(runs()), train.read(fam).problem) == (
        {"passed"},
        {""},
        "",
    )
    assert git(tree, "rev-list", "--count", "main..fam/train") == "3"
