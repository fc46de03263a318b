"""A session's minutes: a digest, then every entry, as Markdown. No model is involved.

A body stays as it was written, less its secrets, unless it could pass for another entry or swallow those after it.
The same log always gives the same bytes, so promoting twice makes one commit.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

from famstore.drift.dangers import without_secrets
from famstore.sessions.log import CLOSEOUT, DECISION, NOTE, DamagedLine, Entry
from famstore.sessions.session import Session
from famstore.text import UNSAFE, count, headline, sanitise, utc

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_HEADER_LIKE = re.compile(r"^([ \t>]*)(#{1,6}[ \t]*\[)", re.MULTILINE)
_ENTITY = re.compile(r"&#?\w{1,32};")
_CODE_OR_TAG = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|\\.|(<)(?![a-z]+://)(?=[A-Za-z/!?])")
_PLAIN = re.compile(r"[^\[<`~&]*")
_TRAILING = re.compile(r"(?<![^\S\n])[^\S\n]+$", re.MULTILINE)  # commit hooks refuse these
_LARGEST_PARSED = 100_000


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark")


def literal(text: str) -> str:
    """One line that Markdown shows as it is."""
    return re.sub(
        r"[\\`*\[\]<]|&(?=#?\w+;)|(?<!\w)_|_(?!\w)",
        r"\\\g<0>",
        " ".join(without_secrets(sanitise(text)).split()),
    )


def _is_contained(body: str) -> bool:
    """Whether the body leaves the next header a header, and holds no HTML and no header like ours."""
    found: dict[str, object] = {}
    tokens = _parser().parse(f"{body}\n\n## end", found)
    if len(tokens) < 3 or tokens[-3].type != "heading_open" or tokens[-3].level or found.get("references"):
        return False
    for before, token in zip([None, *tokens], tokens, strict=False):
        children = token.children or []
        if any(part.type.startswith("html") for part in (token, *children)):
            return False
        heading = before is not None and before.type == "heading_open"
        if heading and re.match(r"\W*\[.*,.*\d:\d", "".join(child.content for child in children)):
            return False
    return True


def _mended(body: str) -> str:
    """Close a fence that was left open, and escape HTML outside code."""
    lines = body.split("\n")
    for token in _parser().parse(body):
        if token.map and token.type in ("inline", "html_block"):
            for number in range(*token.map):
                lines[number] = _CODE_OR_TAG.sub(lambda m: "\\<" if m[2] else m[0], lines[number])
    last = _parser().parse("\n".join([*lines, "", "## end"]))[-1]
    return "\n".join([*lines, last.markup] if last.type == "fence" else lines)


def contained(body: str) -> str:
    import html  # its table of entities would delay the console's start

    body = _HEADER_LIKE.sub(
        r"\1\\\2", _TRAILING.sub("", without_secrets(sanitise(body))).strip("\n").rstrip()
    )
    body = _ENTITY.sub(lambda m: f"&amp;{m[0][1:]}" if UNSAFE.search(html.unescape(m[0])) else m[0], body)
    if _PLAIN.fullmatch(body):
        return body
    if len(body) <= _LARGEST_PARSED:
        if _is_contained(body):
            return body
        if _is_contained(mended := _mended(body)):
            return mended
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}text\n{body}\n{fence}"


def _digest_list(title: str, entries: list[Entry], texts: list[str]) -> list[str]:
    lines = [f"- {literal(e.actor)}, {utc(e.ts)}: {literal(t)}" for e, t in zip(entries, texts, strict=True)]
    return [f"**{title}**", "\n".join(lines)] if lines else []


def _digest(session: Session) -> list[str]:
    entries = session.entries
    people = dict.fromkeys([*session.meta.participants, *(entry.actor for entry in entries)])
    facts = [f"- **Participants:** {', '.join(map(literal, people)) or 'none'}"]
    if entries:
        facts.append(f"- **Time span:** {utc(entries[0].ts)} to {utc(entries[-1].ts)}")
    damaged = f", and {count(len(session.damaged_lines), 'damaged line')}" if session.damaged_lines else ""
    facts.append(f"- **Entries:** {len(entries):,}{damaged}")
    parts = [f"# Session: {literal(session.slug)}", "\n".join(facts)]
    for title, kind in (("Decisions", DECISION), ("Closeout", CLOSEOUT)):
        chosen = [entry for entry in entries if entry.kind == kind]
        parts += _digest_list(title, chosen, [headline(without_secrets(entry.body)) for entry in chosen])
    if session.closeout is None:
        parts.append("**Closeout:** none was written.")
    loose = session.open_handoffs()
    return parts + _digest_list(
        "Handoffs not followed up", loose, [e.handoff.task for e in loose if e.handoff]
    )


def _section(item: Entry | DamagedLine) -> list[str]:
    if isinstance(item, DamagedLine):
        return [f"> **Line {item.line} of the log is damaged:** {literal(item.cause)}."]
    actor = item.actor if re.fullmatch(r"[\w-]+", item.actor) else literal(item.actor)
    parts = [f"## [{actor}, {utc(item.ts)}]"]
    if item.kind != NOTE:
        parts.append(f"*{literal(item.kind.capitalize())}*")
    parts.append(contained(item.body))
    if handoff := item.handoff:
        texts = {"Task": handoff.task, "Context": handoff.context, "Deliverable": handoff.deliverable}
        lines = (f"- {label}: {literal(text)}" for label, text in texts.items())
        parts += ["**Handoff**", "\n".join(lines)]
    return parts


def render(session: Session) -> str:
    parts = [*_digest(session), *(part for item in session.items for part in _section(item))]
    return _TRAILING.sub("", "\n\n".join(filter(None, parts))) + "\n"
