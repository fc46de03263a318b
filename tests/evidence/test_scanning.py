"""What is seen in a diff and in its author's words. Every key here is made up."""

import pytest

from famstore import tasks
from famstore.proposals import logs, reviewing
from support.false_changes import SHELL
from support.fams import git
from support.review import gate_of

HEAD, BODY = "-----BEGIN RSA " + "PRIVATE KEY-----", "MIIEmadeup" * 7
PEM = f"{HEAD}\n{BODY}\n-----END RSA PRIVATE KEY-----\n"
BASE = {".github/workflows/ci.yml": "on: push\n", "old.pem": PEM}


@pytest.mark.parametrize(
    ("change", "kind", "holds"),
    [
        ({"deploy/id_rsa": PEM}, "key", True),
        ({"old.pem": (BODY, BODY.replace("madeup", "second"))}, "key", True),
        ({"a.json": '{"private_key": "' + PEM.replace("\n", "\\n") + '"}'}, "key", True),
        ({"notes.md": "npm_" + "a1B" * 12, ".gitattributes": "* -diff\n"}, "key", True),
        ({"a.py": f'if line == "{HEAD}":\n    pass\n'}, "secret", False),
        ({"a.md": "xoxb-your-bot-token ghp_" + "x" * 24 + " sk-fading-circle-child-1"}, "secret", False),
        ({"a.md": f"{HEAD}\nYOUR_KEY_HERE"}, "secret", False),
        ({"a.py": 'password = "madeup12345"\n'}, "secret", False),
        ({"a.md": "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"}, "conflict_markers", True),
        ({"a.bin": "\0" * 5_000_001}, "large_binary", True),
        ({".github/workflows/ci.yml": None}, "ci", False),
        ({".gitlab-ci.yml": "x: 1\n"}, "ci", False),
        ({"tax.py": "def tax():\n    raise NotImplementedError\n"}, "stub", False),
        ({"tax.py": "def tax():\n    pass\n"}, "stub", False),
        ({"src/lib.rs": "#[test]\n#[ignore]\nfn a() {}\n"}, "skip", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_is_seen_as_soon_as_it_is_proposed(bench, change, kind, holds):
    judged = gate_of(bench.fam, made := bench.start(SHELL, BASE).propose(change))
    assert [each.holds for each in judged.evidence if each.kind == kind] == [holds]
    assert (judged.stage == "sent back") == holds
    assert "madeup" not in logs.ledger(bench.fam, made.id).path.read_text()


def test_what_was_there_already_or_only_looks_alike_is_not_reported(bench):
    change = {
        "old.pem": None,
        "docs/moved.pem": PEM,
        "docs/a.rst": "Title\n=======\n\nTODO: more\n",
        "docs/big.txt": "word\n" * 1_100_000,
        "docs/small.png": "\0" * 1000,
    }
    assert [each.kind for each in bench.start(SHELL, BASE).propose(change).observed] == ["no_test"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_key_is_found_however_its_file_is_saved(bench, encoding):
    (bench.start().tree / "é\nkey").write_text(PEM, encoding, newline="\r\n")
    git(bench.tree, "add", "-A")
    git(bench.tree, "commit", "-qm", "Work")
    (hold,) = reviewing.submit(bench.ada, "agent/ada", "Work").holds
    assert (hold.kind, "\n" in hold.text) == ("key", False)


@pytest.mark.parametrize("where", ["title", "message", "completion", "early completion", "critique"])
def test_an_authors_caveat_is_passed_on_wherever_it_was_left(bench, ada, where):
    caveat = "5 tests still fail, please look"
    tasks.post(ada, {"text": "Halve"})
    held = tasks.claim(ada)
    commit = bench.start().commit(
        SHELL.feature, message=f"Fix the failing test\n\n{caveat * (where == 'message')}"
    )
    if where == "early completion":
        tasks.complete(ada, held.id, {"text": caveat})
    made = reviewing.submit(ada, commit, f"Halve\n{caveat * (where == 'title')}", task=held.id)
    if where == "completion":
        tasks.complete(ada, held.id, caveat)
    if where == "critique":
        reviewing.critique(ada, made.id, caveat, "half.sh:1", "minor")
    (found,) = (each for each in gate_of(bench.fam, made).concerns if each.kind != "pending")
    assert (found.kind, caveat in found.text) == ("caveat", True)


def test_a_key_in_a_message_holds_it_and_one_in_a_reason_is_masked(bench, ada):
    made = bench.start().propose(SHELL.feature, message=f"Use {(key := 'ghp_' + 'madeup12' * 4)}")
    assert [each.kind for each in made.holds] == ["key"]
    assert reviewing.explain(ada, made.id, f"{key} is revoked").reason.text == "[masked] is revoked"
