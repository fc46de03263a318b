"""The SQLite FTS5 database. It is rebuilt if it is missing or damaged, and held in memory if it can't be saved.

The domains feed it sources: a folder or a log, with a stamp that says when to look at it again. A row's id
is its time, so the newest matches come first without ranking all of them.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar
from zlib import crc32

from famstore.disk import files, locks
from famstore.errors import Refused
from famstore.fam import cache
from famstore.fam.handles import Fam
from famstore.index.query import Query, indexable
from famstore.text import sanitise

T = TypeVar("T")
Progress = Callable[[int, int], None]

_BATCH = 1000
_EXCERPT = 2000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp TEXT);
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY, source TEXT, name TEXT, kind TEXT, id TEXT, sender TEXT, recipient TEXT,
    type TEXT, state TEXT, ts REAL, summary TEXT, text TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS by_source ON documents (source, name);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2');
"""
_COLUMNS = {"from": "sender", "to": "recipient", "type": "type", "state": "state"}


class Document(NamedTuple):
    kind: str
    id: str
    sender: str
    recipient: str
    """Names with commas between them."""
    type: str
    state: str
    ts: float
    summary: str
    text: str
    """Of a search result, only the start."""


_FIELDS = ", ".join(f"documents.{name}" for name in Document._fields)
_MATCHING = "words CROSS JOIN documents ON number = words.rowid"


Loaders = dict[str, Callable[[], Document | None]]


class Source(NamedTuple):
    name: str
    path: Path | None
    """None if nothing says when it has changed."""
    contents: Callable[[], Loaders]
    """Each document's name, and how to load it. A name always stands for the same document."""


def of_folder(name: str, folder: Path, load: Callable[[str], Document | None]) -> Source:
    """A document for each file. One that is rewritten becomes another document."""

    def contents() -> Loaders:
        return {
            f"{file} {files.stamp(f'{folder}/{file}')}": partial(load, file) for file in files.names(folder)
        }

    return Source(name, folder, contents)


def text_mark(text: str) -> str:
    """For the name of a document whose text may be edited."""
    return f"{crc32(text.encode(errors='replace')):x}"


def path_of(fam: Fam, name: str = "search") -> Path:
    return cache.path(fam, f"{name}-1", "sqlite")


def _stamp(path: Path | None) -> str:
    return "recent" if path is None or files.is_fresh(path) else files.stamp(path)


class Index:
    """Each call has a connection of its own, so one thread can search while another builds."""

    def __init__(self, fam: Fam, name: str = "search", *, is_optional: bool = False) -> None:
        """One that only adds to something else is not waited for."""
        self._patience = locks.BRIEFLY if is_optional else locks.PATIENCE
        self._path = path_of(fam, name)
        self._in_memory: sqlite3.Connection | None = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        if self._in_memory:
            yield self._in_memory
            return
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=self._patience, isolation_level=None)) as db:
            db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
            yield db

    def _patiently(self, use: Callable[[sqlite3.Connection], T]) -> T:
        """A locked index is a sound one. SQLite waits for some locks itself, and gives up on others at once."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                with self._connected() as db:
                    return use(db)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                    raise
            if time.monotonic() > deadline:
                raise Refused(
                    f"The index {self._path} is busy: another process has it locked.", remedy="Try again."
                )
            time.sleep(0.05)

    def _mended(self, use: Callable[[sqlite3.Connection], T]) -> T:
        for attempt in range(3):
            try:
                return self._patiently(use)
            except (sqlite3.DatabaseError, OSError) as error:
                failure = error
            if attempt == 0:
                for ending in ("", "-wal", "-shm"):
                    with suppress(OSError):
                        os.unlink(f"{self._path}{ending}")
            else:
                self._in_memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                with suppress(sqlite3.DatabaseError):
                    self._in_memory.executescript(_SCHEMA)
        raise Refused(f"The search index can't be built: {failure}.", remedy="Python's SQLite needs FTS5.")

    def _updated(
        self,
        sources: Iterable[Source] | None,
        progress: Progress | None,
        read: Callable[[sqlite3.Connection], T],
    ) -> T:
        """Both in one attempt, so that an index found damaged by the read is built again."""
        listed = None if sources is None else list(sources)

        def use(db: sqlite3.Connection) -> T:
            if listed is not None:
                _update(db, listed, progress)
            return read(db)

        return self._mended(use)

    def update(self, sources: Iterable[Source], progress: Progress | None = None) -> None:
        self._updated(sources, progress, lambda db: None)

    def is_built(self) -> bool:
        """False until an update has finished, and again once the file was deleted or found damaged."""
        return self._mended(lambda db: bool(db.execute("PRAGMA user_version").fetchone()[0]))

    def find(
        self, query: Query, limit: int, sources: Iterable[Source] | None, progress: Progress | None = None
    ) -> list[Document]:
        """Newest first. With `sources`, the index is brought up to date first."""
        return self._updated(sources, progress, lambda db: _find(db, query, limit))

    def exists(self) -> bool:
        return files.exists(self._path)

    def rank(self, match: str, limit: int, sources: Iterable[Source] | None) -> list[tuple[Document, float]]:
        """The best matches by BM25, where higher is better."""
        sql = f"SELECT {_FIELDS}, -rank FROM {_MATCHING} WHERE words MATCH ? ORDER BY rank LIMIT ?"

        def search(db: sqlite3.Connection) -> list[tuple[Document, float]]:
            return [(Document(*row[:-1]), row[-1]) for row in db.execute(sql, (match or '""', limit))]

        return self._updated(sources, None, search)

    def with_id(self, words: Iterable[str]) -> list[Document]:
        """Those whose id is one of the words, or starts with one of 8 characters or more."""
        sql = f"SELECT {_FIELDS} FROM documents WHERE id = ?1 OR (length(?1) >= 8 AND instr(id, ?1) = 1)"
        return self._mended(
            lambda db: [Document(*row) for w in words for row in db.execute(sql, (sanitise(w),))]
        )


def _remove(db: sqlite3.Connection, source: str, names: Iterable[str]) -> None:
    for name in names:
        row = db.execute(
            "SELECT number FROM documents WHERE source = ? AND name = ?", (source, name)
        ).fetchone()
        if row:
            db.execute("DELETE FROM documents WHERE number = ?", row)
            db.execute("DELETE FROM words WHERE rowid = ?", row)


def _add(db: sqlite3.Connection, source: str, name: str, document: Document) -> None:
    number = int(min(max(document.ts, 0), 9e9) * 1e6) * 1000
    last = db.execute(
        "SELECT max(number) FROM documents WHERE number BETWEEN ? AND ?", (number, number + 999_999)
    )
    number = max(number, (last.fetchone()[0] or 0) + 1)
    fields = [sanitise(field[:_EXCERPT]) if isinstance(field, str) else field for field in document]
    values = (number, source, name, *fields)
    if db.execute(
        f"INSERT OR IGNORE INTO documents VALUES ({', '.join('?' * len(values))})", values
    ).rowcount:
        db.execute(
            "INSERT INTO words (rowid, text) VALUES (?, ?)",
            (number, indexable(f"{document.id} {document.text}")),
        )


@contextmanager
def _transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _update(db: sqlite3.Connection, sources: list[Source], progress: Progress | None) -> None:
    stamps = dict(db.execute("SELECT name, stamp FROM sources"))
    present = {sanitise(source.name): source for source in sources}
    plans = []
    for name in {*stamps, *present}:
        stamp = _stamp(present[name].path) if name in present else None
        if stamp != stamps.get(name) or stamp == "recent":
            contents = (
                {sanitise(k): v for k, v in present[name].contents().items()} if name in present else {}
            )
            known = {row[0] for row in db.execute("SELECT name FROM documents WHERE source = ?", (name,))}
            plans.append(
                (name, stamp, known - contents.keys(), [p for p in contents.items() if p[0] not in known])
            )
    done, total = 0, sum(len(plan[3]) for plan in plans)
    for name, stamp, gone, new in plans:
        for start in range(0, len(new) or 1, _BATCH):
            if progress and total:
                progress(done, total)
            batch = [(key, load()) for key, load in new[start : start + _BATCH]]
            with _transaction(db):
                _remove(db, name, () if start else gone)
                for key, document in batch:
                    if document:
                        _add(db, name, key, document)
                finished = start + _BATCH >= len(new)
                db.execute("REPLACE INTO sources VALUES (?, ?)", (name, stamp if finished else "recent"))
                db.execute("DELETE FROM sources WHERE name = ? AND stamp IS NULL", (name,))
            done += len(batch)
    if not db.execute("PRAGMA user_version").fetchone()[0]:
        db.execute("PRAGMA user_version = 1")


def _find(db: sqlite3.Connection, query: Query, limit: int) -> list[Document]:
    conditions: list[str] = ["ts >= ?"]
    values: list[object] = [query.since]
    for key, value in query.filters.items():
        conditions.append(f"instr(',' || lower({_COLUMNS[key]}) || ',', ?)")
        values.append(f",{value.lower()},")
    if query.except_types:
        conditions.append("type NOT GLOB ?")
        values.append(query.except_types)
    tables, order = "documents", "number"
    if query.match:
        tables, order = _MATCHING, "words.rowid"
        conditions.append("words MATCH ?")
        values.append(query.match)
    sql = f"SELECT {_FIELDS} FROM {tables} WHERE {' AND '.join(conditions)} ORDER BY {order} DESC LIMIT ?"
    return [Document(*row) for row in db.execute(sql, (*values, limit))]
