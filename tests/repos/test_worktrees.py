"""Worktrees and clean checkouts get what they need, and `init` makes all of them or none."""

import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from famstore import Refused
from famstore.checks import claims
from famstore.fam import settings
from famstore.team import founding
from famtui.setup.registration import initialise
from support.awkward import add_submodule
from support.crashes import BROKE, NEVER_STOPPED, REFUSED, stopped_at
from support.fams import contents, git, git_repo
from support.in_process import document
from support.loops import is_running, wait_until
from support.obstacles import hook
from support.project import Project
from support.review import commit
from support.scale import scaled
from support.stories import put
from support.terminal import EXECUTABLE, at_terminal

INIT = ("init", "--agents", "ada:claude,bo:codex", "--worktrees")


def set_up_with(project, command):
    path = settings.path(project.fam)
    put(path, path.read_text().replace('# setup = ""', f"setup = '{command}'"))


def checked(project, command):
    claim = project.json("ada", "check", "add", "It works", "--run", command)
    return claims.run(project.agent("bo"), claim["id"]).runs[-1].result


def everything(folder):
    """Git may keep the empty folders of a branch that it has deleted."""
    return {name: data for name, data in contents(folder).items() if data is not None or "/.git/" not in name}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ignored_files_that_worktreeinclude_names_are_copied(repo, encoding):
    commit(repo, {".gitignore": ".env*\nconf/\n"})
    put(
        repo / ".worktreeinclude",
        ".env*\r\n# Not this one\r\n!.env.prod\r\nconf/\r\nnotes.txt".encode(encoding),
    )
    for name in (".env", ".env.prod", "conf/deep/my key", "notes.txt"):
        put(repo / name, "Secret").chmod(0o600)
    project = Project(repo)
    tree = project.worktrees["ada"]
    assert git(tree, "ls-files", "--others").splitlines() == [".env", "conf/deep/my key"]
    assert (tree / ".env").stat().st_mode & 0o777 == 0o600
    put(tree / ".env", "ada's own")
    assert (document("init", cwd=repo)["changes"], checked(project, "cat .env").output) == ([], "Secret")


def test_the_set_up_command_runs_once_in_each_worktree_and_before_each_check(repo):
    project = Project(repo)
    set_up_with(project, "echo installed >> modules")
    for _ in range(2):
        document("init", "--agents", "cy", "--worktrees", cwd=repo)
    tops = [repo.with_name("acme.agents") / f"wt-{name}" for name in ("ada", "bo", "cy")]
    assert [(top / "modules").read_text() for top in tops] == ["installed\n"] * 3
    assert (checked(project, "cat modules").output, (repo / "modules").exists()) == ("installed\n", False)


def test_a_set_up_that_fails_is_named_and_leaves_no_worktree(repo, tmp_path):
    project = Project(repo)
    set_up_with(project, "echo No network; exit 3")
    before = everything(tmp_path)
    error = document("init", "--agents", "cy", "--worktrees", code=1, cwd=repo)["error"]
    assert ("setup command exited with status 3:\nNo network" in error, everything(tmp_path)) == (
        True,
        before,
    )
    with pytest.raises(Refused, match="No network"):
        checked(project, "true")
    assert [claim.state for claim in claims.every(project.fam)] == ["unchecked"]
    assert "but for what the set-up command did in wt-ada" in error


def test_submodules_are_filled_with_their_upstream_out_of_reach_and_checks_see_unpushed_commits(repo):
    add_submodule(repo)
    (upstream := repo.with_name("upstream-lib")).rename(repo.with_name("unreachable"))
    project = Project(repo)
    lib = project.worktrees["ada"] / "lib"
    assert git(lib, "remote", "get-url", "origin") == str(upstream)
    commit(lib, {"new.txt": "Unpushed"})
    git(lib.parent, "commit", "-qam", "Move the submodule")
    assert checked(project, "cat lib/new.txt").output == "Unpushed"


def failing_hook(repo):
    hook(repo, "post-checkout", 'case $PWD in *bo) echo "No tool here"; exit 1;; esac')
    return "The post-checkout hook failed in bo's worktree: No tool here"


def filter_with_no_key(repo):
    git(repo, "config", "filter.crypt.clean", "cat")
    git(repo, "config", "filter.crypt.smudge", 'test -e "$(git rev-parse --git-dir)/key" && cat')
    git(repo, "config", "filter.crypt.required", "true")
    commit(repo, {".gitattributes": "secret filter=crypt\n", "secret": "1\n"})
    return "needs that filter to work in a new checkout"


def file_where_the_fam_goes(repo):
    put(Path.home() / ".local", "")
    return ".local"


@pytest.mark.parametrize("obstacle", [failing_hook, filter_with_no_key, file_where_the_fam_goes])
def test_an_init_that_fails_names_the_cause_and_leaves_nothing(repo, tmp_path, obstacle):
    cause, before = obstacle(repo), everything(tmp_path)
    assert cause in document(*INIT, code=1, cwd=repo)["error"]
    assert everything(tmp_path) == before


@pytest.mark.parametrize("how", ["kill", "full disk"])
def test_init_stopped_at_any_step_is_whole_or_absent_and_the_next_makes_it_whole(tmp_path, monkeypatch, how):
    def init():
        initialise(lambda: founding.plan([founding.parse_recruit("ada:codex")]), with_worktrees=True)

    config = (Path.home() / ".gitconfig").read_text()
    for step in itertools.count(1, scaled(7, 1)):
        put((world := tmp_path / "world") / "home/.gitconfig", config)
        monkeypatch.setenv("HOME", str(world / "home"))
        commit(repo := git_repo(world / "acme"), {".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
        put(repo / ".env", "Secret")
        monkeypatch.chdir(repo)
        before, end = everything(world), stopped_at(step, how, init)
        assert end != BROKE, f"step {step} gave an error that is not a refusal"
        assert end != REFUSED or everything(world) == before, step
        if not (repo / ".git/famtui-root").exists():
            init()
        plan = initialise(lambda: founding.plan([]), with_worktrees=True, dry_run=True)
        tree = world / "acme.agents/wt-ada"
        assert (plan.steps, settings.load(plan.founding.fam).agent("ada").autonomy) == ([], "work"), step
        assert ((tree / ".env").read_text(), git(tree, "status", "-s"), git(repo, "status", "-s")) == (
            "Secret",
            "",
            "",
        )
        os.chdir(tmp_path)
        shutil.rmtree(world)
        if end == NEVER_STOPPED:
            break
    assert step > 20


def test_a_worktree_whose_git_was_killed_half_way_is_finished(repo):
    git(
        repo,
        "config",
        "filter.slow.smudge",
        'test -e "$HOME/go" && cat || { touch "$HOME/began"; sleep 600; }',
    )
    commit(repo, {".gitattributes": "z filter=slow\n", "z": "Last\n"})
    with subprocess.Popen([EXECUTABLE, *INIT], cwd=repo) as init:
        wait_until((Path.home() / "began").exists)
        [child] = psutil.Process(init.pid).children()
        init.kill()
        os.killpg(child.pid, signal.SIGKILL)
    put(Path.home() / "go", "")
    tree = Project(repo, INIT[2]).worktrees["ada"]
    assert ((tree / "z").read_text(), git(tree, "status", "-s")) == ("Last\n", "")
    assert " locked" not in git(repo, "worktree", "list")


def test_init_where_the_fam_cannot_be_seen_leaves_the_pointer(repo, tmp_path):
    project = Project(repo)
    (Path.home() / ".local").rename(tmp_path / "on-the-host")
    before = contents(tmp_path)
    for options, home in itertools.product(
        [(), ("--separate", "mine")], [Path.home(), tmp_path / "on-the-host"]
    ):
        error = document(*INIT, *options, code=1, cwd=repo, env={"HOME": home})["error"]
        assert f"{project.root}, which can't be seen from here" in error
    assert "not a terminal" in document("init", "--afresh", code=1, cwd=repo)["error"]
    assert contents(tmp_path) == before
    assert at_terminal("init", "--afresh", cwd=repo)[0] == 0
    shutil.rmtree(project.root)  # one that was plainly deleted needs no flag
    assert Project(repo).root == project.root


def test_what_a_killed_check_left_is_cleared_by_the_next(repo, tmp_path):
    project, env = Project(repo), {"TMPDIR": str(tmp_path / "tmp")}
    (tmp_path / "tmp").mkdir()
    put(settings.path(project.fam), "review.parallel = 2\n")
    pid, worktrees = Path.home() / "pid", git(repo, "worktree", "list")
    slow = project.json("ada", "check", "add", "Slow", "--run", f"echo $$ > {pid}; exec sleep 600")["id"]
    quick = project.json("ada", "check", "add", "Quick", "--run", "true")["id"]
    command = [EXECUTABLE, "check", "run", slow]
    with subprocess.Popen(
        command, cwd=project.worktrees["bo"], env=os.environ | env, stdin=subprocess.DEVNULL
    ) as run:
        try:
            wait_until(lambda: pid.exists() and pid.read_text())
            project.json("bo", "check", "run", quick, env=env)
            assert is_running(int(pid.read_text()))  # one that is going is left alone
        finally:
            run.kill()
    project.json("bo", "check", "run", quick, env=env)
    assert (is_running(int(pid.read_text())), os.listdir(tmp_path / "tmp")) == (False, [])
    assert git(repo, "worktree", "list") == worktrees
