"""The public interface of whichever famtui is importable, in the form of tests/released.txt.

`PYTHONPATH=tests python -m support.interface`, in a clean environment and an empty folder, prints all of it.
"""

import asyncio
import inspect
import json
import os
import re
import shlex
from collections import defaultdict
from pathlib import Path

import click

import famstore
from famtui.cli.root import famtui
from famtui.console.actions.table import ACTIONS
from support import terminal
from support.fams import git, git_repo
from support.in_process import document
from support.mcp_client import server

# Who runs it, and the command. `> name` keeps the reply's id for later lines.
DAY = """
ada send bo Hello --cc operator --expires 1h > mail
bo peek
bo recv
bo ack {mail} --outcome {{}}
bo show {mail}@bo
bo thread {mail}
ada send bo Again > mail
you forward {mail} ada --yes
ada recv > mail
ada nack {mail}
ada task post Work --priority 1 > task
ada task post More --after {task} > next
ada task edit {next} Less
bo task claim
bo task heartbeat {task}
bo task abandon {task} --reason Later
bo task claim
bo task complete {task} Done
ada session new auth Why --participants bo
bo session append auth Agreed --kind closeout
ada session list
ada session read auth
ada proposal submit HEAD --title Add --reviewers bo,cy --quorum all > proposal
bo proposal approve {proposal} --commit {commit}
bo proposal list
ada check add Works --run true
ada contract open bo Notes --deadline 2h
ada contract list
ada note add Remember
you plan load ../PLAN.md --yes
"""
MORNING = """
you plan show
you task list --all
you train show
you run list > run
you run show {run}
you permission list
you status
"""
CALLS = [
    ("send", {"to": "bo", "payload": {"text": "Hi"}}),
    ("peek", {}),
    ("try_recv", {}),
    ("post", {"payload": {"text": "Work"}, "priority": 9}),
    ("claim", {}),
    ("session_new", {"session": "next", "body": "Why"}),
    ("session_append", {"session": "next", "body": "So"}),
    ("session_read", {"session": "next"}),
]
ASKING = {"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "npm ci"}}


def _marked(name, required, values=()):
    return [name + "!" * required, *(f"{name.rstrip('=')}={value}" for value in values)]


def _commands(command, path):
    names, place = [], 0
    for param in command.params:
        if isinstance(param, click.Option):
            spellings = [flag + "=" * (not param.is_flag) for flag in param.opts]
        else:
            spellings = [f"arg{(place := place + 1)}"]
        for name in spellings:
            names += _marked(name, param.required, getattr(param.type, "choices", ()))
    yield path, names
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from _commands(command.get_command(context, name), f"{path} {name}")


def _exported(name, thing):
    if inspect.isfunction(thing):
        yield (
            f"python {name}",
            [
                f"{place}." * (one.kind is not one.KEYWORD_ONLY) + one.name + "!" * (one.default is one.empty)
                for place, one in enumerate(inspect.signature(thing).parameters.values(), 1)
            ],
        )
    elif inspect.ismodule(thing) or inspect.isclass(thing):
        fields = getattr(thing, "__struct_fields__", ())
        if inspect.ismodule(thing):
            members = thing.__all__
        else:
            ours = (kind for kind in thing.__mro__ if kind.__module__.startswith("famstore"))
            members = sorted(
                {member for kind in ours for member in vars(kind) if member[0] != "_"} - {*fields}
            )
        yield f"python {name}", [*(f"{place}.{field}" for place, field in enumerate(fields, 1)), *members]
        for member in members:
            yield from _exported(f"{name}.{member}", getattr(thing, member))


def _finding_kinds():
    """Those that the manual lists and the store's source names."""
    top = Path(famstore.__file__).parents[2]
    source = "".join(path.read_text() for path in top.glob("store/famstore/oversight/**/*.py"))
    cells = re.findall(r"^\| (`[a-z_`, ]{4,}`) \|", (top / "docs/console.md").read_text(), re.MULTILINE)
    return [kind for cell in cells for kind in re.findall("[a-z_]+", cell) if f'"{kind}"' in source]


def _fields(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[].")
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield path + key
            yield from _fields(inner, path + key + "." * isinstance(inner, dict))


def _told(story, places):
    ids = {}
    for line in story.strip().splitlines():
        line, _, keep = line.partition(" > ")
        who, *words = shlex.split(line.format(**ids))
        reply = document(*words, cwd=places[who], operator=who == "you")
        if keep:
            kept = reply[0] if isinstance(reply, list) else reply
            ids |= {keep: kept["id"], "commit": kept.get("commit")}
        nested = isinstance(famtui.get_command(click.Context(famtui), words[0]), click.Group)
        yield f"json {' '.join(words[: 1 + nested])}", _fields(reply)


def _night(repo, root, worktree):
    """cy is asked for a review, is offered a task, and asks for a permission."""
    mail, notices = (repo.with_name(name) for name in ("mail", "notices"))
    saving = {path: f"(cat; echo) >> {shlex.quote(str(path))}" for path in (mail, notices)}
    (root / ".famtui/settings.toml").write_text(
        f"agents.cy.program = 'claude'\nloop.ask_wait = 0\nnotify.command = {json.dumps(saving[notices])}\n"
    )
    code, said = terminal.at_terminal("loop", "cy", "--exec", saving[mail], "--max-total", 4, cwd=repo)
    assert code == 0, said
    terminal.famtui("hook", cwd=worktree, env={"FAMTUI_LOOP_RUN": "run"}, input=json.dumps(ASKING))
    for subject, path in (("json for --exec", mail), ("json for a notifier", notices)):
        for line in filter(None, path.read_text().splitlines()):
            yield subject, _fields(json.loads(line))


async def _tools(worktree):
    found = []
    async with server(worktree, os.environ) as served:
        for tool in (await served.client.list_tools()).tools:
            required, names = tool.input_schema.get("required", ()), []
            for name, shape in tool.input_schema["properties"].items():
                names += _marked(name, name in required, shape.get("enum", ()))
            found.append((f"tool {tool.name}", names))
        for name, arguments in CALLS:
            found.append((f"result {name}", _fields(await served.call(name, **arguments))))
    return found


def _in_use(folder):
    repo = git_repo(folder / "acme")
    made = document("init", "--agents", "ada,bo,cy", "--worktrees", cwd=repo)
    root = Path(made["root"])
    places = {"you": repo} | {agent["name"]: Path(agent["worktree"]) for agent in made["agents"]}
    (places["ada"] / "a.txt").write_text("One\n")
    git(places["ada"], "add", "a.txt")
    git(places["ada"], "commit", "-m", "Add")
    (folder / "PLAN.md").write_text("1. Add paging @cy\n2. Document it (after 1)\n")
    yield "json of a refusal", _fields(document("show", "none", cwd=repo, code=1))
    yield from _told(DAY, places)
    yield from _night(repo, root, places["cy"])
    yield from _told(MORNING, places)
    yield from asyncio.run(_tools(places["bo"]))


def offered(folder):
    """Each subject's names, in order. `folder` is for the repo in which the commands are run."""
    found = defaultdict(dict)
    for subject, names in (
        *_commands(famtui, "famtui"),
        ("actions", [action.name for action in ACTIONS]),
        ("findings", _finding_kinds()),
        *_in_use(folder),
        *_exported("famstore", famstore),
    ):
        found[subject] |= dict.fromkeys(names)
    return {subject: list(names) for subject, names in found.items()}


if __name__ == "__main__":
    for subject, names in offered(Path.cwd()).items():
        print(f"{subject}:", *names)
