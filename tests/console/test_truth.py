"""Home tells only the truth: a row for each fault, and none for anything else or for the operator's actions."""

import shutil

from famstore import mail, tasks
from famstore.fam import settings
from famstore.fam.handles import stand_in_agent, stand_in_operator
from famstore.loops import night
from famstore.mail import sending
from famstore.mail.delivery import Receiver
from famstore.oversight.actions import releasing
from famstore.proposals import reviewing
from support.console import SMALL, console, current_row, lines, press, screen_text, until, words
from support.project import Project, reported
from support.review import approved, commit, proposed
from support.stories import claimed_task, put, stuck_message, trouble, worktree


def wakeable(fam):
    put(settings.path(fam), "".join(f"[agents.{name}]\nexec = 'true'\n" for name in fam.agents()))


def kinds(fam):
    return [row.kind for row in trouble(fam, git=True)]


async def test_eight_faults_are_eight_rows_and_each_goes_in_three_keys(repo):
    project = Project(repo, "ada,bo,cy,dee,eli")
    fam, trees = project.fam, project.worktrees
    ada, bo, cy, dee = (stand_in_agent(fam, name) for name in ("ada", "bo", "cy", "dee"))
    wakeable(fam)
    mail.send(ada, "operator", {"text": "Which port?"})
    stuck_message(ada, bo)
    claimed_task(cy, ttl=0.001)
    conflicting = reviewing.submit(
        dee, commit(trees["dee"], {"README.md": "dee's\n"}), "Reword", reviewers="ada"
    )
    reviewing.approve(ada, conflicting.id, conflicting.commit)
    commit(repo, {"README.md": "mine\n"})
    put(trees["ada"] / "left.py", "1\n")
    shutil.rmtree(trees["eli"])
    put(fam.root / "bo/new/torn.json", "{")
    cancelled = tasks.post(ada, {"text": "First"})
    tasks.post(ada, {"text": "Second"}, after=[cancelled.id])
    (fam.root / "tasks/open" / cancelled.file_name).unlink()
    fixes = {
        "Asks you": ["m", "8", "enter"],
        "Stuck message": ["r"],
        "Lease expired": ["r"],
        "Conflicts": ["r"],
        "Not proposed": ["P", "enter"],
        "Worktree broken": ["r", "enter"],
        "Damaged": ["d"],
        "Task stalled": ["d"],
    }
    async with console(fam) as pilot:
        assert len(lines(pilot)) == len(reported("status", cwd=repo)["findings"]) == 8
        while fixes:
            title = next(title for title in fixes if title in current_row(pilot))
            for key in fixes.pop(title):
                await press(pilot, key)
                assert "\n ! " not in screen_text(pilot), screen_text(pilot)
            assert f"{len(fixes)} need" in words(pilot, "#header") or not fixes, screen_text(pilot)
        assert "Nothing needs you" in words(pilot, "#list")
        assert "The night is not started, and has 3 messages to deliver." in words(pilot, "#list")
    assert reported("status", cwd=repo)["findings"] == []


def test_mail_that_waits_for_the_night_is_no_row_unless_an_agents_has_waited_long(fam, ada, operator, clock):
    wakeable(fam)
    mail.send(operator, "bo", {"text": "Tonight, add paging"})
    clock.advance(6 * 3600)
    mail.send(ada, "cy", {"text": "Done"})
    assert kinds(fam) == []
    clock.advance(2 * 3600)
    assert [(row.kind, row.actor) for row in trouble(fam)] == [("unread_backlog", "cy")]


def test_old_mail_that_is_released_waits_afresh(fam, ada, bo, operator, clock):
    stuck_message(ada, bo)
    clock.advance(8 * 3600)
    releasing.release(operator, trouble(fam)[0].targets)
    assert kinds(fam) == []
    clock.advance(2 * 3600)
    assert kinds(fam) == ["unread_backlog"]


def test_a_killed_run_is_one_row_for_its_message_its_lease_and_its_files(fam, ada, repo, clock):
    task = claimed_task(ada)
    sending.dispatch(
        ada, ["ada"], [], "task:notice", {"text": "Take it", "task_id": task.id, "asks": True}, {}
    )
    (server := Receiver(ada)).receive()
    server.seat.leave()
    put(worktree(repo, "ada") / "half.py", "1\n")
    clock.advance(3600)
    [row] = trouble(fam, git=True)
    releasing.release(stand_in_operator(fam), row.targets)
    assert (kinds(fam), tasks.find(fam, task.id).status) == ([], "open")


async def test_the_console_asks_git_again_when_an_agent_stops(fam, ada, repo):
    task, tree = claimed_task(ada), worktree(repo, "ada")
    async with console(fam) as pilot:
        commit(tree, {"a": "1"})
        tasks.complete(ada, task.id)
        await until(pilot, lambda: "Not proposed" in words(pilot, "#list"))
        assert "1 commit on agent/ada" in current_row(pilot)


async def test_the_brief_says_what_is_ready_what_is_undone_and_why_and_who_did_what(fam, ada, bo, cy, repo):
    first = claimed_task(ada, text="Page it")
    approved(ada, bo, worktree(repo, "ada"))
    tasks.complete(ada, first.id)
    tasks.post(ada, {"text": "Document it"}, after=[first.id])
    reviewing.critique(bo, proposed(cy, worktree(repo, "cy"), {"b": "1\n"}).id, "No", "b:1", "blocking")
    async with console(fam) as pilot:
        assert ("Ready to merge" in current_row(pilot), lines(pilot, "#brief")[-1]) == (
            True,
            "Agents 1 ada 1 task",
        )
        await press(pilot, "b")
        assert "ada 1 task bo nothing cy nothing" in words(pilot, "#box")
        assert "Page the list back with cy: bo has a blocking critique: No" in words(pilot, "#box")
        assert f"Document it waits for {first.name} (can land)" in words(pilot, "#box")


async def test_the_feed_folds_routine_traffic_into_a_place_of_its_own(fam, ada, bo):
    mail.send(ada, "bo", {"text": "Hello"})
    mail.ack(bo, mail.receive(bo).id)
    async with console(fam) as pilot:
        await press(pilot, "8")
        assert ([row.split()[3] for row in lines(pilot)], "2 routine steps folded" in screen_text(pilot)) == (
            ["sent"],
            True,
        )
        await press(pilot, *"[[[")
        assert sorted(row.split()[-2] for row in lines(pilot)) == ["acked", "reserved"]


async def test_the_seven_tabs_fit_and_each_older_name_in_the_settings_has_a_place(fam):
    places = {
        "leases": "Leases",
        "contracts": "Contracts",
        "team": "Team",
        "runs": "Runs",
        "feed": "Feed",
        "proposals": "Open",
    }
    put(
        fam.own / "settings.toml",
        "[keys]\n" + "".join(f'{name} = "f{n}"\n' for n, name in enumerate(places, 1)),
    )
    async with console(fam, SMALL) as pilot:
        assert words(pilot, "#tabs") == "[1 Home] 2 Mail 3 Reservations 4 Tasks 5 Sessions 6 Agents 7 Changes"
        for number, label in enumerate(places.values(), 1):
            await press(pilot, f"f{number}")
            assert f"‹{label}›" in words(pilot, "#brief")
    assert trouble(fam) == []


async def test_a_message_is_shown_in_words_with_its_subject_whole_and_its_code_coloured(fam, ada):
    subject = "The importer drops the last row of a file that has no final newline"
    payload = {
        "subject": subject,
        "text": "See:\n```py\nreturn 1\n```",
        "base_commit": "a" * 40,
        "runs": [{"ok": True}],
    }
    mail.send(ada, "bo", payload)
    async with console(fam) as pilot:
        await press(pilot, "2")
        assert subject in current_row(pilot)
        assert "```py return 1 ``` Base commit: aaaaaaaa Runs: - Ok: yes" in words(pilot, "#detail")
        drawn = {
            s.text: s.style.color for strip in pilot.app.screen._compositor.render_strips() for s in strip
        }
        assert len({drawn["return"], drawn["1"], drawn["See:"]}) == 3


def test_what_a_killed_night_left_undone_is_a_row_at_once(fam, ada, bo, repo, clock):
    wakeable(fam)
    night.write(fam, night.Night(clock() - 600, fam.agents()))
    reviewing.critique(bo, proposed(ada, worktree(repo, "ada")).id, "No", "src/paging.py:1", "blocking")
    clock.advance(60)
    assert [row.title for row in trouble(fam, git=True)] == ["Sent back"]
