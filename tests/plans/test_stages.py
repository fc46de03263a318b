"""Every screen gives a task and its change one stage, and counts the task once."""

import json
from pathlib import Path

import pytest

from famstore import tasks
from famstore.fam.handles import stand_in_operator
from famstore.oversight.actions import dismissing, dropping, landing, snoozing
from famstore.oversight.notices import Notifier
from famstore.oversight.reports.brief import Briefer
from famstore.oversight.snapshot.observer import Observer
from famstore.oversight.snapshot.surveying import survey
from famstore.pipeline import Pipeline, Stage, loading
from famstore.proposals import logs, reviewing
from famstore.train import evaluation
from support.console import console, lines, press, words
from support.fams import git
from support.in_process import document
from support.loops import loop_of
from support.project import Project
from support.review import aboard, approved, commit, configure, done, gate_of, proposed
from support.stories import put, stored, trouble, worktree

NO_SRC = "test ! -e src"


@pytest.fixture
def tree(repo):
    return worktree(repo, "ada")


def planned(operator, text="1. Page it\n"):
    return list(
        loading.post(operator, loading.read(operator.fam, put(Path.home() / "PLAN.md", text))).values()
    )


def asks(fam, actor="ada"):
    return [one["payload"]["text"] for one in stored(fam, f"{actor}/new") if one["payload"].get("asks")]


def brief_of(fam):
    observer = Observer(fam)
    return Briefer(observer.history).brief(observer.snapshot(survey(fam)))


# The checks that send it back, the set-up beside them, and the settings once that is mended.
MENDED = {
    "the command is corrected": ([NO_SRC], "", ["test -e src"], ""),
    "the command is removed": (["true", NO_SRC], "", ["true"], ""),
    "all commands are removed": ([NO_SRC], "", [], ""),
    "a command is put before it": ([NO_SRC], "", ["rm -r src", NO_SRC], ""),
    "the set-up is corrected": (["true"], f'[worktrees]\nsetup = "{NO_SRC}"', ["true"], ""),
    "a set-up is added": ([NO_SRC], "", [NO_SRC], '[worktrees]\nsetup = "rm -rf src"'),
    "the timeout is raised": (
        [f"{NO_SRC} || sleep 1.5"],
        '[review]\ntimeout = "1s"',
        [f"{NO_SRC} || sleep 1.5"],
        "",
    ),
}


@pytest.mark.parametrize("how", MENDED)
def test_a_change_that_the_train_sent_back_is_tried_again_once_the_settings_are_mended(
    fam, ada, bo, operator, tree, how
):
    commands, more, mended, more_mended = MENDED[how]
    configure(fam, *commands, more=more)
    made = approved(ada, bo, tree)
    landing.run(operator)
    assert (gate_of(fam, made).stage, gate_of(fam, made).checks) == (Stage.SENT_BACK, "failing")
    configure(fam, *mended, more=more_mended)
    assert gate_of(fam, made).stage is (Stage.APPROVED if mended else Stage.CAN_MERGE)
    landing.run(operator)
    with loop_of(ada, "true") as loop:
        assert not loop.turn()  # the mail that asked for a revision is moot
    assert (aboard(fam), [row.kind for row in trouble(fam, git=True)]) == ([made.id], ["ready_to_land"])


@pytest.mark.parametrize(
    "how", ["reverted", "reset", "dropped", "undone by another change", "the script is mended"]
)
def test_and_once_the_train_has_changed(fam, ada, bo, cy, operator, repo, tree, how):
    commit(repo, {"check.sh": NO_SRC if how == "the script is mended" else "true"})
    configure(fam, "sh check.sh")
    git(tree, "merge", "-q", "main")
    other, theirs = worktree(repo, "cy"), {"src/paging.py": "SIZE = 1\n"}
    if how in ("reverted", "reset"):
        commit(repo, theirs)
    elif how != "the script is mended":
        first = approved(cy, bo, other, theirs)
    made = approved(ada, bo, tree)
    landing.run(operator)
    assert (gate_of(fam, made).stage, len(asks(fam))) == (Stage.SENT_BACK, 1)
    if how in ("reverted", "reset"):
        git(repo, "revert", "--no-edit", "HEAD") if how == "reverted" else git(
            repo, "reset", "-q", "--hard", "HEAD^"
        )
        assert gate_of(fam, made).stage is Stage.APPROVED
    elif how == "dropped":
        done(dropping.drop(operator, first.id))
    elif how == "the script is mended":
        commit(repo, {"check.sh": "true"})
    else:
        git(other, "revert", "--no-edit", "HEAD")
        approved(cy, bo, other, {"other": "1\n"})
    landing.run(operator)
    assert (aboard(fam)[-1], gate_of(fam, made).stage) == (made.id, Stage.ON_THE_TRAIN)


def test_a_failed_evaluation_stands_only_for_the_settings_that_it_ran_with(fam, ada, bo, tree):
    configure(fam, NO_SRC)
    made, stages = approved(ada, bo, tree), []
    for more in ("", "[profiles.other]", '[worktrees]\nsetup = "rm -r src"'):
        configure(fam, NO_SRC, more=more)
        stages.append(gate_of(fam, made).stage)
        evaluation.evaluate(bo, made.id)
        stages.append(gate_of(fam, made).stage)
    assert stages == ["approved", "sent back", "approved", "sent back", "approved", "can merge"]


def test_a_change_whose_profile_is_gone_is_a_row(fam, ada, bo, tree):
    configure(fam, more="[profiles.docs]")
    approved(ada, bo, tree, profile="docs")
    configure(fam)
    assert [row.title for row in trouble(fam, git=True)] == ["No such profile"]


def test_a_try_that_fails_again_wakes_nobody_and_is_not_repeated(
    fam, ada, bo, operator, repo, tree, tmp_path
):
    configure(fam, f"{NO_SRC} || {{ echo >> ~/failures; false; }}")
    made = approved(ada, bo, tree)
    landing.run(operator)
    commit(repo, {"unrelated": "1\n"})
    for _ in range(2):
        landing.run(operator)
    assert (len(asks(fam)), logs.find(fam, made.id).returns, (tmp_path / "home/failures").read_text()) == (
        1,
        1,
        "\n" * 3,
    )
    configure(fam, "test ! -d src")
    landing.run(operator)
    assert "`test ! -d src` exited" in asks(fam)[1]


async def test_each_screen_gives_the_same_stage_all_the_way(repo):
    project = Project(repo)
    fam, ada, bo, operator = (
        project.fam,
        project.agent("ada"),
        project.agent("bo"),
        stand_in_operator(project.fam),
    )
    configure(fam, "test ! -e src -o ! -e trap")
    (task_id,) = planned(operator)
    tasks.claim(ada, task_id)
    made = reviewing.submit(ada, commit(project.worktrees["ada"], {"src/a": "1"}), "Add a")
    tasks.complete(ada, task_id)

    def pass_its_own_checks():
        reviewing.approve(bo, made.id, made.commit)
        evaluation.evaluate(bo, made.id)
        commit(repo, {"trap": "1"})

    story = [
        (lambda: None, "in review", 0),
        (pass_its_own_checks, "can merge", 1),
        (lambda: landing.run(operator), "sent back", 0),
        (lambda: configure(fam, "true"), "approved", 0),
        (lambda: landing.run(operator), "on the train", 1),
        (lambda: landing.land(operator).proceed(), "landed", 1),
    ]
    async with console(fam) as pilot:
        for step, stage, number in story:
            step()
            plan, status, (listed,) = (
                document(*each, cwd=repo) for each in (("plan", "show"), ("status",), ("task", "list"))
            )
            shown, brief = document("proposal", "show", made.id, cwd=repo), status["brief"]
            assert (plan["tasks"][0]["state"], listed["stage"], shown["stage"]) == (stage,) * 3
            assert (plan["done"], status["plan"]["done"], len(brief["tasks_done"])) == (number,) * 3
            assert brief["account"]["undone_total"] == 1 - number
            assert (shown["gate"]["checks"] == "failing") == (stage == "sent back")
            for key, title in (("4", "Page it"), ("7", "Add a")):
                await press(pilot, key)
                said = "tests fail" if (key, stage) == ("4", "sent back") else str(Stage(stage))
                assert [said in line for line in lines(pilot) if title in line] == [True]
            await press(pilot, "1")
            assert f"{number} of 1 " in words(pilot, "#brief")


def test_a_task_is_counted_once_however_many_proposals_it_has(fam, ada, bo, operator, tree):
    held, twice = planned(operator, "1. Held\n2. Twice\n")
    for task_id, names in ((twice, "ab"), (held, "c")):
        tasks.claim(ada, task_id, ttl=3600)
        for name in names:
            proposed(ada, tree, {name: "1\n"})
        if task_id == twice:
            tasks.complete(ada, twice)
    account = (brief := brief_of(fam)).account
    assert [(one.summary, one.why) for one in account.undone] == [
        ("2 Twice", "not reviewed yet"),
        ("1 Held", "ada has it"),
    ]
    assert (account.plan.done, account.undone_total, brief.tasks_done) == (0, 2, [])


def test_a_task_that_is_done_only_after_the_operator_caught_up_is_in_the_next_brief(
    fam, ada, bo, operator, tree
):
    task = tasks.claim(ada, planned(operator)[0])
    made = proposed(ada, tree)
    tasks.complete(ada, task.id)
    fam.clock.now += 100
    snoozing.catch_up(operator, fam.clock.now)
    fam.clock.now += 100
    reviewing.approve(bo, made.id, made.commit)
    landing.run(operator)
    assert len(brief_of(fam).tasks_done) == 1


def test_work_that_was_never_proposed_and_is_merged_by_hand_has_arrived_for_everyone(
    fam, ada, operator, repo, tree
):
    first, _ = planned(operator, "1. First\n2. Second (after 1)\n")
    tasks.claim(ada, first)
    loose = commit(tree, {"a": "1\n"})
    tasks.complete(ada, first)
    git(repo, "merge", "-q", loose)
    assert (
        Pipeline(fam).tasks([first])[0].stage is Stage.DONE,
        [one.why for one in brief_of(fam).account.undone],
    ) == (
        True,
        ["not taken yet"],
    )


def last_notice(fam):
    configure(fam, more='[notify]\ncommand = "cat > ~/notice"')
    (notifier := Notifier(fam)).start()
    notifier.finish("Stopped.")
    return json.loads((Path.home() / "notice").read_text())["body"]


@pytest.mark.parametrize("in_a_plan", [True, False])
@pytest.mark.parametrize("how", ["not proposed", "uncommitted", "thrown away", "withdrawn", "dropped"])
def test_the_nights_last_notice_agrees_with_status_and_says_what_is_not_done(
    fam, ada, bo, operator, tree, how, in_a_plan
):
    fam.clock.now = (tree / "README.md").stat().st_mtime
    task = tasks.claim(
        ada, planned(operator)[0] if in_a_plan else tasks.post(operator, {"text": "Page it"}).id
    )
    made = approved(ada, bo, tree) if how in ("withdrawn", "dropped") else None
    if not made:
        put(tree / "a", "1\n") if how == "uncommitted" else commit(tree, {"a": "1\n"})
    tasks.complete(ada, task.id)
    if how == "withdrawn":
        reviewing.withdraw(ada, made.id)
    elif how == "dropped":
        landing.run(operator)
        done(dropping.drop(operator, made.id))
    elif how == "thrown away":
        git(tree, "reset", "-q", "--hard", "main")
    body, rows = last_notice(fam), [row.kind for row in trouble(fam, git=True)]
    has_a_row = how in ("not proposed", "uncommitted") or (in_a_plan and how != "dropped")
    assert (len(rows), "Rows that need you: 1." in body, "Nothing needs you" in body) == (
        has_a_row,
        has_a_row,
        False,
    )
    assert f"Page it” ({how if made else 'not proposed'})" in body


def test_it_says_that_nothing_needs_you_when_that_is_so(fam, ada, operator):
    tasks.complete(ada, tasks.claim(ada, planned(operator)[0]).id)
    assert last_notice(fam) == "Stopped. Plan 1 of 1 done. Nothing needs you."


async def test_a_task_whose_proposal_its_agent_withdrew_is_a_row_that_can_be_dismissed(
    fam, ada, operator, tree
):
    tasks.claim(ada, (task_id := planned(operator)[0]))
    made = proposed(ada, tree)
    tasks.complete(ada, task_id)
    reviewing.withdraw(ada, made.id)
    async with console(fam) as pilot:
        assert "Task 1's change was withdrawn, so it is not done." in words(pilot, "#detail")
    dismissing.dismiss(operator, trouble(fam, git=True)[0].targets)
    assert (trouble(fam, git=True), brief_of(fam).account.undone_total) == ([], 1)
