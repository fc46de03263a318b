"""Batches, set-asides, drops and landings are killed at random. Nothing is lost, and nothing untested lands."""

import multiprocessing
import random
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

from famstore import Refused, tasks
from famstore.checkouts import set_aside
from famstore.execution import always
from famstore.fam import registry
from famstore.loops.assignments import Assignment
from famstore.loops.placing import Worktree
from famstore.oversight.actions import dropping, landing
from famstore.proposals import logs
from support.fams import git
from support.loops import is_running, wait_until
from support.review import aboard, approved, configure, done, from_the_train, runs
from support.scale import scaled
from support.stories import put, worktree

PASSES_NOTHING_BAD = "! ls bad* && git rev-parse HEAD^{tree} >> ~/runs"


def killed(action, after):
    """What it had started is left to end by itself, as after a real kill."""

    def attempt():
        with suppress(Refused):
            action()

    (child := multiprocessing.get_context("fork").Process(target=attempt)).start()
    time.sleep(after)
    (process := psutil.Process(child.pid)).suspend()
    orphans = process.children(recursive=True)
    child.kill()
    child.join()
    wait_until(lambda: not any(is_running(each.pid) for each in orphans))
    assert child.exitcode in (0, -9)


@pytest.mark.parametrize("seed", range(scaled(1, 12)))
def test_batches_drops_and_landings(fam, ada, bo, operator, repo, seed):
    dice, tree, names, asked = random.Random(seed), worktree(repo, "ada"), {}, set()
    configure(fam, PASSES_NOTHING_BAD, more=f"[review]\nparallel = {1 + seed % 3}")
    for number in range(scaled(3, 12)):
        for letter in "abc":
            name = f"{dice.choice(['good'] * 4 + ['bad'])}{number}{letter}"
            names[approved(ada, bo, from_the_train(tree), {name: "1\n"}).id] = name
        for _ in range(2):
            killed(lambda: landing.run(operator), dice.uniform(0, 0.8))
        if cars := aboard(fam):
            asked.add(unwanted := dice.choice(cars))
            killed(lambda each=unwanted: done(dropping.drop(operator, each)), dice.uniform(0, 0.3))
            killed(lambda: done(landing.land(operator)), dice.uniform(0, 0.4))
    landing.run(operator)
    if aboard(fam):
        done(landing.land(operator))

    states = {one.id: one.state for one in logs.every(fam)}
    dropped = {key for key, state in states.items() if state == "dropped"}
    wanted = sorted(name for key, name in names.items() if name.startswith("good") and key not in dropped)
    assert dropped <= asked
    assert sorted(names[key] for key, state in states.items() if state == "merged") == wanted
    assert sorted(git(repo, "log", "--format=", "--name-only").split()) == ["README.md", *wanted]
    assert set(git(repo, "log", "--walk-reflogs", "--format=%T", "main").split()[:-1]) <= set(runs())
    assert git(repo, "status", "-s") == ""


@pytest.mark.parametrize("seed", range(scaled(1, 12)))
def test_set_asides(fam, ada, operator, repo, seed):
    dice, tree = random.Random(seed), worktree(repo, "ada")
    left = {tasks.post(operator, {"text": name}).id: {} for name in "abc"}

    def set_to(task_id):
        work = Assignment(tasks.find(fam, task_id))
        Worktree(ada, "ada", registry.agent_worktrees(fam)["ada"], always).set_to(work)

    for number in range(scaled(6, 40)):
        fam.clock.advance(60)
        for _ in range(2):
            killed(partial(set_to, dice.choice(list(left))), dice.uniform(0, 0.2))
        set_to(chosen := dice.choice(list(left)))
        assert {path.name: path.read_text() for path in tree.glob("work*")} == left[chosen]
        tasks.claim(ada, chosen)
        for name in (f"work{number}", f"work{number}.draft"):
            left[chosen][name] = put(tree / name, f"{number}\n").read_text()
        git(tree, "add", f"work{number}")
        git(tree, "commit", "-qm", "Half")
        tasks.abandon(ada, chosen, "Later")
    assert {each.placed.subject for each in set_aside.every(fam)} <= set(left)
