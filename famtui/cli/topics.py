"""`help`: the topics that `--help` names."""

import click

from famstore.fam.names import suggestion
from famtui.cli.commands import Guard, command
from famtui.cli.root import TOPICS, famtui, write_topic


@command(Guard.NONE, "help recovery", reports=False)
@click.argument(
    "topic", required=False, shell_complete=lambda *given: [t for t in TOPICS if t.startswith(given[2])]
)
def help_(topic: str | None) -> None:
    """List a topic's commands, or explain one command."""
    ctx = click.get_current_context()
    top, formatter = ctx.find_root(), ctx.make_formatter()
    if topic in TOPICS:
        write_topic(top, formatter, topic, 200)
        formatter.write(
            "\nEach has --help. Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 nothing there."
        )
    elif topic and (found := famtui.get_command(top, topic)):
        found.format_help(click.Context(found, top, topic), formatter)
    elif topic:
        ctx.fail(
            f"No topic or command {topic!r}. {suggestion(topic, [*TOPICS, *famtui.list_commands(top)], '')}"
        )
    else:
        famtui.format_help(top, formatter)
    click.echo(formatter.getvalue().strip())
