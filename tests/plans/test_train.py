"""The train and stacks: what boards, what goes back, and what lands."""

import itertools
import shutil

import pytest

from famstore import Refused
from famstore.checkouts import train
from famstore.execution import Result
from famstore.oversight.actions import dismissing, landing, merging, releasing
from famstore.oversight.actions.outcomes import Preview
from famstore.proposals import logs, reviewing
from support.crashes import BROKE, NEVER_STOPPED, stopped_at
from support.fams import git
from support.obstacles import hook
from support.plans import JOBS, START
from support.review import aboard, approved, commit, configure, gate_of, last_landed, proposed
from support.scale import scaled
from support.stories import stored, trouble, worktree
from support.terminal import at_terminal

FILES = JOBS["files"]


@pytest.fixture
def trees(fam, repo):
    commit(repo, START)
    configure(fam, "sh check.sh")
    return {name: worktree(repo, name) for name in ("ada", "cy")}


def kinds(fam):
    return [row.kind for row in trouble(fam, git=True)]


def asks(fam, actor):
    return [one["payload"] for one in stored(fam, f"{actor}/new") if not one.get("quiet")]


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [("red", "blue", "It conflicts with fam/train in colour."), ("rename", "call", "old is not defined")],
)
def test_what_conflicts_or_breaks_goes_back_to_its_author(
    fam, ada, bo, cy, operator, repo, trees, first, second, told
):
    good, bad = approved(ada, bo, trees["ada"], FILES[first]), approved(cy, bo, trees["cy"], FILES[second])
    landing.run(operator)
    (ask,) = asks(fam, "cy")
    assert (aboard(fam), told in str(ask), asks(fam, "ada")) == ([good.id], True, [])
    assert (kinds(fam), git(repo, "rev-parse", "fam/train")) == (
        ["ready_to_land", "proposal_stalled"],
        train.read(fam).commit,
    )
    git(trees["cy"], "merge", "-q", "-Xours", "fam/train")
    revised = reviewing.revise(cy, bad.id, commit(trees["cy"], JOBS["mends"][second]))
    assert revised.revision.paths == tuple(JOBS["mends"][second])
    reviewing.approve(bo, bad.id, revised.commit)
    landing.run(operator)
    tested = train.read(fam).commit
    landing.land(operator).proceed()
    assert (git(repo, "rev-parse", "HEAD"), kinds(fam)) == (tested, [])


def test_it_trusts_no_result_but_its_own(fam, ada, bo, operator, trees):
    made = approved(ada, bo, trees["ada"], {"calls": "none\n"})
    with logs.changing(bo, made.id) as (_, log):
        log.append(
            logs.event(
                bo,
                "evaluated",
                commit=made.commit,
                commands=("sh check.sh",),
                results=(Result("sh check.sh", 0, False, ""),),
            )
        )
    landing.run(operator)
    assert (aboard(fam), gate_of(fam, made).is_open) == ([], False)


def test_a_red_trunk_is_one_row_blames_nobody_and_a_fix_boards(fam, ada, bo, cy, operator, repo, trees):
    commit(repo, {"calls3": "gone\n"})
    innocent = approved(ada, bo, trees["ada"])
    assert landing.run(operator).data["failed"]
    (row,) = trouble(fam, git=True)
    assert (row.kind, row.why[:28], asks(fam, "ada")) == (
        "proposal_stalled",
        "main itself fails its checks",
        [],
    )
    fix = approved(cy, bo, trees["cy"], {"defs": "old\ngone\n"})
    landing.run(operator)
    assert (set(aboard(fam)), kinds(fam)) == ({fix.id, innocent.id}, ["ready_to_land"])


def test_a_flaky_check_is_run_again_and_named(fam, ada, bo, operator, trees):
    configure(fam, "test -e ~/ran || { touch ~/ran; false; }")
    approved(ada, bo, trees["ada"])
    landing.run(operator)
    assert "may be flaky" in trouble(fam)[0].why


def test_a_check_that_hangs_sends_it_back(fam, ada, bo, operator, trees):
    configure(fam, "test ! -e src || sleep 600", more="[review]\ntimeout = 1")
    approved(ada, bo, trees["ada"])
    landing.run(operator)
    assert (aboard(fam), "timed out" in trouble(fam)[0].why) == ([], True)


@pytest.mark.parametrize("breaks", [False, True])
def test_a_trunk_that_has_moved_is_tested_again_before_anything_lands(
    fam, ada, bo, cy, operator, repo, trees, breaks
):
    call, other = approved(ada, bo, trees["ada"], FILES["call"]), approved(cy, bo, trees["cy"])
    landing.run(operator)
    moved = commit(repo, FILES["rename"] if breaks else {"later": "1"})
    assert "to be checked again" in trouble(fam, git=True)[0].summary
    outcome = landing.land(operator).proceed()
    if breaks:
        assert (isinstance(outcome, Preview), git(repo, "rev-parse", "HEAD")) == (True, moved)
        outcome = outcome.proceed()
    assert (outcome.data["landed"], (repo / "calls2").exists()) == (
        [call.id] * (not breaks) + [other.id],
        not breaks,
    )
    assert git(repo, "merge-base", moved, "HEAD") == moved


@pytest.mark.parametrize("how", ["blocked", "revised", "withdrawn"])
def test_one_that_changes_after_it_boarded_does_not_land(fam, ada, bo, cy, operator, repo, trees, how):
    made = approved(ada, bo, trees["ada"])
    landing.run(operator)
    preview, before = landing.land(operator), git(repo, "rev-parse", "HEAD")
    if how == "blocked":
        reviewing.critique(cy, made.id, "No", "src/paging.py:1", "blocking")
    else:
        reviewing.withdraw(ada, made.id) if how == "withdrawn" else reviewing.revise(
            ada, made.id, commit(trees["ada"], {"b": "1"})
        )
    with pytest.raises(Refused, match="Nothing is on the train"):
        preview.proceed()
    assert git(repo, "rev-parse", "HEAD") == before


def test_a_branch_of_that_name_or_a_hook_that_refuses_everything_holds_it_up_and_says_why(
    fam, ada, bo, operator, repo, trees
):
    approved(ada, bo, trees["ada"])
    git(repo, "branch", "fam/train", own := commit(trees["cy"], {"mine": "1"}))
    with pytest.raises(Refused, match="commits that the train did not make"):
        landing.run(operator)
    assert git(repo, "rev-parse", "fam/train") == own
    git(repo, "branch", "-D", "fam/train")
    hook(repo, "pre-commit", "echo The linter is broken; false")
    assert landing.run(operator).data["failed"]
    assert ("The linter is broken" in trouble(fam)[0].why, asks(fam, "ada")) == (True, [])


@pytest.mark.parametrize("step", ["boarding", "landing"])
def test_a_kill_at_any_step_leaves_a_true_row_and_the_next_try_finishes(
    fam, ada, bo, operator, repo, trees, tmp_path, step
):
    made, start = approved(ada, bo, trees["ada"]), git(repo, "rev-parse", "HEAD")
    if step == "landing":
        landing.run(operator)
    for folder in (fam.root, repo):
        shutil.copytree(folder, f"{folder}.kept", symlinks=True)
    for number in itertools.count(1, scaled(11, 1)):
        end = stopped_at(
            number,
            "kill",
            lambda: landing.run(operator) if step == "boarding" else landing.land(operator).proceed(),
        )
        has_landed = git(repo, "rev-parse", "HEAD") != start
        is_torn = not logs.ledger(fam, made.id).path.read_bytes().endswith(b"\n")
        untorn = [[]] if has_landed else [["ready_to_land"], ["checks_not_run"]]
        assert end != BROKE, number
        assert kinds(fam) in ([["damaged"]] if is_torn else untorn), number
        if is_torn and not has_landed:  # the line could have been a critique, so the operator must pass it
            dismissing.dismiss(operator, trouble(fam)[0].targets).proceed()
        landing.run(operator)
        if not has_landed:
            landing.land(operator).proceed()
        assert (logs.find(fam, made.id).state, last_landed(repo), aboard(fam)) == (
            "merged",
            made.commit,
            [],
        )
        assert kinds(fam) == [], number
        for folder in (fam.root, repo):
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}.kept", folder, symlinks=True)
        git(repo, "status")
        if end == NEVER_STOPPED:
            break
    assert number > 7


@pytest.mark.parametrize("trouble_with_it", ["not approved", "blocked", "withdrawn"])
def test_a_proposal_on_top_of_another_is_shut_and_names_it(fam, ada, bo, operator, repo, trouble_with_it):
    below = proposed(ada, tree := worktree(repo, "ada"), {"a": "1\n"})
    above = approved(ada, bo, tree, {"b": "1\n"})
    if trouble_with_it == "blocked":
        reviewing.critique(bo, below.id, "No", "a:1", "blocking")
    elif trouble_with_it == "withdrawn":
        reviewing.withdraw(ada, below.id)
    (reason,) = gate_of(fam, above).reasons
    assert (above.revision.paths, below.id[:8] in reason, trouble_with_it in reason) == (("b",), True, True)
    with pytest.raises(Refused, match="cannot land"):
        merging.merge(operator, above.id)
    landing.run(operator)
    assert above.id not in aboard(fam)


def test_it_boards_on_the_rewritten_one_with_none_of_the_old(fam, ada, bo, operator, repo):
    below = proposed(ada, tree := worktree(repo, "ada"), {"a": "1\n", "old": "1\n"})
    above = approved(ada, bo, tree, {"b": "1\n"})
    git(tree, "reset", "-q", "--hard", "main")
    reviewing.approve(bo, below.id, reviewing.revise(ada, below.id, commit(tree, {"a": "2\n"})).commit)
    assert len(merging.merge(operator, above.id).proceed().data["merge_commit"]) == 40
    assert (git(repo, "ls-files").split(), (repo / "a").read_text()) == (["README.md", "a", "b"], "2\n")
    assert [one.state for one in logs.every(fam)] == ["merged"] * 2


def test_a_part_of_another_or_one_that_came_later_counts_too(fam, ada, bo, cy, repo):
    half = commit(tree := worktree(repo, "ada"), {"a": "1\n"})
    whole = approved(ada, bo, tree, {"b": "1\n"})
    git(other := worktree(repo, "cy"), "reset", "-q", "--hard", half)
    assert gate_of(fam, approved(cy, bo, other, {"c": "1\n"})).boards_after == (whole.id,)
    late = reviewing.submit(ada, half, "Only half", reviewers="bo")
    reviewing.critique(bo, late.id, "No", "a:1", "blocking")
    assert "which is blocked" in gate_of(fam, whole).reasons[0]


def test_a_merge_tells_the_author_whose_proposal_it_puts_in_conflict(fam, ada, bo, cy, operator, trees):
    configure(fam)
    first, _ = approved(ada, bo, trees["ada"], FILES["red"]), approved(cy, bo, trees["cy"], FILES["blue"])
    merging.merge(operator, first.id).proceed()
    assert (
        "Merge conflict in colour, against main. Mend it" in asks(fam, "cy")[0]["text"],
        kinds(fam),
    ) == (
        True,
        ["proposal_stalled"],
    )


def test_after_three_returns_it_waits_for_the_operator(fam, ada, bo, operator, trees):
    made = proposed(ada, trees["ada"])
    for number in range(4):
        made = reviewing.revise(ada, made.id, commit(trees["ada"], {"try": str(number)}))
        reviewing.critique(bo, made.id, "No", "try:1", "blocking")
    (row,) = trouble(fam)
    assert (len(asks(fam, "ada")), "3 times already" in row.why) == (3, True)
    releasing.release(operator, row.targets)
    assert (len(asks(fam, "ada")), trouble(fam)) == (4, [])


def test_a_fam_named_from_another_project_lands_in_its_own(fam, ada, bo, repo, trees, tmp_path):
    made = approved(ada, bo, trees["ada"])
    git(tmp_path, "init", "-q", other := tmp_path / "other")
    before = commit(other, {"other": "project\n"})
    for step in (["run"], ["land", "--yes"]):
        code, said = at_terminal("--root", fam.root, "train", *step, cwd=other)
        assert code == 0, said
    assert (last_landed(repo), git(other, "rev-list", "--all")) == (made.commit, before)
