"""The brief, snoozing, alerts, settings, and the views of conversations, the team and all activity."""

import re
from pathlib import Path

from famstore import mail, sessions, tasks
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.index.database import path_of
from famstore.mail import addressing
from famstore.team import intent
from support.console import SMALL, console, current_row, lines, press, screen_text, settled, until, words
from support.fams import git_repo, write_manifest
from support.stories import claimed_task, foreign_message, places, put, read_all, worktree
from support.terminal import Terminal


def bells(terminal):
    """The same byte also ends a command to the terminal."""
    return re.sub(rb"\x1b\][^\a\x1b]*\a", b"", terminal.raw).count(b"\a")


async def go_to_place(pilot, label):
    [index] = [i for i, line in enumerate(lines(pilot, "#places")) if label in line]
    await press(pilot, *"]" * index)


async def test_the_brief_outlasts_quitting_and_ends_with_a_full_stop(fam, ada, clock):
    tasks.complete(ada, claimed_task(ada, text="Lint").id)
    clock.advance(60)
    async with console(fam) as pilot:
        assert "Tasks done 1 Lint" in words(pilot, "#brief")
    async with console(fam) as pilot:
        told = [
            "last 24h: 1 task done, 1 task posted b Brief . Caught up",
            "Tasks done 1 Lint",
            "Agents 1 ada 1 task",
        ]
        assert lines(pilot, "#brief") == told
        assert words(pilot, "#header") == "famtui acme all quiet no sandbox S Start 08:43"
        await press(pilot, ".")
        assert "Lint" not in screen_text(pilot)
        await press(pilot, "u")
        assert lines(pilot, "#brief") == told


async def test_a_small_terminal_shows_a_questions_words_without_scrolling(fam, ada):
    mail.send(ada, "operator", {"subject": "Ship?", "body": "A fix takes a day."})
    async with console(fam, SMALL) as pilot:
        assert lines(pilot, "#detail")[:3] == [
            "ada wrote to you at 08:42, and you have not answered.",
            "Ship?",
            "A fix takes a day.",
        ]


async def test_a_snoozed_row_is_listed_apart_and_can_be_woken(fam, stuck):
    async with console(fam) as pilot:
        await press(pilot, "z")
        assert words(pilot, "#list").endswith("1 row is snoozed.")
        await press(pilot, "Z", "z", "Z")
        assert lines(pilot) == ["> !! Stuck message bo Review the parser 0s"]
    assert places(fam, stuck) == ["bo/processing"]


def test_a_new_question_rings_once_and_is_counted_in_the_title(fam, repo, ada, stuck):
    write_manifest(fam.root.with_name("fam-old"), ["ada"], repo)
    with Terminal("--root", fam.root, cwd=repo) as terminal:
        terminal.wait_until(lambda: terminal.screen.title == "(2) famtui acme")
        assert bells(terminal) == 0
        mail.send(ada, "operator", {"text": "Ship?"})
        terminal.wait_until(lambda: terminal.screen.title == "(3) famtui acme")
        terminal.press("q")
        terminal.finish()
    assert bells(terminal) == 1


async def test_a_theme_and_a_key_apply_at_once_and_end_with_their_setting(fam, stuck):
    async with console(fam) as pilot:
        put(settings.path(fam), '[console]\ntheme = "nord"\n[keys]\nrelease = "R"\n')
        await settled(pilot)
        await press(pilot, "r")
        assert (pilot.app.theme, places(fam, stuck)) == ("nord", ["bo/processing"])
        assert words(pilot, "#footer").startswith("R Release")
        await press(pilot, "R")
        assert places(fam, stuck) == ["bo/new"]
        settings.path(fam).unlink()
        await settled(pilot)
        assert pilot.app.theme == "dark"


async def test_the_palette_counts_another_fams_findings_and_switches_to_it(fam, tmp_path, clock, monkeypatch):
    monkeypatch.setattr("famstore.fam.gate.as_operator", stand_in_operator)
    write_manifest(root := tmp_path / "shop-fam", ["dee"], git_repo(Path.home() / "shop"))
    registry.remember(root)
    mail.send(stand_in_agent(Fam(root), "dee"), "operator", {"text": "Open on Sunday?"})
    async with console(fam) as pilot:
        await press(pilot, ":", *"shop")
        await until(pilot, lambda: lines(pilot, "#choices") == ["> Switch fam shop ~/shop 1 needs you"])
        await press(pilot, "enter")
        assert "Asks you dee Open on Sunday?" in current_row(pilot)


async def test_mail_is_read_as_threads_by_group_and_by_sender_with_receipts(fam, ada, bo, clock):
    addressing.set_group(ada, "release", "bo,cy")
    asked = mail.send(ada, "@release", {"text": "Ready?"})
    read_all(bo)
    clock.advance(60)
    mail.send(bo, "ada", {"text": "Yes"}, in_reply_to=asked.id)
    async with console(fam) as pilot:
        await press(pilot, "2")
        assert lines(pilot, "#places")[:4] == ["> All mail 2", "ada 1", "bo", "cy 1"]
        await go_to_place(pilot, "Threads")
        assert lines(pilot, "#detail") == ["▍ada to bo, cy 08:42", "Ready?", "▍bo to ada 08:43", "Yes"]
        await press(pilot, "]")
        assert lines(pilot) == ["> 1/2 acked → bo, cy Ready? 1m"]
        await press(pilot, "]")
        assert lines(pilot, "#detail")[1:3] == ["bo acked 08:42", "cy unread"]


async def test_team_shows_intent_work_held_branch_and_changed_files(fam, repo, ada):
    put(worktree(repo, "ada") / "src/new.py", "")
    claimed_task(ada, text="Migrate the tables")
    intent.declare(ada, "Moving the sessions to the new tables")
    async with console(fam) as pilot:
        await press(pilot, "6")
        row = "> ada ○ not started ▁▁▁▁▁▁▁▆ Moving the sessions to the new tables holds 1 agent/ada"
        assert current_row(pilot) == row
        assert "Holds Migrate the tables 1m left" in lines(pilot, "#detail")
        assert lines(pilot, "#detail")[-2:] == ["Changed 1 file", "src/new.py untracked"]


async def test_the_feed_follows_what_botfam_writes_and_enter_goes_to_the_item(fam, ada, clock):
    sessions.start(ada, "auth", "ada")
    clock.advance(120)
    async with console(fam) as pilot:
        await press(pilot, "8")
        entry = f'{{"id":"{"ab" * 16}","actor":"cy","ts":{clock() - 60},"body":"From botfam"}}\n'
        put(fam.root / "sessions/auth/session.jsonl", entry)
        foreign_message(fam, ts=clock())
        news = ["08:44 ada sent → bo: Café", "08:43 cy wrote in auth: From botfam"]
        await until(pilot, lambda: [line.removeprefix("> ") for line in lines(pilot)[:2]] == news)
        await press(pilot, "g", "enter")
        assert "[2 Mail]" in words(pilot, "#tabs")
        assert current_row(pilot) == "> unread ada → bo Café 0s"


async def test_the_feed_spells_out_a_message_handed_back(fam, ada, bo, clock):
    mail.send(ada, "bo", {"text": "Hello"})
    held = mail.receive(bo)
    clock.advance(60)
    mail.nack(bo, held.id)
    async with console(fam) as pilot:
        await press(pilot, "8")
        assert current_row(pilot) == "> 08:43 bo handed back Hello"


async def test_search_rebuilds_an_index_deleted_under_it_and_goes_to_the_hit(fam, ada):
    tasks.post(ada, {"title": "Parse dates"})
    tasks.post(ada, {"title": "Paint the shed"})
    async with console(fam) as pilot:
        await press(pilot, "s", *"parse")
        await until(pilot, lambda: lines(pilot, "#choices") == ["> task ada Parse dates open 0s"])
        await until(pilot, pilot.app.screen.built.is_set)
        for file in path_of(fam).parent.iterdir():
            file.unlink(missing_ok=True)
        await press(pilot, "ctrl+u", *"shed")
        await until(pilot, lambda: lines(pilot, "#choices") == ["> task ada Paint the shed open 0s"])
        await press(pilot, "enter")
        assert "Paint the shed" in current_row(pilot)
