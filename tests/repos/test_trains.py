"""A night's work in each awkward repo, and a landing on a disk that is full."""

import resource
import subprocess
from pathlib import Path

import pytest

from famstore import Refused, as_agent, open_fam, tasks
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.oversight.actions import dropping, landing
from famstore.proposals import reviewing
from support.awkward import REPOS
from support.fams import git
from support.loops import night
from support.project import Project
from support.review import aboard, approved, commit, done
from support.stories import put, worktree

CHECK = "grep -q good src/app.txt && { test ! -e .gitmodules || test -e lib/inner/README.md; }"


@pytest.mark.parametrize("name", REPOS)
def test_three_tasks_board_one_is_left_out_and_two_land(repo, name):
    commit(repo, {"src/app.txt": "good\n"})
    repo = REPOS[name](repo) or repo
    start, project = git(repo, "rev-parse", "HEAD"), Project(repo, "ada,bo")
    put(settings.path(project.fam), f"profiles.default.commands = ['{CHECK}']\n")
    ada, bo = (as_agent(open_fam(cwd=top)) for top in project.worktrees.values())
    operator, tree = stand_in_operator(open_fam(cwd=repo)), project.worktrees["ada"]
    with night(ada) as turn:
        for word in ("one", "two", "three"):
            task = tasks.post(operator, {"text": word})
            turn()
            assert git(tree, "status", "--porcelain", "-uall") == ""
            tasks.claim(ada, task.id)
            head = commit(tree, {f"src/{word}.txt": f"{word}\n"}, f"feat: add {word}")
            made = reviewing.submit(ada, head, word, reviewers="bo")
            put(tree / "src/app.txt", "left behind\n")
            reviewing.approve(bo, made.id, made.commit)
            landing.run(operator)
    done(dropping.drop(operator, aboard(operator.fam)[1]))
    done(landing.land(operator))

    plain = ("-c", "log.showSignature=false", "-c", "i18n.logOutputEncoding=UTF-8")
    signature, email = "G" if "signed" in name else "N", git(repo, "config", "user.email")
    assert git(repo, *plain, "log", "--format=%s %G? %ce", f"{start}..").splitlines() == [
        f"feat: add {word} {signature} {email}" for word in ("three", "one")
    ]
    assert {path.name: path.read_text() for path in (repo / "src").iterdir()} == {
        "app.txt": "good\n",
        "one.txt": "one\n",
        "three.txt": "three\n",
    }
    assert git(repo, "status", "--porcelain", "-uall") == ""
    assert subprocess.run(["git", "fsck", "--no-dangling"], cwd=repo, capture_output=True).returncode == 0


@pytest.fixture
def before(ada, bo, operator, repo):
    """The operator's files, with a train ready that rewrites, deletes and adds."""
    commit(repo, found := {"a": "old\n", "gone": "old\n", "z": "old\n"})
    git(tree := worktree(repo, "ada"), "rm", "-q", "gone")
    approved(ada, bo, tree, {"a": "new\n", "new/file": "new\n", "z": "new\n" * 100_000})
    landing.run(operator)
    return found


def files_in(repo):
    names = git(repo, "ls-files", "-co", "--deduplicate").split()
    return {name: (repo / name).read_text() for name in names if name != "README.md"}


def lands_whole(operator, repo):
    done(landing.land(operator))
    return (files_in(repo), git(repo, "status", "-s")) == (
        {"a": "new\n", "new/file": "new\n", "z": "new\n" * 100_000},
        "",
    )


def test_a_disk_that_cannot_take_the_files_is_named_before_any_is_touched(operator, repo, before):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, usual[1]))
    try:
        with pytest.raises(Refused, match=r"The disk that holds .* can't take the files"):
            done(landing.land(operator))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (files_in(repo), lands_whole(operator, repo)) == (before, True)


@pytest.mark.parametrize("stays_full", [False, True])
def test_one_that_fills_midway_is_named_and_landing_again_finishes(operator, repo, before, stays_full):
    """A filter stands in for the disk. It fails once git has begun to write in place."""
    full = Path.home() / "full"
    is_due = f"test -e {full} || {{ grep -qs new a && test ! -e z && test ! -e {full}.once; }}"
    fails = f"touch {full}.once {full if stays_full else ''}; echo No space left on device >&2; exit 1"
    put(repo / ".git/info/attributes", "z filter=disk\n")
    for key, value in {
        "smudge": f"if {is_due}; then {fails}; fi; cat",
        "clean": "cat",
        "required": "true",
    }.items():
        git(repo, "config", f"filter.disk.{key}", value)
    with pytest.raises(Refused, match="The disk that holds"):
        done(landing.land(operator))
    assert stays_full or files_in(repo) == before
    full.unlink(missing_ok=True)
    assert lands_whole(operator, repo)
