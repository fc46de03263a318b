"""A loop sets its agent's worktree to the work in hand. What was there is set aside, and nothing is lost."""

import subprocess
from pathlib import Path

import pytest

from famstore import tasks
from famstore.checkouts import set_aside
from famstore.execution import always
from famstore.fam import registry
from famstore.loops.assignments import Assignment
from famstore.loops.placing import Worktree
from famstore.oversight.actions import dismissing, landing, proposing, releasing, undo
from famstore.pipeline import Pipeline, Stage
from famstore.proposals import logs, reviewing
from support.awkward import add_submodule
from support.console import console, press, words
from support.fams import git
from support.loops import night, offered, tell
from support.review import aboard, approved, commit, configure, done, from_the_train, proposed, runs
from support.stories import put, stored, trouble, worktree


@pytest.fixture
def tree(repo):
    return worktree(repo, "ada")


def post(operator, text, **terms):
    operator.fam.clock.advance(1)
    return tasks.post(operator, {"text": text}, **terms)


def state(tree):
    """Its files, and whether git is at rest there."""
    names = git(tree, "ls-files", "-zco", "--exclude-standard", "--deduplicate").split("\0")
    assert not {"rebase-merge", "MERGE_HEAD"} & {
        p.name for p in Path(git(tree, "rev-parse", "--absolute-git-dir")).iterdir()
    }
    return {name: (tree / name).read_text() for name in names if (tree / name).is_file()}


def merged_with_more(tree):
    git(
        tree,
        "merge",
        "-q",
        "--no-ff",
        "--no-commit",
        git(tree, "commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "x"),
    )
    git(tree, "update-ref", "refs/famtui/proposed/other/commit", "MERGE_HEAD")
    commit(tree, {"mine": "1\n"})
    return {"mine": "1\n"}


def half_done(operation):
    def leave(tree):
        commit(tree, {"mine": "committed\n"})
        git(tree, "switch", "-qc", "side", "HEAD~")
        commit(tree, {"mine": "other\n"})
        git(tree, "switch", "-q", "agent/ada")
        assert subprocess.run(["git", operation, "side"], cwd=tree, capture_output=True).returncode
        return {"mine": "committed\n"}

    return leave


def written(files, *then):
    def leave(tree):
        for name, text in files.items():
            put(tree / name, text)
        for command in then:
            git(tree, *command.split())
        return files

    return leave


LEFT = {
    "a commit": written({"mine": "1\n"}, "add mine", "commit -qm Half"),
    "new files": written({"mine": "1\n", "deep/er/caf é": "2\n"}),
    "an edit": written({"README.md": "edited\n"}),
    "a staged file": written({"mine": "1\n"}, "add mine"),
    "an edit that git is told to overlook": written(
        {"README.md": "1\n"}, "update-index --assume-unchanged README.md"
    ),
    "a commit on a detached head": written(
        {"mine": "1\n"}, "switch -q --detach", "add mine", "commit -qm Half"
    ),
    "a repo of its own": written({"web/app.js": "1\n", "web/.gitignore": "made\n"}, "init -q web"),
    "a rebase": half_done("rebase"),
    "a merge": half_done("merge"),
    "lines that only a merge commit has": merged_with_more,
}


@pytest.mark.parametrize("what", LEFT)
def test_unfinished_work_is_set_aside_and_comes_back_with_its_task(fam, ada, bo, operator, repo, tree, what):
    first, clean, other = post(operator, "first", suggested_owner="ada"), state(tree), worktree(repo, "bo")
    with night(ada) as turn:
        turn()
        tasks.claim(ada, first.id)
        left = LEFT[what](tree)
        tasks.abandon(ada, first.id, "Too hard")
        post(operator, "second", suggested_owner="ada", priority=1)
        assert (turn(), state(tree), git(tree, "branch", "--show-current")) == (["ada"], clean, "agent/ada")
        assert [row.kind for row in trouble(fam, git=True) if row.kind == "unproposed_work"] == []
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")
    tasks.claim(ada)
    with night(bo) as turn:
        assert (turn(), state(other), set_aside.every(fam)) == (["bo"], clean | left, [])


def test_whoever_takes_it_next_gets_what_is_still_in_the_first_ones_worktree(
    fam, ada, bo, operator, repo, tree
):
    task, other = post(operator, "first"), worktree(repo, "bo")
    with night(ada) as turn:
        turn()
    held = tasks.claim(ada, task.id)
    put(tree / "mine", "1\n")
    done(releasing.release(operator, [held]))
    with night(bo) as turn:
        assert (turn(), (other / "mine").exists(), (tree / "mine").exists()) == (["bo"], True, False)


async def test_work_for_no_task_is_a_row_and_can_be_proposed(fam, ada, bo, operator, repo, tree):
    commit(tree, {"by hand": "1\n"}, "Begin it")
    put(tree / "draft", "2\n")
    post(operator, "first")
    with night(ada) as turn:
        turn()
    (row,) = (row for row in trouble(fam, git=True) if row.kind == "unproposed_work")
    assert (row.summary, (tree / "draft").exists()) == ("1 commit and 1 uncommitted file: draft", False)
    dismissing.dismiss(operator, row.targets)
    assert (git(repo, "show", f"{row.targets[0].ref}:draft"), set_aside.every(fam)) == ("2", [])
    undo.undo(operator)
    tasks.claim(ada, ttl=3600)
    async with console(fam) as pilot:
        assert "by hand" in words(pilot, "#detail")
        assert row.targets[0].ref in "".join(words(pilot, "#detail").split())
        await press(pilot, "P", "enter")
    (made,) = logs.every(fam)
    assert (made.author, made.summary, made.revision.paths, made.tasks) == (
        "ada",
        "Begin it",
        ("by hand", "draft"),
        (),
    )
    assert set_aside.every(fam) == []


def test_a_stray_file_keeps_nobody_on_the_last_commit_and_is_a_row_once_that_can_land(
    fam, ada, bo, operator, tree
):
    first, _ = post(operator, "first"), post(operator, "second")
    with night(ada) as turn:
        turn()
        tasks.claim(ada, first.id)
        made = proposed(ada, tree)
        put(tree / "test.log", "ok\n")
        tasks.complete(ada, first.id)
        assert (turn(), list(state(tree))) == (["ada"], ["README.md"])
    tasks.claim(ada, ttl=3600)
    assert "Set aside" not in [row.title for row in trouble(fam, git=True)]
    reviewing.approve(bo, made.id, made.commit)
    assert "Set aside" in [row.title for row in trouble(fam, git=True)]
    done(proposing.propose(operator, "ada"))
    assert logs.every(fam)[-1].revision.paths == ("test.log",)


def test_ignored_files_stay_and_one_in_the_way_is_kept_too(fam, ada, operator, repo, tree):
    put(repo / ".git/info/exclude", "*.local\n")
    for name in ("cache.local", "config.local"):
        put(tree / name, "mine\n")
    commit(repo, {"config.local": "tracked\n"})
    with night(ada) as turn:
        for expected in ("tracked\n", "mine\n"):
            task = post(operator, "next")
            turn()
            assert [(tree / name).read_text() for name in ("cache.local", "config.local")] == [
                "mine\n",
                expected,
            ]
            tasks.complete(ada, tasks.claim(ada, task.id).id)
            git(repo, "reset", "-q", "--hard", git(repo, "rev-list", "--max-parents=0", "HEAD"))


def test_work_in_a_submodule_comes_back_too(fam, ada, operator, repo):
    add_submodule(repo)
    tree, first = worktree(repo, "ada"), post(operator, "first")
    with night(ada) as turn:
        turn()
        tasks.claim(ada, first.id)
        put(tree / "lib/draft", "1\n")
        tasks.abandon(ada, first.id, "Later")
        second = post(operator, "second", priority=1)
        assert (turn(), (tree / "lib/draft").exists(), (tree / "lib/README.md").exists()) == (
            ["ada"],
            False,
            True,
        )
        tasks.complete(ada, tasks.claim(ada, second.id).id)
        assert (turn(), (tree / "lib/draft").read_text()) == (["ada"], "1\n")


def test_a_review_runs_in_a_checkout_of_the_change_and_the_worktree_is_put_back(fam, ada, cy, repo, tree):
    made = proposed(cy, worktree(repo, "cy"), reviewers="ada")
    head, _ = commit(tree, {"mine": "1\n"}), put(tree / "draft", "2\n")
    before = state(tree)
    with night(ada, command="git rev-parse HEAD >> ~/runs; git status -s >> ~/runs") as turn:
        turn()
    assert (runs(), state(tree), git(tree, "rev-parse", "HEAD", "agent/ada").split()) == (
        [made.commit],
        before,
        [head] * 2,
    )
    assert set_aside.every(fam) == []


def test_mail_alone_leaves_the_worktree_as_it_is(fam, ada, bo, repo, tree):
    put(tree / "draft", "1\n")
    commit(repo, {"later": "1\n"})
    tell(bo, "ada", "How is it going?")
    with night(ada) as turn:
        assert (turn(), sorted(state(tree))) == (["ada"], ["README.md", "draft"])


@pytest.mark.parametrize(
    ("changed", "again"),
    [
        ("package-lock.json", 1),
        ("api/requirements-dev.txt", 1),
        ("install.sh", 1),
        ("deps.list", 1),
        ("a.py", 0),
    ],
)
def test_the_set_up_runs_again_when_what_it_installs_from_has_changed(
    fam, ada, operator, repo, changed, again
):
    commit(repo, {"install.sh": (script := "echo >> ~/runs; touch made-by-it; : deps.list\n")})
    configure(fam, more='[worktrees]\nsetup = "sh install.sh"')
    worktree(repo, "ada")
    with night(ada) as turn:
        for files in ({"first": "1\n"}, {changed: f"{script}\n"}):
            commit(repo, files)
            task = post(operator, "next")
            turn()
            tasks.complete(ada, tasks.claim(ada, task.id).id)
    assert (len(runs()), trouble(fam, git=True), set_aside.every(fam)) == (1 + again, [], [])


@pytest.mark.parametrize("lease", ["held", "swept"])
def test_a_task_whose_change_is_aboard_is_done(fam, ada, bo, operator, tree, lease):
    first = post(operator, "first")
    second = post(operator, "second", after=first.id)
    tasks.claim(ada, first.id, ttl=30)
    approved(ada, bo, tree)
    if lease == "swept":
        tasks.sweep(bo)
    landing.run(operator)
    assert (Pipeline(fam).task(tasks.find(fam, first.id)).stage, tasks.claim(bo).id) == (
        Stage.ON_THE_TRAIN,
        second.id,
    )
    assert tasks.complete(ada, first.id, {"text": "Late"}).result == {"text": "Late"}


def test_an_author_whose_proposal_waits_for_the_operator_goes_on_working(fam, ada, operator, tree):
    first, second = post(operator, "first"), post(operator, "second")
    with night(ada) as turn:
        turn()
        tasks.claim(ada, first.id)
        proposed(ada, tree, reviewers="operator")
        assert (turn(), second.id[:8] in stored(fam, "ada/cur")[-1]["payload"]["text"]) == (["ada"], True)
    assert (list(state(tree)), aboard(fam), tasks.find(fam, first.id).status) == (["README.md"], [], "done")


def test_a_task_stays_with_its_holder_through_a_wait_for_quota(fam, ada, bo, operator, clock):
    task = post(operator, "long", suggested_owner="ada")
    with night(ada, bo, command='echo "usage limit reached"; false') as turn:
        turn(only_offer=True)
        tasks.claim(ada, task.id, ttl=60)
        assert turn() == ["ada"]
        clock.advance(200)
        assert (turn(), offered(fam, "bo"), tasks.find(fam, task.id).owner) == ([], [], "ada")


@pytest.mark.parametrize("is_a_repo", [False, True])
@pytest.mark.parametrize("trunk_has_one", [False, True])
def test_files_that_only_unfinished_work_ignores_go_and_come_back_with_it(
    fam, ada, operator, repo, tree, is_a_repo, trunk_has_one
):
    left = {"web/.gitignore": ".env\nmodules/\n", "web/.env": "made up\n", "web/modules/x/a.js": "1\n"}
    first, theirs = post(operator, "first"), {"web/.env": "theirs\n"} if trunk_has_one else {}
    with night(ada) as turn:
        turn()
        tasks.claim(ada, first.id)
        written(left, *["init -q web"] * is_a_repo)(tree)
        tasks.abandon(ada, first.id, "Later")
        commit(repo, theirs | {"later": "1\n"})
        second = post(operator, "second", priority=1)
        turn()
        assert (git(tree, "status", "-s", "--ignored"), state(tree)) == ("", state(repo))
        tasks.complete(ada, tasks.claim(ada, second.id).id)
        turn()
    assert {name: (tree / name).read_text() for name in left} == left


def test_a_review_in_the_middle_of_a_merge_loses_no_edit_and_the_next_run_is_told(
    fam, ada, bo, cy, operator, repo, tree
):
    task = post(operator, "first")
    with night(ada, command="cat > ~/heard") as turn:
        turn()
        tasks.claim(ada, task.id, ttl=3600)
        left = half_done("merge")(tree) | written({"README.md": "edited\n"})(tree)
        made = proposed(cy, worktree(repo, "cy"), reviewers="ada")
        tell(ada, "bo", "Which way?")  # so it keeps its task
        assert turn() == ["ada"]
        reviewing.approve(ada, made.id, made.commit)
        tell(bo, "ada", "Go on")
        assert (turn(), state(tree)) == (["ada"], left)
    assert "A merge was half done, and has been undone" in (Path.home() / "heard").read_text()


def test_a_conflict_leaves_the_changes_new_files_where_a_commit_finds_them(
    fam, ada, bo, operator, repo, tree
):
    commit(repo, {"list": "1\n", ".gitignore": "*.dat\n"})
    made = approved(ada, bo, from_the_train(tree), {"list": "2\n", "new": "1\n", "fixture.dat": "1\n"})
    commit(repo, {"list": "3\n"})
    landing.run(operator)
    with night(ada) as turn:
        turn()
        put(tree / "list", "2 and 3\n")
        git(tree, "commit", "-qam", "Settle it")
        assert reviewing.revise(ada, made.id, "HEAD").revision.paths == made.revision.paths


def test_work_that_another_takes_up_during_a_review_is_not_put_back_too(
    fam, ada, bo, cy, operator, repo, tree
):
    task, other = post(operator, "first"), worktree(repo, "bo")
    first, second = (
        Worktree(agent, agent.name, registry.agent_worktrees(fam)[agent.name], always) for agent in (ada, bo)
    )
    first.set_to(Assignment(task))
    put(tree / "half", "1\n")
    first.set_to(Assignment(proposal=proposed(cy, worktree(repo, "cy"), reviewers="ada"), is_a_review=True))
    second.set_to(Assignment(task))
    first.after_the_run()
    assert (list(state(tree)), (other / "half").exists(), set_aside.every(fam)) == (["README.md"], True, [])
