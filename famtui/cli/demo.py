"""`demo`: the console on a throw-away fam."""

import sys

from famstore.fam import gate
from famtui.cli.commands import Guard, command


@command(Guard.NONE, "demo", reports=False)
def demo() -> None:
    """Open the console on a throw-away fam, with scripted agents at work."""
    gate.check_terminal()
    from famtui.demo.stage import run

    sys.exit(run())
