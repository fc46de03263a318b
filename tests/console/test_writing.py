"""The operator's own words: messages, tasks, discussions, entries and decisions."""

import pytest
from textual import events

from famstore import mail, sessions
from famstore.mail import addressing
from famstore.sessions import Handoff
from famstore.sessions.session import load
from support.console import SMALL, console, lines, press, settled, until, words
from support.fams import git
from support.stories import put, stored
from support.terminal import Terminal


def texts(fam, actor):
    return [one["payload"]["text"] for one in stored(fam, f"{actor}/new")]


async def test_names_and_groups_are_completed_and_the_receipt_is_shown(fam, ada):
    addressing.set_group(ada, "release", "ada,bo")
    async with console(fam) as pilot:
        await press(
            pilot, "m", *"@r", "tab", "enter", *"Ask", "space", *"@c", "tab", "ctrl+n", *"ok", "enter"
        )
        assert words(pilot, "#notice").endswith("It waits for ada, bo and cy, not started yet.")
    assert [texts(fam, actor) for actor in ("ada", "bo", "cy")] == [["Ask @cy\nok"]] * 3


async def test_an_answered_question_names_its_answer(fam, ada):
    mail.send(ada, "operator", {"text": "Ship?"})
    async with console(fam) as pilot:
        await press(pilot, "m", *"Yes", "enter", "2")
        await until(pilot, lambda: "Ship?" in words(pilot, "#list"))
        await press(pilot, "G")
        [answer] = stored(fam, "ada/new")
        assert f"Answered in message {answer['id'][:8]}." in words(pilot, "#detail")


async def test_a_draft_survives_a_refusal_and_escape(fam):
    async with console(fam) as pilot:
        await press(pilot, "m", *"boo", "enter", *"Hello", "enter")
        assert "Did you mean bo?" in words(pilot, "#note")
        await press(pilot, "escape", "m", "shift+tab", "end", "backspace", "enter", "enter")
        assert texts(fam, "bo") == ["Hello"]
        await press(pilot, "escape", "5", "m")
        assert words(pilot, "#writing") == ""


async def test_pasted_lines_are_text_and_not_keys(fam):
    async with console(fam) as pilot:
        await press(pilot, "m", *"bo", "enter")
        pilot.app.post_message(events.Paste("one\r\nq two"))
        await settled(pilot)
        await press(pilot, "enter")
    assert texts(fam, "bo") == ["one\nq two"]


@pytest.mark.parametrize(
    ("script", "shown", "sent"),
    [
        ("printf ', ship it\\n' > \"$1\"", ", ship it", ", ship it"),
        ("exit 1", "Your text is unchanged.", "Yes"),
    ],
    ids=["saves", "fails"],
)
def test_the_editor_replaces_the_text_unless_it_fails(fam, repo, ada, tmp_path, script, shown, sent):
    put(editor := tmp_path / "editor", f"#!/bin/sh\n{script}\n").chmod(0o755)
    mail.send(ada, "operator", {"text": "Ship?"})
    with Terminal("--root", fam.root, cwd=repo, env={"EDITOR": editor}) as terminal:
        terminal.wait_for("Asks you")
        terminal.press("mYes\x05")
        terminal.wait_for(shown)
        terminal.press("\r")
        terminal.wait_for("✓ Sent")
    assert texts(fam, "ada") == [sent]


async def test_a_task_is_posted_and_its_suggested_owner_is_told(fam):
    async with console(fam) as pilot:
        await press(pilot, "n", "enter")
        assert words(pilot, "#note") == "! The text is empty. Say something in it."
        await press(pilot, *"Lint", "tab", *"bo", *["enter"] * 4)
    [task], [notice] = stored(fam, "tasks/open"), stored(fam, "bo/new")
    assert (task["payload"]["text"], notice["payload"]["task_id"]) == ("Lint", task["id"])


async def test_a_discussion_is_started_and_written_in(fam):
    async with console(fam) as pilot:
        await press(pilot, "5", "n", *"Auth?", "enter", "end", "ctrl+u", *"ada,bo", "enter", *"Why", "enter")
        await press(pilot, "m", *"More", "enter")
    session = load(fam, "auth")
    assert list(session.meta.participants) == ["ada", "bo"]
    assert [(e.actor, e.body) for e in session.entries] == [
        ("operator", "Auth?\n\nWhy"),
        ("operator", "More"),
    ]
    assert [len(texts(fam, actor)) for actor in ("ada", "bo", "cy", "operator")] == [1, 1, 0, 0]


async def test_closing_lists_loose_ends_and_commits_only_the_picked_decision(fam, repo, ada):
    sessions.start(ada, "auth", "ada,bo")
    sessions.append(ada, "auth", "Use cookies", kind="decision")
    picked = sessions.append(ada, "auth", "Use tokens\n\nThey rotate.", kind="decision")
    sessions.append(ada, "auth", "Over to you", handoff=Handoff("Measure it", "retry.kt", "A number"))
    async with console(fam, SMALL) as pilot:
        await press(pilot, "5", "x", "2")
        assert [line for line in lines(pilot, "#box") if line.startswith("!")] == [
            "! Nobody wrote a closeout.",
            "! Nobody followed up ada's handoff: Measure it",
            "! bo never wrote.",
        ]
        await press(pilot, "enter")
    path = f"doc/decisions/2026-06-10-use-tokens-{picked.id[:6]}.md"
    assert git(repo, "show", "--name-only", "--format=").split() == [
        "doc/collab/sessions/auth/session.md",
        path,
    ]
    assert (repo / path).read_text() == (
        "# Use tokens\n\nDecided by ada at 2026-06-10T08:42:00Z, "
        "in session [auth](<../collab/sessions/auth/session.md>).\n\nThey rotate.\n"
    )
