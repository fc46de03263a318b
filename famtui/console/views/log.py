"""A session's log as the parts of a document: its heading, then one part an entry, made on demand."""

from famstore.sessions.log import CLOSEOUT, NOTE, DamagedLine
from famstore.sessions.session import Session
from famstore.text import clock_time, local
from famtui.console.content import GAP, Block, LazyParts, Part, fact, line
from famtui.console.tones import ACCENT, DIM, GOOD, KEY, WARN

_LONGEST_MARKDOWN = 20_000
_LONGEST_SHOWN = 100_000


def _body(text: str) -> Part:
    if len(text) <= _LONGEST_MARKDOWN:
        return (Block(markdown=text),)
    rest = f"… and {len(text) - _LONGEST_SHOWN:,} more characters, which the raw view and the minutes have."
    return (line(text[:_LONGEST_SHOWN]), *([line((rest, DIM))] if len(text) > _LONGEST_SHOWN else []))


class Log(LazyParts):
    def __init__(self, session: Session, now: float) -> None:
        super().__init__(len(session.items) + 1, self._entry)
        self._session = session
        self._now = now

    def _entry(self, index: int) -> Part:
        if index == 0:
            return self._heading()
        item = self._session.items[index - 1]
        if isinstance(item, DamagedLine):
            return GAP, line((f"! Line {item.line} of the log is damaged: {item.cause}.", WARN))
        kind = "" if item.kind == NOTE else f"  {item.kind[:20]}"
        author = line(
            (f"▍{item.actor[:64]}", KEY),
            (f"  {clock_time(item.ts, self._now)}", DIM),
            (kind, GOOD if item.kind == CLOSEOUT else ACCENT),
        )
        handoff: Part = ()
        if given := item.handoff:
            texts = {"Handoff": given.task, "Context": given.context, "Deliver": given.deliverable}
            handoff = (GAP, *(fact(label, text[:_LONGEST_MARKDOWN]) for label, text in texts.items()))
        return GAP, author, *_body(item.body), *handoff

    def _heading(self) -> Part:
        session, meta = self._session, self._session.meta
        facts = [fact("With", ", ".join(meta.participants) or "no named participants")]
        if meta.created_at:
            facts.append(fact("Started", f"{local(meta.created_at, '%Y-%m-%d %H:%M')} by {meta.created_by}"))
        if session.promotion:
            facts.append(fact("Minutes", f"{session.promotion.path} in {session.promotion.commit[:8]}"))
        if not session.items:
            facts += [GAP, line(("No entries yet. They appear here as they are written.", DIM))]
        return tuple(facts)
