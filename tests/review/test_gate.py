"""A bad proposal is stopped at each point of its review."""

import json

import pytest

from famstore import Refused
from famstore.oversight.actions import dismissing, merging
from famstore.oversight.snapshot.observer import Observer
from famstore.proposals import logs, reviewing
from famstore.train import evaluation
from support.fams import git
from support.review import approved, commit, configure, findings, gate_of, news, proposed, steps
from support.stories import put, trouble


def test_an_author_can_neither_approve_nor_be_the_only_reviewer(fam, ada, tree):
    made = proposed(ada, tree, reviewers="ada,bo")
    with pytest.raises(Refused, match="An author can't approve their own change"):
        reviewing.approve(ada, made.id, made.commit)
    with pytest.raises(Refused, match="needs a reviewer other than its author"):
        reviewing.submit(ada, "HEAD", "Again", reviewers="ada")
    assert (logs.ids(fam), steps(fam, made), gate_of(fam, made).is_open) == ([made.id], ["submitted"], False)


def test_only_a_reviewer_approves_and_only_the_author_revises_or_withdraws(fam, ada, bo, cy, tree):
    made = proposed(ada, tree)
    with pytest.raises(Refused, match="cy is not one of its reviewers"):
        reviewing.approve(cy, made.id, made.commit)
    with pytest.raises(Refused, match="Only its author, ada, can revise it"):
        reviewing.revise(bo, made.id, "main")
    with pytest.raises(Refused, match="Only its author, ada, can withdraw it"):
        reviewing.withdraw(bo, made.id)
    reviewing.withdraw(ada, made.id)
    with pytest.raises(Refused, match="is withdrawn"):
        reviewing.approve(bo, made.id, made.commit)
    assert gate_of(fam, made).reasons == ("It is withdrawn.",)


def test_a_critique_must_cite_a_line_that_exists_at_the_proposed_commit(fam, ada, bo, tree):
    made = proposed(ada, tree)
    commit(tree, {"src/paging.py": "1\n2\n3\n", "later.py": "1\n"})
    for at, cause in {
        "src/paging.py:3": "src/paging.py has 2 lines",
        "later.py:1": "There is no file later.py",
        "src:1": "There is no file src",
        "../acme/README.md:1": "There is no file",
        "src/paging.py:0": "is not FILE:LINE",
        "src/paging.py": "is not FILE:LINE",
    }.items():
        with pytest.raises(Refused, match=cause):
            reviewing.critique(bo, made.id, "Wrong", at, "blocking")
    [critique] = reviewing.critique(bo, made.id, "Wrong", "./src/paging.py:2", "blocking").standing
    assert (critique.file, critique.line, critique.cited) == ("src/paging.py", 2, "FIRST = 1")
    assert steps(fam, made) == ["submitted", "critiqued"]


def test_a_revision_voids_approvals_and_the_old_commit_can_no_longer_be_approved(fam, ada, bo, tree):
    made = approved(ada, bo, tree)
    assert gate_of(fam, made).is_open
    second = commit(tree, {"extra.py": "1\n"})
    reviewing.revise(ada, made.id, "HEAD")
    with pytest.raises(Refused, match=f"is at commit {second[:12]}, not {made.commit}"):
        reviewing.approve(bo, made.id, made.commit)
    assert gate_of(fam, made).reasons == (
        f"It needs 1 approval, and commit {second[:8]} has 0. It waits for bo.",
    )
    reviewing.revise(ada, made.id, made.commit)
    assert not gate_of(fam, made).is_open


def test_a_blocking_critique_stands_until_its_own_author_approves_a_later_commit(fam, ada, bo, cy, tree):
    made = proposed(ada, tree, reviewers="bo,cy")
    [critique] = reviewing.critique(cy, made.id, "Too many", "src/paging.py:1", "blocking").standing
    stands = (f"cy's blocking critique {critique.id[:8]} of src/paging.py:1 stands.",)
    reviewing.approve(cy, made.id, made.commit)
    assert gate_of(fam, made).reasons == stands
    second = commit(tree, {"src/paging.py": "SIZE = 20\n"})
    reviewing.revise(ada, made.id, "HEAD", addresses=critique.id[:8])
    reviewing.approve(bo, made.id, second)
    assert gate_of(fam, made).reasons == stands
    reviewing.approve(cy, made.id, second[:7])
    assert gate_of(fam, made).is_open
    reviewing.revise(ada, made.id, made.commit)
    reviewing.approve(bo, made.id, made.commit)
    assert gate_of(fam, made).reasons == stands


@pytest.mark.parametrize(("quorum", "needed"), [("any", 1), ("majority", 2), ("all", 3)])
def test_the_gate_opens_with_the_last_approval_that_the_quorum_needs(
    fam, ada, bo, cy, operator, tree, quorum, needed
):
    made = proposed(ada, tree, reviewers="bo,cy,operator", quorum=quorum)
    for reviewer in (bo, cy, operator)[:needed]:
        with pytest.raises(Refused, match=f"It needs {needed} approval"):
            merging.merge(operator, made.id)
        for _ in range(2):  # saying it twice is one approval
            reviewing.approve(reviewer, made.id, made.commit)
    assert (gate_of(fam, made).is_open, steps(fam, made).count("approved")) == (True, needed)


def test_a_deadline_that_passes_shuts_the_gate_until_a_revision_sets_another(fam, ada, bo, tree, clock):
    made = approved(ada, bo, tree, within=7200)
    assert [finding.kind for finding in findings(fam)] == ["ready_to_merge"]
    clock.advance(7200)
    assert gate_of(fam, made).reasons == ("The deadline passed 1m ago.",)
    assert [finding.kind for finding in findings(fam)] == ["review_overdue"]
    second = commit(tree, {"extra.py": "1\n"})
    reviewing.revise(ada, made.id, "HEAD", within=3600)
    reviewing.approve(bo, made.id, second)
    assert gate_of(fam, made).is_open


@pytest.mark.parametrize(("within", "cause"), [(0, "must be in the future"), (1e16, "too far off")])
def test_a_deadline_that_makes_no_sense_is_refused_for_the_right_reason(ada, tree, within, cause):
    with pytest.raises(Refused, match=cause):
        reviewing.submit(ada, "HEAD", "A change", within=within)


def test_the_finding_follows_the_proposal_from_approval_to_merge(fam, ada, bo, operator, tree):
    def found():
        return [(finding.kind, finding.id) for finding in findings(fam)]

    configure(fam, "true")
    made = proposed(ada, tree)
    assert found() == []
    reviewing.approve(bo, made.id, made.commit)
    assert found() == [("checks_not_run", made.id)]
    evaluation.evaluate(bo, made.id)
    assert found() == [("ready_to_merge", made.id)]
    merging.merge(operator, made.id).proceed()
    assert found() == []


def test_a_log_with_a_line_that_cannot_be_read_shuts_the_gate(fam, ada, bo, tree):
    made = approved(ada, bo, tree)
    path = logs.ledger(fam, made.id).path
    put(path, path.read_text() + '{"event": "critiqued", "actor": \n')
    [reason] = gate_of(fam, made).reasons
    assert reason.startswith("Its log is damaged: line 3 can't be read")


def test_the_operator_sees_each_torn_line_sets_it_aside_and_merges(fam, ada, bo, operator, tree, repo):
    made = approved(ada, bo, tree)
    git(repo, "merge", "--no-ff", "-m", "Merged, and then killed", made.commit)
    path, torn = logs.ledger(fam, made.id).path, ["\0\0\0", '{"event": "merged", "actor": "oper']
    forged = json.dumps({"event": "set aside", "id": "1", "actor": "ada", "ts": 1, "line": 4})
    put(path, path.read_text() + "\n".join([forged, *torn]))
    for number in (4, 5):
        [row] = [found for found in trouble(fam) if found.kind == "damaged"]
        preview = dismissing.dismiss(operator, row.targets)
        assert (preview.lines[0].startswith(f"Line {number} of "), gate_of(fam, made).is_open) == (
            True,
            False,
        )
        preview.proceed()
    assert preview.lines[0].endswith(torn[1])
    merging.merge(operator, made.id).proceed()
    assert (logs.find(fam, made.id).state, Observer(fam).snapshot().damage, torn[1] in path.read_text()) == (
        "merged",
        (),
        True,
    )


def test_the_operator_is_cautioned_and_the_gate_stays_open(fam, ada, bo, cy, tree, clock):
    families = '[agents]\nada.program = "codex"\nbo.family = "Codex"\ncy.program = "gemini"\n'
    configure(fam, more=families + '[review]\nsensitive = ["src/auth", "*.sql"]')
    commit(tree, dict.fromkeys(["src/auth/token.py", "db/2.sql", "src/author.py"], "1\n"))
    made = reviewing.submit(ada, "HEAD", "Tokens")
    for reviewer, wait in ((bo, 4), (cy, 300)):
        clock.advance(wait)
        reviewing.approve(reviewer, made.id, made.commit)
    assert gate_of(fam, made).is_open
    assert gate_of(fam, made).cautions == (
        "No test came with it.",
        "It touches sensitive paths: db/2.sql and src/auth/token.py.",
        "bo approved within seconds (4s after it was proposed).",
        "No check commands are set, so nothing has tested this.",
        "ada and bo share a model family (codex).",
    )


def test_a_wrong_list_of_sensitive_paths_is_not_passed_over_in_silence(fam, ada, tree):
    configure(fam, "true", more='[review]\nsensitive = "src"')
    [caution] = gate_of(fam, proposed(ada, tree)).doubts
    assert caution.startswith("A setting is ignored: review.sensitive is wrong.")


def test_work_on_a_branch_of_the_operators_own_checkout_is_compared_with_the_trunk(ada, repo):
    start = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "-qc", "feature")
    commit(repo, {"first.py": "1\n"})
    made = proposed(ada, repo)
    assert (made.revision.base, made.revision.paths) == (start, ("first.py", "src/paging.py"))


@pytest.mark.parametrize(
    "kind", ["no commit", "empty commit", "reverted", "already merged", "trunk moved on"]
)
def test_a_commit_with_nothing_new_is_refused_and_wakes_nobody(fam, ada, repo, tree, kind):
    git(repo, "switch", "-qc", "develop")
    if kind == "empty commit":
        git(tree, "commit", "-qm", "Nothing", "--allow-empty")
    elif kind == "trunk moved on":
        commit(repo, {"later.py": "1\n"})
    elif kind != "no commit":
        commit(tree, {"a.py": "1\n"})
        git(tree, "revert", "--no-edit", "HEAD") if kind == "reverted" else git(repo, "merge", "agent/ada")
    with pytest.raises(Refused, match="has no change that the operator's branch lacks"):
        reviewing.submit(ada, "HEAD", "Nothing new")
    assert (logs.ids(fam), news(fam, "bo"), git(repo, "for-each-ref", "refs/famtui")) == ([], [], "")


def test_a_revision_with_nothing_new_is_refused(fam, ada, tree):
    made = proposed(ada, tree)
    with pytest.raises(Refused, match="has no change"):
        reviewing.revise(ada, made.id, "HEAD^")
    assert steps(fam, made) == ["submitted"]


def test_the_others_hear_of_each_step_by_mail(fam, ada, bo, cy, operator, tree, clock):
    configure(fam, "true")
    made = proposed(ada, tree, reviewers="bo,cy")
    second = commit(tree, {"extra.py": "1\n"})
    for step in (
        lambda: reviewing.critique(bo, made.id, "Too many", "src/paging.py:1", "minor"),
        lambda: reviewing.revise(ada, made.id, "HEAD"),
        lambda: evaluation.evaluate(bo, made.id),
        lambda: reviewing.approve(bo, made.id, second),
        lambda: merging.merge(operator, made.id).proceed(),
    ):
        clock.advance(1)
        step()
    told = [
        f"ada asks for a review of commit {made.commit[:12]}.",
        "bo has a minor critique of src/paging.py:1: Too many.",
        f"ada revised it to commit {second[:12]}. Earlier approvals are void.",
        f"bo ran the checks on {second[:8]}: they passed.",
        f"bo approved commit {second[:8]}.",
        "operator merged it into main.",
    ]
    for actor in ("ada", "bo", "cy"):
        others = [f"Change {made.id[:8]} (Page the list): {t}" for t in told if not t.startswith(actor)]
        assert news(fam, actor) == others
