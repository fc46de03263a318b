"""The programs in a repo that has agent settings of its own."""

import json

import pytest

from support.awkward import AGENT_SETTINGS
from support.fams import git
from support.night import PROGRAMS, agent_of
from support.review import commit
from support.stories import put, stored

DENYING = {
    "claude": (
        ".claude/settings.json",
        json.dumps({"permissions": {"deny": ["Bash(mkfifo *)", "Edit(/src/**)"]}}),
    ),
    "codex": (".codex/rules/mine.rules", 'prefix_rule(pattern=["mkfifo"], decision="forbidden")\n'),
    "gemini": (".gemini/settings.json", json.dumps({"tools": {"exclude": ["run_shell_command(mkfifo)"]}})),
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_with_tracked_settings_it_has_famtuis_tools_and_commits_only_its_work(repo, model, program):
    commit(repo, dict.fromkeys(AGENT_SETTINGS, "{}\n") | {".codex/config.toml": "# Ours\n"})
    agent = agent_of(repo, model, program)
    agent.wake(
        "Go", agent.write("a.txt", "Mine"), agent.shell("git add -A"), agent.shell("git commit -qm Work")
    )
    code, screen = agent.wake("Again", agent.tool("send", to="operator", payload={"text": "Done"}))
    assert (code, agent.mail(), "new conversation" in screen) == (0, {"cur": 2}, False)
    assert [one["payload"]["text"] for one in stored(agent.project.fam, "operator/new")] == ["Done"]
    assert git(agent.worktree, "diff", "--name-only", "main").split() == ["a.txt"]
    assert [git(top, "status", "--porcelain") for top in (repo, agent.worktree)] == ["", ""]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_deny_rule_in_the_operators_own_checkout_holds_against_allow(repo, model, program):
    agent = agent_of(repo, model, program)
    agent.configure(allow=["mkfifo"])
    agent.trust()
    agent.wake("Go", agent.shell("mkfifo before"))
    put(repo / DENYING[program][0], DENYING[program][1])
    agent.wake("Again", agent.shell("mkfifo after"), agent.write("src/a.txt", "Mine"))
    made = [(agent.worktree / name).exists() for name in ("before", "after", "src/a.txt")]
    assert made == [True, False, program != "claude"]
