"""Founding a fam, and giving each agent a worktree."""

import hashlib
import shutil
import tomllib
from pathlib import Path

import pytest

from support.fams import contents, git, git_repo, write_manifest
from support.project import Project, reported
from support.terminal import Terminal, famtui


def fam_folder(repo):
    first = git(repo, "rev-list", "--max-parents=0", "HEAD")
    return f"fam-{hashlib.sha256(first.encode()).hexdigest()[:12]}"


def toml(path):
    return tomllib.loads(path.read_text())


def test_a_dry_run_shows_the_plan_that_the_first_run_follows_and_a_second_changes_nothing(repo, tmp_path):
    args = ("init", "--agents", "ada:claude:reviewer,codex,bo", "--worktrees")
    before = contents(tmp_path)
    plan = reported(*args, "--dry-run", cwd=repo)
    assert contents(tmp_path) == before
    assert reported(*args, cwd=repo) == plan | {"dry_run": False}

    root, homes = Path(plan["root"]), tmp_path / "acme.agents"
    assert (root.name, root.is_relative_to(Path.home())) == (fam_folder(repo), True)
    assert toml(root / "fam.toml")["roster"] == ["ada", "codex", "bo"]
    assert toml(root / ".famtui/settings.toml")["agents"] == {
        "ada": {"program": "claude", "role": "reviewer", "autonomy": "work"},
        "codex": {"program": "codex", "autonomy": "work"},
        "bo": {"autonomy": "work"},
    }
    assert (root / ".famtui/settings.toml").read_text().startswith("#")
    for name in ("ada", "codex", "bo"):
        assert git(homes / f"wt-{name}", "status", "--porcelain", "--branch") == f"## agent/{name}"
    assert plan["next"][-2:] == [
        "Prove that the checks and each agent can work: famtui doctor --wake",
        "Open the console: famtui",
    ]

    before = contents(tmp_path)
    for place in (repo, homes / "wt-ada"):
        assert "Nothing to change." in famtui(*args, cwd=place).stdout
    assert contents(tmp_path) == before


def test_botfams_fam_is_adopted_where_it_is(repo):
    root = Path.home() / ".botfam" / fam_folder(repo)
    write_manifest(root, ["claude"], repo)
    done = famtui("init", "--agents", "bo", cwd=repo)
    assert done.stdout.startswith(f"Adopted the fam acme at {root}\n")
    lines = (root / "fam.toml").read_text().splitlines()
    assert 'roster = ["claude", "bo"]' in lines
    assert len(lines) == len(toml(root / "fam.toml"))  # botfam reads one key a line


def test_another_copy_of_the_repo_is_outside_until_it_joins_or_separates(project, repo, tmp_path):
    clone, copy = tmp_path / "clone", tmp_path / "copy"
    git(tmp_path, "clone", "-q", repo, clone)
    shutil.copytree(repo, copy)
    for place in (clone, copy):
        assert "belongs to another copy" in reported("init", code=1, cwd=place)["error"]
    assert (
        "not a member" in reported("send", "bo", "Hi", code=1, cwd=copy, env={"COLLAB_ACTOR": "ada"})["error"]
    )
    with Terminal("init", "--join", cwd=clone) as terminal:
        assert terminal.finish() == 0
        assert "Joined the fam acme" in terminal.text
    assert reported("whoami", cwd=clone, env={"COLLAB_ACTOR": "ada"})["root"] == str(project.root)
    reported("init", "--agents", "ada:codex", cwd=clone)
    assert (repo / ".codex/hooks.json").exists()  # in the repo that ada's worktree belongs to

    own = reported("init", "--separate", "spike", "--agents", "ada", "--worktrees", cwd=copy)
    assert own["root"] == f"{project.root}-spike"
    assert reported("whoami", cwd=tmp_path / "copy.agents/wt-ada")["root"] == own["root"]
    assert project.json("ada", "whoami")["root"] == str(project.root)
    crossed = project.json("ada", "send", "ada", "Hi", code=1, env={"COLLAB_ROOT": own["root"]})
    assert f"this repo belongs to the fam at {project.root}" in crossed["error"]


def test_worktrees_and_branches_are_reused_with_their_work(repo, tmp_path):
    by_hand = tmp_path / "elsewhere"
    git(repo, "worktree", "add", "-qb", "agent/ada", by_hand)
    git(by_hand, "commit", "--allow-empty", "-qm", "ada's work")
    (by_hand / "README.md").write_text("unfinished\n")
    project = Project(repo)
    assert project.worktrees["ada"] == by_hand
    assert project.json("ada", "whoami")["actor"] == "ada"
    assert (git(by_hand, "log", "-1", "--format=%s"), git(by_hand, "status", "-s")) == (
        "ada's work",
        " M README.md",
    )

    git(project.worktrees["bo"], "commit", "--allow-empty", "-qm", "bo's work")
    shutil.rmtree(project.worktrees["bo"])
    assert git(Project(repo).worktrees["bo"], "log", "-1", "--format=%s") == "bo's work"

    neighbour = Project(git_repo(tmp_path / "other"))
    assert neighbour.worktrees["bo"] == tmp_path / "other.agents/wt-bo"
    assert neighbour.root != project.root


def test_a_checkout_whose_git_dir_is_elsewhere_stays_the_main_one(repo, tmp_path):
    git(repo, "init", "-q", "--separate-git-dir", tmp_path / "store.git")
    first = Project(repo, "ada")
    assert Project(first.worktrees["ada"], "bo").worktrees["bo"] == tmp_path / "acme.agents/wt-bo"
    assert reported("init", "--worktrees", cwd=repo)["changes"] == []


@pytest.mark.parametrize(
    ("agents", "cause"),
    [
        ("ada,operator", "The name operator is the human's"),
        ("ada,tasks", "'tasks' is reserved"),
        ("ada,Ada", "'Ada' differs from 'ada' only in case."),
        ("../x", "not a valid actor name"),
        ("ada:claud", "Did you mean claude?"),
        ("ada,taken", "wt-taken exists, and is not a worktree of this repo."),
    ],
)
def test_a_bad_roster_is_refused_before_any_change(repo, tmp_path, agents, cause):
    (tmp_path / "acme.agents/wt-taken/notes").mkdir(parents=True)
    before = contents(tmp_path)
    assert cause in reported("init", "--agents", agents, "--worktrees", code=1, cwd=repo)["error"]
    assert contents(tmp_path) == before


def test_init_needs_a_repo_with_a_commit(tmp_path):
    assert "not in a git repo" in reported("init", code=1, cwd=tmp_path)["error"]
    git(tmp_path, "init", "-q")
    assert "no commit yet" in reported("init", code=1, cwd=tmp_path)["error"]


def test_config_opens_the_settings_and_checks_what_was_saved(project):
    def edit(line):
        editor = f"""sh -c 'echo "{line}" > "$0"'"""
        with Terminal("config", cwd=project.repo, env={"EDITOR": editor}, size=(400, 10)) as terminal:
            return terminal.finish(), terminal.text

    assert edit("thresholds.stuck_after = 90") == (
        0,
        f"The settings in {project.root}/.famtui/settings.toml are valid.",
    )
    code, text = edit("thresholds.stuck_aftr = 90")
    assert (code, "Did you mean stuck_after?" in text) == (1, True)
