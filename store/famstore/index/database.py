"""The SQLite FTS5 database. It is rebuilt if it is missing or damaged, and held in memory if it can't be saved."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from famstore.disk import files, locks
from famstore.errors import Refused
from famstore.fam import cache
from famstore.fam.handles import Fam
from famstore.index import finding, updating
from famstore.index.query import Phrase, Query
from famstore.index.sources import Document, Source

T = TypeVar("T")
Sources = Callable[[Fam], Iterable[Source]]

_SETTINGS = """
PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -8000;
"""
_SCHEMA = """
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp TEXT);
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY, source TEXT, name TEXT, kind TEXT, id TEXT, sender TEXT, recipient TEXT,
    type TEXT, state TEXT, ts REAL, summary TEXT, text TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS by_source ON documents (source, name);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2');
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab (words, instance);
"""
SEARCH = "search"
"""The one index that can be filtered."""


def path_of(fam: Fam, name: str = SEARCH) -> Path:
    return cache.index_path(fam, f"{name}-{2 if name == SEARCH else 1}")


def stems(words: Iterable[str]) -> set[str]:
    """By SQLite's Porter stemmer."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA.replace("'unicode61", "'porter unicode61"))
        db.execute("INSERT INTO words VALUES (?)", (" ".join(words),))
        return {row[0] for row in db.execute("SELECT term FROM vocabulary")}


class Index:
    """Each call has a connection of its own, so one thread can search while another builds."""

    def __init__(self, fam: Fam, name: str = SEARCH, *, is_optional: bool = False) -> None:
        """One that only adds to something else is not waited for."""
        self._patience = locks.BRIEFLY if is_optional else locks.PATIENCE
        self._fam, self._path = fam, path_of(fam, name)
        self._is_tagged = name == SEARCH
        self._in_memory: sqlite3.Connection | None = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        if self._in_memory:
            yield self._in_memory
            return
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=self._patience, isolation_level=None)) as db:
            db.executescript(f"{_SETTINGS} {_SCHEMA}")
            yield db

    def _patiently(self, use: Callable[[sqlite3.Connection], T]) -> T:
        """A locked index is a sound one. SQLite waits for some locks itself, and gives up on others at once."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                with self._connected() as db:
                    return use(db)
            except sqlite3.OperationalError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (
                    sqlite3.SQLITE_BUSY,
                    sqlite3.SQLITE_LOCKED,
                ):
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
        raise Refused(
            f"The search index can't be built: {failure}.",
            remedy="Python's SQLite must be 3.27 or later, with FTS5.",
        )

    def _updated(
        self,
        sources: Sources | None,
        progress: updating.Progress | None,
        read: Callable[[sqlite3.Connection], T],
    ) -> T:
        """Both in one attempt, so that an index found damaged by the read is built again."""

        def use(db: sqlite3.Connection) -> T:
            if sources:
                updating.update(db, sources(self._fam), progress, is_tagged=self._is_tagged)
            return read(db)

        return self._mended(use)

    def update(self, sources: Sources, progress: updating.Progress | None = None) -> None:
        self._updated(sources, progress, lambda db: None)

    def is_built(self) -> bool:
        """False until an update has finished, and again once the file was deleted or found damaged."""
        return self._mended(lambda db: bool(db.execute("PRAGMA user_version").fetchone()[0]))

    def exists(self) -> bool:
        return files.exists(self._path)

    def find(
        self,
        query: Query,
        limit: int,
        sources: Sources | None,
        progress: updating.Progress | None = None,
    ) -> list[Document]:
        """Newest first. With `sources`, the index is brought up to date first."""
        return self._updated(sources, progress, lambda db: finding.newest(db, query, limit))

    def rank(self, phrases: Sequence[Phrase], limit: int, sources: Sources) -> list[tuple[Document, float]]:
        return self._updated(sources, None, lambda db: finding.best(db, phrases, limit))

    def rank_quickly(self, phrases: Sequence[Phrase], limit: int) -> list[tuple[Document, float]]:
        """From the index as it is."""
        return self._mended(lambda db: finding.likeliest(db, phrases, limit))

    def with_id(self, words: Iterable[str]) -> list[Document]:
        return self._mended(lambda db: [found for word in words for found in finding.with_id(db, word)])
