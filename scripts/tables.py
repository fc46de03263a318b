"""Regenerate the lists in docs/ from the code's own declarations. With --check, only compare."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from famstore.fam.console import VIEWS
from famtui.cli.commands import Command
from famtui.cli.root import famtui
from famtui.console.actions.judging import NAMES
from famtui.console.actions.table import ACTIONS
from famtui.console.keys import IN_A_REVIEW, SCROLLING, spelled
from famtui.server.catalogue import TOOLS

DOCS = Path(__file__).parent.parent / "docs"
_MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _list(items: Iterable[str]) -> str:
    return "".join(f"- {item.rstrip('.')}.\n" for item in items)


def _keys(names: Iterable[str]) -> str:
    return " ".join(f"`{spelled(name)}`" for name in names)


def keys() -> str:
    places = [each for each in ACTIONS if each.name in VIEWS or re.match(r"Go to the .*, in ", each.help)]
    others = (
        f"{_keys(each.keys)} (`{each.name}`): {each.help}".strip() for each in ACTIONS if each not in places
    )
    going = ", ".join(f"{_keys(each.keys)} (`{each.name}`)".strip() for each in places)
    return _list([*others, *(f"{_keys(names)}: {words}" for names, words in SCROLLING), f"{going}: Go there"])


def review() -> str:
    items = [f"{_keys(names)}: {words}" for names, words in IN_A_REVIEW.values()]
    return _list(
        [*items, *(f"{_keys(each.keys)}: {NAMES[each.name]}" for each in ACTIONS if each.name in NAMES)]
    )


def _commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        found = group.get_command(context, name)
        if isinstance(found, click.Group):
            yield from _commands(found, f"{prefix}{name} ")
        elif isinstance(found, Command):
            yield prefix + name, found


def commands() -> str:
    groups: dict[str, list[str]] = {}
    for name, command in _commands(famtui):
        arguments = command.collect_usage_pieces(click.Context(command))[1:]
        options = (p for p in command.params if isinstance(p, click.Option) and p.name != "json")
        usage = " ".join(
            [name, *arguments, *(p.opts[0] if p.required else f"[{p.opts[0]}]" for p in options)]
        )
        who = command.who.removesuffix(", even outside a fam").replace(" for itself", "")
        groups.setdefault(who, []).append(f"`{usage}`: {command.get_short_help_str(200)}")
    return "".join(f"### For {who}\n\n{_list(items)}\n" for who, items in groups.items())


def tools() -> str:
    def arguments(tool: str) -> str:
        names = [f"**{name}**" if each.required else name for name, each in TOOLS[tool].parameters.items()]
        return f" ({', '.join(names)})" if names else ""

    return _list(f"`{tool.name}`{arguments(tool.name)}: {tool.description}" for tool in TOOLS.values())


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
