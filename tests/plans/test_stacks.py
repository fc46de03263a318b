"""Work that is withdrawn, rewound, revised or never proposed, and what was built on it."""

import pytest

from famstore import Refused, tasks
from famstore.checkouts import train
from famstore.oversight.actions import landing
from famstore.pipeline import FINISHED, Pipeline
from famstore.proposals import reviewing
from support.fams import git
from support.review import approved, commit
from support.stories import put, trouble, worktree


@pytest.fixture
def trees(repo):
    return {name: worktree(repo, name) for name in ("ada", "cy")}


def boarded(operator, author, reviewer, ref):
    made = reviewing.submit(author, ref, "Work", reviewers=reviewer.name)
    reviewing.approve(reviewer, made.id, made.commit)
    landing.run(operator)
    return made


def two_tasks(poster, holder):
    first = tasks.post(poster, {"title": "one"})
    tasks.post(poster, {"title": "two"}, after=[first.id])
    return tasks.claim(holder, first.id)


def test_a_withdrawn_commit_that_is_tried_again_is_in_the_diff(ada, bo, operator, trees):
    two_tasks(bo, ada)
    first = boarded(operator, ada, bo, commit(trees["ada"], {"bad": "1"}))
    git(trees["ada"], "merge", "fam/train")
    reviewing.withdraw(ada, first.id)
    assert approved(ada, bo, trees["ada"], {"b": "1"}).revision.paths == ("b", "bad")


def test_work_can_be_built_on_a_commit_that_was_withdrawn_and_submitted_again(
    fam, ada, bo, cy, operator, trees
):
    reviewing.withdraw(ada, reviewing.submit(ada, first := commit(trees["ada"], {"a": "1"}), "Work").id)
    boarded(operator, ada, bo, first)
    git(trees["cy"], "reset", "--hard", "fam/train")
    boarded(operator, cy, bo, commit(trees["cy"], {"b": "1"}))
    assert [car.author for car in train.read(fam).cars] == ["ada", "cy"]


def test_two_proposals_never_wait_for_each_other(fam, ada, bo, cy, operator, trees):
    low, high = commit(trees["ada"], {"a": "1"}), commit(trees["ada"], {"b": "1"})
    waiting = reviewing.submit(ada, high, "Both", reviewers="bo")
    boarded(operator, ada, bo, low)
    reviewing.approve(bo, waiting.id, high)
    landing.run(operator)
    assert train.read(fam).carries(waiting.id, high)
    git(trees["cy"], "reset", "--hard", high)
    above = boarded(operator, cy, bo, commit(trees["cy"], {"c": "1"}))
    git(trees["ada"], "reset", "--hard", above.commit)
    with pytest.raises(Refused, match="which is itself built on this one"):
        reviewing.revise(ada, waiting.id, commit(trees["ada"], {"a": "2"}))


def test_a_revision_proposes_what_the_task_had_left(ada, bo, cy, operator, trees):
    task, made = two_tasks(bo, ada), approved(ada, bo, trees["ada"])
    later = commit(trees["ada"], {"a": "2"})
    tasks.complete(ada, task.id)
    reviewing.approve(bo, reviewing.revise(ada, made.id, later).id, later)
    landing.run(operator)
    assert tasks.claim(cy).summary == "two"


def test_what_waits_for_changes_that_were_never_committed_is_a_row_even_once_they_are_gone(
    fam, ada, bo, cy, trees
):
    def rows():
        return [row.kind for row in trouble(fam, git=True)]

    task = two_tasks(bo, ada)
    put(trees["ada"] / "new.py", "x\n")
    tasks.complete(ada, task.id)
    assert (tasks.claim(cy), rows()) == (None, ["unproposed_work"])
    git(trees["ada"], "clean", "-fq")
    assert rows() == ["task_stalled"]


def test_a_task_whose_change_came_back_or_was_dropped_is_not_done(fam, ada, bo, operator, trees):
    task, made = two_tasks(bo, ada), approved(ada, bo, trees["ada"])
    task = tasks.complete(ada, task.id)

    def standing():
        return (stage := Pipeline(fam).task(task).stage), stage in FINISHED

    assert standing() == ("can merge", True)
    reviewing.critique(bo, made.id, "No", "src/paging.py:1", "blocking")
    assert standing() == ("sent back", False)
    reviewing.withdraw(operator, made.id)
    assert standing() == ("withdrawn", False)
