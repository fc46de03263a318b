"""An author hears of a fault once, is woken while it lasts, and a second try is worth no more than it is."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from famstore.checkouts import train
from famstore.disk import locks
from famstore.oversight.actions import landing, merging
from famstore.pipeline import Stage
from famstore.pipeline.landed import record_arrivals
from famstore.proposals import logs, reviewing
from famstore.train.driver import TrainDriver
from support.fams import git
from support.loops import night, offered
from support.review import approved, commit, configure, gate_of, proposed, runs
from support.stories import put, trouble, worktree

MINE, THEIRS = {"x": "mine\n"}, {"x": "theirs\n"}


@pytest.fixture
def tree(repo):
    return worktree(repo, "ada")


@pytest.fixture
def rival(repo, cy, bo):
    return approved(cy, bo, worktree(repo, "cy"), THEIRS)


def tended(fam):
    return locks.holding(train.tender_path(fam), shared=True)


def wakes(agent):
    with night(agent) as turn:
        return len(turn() + turn())


@pytest.mark.parametrize("meanwhile", ["the operator looks at the commit", "a train starts"])
def test_a_conflict_wakes_its_author_once_whatever_happens_before_the_loop_starts(
    fam, ada, bo, operator, repo, tree, rival, meanwhile
):
    made = approved(ada, bo, tree, MINE)
    merging.merge(operator, rival.id).proceed()
    if meanwhile == "the operator looks at the commit":
        git(repo, "checkout", "-q", "--detach", made.commit)
    with tended(fam) if meanwhile == "a train starts" else nullcontext():
        assert wakes(ada) == 1


def test_a_slip_in_the_settings_does_not_lose_the_mail(fam, ada, bo, operator, tree):
    configure(fam, "test ! -e src")
    approved(ada, bo, tree)
    landing.run(operator)
    good = (path := fam.own / "settings.toml").read_text()
    put(path, good + "\n[oops")
    before = wakes(ada)
    put(path, good)
    assert before + wakes(ada) == 1


def test_nor_does_a_rival_that_leaves_the_train_for_a_while(fam, ada, bo, cy, operator, repo, tree):
    first = approved(cy, bo, other := worktree(repo, "cy"), THEIRS)
    fam.clock.now += 1
    approved(ada, bo, tree, MINE)
    landing.run(operator)
    reviewing.revise(cy, first.id, commit(other, {"y": "1"}))
    TrainDriver(operator).tend(only=())
    before = wakes(ada)
    reviewing.approve(bo, first.id, logs.find(fam, first.id).commit)
    landing.run(operator)
    assert before + wakes(ada) == 1


def test_a_conflict_that_a_landing_brings_is_told_while_a_night_runs(fam, ada, operator, tree, rival):
    made = proposed(ada, tree, MINE)
    landing.run(operator)
    with tended(fam):
        landing.land(operator).proceed()
        assert (len(offered(fam, "ada")), gate_of(fam, made).stage) == (1, Stage.SENT_BACK)


def test_the_operators_switching_of_branches_wakes_nobody_again(ada, bo, repo, tree):
    approved(ada, bo, tree, MINE)
    commit(repo, THEIRS)
    woken = [wakes(ada)]
    for branch in (["-b", "spike"], ["main"], ["spike"]):
        git(repo, "checkout", "-q", *branch)
        woken.append(wakes(ada))
    assert woken == [1, 0, 0, 0]


def test_a_trial_merge_that_the_operator_undoes_leaves_the_change_open(fam, ada, bo, operator, repo, tree):
    made = approved(ada, bo, tree)
    git(repo, "merge", "-q", "--no-ff", "--no-edit", made.commit)
    record_arrivals(operator)
    git(repo, "reset", "-q", "--hard", "HEAD^")
    assert gate_of(fam, made).stage is Stage.CAN_MERGE


def test_a_fault_in_the_operators_own_change_is_a_row_that_says_what_it_is(fam, operator, bo, repo, tree):
    made = reviewing.submit(operator, commit(tree, MINE), "Mine")
    reviewing.approve(bo, made.id, made.commit)
    commit(repo, THEIRS)
    (row,) = trouble(fam, git=True)
    assert "Merge conflict in x, against main." in row.why


@pytest.mark.parametrize(("lucky_run", "stage"), [(3, Stage.ON_THE_TRAIN), (5, Stage.SENT_BACK)])
def test_a_growing_train_tries_a_failed_check_once_more_and_a_pass_is_named_as_flaky(
    fam, ada, bo, cy, operator, repo, tree, lucky_run, stage
):
    command = f"test ! -e src || {{ echo >> ~/runs; test $(wc -l < ~/runs) -ge {lucky_run}; }}"
    configure(fam, command)
    made, other = approved(ada, bo, tree), worktree(repo, "cy")
    landing.run(operator)
    for name in "abc":
        approved(cy, bo, other, {name: "1\n"})
        landing.run(operator)
    flaky = [car.flaky for car in train.read(fam).cars if car.proposal == made.id]
    assert (gate_of(fam, made).stage, flaky) == (stage, [command] * (stage is Stage.ON_THE_TRAIN))


def test_two_drivers_test_a_rebuilt_train_once(fam, ada, bo, operator, repo, tree):
    configure(fam, "echo >> ~/runs; sleep 0.3")
    approved(ada, bo, tree)
    landing.run(operator)
    head = commit(repo, {"z": "1"})
    with ThreadPoolExecutor() as pool:
        list(pool.map(landing.run, [operator] * 2))
    assert (len(runs()), train.read(fam).base) == (2, head)


def test_a_train_that_was_held_up_goes_on_once_the_cause_has_gone(fam, ada, bo, operator, repo, tree):
    configure(fam, "true", more='[worktrees]\nsetup = "false"')
    first = approved(ada, bo, tree)
    approved(ada, bo, tree, {"built on it": "1\n"})
    landing.run(operator)
    (row,) = trouble(fam, git=True)
    assert (row.title, len(row.targets), train.read(fam).held_up) == ("Train held up", 3, (first.id,))
    configure(fam, "true")
    (row,) = trouble(fam, git=True)
    assert row.summary == "main or the settings have changed since the train was held up."
    landing.run(operator)
    assert (len(train.read(fam).cars), train.read(fam).problem) == (2, "")
    configure(fam, "true", "test -e src")
    (row,) = trouble(fam, git=True)
    assert (row.kind, "checks it again" in row.why) == ("ready_to_land", True), row.why
