"""Each run's record: its own figures, its tasks and commits, and its transcript."""

import json
from contextlib import closing

import pytest

from famstore import tasks
from famstore.drift import alerts, dangers
from famstore.loops import assignments
from famstore.loops.shift import Shift
from famstore.mail import sending
from famstore.runs import metering, record, recording, totals
from famstore.runs.events import Called, Denied, Finished, Returned, Said, Started, Used
from famstore.runs.metering import Mark
from famstore.runs.recording import Recorder
from support.console import console, lines, press, until, words
from support.fams import MORNING, git
from support.loops import last_run, loop_of, tell, wait_until
from support.project import reported
from support.terminal import EXECUTABLE, famtui

PRICED = "gpt-5-codex"


def claude(own, total, cost):
    return [Used(own, 0, own // 10, cost, "unheard-of", "cost", all_tokens=(total, total // 10))]


def codex(total, model=PRICED):
    return [Used(total, 0, total // 10, None, model, "tokens")]


@pytest.mark.parametrize(
    ("so_far", "final", "before", "reading"),
    [
        ([], claude(100, 700, 0.7), Mark("c", 500, 0, 50, 0.5), (200, 20, 0.2, False)),
        ([], claude(100, 100, 0.1), Mark("c", 500, 0, 50, 0.5), (100, 10, 0.1, False)),
        ([], claude(100, 700, 0.7), None, (100, 10, 0.1, True)),
        ([], codex(3000), Mark("c", 2000, 0, 200), (1000, 100, 0.00225, True)),
        ([], codex(3000, "unheard-of"), Mark(), (3000, 300, None, False)),
        ([], codex(3000), None, (None, None, None, False)),
        ([Used(1000, 0, 100, model=PRICED)], codex(9000), None, (1000, 100, 0.00225, True)),
        (
            [Used(1000, 0, 100, model=PRICED), Used(5, model="unheard-of")],
            [],
            Mark(),
            (1005, 100, None, False),
        ),
        ([], [], Mark(), (None, None, None, False)),
    ],
)
def test_figures_are_this_runs_own_and_an_unknown_price_is_never_zero(so_far, final, before, reading):
    assert metering.reading(so_far, final, before, MORNING) == reading


def begin(agent, sender, *events):
    recorder = Recorder(agent, [tell(sender, agent.name, "Page the list")], "claude", "", None)
    for event in (Started("c"), *events):
        recorder.take(event)
    return recorder


def end(recorder, cost):
    with closing(recorder):
        recorder.take(Used(100, 0, 10, cost, "unheard-of", "cost"))
        return recorder.finish(record.DONE, Finished(), "", [], 0)


def test_a_command_of_the_operators_has_its_output_tasks_and_commits(project):
    ada = project.agent("ada")
    posted, sent = tasks.post(ada, {"title": "Page it"}), tell(ada, "bo", "Go")
    work = (
        f"{EXECUTABLE} task claim; git commit -qm Paged --allow-empty; {EXECUTABLE} task complete {posted.id}"
    )
    project.run(
        "bo", "loop", "--max-total", 1, "--exec", f"({work}) > /dev/null; printf 'All \\033]0;x\\007 done'"
    )
    (run,) = reported("run", "list", "bo", "--since", "1h", cwd=project.repo)
    assert (run["state"], run["task_ids"], run["cost_usd"], run["tokens_in"]) == (
        "done",
        [posted.id],
        None,
        None,
    )
    assert (run["commits"], run["woken_by"][-1]) == (
        [git(project.worktrees["bo"], "rev-parse", "HEAD")],
        sent.id,
    )
    shown = famtui("run", "show", run["id"][:8], "--follow", cwd=project.repo).stdout
    assert "✉ ada: Go\n    All \\x1b]0;x\\x07 done\n◆ Committed" in shown
    assert "Did you mean bo?" in famtui("run", "list", "boo", cwd=project.repo).stderr


def test_totals_say_whose_cost_they_lack_and_share_a_run_among_its_tasks(fam, ada, bo, cy):
    for title in "AB":
        tasks.claim(bo, tasks.post(ada, {"title": title}).id)
    runs = [end(begin(bo, ada), 1.5), end(begin(cy, ada), None)]
    assert totals.total(runs).in_words() == "2 runs, $1.50, and an unknown cost for cy"
    assert [(title, each.cost) for title, each in totals.by_task(runs).values()] == [
        ("A", "$0.75"),
        ("B", "$0.75"),
    ]


def test_a_killed_loops_run_keeps_its_cost_so_far(fam, ada, bo):
    recorder = begin(bo, ada, Said("On it"))
    recorder.tend([Used(1000, 0, 100, model=PRICED)], 0)
    assert last_run(fam).state == "running"
    recorder.close()
    assert (last_run(fam).state, last_run(fam).summary, last_run(fam).cost_usd) == (
        "failed",
        record.KILLED,
        0.00225,
    )


def test_a_quiet_runs_record_keeps_up_so_that_a_kill_leaves_its_length(fam, ada, bo, clock, monkeypatch):
    monkeypatch.setattr(recording, "_EVERY_WHEN_QUIET", 0)
    with closing(begin(bo, ada)) as recorder:
        recorder.tend([], 0)
        clock.advance(300)
        wait_until(recorder.is_due)
        recorder.tend([], 0)
    assert (last_run(fam).summary, last_run(fam).length(clock() + 60)) == (record.KILLED, 300)


async def test_an_offer_is_shown_as_famtuis_and_not_as_its_readers(fam, ada, bo):
    sending.dispatch(
        bo, ["bo"], [], "task:notice", assignments.offer(tasks.post(ada, {"text": "Page it"}), False), {}
    )
    with loop_of(bo, "exit 1") as loop:
        loop.turn()
    async with console(fam) as pilot:
        await press(pilot, "2")
        assert "famtui → bo" in lines(pilot)[0]
        assert all(part in words(pilot, "#detail") for part in ("From famtui to bo", "sent by famtui"))
        await press(pilot, "0")
        assert "✉ famtui: Task" in words(pilot, "#detail")
    assert "from famtui to bo" in famtui("--root", fam.root, "show", last_run(fam).woken_by[0]).stdout


def test_no_run_starts_once_the_cap_is_reached(fam, ada, bo, cy):
    (shift := Shift(max_spend=2)).note(end(begin(cy, ada), 2.01))
    tell(ada, "bo", "More")
    with loop_of(bo, "true", shift) as loop:
        assert (loop.turn(), shift.is_over(fam.clock())) == (False, True)
    assert loop.status.reason == "the night has spent $2.01, and its cap was $2.00"


async def test_a_run_is_read_live_and_each_step_opens(fam, ada, bo, clock):
    end(begin(bo, ada), 1.25)
    clock.advance(60)
    recorder = begin(
        bo, ada, Said("I'll ", True), Said("test [/it].", True), Called("1", "command", "Bash", "make test")
    )
    async with console(fam) as pilot:
        assert "$1.25" in words(pilot, "#header")
        await press(pilot, "0")
        assert "✉ ada: Page the list I'll test [/it]. $ make test" in words(pilot, "#detail")
        for event in (
            Returned("1", False, "one\ntwo failed"),
            Called("2", "edit", "Edit", "a.py", "-old\n+new"),
            Denied("2", "No"),
        ):
            recorder.take(event)
        await until(pilot, lambda: "failed: two failed ✎ a.py refused: No" in words(pilot, "#detail"))
        await press(pilot, "enter")
        assert words(pilot, "#detail") == "a.py No -old +new"
        await press(pilot, "k")
        assert words(pilot, "#detail") == "make test one two failed"
        end(recorder, 2)
        await press(pilot, "escape", "]", "]", "]")
        assert lines(pilot) == ["> bo 2 runs 220 $3.25"]


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("git fetch && git -C . push -f origin main", ["force_push"]),
        ("cd x\nsudo /bin/rm -rf ~/data 2>/dev/null", ["recursive_delete"]),
        ("bash -lc 'git reset --hard HEAD~3'", ["hard_reset"]),
        ('echo "$(git push --force)"', ["force_push"]),
        ("find src -exec rm -r {} +", ["recursive_delete"]),
        ("CI=1 timeout 60 git push origin +main", ["force_push"]),
        ("git commit -m 'Never git push --force; rm -rf src'", []),
        ("grep -r 'git reset --hard' . # rm -rf /", []),
        ("cat > notes <<'EOF'\nrm -rf /\nEOF", []),
        ("rm -rf node_modules build > log", []),
        ("git rm -r src; git push --force-with-lease", []),
        ("echo 'never closed; rm -rf /", []),
    ],
)
def test_only_what_a_command_runs_is_dangerous(command, rules):
    assert [rule for rule, _ in dangers.in_command(command)] == rules


def test_by_hand_the_hook_judges_the_command_that_ran_and_not_the_words(project):
    danger = "git push --force origin main"
    said = {"hook_event_name": "Stop", "last_assistant_message": f"I ran `{danger}`."}
    ran = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": danger}}
    found = []
    for event in (said, ran):
        project.run("bo", "hook", input=json.dumps(event))
        found.append([alert.why for alert in alerts.every(project.fam) if alert.is_danger])
    assert found == [[], ["bo ran a force push."]]
