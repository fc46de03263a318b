"""Work that reached the trunk without famtui is seen as merged, and other work is not."""

import pytest

from famstore.oversight.actions import merging, snoozing
from famstore.proposals import logs
from support.fams import contents, git
from support.review import approved, commit, gate_of
from support.stories import read_all, trouble, worktree


@pytest.fixture
def made(ada, bo, repo):
    commit(tree := worktree(repo, "ada"), {"README.md": "ada's\n"})
    proposal = approved(ada, bo, tree)
    read_all(ada, bo)
    return proposal


def squash(top, made):
    git(top, "merge", "-q", "--squash", made.commit)
    git(top, "commit", "-qm", "Page the list (#7)")


def rebase(top, made):
    git(top, "cherry-pick", f"{made.revision.base}..{made.commit}")


def kinds(fam):
    return [row.kind for row in trouble(fam, git=True)]


@pytest.mark.parametrize("how", [squash, rebase])
@pytest.mark.parametrize("then", [{"other.py": "1\n"}, {"README.md": "Changed again\n"}])
def test_it_is_merged_though_the_trunk_has_moved_before_and_since(fam, operator, repo, made, how, then):
    commit(repo, {"before.py": "1\n"})
    assert kinds(fam) == ["ready_to_merge"]
    how(repo, made)
    commit(repo, then)
    before = contents(repo.parent)
    assert (kinds(fam), gate_of(fam, made).state, contents(repo.parent)) == ([], "merged", before)
    snoozing.catch_up(operator, fam.clock())
    assert (logs.find(fam, made.id).state, logs.ids(fam, ended=False)) == ("merged", [])


def test_a_fetch_is_enough_and_merging_then_only_records_it(fam, operator, repo, made):
    git(repo.parent, "clone", "-q", repo, forge := repo.with_name("forge"))
    squash(forge, made)
    git(repo, "remote", "add", "-f", "origin", forge)
    git(repo, "branch", "-u", "origin/main")
    head, preview = git(repo, "rev-parse", "HEAD"), merging.merge(operator, made.id)
    assert (kinds(fam), preview.warnings[0][:41]) == ([], "main's upstream already has these changes")
    assert preview.proceed().summary.endswith("Pull to get them.")
    assert (git(repo, "rev-parse", "HEAD"), logs.find(fam, made.id).state) == (head, "merged")


@pytest.mark.parametrize(
    "step",
    [
        ("cherry-pick", "agent/ada^"),
        ("switch", "-q", "--detach", "agent/ada"),
        ("switch", "-qc", "try", "agent/ada"),
        ("merge", "-q", "--squash", "agent/ada"),
    ],
    ids=["half of it", "detached on it", "tried on a branch", "only staged"],
)
def test_it_is_not_merged_by_less(fam, repo, made, step):
    git(repo, *step)
    assert gate_of(fam, made).state == "open"


@pytest.mark.parametrize("how", ["picked", "built on", "tracked"])
def test_trying_it_on_another_branch_never_ends_it(fam, operator, repo, made, how):
    commit(repo, {"later.py": "1\n"})
    git(repo, "switch", "-qc", "try", "agent/ada" if how == "built on" else "main")
    if how == "picked":
        rebase(repo, made)
    elif how == "tracked":
        git(repo, "branch", "-qu", "agent/ada")
    commit(repo, {"more.py": "1\n"})
    snoozing.catch_up(operator, fam.clock())
    assert gate_of(fam, made).state == "open"


def test_a_squash_that_was_reverted_does_not_count(fam, repo, made):
    squash(repo, made)
    git(repo, "revert", "--no-edit", "HEAD")
    commit(repo, {"README.md": "Changed again\n"})
    assert (gate_of(fam, made).state, gate_of(fam, made).reasons) == (
        "open",
        ("Merge conflict in README.md, against main.",),
    )
