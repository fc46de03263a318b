"""Lists the public interface of whichever famtui is importable, one fact a line.

Run as a script against a release, in a clean environment and an empty folder, it prints the lines to add to
tests/released.txt.
"""

import asyncio
import inspect
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
from mcp import Client, StdioServerParameters

import famstore
from famtui.cli.root import famtui
from famtui.console.actions.table import ACTIONS
from famtui.server.catalogue import TOOLS

FAMTUI = [sys.executable, "-m", "famtui"]
# Who runs it, and the command. `> name` keeps the reply's id for later lines.
STORY = """
you init --agents ada,bo --worktrees
ada whoami
ada intent Busy
ada send bo Hello --cc operator > mail
ada sent
bo inbox
bo peek
bo recv
bo seen {mail}
bo ack {mail}
bo show {mail}@bo
bo thread {mail}
ada send bo Again > mail
you forward {mail} ada --yes
ada recv > mail
ada nack {mail}
ada recv > mail
you release {mail} --yes
you undo
you dismiss {mail} --yes
you group set devs ada,bo
you group list
ada task post Work > task
bo task claim
bo task heartbeat {task}
bo task abandon {task} --reason Later
bo task claim
bo task complete {task} Done
bo task list --all
ada session new auth Why --participants bo
bo session append auth Agreed --kind closeout
ada session list
ada session read auth
ada context save Notes
ada context history
ada context show
ada who-has a.txt
ada proposal submit HEAD --title Add --reviewers bo > proposal
bo proposal critique {proposal} Typo --at a.txt:1 --severity minor --commit {commit}
bo proposal approve {proposal} --commit {commit}
bo proposal gate {proposal}
bo proposal list
ada check add Works --run true > claim
bo check run {claim}
bo check list
ada contract open bo Notes --deadline 2h
ada contract list
ada note add Remember
ada note list
ada recall Remember
ada drift score Done
ada drift report
ada search Hello
ada status
ada doctor
you proposal merge {proposal} --yes
you session close auth --yes
you pause ada
you caught-up
"""
CALLS = [
    ("whoami", {}),
    ("send", {"to": "bo", "payload": {"text": "Hi"}}),
    ("inbox", {}),
    ("peek", {}),
    ("try_recv", {}),
    ("sent", {}),
    ("post", {"payload": {"text": "Work"}}),
    ("claim", {}),
    ("sweep", {}),
    ("session_new", {"session": "next", "body": "Why"}),
    ("session_append", {"session": "next", "body": "So"}),
    ("session_read", {"session": "next"}),
    ("who_has", {"path": "a.txt"}),
]


def _commands(group, path):
    for param in group.params:
        if isinstance(param, click.Option):
            yield from (f"command {path} {flag}" + " VALUE" * (not param.is_flag) for flag in param.opts)
            yield from (f"command {path} {param.opts[0]} {one}" for one in getattr(param.type, "choices", ()))
    arguments = [param for param in group.params if isinstance(param, click.Argument)]
    yield from (f"command {path} takes argument {number}" for number in range(1, len(arguments) + 1))
    yield f"command {path} requires {sum(param.required for param in group.params)}"
    context = click.Context(group)
    for name in group.list_commands(context) if isinstance(group, click.Group) else ():
        yield from _commands(group.get_command(context, name), f"{path} {name}")


def _tools():
    for name, tool in TOOLS.items():
        schema = tool.schema()
        yield f"tool {name} requires {sorted(schema.get('required', []))}"
        for key, shape in schema["properties"].items():
            yield from (f"tool {name} {key}: {one}" for one in (shape["type"], *shape.get("enum", ())))


def _exported(name, thing):
    yield f"python {name}"
    if inspect.ismodule(thing):
        for inner in thing.__all__:
            yield from _exported(f"{name}.{inner}", getattr(thing, inner))
    elif inspect.isclass(thing):
        fields = getattr(thing, "__struct_fields__", ())
        yield from (f"python {name} field {place}: {field}" for place, field in enumerate(fields))
        ours = (kind for kind in thing.__mro__ if kind.__module__.startswith("famstore"))
        for member in {member for kind in ours for member in vars(kind) if member[0] != "_"} - {*fields}:
            yield from _exported(f"{name}.{member}", getattr(thing, member))
    elif inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        for place, one in enumerate(parameters):
            yield f"python {name} takes {one.name}" + f" at {place}" * (one.kind is not one.KEYWORD_ONLY)
        yield f"python {name} requires {[one.name for one in parameters if one.default is one.empty]}"


def _finding_kinds():
    """Those that the manual lists and the store's source names."""
    top = Path(famstore.__file__).parents[2]
    source = "".join(path.read_text() for path in top.glob("store/famstore/oversight/**/*.py"))
    cells = re.findall(r"^\| (`[a-z_`, ]{4,}`) \|", (top / "docs/console.md").read_text(), re.MULTILINE)
    kinds = (kind for cell in cells for kind in re.findall("[a-z_]+", cell))
    return (f"finding {kind}" for kind in kinds if f'"{kind}"' in source)


def _fields(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _fields(inner, f"{path}.{key}")


def _run(words, cwd, at_terminal):
    master, slave = os.openpty()
    with open(master, "rb", buffering=0) as screen, open(slave, "rb") as terminal:
        if not at_terminal:
            done = subprocess.run([*FAMTUI, *words], cwd=cwd, input=b"", stdout=subprocess.PIPE)
            return json.loads(done.stdout)
        with subprocess.Popen([*FAMTUI, *words], cwd=cwd, stdin=terminal, stdout=terminal):
            printed = b""
            while not re.search(rb"(^|\n)(\S.*)?[}\]]\r\n\Z", printed):
                printed += screen.read(2**16)
        return json.loads(printed)


def _git(cwd, command):
    identity = ["-c", "user.name=Operator", "-c", "user.email=operator@example.invalid"]
    subprocess.run(["git", *identity, *command.split()], cwd=cwd, check=True, capture_output=True)


def _json_fields(folder):
    places, ids = {"you": folder / "acme"}, {}
    _git(folder, "init acme")
    _git(places["you"], "commit --allow-empty -m First")
    for line in STORY.strip().splitlines():
        line, _, keep = line.partition(" > ")
        who, *words = shlex.split(line.format(**ids))
        reply = _run([*words, "--json"], places[who], who == "you")
        assert "error" not in (reply if isinstance(reply, dict) else {}), (line, reply)
        if keep:
            ids |= {keep: reply["id"], "commit": reply.get("commit")}
        nested = isinstance(famtui.get_command(click.Context(famtui), words[0]), click.Group)
        yield from _fields(reply, f"json {' '.join(words[: 1 + nested])} ")
        if words[0] == "init":
            places |= {agent["name"]: Path(agent["worktree"]) for agent in reply["agents"]}
            (places["ada"] / "a.txt").write_text("One\n")
            _git(places["ada"], "add a.txt")
            _git(places["ada"], "commit -m Add")
            Path(reply["root"], "tasks/open").mkdir(parents=True, exist_ok=True)
            Path(reply["root"], "tasks/open/torn.json").write_text("{")  # so that there is a finding
    yield from asyncio.run(_tool_fields(places["bo"]))


async def _tool_fields(worktree):
    found = []
    server = StdioServerParameters(
        command=FAMTUI[0], args=[*FAMTUI[1:], "serve"], cwd=worktree, env=os.environ
    )
    async with Client(server) as client:
        for name, arguments in CALLS:
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result
            found += _fields(json.loads(result.content[0].text), f"result {name} ")
    return found


def facts(folder):
    """`folder` is for the repo in which the commands are run."""
    return {
        *_commands(famtui, "famtui"),
        *_tools(),
        *_exported("famstore", famstore),
        *(f"action {action.name}" for action in ACTIONS),
        *_finding_kinds(),
        *_json_fields(folder),
    }


if __name__ == "__main__":
    print("\n".join(sorted(facts(Path.cwd()))))
