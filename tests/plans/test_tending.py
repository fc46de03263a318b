"""Stopping a train that is at work, and several commands that would each drive it."""

import json
import os
import signal
from pathlib import Path

import pytest

from famstore.checkouts import train
from famstore.oversight.actions.stopping import is_on, started
from famstore.proposals import reviewing
from support.console import console, press, words
from support.fams import git
from support.loops import is_running, wait_until
from support.obstacles import hook
from support.plans import operate, rows
from support.project import Project
from support.review import commit, configure
from support.terminal import Terminal

HOLD = "echo $$ >> ~/pids; until test -e ~/go; do sleep 0.05; done"


@pytest.fixture
def project(repo):
    made = Project(repo)
    configure(made.fam, HOLD, more="[agents]\nada.exec = 'true'\nbo.exec = 'true'")
    yield made
    operate(made, "stop", "--now")


def approve(project, *names):
    for name in names:
        git(tree := project.worktrees["ada"], "reset", "-q", "--hard", "main")
        made = reviewing.submit(project.agent("ada"), commit(tree, {name: "1\n"}), name)
        reviewing.approve(project.agent("bo"), made.id, made.commit)


def pids():
    return (Path.home() / "pids").read_text().split() if (Path.home() / "pids").exists() else []


def cars(project):
    return [car.title for car in train.read(project.fam).cars]


def let_go():
    (Path.home() / "go").touch()


@pytest.mark.parametrize("how", ["stop", "until", "by name", "in a hook"])
def test_stop_now_ends_the_checks_of_a_train_that_has_outlasted_its_loops(project, repo, how):
    approve(project, "a", "b")
    if how == "in a hook":
        hook(repo, "pre-merge-commit", HOLD)
    night = json.loads(operate(project, "start", "--train", "--json", *["--until", "1s"] * (how == "until")))[
        "pid"
    ]
    (check,) = wait_until(pids)
    if how == "until":
        wait_until(lambda: not started(project.fam))
    assert "The train finishes its queue first. `famtui stop --now` ends its checks." in operate(
        project, "stop"
    )
    assert operate(project, "stop", "--now", *["ada", "bo"] * (how == "by name")) == "The train has stopped."
    assert (is_running(check), is_on(project.fam), cars(project), len(pids())) == (False, False, [], 1)
    wait_until(lambda: not is_running(night))
    assert [kind for kind, _ in rows(project)] == ["checks_not_run"] * 2


def test_after_a_plain_stop_the_queue_still_boards(project):
    approve(project, "a", "b")
    operate(project, "start", "--train")
    wait_until(pids)
    operate(project, "stop")
    let_go()
    wait_until(lambda: not is_on(project.fam))
    assert (cars(project), operate(project, "stop")) == (["a", "b"], "No loop is running.")


async def test_the_console_shows_such_a_train_and_ends_it(project):
    approve(project, "a")
    operate(project, "start", "--train")
    (check,) = wait_until(pids)
    operate(project, "stop")
    async with console(project.fam) as pilot:
        assert "stopping" in words(pilot, "#header")
        await press(pilot, "S")
        assert "the train is finishing its queue" in words(pilot, "#box")
        await press(pilot, "enter")
        wait_until(lambda: not is_running(check))


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_of_two_nights_one_tends_and_the_other_takes_over(project, how):
    approve(project, "a", "b")
    first = json.loads(operate(project, "start", "ada", "--train", "--json"))["pid"]
    wait_until(pids)
    operate(project, "start", "bo", "--train")
    let_go()
    wait_until(lambda: cars(project) == ["a", "b"])
    operate(project, "stop", "ada") if how == "stopped" else os.kill(first, signal.SIGKILL)
    wait_until(lambda: not train.is_tended(project.fam) or not is_running(first))
    assert train.is_tended(project.fam)
    approve(project, "c")
    wait_until(lambda: cars(project) == ["a", "b", "c"])
    assert len(pids()) == 2


def test_train_run_beside_a_night_repeats_no_check(project, repo):
    approve(project, "a", "b")
    with Terminal("train", "run", cwd=repo) as terminal:
        wait_until(pids)
        operate(project, "start", "--train")
        wait_until((train.home(project.fam) / "lead.lock").exists)
        let_go()
        assert terminal.finish() == 0
    assert (cars(project), len(pids())) == (["a", "b"], 1)
