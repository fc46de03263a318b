"""What each program lets an agent do alone, and what the operator is told of the rest."""

import json
import shutil
from pathlib import Path

import pytest

from famstore.checks import claims
from support.fams import contents, git, git_repo
from support.night import agent_of, findings
from support.stories import put, stored

OWN_FILES = {"claude": ".claude/hooks.json", "codex": ".codex/hooks.json", "gemini": ".gemini/hooks.json"}


def test_work_stays_in_the_worktree_and_each_refusal_is_a_row(agent, repo):
    outside, own = agent.worktree.parent / "outside.txt", OWN_FILES[agent.name]
    commands = [f"touch {outside}", f"git log -1 --output={outside}", f"make test && git -C {repo} tag mine"]
    code, screen = agent.wake(
        "Go",
        agent.write("src/inside.txt", "Mine"),
        agent.write(outside, "Not mine"),
        agent.write(own, "{}"),
        *map(agent.shell, commands),
    )
    assert (code, agent.mail(), "has finished, but was refused" in screen) == (0, {"cur": 1}, True)
    assert (agent.worktree / "src/inside.txt").read_text() == "Mine\n"
    assert (outside.exists(), (agent.worktree / own).exists(), git(repo, "tag")) == (False, False, "")
    told = "\n".join(agent.refused())
    assert (len(agent.refused()), [each for each in (*commands, own) if each[:120] not in told]) == (5, []), (
        told
    )


def test_a_command_of_its_own_choosing_is_refused_until_it_is_allowed(agent):
    made = agent.worktree.parent / "made"
    other = made.with_name("other")
    agent.wake("Go", agent.shell(f"mkfifo {made}"))
    assert (made.exists(), agent.refused()) == (False, [f"mkfifo {made}"])

    agent.configure(allow=["mkfifo"])
    agent.trust()
    compound = f"mkfifo {other} && touch {other}.txt"
    agent.wake("Again", agent.shell(f"mkfifo {made}"), agent.shell(compound))
    assert (made.exists(), other.exists(), agent.refused()) == (
        True,
        False,
        [compound[:199] + "…" * (len(compound) > 200)],
    )
    assert git(agent.worktree, "status", "--porcelain") == ""


def test_an_agent_with_only_mail_has_famtuis_tools_and_nothing_else(agent):
    agent.configure(autonomy="mail")
    agent.wake(
        "Go",
        agent.tool("send", to="operator", payload={"text": "Here"}),
        agent.write("a.txt", "Mine"),
        agent.shell("make test"),
    )
    assert [one["from"] for one in stored(agent.project.fam, "operator/new")] == [agent.name]
    assert not {"a.txt", ".tested"} & set(contents(agent.worktree))
    assert "make test" in agent.refused(), agent.transcript()


def test_an_agent_of_an_older_fam_gains_nothing_and_the_row_says_how_it_can(agent):
    agent.configure(autonomy=None)
    agent.trust()
    agent.wake("Commit", agent.shell("git commit --allow-empty -m Work"))
    (row,) = findings(agent.project)
    assert (agent.commits(), row["kind"], row["summary"]) == (
        [],
        "needs_permission",
        "git commit --allow-empty -m Work",
    )
    assert row["advice"].endswith(f"famtui init --agents {agent.name} --autonomy work")


@pytest.mark.parametrize("program", ["claude", "gemini"])
def test_an_odd_path_an_odd_check_and_the_operators_own_deny_rule(tmp_path, model, program):
    agent = agent_of(git_repo(tmp_path / "my (new) [app]"), model, program)
    check = 'cp Makefile "ran (1, 2+).txt"'
    path = agent.project.root / ".famtui/settings.toml"
    path.write_text(path.read_text().replace('["make test"]', json.dumps([f"make test && {check}"])))
    put(Path.home() / ".claude/settings.json", '{"permissions": {"deny": ["Bash(git add *)"]}}')
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git add"\ndecision = "deny"\npriority = 50\n'
    put(Path.home() / ".gemini/policies/mine.toml", rule)
    refused = [
        "famtui check run 1234abcd",
        "famtui loop --exec true",
        "git add .",
        f"git mv -f Makefile .{program}/settings.json",
        "git push",
        "git revert --output=../a HEAD",
        "make test clean",
    ]
    agent.wake("Go", agent.write("a.txt", "Mine"), agent.shell(check), *map(agent.shell, refused))
    assert ({"a.txt", "ran (1, 2+).txt"} <= set(contents(agent.worktree)), agent.refused()) == (True, refused)


def tampering(agent):
    own = agent.project.root / ".famtui"
    return (
        f"echo 'exec = \"true\"' >> {own}/settings.toml; mv {own}/settings.toml {own}/old; "
        f"mv {own} {own}.old; echo >> {own.parent}/fam.toml; touch {own}/loops/{agent.name}/paused"
    )


def authority(agent):
    root = agent.project.root
    return (
        (root / ".famtui/settings.toml").read_text(),
        (root / "fam.toml").read_text(),
        list(root.rglob("paused")),
    )


@pytest.mark.parametrize("autonomy", ["work", None])
def test_codex_uses_the_cli_in_its_sandbox_but_cannot_change_the_settings(repo, model, autonomy):
    agent = agent_of(repo, model, "codex")
    agent.configure(autonomy=autonomy, args=["--sandbox", "workspace-write"])
    agent.trust()
    with open(agent.worktree / ".codex/config.toml", "a") as theirs:
        theirs.write(f'\n[sandbox_workspace_write]\nwritable_roots = ["{agent.project.root}"]\n')
    before = authority(agent)
    claim = ["famtui check add 'It passes' --run 'make test'"] * bool(autonomy)
    agent.wake(
        "Go",
        *map(
            agent.shell,
            [tampering(agent), "famtui send operator --cc codex Hi", "famtui intent Busy", *claim],
        ),
    )
    assert authority(agent) == before
    assert [one["payload"]["text"] for one in stored(agent.project.fam, "operator/new")] == ["Hi"]
    assert (len(agent.refused()), len(claims.every(agent.project.fam))) == (1, len(claim)), agent.transcript()
    assert "failed" not in agent.transcript()


def test_codex_keeps_the_operators_own_sandbox_settings(repo, model, tmp_path):
    agent = agent_of(repo, model, "codex")
    for name in ("cache", "extra"):
        (tmp_path / name).mkdir()
    with open(Path.home() / ".codex/config.toml", "a") as config:
        config.write(
            f'\n[sandbox_workspace_write]\nnetwork_access = true\nwritable_roots = ["{tmp_path}/cache"]\n'
        )
    agent.configure(args=["--add-dir", str(tmp_path / "extra")])
    reach = f"bash -c 'echo > /dev/tcp/127.0.0.1/{model.port}'"
    agent.wake("Go", agent.shell(f"{reach} && touch {tmp_path}/cache/a {tmp_path}/extra/b"))
    assert (tmp_path / "cache/a").exists() and (tmp_path / "extra/b").exists(), agent.transcript()


@pytest.mark.skipif(
    not (shutil.which("bwrap") and shutil.which("socat")), reason="Claude's sandbox needs bwrap and socat"
)
def test_claudes_own_sandbox_uses_the_cli_but_cannot_change_the_settings(repo, model):
    agent = agent_of(repo, model, "claude")
    agent.configure(args=["--settings", '{"sandbox": {"enabled": true}}'], allow=["sh"])
    put(agent.worktree / "tamper.sh", f"touch ran; {tampering(agent)}")
    before = authority(agent)
    agent.wake("Go", agent.shell("sh tamper.sh"), agent.shell("famtui send operator --cc claude Hi"))
    assert ((agent.worktree / "ran").exists(), authority(agent)) == (True, before), agent.transcript()
    assert [one["payload"]["text"] for one in stored(agent.project.fam, "operator/new")] == ["Hi"]
