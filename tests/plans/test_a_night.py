"""A plan at night and one key in the morning, with scripted agents in real loops."""

import json
import os
import random
import signal
import subprocess
import time

import pytest

from famstore.checkouts import train
from famstore.oversight.actions.stopping import started
from famstore.proposals import logs
from famstore.runs.record import Book
from support.console import console, lines, press, words
from support.fams import git
from support.loops import wait_until
from support.plans import PLAN, crewed, is_quiet, load, operate, rows, stop
from support.scale import scaled


@pytest.fixture
def project(repo):
    yield (made := crewed(repo))
    stop(made)


def has_finished(project, cars):
    return (
        len(train.read(project.fam).cars) == cars
        and len(project.ids("tasks/done")) == cars
        and is_quiet(project)
    )


async def test_a_plan_is_finished_with_no_human_step_and_lands_with_one_key(project, repo):
    trunk = git(repo, "rev-parse", "HEAD")
    load(project, PLAN.replace("5. red", "5. red @ada").replace("6. blue", "6. blue @bo"))
    assert rows(project) == []
    operate(project, "start", "--train")
    wait_until(lambda: has_finished(project, 10))
    assert ([kind for kind, _ in rows(project)], git(repo, "rev-parse", "HEAD")) == (["ready_to_land"], trunk)
    revisions = sum(event.event == "revised" for one in logs.every(project.fam) for event in one.history)
    assert len(list(Book(project.fam).every())) == 2 * (
        10 + revisions
    )  # each piece of work, and its one review
    async with console(project.fam) as pilot:
        assert "10 of 10 ready." in words(pilot, "#brief")
        await press(pilot, "4")
        assert sum("ready to land" in line for line in lines(pilot)) == 10
        await press(pilot, "1", "x", "enter")
        assert "Nothing needs you" in words(pilot, "#list")
    assert subprocess.run(["sh", "check.sh"], cwd=repo).returncode == 0
    assert {"base.txt", "left.txt", "right.txt"} <= set((repo / "join.txt").read_text().split())
    assert (git(repo, "status", "-s"), {one.state for one in logs.every(project.fam)}) == ("", {"merged"})


def test_with_no_train_each_is_merged_by_hand_and_the_next_then_starts(project, repo):
    load(project, "1. one\n2. two (after 1)\n3. three\n")
    operate(project, "start")
    wait_until(lambda: [kind for kind, _ in rows(project)] == ["ready_to_merge"] * 2)
    assert len(project.ids("tasks/open")) == 1
    first = next(one for one in logs.every(project.fam) if one.summary == "one")
    operate(project, "proposal", "merge", "--yes", first.id)
    wait_until(lambda: len(project.ids("tasks/done")) == 3)
    assert git(repo, "show", f"{logs.every(project.fam)[-1].commit}:two.txt") == "one.txt"


@pytest.mark.parametrize("seed", range(scaled(1, 6)))
def test_the_night_is_killed_again_and_again_and_nothing_untested_boards(project, repo, seed):
    dice = random.Random(seed)
    load(project, "1. rename\n2. call\n3. red\n4. blue\n5. last (after 1, 2, 3, 4)\n")
    for _ in range(scaled(4, 15)):
        pid = json.loads(operate(project, "start", "--train", "--json"))["pid"]
        time.sleep(dice.uniform(0.3, 2.5))
        os.kill(pid, signal.SIGKILL)
        if (state := train.read(project.fam)).cars:
            defined = git(repo, "show", f"{state.commit}:defs")
            assert set(git(repo, "grep", "-h", "", state.commit, "--", "calls*").split()) == {defined}
        wait_until(lambda: not started(project.fam))
    operate(project, "start", "--train")
    wait_until(lambda: has_finished(project, 5))
    operate(project, "train", "land", "--yes")
    assert (subprocess.run(["sh", "check.sh"], cwd=repo).returncode, rows(project)) == (0, [])


def test_a_plan_whose_tests_come_first_and_must_fail_lands(repo):
    plan = (
        "## Phase 1: Setup\n- [ ] T001 folder\n## Phase 2: Story\n### Tests: write them FIRST, ensure they FAIL\n"
        "- [ ] T002 [P] test of the new name\n### Implementation\n- [ ] T003 define the new name\n"
        "## Phase 3: Polish\n- [ ] T004 docs\n"
    )
    parts = {"test of the new name": {"calls2": "new\n"}, "define the new name": {"defs": "old\nnew\n"}}
    project = crewed(repo, jobs={"parts": parts})
    load(project, plan)
    operate(project, "start", "--train")
    try:
        wait_until(lambda: has_finished(project, 3))
    finally:
        stop(project)
    operate(project, "train", "land", "--yes")
    assert ((repo / "calls2").read_text(), (repo / "defs").read_text()) == ("new\n", "old\nnew\n")
    assert (repo / "docs.txt").read_text().split() == ["define.txt", "folder.txt"]
