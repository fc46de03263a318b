"""Proposals and claims in the console."""

import pytest

from famstore.checks import claims
from famstore.proposals import logs, reviewing
from support.console import SMALL, WIDE, console, current_row, lines, press, screen_text, words
from support.fams import git
from support.review import approved, commit, configure, last_landed, steps
from support.stories import read_all, repo_state


async def test_the_checks_are_shown_then_run_and_only_then_is_a_merge_offered(fam, ada, bo, repo, tree):
    configure(fam, "echo 12 passed")
    made = approved(ada, bo, tree)
    reviewing.critique(bo, made.id, "A setting, one day", "src/paging.py:1", "minor")
    async with console(fam) as pilot:
        await press(pilot, "7")
        assert "+SIZE = 50 ▲ bo, minor: A setting, one day 2 +FIRST = 1" in words(pilot, "#detail")
        assert "x Merge" not in words(pilot, "#footer")
        await press(pilot, "x")
        assert "cannot land. The checks have not been run" in words(pilot, "#notice")
        await press(pilot, "e")
        assert ("$ echo 12 passed" in lines(pilot, "#box"), steps(fam, made)[-1]) == (True, "critiqued")
        await press(pilot, "enter")
        assert "$ echo 12 passed passed 12 passed" in words(pilot, "#detail")
        assert "x Merge" in words(pilot, "#footer")
        await press(pilot, "x")
        assert f"Applies ada's change, {made.commit[:12]}, as one commit on main" in words(pilot, "#box")
        await press(pilot, "enter")
        assert current_row(pilot) == "> landed ada Page the list 1m"
        assert lines(pilot, "#detail")[1] == f"Stage landed as {git(repo, 'rev-parse', 'HEAD')[:8]}"
    assert last_landed(repo) == made.commit


async def test_a_claims_command_is_shown_first_and_runs_only_on_enter(fam, ada, tmp_path):
    command = f"touch {tmp_path / 'ran'}; false"
    claim = claims.add(ada, "It works", command)
    async with console(fam) as pilot:
        await press(pilot, "7", "e")
        assert command.replace(" ", "") in words(pilot, "#box").replace(" ", "")
        assert "ada wrote this command." in words(pilot, "#box")
        await press(pilot, "escape")
        assert not (tmp_path / "ran").exists()
        await press(pilot, "e", "enter")
        assert words(pilot, "#notice").startswith("✗ The claim failed.")
    assert [(run.actor, run.held) for run in claims.find(fam, claim.id).runs] == [("operator", False)]


async def test_a_command_whose_end_is_off_the_screen_says_so_at_the_top(fam, ada):
    claims.add(ada, "It works", "true" + "\n" * 40 + "false")
    async with console(fam, SMALL) as pilot:
        await press(pilot, "7", "e")
        assert lines(pilot, "#box")[0] == "The command has 41 lines and 49 characters. Read it to its end."


async def test_a_conflict_shows_before_any_key_and_the_proposal_can_be_withdrawn(fam, ada, bo, repo, tree):
    made = approved(ada, bo, tree, {"README.md": "ada's\n"})
    commit(repo, {"README.md": "mine\n"})
    read_all(ada, bo)
    before = repo_state(repo)
    async with console(fam) as pilot:
        assert "Conflicts" in current_row(pilot)
        await press(pilot, "7")
        assert "sent back ada" in current_row(pilot)
        assert "Merge conflict in README.md, against main." in words(pilot, "#detail")
        await press(pilot, "x")
        assert "cannot land. Merge conflict in README.md" in words(pilot, "#notice")
        await press(pilot, "d", "enter")
    assert (repo_state(repo), logs.find(fam, made.id).state) == (before, "withdrawn")


@pytest.mark.parametrize(("size", "more"), [(WIDE, False), (SMALL, True)])
async def test_a_title_is_listed_whole_and_the_border_says_more_only_if_there_is(
    fam, ada, bo, tree, size, more
):
    title = "Stop checkout sessions timing out"
    made = reviewing.submit(ada, commit(tree, {"a.py": "1\n2\n3\n"}), title, reviewers="bo")
    reviewing.approve(bo, made.id, made.commit)
    async with console(fam, size) as pilot:
        await press(pilot, "7")
        assert (title in current_row(pilot), "↓ more" in screen_text(pilot)) == (True, more)
