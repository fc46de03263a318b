"""`worker`: the other machines that run checks."""

import click

from famstore.checks.workers import record
from famstore.fam import settings
from famstore.fam.handles import Fam, Operator
from famtui.cli.commands import Guard, carried_out, command, group
from famtui.cli.output import Reply, columns

worker = group("worker", "Run checks on other machines.", "worker setup box1")


@command(Guard.OPERATOR, "worker setup box1", under=worker)
@click.argument("name")
def setup(operator: Operator, name: str) -> Reply:
    """Install this famtui on a box, and try the trunk's checks there."""
    from famstore.oversight.actions import enlisting
    from famtui.cli.progress import Progress

    with Progress() as progress:
        report = enlisting.set_up(operator, name, progress.show)
    return carried_out(report)


@command(Guard.READ, "worker list", under=worker)
def list_(fam: Fam) -> Reply:
    """List the workers, and what each is doing."""
    from famstore.oversight.actions.enlisting import has_dask

    found = record.read(fam, chosen := settings.load(fam)).shown
    rows = ((each.name, each.state, f"{len(each.running)} of {each.slots}", each.summary) for each in found)
    lines = (
        columns([("Name", "State", "Slots", "Doing"), *rows])
        if found
        else ["No worker is set. `famtui config` adds one."]
    )
    lines += (f"A setting is ignored: {each}" for each in chosen.problems)
    lines += [record.NO_DASK] * bool(found and not has_dask())
    return Reply([each.as_json() for each in found], "\n".join(lines))
