"""`demo`: the console on a throw-away fam."""

import sys

import click

from famtui.cli.commands import Guard, command


@command(Guard.TERMINAL, "demo", reports=False)
def demo() -> None:
    """Open the console on a throw-away fam, with scripted agents at work."""
    from famtui.demo.stage import run

    sys.exit(run(read_only=click.get_current_context().find_root().params["read_only"]))
