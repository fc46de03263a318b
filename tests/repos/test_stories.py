"""The whole story, from init to a closed session, in each awkward repo."""

import subprocess

import pytest

from famstore import as_agent, open_fam, sessions
from famstore.checks import runner
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.oversight.actions import closing, merging
from famstore.pipeline import change_of
from famstore.proposals import reviewing
from famstore.team import changes
from famstore.train import evaluation
from support.awkward import REPOS
from support.fams import git
from support.in_process import document
from support.project import Project
from support.review import commit, diff_of, last_landed
from support.stories import MINUTES, put, read_all, trouble

CHECK = 'for test in tests/*.sh; do test ! -e "$test" || sh "$test" || exit; done'
TEST = "grep -q good src/app.txt && { test ! -e .gitmodules || test -e lib/inner/README.md; }\n"


def plainly(top, *arguments):
    return git(top, "-c", "log.showSignature=false", "-c", "i18n.logOutputEncoding=UTF-8", *arguments)


def work(top, files, message):
    """As an agent commits: everything that git shows."""
    for name, text in files.items():
        put(top / name, text)
    git(top, "add", "--all")
    git(top, "commit", "-qm", message)


@pytest.mark.parametrize("name", REPOS)
def test_init_work_propose_check_merge_and_close(repo, tmp_path, name):
    commit(repo, {"src/app.txt": "good\n", "tests/app.sh": TEST})
    repo = REPOS[name](repo) or repo
    start, branch = git(repo, "rev-parse", "HEAD"), git(repo, "branch", "--show-current")
    project = Project(repo, "ada:claude,bo:codex,cy:gemini")
    assert document("init", "--worktrees", cwd=repo)["changes"] == []
    path, tree = settings.path(project.fam), project.worktrees["ada"]
    put(path, path.read_text().replace("# commands = []", f"commands = ['{CHECK}']"))
    ada, bo, cy = (as_agent(open_fam(cwd=top)) for top in project.worktrees.values())
    operator = stand_in_operator(open_fam(cwd=repo))
    for top in project.worktrees.values():
        assert (git(top, "rev-parse", "HEAD"), git(top, "status", "--porcelain", "-uall")) == (start, "")

    work(tree, {"src/app.txt": "bad\n"}, "feat: break it")
    [own, *_] = changes.survey(operator.fam)
    assert (own.branch, own.ahead, own.paths, own.problem) == ("agent/ada", 1, {"src/app.txt"}, "")
    made = reviewing.submit(ada, "HEAD", "Page the list", reviewers="bo")
    assert change_of(bo.fam, evaluation.evaluate(bo, made.id)[0]).checks == "failing"
    work(tree, {"src/app.txt": "good, and paged\n", "src/né.txt": "1\n"}, "fix: mend it")
    made = reviewing.revise(ada, made.id, "HEAD")
    assert made.revision.paths == ("src/app.txt", "src/né.txt")
    assert diff_of(bo.fam, made)["src/né.txt"][1:] == ["1 +1"]
    assert change_of(bo.fam, evaluation.evaluate(bo, made.id)[0]).checks == "passed"
    reviewing.approve(bo, made.id, made.commit)

    put(repo / "src/mine.txt", "1\n")
    git(repo, "add", "src/mine.txt")
    git(repo, "commit", "-q", "--no-verify", "-m", "chore: move the trunk")
    put(repo / "README.md", "Half a thought\n")
    merged = merging.merge(operator, made.id).proceed().data["merge_commit"]
    assert (git(repo, "rev-parse", f"refs/heads/{branch}"), last_landed(repo)) == (merged, made.commit)
    assert (repo / "src/app.txt").read_text() == "good, and paged\n"

    sessions.start(ada, "auth", "ada,bo", f"Tokens?  \nSee {tree}/src/app.txt \n\t\n```\ncode \n```")
    sessions.append(bo, "auth", "CLOSEOUT: tokens")
    said = closing.close(operator, ["auth"]).proceed().summary
    assert f"in commit {git(repo, 'rev-parse', 'HEAD')[:8]} on {branch}." in said
    assert "See ./src/app.txt\n" in (repo / MINUTES).read_text()

    assert git(repo, "status", "--porcelain", "-uall") == " M README.md"
    history = plainly(repo, "log", "--patch", "--no-ext-diff", f"{start}..")
    assert (str(tmp_path) in history, history.count("Linted: yes")) == (False, 2 * ("ignored_folder" in name))
    assert set(plainly(repo, "log", "--format=%ae", f"{start}..").split()) == {
        git(repo, "config", "user.email")
    }
    assert set(plainly(repo, "log", "--format=%G?", f"{start}..").split()) == {
        "G" if "signed" in name else "N"
    }
    read_all(ada, bo, cy)
    assert trouble(operator.fam, git=True) == []
    assert subprocess.run(["git", "fsck", "--no-dangling"], cwd=repo, capture_output=True).returncode == 0


def test_an_agent_that_shares_the_checkout_is_reviewed_from_the_trunk_whatever_its_name(fam, ada, bo, repo):
    git(repo, "switch", "-qc", "develop")
    base = commit(repo, {"old.py": "1\n"})
    git(repo, "switch", "-qc", "paging")
    commit(repo, {"one.py": "1\n"})
    made = reviewing.submit(ada, commit(repo, {"two.py": "1\n"}), "Page it")
    assert (made.revision.base, made.revision.paths) == (base, ("one.py", "two.py"))
    assert change_of(fam, made).state == "open"


@pytest.mark.parametrize("name", ["wt-bo", "try"])
def test_a_worktree_inside_an_agents_own_is_that_agents(repo, name):
    project = Project(repo)
    tree = project.worktrees["ada"]
    git(tree, "worktree", "add", "-q", "-b", "side", inner := tree / ".claude/worktrees" / name)
    assert document("whoami", cwd=inner)["actor"] == "ada"
    assert [(w.actor, w.worktree, w.changes) for w in changes.survey(project.fam)] == [
        (actor, str(top), ()) for actor, top in project.worktrees.items()
    ]
    sessions.start(project.agent("ada"), "auth", "ada", "Alone")
    closing.close(stand_in_operator(open_fam(cwd=inner)), ["auth"]).proceed()
    assert [(top / MINUTES).exists() for top in (repo, tree, inner)] == [True, False, False]


def test_a_repo_whose_owner_git_refuses_gives_gits_reason_everywhere(repo, monkeypatch):
    project = Project(repo)
    made = reviewing.submit(project.agent("ada"), commit(project.worktrees["ada"], {"a": "1"}), "Add a")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert "dubious ownership" in document("init", code=1, cwd=repo)["error"]
    [row] = [row for row in document("status", cwd=repo)["findings"] if row["kind"] == "worktree_broken"]
    assert "dubious ownership" in row["why"]
    assert (
        "dubious ownership"
        in project.json("ada", "check", "add", "It works", "--run", "true", code=1)["error"]
    )
    assert "dubious ownership" in change_of(project.fam, made).cautions[-1]
    assert "dubious ownership" in runner.run_checks(project.agent("bo"), made.commit, ["true"], None).cause


def test_that_is_a_row_in_a_fam_with_no_worktrees_too(fam, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    [row] = trouble(fam, git=True)
    assert (row.kind, "dubious ownership" in row.why) == ("worktree_broken", True)
