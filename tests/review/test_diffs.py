"""Diffs as they are read back: numbered, of any size, and of any kind of file."""

import random
import tracemalloc
from contextlib import closing

import pytest

from famstore.diffs.patch import ADDED, LONGEST_LINE, REMOVED, SAME
from famstore.oversight.reading.reading import Reading, placed
from famstore.oversight.snapshot.state import Unproposed
from famstore.proposals import reviewing
from famstore.team import changes
from famtui.console import syntax
from support.fams import contents, git
from support.review import commit, diff_of, proposed
from support.stories import put


def on_both(repo, tree, files):
    commit(repo, files)
    git(tree, "merge", "-q", "main")


@pytest.mark.parametrize("seed", range(3))
def test_every_line_has_its_number_in_its_own_file_however_many_chunks_there_are(fam, ada, repo, tree, seed):
    dice, odd = random.Random(seed), ["", "-- a", "++ b", "@@ -1 +1 @@", "diff --git a b", "\\ x", "é" * 300]
    old = [dice.choice(odd) if dice.random() < 0.1 else f"line {n}" for n in range(9000)]
    new = [f"new {n}" if dice.random() < 0.05 else line for n, line in enumerate(old) if dice.random() < 0.9]
    on_both(repo, tree, {"a": "\n".join(old)})
    made = proposed(ada, tree, {"a": "\n".join(new), "b": "1\n"})
    with closing(Reading(fam, made)) as reading:
        patch = reading.comparison.patch(one := reading.comparison.files[0])
        lines = [line for line in map(patch.line, range(patch.rows)) if line.kind in (ADDED, REMOVED, SAME)]
        assert patch.place(patch.rows - 1)[0] > 1
    assert all(line.text == (old if line.kind == REMOVED else new)[line.number - 1] for line in lines)
    assert all(line.text == old[line.old_number - 1] for line in lines if line.kind == SAME)
    assert [sum(line.kind == kind for line in lines) for kind in (ADDED, REMOVED)] == [one.added, one.removed]


def test_each_kind_of_change_is_listed_as_what_it_is(fam, ada, repo, tree):
    on_both(
        repo,
        tree,
        {"old": "1\n2\n3\n", "link": "a\n", "run": "x\n", ".gitattributes": "out.js linguist-generated\n"},
    )
    git(tree, "mv", "old", "né\tw")
    (tree / "link").unlink()
    (tree / "link").symlink_to("run")
    (tree / "run").chmod(0o755)
    git(tree, "add", "-A")
    git(tree, "update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},sub")
    made = proposed(ada, tree, {"logo.png": b"\0\1", "uv.lock": "1\n", "out.js": "1\n", "z": "last\n"})
    with closing(Reading(fam, made)) as reading:
        assert [
            (one.status, one.path, one.was, one.fold, one.is_submodule) for one in reading.comparison.files
        ] == [
            ("T", "link", "", "", False),
            ("A", "logo.png", "", "binary", False),
            ("R", "né\tw", "old", "", False),
            ("A", "out.js", "", "generated", False),
            ("M", "run", "", "", False),
            ("A", "sub", "", "", True),
            ("A", "uv.lock", "", "generated", False),
            ("A", "z", "", "", False),
        ]
    found = diff_of(fam, made)
    assert ([line for line in found["link"] if line[0] == "1"], found["z"][1:]) == (
        ["1 -a", "1 +run"],
        ["1 +last"],
    )


def test_a_change_cannot_fold_itself(fam, ada, tree):
    made = proposed(ada, tree, {".gitattributes": "* -diff linguist-generated\n", "a.py": "1\n"})
    with closing(Reading(fam, made)) as reading:
        assert [one.fold for one in reading.comparison.files] == ["", ""]


def test_a_large_file_is_folded_and_even_unfolded_is_never_in_memory(fam, ada, tree):
    made = proposed(ada, tree, {"big": "x" * 10**6 + "\n" + "a line of it\n" * 10**6 + "the end\n"})
    tracemalloc.start()
    try:
        with closing(Reading(fam, made)) as reading:
            reading.comparison.unfold(one := reading.comparison.files[0])
            patch = reading.comparison.patch(one)
            first, last = patch.line(1), patch.line(patch.next_match("THE END", 0, 1))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (one.fold, len(first.text), first.unshown) == ("large", LONGEST_LINE, 10**6 - LONGEST_LINE)
    assert (last.number, peak < 3e6) == (10**6 + 2, True)


@pytest.mark.parametrize("name", ["notes.txt", "café menu.txt", "..notes"])
def test_a_critique_stays_under_its_line_when_a_revision_moves_that(fam, ada, bo, tree, name):
    def under(proposal):
        with closing(Reading(fam, proposal)) as reading:
            [one] = reading.comparison.files
            return [
                row and reading.comparison.patch(one).line(row)[1:3]
                for row in placed(reading.comparison, one, [proposal])
            ]

    made = proposed(ada, tree, {name: "same\ntwo\nsame\n"})
    assert under(reviewing.critique(bo, made.id, "Again?", f"{name}:3", "minor")) == [(3, "same")]
    assert under(reviewing.revise(ada, made.id, commit(tree, {name: "0\n1\n2\nsame\n"}))) == [(4, "same")]
    assert under(reviewing.revise(ada, made.id, commit(tree, {name: "other\n"}))) == [None]


def test_what_changed_since_the_last_look_leaves_out_what_came_with_the_trunk(fam, ada, repo, tree):
    made = proposed(ada, tree, {"a": "1\n", "b": "1\n"})
    with closing(Reading(fam, made)) as reading:
        reading.note_the_look()
    on_both(repo, tree, {"theirs": "1\n"})
    revised = reviewing.revise(ada, made.id, commit(tree, {"b": "2\n"}))
    assert diff_of(fam, revised, since_last=True) == {"b": ["0 @@ -1 +1 @@", "1 -1", "1 +2"]}


def test_reading_unproposed_work_changes_nothing(fam, ada, repo, tree):
    proposed(ada, tree)
    commit(tree, {"committed": "1\n"})
    put(tree / "README.md", "dirty\n"), put(tree / "untracked", "1\n"), put(tree / ".mcp.json", "{}")
    [work], before = changes.survey(fam), contents(repo)
    assert (sorted(diff_of(fam, Unproposed(work))), contents(repo)) == (
        [".mcp.json", "README.md", "committed", "untracked"],
        before,
    )


def test_colours_follow_the_files_language_and_never_change_the_text():
    names = ("a/b.py", "x.tsx", "Makefile", "Dockerfile", "a.h", "notes.unknown")
    assert [*map(syntax.language_of, names)] == ["py", "tsx", "mf", "docker", "c", ""]
    lines = ["def f():", '    """A', '    b"""\r', "\treturn '\udce9\x1b'", "x" * 9999]
    found = list(syntax.coloured(lines, "py"))
    assert ["".join(text for text, _ in spans) for spans in found] == lines
    assert (("def", "keyword") in found[0], ('    b"""', "good") in found[2]) == (True, True)
    assert syntax.changed_words("size = 50", "size = 20") == [(7, 9)]
    assert syntax.changed_words("size = 50", "import os") == []


def test_unproposed_work_cannot_fold_itself_either(fam, tree):
    put(tree / ".gitattributes", "* -diff linguist-generated\n")
    with closing(Reading(fam, Unproposed(changes.survey(fam)[0]))) as reading:
        assert [one.fold for one in reading.comparison.files] == [""]


def test_a_file_is_viewed_only_for_as_long_as_its_diff_is_the_same(fam, ada, repo, tree):
    made = proposed(ada, tree, {"README.md": "ada's\n", "b": "1\n"})
    with closing(Reading(fam, made)) as reading:
        for one in reading.comparison.files:
            reading.toggle_viewed(one)
    commit(repo, {"README.md": "A fix\n"})
    git(tree, "merge", "-q", "-s", "ours", "main")
    with closing(Reading(fam, reviewing.revise(ada, made.id, "HEAD"))) as reading:
        assert [*map(reading.marks.has_viewed, reading.comparison.files)] == [False, True]
