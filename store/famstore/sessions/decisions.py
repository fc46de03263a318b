"""A session's decisions as files of their own, each linking to the minutes."""

import re

from famstore.sessions import minutes
from famstore.sessions.log import DECISION, Entry
from famstore.sessions.session import Session
from famstore.text import headline, utc

FOLDER = "doc/decisions"


def of(session: Session) -> list[Entry]:
    return [entry for entry in session.entries if entry.kind == DECISION]


def as_file(session: Session, decision: Entry, minutes_path: str, folder: str = FOLDER) -> tuple[str, str]:
    """Its path in the repo, and its text. The same decision always gives the same path."""
    title = headline(decision.body)
    words = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:50].rstrip("-") or "decision"
    tag = re.sub(r"[^0-9A-Za-z]", "", decision.id)[:6] or utc(decision.ts, "%H%M%S")
    link = f"[{minutes.literal(session.slug)}](<../{minutes_path.partition('/')[2]}>)"
    credit = f"Decided by {minutes.literal(decision.actor)} at {utc(decision.ts)}, in session {link}."
    rest = decision.body.strip().partition("\n")[2] if not title.endswith("…") else decision.body
    parts = (f"# {minutes.literal(title)}", credit, minutes.contained(rest))
    path = f"{folder}/{utc(decision.ts, '%Y-%m-%d')}-{words}-{tag}.md"
    return path, "\n\n".join(filter(None, parts)) + "\n"
