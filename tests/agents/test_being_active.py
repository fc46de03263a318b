"""Who counts as at work, and what survives a sleep, a wrong clock or a swapped folder."""

import shutil
import subprocess

import pytest

from famstore import Refused, mail, sessions, tasks
from famstore.disk.locks import LockTable
from famstore.fam import presence
from famstore.fam.handles import Fam, stand_in_operator
from famstore.loops import briefs
from famstore.mail import addressing
from famstore.notes import recall
from famstore.oversight.actions import archiving, snoozing
from famstore.oversight.reports import brief
from famstore.tasks import queue
from support.fams import git
from support.in_process import document
from support.loops import loop_of, tell, wait_until
from support.review import commit, done
from support.stories import claimed_task, put, trouble
from support.terminal import EXECUTABLE


def liveness(fam, actor):
    return presence.liveness(fam, actor, LockTable())


def test_an_agent_that_only_uses_the_cli_is_active_while_it_waits_and_for_a_while_after_it_writes(project):
    commit(project.worktrees["ada"], {"new.txt": "1\n"})
    project.run("ada", "send", "bo", "Look")
    project.run("bo", "send", "ada", "I did")
    assert document("status", cwd=project.repo)["findings"] == []
    assert [each["liveness"] for each in project.json("cy", "prime")["team"]] == ["active", "active"]
    later = Fam(project.root, clock=lambda: project.fam.clock() + 3600)
    assert liveness(later, "ada") == "gone"
    waiting = [EXECUTABLE, "wait", "--timeout", "60"]
    with subprocess.Popen(
        waiting, cwd=project.worktrees["cy"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ):
        wait_until(lambda: liveness(later, "cy") == "active")
        project.run("ada", "send", "cy", "Wake up")


def test_the_lease_of_a_run_under_way_outlasts_a_sleep(fam, ada, bo, cy, clock):
    held, seen = claimed_task(bo), []
    tell(ada, "bo", "Go on")
    with loop_of(bo, "sleep 0.05") as loop:

        def sleep(*terms):
            clock.advance(3600)
            with pytest.raises(Refused, match="belongs to bo"):
                tasks.claim(cy, held.id)
            seen.append((queue.sweep(cy), tasks.claim(cy)))
            return True

        loop._tend = sleep
        assert loop.turn()
    assert (seen[0], [each.id for each in queue.sweep(cy)]) == (([], None), [held.id])


def test_a_second_loop_is_refused_after_the_fams_folder_is_swapped_for_a_copy(fam, bo, tmp_path):
    with loop_of(bo, "true") as first:
        shutil.copytree(fam.root.rename(tmp_path / "was"), fam.root)
        with pytest.raises(Refused, match="still going"), loop_of(bo, "true"):
            pass
        first.turn()
        assert liveness(fam, "bo") == "asleep"


def test_two_loops_start_from_a_shell_that_holds_a_stale_conversation(project):
    for actor in ("ada", "bo"):
        mail.send(project.agent("cy"), actor, {"text": "Go"})
        project.run(
            actor,
            "loop",
            actor,
            "--exec",
            "true",
            "--max-total",
            "1",
            env={"CLAUDE_CODE_SESSION_ID": "stale"},
        )
    assert [len(project.ids(f"{actor}/cur")) for actor in ("ada", "bo")] == [1, 1]


def test_a_mark_that_was_set_by_a_fast_clock_hides_nothing(fam, operator, clock):
    began = clock()
    clock.now = began + 86400
    snoozing.catch_up(operator, clock())
    clock.now = began + 600
    assert brief.mark(fam) is None
    tell(operator, "ada", "Hello")
    clock.now = began + 2 * 86400
    tell(operator, "ada", "Good morning")
    assert brief.mark(fam) is None
    clock.now = began + 900
    snoozing.catch_up(operator, clock())
    assert brief.mark(fam) == began + 900


def test_a_session_that_is_archived_leaves_no_row_for_its_unread_notices(fam, ada, bo, operator):
    sessions.start(ada, "auth", "bo", "Tokens?")
    taken = mail.receive(bo)
    sessions.append(ada, "auth", "Or cookies?")
    mail.nack(bo, taken.id)
    assert [each.kind for each in trouble(fam)] == ["nobody_listening"]
    done(archiving.archive(operator, ["auth"]))
    assert trouble(fam) == []


def test_a_message_knows_the_groups_that_it_was_sent_to(ada):
    addressing.set_group(ada, "rev", "bo,cy")
    sent = [
        mail.send(ada, to, {"text": "Hi"}, cc=cc)
        for to, cc in (("bo", "cy"), ("@rev", ""), ("operator", "@rev"), ("@bo", ""))
    ]
    assert [each.groups for each in sent] == [(), ("rev",), ("rev",), ()]


def test_who_has_sees_a_worktree_that_an_agents_program_made_inside_its_own(project):
    git(
        project.worktrees["ada"],
        "worktree",
        "add",
        "-q",
        "-b",
        "side",
        inner := project.worktrees["ada"] / ".claude/worktrees/side",
    )
    put(inner / "parser.py", "new\n")
    (holder,) = document("who-has", "parser.py", cwd=project.repo)["holders"]
    assert (holder["actor"], holder["branch"]) == ("ada", "side")


def test_a_note_that_bears_on_a_task_reaches_its_poster_and_its_brief(project):
    recall.learn(
        stand_in_operator(project.fam), note := "Never run migrations against production", locked=True
    )
    posted = project.json("ada", "task", "post", "Run the migration against production")
    assert (
        [each["text"] for each in posted["notes"]],
        project.json("ada", "task", "post", "Paint the shed")["notes"],
    ) == ([note], [])
    assert note in "".join(briefs.of_task(project.fam, tasks.find(project.fam, posted["id"])))
