"""Asking an index. What a question costs depends on its answer, and not on the size of the history."""

import math
import sqlite3
from collections import Counter
from collections.abc import Sequence

from famstore.index.query import FILTERS, Phrase, Query, tag
from famstore.index.sources import Document
from famstore.index.updating import number_at
from famstore.text import sanitise

_FIELDS = ", ".join(f"documents.{name}" for name in Document._fields)
_MATCHING = "words CROSS JOIN documents ON number = words.rowid"
_COLUMNS = dict(zip(FILTERS, ("sender", "recipient", "type", "state"), strict=True))
_MOST_ENDINGS, _LONGEST, _NEWEST = 24, 200, 500


def _spelled_out(db: sqlite3.Connection, phrase: Phrase) -> str:
    """For a prefix, FTS5 first gathers every match. For whole words it reads only as far as it must."""
    *before, last = phrase.words
    if not (phrase.is_prefix and last.isascii()):
        return phrase.expression
    words, sql = (
        list[str](),
        f"SELECT substr(CAST(term AS BLOB), 1, {_LONGEST}) FROM vocabulary WHERE term >= ? AND term <= ? LIMIT 1",
    )
    while row := db.execute(sql, (f"{words[-1]}\x01" if words else last, f"{last}\U0010ffff")).fetchone():
        if (
            len(words) == _MOST_ENDINGS or len(row[0]) == _LONGEST
        ):  # FTS5 cuts a huge word, even in mid-character
            return phrase.expression
        words.append(row[0].decode())
    return f"({' OR '.join(Phrase((*before, word)).expression for word in words or [last])})"


def newest(db: sqlite3.Connection, query: Query, limit: int) -> list[Document]:
    wanted = [_spelled_out(db, phrase) for phrase in query.phrases]
    wanted += (f'"{tag(key, name)}"' for key, value in query.filters.items() for name in value.split(","))
    tables, order = (_MATCHING, "words.rowid") if wanted else ("documents", "number")
    conditions: dict[str, object] = {"ts >= ?": query.since, f"{order} >= ?": number_at(query.since)}
    for key, value in query.filters.items():
        conditions[f"instr(',' || lower({_COLUMNS[key]}) || ',', ?)"] = f",{value.lower()},"
    if query.except_types:
        conditions["NOT instr(?, ',' || type || ',')"] = f",{','.join(query.except_types)},"
    if wanted:
        conditions["words MATCH ?"] = " AND ".join(wanted)
    sql = f"SELECT {_FIELDS} FROM {tables} WHERE {' AND '.join(conditions)} ORDER BY {order} DESC LIMIT ?"
    return [Document(*row) for row in db.execute(sql, (*conditions.values(), limit))]


def best(db: sqlite3.Connection, phrases: Sequence[Phrase], limit: int) -> list[tuple[Document, float]]:
    """By BM25, where higher is better. It weighs every match."""
    sql = f"SELECT {_FIELDS}, -rank FROM {_MATCHING} WHERE words MATCH ? ORDER BY rank LIMIT ?"
    match = " OR ".join(phrase.expression for phrase in phrases) or '""'
    return [(Document(*row[:-1]), row[-1]) for row in db.execute(sql, (match, limit))]


def likeliest(db: sqlite3.Connection, phrases: Sequence[Phrase], limit: int) -> list[tuple[Document, float]]:
    """`best`, at a bounded cost. If a word is in very many documents, it counts only for the newest of them."""
    sql = f"SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT {_NEWEST}"
    matches = [db.execute(sql, (_spelled_out(db, phrase),)).fetchall() for phrase in phrases]
    if all(len(rows) < _NEWEST for rows in matches):
        return best(db, phrases, limit)
    scores = Counter[tuple[int]]()
    for rows in filter(None, matches):
        scores.update(dict.fromkeys(rows, round(100 * math.log(1 + _NEWEST / len(rows)))))
    chosen = sorted(scores, key=lambda row: (scores[row], row), reverse=True)[:limit]
    sql = f"SELECT {_FIELDS} FROM documents WHERE number = ?"
    return [(Document(*found), scores[row]) for row in chosen for found in db.execute(sql, row)]


def with_id(db: sqlite3.Connection, word: str) -> list[Document]:
    """Those whose id is the word, or starts with it if it has 8 characters or more."""
    sql = f"SELECT {_FIELDS} FROM documents WHERE id = ?1 OR (length(?1) >= 8 AND instr(id, ?1) = 1)"
    return [Document(*row) for row in db.execute(sql, (sanitise(word),))]
