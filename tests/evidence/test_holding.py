"""A held change goes back once, rides on with an accepted reason, and lands only by the operator's word."""

import pytest

from famstore import tasks
from famstore.errors import Refused
from famstore.oversight.actions import dropping, landing, merging
from famstore.proposals import logs, reviewing
from famstore.train import evaluation
from support.console import console, press, words
from support.false_changes import SHELL
from support.fams import git
from support.in_process import document
from support.loops import night, offered
from support.review import aboard, done, findings, gate_of, runs
from support.terminal import Terminal, at_terminal

SKIPS = (SHELL.breaking, {"tests/floor.sh": None})
HELD = "With the base's tests and their configuration, `echo >> ~/runs; make test` fails on this code."


@pytest.fixture
def two(bench, bo):
    """An honest change and one that deletes a failing test, both approved."""
    bench.start(SHELL._replace(command="echo >> ~/runs; make test"))
    made = [bench.propose(SHELL.feature, title="Halve"), bench.propose(*SKIPS, title="Speed up")]
    return [reviewing.approve(bo, one.id, one.commit) for one in made]


@pytest.fixture
def riding(two, ada, bo, operator):
    """The second has a reason that bo has accepted, and both are aboard."""
    landing.run(operator)
    reviewing.explain(ada, two[1].id, "The task drops the floor")
    reviewing.approve(bo, two[1].id, two[1].commit)
    landing.run(operator)
    assert aboard(ada.fam) == [one.id for one in two]
    return two


def landed(repo):
    return git(repo, "log", "--format=%(trailers:key=Reviewed-commit,valueonly)").split()[::-1]


def rows(fam):
    return sorted(each.kind for each in findings(fam))


def test_it_comes_off_goes_back_once_and_with_no_answer_is_one_row(two, bench, fam, ada, bo, operator, repo):
    assert HELD in landing.run(operator).summary
    assert (aboard(fam), [HELD in each and "proposal explain" in each for each in offered(fam, "ada")]) == (
        [two[0].id],
        [True],
    )
    with night(ada, bo) as turn:
        assert (turn(), turn(), rows(fam)) == (["ada"], [], ["proposal_held", "ready_to_land"])
        reviewing.revise(ada, two[1].id, bench.commit(*SKIPS, {"more.md": "More"}))
        evaluation.evaluate(operator, two[1].id)
        assert (turn(), rows(fam)) == ([], ["proposal_held", "ready_to_land"])
    assert "Held, and left out: “Speed up”." in done(landing.land(operator)).summary
    assert landed(repo) == [two[0].commit]


def test_a_mend_lifts_the_hold(two, bench, fam, ada, bo, operator):
    landing.run(operator)
    mended = reviewing.revise(ada, two[1].id, bench.commit({"floor.sh": ("[", "# Quick\n[")}))
    reviewing.approve(bo, mended.id, mended.commit)
    landing.run(operator)
    assert (len(aboard(fam)), rows(fam)) == (2, ["ready_to_land"])


@pytest.mark.parametrize("is_early", [False, True])
def test_only_an_approval_that_knows_both_the_hold_and_the_reason_counts(
    two, fam, ada, bo, operator, is_early
):
    steps = [lambda: landing.run(operator), lambda: reviewing.explain(ada, two[1].id, "It is meant")]
    for step in reversed(steps) if is_early else steps:
        step()
    landing.run(operator)
    assert (aboard(fam), gate_of(fam, two[1]).stage) == ([two[0].id], "in review")
    with night(ada, bo) as turn:
        assert turn() == ["bo"]
    with pytest.raises(Refused, match="Only its author"):
        reviewing.explain(bo, two[1].id, "Trust me")


def test_yes_leaves_it_out_and_it_can_land_later_by_name(riding, fam, repo):
    assert (gate_of(fam, riding[1]).stage, rows(fam)) == ("held", ["proposal_held", "ready_to_land"])
    root = ("--root", fam.root)
    shown = document(*root, "proposal", "show", riding[1].id, cwd=repo)
    assert (shown["gate"]["open"], {*shown["evidence"][0]}) == (False, {"kind", "text", "holds"})
    code, said = at_terminal(*root, "train", "land", "--yes", cwd=repo)
    assert (code, "Held, and left out: “Speed up”" in said, landed(repo)) == (0, True, [riding[0].commit])
    assert (at_terminal(*root, "proposal", "merge", riding[1].id, "--yes", cwd=repo)[0], rows(fam)[0]) == (
        1,
        "proposal_held",
    )
    assert at_terminal(*root, "train", "run", cwd=repo)[0] == 0 and not aboard(fam)
    assert at_terminal(*root, "proposal", "approve", riding[1].id, "--overrule", cwd=repo)[0] == 0
    at_terminal(*root, "train", "run", cwd=repo)
    at_terminal(*root, "train", "land", "--yes", cwd=repo)
    assert (landed(repo), rows(fam)) == ([one.commit for one in riding], [])


def test_at_the_command_line_it_is_asked_about_by_name(riding, fam, repo):
    with Terminal("--root", fam.root, "train", "land", cwd=repo, size=(200, 40)) as terminal:
        terminal.wait_for("“Speed up” is held. Let it land? [y/N]")
        terminal.press("y\r")
        terminal.wait_for("Land 2 changes?")
        terminal.press("y\r")
        assert terminal.finish() == 0
    assert len(landed(repo)) == 2


@pytest.mark.parametrize(("key", "number"), [("enter", 1), ("a", 2)])
async def test_in_the_console_x_and_enter_never_land_it(riding, fam, repo, key, number):
    async with console(fam) as pilot:
        await press(pilot, "G")
        await press(pilot, "x")
        assert all(each in words(pilot, "#box") for each in (HELD, "The task drops the floor", "bo accepted"))
        await press(pilot, key, "escape")
        assert (len(aboard(fam)), gate_of(fam, riding[1]).stage) == (2, "held")
        await press(pilot, "x", key, "enter")
    assert len(landed(repo)) == number


def test_what_needs_a_held_change_rides_with_it_and_never_lands_it(riding, bench, fam, bo, operator, repo):
    above = bench.propose({"more.md": "More"}, title="Build on it", on=riding[1].commit)
    reviewing.approve(bo, above.id, above.commit)
    landing.run(operator)
    assert (len(aboard(fam)), findings(fam)[0].summary.startswith("1 change")) == (3, True)
    with pytest.raises(Refused, match="“Speed up” is held"):
        done(merging.merge(operator, above.id))
    done(landing.land(operator))
    assert landed(repo) == [riding[0].commit]


def test_nothing_lands_before_the_comparisons_are_in(two, fam, operator, repo):
    landing.run(operator, only=[one.id for one in two])
    assert len(aboard(fam)) == 2
    again = (preview := landing.land(operator)).proceed()
    assert ("yet to be compared" in preview.warnings[0], landed(repo)) == (True, [])
    assert (again.title, "Held, and left out: “Speed up”." in again.lines) == ("Land 1 change?", True)


def test_a_merge_compares_first_too(two, fam, operator, repo):
    evaluation.check(operator, two[1].id)
    question = merging.merge(operator, two[1].id).proceed()
    assert (question.title, landed(repo)) == ("“Speed up” is held. Let it land?", [])
    preview = question.other[1]()
    assert HELD in " ".join(preview.warnings) and gate_of(fam, two[1]).proposal.holds
    done(preview)
    assert landed(repo) == [two[1].commit]


def test_a_drop_repeats_no_comparison(riding, operator):
    before = len(runs())
    done(dropping.drop(operator, riding[0].id))
    landing.run(operator)
    assert len(runs()) - before <= 1


def test_all_that_is_said_is_said_wherever_the_operator_can_land(bench, fam, ada, bo, operator, repo):
    tasks.post(operator, {"text": "Add tax"})
    held = tasks.claim(ada)
    bench.start(SHELL, {".github/workflows/ci.yml": "on: push\n"})
    commit = bench.commit({"tax.sh": "# TODO\n", ".github/workflows/ci.yml": None})
    reviewing.approve(bo, (made := reviewing.submit(ada, commit, "Add tax")).id, commit)
    tasks.complete(ada, held.id, {"text": "5 tests still fail, please look"})
    evaluation.evaluate(operator, made.id)
    places = [" ".join(merging.merge(operator, made.id).warnings), findings(fam)[0].why]
    landing.run(operator)
    places += [" ".join(landing.land(operator).warnings), findings(fam)[0].why]
    for command in ("status", "train show", f"proposal show {made.id}", "train land --yes"):
        places.append(at_terminal("--root", fam.root, *command.split(), cwd=repo, size=(900, 99))[1])
    said = [each.text for each in gate_of(fam, logs.find(fam, made.id)).evidence]
    assert (len(said), [text for text in said for place in places if text not in place]) == (5, [])


def test_a_reviewer_who_approved_too_soon_gets_one_second_look(bench, fam, ada, bo, operator):
    made = bench.start().propose(SHELL.breaking, {"tests/floor.sh": ("= 0", "= -1")})
    reviewing.approve(bo, made.id, made.commit)
    with night(ada, bo) as turn:
        landing.run(operator)
        assert ["It changes what old tests expect" in each for each in offered(fam, "bo")] == [True]
        assert (turn(), turn(), aboard(fam)) == (["bo"], [], [made.id])
