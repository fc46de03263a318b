"""`note …` and `recall`."""

from collections.abc import Sequence
from contextlib import suppress

import click

from famstore.errors import Refused
from famstore.fam import identity
from famstore.fam.handles import Fam, Writer
from famstore.notes import note as notes
from famstore.notes import recall as memory
from famstore.text import headline, one_line, short, span
from famtui.cli.commands import Guard, check_writable, command, group, text_from
from famtui.cli.output import Reply, columns

note = group("note", "Lessons that outlast a conversation.", "note list")


@command(Guard.WRITE, 'note add "The staging database resets at 03:00"', under=note)
@click.argument("text")
@click.option("--lock", is_flag=True, help="A constraint, which `prime` always shows.")
def add(writer: Writer, text: str, lock: bool) -> Reply:
    """Store a lesson."""
    added = memory.learn(writer, text_from(text), locked=lock)
    return Reply(added.as_json(), f"Added note {short(added.id)}.")


@command(Guard.READ, "note list", under=note)
def list_(fam: Fam) -> Reply:
    """List the notes, each with its tier."""
    found, now = notes.every(fam), fam.clock()
    rows = (
        (short(n.id), notes.TIERS[n.level], "locked" * n.locked, n.author, span(now - n.ts), headline(n.text))
        for n in found
    )
    return Reply([each.as_json() for each in found], lambda: columns(rows) or ["There are no notes."])


@command(Guard.WRITE, "note retire 9d41c7e0", under=note)
@click.argument("reference", metavar="ID")
def retire(writer: Writer, reference: str) -> Reply:
    """Retire a note of yours that no longer holds. The operator can retire any."""
    retired = notes.retire(writer, reference)
    return Reply(retired.as_json(), f"Retired note {short(retired.id)}.")


def hit_lines(hits: Sequence[memory.Hit], indent: str = "") -> list[str]:
    rows = (
        (
            h.kind,
            short(h.id) if len(h.id) == 32 else h.id,
            h.state,
            f"{span(h.age)} ago",
            one_line(h.text, 600),
        )
        for h in hits
    )
    return columns(rows, indent)


@command(Guard.READ, 'recall "staging database"')
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=5, show_default=True, metavar="N")
def recall(fam: Fam, words: tuple[str, ...], limit: int) -> Reply:
    """Find notes, decisions and contracts. A note that you recall counts as used."""
    caller = None
    with suppress(Refused):  # anyone may look, and only a known caller's use counts
        check_writable()
        caller = identity.as_caller(fam)
    hits = memory.recall(fam, " ".join(words), by=caller, limit=limit)
    return Reply(hits, lambda: hit_lines(hits) or ["Nothing matches."])
