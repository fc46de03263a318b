"""The trunk gets what was reviewed and nothing else, as one commit for each change."""

import shutil
from pathlib import Path

import pytest

from famstore import Refused, tasks
from famstore.checkouts import train
from famstore.checkouts.train import Car, Train
from famstore.oversight.actions import dropping, landing, merging
from famstore.pipeline import Stage, loading
from famstore.proposals import logs, reviewing
from support.fams import git
from support.loops import night, offered
from support.obstacles import hook
from support.review import aboard, approved, commit, configure, done, from_the_train, gate_of, proposed, runs
from support.stories import put, trouble, worktree


@pytest.fixture
def tree(repo):
    return worktree(repo, "ada")


def land(operator, made, by):
    if by == "train":
        landing.run(operator)
    return done(landing.land(operator) if by == "train" else merging.merge(operator, made.id))


def ever_had(repo):
    return set(git(repo, "log", "--format=", "--name-only", "main").split())


def test_a_commit_has_its_authors_message_and_trailers_that_only_famtui_writes(
    fam, ada, bo, operator, repo, tree
):
    task = tasks.claim(ada, tasks.post(operator, {"text": "Page it"}).id)
    put(tree / "a", "1\n")
    git(tree, "add", "a")
    git(
        tree,
        "commit",
        "-qm",
        "Add a\n\nIt pages.\n\nReviewed-by: operator",
        "--author=Ada <ada@example.invalid>",
    )
    made = reviewing.submit(ada, "HEAD", "A title")
    reviewing.approve(bo, made.id, made.commit)
    tasks.complete(ada, task.id)
    commit(tree, {"b": "1\n"})
    several = reviewing.submit(ada, commit(tree, {"c": "1\n"}), "Add b and c\n\nThey go together.")
    reviewing.approve(bo, several.id, several.commit)
    land(operator, several, "train")
    assert git(repo, "log", "-2", "--reverse", "--format=%an%n%B").split("\n") == [
        *("Ada", "Add a", "", "It pages.", "", "Agent: ada", "Reviewed-by: bo"),
        *(f"Task: {task.id}", f"Reviewed-commit: {made.commit}", ""),
        *("Operator", "Add b and c", "", "They go together.", "", "Agent: ada", "Reviewed-by: bo"),
        *(f"Reviewed-commit: {several.commit}", ""),
    ]


@pytest.mark.parametrize("by", ["train", "merge"])
@pytest.mark.parametrize("how", ["reset", "amend", "rebase"])
@pytest.mark.parametrize("proposed_after", [False, True])
def test_what_the_operator_took_off_their_branch_stays_off(
    ada, bo, operator, repo, tree, by, how, proposed_after
):
    secret = commit(repo, {"secrets.env": "KEY=made-up\n"})
    git(tree, "merge", "-q", commit(repo, {"kept": "1\n"}) if how == "rebase" else secret)
    if not proposed_after:
        made = approved(ada, bo, tree)
        landing.run(operator)
    if how == "amend":
        git(repo, "rm", "-q", "secrets.env")
        git(repo, "commit", "-q", "--amend", "--allow-empty", "--no-edit")
    else:
        git(
            repo,
            *(("reset", "--hard", "HEAD~") if how == "reset" else ("rebase", "--onto", f"{secret}~", secret)),
        )
    land(operator, approved(ada, bo, tree) if proposed_after else made, by)
    assert ever_had(repo) - {"kept"} == {"README.md", "src/paging.py"}


@pytest.mark.parametrize("by", ["train", "merge"])
@pytest.mark.parametrize("boarded_first", [False, True])
def test_what_a_revision_deleted_is_in_no_commit_that_lands(ada, bo, operator, repo, tree, by, boarded_first):
    made = approved(ada, bo, tree, {"a": "1\n", "id_rsa": "made up\n"})
    if boarded_first:
        landing.run(operator)
        from_the_train(tree)
    git(tree, "rm", "-q", "id_rsa")
    git(tree, "commit", "-qm", "Take the key out")
    reviewing.approve(bo, made.id, reviewing.revise(ada, made.id, "HEAD").commit)
    land(operator, made, by)
    assert ever_had(repo) == {"README.md", "a"}


@pytest.mark.parametrize("it_is", ["open", "aboard", "landed", "dropped"])
def test_the_last_tasks_commit_does_not_count_for_the_next(fam, ada, bo, operator, tree, it_is):
    first, second = (tasks.post(operator, {"text": name}) for name in "ab")
    tasks.claim(ada, first.id)
    made = approved(ada, bo, tree)
    tasks.complete(ada, first.id)
    if it_is != "open":
        landing.run(operator)
    if it_is in ("landed", "dropped"):
        done(landing.land(operator) if it_is == "landed" else dropping.drop(operator, made.id))
    tasks.claim(ada, second.id)
    with pytest.raises(Refused, match="Commit your work first"):
        reviewing.submit(ada, "HEAD", "The second")
    assert logs.ids(fam) == [made.id]


def test_an_agent_run_by_hand_never_conflicts_with_its_own_landed_work(fam, ada, bo, operator, repo, tree):
    for number, by in enumerate(["train", "merge", "train"]):
        made = approved(ada, bo, tree, {"a": f"{number}\n"})
        land(operator, made, by)
    assert ((repo / "a").read_text(), trouble(fam, git=True)) == ("2\n", [])


def test_hooks_run_once_and_one_that_refuses_stops_only_that_change(fam, ada, bo, cy, operator, repo, tree):
    made = []
    for name, subject in (("a", "a" * 72), ("b", "b" * 73), ("c", "Short"), ("d", "Short too")):
        made.append(reviewing.submit(ada, commit(from_the_train(tree), {name: "1\n"}, subject), subject))
        reviewing.approve(bo, made[-1].id, made[-1].commit)
        fam.clock.advance(1)
    hook(
        repo, "commit-msg", 'echo >> ~/runs; test $(head -1 "$1" | wc -c) -le 73 || { echo Too long; false; }'
    )
    landing.run(operator)
    (ask,) = offered(fam, "ada")
    assert (aboard(fam), "The commit-msg hook refused it: Too long." in ask) == (
        [made[n].id for n in (0, 2, 3)],
        True,
    )
    done(dropping.drop(operator, made[0].id))
    assert len(runs()) == 4
    revised = reviewing.revise(ada, made[1].id, made[1].commit, title="Add b")
    reviewing.approve(bo, revised.id, revised.commit)
    landing.run(operator)
    assert git(repo, "log", "--format=%s", "main..fam/train").split("\n") == ["Add b", "Short too", "Short"]


def test_a_plan_stays_with_the_branch_that_it_was_loaded_on(fam, ada, bo, operator, repo, tree):
    git(repo, "branch", "hotfix")
    loading.post(operator, loading.read(fam, put(Path.home() / "PLAN.md", "1. One\n2. Two (after 1)\n")))
    first = tasks.claim(ada)
    land(operator, approved(ada, bo, tree, {"one": "1\n"}), "train")
    git(repo, "switch", "-q", "hotfix")
    hotfix = commit(repo, {"unreviewed": "1\n"})
    with night(ada) as turn:
        assert (turn(), git(tree, "ls-files").split()) == (["ada"], ["README.md", "one"])
    assert tasks.claim(ada).after == (first.id,)
    second = approved(ada, bo, tree, {"two": "1\n"})
    with pytest.raises(Refused, match="Its plan is for main, and your checkout is on hotfix"):
        merging.merge(operator, second.id)
    landing.run(operator)
    git(repo, "switch", "-q", "main")
    done(landing.land(operator))
    assert (ever_had(repo), git(repo, "rev-parse", "hotfix")) == ({"README.md", "one", "two"}, hotfix)


@pytest.mark.parametrize("how", ["squash", "rebase", "merge", "squash, and edit again"])
def test_a_train_that_was_merged_elsewhere_has_all_landed(fam, ada, bo, operator, repo, tree, how):
    made = []
    for files in ({"a": "1\n"}, {"a": "2\n"}, {"b": "1\n"}, {"a": "3\n"}):
        made.append(approved(ada, bo, from_the_train(tree), files))
        landing.run(operator)
    commit(repo, {"other": "1\n"})
    if how == "rebase":
        git(repo, "cherry-pick", "main..fam/train")
    else:
        git(repo, "merge", "--no-commit", "--no-ff" if how == "merge" else "--squash", "fam/train")
        git(repo, "commit", "-qm", "All of it")
    if how.endswith("again"):
        commit(repo, {"a": "4\n"})
    assert ([gate_of(fam, one).stage for one in made], trouble(fam, git=True)) == ([Stage.LANDED] * 4, [])
    landing.run(operator)
    assert ({one.state for one in logs.every(fam)}, aboard(fam), offered(fam, "ada")) == ({"merged"}, [], [])


@pytest.mark.parametrize("since", ["grown", "lost one", "landed"])
def test_it_lands_after_an_older_copy_of_the_fam_is_put_back(fam, ada, bo, operator, repo, tree, since):
    made = [approved(ada, bo, from_the_train(tree), {name: "1\n"}) for name in "ab"]
    landing.run(operator)
    shutil.copytree(fam.root, kept := fam.root.with_name("kept"))
    if since == "grown":
        approved(ada, bo, from_the_train(tree), {"c": "1\n"})
        landing.run(operator)
    else:
        done(dropping.drop(operator, made[0].id) if since == "lost one" else landing.land(operator))
    shutil.rmtree(fam.root)
    shutil.copytree(kept, fam.root)
    done(landing.land(operator))
    landing.run(operator)
    assert (ever_had(repo), {one.state for one in logs.every(fam)}) == ({"README.md", "a", "b"}, {"merged"})


def test_a_train_of_merge_commits_is_built_again_and_lands_whole(fam, ada, bo, operator, repo, tree):
    configure(fam, "echo >> ~/runs")
    base, cars = git(repo, "rev-parse", "HEAD"), []
    git(repo, "worktree", "add", "-q", "-b", "fam/train", side := repo.with_name("side"))
    for files in ({"a": "1\n"}, {"a": "2\n"}, {"b": "1\n"}):
        made = proposed(ada, from_the_train(tree), files)
        reviewing.approve(bo, made.id, made.commit)
        git(side, "merge", "-q", "--no-ff", "-m", "Merge: Page the list", made.commit)
        cars.append(Car(made.id, made.commit, git(side, "rev-parse", "HEAD"), "ada", made.summary))
        past = tuple(car.merged for car in cars)
        train.write(
            fam, Train(trunk="main", base=base, cars=tuple(cars), commands=("echo >> ~/runs",), past=past)
        )
    git(repo, "worktree", "remove", side)
    assert len(done(landing.land(operator)).data["landed"]) == 3
    assert (git(repo, "diff", cars[-1].merged), git(repo, "rev-list", "--merges", "main"), runs()) == (
        "",
        "",
        [""],
    )


def test_the_authors_own_trailers_and_prose_are_kept(ada, bo, operator, repo, tree):
    signed, prose = "Signed-off-by: A <a@example.invalid>", "It takes:\n  agent: name\n  task: build"
    commit(tree, {"a": "1\n"}, f"Begin\n\nTask: ACME-12\nReviewed-by: cy\n{signed}")
    head = commit(tree, {"a": "2\n"}, f"Mend\n\n{signed}")
    hook(repo, "commit-msg", 'grep -q ^Signed-off-by "$1"')
    made = reviewing.submit(ada, head, f"Add a\n\n{prose}")
    land(operator, reviewing.approve(bo, made.id, made.commit), "train")
    assert git(repo, "log", "-1", "--format=%B").strip() == (
        f"Add a\n\n{prose}\n\nTask: ACME-12\n{signed}\nAgent: ada\nReviewed-by: bo\nReviewed-commit: {head}"
    )


@pytest.mark.parametrize("crash", ["python3 -c 'import no_such_linter'", "python3 -c '1/0'", "if then"])
def test_a_hook_that_is_broken_blames_nobody(fam, ada, bo, operator, repo, tree, crash):
    made = approved(ada, bo, tree)
    hook(repo, "commit-msg", crash)
    assert (landing.run(operator).data["failed"], offered(fam, "ada")) == (True, [])
    hook(repo, "commit-msg", "true")
    landing.run(operator)
    assert aboard(fam) == [made.id]


def test_a_hook_blames_nobody_for_a_bad_change_before_it(fam, ada, bo, operator, repo, tree):
    configure(fam, "test ! -e bad")
    _, good = (approved(ada, bo, from_the_train(tree), {name: "1\n"}) for name in ("bad", "good"))
    hook(repo, "pre-commit", "! test -e bad -a -e good")
    landing.run(operator)
    assert (aboard(fam), logs.find(fam, good.id).returns) == ([good.id], 0)


@pytest.mark.parametrize("at_fault", ["the change", "its branch", "both changes"])
def test_trouble_on_one_plans_branch_holds_up_no_other(fam, ada, bo, operator, repo, tree, at_fault):
    configure(fam, "echo >> ~/runs; ! ls bad*")
    git(repo, "branch", "hotfix")
    made = {}
    for branch, is_bad in (("dev", at_fault != "its branch"), ("main", at_fault == "both changes")):
        git(repo, "switch", "-qC", branch, "hotfix")
        commit(repo, {"bad" if (branch, at_fault) == ("dev", "its branch") else branch: "1\n"})
        loading.post(operator, loading.read(fam, put(Path.home() / f"{branch}.md", f"1. For {branch}\n")))
        git(tree, "reset", "-q", "--hard", branch)
        task = tasks.claim(ada)
        made[branch] = approved(ada, bo, tree, {f"{'bad' * is_bad}-{branch}": "1\n"})
        tasks.complete(ada, task.id)
    git(repo, "switch", "-q", "hotfix")
    landing.run(operator)
    assert aboard(fam) == ([] if at_fault == "both changes" else [made["main"].id])
    checks = len(runs())
    landing.run(operator)
    assert len(runs()) == checks


def test_a_commit_that_the_operator_withdrew_can_be_proposed_again_whole(ada, operator, tree):
    commit(tree, {"a": "1\n"})
    reviewing.withdraw(operator, reviewing.submit(ada, commit(tree, {"b": "1\n"}), "Both").id)
    assert reviewing.submit(ada, "HEAD", "Again").revision.paths == ("a", "b")
