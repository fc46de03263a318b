"""The operator's actions on mail and tasks. Each is the twin of a key in the console."""

import click

from famstore.fam.handles import Operator
from famstore.oversight import releasing
from famstore.oversight import undo as undoing
from famtui.cli.commands import Guard, carried_out, command, yes_option
from famtui.cli.output import Reply


@command(Guard.OPERATOR, "release 3f9c01ab@bo")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@yes_option
def release(operator: Operator, ids: tuple[str, ...], yes: bool) -> Reply:
    """Return a reserved message to its inbox, or a claimed task to the queue.

    It asks first if the holder may still be working. A message sent to several is named as ID@actor.
    """
    targets = [releasing.locate(operator.fam, reference) for reference in ids]
    return carried_out(releasing.release(operator, targets), yes)


@command(Guard.OPERATOR, "undo")
def undo(operator: Operator) -> Reply:
    """Undo your latest action, unless someone has acted on its item since."""
    return carried_out(undoing.undo(operator))
