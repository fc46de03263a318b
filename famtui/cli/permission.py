"""`permission`: the calls that agents may not make alone."""

import click

from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions import permitting
from famstore.permissions import requests
from famstore.text import short, span
from famtui.cli.commands import Guard, carried_out, command, group, text_from
from famtui.cli.output import Reply, quoted

permission = group("permission", "Answer agents' requests to run what they may not.", "permission list")
_id = click.argument("reference", metavar="ID")


@command(Guard.READ, "permission list", under=permission)
@click.option("--all", "everything", is_flag=True, help="Also those that have been answered.")
def list_(fam: Fam, everything: bool) -> Reply:
    """List the requests that wait for an answer, each in full."""
    states = requests.FOLDERS if everything else (requests.OPEN,)
    found = sorted(requests.every(fam, *states), key=lambda one: one.first_at)
    lines = (
        f"{short(one.id)}  {one.state}  {one.actor} wants to {one.verb}, {span(fam.clock() - one.last_at)} ago:\n"
        + quoted(one.whole)
        for one in found
    )
    return Reply([one.as_json(fam) for one in found], lambda: lines if found else ["No request is waiting."])


@command(Guard.OPERATOR, "permission allow 3f9c01ab", under=permission)
@_id
@click.option("--always", is_flag=True, help="Add it to the agent's `allow` or the sandbox's `hosts`, too.")
def allow(operator: Operator, reference: str, always: bool) -> Reply:
    """Let the call through once. An agent that has stopped waiting is woken for it."""
    return carried_out(permitting.allow(operator, [requests.find(operator.fam, reference)], always=always))


@command(Guard.OPERATOR, 'permission deny 3f9c01ab "Use the vendored copy"', under=permission)
@_id
@click.argument("text", required=False)
def deny(operator: Operator, reference: str, text: str | None) -> Reply:
    """Refuse the call, and tell the agent why."""
    return carried_out(permitting.deny(operator, [requests.find(operator.fam, reference)], text_from(text)))
