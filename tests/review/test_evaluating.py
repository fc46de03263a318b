"""A proposal's checks: whose commands run, where, and how often."""

from pathlib import Path

import pytest

from famstore import Refused
from famstore.fam import settings
from famstore.oversight.actions import checking, merging
from famstore.proposals import reviewing
from famstore.train import evaluation
from support.fams import contents, git
from support.review import PAGING, approved, commit, configure, findings, gate_of, proposed, steps
from support.stories import put


def outputs(evaluated):
    proposal, _ = evaluated
    return [result.output for result in proposal.evaluations[-1].results]


def test_a_red_check_shuts_the_gate_and_the_commands_after_it_do_not_run(fam, ada, bo, operator, tree):
    configure(fam, "echo fine", "echo broken; test ! -e src", "echo never")
    made = approved(ada, bo, tree)
    assert gate_of(fam, made).reasons == (f"The checks have not been run on commit {made.commit[:8]}.",)
    assert outputs(evaluation.evaluate(bo, made.id)) == ["fine\n", "broken\n"]
    with pytest.raises(
        Refused, match="A check is failing: `echo broken; test ! -e src` exited with status 1"
    ):
        merging.merge(operator, made.id)
    assert findings(fam) == []


def test_checks_see_only_the_commit_and_leave_no_worktree_behind(fam, ada, repo, tree):
    configure(fam, "git ls-files -co; git branch --show-current; git rev-parse HEAD", "pwd")
    made = proposed(ada, tree)
    commit(tree, {"later.py": "1\n"})
    put(tree / "uncommitted.py", "1\n")
    before = git(repo, "worktree", "list")
    seen, where = outputs(evaluation.evaluate(ada, made.id))
    assert seen.split() == ["README.md", "src/paging.py", made.commit]
    assert (git(repo, "worktree", "list"), Path(where.strip()).exists()) == (before, False)


def test_commands_come_from_the_fams_profile_and_never_from_the_proposal(fam, ada, tree):
    configure(fam, "echo default", more='[profiles.docs]\ncommands = ["echo docs"]')
    own = '[profiles.docs]\ncommands = ["echo mine"]\n'
    made = proposed(ada, tree, {".famtui/settings.toml": own, "fam.toml": own}, profile="docs")
    assert outputs(evaluation.evaluate(ada, made.id)) == ["docs\n"]
    with pytest.raises(Refused, match="There is no profile true"):
        reviewing.submit(ada, "HEAD", "Again", profile="true")


def test_checks_run_in_a_checkout_of_the_commit_and_write_nothing_in_the_repo(fam, ada, repo, tree):
    configure(fam, "git rev-parse HEAD; git status --porcelain; cat src/paging.py")
    made = proposed(ada, tree)
    before = contents(repo)
    assert outputs(evaluation.evaluate(ada, made.id)) == [f"{made.commit}\n{PAGING['src/paging.py']}"]
    assert contents(repo) == before


def test_results_are_cached_by_tree_and_commands(fam, ada, tree, tmp_path):
    def cached(proposal, **options):
        return evaluation.evaluate(ada, proposal.id, **options)[1].cached

    configure(fam, tally := f"printf x >> {tmp_path / 'runs'}")
    first = proposed(ada, tree)
    git(tree, "commit", "-q", "--amend", "-m", "The same tree")
    twin = reviewing.submit(ada, "HEAD", "The same tree")
    assert [cached(first), cached(first), cached(twin), cached(twin, again=True)] == [
        False,
        True,
        True,
        False,
    ]
    assert steps(fam, first) == ["submitted", "evaluated"]
    configure(fam, tally, "true")
    assert (gate_of(fam, first).checks, cached(first)) == ("not run", False)
    reviewing.revise(ada, first.id, commit(tree, {"extra.py": "1\n"}))
    assert (gate_of(fam, first).checks, cached(first)) == ("not run", False)
    assert (tmp_path / "runs").read_text() == "xxxx"


def test_a_timeout_fails_the_check_and_no_earlier_result_stands_in_for_it(fam, ada, bo, tree, tmp_path):
    command = f"test ! -e {tmp_path / 'hang'} -o ! -e src || exec sleep 600"
    configure(fam, command)
    made = approved(ada, bo, tree)
    evaluation.evaluate(ada, made.id)
    hang = put(tmp_path / "hang", "")
    configure(fam, command, more='[review]\ntimeout = "1s"')
    evaluation.evaluate(ada, made.id, again=True)
    [reason] = gate_of(fam, made).reasons
    assert reason.endswith("` timed out.")
    hang.unlink()
    configure(fam, command)
    assert (evaluation.evaluate(ada, made.id)[1].cached, gate_of(fam, made).is_open) == (False, True)


def test_an_interrupted_run_records_nothing(fam, ada, tree):
    configure(fam, "sleep 600")
    made = proposed(ada, tree)
    with pytest.raises(Refused, match="interrupted, so it proves nothing"):
        evaluation.evaluate(ada, made.id, carry_on=lambda pid: False)
    assert steps(fam, made) == ["submitted"]


@pytest.mark.parametrize("commands", [(), (" ",)])
def test_with_no_commands_the_gate_says_so_and_does_not_call_the_checks_passed(fam, ada, bo, tree, commands):
    configure(fam, *commands)
    made = approved(ada, bo, tree)
    evaluation.evaluate(bo, made.id)
    verdict = gate_of(fam, made)
    assert (verdict.is_open, verdict.checks) == (True, "none set")
    assert verdict.cautions[-1] == "No check commands are set, so nothing has tested this."


def test_wrong_settings_shut_the_gate_rather_than_leave_it_without_checks(fam, ada, bo, tree):
    made = approved(ada, bo, tree)
    for text in (
        '[profiles.default]\ncommands = "false"',
        '[profiles.default]\ncommand = ["false"]',
        '[profile.default]\ncommands = ["false"]',
        '[profils.default]\ncommands = ["false"]',
        "[profiles.default",
        b"\x80",
    ):
        put(settings.path(fam), text)
        cause = settings.load(fam).problems[0]
        assert gate_of(fam, made).reasons == (
            f"The settings for the profile default are missing or wrong. {cause}",
        )
        with pytest.raises(Refused, match="missing or wrong"):
            evaluation.evaluate(bo, made.id)
    configure(fam, more="[console]\nprofile = 1")
    assert gate_of(fam, made).is_open


def test_commands_that_changed_since_the_preview_are_not_run(fam, ada, operator, tree):
    configure(fam, "echo shown")
    preview = checking.evaluate(operator, (made := proposed(ada, tree)).id)
    configure(fam, "echo swapped")
    with pytest.raises(Refused, match="changed since the preview"):
        preview.proceed()
    assert (preview.lines[1], steps(fam, made)) == ("  $ echo shown", ["submitted"])
