"""`session …`: reading session logs, and the operator's steps for closing one."""

from collections.abc import Iterator

import click

from famstore.fam.handles import Fam, Operator
from famstore.sessions import session as sessions
from famstore.sessions.session import NOTE, DamagedLine, Entry, Session
from famstore.text import count, listed, one_line, span, utc
from famtui.cli.commands import Guard, carried_out, command, group, yes_option
from famtui.cli.output import Reply, columns, quoted, warn

session = group("session", "Discussions: append-only logs that end as minutes in the repo.", "session list")
slug_argument = click.argument("slug")


def _damaged_parts(one: Session) -> list[str]:
    return [*one.problems, *([count(len(one.damaged_lines), "line")] if one.damaged_lines else [])]


@command(Guard.READ, "session list", under=session)
def list_(fam: Fam) -> Reply:
    """List the sessions, each with its state."""
    found, now = [sessions.Follower(fam, slug).read() for slug in sessions.slugs(fam)], fam.clock()
    data = [
        {
            "slug": one.slug,
            "state": one.state,
            "participants": one.meta.participants,
            "created_by": one.meta.created_by,
            "created_at": one.meta.created_at,
            "entries": len(one.entries),
            "since_closeout": one.since_closeout,
            "damaged_lines": len(one.damaged_lines),
            "problems": one.problems,
            "last_activity": one.last_activity,
        }
        for one in found
    ]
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
    return Reply(data, lambda: columns(rows) or ["There are no sessions."])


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


def _step(name: str, description: str) -> None:
    def run(operator: Operator, slug: str, yes: bool) -> Reply:
        from famstore.oversight import closing

        return carried_out(getattr(closing, name)(operator, [slug]), yes)

    run.__doc__ = description
    command(Guard.OPERATOR, f"session {name} auth-rework", name=name, under=session)(
        slug_argument(yes_option(run))
    )


_step("compact", "Write minutes.md beside the log.")
_step("promote", "Commit the minutes, and nothing else, in your checkout.")
_step("archive", "Refuse further entries. It asks first if the minutes are not promoted.")
_step("close", "Compact, promote and archive.")
_step("reopen", "Let an archived session take entries again.")
