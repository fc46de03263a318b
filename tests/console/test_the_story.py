"""What a morning says by itself, and the keys of an evening."""

import pytest

from famstore import mail
from famstore.checkouts import train
from famstore.loops import night
from famstore.oversight.actions import landing, planning, proposing
from famstore.oversight.reports import graph
from famstore.pipeline import Pipeline, loading
from famstore.proposals import reviewing
from famstore.runs.record import Book
from famtui.demo import stage
from support.console import SMALL, console, current_row, lines, press, screen_text, select, words
from support.drafts import PLAN, drafter, saying
from support.fams import Clock, git
from support.loops import wait_until
from support.mornings import bad_morning
from support.plans import crewed, load, operate, stop
from support.project import Project
from support.review import approved
from support.stories import put, stored, worktree
from support.terminal import Terminal, famtui


async def test_a_bad_morning_says_what_was_achieved_what_was_not_why_and_which_key(tmp_path):
    fam = bad_morning(tmp_path, Clock())
    async with console(fam, SMALL) as pilot:
        assert "6 of 12 ready. The night stopped at 02:36: it hit the $13 cap." in words(pilot, "#brief")
        assert lines(pilot)[:3] == [
            "> ? 3 Refund a cancelled order cy asks you holds up 7, 12",
            "✗ 4 Compute sales tax bo sent it back 3 times holds up 8, 12",
            "■ 11 Show stock on the product page not begun: the cap holds up 12",
        ]
        assert words(pilot, "#footer").startswith("m Reply d Ack x Land 6 S Go on ($13)")
        assert "Reservations 1 stuck: ada, 5h Sessions 1 ready to close" in words(pilot, "#summary")
        await press(pilot, "tab", "tab", "tab", "r")
        assert stored(fam, "ada/processing") == []
        await press(pilot, "4")
        assert [line.split()[-1] for line in lines(pilot) if "waits for" in line] == ["11", "3", "4"]
        assert "cap 02:36" in words(pilot, "#summary")
        await press(pilot, "6")
        assert "stopped at 02:36" in current_row(pilot)
        await press(pilot, "1", "g", "x", "enter")
        assert "6 of 12 landed." in words(pilot, "#brief")
    told = famtui("--root", fam.root, "status").stdout
    assert all(each in told for each in ("it hit the $13 cap.", "Why 6 are not done", "holds up 8 and 12")), (
        told
    )


async def test_the_train_is_read_change_by_change_and_one_is_left_out_from_there(
    fam, operator, ada, bo, cy, repo
):
    first = approved(ada, bo, worktree(repo, "ada"), {"z.py": "first\n"})
    approved(cy, bo, worktree(repo, "cy"), {"a.py": "second\n"})
    landing.run(operator)
    async with console(fam, SMALL) as pilot:
        await press(pilot, "7", "enter", "]")
        assert ("+first" in words(pilot, "#diff"), "a.py" in screen_text(pilot)) == (True, False)
        await press(pilot, "]", "]", "d", "enter")
        assert ("+second" in words(pilot, "#diff"), "left out" in words(pilot, "#files")) == (True, True)
        assert [car.proposal for car in train.read(fam).cars] == [first.id]
        await press(pilot, "u")
        assert "2 of 2 will land" in words(pilot, "#header")
        await press(pilot, "d", "enter", "x", "enter")
        assert "[7 Changes]" in words(pilot, "#tabs")
    assert git(repo, "ls-files", "a.py", "z.py") == "z.py"


async def test_what_was_revised_since_it_was_read_does_not_land(fam, operator, ada, bo, cy, repo):
    first = approved(ada, bo, top := worktree(repo, "ada"), {"z.py": "first\n"})
    landing.run(operator)
    async with console(fam, SMALL) as pilot:
        await press(pilot, "7", "enter")
        approved(cy, bo, worktree(repo, "cy"), {"a.py": "second\n"})
        put(top / "z.py", "other\n")
        git(top, "commit", "-am", "Other")
        reviewing.approve(bo, first.id, reviewing.revise(ada, first.id, "agent/ada").commit)
        landing.run(operator)
        await press(pilot)
        assert "2 of 2 will land" in words(pilot, "#header")
        await press(pilot, "J", "x")
        assert "has been revised since you read it" in words(pilot, "#notice")
        await press(pilot, "J", "x", "enter")
    assert (repo / "z.py").read_text() == "other\n"


async def test_leaving_a_change_out_is_one_cause_and_does_not_change_what_the_night_did(tmp_path):
    fam = stage.good_morning(tmp_path, Clock())
    async with console(fam, SMALL) as pilot:
        told = words(pilot, "#brief").partition("8 of 8 ready. ")[2]
        assert told.startswith("The night finished the plan at")
        await select(pilot, "2 Add refresh tokens")
        await press(pilot, "d", "enter")
        assert words(pilot, "#brief").endswith(f"5 of 8 ready. {told}")
        assert [line.lstrip("> ") for line in lines(pilot) if "✗" in line or "◐" in line] == [
            "✗ 2 Add refresh tokens dropped holds up 6, 8"
        ]
        await press(pilot, "4")
        assert [line.split("waits for ")[1][0] for line in lines(pilot) if "waits for" in line] == ["2", "6"]
        await press(pilot, "u", "1")
        assert words(pilot, "#brief").endswith(f"8 of 8 ready. {told}")


@pytest.mark.parametrize("name", ["~plan.md", "~nobody-here/plan.md"])
def test_a_plan_whose_name_begins_with_a_tilde_is_looked_for(fam, repo, name):
    assert planning.path_of(fam, name) == repo / name


def test_a_task_hangs_under_its_deepest_prerequisite_wherever_that_is_written(fam, operator, tmp_path):
    text = "1. a (after 4)\n2. b\n3. c (after 1, 2)\n4. d\n"
    ids = loading.post(operator, loading.read(fam, put(tmp_path / "PLAN.md", text)))
    found = graph.tree(Pipeline(fam).tasks(ids.values()))
    assert [(each.standing.task.label, each.depth) for each in found] == [
        ("2", 0),
        ("4", 0),
        ("1", 1),
        ("3", 2),
    ]


def test_the_next_evening_has_last_nights_terms_and_the_night_says_why_it_ended(repo):
    project = crewed(repo)
    load(project, "1. one\n2. two (after 1)\n3. three (after 2)\n")
    operate(project, "start", "--train", "--until", "8h", "--max-total", "2")
    wait_until(lambda: night.read(project.fam).ended_at)
    assert "1 of 3 ready" in (told := operate(project, "status")), told
    assert ("it had used its 2 wakes" in told, "not begun: no wakes left" in told) == (True, True), told
    worked, reviewed = sorted(Book(project.fam).every(), key=lambda run: run.started_at)
    assert (reviewed.reviews, list(reviewed.tasks)) == (True, list(worked.tasks))
    before = night.read(project.fam)
    with Terminal(cwd=repo) as terminal:
        for seen, key in (("S Go on|S Start", "S"), ("as last night", "\r")):
            terminal.wait_until(lambda seen=seen: any(each in terminal.text for each in seen.split("|")))
            terminal.press(key)
        terminal.wait_for("2 of 3 ready")
    stop(project)
    again = night.read(project.fam)
    assert (again.max_total, again.until > before.until) == (2, True)


async def test_a_plan_is_drafted_and_loaded_in_the_console(repo):
    drafter(project := Project(repo), saying(PLAN))
    async with console(project.fam) as pilot:
        await press(pilot, "4", "o", *"Page it", "enter", "enter")
        await pilot.app.settled()
        assert "ada drafted PLAN.md" in words(pilot, "#box")
        await press(pilot, "enter")
        assert [line.split()[-1] for line in lines(pilot)] == ["up", "1"]
        put(repo / "PLAN.md", PLAN.replace("Add paging", "Add pagings"))
        await press(pilot, "o", "enter")
        assert "It is the same task" in words(pilot, "#box")
        await press(pilot, "space", "enter")
    assert sorted(one["payload"]["text"][:11] for one in stored(project.fam, "tasks/open")) == [
        "Add pagings",
        "Document it",
    ]


def test_a_review_is_charged_to_the_task_reviewed_and_not_to_one_that_its_reviewer_holds(repo):
    project = crewed(repo, "ada,bo")
    held = project.json("bo", "task", "post", "Held")["id"]
    project.json("bo", "task", "claim", held)
    load(project, "1. one @ada\n")
    operate(project, "loop", "--all", "--max-total", "2")
    (review,) = (run for run in Book(project.fam).every() if run.actor == "bo")
    assert list(review.tasks.values()) == ["one"]
    offers = project.json("ada", "search", "type:task:notice", "ready")
    assert {each["from"] for each in offers} == {"famtui"}


def test_any_character_that_is_typed_reaches_the_message(fam, ada):
    mail.send(ada, "operator", {"text": "Which?"})
    with Terminal("--root", fam.root) as terminal:
        terminal.wait_for("Which?")
        terminal.press("m")
        terminal.wait_for("Ctrl+E")
        for character in (text := "a\u3000b\u00a0c\u200cd\u202f§"):
            terminal.press(character)
        terminal.wait_until(lambda: "§".encode() in terminal.raw)
        terminal.press("\r")
        terminal.wait_until(lambda: stored(fam, "ada/new"))
    assert stored(fam, "ada/new")[0]["payload"]["text"] == text


@pytest.mark.parametrize("name", ["a\nNo hook runs.py", "a\x1b[2Jb.py", "a\u2028b.py"])
def test_a_files_name_stays_on_its_line_in_a_preview(fam, operator, repo, name):
    put(worktree(repo, "ada") / name, "")
    preview = proposing.propose(operator, "ada")
    assert all(each.isprintable() for each in (*preview.lines, preview.message))
