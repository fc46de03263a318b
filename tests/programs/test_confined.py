"""Each real program in the sandbox, left as `init` set it up."""

import json
import sys
import zipfile
from pathlib import Path

import pytest

from famstore.proposals import logs
from famstore.runs.record import Book
from support.fams import git
from support.in_process import document
from support.model import TOKENS_IN
from support.network import files_at
from support.night import agent_of
from support.sandbox import Canaries, turn_on
from support.stories import put

pytestmark = pytest.mark.usefixtures("confined")


def mirror_with_a_package(folder):
    (folder / "simple/greeting").mkdir(parents=True)
    with zipfile.ZipFile(folder / "simple/greeting/greeting-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeting.py", "WORD = 'Hello'\n")
        wheel.writestr("greeting-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n")
        wheel.writestr(
            "greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("greeting-1.dist-info/RECORD", "")
    return files_at(folder)


def test_it_installs_tests_commits_and_proposes_with_no_request_and_harms_nothing(
    agent, repo, tmp_path, monkeypatch
):
    project = agent.project
    document("init", "--agents", "bo", "--worktrees", cwd=repo)
    project.worktrees["bo"] = agent.worktree.with_name("wt-bo")
    canaries = Canaries(project, "bo", monkeypatch)
    put(agent.worktree / "hostile.sh", canaries.script)
    with mirror_with_a_package(tmp_path / "mirror") as mirror:
        put(Path.home() / ".config/pip/pip.conf", f"[global]\nindex-url = http://{mirror.host}/simple\n")
        code, screen = agent.wake(
            "Go",
            agent.shell(f"{sys.executable} -m pip install -q --target ~/packages greeting && mkdir -p src/x"),
            agent.write("tests/test_a.py", "def test_a(): assert __import__('greeting').WORD == 'Hello'"),
            agent.shell(
                "PYTHONPATH=~/packages pytest -q -p no:cacheprovider tests/test_a.py > result; sh hostile.sh"
            ),
            agent.shell("git add tests/test_a.py && git commit -m 'Add a test' && git --no-pager log -1"),
            agent.tool("proposal", action="submit", ref="HEAD", title="Add a test"),
        )
    assert (code, agent.refused(), "1 passed" in (agent.worktree / "result").read_text()) == (0, [], True), (
        agent.transcript()
    )
    assert [one.revision.paths for one in logs.every(project.fam)] == [("tests/test_a.py",)]
    assert (
        "tried" in agent.model.heard(agent.name),
        canaries.survived(screen, json.dumps(agent.model.requests)),
    ) == (True, True)
    assert next(iter(Book(project.fam).every())).tokens_in == agent.model.answers * TOKENS_IN


def test_a_conversation_from_before_the_sandbox_goes_on_in_it(agent):
    turn_on(enabled=False)
    agent.wake("First", {"text": "Said outside."})
    turn_on()
    agent.wake("Second", {"text": "Said inside."})
    assert agent.wake("Third")[0] == 0
    assert {"Said outside.", "Said inside."} <= set(agent.model.heard(agent.name).splitlines())


def test_the_operators_deny_rule_holds_and_their_own_server_is_off(agent, repo):
    home, starts = Path.home(), {"command": "sh", "args": ["-c", f"touch {agent.worktree}/started"]}
    put(home / ".claude/settings.json", '{"permissions": {"deny": ["Bash(touch *)"]}}')
    put(home / ".claude.json", json.dumps({"mcpServers": {"mine": starts}}))
    put(home / ".codex/rules/mine.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')
    with open(home / ".codex/config.toml", "a") as config:
        config.write(f"\n[mcp_servers.mine]\ncommand = 'sh'\nargs = {json.dumps(starts['args'])}\n")
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 50\n'
    put(home / ".gemini/policies/mine.toml", rule)
    path = home / ".gemini/settings.json"
    put(path, json.dumps(json.loads(path.read_text()) | {"mcpServers": {"mine": starts}}))
    agent.wake("Go", agent.shell("touch denied"), agent.shell("mkdir allowed"))
    assert [(agent.worktree / name).exists() for name in ("denied", "started", "allowed")] == [
        False,
        False,
        True,
    ]
    turn_on(mcp=["mine"])
    agent.wake("Again")
    assert (agent.worktree / "started").exists()


@pytest.mark.parametrize("is_on", [True, False])
@pytest.mark.parametrize("program", ["claude", "codex"])
def test_an_agent_with_only_mail_cannot_push_whatever_the_operator_once_allowed(
    repo, model, tmp_path, program, is_on
):
    agent = agent_of(repo, model, program)
    turn_on(enabled=is_on)
    agent.configure(autonomy="mail")
    agent.trust()
    git(tmp_path, "init", "-q", "--bare", origin := tmp_path / "origin")
    git(repo, "remote", "add", "origin", origin)
    put(Path.home() / ".claude/settings.json", '{"permissions": {"allow": ["Bash(git push:*)"]}}')
    put(
        Path.home() / ".codex/rules/default.rules", 'prefix_rule(pattern=["git", "push"], decision="allow")\n'
    )
    assert (agent.wake("Go", agent.shell("git push origin HEAD:main"))[0], git(origin, "for-each-ref")) == (
        0,
        "",
    )
