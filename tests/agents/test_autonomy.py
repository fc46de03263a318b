"""What `init` grants, who may change it, and what `doctor` finds with no model call."""

import json
import os
import shutil
from pathlib import Path

import click
import pytest

from famstore.fam import settings
from famstore.permissions import autonomy
from famstore.team.workplace import Workplace
from famtui.cli.commands import Guard
from famtui.cli.root import famtui as root
from support.fams import write_manifest
from support.in_process import document
from support.loops import configure
from support.project import Project
from support.stories import put
from support.terminal import at_terminal, famtui


def levels(project):
    return {name: agent.autonomy for name, agent in settings.load(project.fam).agents.items()}


def problems(repo, code=1, **options):
    return {
        agent["actor"]: agent["problems"]
        for agent in document("doctor", code=code, cwd=repo, **options)["agents"]
    }


def test_init_grants_new_agents_work_or_mail_and_says_so(repo):
    put(repo / "Makefile", "test:\n\ttrue\n")
    printed = famtui("init", "--agents", "ada:claude,bo:codex", "--worktrees", cwd=repo).stdout
    assert 'ada and bo may each edit, test and commit in its own worktree (autonomy = "work").' in printed
    assert "Proposals are checked with `make test`." in printed
    printed = famtui("init", "--agents", "cy:claude", "--autonomy", "mail", cwd=repo).stdout
    assert """cy may use only famtui's tools (autonomy = "mail").""" in printed
    project = Project(repo, "ada,bo,cy")
    assert levels(project) == {"ada": "work", "bo": "work", "cy": "mail"}
    assert settings.load(project.fam).profiles["default"].commands == ("make test",)


def test_an_agent_of_an_existing_fam_gains_nothing_until_the_operator_says_so(repo):
    project = Project(repo, "ada:claude,bo:claude")
    configure(project.fam, '[agents.ada]\nprogram = "claude"\n[agents.bo]\nprogram = "claude"\n')
    put(repo / "Makefile", "test:\n\ttrue\n")
    granting = ("init", "--agents", "ada", "--autonomy", "work")
    assert document("init", "--agents", "ada,bo", cwd=repo)["changes"] == []
    assert document("doctor", cwd=repo)["agents"][0]["notes"][0].endswith(f"famtui {' '.join(granting)}")
    assert "not a terminal" in document(*granting, code=1, cwd=repo)["error"]
    assert at_terminal(*granting, cwd=repo, env={"GEMINI_CLI": 1})[0] == 1
    assert levels(project) == {"ada": "", "bo": ""}
    assert at_terminal(*granting, cwd=repo)[0] == 0
    assert levels(project) == {"ada": "work", "bo": ""}


def test_an_agent_that_an_agent_adds_may_not_work(project):
    by_agent = {"env": {"CODEX_THREAD_ID": "1"}}
    project.json("ada", "init", "--agents", "dee:codex", "--autonomy", "work", code=1, **by_agent)
    project.json("ada", "init", "--agents", "dee:codex", **by_agent)
    assert levels(project)["dee"] == "mail"


@pytest.mark.parametrize(
    ("line", "allow", "problem"),
    [
        ('allow = [" npm  install *", "pip install:*"]', ("npm install", "pip install"), ""),
        ('allow = "npm install"', (), 'It must be a list: allow = ["npm install"]'),
        ('allow = [""]', (), "is not a command's first words"),
        ('allow = ["*"]', (), "is not a command's first words"),
        ('allow = ["Bash(npm install)"]', (), "is not a command's first words"),
        ('allow = ["make && rm"]', (), "is not a command's first words"),
        ('program = "Claude"', (), "Did you mean claude?"),
    ],
)
def test_an_allow_list_is_plain_first_words_or_nothing(fam, line, allow, problem):
    configure(fam, f"[agents.ada]\n{line}")
    chosen = settings.load(fam)
    assert (chosen.agent("ada").allow, len(chosen.problems)) == (allow, bool(problem))
    assert problem in "".join(chosen.problems)


def test_a_misspelt_autonomy_grants_the_least_and_work_needs_a_worktree(fam, repo):
    configure(fam, '[agents]\nada.autonomy = "mial"\nbo.autonomy = "work"')
    assert [autonomy.of(settings.load(fam), name, Workplace(repo)).level for name in fam.agents()] == [
        "mail",
        "mail",
        "",
    ]


def test_each_part_of_a_check_command_is_granted(fam, repo):
    command = """cd web && npm test 2>&1 | tee 'a|b'; grep -q "x && y" z"""
    configure(fam, f'profiles.default.commands = {json.dumps([command])}\nagents.ada.autonomy = "work"')
    grants = autonomy.of(settings.load(fam), "ada", Workplace(repo, own=object()))
    assert grants.checks == ("cd web", "npm test 2>&1", "tee 'a|b'", 'grep -q "x && y" z')


def test_work_has_every_command_of_an_agents_but_those_that_run_another():
    def leaves(command, words):
        if not isinstance(command, click.Group):
            return [] if command.guard in (Guard.OPERATOR, Guard.TERMINAL) else [" ".join(words)]
        return [
            leaf
            for name in command.list_commands(None)
            for leaf in leaves(command.get_command(None, name), [*words, name])
        ]

    left_out = {
        leaf
        for leaf in leaves(root, [])
        if not f"{leaf} ".startswith(tuple(f"{w} " for w in autonomy.FAMTUI))
    }
    assert left_out == {"check run", "loop", "repair", "init", "doctor", "completion", "serve", "hook"}


def test_doctor_names_a_program_that_is_missing_too_old_broken_or_untrusted(repo, tmp_path):
    project = Project(repo, "claude,codex,gemini")
    folder, step = (
        tmp_path / "bin",
        f"Run `gemini` once in {project.worktrees['gemini']}, and trust the folder.",
    )
    put(folder / "codex", "#!/bin/sh\necho codex-cli 0.99.0\n").chmod(0o755)
    put(folder / "gemini", "#!/bin/sh\necho node: not found >&2; exit 127\n").chmod(0o755)
    os.symlink(shutil.which("git"), folder / "git")
    assert problems(repo, env={"PATH": folder}) == {
        "claude": [
            "Claude Code is missing: `claude` is not on PATH. "
            "Install it: npm install -g @anthropic-ai/claude-code@latest"
        ],
        "codex": [
            "Codex 0.99.0 is too old: famtui needs 0.177.3 or later. Update it: npm install -g @openai/codex@latest"
        ],
        "gemini": [
            "`gemini --version` fails: node: not found. Install it again: npm install -g @google/gemini-cli@latest",
            step,
        ],
    }
    records = Path.home() / ".gemini/trustedFolders.json"
    put(
        records, json.dumps({str(tmp_path): "TRUST_FOLDER", str(project.worktrees["gemini"]): "DO_NOT_TRUST"})
    )
    assert problems(repo)["gemini"] == [step]
    put(records, f'{{"{project.worktrees["codex"]}": "TRUST_PARENT" /* all agents */}}')
    assert at_terminal("send", "codex", "Please review src/parser.py", cwd=repo)[0] == 0
    assert problems(repo, code=0) == {"claude": [], "codex": [], "gemini": []}


def test_codex_needs_trust_only_for_an_allow_list(repo):
    project = Project(repo, "codex")
    configure(project.fam, '[agents.codex]\nprogram = "codex"\nallow = ["npm install"]')
    assert problems(repo)["codex"][0].endswith(f"run `codex` once in {repo} and trust the project.")
    put(Path.home() / ".codex/config.toml", f'[projects."{repo}"]\ntrust_level = "trusted"')
    assert problems(repo, code=0) == {"codex": []}


def test_adopting_a_fam_whose_agents_use_botfams_server_says_what_to_switch(repo, tmp_path):
    write_manifest(root := tmp_path / "botfam-store", ["claude"], repo)
    put(
        repo / ".mcp.json",
        '{"mcpServers": {"collab": {"command": "/usr/local/bin/botfam"}, "db": {"command": "db"}}}',
    )
    made = document("--root", root, "init", cwd=repo)
    switch = f"{repo}/.mcp.json starts botfam's server, which can't share a mailbox with famtui's. "
    switch += "Remove its entry, collab"
    assert (made["next"][0].startswith(switch), made["agents"][0]["autonomy"]) == (True, None)
    assert problems(repo) == {"claude": made["next"][:1]}


@pytest.mark.parametrize(
    ("command", "lacking"),
    [
        ("git add -A && git commit -m 'a; b'", []),
        ("make test", []),
        ("make test clean", ["make test clean"]),
        ("npm install left-pad", []),
        ("npm installer", ["npm installer"]),
        ("cd src && FOO=1 node --version | tail -1", ["FOO=1 node --version", "tail -1"]),
        ('python3 -c "print(1)"', ["python3 -c"]),
        ("$EDITOR x", ["$EDITOR x"]),
    ],
)
def test_what_allow_would_need_for_a_command(fam, command, lacking):
    configure(
        fam,
        '[agents.ada]\nautonomy = "work"\nallow = ["npm install"]\n[profiles.default]\ncommands = ["make test"]',
    )
    assert autonomy.lacking(settings.load(fam), "ada", command) == lacking
