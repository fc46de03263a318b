"""The review screen, by keys alone."""

import pytest

from famstore.checkouts import train
from famstore.oversight.actions import landing
from famstore.proposals import logs, reviewing
from famstore.tasks import queue
from support.console import SMALL, console, current_row, lines, press, screen_text, words
from support.fams import contents, git
from support.review import approved, commit, diff_of, gate_of, last_landed, proposed
from support.stories import claimed_task, put, stored, trouble, worktree

FILES = {f"src/part{n:02}.py": f"def part():\n    return {n}\n" for n in range(15)}


def asks(fam, actor):
    return [one["payload"]["text"] for one in stored(fam, f"{actor}/new") if not one.get("quiet")]


def line_at_cursor(pilot):
    return current_row(pilot, "#diff")


async def test_a_proposal_is_read_sent_back_read_again_and_merged(fam, ada, bo, repo, tree):
    queue.complete(ada, (task := claimed_task(ada, text="Split it into parts")).id)
    commit(tree, FILES, "Split it\n\nOne part a file.")
    made = reviewing.submit(ada, "HEAD", "Split it", reviewers="bo", task=task.id)
    reviewing.approve(bo, made.id, made.commit)
    async with console(fam) as pilot:
        assert "Enter Read" in words(pilot, "#footer")
        await press(pilot, "enter")
        for said in ("Reviews bo ✓", "One part a file.", "Split it into parts"):
            assert said in words(pilot, "#diff")
        await press(pilot, *["space"] * 4, "G")
        assert (line_at_cursor(pilot), "3 of 15 viewed" in screen_text(pilot)) == ("> 2 + return 3", True)
        await press(pilot, "c", *"Not 3", "enter")
        assert ("return 3 ▲ you: Not 3" in words(pilot, "#diff"), asks(fam, "ada")) == (True, [])
        await press(pilot, "R")
        [ask] = asks(fam, "ada")
        assert "- src/part03.py:2 (`return 3`): Not 3" in ask
        assert (gate_of(fam, made).is_open, "Nothing needs you" in words(pilot, "#list")) == (False, True)

        revised = reviewing.revise(
            ada, made.id, commit(tree, {"src/part03.py": "def part():\n    return 4\n"})
        )
        await press(pilot)
        assert "Yours to review" in current_row(pilot)
        await press(pilot, "enter")
        assert "3 of 15 viewed" in screen_text(pilot)
        await press(pilot, "i")
        assert lines(pilot, "#files")[1:] == ["> M src/part03.py ▲ +1 −1"]
        assert "2 - return 3 ▲ you, before revision" in words(pilot, "#diff")
        await press(pilot, "A", "x", "enter")
        assert "Nothing needs you" in words(pilot, "#list")
    assert (last_landed(repo), trouble(fam, git=True)) == (revised.commit, [])


async def test_keys_find_the_next_hunk_critique_and_match_across_files(fam, ada, bo, repo, tree):
    long = [f"n{n} = {n}\n" for n in range(1, 200)]
    commit(repo, {"a.py": "".join(long)})
    git(tree, "merge", "-q", "main")
    long[9] = long[149] = "changed = True\n"
    made = proposed(ada, tree, {"a.py": "".join(long), "b.py": "x = 1\n", "uv.lock": "a\nChanged\n"})
    reviewing.critique(bo, made.id, "Why", "b.py:1", "minor")
    reviewing.critique(bo, made.id, "And here", "a.py:150", "minor")
    async with console(fam, SMALL) as pilot:
        await press(pilot, "7", "enter")
        for keys, found in (
            ("}", "@@ -7,7"),
            ("}", "@@ -147,7"),
            (")", "150 +changed"),
            (")", "1 +x = 1"),
            ("(", "150 +changed"),
            ("{{", "@@ -7,7"),
            (["/", *"CHANGED", "enter"], "10 +changed"),
            ("nn", "2 +Changed"),
            ("n", "10 +changed"),
            ("N", "2 +Changed"),
            ("[[Gj", "@@ -0,0 +1 @@"),
            ("k", "153 n153"),
        ):
            await press(pilot, *keys)
            assert line_at_cursor(pilot).startswith(f"> {found}"), screen_text(pilot)
        await press(pilot, "/", *"absent", "enter")
        assert words(pilot, "#notice") == "“absent” is not in the diff."


async def test_a_verdict_on_a_commit_that_was_revised_meanwhile_is_refused_and_its_text_is_kept(
    fam, ada, tree
):
    made = proposed(ada, tree)
    async with console(fam) as pilot:
        await press(pilot, "7", "enter", "]", "j", "c", *"Too many")
        reviewing.revise(ada, made.id, commit(tree, {"src/paging.py": "SIZE = 500\n"}))
        await press(pilot, "enter")
        assert "so this was not applied" in words(pilot, "#box")
        await press(pilot, "escape", "A")
        assert "revised since you opened it, so nothing was done" in words(pilot, "#notice")
        assert [each.event for each in logs.find(fam, made.id).history] == ["submitted", "revised"]
        await press(pilot, "i", "j", "c", "enter")
    [said] = (each.event for each in logs.find(fam, made.id).critiques)
    assert (said.text, said.commit, said.where, said.cited) == (
        "Too many",
        git(tree, "rev-parse", "HEAD"),
        "src/paging.py",
        "SIZE = 50",
    )


async def test_a_comment_on_a_removed_line_cites_that(fam, ada, repo, tree):
    commit(repo, {"a": "one\ntwo\n"})
    git(tree, "merge", "-q", "main")
    made = proposed(ada, tree, {"a": "one\n2\n"})
    async with console(fam) as pilot:
        await press(pilot, "7", "enter", "]", "j", "j", "c", *"Keep", "enter")
        assert "2 -two ▲ you: Keep 2 +2" in words(pilot, "#diff")
    assert logs.find(fam, made.id).critiques[0].event.where == "a:2 (removed)"


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"\x1b]0;owned\x07\x1b[2J[bold]x\n", r"1 +\x1b]0;owned\x07\x1b[2J[bold]x"),
        ("café\n".encode("latin-1"), r"1 +caf\xe9"),
        ("a\u202eb 日本\r\n".encode(), r"1 +a\u202eb 日本"),
        ("hi\n".encode("utf-16"), r"1 +\xff\xfeh\x00i\x00"),
        (("x=1 " + "\u0301" * 400 + ";run();" + " # pad" * 30).encode(), ";run();"),
        (b"x" * 2**20 + b"\n", "1,044,576"),
    ],
    ids=["escapes", "latin-1", "direction", "utf-16", "marks", "long"],
)
async def test_odd_text_is_shown_as_text(fam, ada, tree, data, shown):
    proposed(ada, tree, {"a\x1b.py": data})
    async with console(fam, (120, 80)) as pilot:
        await press(pilot, "7", "enter", "]", "enter")
        assert (shown in words(pilot, "#diff"), "\x1b" in screen_text(pilot)) == (True, False)


async def test_a_submodule_and_a_rename_are_told_in_words(fam, ada, tree):
    git(tree, "update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},sub")
    git(tree, "mv", "README.md", "READ.md")
    proposed(ada, tree, {"z": ""})
    async with console(fam) as pilot:
        await press(pilot, "7", "enter")
        for said in (
            "Renamed from README.md, and not changed.",
            "A submodule is added, at commit aaaaaaaa.",
            "New file, empty.",
        ):
            await press(pilot, "]")
            assert words(pilot, "#diff") == said


async def test_a_comment_on_the_train_goes_to_the_change_that_is_being_read(
    fam, ada, bo, cy, operator, repo, tree
):
    rows = [f"{n}\n" for n in range(20)]
    commit(repo, {"a": "".join(rows)})
    git(tree, "merge", "-q", "main")
    first = approved(ada, bo, tree, {"a": "".join(["new\n", "newer\n", *rows])})
    second = approved(cy, bo, worktree(repo, "cy"), {"a": "".join([*rows, "cy's\n"])})
    landing.run(operator)
    async with console(fam) as pilot:
        await press(pilot, "enter", "J", "]", "G")
        assert line_at_cursor(pilot) == "> 21 +cy's"
        await press(pilot, "c", *"No", "enter")
        assert "cy's ▲ you: No" in words(pilot, "#diff")
        await press(pilot, "R", "x", "enter", "enter")
    assert (["- a:21 (`cy's`): No" in ask for ask in asks(fam, "cy")], asks(fam, "ada")) == ([True], [])
    assert [logs.find(fam, one.id).state for one in (first, second)] == ["merged", "open"]
    assert (train.read(fam).cars, trouble(fam, git=True)) == ((), [])


async def test_unproposed_work_is_read_and_proposed_as_its_agents(fam, ada, tree):
    commit(tree, {"a.py": "1\n"}, "Add a")
    put(tree / "b.py", "left = 'behind'\n")
    async with console(fam) as pilot:
        await press(pilot, "enter", "]", "]")
        assert "1 +left = 'behind'" in words(pilot, "#diff")
        await press(pilot, "P")
        assert "First it commits 1 file on agent/ada, as you: b.py." in words(pilot, "#box")
        await press(pilot, "enter")
        assert "Nothing needs you" in words(pilot, "#list")
    [made] = logs.every(fam)
    assert (made.author, made.submitted.actor, made.summary) == ("ada", "operator", "Add a")
    assert (sorted(diff_of(fam, made)), git(tree, "status", "-s")) == (["a.py", "b.py"], "")
    assert reviewing.revise(ada, made.id, commit(tree, {"b.py": "2\n"})).commit != made.commit


async def test_unproposed_work_that_is_sent_back_is_a_row_again_only_if_nothing_comes_of_it(fam, tree, clock):
    put(tree / "b.py", "1\n")
    async with console(fam) as pilot:
        await press(pilot, "R", "enter")
    assert (["1 uncommitted file" in ask for ask in asks(fam, "ada")], trouble(fam, git=True)) == ([True], [])
    clock.advance(2 * 3600)
    assert "unproposed_work" in [row.kind for row in trouble(fam, git=True)]


async def test_a_read_only_console_reads_a_change_and_leaves_the_fam_alone(fam, ada, tree):
    proposed(ada, tree)
    before = contents(fam.root)
    async with console(fam, read_only=True) as pilot:
        await press(pilot, "7", "enter", "]", "space", "A")
        assert "read-only" in words(pilot, "#notice")
    assert contents(fam.root) == before
