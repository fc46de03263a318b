"""`session …`: starting, writing and reading session logs, and the operator's steps for closing one."""

from collections.abc import Iterator

import click

from famstore.fam.handles import Fam, Operator, Writer
from famstore.sessions import session as sessions
from famstore.sessions import writing
from famstore.sessions.log import KINDS, NOTE, DamagedLine, Entry, Handoff
from famstore.text import count, listed, one_line, span, utc
from famtui.cli import completing
from famtui.cli.commands import (
    Guard,
    callbacks,
    carried_out,
    command,
    group,
    message_option,
    misspelling,
    text_from,
    yes_option,
)
from famtui.cli.output import Reply, columns, quoted, warn

session = group("session", "Discussions: append-only logs that end as minutes in the repo.", "session list")
slug_argument = click.argument("slug", shell_complete=completing.slugs)


@command(
    Guard.WRITE,
    'session new auth-rework "Longer tokens, or refresh tokens?" --participants ada,bo',
    under=session,
)
@click.argument("slug")
@click.argument("text", required=False)
@click.option(
    "--participants",
    default="@all",
    metavar="A,B",
    show_default=True,
    help="Who is told of each entry.",
    shell_complete=completing.addresses,
)
def new(writer: Writer, slug: str, text: str | None, participants: str) -> Reply:
    """Start a session. TEXT is its first entry."""
    started = writing.start(writer, slug, participants, text_from(text))
    return Reply(
        started.as_json(), f"Started session {slug} with {listed(started.meta.participants, 12) or 'nobody'}."
    )


@command(Guard.WRITE, 'session append auth-rework "Use refresh tokens" --kind decision', under=session)
@slug_argument
@click.argument("text")
@click.option("--kind", type=click.Choice(KINDS), help="A closeout says that the discussion is done.")
@click.option(
    "--handoff", nargs=3, metavar="TASK CONTEXT DELIVERABLE", help="What the next author should do."
)
@click.option("--cites", multiple=True, metavar="CHECK", help="A checked claim that backs it.")
def append(
    writer: Writer,
    slug: str,
    text: str,
    kind: str | None,
    handoff: tuple[str, str, str] | None,
    cites: tuple[str, ...],
) -> Reply:
    """Add an entry to a session."""
    body = text_from(text)
    if cites:
        from famstore.checks.claims import citation

        body += citation(writer.fam, cites)
    entry = writing.append(writer, slug, body, kind=kind, handoff=Handoff(*handoff) if handoff else None)
    return Reply(entry.stored, f"Added a {entry.kind} to {slug}.")


def _damaged_parts(one: sessions.Session) -> list[str]:
    return [*one.problems, *([count(len(one.damaged_lines), "line")] if one.damaged_lines else [])]


@command(Guard.READ, "session list", under=session)
def list_(fam: Fam) -> Reply:
    """List the sessions, each with its state."""
    found, now = [sessions.Follower(fam, slug).read() for slug in sessions.slugs(fam)], fam.clock()
    rows = (
        (
            one.slug,
            one.state.replace("_", " "),
            count(len(one.entries), "entry", "entries"),
            f"{span(now - one.last_activity)} ago" if one.last_activity else "",
            ", ".join(one.meta.participants),
            f"damaged: {listed(damaged)}" if (damaged := _damaged_parts(one)) else "",
        )
        for one in found
    )
    return Reply([one.as_json() for one in found], lambda: columns(rows) or ["There are no sessions."])


def entry_lines(entry: Entry) -> Iterator[str]:
    kind = "" if entry.kind == NOTE else f" {one_line(entry.kind)}"
    yield f"[{one_line(entry.actor)}, {utc(entry.ts)}]{kind}"
    yield quoted(entry.body)
    if handoff := entry.handoff:
        yield quoted(
            f"Handoff: {handoff.task}\nContext: {handoff.context}\nDeliverable: {handoff.deliverable}"
        )
    yield ""


@command(Guard.READ, "session read auth-rework --limit 5", under=session)
@slug_argument
@click.option("--from", "author", metavar="ACTOR", help="Only this author's entries.")
@click.option("--since-ts", type=float, metavar="TS", help="Only entries later than this unix time.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the last N.")
def read(fam: Fam, slug: str, author: str | None, since_ts: float | None, limit: int | None) -> Reply:
    """Print a session's entries."""
    whole = sessions.load(fam, slug)
    entries = sessions.select(whole, author, since_ts, limit)
    if (refusal := misspelling(fam, author)) and not sessions.select(whole, author, None, None):
        raise refusal
    chosen = set(map(id, entries))

    def text() -> Iterator[str]:
        for item in whole.items:
            if isinstance(item, DamagedLine):
                yield f"[line {item.line} is damaged: {item.cause}]\n"
            elif id(item) in chosen:
                yield from entry_lines(item)

    if whole.damaged_lines:
        warn(f"famtui: {count(len(whole.damaged_lines), 'line')} of the log can't be read.")
    return Reply([entry.stored for entry in entries], text)


@command(Guard.READ, "session render auth-rework > minutes.md", under=session)
@slug_argument
def render(fam: Fam, slug: str) -> Reply:
    """Print a session's minutes as Markdown, without saving them."""
    from famstore.sessions import minutes

    text = minutes.render(sessions.load(fam, slug))
    return Reply({"slug": slug, "minutes": text}, text)


def _step(name: str, description: str, *, commits: bool = False) -> None:
    def run(
        operator: Operator, slug: str, yes: bool, decision: tuple[int, ...] = (), message: str | None = None
    ) -> Reply:
        from famstore.oversight.actions import archiving, closing

        step = getattr(archiving if name in ("archive", "reopen") else closing, name)
        if not commits:
            return carried_out(step(operator, [slug]), yes)
        picked = [number - 1 for number in decision]
        return carried_out(step(operator, [slug], picked, message, callbacks=callbacks()), yes)

    run.__doc__ = description
    if commits:
        picking = "Also commit the session's Nth decision as a file under doc/decisions/."
        click.option("--decision", multiple=True, type=click.IntRange(1), metavar="N", help=picking)(run)
        message_option(run)
    declare = command(Guard.OPERATOR, f"session {name} auth-rework", name=name, under=session)
    declare(slug_argument(yes_option(run)))


_step("compact", "Write minutes.md beside the log.")
_step("promote", "Commit the minutes, and nothing else, in your checkout.", commits=True)
_step("archive", "Refuse further entries. It asks first if the minutes are not promoted.")
_step("close", "Compact, promote and archive.", commits=True)
_step("reopen", "Let an archived session take entries again.")
