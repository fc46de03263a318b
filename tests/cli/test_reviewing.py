"""The morning review from a shell: the brief, doctor, the twins of the keys, and knowing the team."""

import json

from famstore import mail, tasks
from famstore.fam import settings
from famstore.team import intent
from support.fams import git_repo
from support.mcp_client import server
from support.project import Project, reported
from support.stories import claimed_task, places, put, stored, stuck_message, worktree
from support.terminal import at_terminal, famtui


def succeeding(*args):
    code, text = at_terminal(*args)
    assert code == 0, text
    return text


def test_status_prints_the_brief_until_the_operator_has_caught_up(ada):
    tasks.complete(ada, claimed_task(ada).id)
    assert (
        "In the last 24 hours: 1 task done, 1 task posted\n  By agent\n    ada  1 task\n"
        in famtui("status").stdout
    )
    assert [item["summary"] for item in reported("status")["brief"]["tasks_done"]] == ["Migrate auth tables"]
    assert "ada  Migrate auth tables\nCaught up to " in succeeding("caught-up")
    assert ": nothing new\n" in famtui("status").stdout


def test_a_findings_key_is_snoozed_forwarded_and_dismissed(fam, ada):
    sent = mail.send(ada, "bo", {"text": "Hello"})
    assert "is not running.\n      To start bo, run its program" in famtui("status").stdout
    assert succeeding("snooze", "unread_backlog:bo") == "Snoozed “Hello” until it changes."
    assert famtui("status").stdout.endswith("Nothing needs you.\n1 snoozed.\n")
    assert succeeding("forward", "unread_backlog:bo", "cy") == "Forwarded “Hello” to cy."
    [copy] = stored(fam, "cy/new")
    assert succeeding("dismiss", copy["id"]) == "Parked “Hello”: it is kept, and not delivered."
    assert (places(fam, sent), len(stored(fam, "cy/parked"))) == (["bo/cur"], 1)


def test_doctor_reports_faults_but_not_ordinary_business(fam, ada, bo):
    mail.send(ada, "operator", {})
    healthy = famtui("doctor")
    assert (healthy.returncode, healthy.stdout.splitlines()[-1]) == (0, "No fault found.")
    stuck_message(ada, bo)
    report = reported("--root", fam.root, "doctor", code=1)
    assert (report["root"], report["chosen_by"], report["ok"]) == (str(fam.root), "--root", False)
    assert [finding["key"] for finding in report["findings"]] == ["stuck_reservation:bo:gone"]


def test_doctor_checks_each_agents_set_up(tmp_path):
    project = Project(git_repo(tmp_path / "shop"), "claude")
    assert [agent["problems"] for agent in reported("doctor", cwd=project.repo)["agents"]] == [[]]
    (config := project.worktrees["claude"] / ".mcp.json").unlink()
    [agent] = reported("doctor", cwd=project.repo, code=1)["agents"]
    assert agent["problems"] == [f"{config} is missing. Run `famtui init`."]


def test_a_wrong_key_or_theme_is_named_with_its_file(fam):
    put(settings.path(fam), '[console]\ntheme = "nrod"\n[keys]\nrelaese = "R"\nundo = "control-z"\n')
    [finding] = reported("status")["findings"]
    assert finding["why"] == (
        ".famtui/settings.toml: console.theme is wrong. Did you mean nord? keys.relaese is not an action. "
        "Did you mean release? keys.undo is wrong. Give one character, or a name such as ctrl+r or f5. "
        "Nothing was deleted."
    )


def test_search_takes_any_words_and_says_when_there_may_be_more(ada):
    sent = mail.send(ada, "bo", {"text": "Use --force"})
    assert (
        famtui("search", "--force").stdout == f"message  {sent.id[:8]}  ada → bo  unread  1h  Use --force\n"
    )
    assert famtui("search", "force", "from:bo").stdout == "Nothing matches.\n"
    limited = famtui("search", "force", "--limit", "1", "--json")
    assert [hit["id"] for hit in json.loads(limited.stdout)] == [sent.id]
    assert limited.stderr == "famtui: these are the newest 1. There may be more.\n"


async def test_intent_and_who_has_are_commands_and_tools(fam, repo):
    adas, bos = worktree(repo, "ada"), worktree(repo, "bo")
    put(adas / "src/new file.py", "")
    assert famtui("intent", "Adding a file", cwd=adas).stdout == "Noted.\n"
    assert famtui("who-has", "src", cwd=bos).stdout.splitlines() == [
        "ada  agent/ada  untracked  src/new file.py",
        "cy was not checked: it has no worktree here",
    ]
    async with server(bos) as bo:
        await bo.call("intent", text="Keeping out of src")
        [held] = (await bo.call("who_has", path="src/new file.py"))["holders"]
    assert (held["actor"], held["how"]) == ("ada", ["untracked"])
    assert [intent.of(fam, name).text for name in ("ada", "bo")] == ["Adding a file", "Keeping out of src"]
