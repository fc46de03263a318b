"""What git says each agent has changed, and what each says it is doing."""

import pytest

from famstore import Refused
from famstore.fam.repo import ACTOR_FILE
from famstore.team import changes, intent
from support.fams import git
from support.stories import put, trouble, worktree


def commit(top, *names):
    for name in names:
        put(top / name, f"The text of {name}\n")
    git(top, "add", "-A")
    git(top, "commit", "-qm", "Work")


def holders(fam, path, cwd=None):
    return [(one.actor, one.path, *one.how) for one in changes.who_has(fam, path, cwd).holders]


def test_committed_staged_dirty_and_untracked_work_is_found_since_the_merge_base(fam, repo):
    top = worktree(repo, "ada")
    commit(repo, "on-main.py")
    commit(top, "done.py")
    put(top / "README.md", "staged")
    git(top, "add", "README.md")
    put(top / "README.md", "and changed again")
    put(top / "new folder/résumé 1.txt", "")
    [work] = changes.survey(fam)
    assert (work.branch, work.ahead, work.behind) == ("agent/ada", 1, 1)
    assert holders(fam, ".") == [
        ("ada", "done.py", "committed"),
        ("ada", "README.md", "staged", "dirty"),
        ("ada", "new folder/résumé 1.txt", "untracked"),
    ]
    for path in ("new folder", "new folder/re\u0301sume\u0301 1.txt", str(repo / "new folder")):
        assert holders(fam, path) == [("ada", "new folder/résumé 1.txt", "untracked")]
    assert holders(fam, "new") == holders(fam, "on-main.py") == []
    assert holders(fam, "../done.py", top / "new folder") == [("ada", "done.py", "committed")]


def test_a_renamed_file_is_found_by_either_name(fam, repo):
    adas, bos = worktree(repo, "ada"), worktree(repo, "bo")
    git(adas, "mv", "README.md", "lisez moi é.md")
    commit(adas)
    git(bos, "mv", "README.md", "INTRO.md")
    assert holders(fam, "README.md") == [("ada", "lisez moi é.md", "committed"), ("bo", "INTRO.md", "staged")]
    assert [one.renamed_from for one in changes.who_has(fam, "lisez moi é.md").holders] == ["README.md"]


def test_asking_leaves_the_index_alone_and_does_not_mind_its_lock(fam, repo):
    top = worktree(repo, "ada")
    index = repo / ".git/worktrees/wt-ada/index"
    (top / "README.md").touch()
    before = index.stat().st_ino, index.read_bytes()
    assert (holders(fam, "."), (index.stat().st_ino, index.read_bytes())) == ([], before)
    put(index.with_suffix(".lock"), "")
    put(top / "README.md", "changed")
    assert holders(fam, ".") == [("ada", "README.md", "dirty")]


def test_an_agent_that_could_not_be_checked_is_named(fam, repo):
    worktree(repo, "ada")
    worktree(repo, "bo")
    put(repo / ".git/worktrees/wt-bo/index", "rubbish")
    unchecked = changes.who_has(fam, "README.md").unchecked
    assert (sorted(unchecked), unchecked["cy"]) == (["bo", "cy"], "it has no worktree here")
    assert "index" in unchecked["bo"]


def test_a_git_that_hangs_is_given_up_on(fam, repo, tmp_path, monkeypatch):
    worktree(repo, "ada")
    put(tmp_path / "bin/git", "#!/bin/sh\nexec tail -f /dev/null\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setattr(changes, "TIMEOUT", 0.1)
    [work] = changes.survey(fam)
    assert work.changes == ()
    assert work.problem.endswith("did not finish within 0.1 s.")


def test_a_path_outside_the_repo_is_refused(fam, tmp_path):
    with pytest.raises(Refused, match="is outside the repo"):
        changes.who_has(fam, str(tmp_path / "other.py"))


def test_an_intent_is_replaced_limited_and_cleared(fam, ada):
    intent.declare(ada, "Reading")
    intent.declare(ada, " Writing\n")
    with pytest.raises(Refused, match="limit of 500"):
        intent.declare(ada, "x" * 501)
    assert (intent.of(fam, "ada").text, intent.of(fam, "bo")) == ("Writing", None)
    intent.declare(ada, "")
    assert intent.of(fam, "ada") is None


@pytest.mark.parametrize(
    ("file", "reason"), [("acme/.git/worktrees/wt-ada/index", "index file"), ("wt-ada/.git", "gitfile")]
)
def test_a_worktree_in_which_git_fails_is_a_finding_with_gits_reason(fam, repo, file, reason):
    worktree(repo, "ada")
    put(repo / ".git/worktrees/wt-ada" / ACTOR_FILE, "ada\n")
    assert trouble(fam, git=True) == []
    put(repo.parent / file, "Rubbish")
    [found] = trouble(fam, git=True)
    assert (found.kind, found.actor, reason in found.why) == ("worktree_broken", "ada", True)
