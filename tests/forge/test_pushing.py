import os
import re
import shutil
import subprocess

import pytest

from famstore.checkouts import train
from famstore.errors import Refused
from famstore.forge import description
from famstore.oversight.actions import dropping, landing, pushing
from famstore.proposals import logs, reviewing
from support.fams import git
from support.loops import wait_until
from support.review import commit, done
from support.stories import put


def test_one_pull_request_is_updated_and_what_people_wrote_in_it_is_kept(team):
    forge = team.forge
    first = team.board("ada", "Page the list", {"paging.py": "SIZE = 1\n"})
    assert team.command("train", "show")["pull_request"] is None
    said = team.command("train", "push", "--yes")["pull_request"]
    made = forge.pulls()[0]
    assert (said["number"], said["url"], said["state"], said["checks"]) == (
        1,
        made["html_url"],
        "open",
        "none",
    )
    assert (
        made["title"] == "Page the list"
        and "No test came with it" in made["body"]
        and "`sh check.sh`" in made["body"]
    )
    assert (forge.head(team.pull.branch), team.kinds()) == (train.read(team.fam).commit, [])
    assert "has the train already" in team.command("train", "push", "--yes")["summary"]

    forge.edit(
        1, title="Paging, at last", body=f"Mine, above.\n{made['body']}\nMine, below.".replace("\n", "\r\n")
    )
    team.board("bo", "Search the list", {"search.py": "1\n"})
    assert [(row.title, row.fixes[0]) for row in team.rows()] == [("Ready to push", "push")]
    done(dropping.drop(team.operator, first.id))
    team.push()
    (now,) = forge.pulls()
    assert now["title"] == "Paging, at last" and "Page the list" not in now["body"]
    assert re.fullmatch(r"Mine, above\..*Search the list.*Mine, below\.", now["body"], re.S)


def test_agents_words_mention_nobody_and_close_nothing_even_in_a_squashs_message(on_gitea):
    team, forge = on_gitea, on_gitea.forge
    number, url = forge.issue("Not the agents' to close"), forge.url.removesuffix(".git")
    words = (
        f"Fixes #1 for @sam, `and closes #1`, resolves {url}/issues/1, closes &#35;1 <!-- {description.END}"
    )
    team.board(
        "ada", f"{words}\n\nCloses: #1\n@pat in {team.repo}/x", {"fixes #1.py": "pass\n"}, message=words
    )
    team.push()
    made = forge.pulls()[0]
    assert made["body"].count("<!--") == 2 and str(team.repo) not in made["body"]
    assert not re.search(r"[@#]\w|://", made["title"] + made["body"])
    assert "Fixes issue #1" in git(team.repo, "log", "-1", "--format=%B", "fam/train")
    history = git(team.repo, "log", "-1", "--format=%B", "fam/train")
    forge.merge(made["number"], MergeMessageField=f"{made['body']}\n{history}")
    control = forge.issue("Closed by a later commit, so the merge has been dealt with")
    team.commit_there("boss", "main", {"later": "1\n"}, f"Fixes #{control}")
    wait_until(lambda: not forge.is_open(control))
    assert forge.is_open(number) and forge.server.call("sam", "GET", f"{forge._at}/notifications") == []


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_any_merge_lands_every_change_and_the_next_train_builds_on_it(team, how):
    first = team.board("ada", "Page the list", {"paging": "1\n"})
    second = team.board("bo", "Page it further", {"paging": "2\n"})
    before, pull = git(team.repo, "rev-parse", "main"), team.push()
    team.commit_there("boss", "main", {"theirs": "1\n"})
    team.forge.merge(pull.number, how)
    assert "its 2 changes landed" in team.command("train", "push")["summary"]
    assert ([team.now(each).state for each in (first, second)], team.kinds()) == (["merged"] * 2, [])
    assert git(team.repo, "rev-parse", "main") == before

    third = team.board("cy", "And further", {"paging": "3\n"})
    assert (third.revision.paths, train.read(team.fam).base) == (("paging",), team.forge.head("main"))
    preview = pushing.push(team.operator)
    assert not any("publishes" in each for each in preview.warnings)
    preview.proceed()
    assert team.pull.number == 2 and "Page the list" not in team.forge.pulls()[1]["body"]


def test_the_operator_can_still_land_a_train_that_is_built_on_the_forges_branch(on_github):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    team.forge.merge(team.push().number)
    team.ask()
    team.board("bo", "Search", {"search": "1\n"})
    own = commit(team.repo, {"mine": "1\n"})
    with pytest.raises(Refused, match="lacks commits of yours"):
        landing.land(team.operator)
    git(team.repo, "reset", "-q", "--hard", f"{own}^")
    done(landing.land(team.operator))
    assert [(team.repo / name).read_text() for name in ("paging", "search")] == ["1\n", "1\n"]


def test_a_merge_lands_what_was_pushed_and_a_later_revision_stays_open(on_github):
    team = on_github
    revised, dropped = (
        team.board("ada", "Page", {"paging": "1\n"}),
        team.board("bo", "Search", {"search": "1\n"}),
    )
    pull = team.push()
    done(dropping.drop(team.operator, dropped.id))
    team.revise(revised, {"more": "1\n"})
    team.forge.merge(pull.number)
    team.ask()
    assert [team.now(each).state for each in (revised, dropped)] == ["open", "merged"]
    landing.run(team.operator)
    assert git(team.repo, "diff", "--name-only", "origin/main", "fam/train") == "more"


def test_a_pull_request_that_is_closed_is_a_row_until_it_is_reopened_or_pushed_again(team):
    one = team.board("ada", "Page the list", {"paging": "1\n"})
    team.forge.edit(team.push().number, state="closed")
    assert (team.ask().state, team.now(one).state, team.kinds()) == (
        "closed",
        "open",
        ["pull_closed", "ready_to_land"],
    )
    team.forge.edit(1, state="open")
    assert (team.ask().state, team.kinds()) == ("open", [])
    team.forge.edit(1, state="closed")
    assert (team.push().number, team.kinds()) == (2, [])


def test_a_persons_commit_joins_the_train_and_outlives_a_revision_beneath_it(team):
    first = team.board("ada", "Page the list", {"paging": "a\nb\nc\nd\ne\nf\ng\n"})
    branch = team.push().branch
    team.commit_there("pat", branch, {"paging": "a\nb\nc\nd\ne\nf\nPat's\n"}, "Tidy the end")
    team.revise(first, {"paging": "Ada's\nb\nc\nd\ne\nf\ng\n"})
    team.push()
    assert team.file_there(branch, "paging") == "Ada's\nb\nc\nd\ne\nf\nPat's\n"
    assert git(team.clone("boss", branch), "log", "-1", "--format=%an: %s") == "Pat: Tidy the end"
    assert "Pat wrote it" in team.forge.pulls()[0]["body"] and team.kinds() == []
    team.forge.merge(1)
    team.ask()
    assert [one.state for one in logs.every(team.fam)] == ["merged", "merged"]


def test_a_persons_commit_that_cannot_board_stops_the_push_until_it_is_withdrawn(on_github):
    team = on_github
    first, branch = team.board("ada", "Page the list", {"paging": "1\n"}), team.push().branch
    theirs = team.commit_there("pat", branch, {"paging": "Pat's\n"})
    team.revise(first, {"paging": "Ada's\n"})
    with pytest.raises(Refused, match="would take Pat's “By hand” off"):
        team.push()
    row = next(each for each in team.rows() if each.kind == "proposal_stalled")
    assert (team.forge.head(branch), row.title) == (theirs, "Conflicts") and "Pat put it" in row.why
    reviewing.withdraw(team.operator, row.id)
    assert team.file_there(team.push().branch, "paging") == "Ada's\n"


def test_a_branch_that_someone_rebased_and_amended_keeps_their_edit_and_doubles_nothing(on_github):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    branch = team.push().branch
    team.commit_there("boss", "main", {"theirs": "1\n"})
    git(top := team.clone("pat", branch), "rebase", "-q", "origin/main")
    put(top / "paging", "1\nPat's\n")
    git(top, "commit", "-qa", "--amend", "--no-edit")
    git(top, "push", "-qf", "origin", branch)
    team.board("bo", "Search", {"search": "1\n"})
    team.push()
    assert [team.file_there(branch, name) for name in ("paging", "theirs", "search")] == [
        "1\nPat's\n",
        "1\n",
        "1\n",
    ]
    assert len(logs.every(team.fam)) == 3


def test_a_commit_that_arrives_after_the_preview_or_during_the_push_is_not_overwritten(on_github):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    branch = team.push().branch
    team.board("bo", "Search", {"search": "1\n"})
    preview, theirs = pushing.push(team.operator), team.commit_there("pat", branch, {"pats": "1\n"})
    with pytest.raises(Refused, match="would take Pat's"):
        preview.proceed()
    late = commit(top := team.clone("pat", branch), {"pats": "2\n"})
    put(
        hook := team.repo / ".git/hooks/pre-push",
        f"#!/bin/sh\nunset GIT_DIR; git -C {top} push -q origin {branch}\n",
    )
    hook.chmod(0o755)
    with pytest.raises(Refused, match="could not push"):
        team.push()
    assert team.forge.head(branch) == late != theirs
    hook.unlink()
    assert team.file_there(team.push().branch, "pats") == "2\n"


def test_the_preview_names_the_operators_own_commits_and_a_held_change_is_not_pushed(on_github):
    team = on_github
    commit(team.repo, {"notes": "Mine\n"}, "My notes")
    team.board("ada", "Page the list", {"paging": "1\n"})
    tree = team.project.worktrees["bo"]
    git(tree, "reset", "-q", "--hard", "main")
    commit(tree, {"merge.py": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"})
    held = reviewing.submit(team.project.agent("bo"), "HEAD", "Half merged")
    reviewing.explain(team.project.agent("bo"), held.id, "It is meant")
    reviewing.approve(team.project.agent("ada"), held.id, held.commit)
    landing.run(team.operator)
    question = pushing.push(team.operator)
    assert "is held" in question.title
    assert (
        "publishes 1 commit of yours that origin's main lacks: “My notes”"
        in (preview := question.proceed()).warnings[0]
    )
    assert "Held, and left out" in preview.proceed().summary
    assert "merge.py" not in git(team.forge.bare, "log", "--all", "--name-only")


@pytest.mark.parametrize("has_a_conflict", [False, True])
def test_what_a_person_writes_in_a_merge_commit_is_kept(on_github, has_a_conflict):
    team = on_github
    one, branch = team.board("ada", "Page", {"paging": "1\n", "other": "1\n"}), team.push().branch
    team.commit_there("boss", "main", {"paging" if has_a_conflict else "theirs": "2\n"})
    subprocess.run(["git", "merge", "--no-commit", "origin/main"], cwd=(top := team.clone("pat", branch)))
    commit(top, {"other": "Pat's\n"} | ({"paging": "1 and 2\n"} if has_a_conflict else {}), "Merge main")
    git(top, "push", "-q", "origin", branch)
    team.ask()
    (guest,) = (each for each in logs.every(team.fam) if each.guest)
    assert (guest.guest, guest.revision.paths) == ("Pat", ("other",))
    assert ["+1 and 2" in each.text for each in team.now(one).feedback] == [True] * has_a_conflict
    if not has_a_conflict:
        assert team.file_there(team.push().branch, "other") == "Pat's\n"


def test_a_change_that_a_person_took_off_the_branch_stays_off_until_it_is_approved(on_github):
    team = on_github
    first, second = (
        team.board("ada", "Page", {"paging": "1\n"}),
        team.board("bo", "Search", {"search": "1\n"}),
    )
    branch = team.push().branch
    git(team.clone("pat", branch), "push", "-qf", "origin", f"HEAD^:{branch}")
    assert team.push().changes == {(first.id, first.commit)}
    assert [row.title for row in team.rows()] == ["Taken off"]
    team.command("proposal", "approve", second.id)
    landing.run(team.operator)
    assert (len(team.push().changes), team.kinds()) == (2, [])


def test_a_revision_that_only_takes_something_out_is_still_to_land_after_the_older_one_is_merged(on_github):
    team = on_github
    one, tree = team.board("ada", "Page", {"paging": "1\n", "debug": "1\n"}), team.project.worktrees["ada"]
    team.push()
    git(tree, "rm", "-q", "debug")
    git(tree, "commit", "-qm", "No debugging")
    reviewing.approve(
        team.project.agent("bo"), one.id, reviewing.revise(team.project.agent("ada"), one.id, "HEAD").commit
    )
    team.forge.merge(1)
    team.ask()
    landing.run(team.operator)
    assert git(team.repo, "diff", "--name-status", "origin/main", "fam/train") == "D\tdebug"


def test_a_withdrawn_change_that_the_pull_request_still_has_is_a_row_and_a_merge_lands_it(on_github):
    team = on_github
    one = team.board("ada", "Page", {"paging": "1\n"})
    team.forge.say(team.push().number, "Old question")
    reviewing.withdraw(team.operator, one.id)
    team.ask()
    assert team.kinds() == ["pull_comment", "pull_outdated"]
    team.forge.merge(1)
    team.ask()
    team.board("bo", "Search", {"search": "1\n"})
    assert (team.push().number, team.now(one).state, team.kinds()) == (2, "merged", [])


def test_a_description_that_could_not_be_updated_is_a_row_and_what_was_landed_by_hand_stays_in_it(on_github):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    team.push()
    done(landing.land(team.operator))
    team.board("bo", "Search the list", {"search": "1\n"})
    team.forge.instead = lambda method, path: (502, {}, {}) if method == "PATCH" else None
    with pytest.raises(Refused, match="edit pull request"):
        team.push()
    assert team.kinds() == ["push_refused", "ready_to_land"]
    team.forge.instead = lambda method, path: None
    assert team.push().carries(train.read(team.fam)) and team.kinds() == []
    assert re.search("Page the list.*Search the list", team.forge.pulls()[0]["body"], re.S)


def test_a_conflict_with_the_forges_trunk_is_noticed_and_goes_to_its_author(on_gitea):
    team = on_gitea
    one = team.board("ada", "Page", {"paging": "1\n"})
    team.commit_there("pat", team.push().branch, {"oops": "1\n"})
    team.ask()
    git(team.clone("pat", team.pull.branch), "push", "-qf", "origin", f"HEAD^:{team.pull.branch}")
    team.commit_there("boss", "main", {"paging": "2\n"})
    wait_until(lambda: team.ask().conflicts == ("paging",))
    assert [row.title for row in team.rows()] == ["Ready to push"]
    landing.run(team.operator)
    assert "conflicts with main in paging" in team.now(one).returned.text
    assert [each.state for each in logs.every(team.fam) if each.guest] == ["withdrawn"]


def test_the_pre_push_hook_is_told_what_git_would_tell_it_and_never_the_token(on_github, tmp_path):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    script = f'cd {tmp_path}; (echo "$1"; cat; env) > seen; test -e fine || ! echo Not yet\n'
    put(team.repo / ".git/hooks/pre-push", script).chmod(0o755)
    with pytest.raises(Refused, match="pre-push hook refused: Not yet"):
        team.push()
    put(tmp_path / "fine", "")
    branch, seen = team.push().branch, (tmp_path / "seen").read_text()
    assert (
        seen.startswith("origin\n") and f"{team.forge.head(branch)} refs/heads/{branch} {'0' * 40}\n" in seen
    )
    assert ("Authorization" in seen, os.environ["GH_TOKEN"] in seen) == (False, False)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed.")
def test_large_files_are_pushed_with_the_token_alone(on_gitea, tmp_path):
    team = on_gitea
    git(team.repo, "lfs", "install")
    git(team.repo, "config", "lfs.storage", str(tmp_path / "large"))
    team.board("ada", "Add a picture", {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "Pixels\n"})
    branch = team.push().branch
    assert git(team.repo, "show", "fam/train:a.bin").startswith("version https://git-lfs")
    assert team.file_there(branch, "a.bin") == "Pixels\n"
