"""Compact, promote, archive and close."""

import os

import pytest

from famstore import sessions
from famtui.console import runner
from support.console import console, current_row, press, screen_text, select, send, settled, until, words
from support.fams import contents, git
from support.obstacles import failing_hook, hook, merge_under_way, no_identity
from support.stories import MINUTES, finished_session

START, ADDED = "Start", "Add the minutes of session auth"


def commits(repo):
    return git(repo, "log", "--format=%s").splitlines()


async def test_close_previews_then_commits_and_archives_and_undo_keeps_the_commit(fam, repo, auth):
    async with console(fam) as pilot:
        await select(pilot, "Ready to close")
        await press(pilot, "x")
        assert "Commits only this on main in" in words(pilot, "#box")
        assert f"{MINUTES} (3 entries)" in words(pilot, "#box")
        assert commits(repo) == [START]
        await press(pilot, "enter")
        commit = git(repo, "rev-parse", "HEAD")[:8]
        assert f"✓ Closed auth: the minutes are in commit {commit} on main." in words(pilot, "#notice")
        assert (auth / "ARCHIVED").exists()
        await press(pilot, "u")
        assert f"The session is open again; commit {commit} stays." in words(pilot, "#notice")
    assert commits(repo) == [ADDED, START]
    assert (repo / MINUTES).read_text() == (auth / "minutes.md").read_text()
    assert not (auth / "ARCHIVED").exists()


async def test_cancelling_a_preview_changes_nothing(fam, repo, auth):
    before = contents(fam.root)
    async with console(fam) as pilot:
        await press(pilot, "5", "x", "escape", "p", "escape", "a", "escape")
    assert (contents(fam.root), commits(repo)) == (before, [START])


async def test_compact_promote_archive_and_reopen_one_step_at_a_time(fam, repo, auth):
    async with console(fam) as pilot:
        await press(pilot, "5", "c")
        assert words(pilot, "#notice") == "✓ Compacted 3 entries to sessions/auth/minutes.md."
        assert ((auth / "minutes.md").read_text().count("\n## ["), commits(repo)) == (3, [START])
        await press(pilot, "p", "enter")
        assert (current_row(pilot), commits(repo)) == ("> auth promoted 3 entries ada 0s", [ADDED, START])
        await press(pilot, "a")
        assert (current_row(pilot), (auth / "ARCHIVED").exists()) == (
            "> auth archived 3 entries ada 0s",
            True,
        )
        assert "a Reopen" in words(pilot, "#footer")
        await press(pilot, "a")
        assert (current_row(pilot), (auth / "ARCHIVED").exists()) == (
            "> auth promoted 3 entries ada 0s",
            False,
        )


@pytest.mark.parametrize(("key", "committed", "archived"), [("x", 1, 1), ("p", 1, 0), ("a", 0, 1)])
async def test_an_entry_that_arrives_after_the_preview_asks_again(
    fam, repo, bo, auth, key, committed, archived
):
    async with console(fam) as pilot:
        await press(pilot, "5", key)
        sessions.append(bo, "auth", "One more thing")
        await press(pilot, "enter")
        assert "A new entry arrived since the preview." in words(pilot, "#box")
        assert (commits(repo), (auth / "ARCHIVED").exists()) == ([START], False)
        await press(pilot, "enter")
    assert (auth / "ARCHIVED").exists() == archived
    assert ("One more thing" in git(repo, "show", "HEAD")) == committed


async def test_marked_sessions_are_closed_after_one_preview(fam, repo, ada, bo, auth):
    finished_session(ada, bo, "wheels")
    async with console(fam) as pilot:
        await press(pilot, "5", "space", "space", "x")
        assert "Close 2 sessions?" in screen_text(pilot)
        await press(pilot, "enter")
    assert sorted(commits(repo)) == [ADDED, "Add the minutes of session wheels", START]
    assert sorted(path.parent.name for path in fam.root.rglob("ARCHIVED")) == ["auth", "wheels"]


async def test_a_session_whose_participants_never_answered_can_be_closed(fam, repo, ada):
    sessions.start(ada, "auth", "ada,bo,cy", "Anyone?")
    async with console(fam) as pilot:
        await press(pilot, "5", "x")
        assert "! Nobody wrote a closeout. ! bo and cy never wrote." in words(pilot, "#box")
        await press(pilot, "enter")
    assert commits(repo) == [ADDED, START]
    assert (fam.root / "sessions/auth/ARCHIVED").exists()


@pytest.mark.parametrize("obstacle", [failing_hook, no_identity, merge_under_way])
async def test_when_git_refuses_its_reason_is_shown_and_nothing_changes(fam, repo, auth, obstacle):
    reason, before = obstacle(repo), contents(fam.root)
    async with console(fam) as pilot:
        await press(pilot, "5", "x", "enter")
        assert reason in screen_text(pilot)
    assert (commits(repo), git(repo, "status", "--porcelain")) == ([START], "")
    assert contents(fam.root) == before


async def test_the_operator_can_look_around_while_a_git_hook_runs(fam, repo, auth, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_SLOW", 0)
    os.mkfifo(gate := tmp_path / "gate")
    hook(repo, "pre-commit", f"read line < '{gate}'")
    async with console(fam) as pilot:
        await press(pilot, "5", "x")
        monkeypatch.setattr(runner, "_KEY_PATIENCE", 0.1)
        send(pilot, "enter", "2")
        try:
            await until(pilot, lambda: "[2 Mail]" in (text := screen_text(pilot)) and "Working…" in text)
        finally:
            gate.write_text("go on\n")
        await settled(pilot)
        assert words(pilot, "#notice").startswith("✓ Closed auth")


async def test_enter_typed_ahead_waits_for_a_slow_preview(fam, repo, auth, monkeypatch):
    monkeypatch.setattr(runner, "_SLOW", 0)
    monkeypatch.setattr(runner, "_KEY_PATIENCE", 60)
    async with console(fam) as pilot:
        await press(pilot, "5", "x", "enter")
    assert commits(repo) == [ADDED, START]
