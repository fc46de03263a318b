"""Which task is claimed next, whom a loop wakes for it, and the rows when nobody will."""

import itertools
import shutil

import pytest

from famstore import Refused, tasks
from famstore.oversight.actions import dismissing, releasing
from famstore.pipeline import loading
from famstore.proposals import reviewing
from famstore.tasks import queue
from famstore.train import evaluation
from support.console import console, press
from support.crashes import BROKE, NEVER_STOPPED, stopped_at
from support.fams import git
from support.loops import configure, night, offered, tell
from support.review import approved, commit, proposed
from support.stories import put, stored, trouble, worktree


def post(writer, title, **terms):
    return tasks.post(writer, {"title": title}, **terms)


def test_claims_go_by_priority_then_the_longest_chain_then_age(ada, bo):
    post(ada, "old")
    long = post(ada, "long")
    post(ada, "third", after=post(ada, "second", after=long.id[:8]).id)
    post(ada, "urgent", priority=1)
    assert [(claimed := tasks.claim(bo)) and claimed.summary for _ in range(4)] == [
        "urgent",
        "long",
        "old",
        None,
    ]
    tasks.abandon(bo, long.id)
    post(ada, "new", priority=2)
    assert [tasks.claim(bo).summary for _ in range(2)] == ["new", "long"]
    tasks.complete(bo, long.id)
    assert tasks.claim(bo).summary == "second"


def test_a_task_waits_until_the_changes_before_it_have_arrived(fam, ada, bo, repo):
    first, tree = post(bo, "first"), worktree(repo, "ada")
    second = post(bo, "second", after=first.id)
    tasks.claim(ada, first.id)
    commit(tree, {"a": "1"})
    tasks.complete(ada, first.id)
    with pytest.raises(Refused, match=r"waits for .* \(not proposed\)"):
        tasks.claim(bo, second.id)
    (row,) = trouble(fam, git=True)
    assert (row.kind, f"holds up {second.name}" in row.why) == ("unproposed_work", True)
    with night(ada) as turn:
        assert (turn(), turn()) == (["ada"], [])
    made = reviewing.submit(ada, "HEAD", "First")
    assert (made.tasks, tasks.claim(bo)) == ((first.id,), None)
    git(repo, "merge", "-q", made.commit)
    assert tasks.claim(bo).id == second.id


def test_an_edit_changes_what_is_given_and_refuses_a_cycle(fam, ada, bo):
    first = post(ada, "first", suggested_owner="bo")
    second = post(ada, "second", after=first.id, priority=3)
    with pytest.raises(Refused, match="would wait for itself"):
        queue.edit(ada, first.id, after=second.id)
    assert queue.edit(ada, first.id, "Anew").payload == {"text": "Anew", "suggested_owner": "bo"}
    queue.edit(ada, second.id, after="")
    assert tasks.claim(bo).id == second.id
    with pytest.raises(Refused, match="Only a task that is in the queue"):
        queue.edit(ada, second.id, "Late")


def test_each_task_is_offered_once_to_one_agent_who_may_take_it(fam, ada, bo, cy, operator):
    configure(fam, "[agents.ada]\nrole = 'reviewer'\n")
    post(operator, "cy's", suggested_owner="cy")
    for title in ("one", "two"):
        post(operator, title)
    with night(ada, bo, cy) as turn:
        for _ in range(2):
            turn(only_offer=True)
        assert [
            [text.split("\n")[0][32:] for text in offered(fam, name)] for name in ("ada", "bo", "cy")
        ] == [[], ["one"], ["cy's"]]
        assert (turn(), trouble(fam)) == (["bo", "cy"], [])
    assert [one.get("outcome") for one in stored(fam, "cy/cur")] == [{"status": "overtaken"}, None]


def test_a_task_that_is_never_done_is_offered_three_times_and_is_then_a_row(fam, ada, bo, operator):
    hard = post(operator, "hard")
    later = post(operator, "later", after=hard.id)
    with night(ada, bo) as turn:
        turn(only_offer=True)
        tasks.claim(ada)
        assert [turn() for _ in range(5)] == [["ada"], ["ada"], ["bo"], [], []]
        (row,) = trouble(fam)
        assert (row.kind, f"holds up {later.name}" in row.why) == ("task_stalled", True)
        releasing.release(operator, row.targets)
        assert (trouble(fam), turn()) == ([], ["ada"])


def test_an_agent_that_has_asked_something_keeps_its_task(fam, ada, clock):
    post(ada, "hard")
    with night(ada) as turn:
        turn(only_offer=True)
        tasks.claim(ada)
        tell(ada, "operator", "Which way?")
        for _ in range(9):
            turn()
            clock.advance(50)
    assert [row.kind for row in trouble(fam)] == ["asks_you"]


def test_the_only_reviewer_is_asked_again_after_a_review_with_no_verdict(fam, ada, bo, repo):
    proposed(ada, worktree(repo, "ada"), reviewers="bo")
    with night(ada, bo) as turn:
        assert [turn() for _ in range(3)] == [["bo"], ["bo"], []]
        assert trouble(fam)[0].why == "Nobody is going to review it: bo gave no verdict."


def test_one_reviewer_is_woken_at_a_time_a_stranger_first_and_news_wakes_nobody(fam, ada, bo, cy, repo):
    configure(fam, "[agents.ada]\nfamily = 'x'\n[agents.bo]\nfamily = 'x'\n[agents.cy]\nfamily = 'y'\n")
    made = proposed(ada, tree := worktree(repo, "ada"), reviewers="@all")
    with night(ada, bo, cy) as turn:
        assert [turn() for _ in range(5)] == [["cy"], ["bo"], ["cy"], ["bo"], []]
        assert trouble(fam)[0].why == "Nobody is going to review it: bo and cy gave no verdict."
        reviewing.critique(bo, made.id, "No", "src/paging.py:1", "blocking")
        assert (trouble(fam), turn(), turn(), trouble(fam)[0].title) == ([], ["ada"], [], "Sent back")
        made = reviewing.revise(ada, made.id, commit(tree, {"b": "1"}))
        assert turn() == ["bo"]
        reviewing.approve(bo, made.id, made.commit)
        assert turn() == []


def test_a_review_passes_on_when_a_run_cannot_start(fam, ada, bo, cy, repo):
    proposed(ada, worktree(repo, "ada"), reviewers="@all")
    with night(bo, cy, command='test $COLLAB_ACTOR = cy || { echo "usage limit reached"; false; }') as turn:
        assert (turn(), turn(), stored(fam, "bo/new")) == (["bo"], ["cy"], [])


def test_news_is_never_a_backlog(fam, ada, bo, repo, clock):
    approved(ada, bo, worktree(repo, "ada"))
    clock.advance(86400)
    assert [row.kind for row in trouble(fam)] == ["ready_to_merge"]


async def test_what_nobody_will_take_or_can_never_start_is_a_row_and_e_mends_it(fam, operator, clock):
    first = post(operator, "first")
    post(operator, "second", after=first.id)
    assert trouble(fam) == []
    clock.advance(3600)
    assert "ada, bo and cy are not started" in trouble(fam)[0].why
    dismissing.dismiss(operator, [first])
    assert "was cancelled" in trouble(fam)[0].why
    async with console(fam) as pilot:
        await press(pilot, "E", "shift+tab", "shift+tab", "end", *["backspace"] * 8, "tab", "tab", "enter")
    assert (trouble(fam), stored(fam, "tasks/open")[0].get("after")) == ([], None)


@pytest.mark.parametrize("how", ["kill", "full disk"])
def test_a_plan_is_posted_whole_or_not_at_all(fam, operator, ada, tmp_path, how):
    path = put(tmp_path / "PLAN.md", "1. A\n2. B (after 1)\n3. C\n")
    for step in itertools.count(1):
        end = stopped_at(step, how, lambda: loading.post(operator, loading.read(fam, path)))
        tasks.sweep(ada)
        assert (end != BROKE, len(stored(fam, "tasks/open")) in (0, 3)) == (True, True), step
        loading.post(operator, loading.read(fam, path))
        assert len(stored(fam, "tasks/open")) == 3
        for name in ("tasks", ".famtui"):
            shutil.rmtree(fam.root / name)
        if end == NEVER_STOPPED:
            break
    assert step > 8


def test_an_author_whose_own_run_of_the_checks_failed_is_asked_once_to_mend_it(fam, ada, repo):
    put(fam.own / "settings.toml", "[profiles.default]\ncommands = ['test ! -e src']\n")
    evaluation.evaluate(ada, proposed(ada, worktree(repo, "ada")).id)
    with night(ada) as turn:
        turn(only_offer=True)
        assert (["A check is failing" in ask for ask in offered(fam, "ada")], trouble(fam)) == ([True], [])
        assert (turn(), turn()) == (["ada"], [])
        assert "ada was told, and has not revised it." in trouble(fam)[0].why


@pytest.mark.parametrize("how", ["released", "abandoned", "swept"])
def test_a_task_that_comes_back_is_offered_again(fam, ada, bo, operator, clock, how):
    held = tasks.claim(ada, post(operator, "Page it").id, ttl=60)
    with night(bo) as turn:
        assert turn() == []
        if how == "released":
            releasing.release(operator, [held]).proceed()
        elif how == "abandoned":
            tasks.abandon(ada, held.id, "No time")
        else:
            clock.advance(100)
        assert turn() == ["bo"]
