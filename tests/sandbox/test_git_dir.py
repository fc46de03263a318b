"""Nothing is lost between an agent's private git dir and its worktree's own."""

import pytest

from famstore import tasks
from famstore.checkouts import set_aside
from famstore.fam.handles import stand_in_operator
from famstore.proposals import logs
from support.fams import git, git_repo
from support.loops import night
from support.project import Project
from support.review import commit
from support.sandbox import run, turn_on

CLASH = "git switch -qc other; echo o > f; git commit -qam O; git switch -q -; echo m > f; git commit -qam M"
COMMITTED = "echo precious > a; git add a; git commit -qm Work"
LEFT = {
    "detached": (f"{COMMITTED}; git switch -q --detach main", ""),
    "packed": (f"{COMMITTED}; git switch -q --detach main; git pack-refs --all", ""),
    "staged": ("echo precious > g; git add g; echo later > g", ""),
    "rebase": (f"{CLASH}; echo precious > g; git rebase --autostash other", "rebase"),
    "merge": (f"{CLASH}; echo precious > g; git merge other", "merge"),
}


def move_on(project):
    tasks.post(stand_in_operator(project.fam), {"text": "Next"})
    with night(project.agent("ada")) as turn:
        assert turn() == ["ada"]


@pytest.fixture
def project(repo):
    commit(repo, {"f": "0\n", "g": "0\n"})
    return Project(repo)


@pytest.mark.parametrize("name", LEFT)
def test_what_a_run_leaves_is_set_aside(project, repo, name):
    script, operation = LEFT[name]
    run(project, f"{script}; true")
    git(project.worktrees["ada"], "status")
    run(project, "true")
    move_on(project)
    (aside,) = set_aside.every(project.fam)
    assert git(repo, "log", aside.ref, "-m", "--root", "--oneline", "-Sprecious")
    assert (aside.under_way, "<<<" in git(repo, "show", f"{aside.files}:f")) == (operation, False)
    assert run(project, "git status -sb").split() == ["##", "agent/ada"]


def test_a_commit_on_its_copy_of_main_stays_when_main_moves(project, repo):
    run(project, f"git switch -q main; {COMMITTED}")
    commit(repo, {"b": "1"})
    assert run(project, "git status -s; git log -1 --format=%s; ls").split()[:3] == ["Work", "README.md", "a"]
    assert git(repo, "show", "agent/ada:a") == "precious"


def test_commits_that_git_will_not_take_stay_for_the_agent_to_mend(project):
    bad = "git config -f .gitmodules submodule.x.url -x; git add .gitmodules; git commit -qm Bad"
    run(project, f"{COMMITTED}; {bad}")
    assert run(project, "git log -2 --format=%s").split() == ["Bad", "Work"]
    move_on(project)
    assert run(project, "git log -2 --format=%s --branches='kept/*'").split() == ["Bad", "Work"]


@pytest.mark.parametrize("by", ["the operator", "the agent"])
def test_a_submodule_that_git_itself_has_filled_works_on_both_sides(project, tmp_path, by):
    inner, tree = git_repo(tmp_path / "inner"), project.worktrees["ada"]
    adding = ("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner), "lib")
    turn_on(read=[str(inner)])
    git(tree, *adding) if by == "the operator" else run(project, " ".join(["git", *adding]))
    run(project, "set -e; touch lib/new; git -C lib add new; git -C lib commit -qm In; git commit -qam Out")
    assert (git(tree / "lib", "log", "-1", "--format=%s"), git(tree, "status", "-s")) == ("In", "")
    move_on(project)
    assert len(set_aside.every(project.fam)) == 1


def test_a_programs_settings_are_read_only_and_the_rest_of_its_folder_is_not(repo):
    commit(repo, {".claude/commands/x.md": "0\n", ".claude/settings.json": "{}"})
    project = Project(repo)
    commit(repo, {".claude/commands/x.md": "1\n"})
    script = "git merge -q main; mv .claude away; echo x > .claude/settings.json; rm .claude/settings.json"
    assert (
        run(project, f"({script}) 2>/dev/null; cat .claude/commands/x.md .claude/settings.json") == "1\n{}\n"
    )


def test_a_commit_that_no_ref_names_can_be_proposed(project):
    run(project, f"{COMMITTED}; c=$(git rev-parse HEAD); git reset -q --hard main; famtui proposal submit $c")
    assert [one.revision.paths for one in logs.every(project.fam)] == [("a",)]
