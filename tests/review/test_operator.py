"""The operator as a reviewer, in the store and at the command line."""

import subprocess

import pytest

from famstore import Refused
from famstore.oversight.actions import merging, proposing, verdicts
from famstore.pipeline import change_of
from famstore.proposals import logs, reviewing
from support.fams import git
from support.project import Project
from support.review import approved, commit, gate_of, proposed
from support.stories import put, stored, trouble
from support.terminal import at_terminal


def test_their_approval_counts_though_they_were_not_named_but_lifts_nobody_elses_critique(
    fam, ada, bo, operator, tree
):
    made = proposed(ada, tree)
    verdicts.approve(operator, made)
    assert gate_of(fam, made).is_open
    reviewing.critique(bo, made.id, "No", "src/paging.py:1", "blocking")
    assert "still cannot land. bo's blocking critique" in verdicts.approve(operator, made).summary


def test_they_can_change_their_mind_either_way(fam, ada, operator, tree):
    made = proposed(ada, tree)
    for _ in range(2):
        verdicts.send_back(operator, made, "No")
        assert not gate_of(fam, made).is_open
        verdicts.approve(operator, made)
        assert gate_of(fam, made).is_open


def test_what_they_sent_back_waits_for_them_whoever_else_approves(fam, ada, bo, operator, tree):
    verdicts.send_back(operator, made := proposed(ada, tree), "No")
    revised = reviewing.revise(ada, made.id, commit(tree, {"b": "1"}))
    reviewing.approve(bo, made.id, revised.commit)
    with pytest.raises(Refused, match="has revised it"):
        verdicts.approve(operator, made)
    assert [row.title for row in trouble(fam, git=True)] == ["Yours to review"]


def test_no_agent_proposes_in_anothers_name_or_critiques_without_a_line(fam, ada, bo, tree):
    made = proposed(ada, tree)
    with pytest.raises(Refused, match="Only the operator"):
        reviewing.submit(bo, made.commit, "Mine", author="cy")
    with pytest.raises(Refused, match="is not FILE:LINE"):
        reviewing.critique(bo, made.id, "No", "", "blocking")


def test_merging_five_proposals_leaves_no_row(fam, ada, operator, tree):
    made = []
    for number in range(5):
        git(tree, "reset", "-q", "--hard", "main")
        made.append(proposed(ada, tree, {f"f{number}": "1\n"}, reviewers="bo,operator"))
    assert [row.title for row in trouble(fam, git=True)] == ["Yours to review"] * 5
    for one in made:
        verdicts.approve(operator, one)
        merging.merge(operator, one.id).proceed()
    assert trouble(fam, git=True) == []
    fam.clock.advance(86400)
    assert trouble(fam, git=True) == []


def test_the_commands_need_no_flag_whose_value_is_obvious(repo):
    project = Project(repo, "ada")
    commit(project.worktrees["ada"], {"a": "1\n"}, "Add a")
    made = project.json("ada", "proposal", "submit")
    assert (made["title"], made["reviewers"]) == ("Add a", ["operator"])

    def operate(verb, *words):
        return at_terminal("proposal", verb, made["id"], *words, cwd=repo)

    assert (operate("critique", "- name it b")[0], operate("send-back")[0]) == (0, 0)
    assert "the whole change: - name it b" in stored(project.fam, "ada/new")[-1]["payload"]["text"]
    commit(project.worktrees["ada"], {"b": "1\n"})
    project.json("ada", "proposal", "revise", made["id"])
    assert project.run("ada", "proposal", "approve", made["id"]).returncode == 2
    assert "has been revised since you looked" in operate("approve")[1]
    assert (operate("show")[0], operate("approve")[0]) == (0, 0)
    assert change_of(project.fam, logs.find(project.fam, made["id"])).is_open


def test_a_comment_hides_no_row_and_goes_back_with_a_later_revision(fam, ada, bo, operator, repo, tree):
    made = approved(ada, bo, tree, {"README.md": "ada's\n"})
    commit(repo, {"README.md": "mine\n"})
    verdicts.comment(operator, made, verdicts.Spot(), "Shorter")
    assert [row.title for row in trouble(fam, git=True)] == ["Conflicts"]
    verdicts.send_back(operator, reviewing.revise(ada, made.id, commit(tree, {"b": "1"})))
    assert "the whole change: Shorter" in stored(fam, "ada/new")[-1]["payload"]["text"]


def test_proposing_for_an_agent_runs_none_of_its_hooks_and_refuses_half_a_merge(fam, operator, repo, tree):
    git(repo, "config", "core.hooksPath", "hooks")
    put(tree / "hooks/pre-commit", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    put(tree / "README.md", "ada's\n")
    proposing.propose(operator, "ada").proceed()
    assert (logs.every(fam)[0].revision.paths, (tree / "ran").exists()) == (
        ("README.md", "hooks/pre-commit"),
        False,
    )
    commit(repo, {"README.md": "mine\n"})
    subprocess.run(["git", "merge", "-q", "main"], cwd=tree, capture_output=True)
    with pytest.raises(Refused, match="in the middle of a merge"):
        proposing.propose(operator, "ada")
