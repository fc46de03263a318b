"""`train`: approved changes, applied and tested together, until the operator lands it."""

from collections.abc import Iterator

import click

from famstore.checkouts import train as stored
from famstore.fam.handles import Fam, Operator
from famstore.text import count, one_line, short
from famtui.cli.commands import Guard, callbacks, carried_out, command, group, yes_option
from famtui.cli.output import Reply, columns, quoted

train = group("train", "Approved changes, applied and tested together on fam/train.", "train show")


@command(Guard.READ, "train show", under=train)
def show(fam: Fam) -> Reply:
    """Show what is on the train, in order."""
    from famstore.forge import record as pulls
    from famstore.oversight.actions.landing import as_json, is_current

    data = as_json(fam, state := stored.read(fam))

    def text() -> Iterator[str]:
        if state.cars:
            where = f"{stored.BRANCH} is at {short(state.commit)}"
            yield f"{where}: {state.trunk} and {count(len(state.cars), 'change')}. Checks: {data['checks']}."
            cells = (
                (short(car.proposal), car.author, car.title, car.worker and f"tested on {car.worker}")
                for car in state.cars
            )
            rows = columns(cells, "  ")
            for car, row in zip(state.cars, rows, strict=True):
                yield row
                said = data["evidence"].get(car.proposal, ())
                yield from (
                    f"      {each.mark} {'Held: ' * each.holds}{one_line(each.text, 500)}" for each in said
                )
            if not is_current(fam):
                yield f"{state.trunk}, a change or the settings have changed since, so it will be built again."
        else:
            yield "Nothing is on the train."
        yield from filter(None, [pulls.read(fam).told(fam.clock())])
        if state.problem:
            yield from filter(
                None, [f"It was held up at its last try. {state.problem}", quoted(state.output)]
            )

    return Reply(data, text)


@command(Guard.OPERATOR, "train run", under=train)
def run(operator: Operator) -> Reply:
    """Apply the approved changes on top of the train, and test them."""
    from famstore.oversight.actions import landing

    reply = carried_out(report := landing.run(operator, callbacks()))
    reply.code = int(report.data["failed"])
    return reply


@command(Guard.OPERATOR, "train drop 7c1e40d2", under=train)
@click.argument("reference", metavar="ID")
@yes_option
def drop(operator: Operator, reference: str, yes: bool) -> Reply:
    """Take a change off the train, with those that need it, and test the rest again. `undo` puts it back."""
    from famstore.oversight.actions import dropping

    return carried_out(dropping.drop(operator, reference), yes)


@command(Guard.OPERATOR, "train push", under=train)
@yes_option
def push(operator: Operator, yes: bool) -> Reply:
    """Push the tested train as one pull request, or bring that up to date. It first takes in what the forge has."""
    from famstore.oversight.actions import pushing

    return carried_out(pushing.push(operator, callbacks()), yes)


@command(Guard.OPERATOR, "train land", under=train)
@yes_option
def land(operator: Operator, yes: bool) -> Reply:
    """Move your branch to the train's tested commit. If your branch has moved, the train is tested again first."""
    from famstore.oversight.actions import landing

    return carried_out(landing.land(operator, callbacks()), yes)
