"""Knowing what the others are doing: `intent`, `who-has` and `search`."""

import sys
from collections.abc import Iterator

import click

from famstore.fam import roots
from famstore.fam.handles import Agent, Fam
from famstore.text import short, span
from famtui.cli.commands import Guard, command, text_from
from famtui.cli.output import Reply, columns, warn


@command(Guard.AGENT, 'intent "Reworking the token refresh in src/auth.py"')
@click.argument("text")
def intent(agent: Agent, text: str) -> Reply:
    """Tell the team what you are working on. An empty TEXT clears it."""
    from famstore.team.intent import declare

    declared = declare(agent, text_from(text))
    return Reply(declared, "Noted." if declared.text else "Cleared.")


@command(Guard.READ, "who-has src/auth.py")
@click.argument("path", type=click.Path())
def who_has(fam: Fam, path: str) -> Reply:
    """Ask git which agents have changed a file or folder, committed or not."""
    from famstore.team import changes

    found = changes.who_has(fam, path, roots.current_folder())

    def text() -> Iterator[str]:
        rows = (
            (
                h.actor,
                h.branch,
                ", ".join(h.how),
                h.path + (f" (was {h.renamed_from})" if h.renamed_from else ""),
            )
            for h in found.holders
        )
        yield from columns(rows) or [
            f"No agent{' that was checked' * bool(found.unchecked)} has changed {found.path}."
        ]
        yield from (f"{actor} was not checked: {why}" for actor, why in found.unchecked.items())

    return Reply(found, text)


def _progress(done: int, total: int) -> None:
    if total > 2000 and sys.stderr.isatty():
        sys.stderr.write(f"Indexing {done * 100 // total}%\r")


@command(Guard.READ, "search 'refresh token from:ada since:2d'")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, metavar="N", help="The newest N."
)
def search(fam: Fam, words: tuple[str, ...], limit: int) -> Reply:
    """Search mail, tasks and sessions, newest first.

    Narrow it with from:, to:, type:, state: and since: (a duration or a date). Quotes make a phrase.
    """
    from famstore.oversight.reports.search import Search

    hits, now = Search(fam).find(" ".join(words), limit, progress=_progress), fam.clock()
    if len(hits) == limit:
        warn(f"famtui: these are the newest {limit}. There may be more.")
    data = [
        {"kind": h.kind, "id": h.id, "from": h.sender, "to": h.recipient, "type": h.type, "state": h.state}
        | {"ts": h.ts, "summary": h.summary, "excerpt": h.text}
        for h in hits
    ]
    rows = (
        (
            h.kind,
            h.id if h.kind == "session" else short(h.id),
            f"{h.sender} → {h.recipient}" if h.kind == "message" else h.sender,
            h.state,
            span(now - h.ts),
            h.text,
        )
        for h in hits
    )
    return Reply(data, lambda: columns(rows) or ["Nothing matches."])


search.context_settings = {"ignore_unknown_options": True}  # so that -x is a query too
