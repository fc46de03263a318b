"""Claims are tested against their author's commit, and nothing else."""

import pytest

from famstore import Refused, sessions
from famstore.checks import claims
from famstore.oversight.actions import closing, dismissing
from famstore.prompting.prime import prime
from support.fams import git
from support.review import commit, findings, news
from support.stories import put


def test_a_claim_that_passes_only_because_of_an_uncommitted_file_is_caught(fam, ada, bo, tree):
    head = commit(tree, {"test.sh": "cat fixture.txt\n"})
    put(tree / "fixture.txt", "22 passed\n")
    claim = claims.add(ada, "22 tests pass", "sh test.sh", "22 passed")
    commit(tree, {"fixture.txt": "22 passed\n"})
    assert (claim.commit, claim.state, findings(fam)) == (head, "unchecked", [])
    verdict = f"bo ran it at commit {head[:8]}, and the command exited with status 1."
    assert claims.run(bo, claim.id).verdict == verdict
    assert news(fam, "ada") == [f"Your claim {claim.id[:8]} failed: 22 tests pass\n{verdict}"]
    assert [(f.kind, f.actor, f.id) for f in findings(fam)] == [("failed_check", "ada", claim.id)]
    assert claims.run(bo, claims.add(ada, "Now they do", "sh test.sh", "22 passed").id).state == "held"


@pytest.mark.parametrize(
    ("command", "expect", "state"),
    [
        ("echo 22 passed", "22 passed", "held"),
        ("echo 11 passed", "22 passed", "failed"),
        ("echo 122 passed", "22 passed", "failed"),
        ("echo 22 passed; exit 1", "22 passed", "failed"),
        (r"printf '\033[32m22\033[0m passed' >&2", "22 passed", "held"),
        ("echo 22 passed; seq 9000", "22 passed", "held"),
        ("echo abc", "a.c", "failed"),
        ("true", "", "held"),
    ],
)
def test_a_claim_holds_if_its_command_passes_and_prints_what_was_expected(ada, bo, command, expect, state):
    assert claims.run(bo, claims.add(ada, "It works", command, expect).id).state == state


def test_a_claim_can_be_run_after_its_commit_was_rewritten_and_collected(ada, bo, repo, tree):
    commit(tree, {"proof.txt": "1\n"})
    claim = claims.add(ada, "It is there", "test -e proof.txt")
    git(tree, "reset", "-q", "--hard", "main")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")
    assert claims.run(bo, claim.id).state == "held"


def test_a_command_that_could_hide_part_of_itself_on_screen_is_refused(fam, ada):
    for command in ("true \x1b[8m; false", "true" + " " * 2000 + "; false", " "):
        with pytest.raises(Refused):
            claims.add(ada, "It works", command)
    assert claims.every(fam) == ()


def test_a_dismissed_failure_comes_back_when_it_fails_again(fam, ada, bo, operator):
    failed = claims.run(bo, claims.add(ada, "It works", "false").id)
    dismissing.dismiss(operator, [failed])
    assert findings(fam) == []
    assert [run.actor for run in claims.run(ada, failed.id).runs] == ["bo", "ada"]
    assert [finding.kind for finding in findings(fam)] == ["failed_check"]


def test_the_close_preview_lists_cited_claims_that_are_unchecked_or_failed(fam, ada, bo, operator, clock):
    held, failed, unchecked, _uncited = (
        claims.add(ada, text, command)
        for text, command in (("Sound", "true"), ("Fast", "false"), ("Safe", "true"), ("Other", "false"))
    )
    for claim in (held, failed):
        claims.run(bo, claim.id)
    sessions.start(ada, "auth", "ada,bo", "Tokens?")
    sessions.append(bo, "auth", f"See {unchecked.id[:8]}.")
    sessions.append(ada, "auth", "CLOSEOUT: done" + claims.citation(fam, [held.id, failed.id]))
    assert closing.close(operator, ["auth"]).warnings == (
        f"The cited claim {failed.id[:8]} is failed: Fast",
        f"The cited claim {unchecked.id[:8]} is unchecked: Safe",
    )


def test_prime_names_the_two_newest_unchecked_claims_of_others_and_runs_none(fam, ada, bo, clock):
    made = []
    for author in (ada, ada, ada, ada, bo):
        clock.advance(1)
        made.append(claims.add(author, "It works", "true"))
    claims.run(bo, made[3].id)
    data, text = (primed := prime(fam, "bo")).data, primed.text
    assert [claim["id"] for claim in data["spot_checks"]] == [made[2].id, made[1].id]
    assert [claim.id[:8] in text for claim in made] == [False, True, True, False, False]
    assert [len(claim.runs) for claim in claims.every(fam)] == [0, 0, 0, 1, 0]
