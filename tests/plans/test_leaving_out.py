"""One change is left out, by a drop or a send-back, and only what needs it comes off."""

from functools import partial

import pytest

from famstore import Refused, tasks
from famstore.checkouts import train
from famstore.disk import locks
from famstore.oversight.actions import (
    dismissing,
    dropping,
    landing,
    merging,
    releasing,
    retrying,
    undo,
    verdicts,
)
from famstore.pipeline import Pipeline, Stage
from famstore.proposals import logs, reviewing
from famstore.train import evaluation
from support.console import console, press, select, words
from support.fams import git
from support.in_process import document
from support.loops import night, offered
from support.review import aboard, approved, commit, configure, done, from_the_train, gate_of, proposed, runs
from support.stories import put, trouble, worktree
from support.terminal import Terminal, famtui


@pytest.fixture
def tree(repo):
    return worktree(repo, "ada")


@pytest.fixture
def board(fam, ada, bo, operator, tree):
    """Does a task as a night does: from the train, and on to it."""
    configure(fam, "echo >> ~/runs")

    def board(files, **terms):
        task = tasks.claim(ada, tasks.post(operator, {"text": f"Write {min(files)}"}, **terms).id)
        made = reviewing.submit(
            ada, commit(from_the_train(tree), files, task.summary), task.summary, reviewers="bo"
        )
        fam.clock.advance(60)
        reviewing.approve(bo, made.id, made.commit)
        landing.run(operator)
        return made

    return board


def kinds(fam):
    return [row.kind for row in trouble(fam, git=True)]


def leave_out(operator, made, how):
    return dropping.drop(operator, made.id) if how == "drop" else verdicts.send_back(operator, made, "Not so")


@pytest.mark.parametrize("how", ["drop", "send back"])
def test_the_rest_land_after_one_check_and_no_wake(fam, ada, operator, repo, board, how):
    first, unwanted, *later = (board({name: "1\n"}) for name in "abcd")
    checks = len(runs())
    report = done(leave_out(operator, unwanted, how))
    assert (aboard(fam), len(runs()) - checks, report.undoable) == (
        [one.id for one in (first, *later)],
        1,
        True,
    )
    assert (len(offered(fam, "ada")), set(kinds(fam)) - {"nobody_listening"}) == (
        how != "drop",
        {"ready_to_land"},
    )
    done(landing.land(operator))
    assert git(repo, "log", "--format=%s").split("\n") == ["Write d", "Write c", "Write a", "Start"]
    assert (git(repo, "log", "--format=%s", "--", "b"), len(runs()) - checks) == ("", 1)


@pytest.mark.parametrize("how", ["drop", "send back"])
def test_what_needs_it_waits_and_undo_puts_all_back(fam, ada, operator, repo, board, how):
    unwanted = board({"a": "1\n"})
    above, apart = board({"b": "1\n"}, after=unwanted.tasks), board({"c": "1\n"})
    whole, preview = git(repo, "rev-parse", "fam/train^{tree}"), leave_out(operator, unwanted, how)
    assert preview.lines[1:] == (
        "“Write b” needs it, so that comes off too, and waits for it.",
        "1 other change stays aboard, and is tested again. No agent is woken for that.",
    )
    done(preview)
    assert (aboard(fam), gate_of(fam, above).fault) == ([apart.id], None)
    assert "proposal_stalled" not in kinds(fam)
    done(undo.undo_latest(operator))
    assert (aboard(fam), kinds(fam)) == ([apart.id, unwanted.id, above.id], ["ready_to_land"])
    with night(ada) as turn:
        assert (turn(), git(repo, "rev-parse", "fam/train^{tree}")) == ([], whole)


def test_what_waits_boards_by_itself_after_the_revision(fam, ada, bo, operator, tree, board):
    unwanted = board({"a": "1\n"})
    above = board({"b": "1\n"}, after=unwanted.tasks)
    done(verdicts.send_back(operator, unwanted, "Not so"))
    with night(ada) as turn:
        assert (turn(), git(tree, "ls-files").split()) == (["ada"], ["README.md", "a"])
    revised = reviewing.revise(ada, unwanted.id, commit(tree, {"a": "2\n"}))
    done(verdicts.approve(operator, revised))
    landing.run(operator)
    assert (aboard(fam), logs.find(fam, above.id).commit) == ([unwanted.id, above.id], above.commit)


def test_what_needs_a_dropped_change_boards_once_its_task_is_done_again(fam, ada, bo, operator, tree, board):
    unwanted = board({"a": "1\n"})
    above = board({"b": "1\n"}, after=unwanted.tasks)
    done(dropping.drop(operator, unwanted.id))
    fam.clock.advance(7200)
    assert [(row.title, "was dropped" in row.why) for row in trouble(fam)] == [
        (f"Needs {unwanted.submitted.label or unwanted.id[:8]}, which you dropped", True)
    ]
    retrying.retry(operator, unwanted.tasks[0], "Use 2.")
    dropped = logs.find(fam, unwanted.id).history[-1]
    assert logs.take_back(operator, unwanted.id, dropped.id) == "its task is being tried again"
    with night(ada) as turn:
        assert (turn(), trouble(fam), git(tree, "ls-files")) == (["ada"], [], "README.md")
    assert tasks.claim(ada).payload["text"] == "Write a\n\nUse 2."
    again = approved(ada, bo, tree, {"a": "2\n"})
    landing.run(operator)
    assert aboard(fam) == [again.id, above.id]


def test_or_goes_on_without_it_when_the_operator_says_so(fam, operator, board):
    unwanted = board({"a": "1\n"})
    above = board({"b": "1\n"}, after=unwanted.tasks)
    done(dropping.drop(operator, unwanted.id))
    preview = releasing.release(operator, [above])
    assert preview.title == "Go on without it?"
    done(preview)
    landing.run(operator)
    assert aboard(fam) == [above.id]


def test_one_that_no_longer_applies_is_ready_to_resolve_and_is_reviewed_again(
    fam, ada, bo, operator, repo, tree, board
):
    commit(repo, {"list": "one\n"})
    unwanted, clashing = board({"list": "one\ntwo\n"}), board({"list": "one\ntwo\nthree\n", "m": "1\n"})
    apart, preview = board({"c": "1\n"}), dropping.drop(operator, unwanted.id)
    assert "“Write list” no longer applies in list, so ada will be asked to settle that." in preview.lines
    done(preview)
    with night(ada, command="cat > ~/heard") as turn:
        assert (aboard(fam), turn(), logs.find(fam, clashing.id).returns) == ([apart.id], ["ada"], 0)
    heard = (tree.parent / "home/heard").read_text()
    assert ("conflicts are marked in list" in heard, "git " in heard) == (True, False)
    assert (git(tree, "status", "-sb").split("\n")[0], (tree / "c").exists()) == ("## agent/ada", True)
    assert ("<<<<<<<" in (tree / "list").read_text(), git(tree, "ls-files", "--unmerged")) == (True, "")
    with pytest.raises(Refused, match="still has conflict markers in list"):
        reviewing.revise(ada, clashing.id, commit(tree, {"list": (tree / "list").read_text()}))
    revised = reviewing.revise(
        ada, clashing.id, commit(tree, {"list": "one\nthree\n", "m": "1\n"}, "Settle it")
    )
    assert (revised.revision.paths, gate_of(fam, revised).stage) == (("list", "m"), Stage.IN_REVIEW)
    reviewing.approve(bo, revised.id, revised.commit)
    landing.run(operator)
    assert git(repo, "log", "--format=%s", "main..fam/train").split("\n") == ["Write list", "Write c"]


@pytest.mark.parametrize(("name", "attributes"), [("CHANGELOG.md", ""), ("docs/log.txt", "* merge=union\n")])
@pytest.mark.parametrize("at_the_top", [True, False])
def test_a_changelog_keeps_the_others_entries_and_loses_that_one(
    fam, operator, repo, board, name, attributes, at_the_top
):
    def log(*entries):
        lines = "".join(f"- {each}\n" for each in (entries[::-1] if at_the_top else entries))
        return {name: f"# Next\n\n{lines}\n# 1.0\n\n- old\n"}

    commit(repo, log() | {".gitattributes": attributes})
    made = [board(log(*"abcd"[:number])) for number in (1, 2, 3, 4)]
    done(dropping.drop(operator, made[1].id))
    assert (len(aboard(fam)), git(repo, "show", f"fam/train:{name}") + "\n") == (3, log(*"acd")[name])


def test_the_preview_of_a_landing_has_only_what_would_land(fam, operator, repo, board):
    unwanted, wanted = board({"a": "1\n"}), board({"b": "1\n"})
    verdicts.send_back(operator, unwanted, "Not so")  # and the train has not been built again yet
    preview = landing.land(operator)
    shown = "\n".join([preview.title, *preview.lines, preview.document])
    assert ("Land 1 change?" in shown, "Write a" in shown, " a |" in shown, " b |" in shown) == (
        True,
        False,
        False,
        True,
    )
    assert preview.proceed().data["landed"] == [wanted.id]


async def test_in_the_console_d_drops_and_u_puts_back(fam, repo, board):
    made = [board({name: "1\n"}).id for name in "abc"]
    async with console(fam) as pilot:
        await press(pilot, "7", "j", "d")
        assert "Drop “Write b”?" in pilot.app.screen.query_one("#box").border_title + words(pilot, "#box")
        await press(pilot, "enter")
        assert "The train has 2 changes, and its checks pass. u undoes it." in words(pilot, "#notice")
        await press(pilot, "u")
        assert (aboard(fam), "Undid the drop" in words(pilot, "#notice")) == (
            [made[0], made[2], made[1]],
            True,
        )
        await select(pilot, "Write a")
        await press(pilot, "d", "enter")
        await press(pilot, "4")
        await select(pilot, "Write a")
        await press(pilot, "r")
        assert "is next up again" in words(pilot, "#notice")


def test_the_command_asks_first(fam, repo, board):
    made = board({"a": "1\n"})
    for answer, code, left in (("n", 1, [made.id]), ("y", 0, [])):
        with Terminal("--root", fam.root, "train", "drop", made.id, cwd=repo) as terminal:
            terminal.wait_for("[y/N]")
            terminal.press(f"{answer}\r")
            assert (terminal.finish(), aboard(fam)) == (code, left)
    document("--root", fam.root, "undo", "--yes", operator=True)
    assert aboard(fam) == [made.id]


def test_a_send_back_is_not_undone_once_it_has_been_revised(fam, ada, operator, tree, board):
    done(verdicts.send_back(operator, made := board({"a": "1\n"}), "Not so"))
    reviewing.revise(ada, made.id, commit(tree, {"a": "2\n"}))
    with pytest.raises(Refused, match="Can't undo the send-back of “Write a”: ada has revised it since"):
        undo.undo(operator)


@pytest.mark.parametrize("how", ["dropped", "cancelled", "withdrawn", "not proposed", "offered three times"])
def test_a_task_is_retried_and_that_can_be_undone(fam, ada, operator, tree, board, how):
    if how in ("dropped", "withdrawn"):
        made = board({"a": "1\n"})
        done(dropping.drop(operator, made.id)) if how == "dropped" else reviewing.withdraw(ada, made.id)
        task = tasks.find(fam, made.tasks[0])
    else:
        task = tasks.post(operator, {"title": "Write a"})
    with night(ada) as turn:
        if how == "cancelled":
            dismissing.dismiss(operator, [task])
        elif how == "not proposed":
            tasks.claim(ada)
            put(tree / "a", "1\n")
            tasks.complete(ada, task.id)
        while turn():
            fam.clock.advance(1)
        before = Pipeline(fam).task(tasks.find(fam, task.id))
        fam.clock.advance(1)
        retrying.retry(operator, task.id[:8], "Try harder")
        undo.undo(operator)
        assert (Pipeline(fam).task(tasks.find(fam, task.id))[:2], turn()) == (before[:2], [])
        again = document("--root", fam.root, "task", "retry", task.id, "Try harder", operator=True)
        assert (again["summary"], "Try harder" in str(again["payload"])) == (
            "“Write a” is next up again.",
            True,
        )
        assert turn() == ["ada"]


def test_one_that_is_in_hand_or_on_its_way_is_not(fam, ada, operator, board):
    made = board({"a": "1\n"})
    held = tasks.claim(ada, tasks.post(operator, {"text": "More"}).id)
    for task_id, cause in (
        (held.id, "belongs to ada"),
        (made.tasks[0], "End that first, with `famtui train drop"),
    ):
        with pytest.raises(Refused, match=cause):
            retrying.retry(operator, task_id)
    done(landing.land(operator))
    with pytest.raises(Refused, match="has landed"):
        retrying.retry(operator, made.tasks[0])


@pytest.mark.parametrize("quorum", ["any", "all"])
async def test_the_operator_overrules_a_critique_on_the_record(fam, ada, bo, cy, operator, tree, quorum):
    made = proposed(ada, tree, quorum=quorum)
    for number in range(4):
        made = reviewing.revise(ada, made.id, commit(tree, {"try": str(number)}))
        reviewing.critique(bo, made.id, "No", "try:1", "blocking")
    with pytest.raises(Refused, match="Only the operator can overrule"):
        reviewing.approve(cy, made.id, made.commit, overrule=True)
    if quorum == "any":
        document(
            "--root",
            fam.root,
            "proposal",
            "approve",
            made.id,
            "--commit",
            made.commit,
            "--overrule",
            operator=True,
        )
    else:
        async with console(fam) as pilot:
            await press(pilot, "A")
            assert "bo, at try:1: No" in words(pilot, "#box")
            await press(pilot, "a")
    landing.run(operator)
    shown = document("--root", fam.root, "proposal", "show", made.id)
    assert ([each["overruled"] for each in shown["critiques"]], shown["on_train"]) == ([True] * 4, True)
    assert train.read(fam).cars[0].commit == made.commit


@pytest.mark.parametrize("heading", ["## Next\n\n", "Next\n----\n\n", "## Next\n\n### Added\n\n"])
def test_a_section_that_the_dropped_change_opened_stays_for_the_others(fam, operator, repo, board, heading):
    def log(entries):
        return {"CHANGES": f"# Log\n\n{entries and f'{heading}{entries}{chr(10)}'}## 1.0\n\n- old\n"}

    commit(repo, log(""))
    unwanted, _ = board(log("- a\n")), board(log("- a\n- b\n"))
    done(dropping.drop(operator, unwanted.id))
    assert git(repo, "show", "fam/train:CHANGES") + "\n" == log("- b\n")["CHANGES"]
    done(undo.undo(operator))
    assert git(repo, "show", "fam/train:CHANGES") + "\n" == log("- b\n- a\n")["CHANGES"]


@pytest.mark.parametrize("name", ["bin/history", "news.py", "changes"])
def test_a_program_is_no_changelog(fam, operator, repo, board, name):
    commit(repo, {name: "start\n"})
    unwanted, _ = board({name: "start\na\n"}), board({name: "start\na\nb\n"})
    done(dropping.drop(operator, unwanted.id))
    assert (aboard(fam), len(offered(fam, "ada"))) == ([], 1)


def test_undo_brings_back_one_that_failed_without_it(fam, operator, board):
    made = [board({name: "1\n"}).id for name in "abc"]
    configure(fam, "test ! -e b -o -e a")
    done(dropping.drop(operator, made[0]))
    assert aboard(fam) == made[2:]
    fam.clock.advance(1)
    done(undo.undo(operator))
    assert sorted(aboard(fam)) == sorted(made)


def test_a_failure_on_top_of_the_train_goes_with_the_change_that_caused_it(
    fam, ada, bo, operator, tree, board
):
    unwanted = board({"a": "1\n"})
    configure(fam, "! test -e a -a -e b")
    made = proposed(ada, from_the_train(tree), {"b": "1\n"})
    evaluation.evaluate(bo, made.id)
    assert gate_of(fam, made).stage is Stage.SENT_BACK
    done(dropping.drop(operator, unwanted.id))
    assert gate_of(fam, made).stage is Stage.IN_REVIEW


def test_a_tasks_id_and_its_proposals_stand_for_each_other(fam, operator, board):
    made = board({"a": "1\n"})
    assert done(dropping.drop(operator, made.tasks[0])).data["dropped"] == made.id
    assert retrying.retry(operator, made.id).data["id"] == made.tasks[0]


def test_during_a_night_undo_says_that_what_it_put_back_is_tested_next(fam, operator, board):
    first = board({"a": "1\n"})
    board({"b": "1\n"}, after=first.tasks[0])
    with locks.holding(train.tender_path(fam), shared=True):
        done(dropping.drop(operator, first.id))
        assert done(undo.undo(operator)).summary.endswith("The night tests 2 more next.")


def test_show_says_when_the_train_is_out_of_date(fam, operator, repo, board):
    first, _ = board({"a": "1\n"}), board({"b": "1\n"})
    showing = partial(famtui, "--root", fam.root, "train", "show", cwd=repo)
    assert "built again" not in showing().stdout
    merging.merge(operator, first.id).proceed()
    assert "will be built again" in showing().stdout
