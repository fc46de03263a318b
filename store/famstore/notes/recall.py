"""Recall: notes, decisions and contracts ranked for a query, and the earlier work that a new task resembles.

The index finds and ranks candidates. What is offered unasked must also share a good part of its words.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from famstore.disk import files
from famstore.errors import Refused
from famstore.fam.handles import Agent, Fam, Writer
from famstore.fam.records import prose
from famstore.index.database import Index, stems
from famstore.index.query import CJK, Phrase, words_of
from famstore.index.sources import Document
from famstore.mail.addressing import Names, split
from famstore.notes import note as notes
from famstore.notes import sources
from famstore.sessions import decisions
from famstore.sessions.session import Session
from famstore.tasks import task
from famstore.text import headline

_COMMON_WORDS = (
    "a about after all also an and any are as at be been before but by can could do does for from get had has have "
    "how i if in into is it its just let make may me more must my need no not now of on one only or our out please "
    "should so some than that the their them then there these they this to up us use was we were what when where "
    "which who why will with would you your"
)
_COMMON = frozenset(_COMMON_WORDS.split())
_TIER_BONUS, _SHARE = 0.1, 0.34
_CANDIDATES, _MOST_TERMS = 40, 64


class Hit(Struct, frozen=True):
    kind: str
    id: str
    text: str
    actor: str
    state: str
    """A note's tier, a contract's or a task's status, or a decision's session."""
    ts: float
    age: float


def _terms(text: str) -> list[str]:
    """The words that carry meaning. In Chinese and Japanese those are pairs of characters."""
    words = words_of(text[:20_000])
    han = [not word.isascii() and re.match(f"[{CJK}]", word) is not None for word in words]
    pairs = [f"{a} {b}" for (a, x), (b, y) in pairwise(zip(words, han, strict=True)) if x and y]
    plain = (word for word, is_han in zip(words, han, strict=True) if not is_han and word not in _COMMON)
    return list(dict.fromkeys([*plain, *pairs]))


@lru_cache(maxsize=4)
def _stems(text: str) -> set[str]:
    return {pair for pair in _terms(text) if " " in pair} | stems(
        word for word in _terms(text) if " " not in word
    )


def _resembles(text: str, other: str, share: float) -> bool:
    asked, own = _stems(text), _stems(other)
    common = len(asked & own)
    return common >= min(2, max(len(asked), len(own))) and common >= share * min(len(asked), len(own), 12) > 0


def refresh(fam: Fam) -> None:
    """The prompt hook never builds the index, so whoever adds a note does."""
    with suppress(Refused):
        Index(fam, "recall", is_optional=True).update(sources.of_knowledge)


def rebuild(fam: Fam, most_bytes: float = math.inf) -> None:
    """If the index has been deleted, and the notes are few enough for the caller to wait."""
    if (log := files.status(notes.ledger(fam).path)) and log.st_size < most_bytes:
        with suppress(Refused):
            if not Index(fam, "recall", is_optional=True).is_built():
                refresh(fam)


def _phrases(terms: list[str]) -> list[Phrase]:
    """Each word is looked for by the start that its forms share. A stem may end in a letter that they don't."""
    terms = terms[:_MOST_TERMS]
    roots = (stem.rstrip("ie") for stem in stems(term for term in terms if " " not in term))
    starts = tuple(sorted(root for root in roots if len(root) > 2))
    wanted = dict.fromkeys((*starts, *(term for term in terms if not term.startswith(starts))))
    return [Phrase((each,), len(each) > 2 and " " not in each) for each in wanted]


def _ranked(fam: Fam, found: list[tuple[Document, float]]) -> list[Hit]:
    """A note's tier nudges its rank. A decision that became a note is listed once, as the note."""
    standing = notes.standing(fam) if any(d.kind == "note" for d, _ in found) else notes.Standing()
    found = [pair for pair in found if pair[0].id not in standing.retired]
    promoted, now = {d.recipient for d, _ in found if d.kind == "note"}, fam.clock()
    scored = []
    for d, score in found:
        if d.id not in promoted:
            level = standing.level(d.id)
            hit = Hit(
                d.kind,
                d.id,
                d.text.strip(),
                d.sender,
                notes.TIERS[level] if d.kind == "note" else d.state,
                d.ts,
                now - d.ts,
            )
            scored.append((score * (1 + _TIER_BONUS * level), hit))
    return [hit for _, hit in sorted(scored, key=lambda pair: (-pair[0], -pair[1].ts))]


def recall(fam: Fam, query: str, *, by: Writer | None = None, limit: int = 5) -> list[Hit]:
    """An exact id first, then the best matches. Each note that is returned to `by` counts as used."""
    index, terms = Index(fam, "recall"), _terms(query) or words_of(query)
    ranked = index.rank(_phrases(terms), max(limit, _CANDIDATES), sources.of_knowledge)
    exact = [(document, float("inf")) for document in index.with_id(query.split()[:_MOST_TERMS])]
    hits = _ranked(fam, [*exact, *(pair for pair in ranked if all(pair[0] != d for d, _ in exact))])[:limit]
    if by:
        with suppress(Refused):
            notes.record(by, "recalled", (hit.id for hit in hits if hit.kind == "note"))
    return hits


def well_matched(fam: Fam, text: str, limit: int = 3) -> list[Hit]:
    """For the prompt hook: from the index as it is, and not counted as use."""
    index = Index(fam, "recall", is_optional=True)
    if not index.exists() or not (terms := _terms(text)):
        return []
    found = index.rank_quickly(_phrases(terms), _CANDIDATES)
    hits = _ranked(
        fam, [pair for pair in found if pair[0].kind != "contract" and _resembles(text, pair[0].text, _SHARE)]
    )
    return [hit for hit in hits[:limit] if hit.kind != "note" or notes.is_in_the_log(fam, hit.id, hit.text)]


def notes_on(fam: Fam, about: task.Task) -> list[Hit]:
    """Those that bear on a task, the locked ones first."""
    with suppress(Refused):
        text = " ".join(prose(about.payload).values())
        rebuild(fam)
        locked = [
            Hit("note", one.id, one.text, one.author, notes.TIERS[one.level], one.ts, fam.clock() - one.ts)
            for one in notes.standing(fam).constraints()
            if _resembles(text, one.text, _SHARE)
        ]
        found = (hit for hit in well_matched(fam, text, _CANDIDATES) if hit.kind == "note")
        return list({hit.id: hit for hit in (*locked, *found)}.values())[:3]
    return []


def similar_work(fam: Fam, posted: task.Task) -> list[Hit]:
    """Other tasks, open or finished, and decisions, that say much the same."""
    terms, found = _terms(posted.summary), []
    with suppress(Refused):  # the task is posted, whatever becomes of the index
        found += Index(fam, "tasks", is_optional=True).rank(_phrases(terms), _CANDIDATES, sources.of_tasks)
        found += (
            p
            for p in Index(fam, "recall", is_optional=True).rank(
                _phrases(terms), _CANDIDATES, sources.of_knowledge
            )
            if p[0].kind == "decision"
        )
    alike = [d for d, _ in found if d.id != posted.id and _resembles(posted.summary, headline(d.text), 0.6)]
    asked = _stems(posted.summary)
    shared = [(d, len(asked & _stems(d.text)) / len(asked | _stems(headline(d.text)))) for d in alike]
    return _ranked(fam, shared)[:3]


def learn(writer: Writer, text: str, *, locked: bool = False) -> notes.Note:
    note = notes.add(writer, text, locked=locked)
    refresh(writer.fam)
    return note


def learn_decisions(writer: Writer, promoted: Session) -> None:
    """Each decision of a promoted session becomes a note, once."""
    known = {note.source for note in notes.fold(notes.ledger(writer.fam).events()).values()}
    fresh = {e.id or f"{promoted.slug}@{e.ts}": e for e in decisions.of(promoted) if e.body.strip()}
    for source in (source for source in fresh if source not in known):
        notes.add(writer, fresh[source].body[:100_000], source=source)
    if fresh:
        refresh(writer.fam)


def finish_citing(agent: Agent, cites: Names, finish: Callable[[], task.Task]) -> task.Task:
    """Complete or abandon a task, and credit or debit the notes that it relied on."""
    cited = [notes.find(agent.fam, reference).id for reference in split(cites)]
    finished = finish()
    with suppress(Refused):
        notes.record(agent, "helped" if finished.status == task.DONE else "failed", cited, finished.id)
    return finished
