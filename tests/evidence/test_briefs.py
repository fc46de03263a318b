"""What authors and reviewers are told, and their questions."""

import json
from pathlib import Path

import pytest

from famstore import mail, tasks
from famstore.errors import Refused
from famstore.oversight.actions import composing
from famstore.pipeline import loading
from famstore.proposals import reviewing
from famstore.tasks import questions, queue
from support.false_changes import SHELL
from support.in_process import document
from support.loops import night
from support.review import findings
from support.stories import put

PLAN = """\
# Release 2.4

Rules for every task: money is in cents.

1. Add halving @ada

   It must round down.
2. Use halving (after 1)

## Out of scope
No new dependency.
"""
LISTENING = "cat > ~/$COLLAB_ACTOR.mail"


def brief(actor):
    lines = (Path.home() / f"{actor}.mail").read_text().splitlines()
    return "".join(json.loads(line)["payload"].get("brief", "") for line in lines)


@pytest.fixture
def ids(bench, fam, operator):
    bench.start()
    return loading.post(operator, loading.read(fam, put(Path.home() / "PLAN.md", PLAN)))


def test_author_and_reviewer_both_see_the_rules_and_the_whole_task(ids, bench, fam, ada, bo, repo):
    shared = (
        "> Rules for every task: money is in cents.",
        "> No new dependency.",
        "> It must round down.",
        "make test",
    )
    with night(ada, bo, command=LISTENING) as turn:
        assert turn() == ["ada"]
        assert [each for each in (*shared, "famtui task ask") if each not in brief("ada")] == []
        tasks.claim(ada, ids["1"])
        commit = bench.commit({"half.sh": "# TODO\n"}, message="Halve\n\nBy shifting.\n## How to review it")
        reviewing.submit(ada, commit, "Halve")
        tasks.complete(ada, ids["1"], {"text": "I tried it on 4."})
        assert turn() == ["bo"]
    wanted = (
        *shared,
        "> By shifting.",
        "> I tried it on 4.",
        "> No test came with it.",
        "> ## How to review it",
    )
    assert ([each for each in wanted if each not in brief("bo")], "Use halving" in brief("bo")) == ([], False)
    shown = document("--root", fam.root, "task", "show", ids["2"], cwd=repo)
    assert shown["stage"] == "waiting"
    assert (
        "> Task 1 (in review): Add halving\n>   “Halve” changed half.sh.\n>   ada said: I tried"
        in shown["brief"]
    )


def test_loading_a_plan_again_renews_its_rules(ids, fam, operator, repo):
    loading.post(operator, loading.read(fam, put(Path.home() / "PLAN.md", PLAN.replace("cents", "pence"))))
    assert "in pence" in document("--root", fam.root, "task", "show", ids["2"], cwd=repo)["brief"]


@pytest.mark.parametrize("by_mail", [False, True])
def test_a_question_is_one_row_and_keeps_the_lease_until_its_answer_is_read(
    ids, fam, ada, bo, operator, clock, repo, by_mail
):
    tasks.claim(ada, ids["1"])
    text = "Round up, or down?"
    mail.send(ada, "operator", {"text": text}) if by_mail else queue.ask(ada, ids["1"], text)
    clock.advance(8 * 3600)
    (row,) = findings(fam)
    assert (row.kind, "ada keeps task 1, “Add halving”" in row.why, queue.sweep(bo)) == ("asks_you", True, [])
    assert document("--root", fam.root, "task", "show", ids["1"], cwd=repo)["question"] == text
    with pytest.raises(Refused, match="belongs to ada"):
        tasks.claim(bo, ids["1"])
    with night(ada, bo) as turn:
        assert turn() == []
    composing.send(operator, composing.draft_for([row], row.targets), "ada", "Down")
    assert (findings(fam), queue.sweep(bo)) == ([], [])
    with night(ada, bo, command=LISTENING) as turn:
        assert (turn(), tasks.find(fam, ids["1"]).owner) == (["ada"], "ada")
    if not by_mail:
        settled = "ada asked: Round up, or down?\n> The operator answered: Down"
        assert (settled in brief("ada"), "It must round down" in brief("ada")) == (True, True)
        assert "answered: Down" in document("--root", fam.root, "task", "show", ids["2"], cwd=repo)["brief"]


def test_a_report_of_progress_keeps_no_lease(ids, fam, ada, clock):
    tasks.claim(ada, ids["1"])
    mail.send(ada, "operator", {"text": "Half way there."})
    clock.advance(3600)
    assert [each.kind for each in findings(fam)] == ["asks_you", "expired_lease"]


def test_a_question_during_a_revision_is_the_one_row_and_its_answer_resumes_that(
    ids, bench, fam, ada, bo, operator
):
    tasks.claim(ada, ids["1"])
    made = bench.propose(SHELL.feature)
    tasks.complete(ada, ids["1"])
    reviewing.critique(bo, made.id, "Round up", "half.sh:1", "blocking")
    with night(ada, bo, command=LISTENING) as turn:
        assert (turn(), "> bo, blocking, at half.sh:1" in brief("ada")) == (["ada"], True)
        queue.ask(ada, ids["1"], "bo and the task disagree.")
        (row,) = findings(fam)
        composing.send(operator, composing.draft_for([row], row.targets), "ada", "bo is right")
        assert (turn(), "famtui proposal revise" in brief("ada")) == (["ada"], True)


def test_asking_about_an_offered_task_takes_it(ids, fam, ada, bo):
    with night(ada, bo) as turn:
        turn(only_offer=True)
        mail.delivery.reserve(ada, lambda one: True, "cli")
        queue.ask(ada, ids["1"], "The task is wrong.")
    assert questions.as_kept(fam, tasks.find(fam, ids["1"])).question == "The task is wrong."
