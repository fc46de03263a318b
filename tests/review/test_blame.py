"""Whoever runs the checks, a failing change is told from a failing base, and from checks that could not run."""

import pytest

from famstore import Refused
from famstore.checkouts import train
from famstore.checks import claims
from famstore.checks.runner import Base, Verdict, run_checks
from famstore.oversight.actions import landing, merging
from famstore.pipeline import Stage
from famstore.proposals import logs
from famstore.train import evaluation
from support.fams import contents, git
from support.project import Project
from support.review import PAGING, approved, commit, configure, gate_of
from support.stories import put, repo_state, stored, trouble

# The settings, and what names the cause. Each strikes only once ~/broken is there, or the trunk has `red`.
CAUSES = {
    "a red trunk": (["test ! -e red"], "", "itself fails its checks"),
    "a service that is down": (["test ! -e ~/broken"], "", "itself fails its checks"),
    "a hang": (["test ! -e ~/broken || exec sleep 600"], '[review]\ntimeout = "1s"', "timed out"),
    "a missing tool": (["test ! -e ~/broken || no-such-tool"], "", "can't run, even without this change"),
    "a broken set-up": (
        ["true"],
        '[worktrees]\nsetup = "test ! -e ~/broken"',
        "[worktrees] setup command exited",
    ),
}


def asks(fam):
    return [one["payload"]["text"] for one in stored(fam, "ada/new") if one["payload"].get("asks")]


def break_it(repo, tmp_path):
    put(tmp_path / "home/broken", "")
    commit(repo, {"red": "1\n"})


@pytest.mark.parametrize("caller", ["evaluate", "merge", "train"])
@pytest.mark.parametrize("cause", CAUSES)
def test_nobody_is_blamed_and_the_cause_is_named(fam, ada, bo, operator, repo, tree, tmp_path, cause, caller):
    commands, more, named = CAUSES[cause]
    configure(fam, *commands, more=more)
    if caller == "evaluate":
        break_it(repo, tmp_path)
        git(tree, "merge", "-q", "main")
    made = approved(ada, bo, tree)
    if caller == "evaluate":
        said = evaluation.evaluate(bo, made.id)[1].cause
        assert [(row.kind, said in row.why) for row in trouble(fam, git=True)] == [("checks_not_run", True)]
    elif caller == "merge":
        evaluation.evaluate(bo, made.id)
        break_it(repo, tmp_path)
        before = repo_state(repo)
        with pytest.raises(Refused, match="ada is not to blame") as refusal:
            merging.merge(operator, made.id).proceed()
        assert repo_state(repo) == before
        said = str(refusal.value)
        assert not gate_of(fam, made).is_open
    else:
        break_it(repo, tmp_path)
        landing.run(operator)
        assert [row.title for row in trouble(fam, git=True)] == ["Train held up"]
        said = train.read(fam).problem
    assert named in said
    assert (asks(fam), gate_of(fam, made).fault, logs.find(fam, made.id).returns) == ([], None, 0)


def test_once_the_cause_has_gone_the_checks_are_run_and_not_remembered(fam, ada, bo, tree, tmp_path):
    configure(fam, "test ! -e ~/broken")
    made, broken = approved(ada, bo, tree), put(tmp_path / "home/broken", "")
    assert evaluation.evaluate(bo, made.id)[1].verdict is Verdict.BASE_FAILS
    broken.unlink()
    assert evaluation.evaluate(bo, made.id)[1].verdict is Verdict.PASSED
    assert gate_of(fam, made).stage is Stage.CAN_MERGE


def test_a_cause_is_no_longer_named_once_the_settings_are_mended(fam, ada, bo, tree):
    configure(fam, "true", more='[worktrees]\nsetup = "false"')
    evaluation.evaluate(bo, approved(ada, bo, tree).id)
    configure(fam, "true")
    (row,) = trouble(fam, git=True)
    assert (row.kind, "setup" in row.why) == ("checks_not_run", False)


def test_a_base_that_fails_a_later_command_is_no_excuse(fam, ada, bo, tree):
    configure(fam, "test ! -e src", "false")
    assert evaluation.evaluate(bo, approved(ada, bo, tree).id)[1].verdict is Verdict.FAILED


def test_nor_is_a_base_that_failed_earlier(fam, ada, bo, tree, tmp_path):
    configure(fam, "~/tool")
    made = approved(ada, bo, tree)
    assert evaluation.evaluate(bo, made.id)[1].verdict is Verdict.COULD_NOT_RUN
    put(tmp_path / "home/tool", "#!/bin/sh\ntest ! -e src\n").chmod(0o755)
    assert evaluation.evaluate(bo, made.id)[1].verdict is Verdict.FAILED


@pytest.mark.parametrize(
    ("command", "setup"), [("true", "test ! -e src"), ("test ! -e src || no-such-tool", "true")]
)
def test_a_change_that_breaks_the_set_up_or_a_tool_is_at_fault(fam, ada, bo, tree, command, setup):
    configure(fam, command, more=f'[worktrees]\nsetup = "{setup}"')
    made = approved(ada, bo, tree)
    assert evaluation.evaluate(bo, made.id)[1].verdict is Verdict.FAILED
    assert (len(asks(fam)), gate_of(fam, made).stage) == (1, Stage.SENT_BACK)


def test_a_flaky_check_blames_nobody_and_is_named(fam, ada, bo, tree):
    configure(fam, "test -e ~/ran || { touch ~/ran; false; }")
    made = approved(ada, bo, tree)
    evaluation.evaluate(bo, made.id)
    change = gate_of(fam, made)
    assert (change.stage, "may be flaky" in change.cautions[-1], asks(fam)) == (Stage.CAN_MERGE, True, [])


def test_a_claim_is_not_failed_by_a_broken_set_up(fam, ada, bo):
    configure(fam, more='[worktrees]\nsetup = "echo No network; false"')
    claim = claims.add(ada, "It works", "true")
    with pytest.raises(Refused, match=r"(?s)setup command exited with status 1.*No network"):
        claims.run(bo, claim.id)
    assert claims.find(fam, claim.id).state == claims.UNCHECKED


def test_the_operator_never_gets_an_agents_result_from_the_cache(ada, bo, operator, repo, tree, monkeypatch):
    base, made = Base(git(repo, "rev-parse", "HEAD"), "main"), commit(tree, PAGING)
    commands = ['test ! -e src -o -n "$LENIENT"']
    with monkeypatch.context() as patched:
        patched.setenv("LENIENT", "1")
        assert run_checks(ada, made, commands, base).verdict is Verdict.PASSED
    found = [run_checks(each, made, commands, base) for each in (bo, operator, operator)]
    assert [(each.verdict, each.cached) for each in found] == [
        (Verdict.PASSED, True),
        (Verdict.FAILED, False),
        (Verdict.FAILED, True),
    ]


def test_a_red_trunk_is_run_once_however_many_changes_wait(fam, ada, bo, operator, repo, tree, tmp_path):
    configure(fam, "git log -1 --format=%s >> ~/runs; false")
    for name in "abc":
        git(tree, "reset", "-q", "--hard", "main")
        approved(ada, bo, tree, {name: "1\n"})
    landing.run(operator)
    assert ((tmp_path / "home/runs").read_text().count("Start"), len(train.read(fam).held_up)) == (2, 3)


def test_what_a_check_does_to_git_stays_in_its_checkout(fam, ada, bo, repo, tree):
    git(repo, "tag", "v1")
    configure(
        fam, "git describe --tags && git config user.name Other && git tag -d v1 && git branch -f main HEAD"
    )
    made = approved(ada, bo, tree)
    before = contents(repo)
    assert evaluation.evaluate(bo, made.id)[1].results[0].output.startswith("v1-1-g")
    assert contents(repo) == before


def test_the_command_says_that_nobody_is_blamed(repo):
    configure((project := Project(repo)).fam, "true", more='[worktrees]\nsetup = "echo No network; exit 7"')
    commit(project.worktrees["ada"], PAGING)
    name = project.json("ada", "proposal", "submit")["id"]
    shown = project.json("bo", "proposal", "evaluate", name, code=1)
    assert (shown["outcome"], shown["gate"]["checks"], shown["stage"]) == (
        "could not run",
        "not run",
        "in review",
    )
    assert "setup command exited with status 7" in shown["cause"]
    assert "No network" in project.run("bo", "proposal", "show", name).stdout
