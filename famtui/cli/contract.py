"""`contract …`: who owes what to whom, and by when."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from famstore.contracts import book
from famstore.contracts.contract import Contract, Problem
from famstore.contracts.scanning import Scanner
from famstore.errors import Refused
from famstore.fam.handles import Fam, Writer
from famstore.text import local, one_line, span
from famtui.cli import completing
from famtui.cli.commands import Guard, command, fam_if_any, group, text_from
from famtui.cli.output import Reply, columns, warn

contract = group(
    "contract", "Deliverables with deadlines. The giver asks, and the receiver owes.", "contract list"
)
_id = click.argument("reference", metavar="ID")


def _lines(contracts: Sequence[Contract], problems: Sequence[Problem], now: float) -> Iterator[str]:
    rows = (
        (c.label, f"{c.receiver or 'someone'} owes {c.giver or 'someone'}", c.standing(now), c.summary)
        for c in contracts
    )
    yield from columns(rows) or ["There are no contracts."]
    yield from (one_line(f"! {problem.file}: {problem.cause}.", 1000) for problem in problems)


@command(
    Guard.WRITE, 'contract open bo "A benchmark of the parser" --deadline 4h', name="open", under=contract
)
@click.argument("receiver", shell_complete=completing.actors)
@click.argument("text")
@click.option(
    "--deadline",
    required=True,
    metavar="WHEN",
    help="Such as 4h, 18:00, 2026-06-05 or '2026-06-05 18:00 PDT'.",
)
def open_(writer: Writer, receiver: str, text: str, deadline: str) -> Reply:
    """Ask RECEIVER for a deliverable by a deadline."""
    made = book.open_contract(writer, receiver, text_from(text), deadline)
    return Reply(
        made.as_json(writer.fam.clock()), f"Opened contract {made.label}, due {local(made.deadline or 0)}."
    )


@command(Guard.WRITE, 'contract deliver 4e07b1aa "It is in bench/parser.md"', under=contract)
@_id
@click.argument("text")
def deliver(writer: Writer, reference: str, text: str) -> Reply:
    """Deliver what you owe."""
    done = book.deliver(writer, reference, text_from(text))
    took = f" after {span(done.time_to_close)}" if done.time_to_close is not None else ""
    return Reply(done.as_json(writer.fam.clock()), f"Delivered contract {done.label}{took}.")


@command(Guard.WRITE, "contract cancel 4e07b1aa", under=contract)
@_id
def cancel(writer: Writer, reference: str) -> Reply:
    """Cancel a contract that you gave. The operator can cancel any."""
    done = book.cancel(writer, reference)
    return Reply(done.as_json(writer.fam.clock()), f"Cancelled contract {done.label}.")


@command(Guard.READ, "contract list", under=contract)
@click.option("--all", "everything", is_flag=True, help="Every closed contract, not only the last 20.")
def list_(fam: Fam, everything: bool) -> Reply:
    """List the outstanding contracts, soonest first, then the closed."""
    live, now = book.live(fam), fam.clock()
    found = [*live.contracts, *(book.closed(fam) if everything else book.closed(fam, most=20)[:20])]
    for problem in live.problems:
        warn(f"famtui: {problem.file}: {problem.cause}.")
    return Reply([each.as_json(now) for each in found], lambda: _lines(found, (), now))


@command(Guard.NONE, "contract scan doc/contracts --json", under=contract)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
def scan(folders: tuple[Path, ...]) -> Reply:
    """Read the contracts in some folders' Markdown files, once."""
    import time

    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise Refused(f"There is no folder at {missing[0]}.")
    fam, now = fam_if_any(), time.time()
    found = Scanner().scan(folders, fam.agents() if fam else ())
    data = {
        "contracts": [each.as_json(now) for each in found.contracts],
        "requests": [each.as_json(now) for each in found.requests],
        "problems": found.problems,
    }
    return Reply(data, lambda: _lines([*found.contracts, *found.requests], found.problems, now))
