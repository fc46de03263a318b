"""Regenerate the tables in docs/ from the code's own declarations. With --check, only compare."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from famtui.cli.commands import Command
from famtui.cli.root import famtui
from famtui.console.actions.judging import NAMES
from famtui.console.actions.table import ACTIONS
from famtui.console.keys import IN_A_REVIEW, SCROLLING, spelled
from famtui.server.catalogue import TOOLS

DOCS = Path(__file__).parent.parent / "docs"
_MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def _codes(names: Iterable[str]) -> str:
    return " ".join(f"`{name}`" for name in names)


def keys() -> str:
    rows = [(_codes(map(spelled, action.keys)), action.help, f"`{action.name}`") for action in ACTIONS]
    rows += [(_codes(map(spelled, names)), words, "") for names, words in SCROLLING]
    return _table(("Key", "What it does", "Name in settings"), rows)


def review() -> str:
    rows = [(_codes(map(spelled, names)), words) for names, words in IN_A_REVIEW.values()]
    rows += [(_codes(action.keys), NAMES[action.name]) for action in ACTIONS if action.name in NAMES]
    return _table(("Key", "What it does"), rows)


def _commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        found = group.get_command(context, name)
        if isinstance(found, click.Group):
            yield from _commands(found, f"{prefix}{name} ")
        elif isinstance(found, Command):
            yield prefix + name, found


def commands() -> str:
    rows = []
    for name, command in _commands(famtui):
        arguments = command.collect_usage_pieces(click.Context(command))[1:]
        flags = [p.opts[0] for p in command.params if isinstance(p, click.Option) and p.name != "json"]
        usage = " ".join([name, *arguments])
        rows.append((f"`{usage}`", _codes(flags), command.who, command.get_short_help_str(200)))
    return _table(("Command", "Options", "Who", "What it does"), rows)


def tools() -> str:
    rows = (
        (
            f"`{t.name}`",
            ", ".join(f"**{k}**" if p.required else k for k, p in t.parameters.items()),
            t.description,
        )
        for t in TOOLS.values()
    )
    return _table(("Tool", "Arguments (required in bold)", "What it does"), rows)


def main() -> None:
    makers = {"keys": keys, "review": review, "commands": commands, "tools": tools}
    for page in sorted(DOCS.glob("*.md")):
        old = page.read_text(encoding="utf-8")
        new = _MARKED.sub(lambda match: match[1] + makers[match[2]]() + match[3], old)
        if new != old and "--check" in sys.argv:
            sys.exit(f"docs/{page.name} is out of date. Run `make docs`.")
        if new != old:
            page.write_text(new, encoding="utf-8")


if __name__ == "__main__":
    main()
