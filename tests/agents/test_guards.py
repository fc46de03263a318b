"""Every command and every tool, found by walking, so that a new one is checked without being listed."""

import os
import re
import shlex

import click
import pytest

from famstore import Agent, Fam
from famstore.fam.identity import Identity
from famstore.mail.delivery import Receiver
from famtui.cli.commands import Guard
from famtui.cli.root import famtui as entry_point
from famtui.server.catalogue import TOOLS
from famtui.server.stdio import INSTRUCTIONS
from famtui.server.waiting import Doorbell
from support.fams import contents
from support.mcp_client import server

WAY_AROUND = re.compile(
    r"COLLAB_|CLAUDE_CODE|CODEX_|GEMINI_CLI|OPENCODE|_AGENT\b|--(as|actor|force|root)\b|work_dir|"
    r"\b(unset|pty|tty|env -\w|script -\w|bypass|environment variable)\b"
)
SAMPLES = {"string": "bo", "number": 1, "integer": 1, "boolean": True, "object": {"text": "x"}, "array": []}


def walk(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from walk(command, (*path, name))


EVERYTHING = dict(walk(entry_point))
COMMANDS = {path: command for path, command in EVERYTHING.items() if not isinstance(command, click.Group)}


def examples(*guards):
    """Each example of these classes as arguments, up to any pipe or redirection."""
    found = [shlex.split(re.split(" [|<>] ", c.example)[0]) for c in COMMANDS.values() if c.guard in guards]
    assert found
    return found


@pytest.fixture
def run(capfd):
    """The CLI in this process, with a pipe on stdin: a process for each would take a minute."""
    saved, (reading, writing) = os.dup(0), os.pipe()
    os.close(writing)
    os.dup2(reading, 0)

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            entry_point(args, prog_name="famtui")
        return stop.value.code, *capfd.readouterr()

    yield run
    os.dup2(saved, 0)
    os.close(saved)
    os.close(reading)


@pytest.fixture
def untouched(project):
    before = contents(project.root)
    yield project
    assert contents(project.root) == before


def test_each_command_has_a_guard_and_an_example_and_its_help_names_no_way_around(run):
    for path, command in COMMANDS.items():
        assert isinstance(command.guard, Guard), path
        assert tuple(command.example.split()[: len(path)]) == path
    for path in EVERYTHING:
        code, text, _ = run(*path, "--help")
        assert code == 0
        assert re.search(rf"Example:\n +famtui {' '.join(path)}", text), path
        if path not in COMMANDS or COMMANDS[path].guard not in (Guard.OPERATOR, Guard.TERMINAL):
            assert not WAY_AROUND.search(text), path


def test_the_operators_commands_are_refused_on_a_pipe(untouched, run, monkeypatch):
    monkeypatch.chdir(untouched.repo)
    for args in [[], ["init", "--join"], *examples(Guard.OPERATOR, Guard.TERMINAL)]:
        code, out, err = run(*args)
        assert (code, "this is not a terminal" in err) == (1, True), args
        assert not WAY_AROUND.search(out + err), args


@pytest.mark.parametrize(
    ("place", "actor", "cause"),
    [
        ("bo", "ada", "Identity conflict: this is bo's worktree, but this process was started as ada."),
        (None, "", "This process has no identity in the fam."),
        (None, "operator", "The name operator is the human's"),
        (None, "zed", "zed is not on this fam's roster."),
    ],
)
def test_every_write_is_refused_without_one_clear_identity(untouched, run, monkeypatch, place, actor, cause):
    monkeypatch.chdir(untouched.worktrees.get(place, untouched.repo))
    monkeypatch.setenv("COLLAB_ACTOR", actor)
    for args in examples(Guard.WRITE, Guard.AGENT):
        code, out, err = run(*args)
        assert (code, cause in err) == (1, True), (args, err)
        assert not WAY_AROUND.search(out + err), args


def test_every_write_is_refused_when_started_read_only(untouched, run, monkeypatch):
    monkeypatch.chdir(untouched.worktrees["ada"])
    for args in [["init"], ["serve"], *examples(Guard.WRITE, Guard.AGENT)]:
        code, _, err = run("--read-only", *args)
        assert (code, "started read-only" in err) == (1, True), args


def test_each_tool_has_a_guard_that_is_not_the_operators_and_names_no_way_around():
    assert not WAY_AROUND.search(INSTRUCTIONS)
    for tool in TOOLS.values():
        assert tool.guard in (Fam, Identity, Agent, Receiver, Doorbell), tool.name
        assert not WAY_AROUND.search(tool.description), tool.name


async def test_every_tool_that_acts_as_an_agent_is_refused_in_a_conflict(untouched):
    async with server(untouched.worktrees["bo"], {"COLLAB_ACTOR": "ada"}) as confused:
        assert (await confused.call("whoami"))["conflict"].startswith("Identity conflict")
        for tool in (tool for tool in TOOLS.values() if tool.guard not in (Fam, Identity)):
            schema = tool.schema()
            needed = {key: schema["properties"][key] for key in schema.get("required", ())}
            arguments = {key: kind.get("enum", [SAMPLES[kind["type"]]])[0] for key, kind in needed.items()}
            refusal = await confused.refusal(tool.name, **arguments)
            assert refusal.startswith("Identity conflict"), tool.name
            assert not WAY_AROUND.search(refusal), tool.name
