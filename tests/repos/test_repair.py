"""`famtui repair`, and that it is what famtui advises."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.awkward import add_submodule, bare_layout
from support.fams import contents, git, git_repo
from support.in_process import document
from support.project import Project, reported
from support.review import commit
from support.stories import put
from support.terminal import EXECUTABLE


@pytest.fixture
def project(tmp_path):
    """ada has committed, staged and untracked work."""
    add_submodule(repo := git_repo(tmp_path / "code/acme"))
    made = Project(repo, "ada:claude,bo:codex")
    commit(tree := made.worktrees["ada"], {"done.txt": "Committed"})
    put(tree / "staged.txt", "Staged")
    git(tree, "add", "staged.txt")
    put(tree / "draft.txt", "Untracked")
    return made


def assert_whole(repo, tree, work="A  staged.txt\n?? draft.txt"):
    assert document("repair", cwd=repo)["changes"] == []
    assert (document("whoami", cwd=tree)["actor"], git(tree, "status", "--porcelain")) == ("ada", work)
    assert ((tree / "done.txt").exists(), (tree / "lib/README.md").exists()) == (True, True)
    checkup = document("doctor", cwd=repo)
    assert (checkup["ok"], checkup["agents"][0]["worktree"]) == (True, str(tree))


@pytest.mark.parametrize(
    ("moves", "repo", "tree"),
    [
        ({"code/acme": "code/shop"}, "code/shop", "code/acme.agents/wt-ada"),
        ({"code": "src"}, "src/acme", "src/acme.agents/wt-ada"),
        (
            {"code/acme": "code/shop", "code/acme.agents": "code/shop.agents"},
            "code/shop",
            "code/shop.agents/wt-ada",
        ),
        ({"code/acme": "home/acme"}, "home/acme", "code/acme.agents/wt-ada"),
        ({"code/acme.agents/wt-ada": "code/adas"}, "code/acme", "code/adas"),
    ],
)
def test_whatever_was_moved_is_tied_together_again(project, tmp_path, moves, repo, tree):
    for old, new in moves.items():
        (tmp_path / old).rename(tmp_path / new)
    repo, tree, before = tmp_path / repo, tmp_path / tree, contents(tmp_path)
    for command in (("doctor",), ("init", "--worktrees"), ("--root", project.root, "doctor")):
        assert "`famtui repair`" in str(document(*command, code=1, cwd=repo))
    assert "`famtui repair`" in str(document("--root", project.root, "doctor", code=1))
    assert (document("repair", "--dry-run", cwd=repo)["changes"] != [], contents(tmp_path)) == (True, before)
    document("repair", cwd=repo)
    assert_whole(repo, tree)


def test_it_can_be_run_from_a_stranded_worktree_but_not_by_its_agent(project):
    repo, tree = project.repo.rename(project.repo.with_name("shop")), project.worktrees["ada"]
    assert "`famtui repair`" in document("status", code=1, cwd=tree)["error"]
    assert "human operator" in reported("repair", code=1, cwd=tree, env={"GEMINI_CLI": 1})["error"]
    reported("repair", cwd=tree)
    assert_whole(repo, tree)


def test_a_submodule_that_git_itself_filled_is_linked_again(project):
    shutil.rmtree((tree := project.worktrees["ada"]) / "lib")
    git(tree, "-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init")
    document("repair", cwd=(repo := project.repo.rename(project.repo.with_name("shop"))))
    assert_whole(repo, tree)


def test_a_worktree_that_went_far_is_named(project, tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    tree = project.worktrees["ada"].rename(tmp_path / "far/away/ada")
    assert "is not a worktree" in document("repair", tree.parent, code=1, cwd=project.repo)["error"]
    document("repair", tree, cwd=project.repo)
    assert_whole(project.repo, tree)


@pytest.mark.parametrize("pruned", [False, True])
def test_a_deleted_worktree_comes_back_with_all_that_git_still_has(project, pruned):
    shutil.rmtree(tree := project.worktrees["ada"])
    if pruned:
        git(project.repo, "worktree", "prune")
    assert "`famtui repair`" in str(document("doctor", code=1, cwd=project.repo))
    document("repair", cwd=project.repo)
    assert_whole(project.repo, tree, "" if pruned else "A  staged.txt")
    assert (tree / ".mcp.json").exists()


def test_a_moved_worktree_that_git_has_forgotten_keeps_its_files(project, tmp_path):
    (tmp_path / "code").rename(tmp_path / "src")
    git(repo := tmp_path / "src/acme", "worktree", "prune")
    document("repair", cwd=repo)
    assert_whole(repo, tmp_path / "src/acme.agents/wt-ada", "?? draft.txt\n?? staged.txt")


def test_a_copy_takes_nothing_from_the_original(project, tmp_path):
    shutil.copytree(project.repo, copy := project.repo.with_name("copy"), symlinks=True)
    before = contents(tmp_path)
    assert "a separate copy" in document("repair", code=1, cwd=copy)["error"]
    assert contents(tmp_path) == before


def test_another_clone_may_have_taken_the_old_name(project):
    git(
        project.repo.parent, "clone", "-q", repo := project.repo.rename(project.repo.with_name("old")), "acme"
    )
    assert "`famtui repair`" in document("status", code=1, cwd=repo)["error"]
    document("repair", cwd=repo)
    assert_whole(repo, project.worktrees["ada"])


def test_the_fams_own_folder_may_have_moved(project):
    root = project.root.rename(Path.home() / "fam")
    assert "--root DIR repair" in document("repair", code=1, cwd=project.repo)["error"]
    document("--root", root, "repair", cwd=project.repo)
    assert_whole(project.repo, project.worktrees["ada"])


def test_a_bare_repo_with_its_worktrees_is_renamed(repo, tmp_path):
    Project(bare_layout(repo))
    main = (tmp_path / "project").rename(tmp_path / "shop") / "develop"
    document("repair", cwd=main)
    assert document("whoami", cwd=tmp_path / "shop/develop.agents/wt-bo")["actor"] == "bo"
    assert (git(main, "branch", "--show-current"), document("doctor", cwd=main)["ok"]) == ("develop", True)


def test_a_damaged_index_is_made_again_and_no_file_is_touched(project):
    put((tree := project.worktrees["ada"]) / "done.txt", "Hours of work")
    index = put(project.repo / ".git/worktrees/wt-ada/index", "junk")
    assert "Remove that checkout's index file" in str(document("repair", code=1, cwd=project.repo))
    index.unlink()
    document("repair", cwd=project.repo)
    assert_whole(project.repo, tree, " M done.txt\n?? draft.txt\n?? staged.txt")


def test_one_that_went_far_can_take_its_place_back(project, tmp_path):
    (far := tmp_path / "far/far/away").mkdir(parents=True)
    tree = project.worktrees["ada"].rename(far / "ada")
    assert "famtui repair PATH" in str(document("repair", cwd=project.repo))
    assert "has taken the place of" in document("repair", tree, code=1, cwd=project.repo)["error"]
    shutil.rmtree(project.worktrees["ada"])
    document("repair", tree, cwd=project.repo)
    assert_whole(project.repo, tree)


def test_a_folder_where_a_worktree_of_the_operators_was_is_left_alone(project, tmp_path):
    git(project.repo, "worktree", "add", "-q", old := tmp_path / "hotfix")
    shutil.rmtree(old)
    put(old / "notes.txt", "Unrelated")
    assert (document("repair", cwd=project.repo)["changes"], list(contents(old))) == ([], ["notes.txt"])


def test_a_project_that_a_container_shows_at_another_path_has_not_moved(project, tmp_path):
    (tmp_path / "work space").mkdir()
    mounts = ("--bind", project.repo, tmp_path / "work space", "--tmpfs", tmp_path / "code")
    inside = ["bwrap", "--dev-bind", "/", "/", *mounts, "--chdir", tmp_path / "work space"]
    if not shutil.which("bwrap") or subprocess.run([*inside, "true"]).returncode:
        pytest.skip("bubblewrap can't start here")
    before = contents(tmp_path)
    ended = subprocess.run([*inside, EXECUTABLE, "repair"], capture_output=True, text=True)
    assert (ended.returncode, "The project has not moved" in ended.stderr, contents(tmp_path)) == (
        1,
        True,
        before,
    )
