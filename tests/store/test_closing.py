import pytest

from famstore import Refused, sessions
from famstore.fam.handles import stand_in_operator
from famstore.fam.roots import open_fam
from famstore.oversight.actions import archiving, closing
from famstore.oversight.actions.undo import undo
from famstore.sessions.session import load
from support.fams import contents, git
from support.obstacles import failing_hook, merge_under_way, no_identity
from support.stories import MINUTES, finished_session, put, repo_state


@pytest.fixture
def home(ada, bo, repo):
    """A finished session's folder, while the operator has staged, dirty and untracked work."""
    put(repo / "staged.txt", "staged")
    git(repo, "add", "staged.txt")
    put(repo / "README.md", "dirty")
    put(repo / "untracked.txt", "untracked")
    return finished_session(ada, bo)


def test_closing_commits_the_minutes_alone_and_archives(fam, home, repo, operator):
    work, log = git(repo, "status", "--porcelain"), (home / "session.jsonl").read_bytes()
    closing.close(operator, ["auth"]).proceed()
    assert git(repo, "log", "--format=%s") == "Add the minutes of session auth\nStart"
    assert git(repo, "show", "--name-only", "--format=") == MINUTES
    assert git(repo, "show", f"HEAD:{MINUTES}") + "\n" == (home / "minutes.md").read_text()
    assert git(repo, "status", "--porcelain") == work
    assert (load(fam, "auth").state, (home / "session.jsonl").read_bytes()) == ("archived", log)


def test_where_git_ignores_case_the_minutes_go_in_the_folder_as_the_repo_spells_it(home, repo, operator):
    git(repo, "add", put(repo / "Doc/guide.md", "A guide"))
    git(repo, "commit", "-qm", "Add a guide")
    git(repo, "config", "core.ignoreCase", "true")
    closing.close(operator, ["auth"]).proceed()
    assert git(repo, "show", "--name-only", "--format=") == "Doc/collab/sessions/auth/session.md"


def test_a_preview_changes_nothing(fam, home, repo, operator):
    before = contents(fam.root), repo_state(repo)
    assert closing.close(operator, ["auth"]).title == "Close auth?"
    assert (contents(fam.root), repo_state(repo)) == before


def test_a_session_nobody_answered_can_be_closed(fam, ada, operator):
    sessions.start(ada, "auth", opening="Anyone?")
    preview = closing.close(operator, ["auth"])
    assert preview.warnings == ("Nobody wrote a closeout.", "bo and cy never wrote.")
    preview.proceed()
    assert load(fam, "auth").state == "archived"


def test_an_entry_after_the_preview_asks_again(home, repo, bo, operator):
    preview = closing.close(operator, ["auth"])
    sessions.append(bo, "auth", "Wait for me")
    again = preview.proceed()
    assert again.warnings[0] == "A new entry arrived since the preview. This one includes it."
    assert git(repo, "rev-list", "--count", "HEAD") == "1"
    again.proceed()
    assert git(repo, "show", f"HEAD:{MINUTES}").endswith("Wait for me")


def test_promoting_twice_makes_one_commit_and_archiving_then_needs_no_question(fam, home, repo, operator):
    for _ in range(2):
        closing.promote(operator, ["auth"]).proceed()
    assert (git(repo, "rev-list", "--count", "HEAD"), load(fam, "auth").state) == ("2", "promoted")
    assert archiving.archive(operator, ["auth"]).summary == "Archived auth."


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        (failing_hook, "second line"),
        (no_identity, "Please tell me who you are"),
        (merge_under_way, "A merge is under way"),
        (lambda repo: git(repo, "checkout", "-q", "--detach"), "detached HEAD"),
        (lambda repo: put(repo / ".git/index.lock", ""), "index.lock"),
        (lambda repo: put(repo / MINUTES, "My own notes"), "would overwrite what git does not track"),
    ],
)
def test_a_commit_that_fails_says_why_and_changes_nothing(fam, home, repo, operator, obstacle, reason):
    obstacle(repo)
    before = contents(fam.root), repo_state(repo)
    with pytest.raises(Refused, match=reason):
        closing.close(operator, ["auth"]).proceed()
    assert (contents(fam.root), repo_state(repo)) == before


def test_a_store_that_cannot_be_written_refuses_before_the_commit(fam, home, repo, operator):
    fam.staging.rmdir()
    fam.staging.touch()
    before = repo_state(repo)
    with pytest.raises(Refused, match="Can't write in"):
        closing.close(operator, ["auth"]).proceed()
    assert repo_state(repo) == before


def test_minutes_never_go_into_an_agents_worktree(fam, home, repo, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "wt-ada")
    closing.close(stand_in_operator(open_fam(fam.root, cwd=tmp_path / "wt-ada")), ["auth"]).proceed()
    assert [(top / MINUTES).exists() for top in (repo, tmp_path / "wt-ada")] == [True, False]


def test_undoing_a_close_reopens_the_session_and_keeps_the_commit(fam, home, repo, operator):
    closing.close(operator, ["auth"]).proceed()
    commit = git(repo, "rev-parse", "HEAD")
    assert undo(operator).summary.endswith(f"The session is open again; commit {commit[:8]} stays.")
    assert (load(fam, "auth").state, git(repo, "rev-parse", "HEAD")) == ("promoted", commit)


def test_closing_an_archived_session_only_promotes_it(home, repo, operator):
    put(home / "ARCHIVED", "by hand")
    assert not closing.close(operator, ["auth"]).proceed().undoable
    assert ((repo / MINUTES).exists(), (home / "ARCHIVED").read_text()) == (True, "by hand")


def test_undo_steps_back_through_a_reopen_and_an_archive(fam, home, operator):
    archiving.archive(operator, ["auth"]).proceed()
    archiving.reopen(operator, ["auth"])
    undo(operator)
    assert load(fam, "auth").state == "archived"
    undo(operator)
    assert load(fam, "auth").state == "ready_to_close"
