"""`demo`: the console on a throw-away fam."""

import sys

import click

from famtui.cli.commands import Guard, command, is_read_only


@command(Guard.TERMINAL, "demo", reports=False)
@click.option(
    "--troubled", is_flag=True, help="Open a fam with every kind of trouble, and not a good morning."
)
def demo(troubled: bool) -> None:
    """Try the console on a made-up morning. It needs no agent program."""
    from famtui.demo.stage import run

    sys.exit(run(is_troubled=troubled, read_only=is_read_only()))
