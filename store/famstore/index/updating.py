"""Bringing an index up to date with its sources.

A row's number is its time, so the newest matches come first without ranking all of them. Documents go in
newest first, in batches that each cover one stretch of time: SQLite then writes few pages, and a search finds
recent things while the rest is still being read.
"""

import heapq
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, repeat
from threading import Thread
from typing import Any, NamedTuple

from famstore.disk import files
from famstore.index.query import indexable, tags_of
from famstore.index.sources import Contents, Document, Source
from famstore.text import sanitise

Progress = Callable[[int, int], None]

_BATCH = 2000
_EXCERPT = 2000
_UNSETTLED = "recent"


class _Plan(NamedTuple):
    source: str
    stamp: str | None
    """None for a source that is gone."""
    gone: set[str]
    new: list[str]
    load: Callable[[str], Document | None]
    expect: Callable[[str], None]


class _Row(NamedTuple):
    number: int
    source: str
    name: str
    document: Document


def number_at(ts: float) -> int:
    return int(min(max(ts, 0), 9e9) * 1e6) * 1000


def _stamp(source: Source) -> str:
    found = files.status(source.path) if source.path else None
    return _UNSETTLED if source.path is None or files.is_recent(found) else files.stamp_of(found)


def _plan(db: sqlite3.Connection, name: str, stamp: str | None, contents: Contents) -> _Plan:
    gone = {row[0] for row in db.execute("SELECT name FROM documents WHERE source = ?", (name,))}
    new = sorted((each for each in contents.names if sanitise(each) not in gone), reverse=True)
    if gone:
        gone.difference_update(map(sanitise, contents.names))
    return _Plan(name, stamp, gone, new, contents.load, contents.expect)


def _plans(db: sqlite3.Connection, sources: Iterable[Source]) -> Iterator[_Plan]:
    stamps = dict(db.execute("SELECT name, stamp FROM sources"))
    for source in sources:
        name, stamp = sanitise(source.name), _stamp(source)
        if stamp != stamps.pop(name, None) or stamp == _UNSETTLED:
            yield _plan(db, name, stamp, source.contents())
    yield from (_plan(db, name, None, Contents((), lambda name: None)) for name in stamps)


@contextmanager
def _changing(db: sqlite3.Connection, stamps: dict[str, str | None]) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield
        db.executemany("REPLACE INTO sources VALUES (?, ?)", stamps.items())
        db.execute("DELETE FROM sources WHERE stamp IS NULL")


def _remove(db: sqlite3.Connection, source: str, name: str) -> None:
    if row := db.execute(
        "SELECT number FROM documents WHERE source = ? AND name = ?", (source, name)
    ).fetchone():
        db.execute("DELETE FROM documents WHERE number = ?", row)
        db.execute("DELETE FROM words WHERE rowid = ?", row)


def _last_between(db: sqlite3.Connection, first: int, last: int) -> int:
    sql = "SELECT max(number) FROM documents WHERE number BETWEEN ? AND ?"
    return db.execute(sql, (first, last + 999_999)).fetchone()[0] or 0


def _storable(document: Document) -> Sequence[Any]:
    whole = "".join((*document[:6], document.summary, document.text.replace("\n", "")))
    if len(whole) < _EXCERPT // 2 and whole.isprintable() and len(document.text) < _EXCERPT:  # nearly all are
        return document
    return [sanitise(field[:_EXCERPT]) if isinstance(field, str) else field for field in document]


def _add(db: sqlite3.Connection, rows: list[_Row], *, is_tagged: bool) -> None:
    is_shared, previous = rows and _last_between(db, rows[0].number, rows[-1].number), 0
    for wanted, source, name, document in rows:
        previous = number = max(
            wanted, previous + 1, _last_between(db, wanted, wanted) + 1 if is_shared else 0
        )
        values = (number, source, sanitise(name), *(fields := _storable(document)))
        if db.execute("INSERT OR IGNORE INTO documents VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", values).rowcount:
            tags = tags_of(*fields[2:6]) if is_tagged else ""
            words = indexable(f"{document.id} {document.text}")
            db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (number, words + tags))


def _expect(plans: dict[str, _Plan], batch: list[tuple[str, str]]) -> None:
    for name, source in batch:
        plans[source].expect(name)


def update(
    db: sqlite3.Connection, sources: Iterable[Source], progress: Progress | None, *, is_tagged: bool
) -> None:
    """A source that is left half done is looked at again the next time."""
    plans = {plan.source: plan for plan in _plans(db, sources)}
    for plan in (plan for plan in plans.values() if plan.gone):
        with _changing(db, {plan.source: _UNSETTLED}):
            for name in plan.gone:
                _remove(db, plan.source, name)
    total = sum(len(plan.new) for plan in plans.values())
    waiting = heapq.merge(*(zip(plan.new, repeat(plan.source)) for plan in plans.values()), reverse=True)
    batch = list(islice(waiting, _BATCH))
    for done in range(0, total, _BATCH):
        if progress:
            progress(done, total)
        loaded = ((source, name, plans[source].load(name)) for name, source in batch)
        rows = sorted(
            _Row(number_at(found.ts), source, name, found) for source, name, found in loaded if found
        )
        batch = list(islice(waiting, _BATCH))
        ahead = Thread(target=_expect, args=(plans, batch), daemon=True)
        with _changing(db, {row.source: _UNSETTLED for row in rows}):
            _add(db, rows, is_tagged=is_tagged)
            if batch:
                ahead.start()  # beside the commit, which doesn't hold the interpreter
        if batch:
            ahead.join()
    if plans:
        with _changing(db, {plan.source: plan.stamp for plan in plans.values()}):
            pass
    if not db.execute("PRAGMA user_version").fetchone()[0]:
        db.execute("PRAGMA user_version = 1")
