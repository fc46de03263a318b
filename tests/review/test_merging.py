"""The merge takes exactly the approved commit, or leaves the repo as it was."""

import pytest

from famstore import Refused
from famstore.checkouts import hooks
from famstore.fam import repo as repos
from famstore.fam.handles import Fam, stand_in_agent
from famstore.oversight.actions import merging
from famstore.proposals import logs, reviewing
from famstore.train import evaluation
from support.fams import contents, git
from support.obstacles import hook
from support.review import approved, commit, configure, gate_of, last_landed, news, steps
from support.stories import put, repo_state, trouble


def refused_and_unchanged(operator, proposal, repo, cause):
    before = repo_state(repo)
    with pytest.raises(Refused, match=cause):
        merging.merge(operator, proposal.id).proceed()
    assert (repo_state(repo), (repo / ".git/MERGE_HEAD").exists()) == (before, False)
    assert gate_of(operator.fam, proposal).is_open


def test_what_the_author_committed_after_the_approval_is_not_merged(fam, ada, bo, operator, repo, tree):
    start, made = git(repo, "rev-parse", "HEAD"), approved(ada, bo, tree)
    commit(tree, {"unreviewed.py": "1\n"})
    report = merging.merge(operator, made.id).proceed()
    assert git(repo, "log", "-1", "--format=%H %P").split() == [report.data["merge_commit"], start]
    assert (
        git(repo, "log", "-1", "--format=%B")
        == f"Work\n\nAgent: ada\nReviewed-by: bo\nReviewed-commit: {made.commit}\n"
    )
    assert git(repo, "ls-files").split() == ["README.md", "src/paging.py"]
    with pytest.raises(Refused, match="It is merged"):
        merging.merge(operator, made.id)


def test_the_commit_outlives_its_branch_and_garbage_collection(ada, bo, operator, repo, tree):
    made = approved(ada, bo, tree)
    git(repo, "worktree", "remove", tree)
    git(repo, "branch", "-D", "agent/ada")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")
    merging.merge(operator, made.id).proceed()
    assert last_landed(repo) == made.commit


def test_a_commit_from_a_shared_clone_is_checked_and_merged_after_the_clone_is_gone(fam, bo, operator, repo):
    git(repo, "clone", "-q", "--shared", repo, clone := repo.with_name("wt-ada"))
    ada = stand_in_agent(Fam(fam.root, clock=fam.clock, checkout=repos.checkout_at(clone)), "ada")
    configure(fam, "test -e src/paging.py")
    made = approved(ada, bo, clone)
    clone.rename(repo.with_name("gone"))
    evaluation.evaluate(bo, made.id)
    merging.merge(operator, made.id).proceed()
    assert last_landed(repo) == made.commit


def test_a_conflict_shuts_the_gate_until_the_author_mends_it(fam, ada, bo, operator, repo, tree):
    made = approved(ada, bo, tree, {"README.md": "ada's\n", "new.py": "1\n"})
    commit(repo, {"README.md": "mine\n"})
    before = contents(repo)
    assert gate_of(fam, made).reasons == ("Merge conflict in README.md, against main.",)
    with pytest.raises(Refused, match="Merge conflict in README"):
        merging.merge(operator, made.id)
    assert contents(repo) == before
    git(tree, "merge", "-q", "--no-edit", "-Xours", "main")
    reviewing.approve(bo, made.id, reviewing.revise(ada, made.id, "agent/ada").commit)
    merging.merge(operator, made.id).proceed()
    assert (repo / "README.md").read_text() == "ada's\n"


@pytest.mark.parametrize("change", ["edited", "staged", "deleted"])
def test_only_uncommitted_changes_to_the_merged_files_stop_the_merge(ada, bo, operator, repo, tree, change):
    elsewhere = approved(ada, bo, tree)
    (repo / "README.md").unlink() if change == "deleted" else put(repo / "README.md", "half a thought\n")
    git(repo, "add", "--", *["README.md"] * (change == "staged"))
    work = git(repo, "status", "--porcelain")
    merging.merge(operator, elsewhere.id).proceed()
    assert (last_landed(repo), git(repo, "status", "--porcelain")) == (elsewhere.commit, work)
    same = approved(ada, bo, tree, {"README.md": "ada's\n"})
    refused_and_unchanged(operator, same, repo, "uncommitted changes that would be overwritten: README.md")


def test_two_changes_that_break_together_do_not_both_land(fam, ada, bo, operator, repo, tree):
    configure(fam, "! { test -e a.py && test -e src/paging.py && echo They clash; }")
    made = approved(ada, bo, tree)
    evaluation.evaluate(bo, made.id)
    commit(repo, {"a.py": "1\n"})
    preview, before = merging.merge(operator, made.id), repo_state(repo)
    assert "The result is checked first:" in preview.lines
    with pytest.raises(Refused, match=r"(?s)fail on the merged result.*They clash"):
        preview.proceed()
    evaluation.evaluate(bo, made.id)  # the commit's own cached pass doesn't reopen the gate
    assert (repo_state(repo), "tried it on top of main" in news(fam, "ada")[-1]) == (before, True)
    [row] = [row for row in trouble(fam, git=True) if row.kind == "proposal_stalled"]
    assert row.why.startswith("A check is failing once it is merged into main")
    git(repo, "mv", "a.py", "b.py")
    git(repo, "commit", "-qm", "Rename")
    merging.merge(operator, made.id).proceed()
    assert last_landed(repo) == made.commit


def test_a_branch_that_moves_while_the_checks_run_is_left_where_it_is(fam, ada, bo, operator, repo, tree):
    made = approved(ada, bo, tree)
    commit(repo, {"a.py": "1\n"})
    configure(fam, f"test ! -e a.py || git -C {repo} commit -q --allow-empty -m Meanwhile")
    evaluation.evaluate(bo, made.id)
    with pytest.raises(Refused, match="since the preview"):
        merging.merge(operator, made.id).proceed()
    assert git(repo, "log", "-1", "--format=%s") == "Meanwhile"


@pytest.mark.parametrize("ignored", ["", "*.py\n"], ids=["untracked", "ignored"])
def test_a_file_of_the_operators_that_git_does_not_track_is_not_overwritten(
    ada, bo, operator, repo, tree, ignored
):
    made = approved(ada, bo, tree)
    put(repo / ".git/info/exclude", ignored)
    put(repo / "src/paging.py", "mine\n")
    refused_and_unchanged(operator, made, repo, "overwrite what git does not track: src/paging.py")


@pytest.mark.parametrize(
    ("name", "script"),
    [("pre-merge-commit", ""), ("commit-msg", ""), ("pre-merge-commit", "echo tidied >> src/paging.py")],
)
def test_a_failing_hook_leaves_the_repo_as_it_was(ada, bo, operator, repo, tree, name, script):
    made = approved(ada, bo, tree)
    hook(repo, name, f"{script}\necho Lint failed; exit 1")
    refused_and_unchanged(operator, made, repo, "Lint failed")


def test_a_hook_that_hangs_leaves_the_repo_as_it_was(ada, bo, operator, repo, tree, monkeypatch):
    made = approved(ada, bo, tree)
    hook(repo, "pre-merge-commit", "exec sleep 600")
    monkeypatch.setattr(hooks, "TIMEOUT", 1)
    refused_and_unchanged(operator, made, repo, "did not finish")


def test_a_merge_is_recorded_though_its_last_hook_fails(fam, ada, bo, operator, repo, tree):
    made = approved(ada, bo, tree)
    hook(repo, "post-merge", "kill $$")
    merging.merge(operator, made.id).proceed()
    assert (last_landed(repo), logs.find(fam, made.id).state) == (made.commit, "merged")


def test_a_critique_or_a_revision_after_the_preview_stops_the_merge(fam, ada, bo, operator, repo, tree):
    made = approved(ada, bo, tree)
    preview, before = merging.merge(operator, made.id), repo_state(repo)
    reviewing.critique(bo, made.id, "Wait", "src/paging.py:1", "blocking")
    with pytest.raises(Refused, match="blocking critique"):
        preview.proceed()
    reviewing.revise(ada, made.id, second := commit(tree, {"extra.py": "1\n"}))
    reviewing.approve(bo, made.id, second)
    with pytest.raises(Refused, match="since the preview"):
        preview.proceed()
    assert (repo_state(repo), steps(fam, made)[-1]) == (before, "approved")


def test_on_another_branch_it_brings_only_what_the_reviewers_saw(fam, ada, bo, operator, repo, tree):
    configure(fam, "true", more='[review]\nsensitive = ["*.sql"]')
    git(repo, "branch", "release")
    git(tree, "merge", "-q", commit(repo, {"drop.sql": "1\n"}))
    made = approved(ada, bo, tree)
    evaluation.evaluate(bo, made.id)
    git(repo, "switch", "-q", "release")
    commit(repo, {"fix.py": "1\n"})
    preview = merging.merge(operator, made.id)
    assert preview.warnings == ("No test came with it.",)
    preview.proceed()
    assert git(repo, "ls-files").split() == ["README.md", "fix.py", "src/paging.py"]


def test_a_commit_that_was_merged_by_hand_is_only_recorded(fam, ada, bo, operator, repo, tree):
    made = approved(ada, bo, tree)
    git(repo, "merge", "-q", made.commit)
    preview = merging.merge(operator, made.id)
    assert preview.warnings[-1] == "main already has this commit, so this only records the change as merged."
    preview.proceed()
    assert (git(repo, "rev-parse", "HEAD"), logs.find(fam, made.id).state) == (made.commit, "merged")
