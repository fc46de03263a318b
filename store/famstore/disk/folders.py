"""Caches that make a second look at a folder cost one `stat`.

A folder's mtime says when to list it again, and a file's stamp when to parse it again. Timestamps are
coarse, so one that was very recent when it was read is not trusted the next time.
"""

import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

from famstore.disk import files
from famstore.disk.summaries import MANY, Summary
from famstore.errors import Damaged

T = TypeVar("T")
_Entry = tuple[int, T | Damaged | None]
"""A file's stamp, or 0 if that can't be trusted, and what it held."""
Kept = dict[str, tuple[int, T]]
_UNSTAMPED = -1

_FEW = 24  # in a folder this small every file is checked, so even an edit in place shows


class Listing:
    """The sorted names in a folder, listed again only when it has changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.version = 0
        """Goes up each time the folder is listed again."""
        self.known: list[str] = []
        """The names as they were last listed."""
        self.total = 0
        self._path = str(folder)
        self._seen: tuple[int, int] | None = None

    def names(self, last: int = sys.maxsize, pause: Callable[[], None] = lambda: None) -> list[str]:
        """At least the `last` ones. No more are kept, so a long history takes no memory."""
        found = files.status(self._path)
        seen = (found.st_ino, found.st_ctime_ns) if found else (0, 0)
        if seen != self._seen or len(self.known) < min(last, self.total):
            settled = not files.is_recent(found)
            self.known, self.total = files.last_names(self._path, max(last, len(self.known), 1), pause)
            self._seen = seen if settled else None
            self.version += 1
        return self.known


class Records(Generic[T]):
    """The parsed files of a folder, in name order, with what is wrong with the rest."""

    def __init__(
        self, folder: Path, load: Callable[[str], T | None], summary: Summary[Kept[T]] | None = None
    ) -> None:
        """With a summary, a first look at a deep folder opens only the files that are new or changed."""
        self._summary = summary
        self.listing = Listing(folder)
        self.good: tuple[T, ...] = ()
        self.bad: dict[str, str] = {}
        self._prefix = f"{folder}/"
        self._load = load
        self._version = 0
        self._names: list[str] = []
        self._cache: dict[str, _Entry[T]] = {}
        self._first_read = 0.0
        self._unchecked: Kept[T] = {}

    def take_on_trust(self) -> tuple[T, ...]:
        """A first look that believes the summary about each file that is still there. The next one checks."""
        names = self.listing.names()
        if self._summary and len(names) >= MANY and (kept := self._summary.read()):
            self._unchecked = kept
            self._hold({name: kept.get(name) or self._current(name, None) for name in names})
            return self.good
        return self.refresh(names)

    def refresh(self, names: list[str] | None = None) -> tuple[T, ...]:
        """Bring the records up to date: all of them, or only those in `names`."""
        names = self.listing.names() if names is None else names
        same = self.listing.version == self._version and names is self._names
        if same and len(names) > _FEW and not self.bad:
            return self.good
        self._version, self._names = self.listing.version, names
        known = self._cache
        if self._summary and (self._unchecked or not known) and len(names) >= MANY:
            cache = self._from_summary(self._summary, names)
        elif known or len(names) <= _FEW:
            cache = {name: self._current(name, known.get(name)) for name in names}
        else:  # a stat for each would delay the first frame, so they are stamped at the next change
            self._first_read = time.time() - files.CLOCK_TICK
            cache = {name: (_UNSTAMPED, self._parsed(name)) for name in names}
        self._unchecked = {}
        self._hold(cache)
        return self.good

    def _hold(self, cache: dict[str, _Entry[T]]) -> None:
        if cache != self._cache:
            self._cache = cache
            self.bad = {name: item.cause for name, (_, item) in cache.items() if isinstance(item, Damaged)}
            self.good = tuple(
                [item for _, item in cache.values() if item is not None and not isinstance(item, Damaged)]
            )

    def _from_summary(self, summary: Summary[Kept[T]], names: list[str]) -> dict[str, _Entry[T]]:
        kept = self._unchecked or summary.read() or {}
        cache = {name: self._current(name, kept.get(name)) for name in names}
        if sum(entry is not kept.get(name) for name, entry in cache.items()) >= _FEW:
            summary.write(
                {n: (s, item) for n, (s, item) in cache.items() if item and not isinstance(item, Damaged)}
            )
        return cache

    def _current(self, name: str, entry: _Entry[T] | None) -> _Entry[T]:
        """An inode alone is never trusted: a rewritten file may get its old one back."""
        try:
            found = os.lstat(self._prefix + name)
        except OSError:
            return 0, self._parsed(name)
        stamp = hash((found.st_ino, found.st_ctime_ns, found.st_size))
        if entry and entry[0] == stamp:
            return entry
        if files.is_recent(found):
            return 0, self._parsed(name)
        if entry and entry[0] == _UNSTAMPED and found.st_ctime < self._first_read:
            return stamp, entry[1]
        return stamp, self._parsed(name)

    def _parsed(self, name: str) -> T | Damaged | None:
        try:
            return self._load(name)
        except Damaged as damage:
            return Damaged(damage.cause)


class Twins:
    """Finds a file that is in two folders at once, as botfam can leave one. The history is never listed."""

    def __init__(self, *, is_hurried: bool = False) -> None:
        """In a hurry, the first look leaves deep folders for later."""
        self._is_hurried = is_hurried
        self._seen: object = None
        self._due = 0.0
        self._found: list[tuple[Path, Path]] = []

    def find(self, live: list[Records[Any]], history: Path) -> list[tuple[Path, Path]]:
        """Each twin, and the later folder that also holds it.

        Deep folders are checked every 5 to 10 s, so that those of one fam don't all fall due at once.
        """
        seen = ([records.listing.version for records in live], files.stamp(history))
        if self._found or (seen != self._seen and time.monotonic() >= self._due):
            deep = sum(len(records.good) for records in live) > 4 * _FEW
            self._seen, self._due = seen, time.monotonic() + deep * random.uniform(5, 10)
            if deep and self._is_hurried:
                self._seen = None
            else:
                self._found = list(self._search(live, str(history)))
            self._is_hurried = False
        return self._found

    def _search(self, live: list[Records[Any]], history: str) -> Iterator[tuple[Path, Path]]:
        later: dict[str, str] = {}
        for records in reversed(live):
            folder = str(records.listing.folder)
            for name in (name for name in records.listing.known if name not in records.bad):
                other = f"{later.setdefault(name, history)}/{name}"
                # A file that moves between two looks is seen in both places, but not a third time.
                if files.exists(other) and files.exists(f"{folder}/{name}") and files.exists(other):
                    yield Path(folder, name), Path(later[name])
                else:
                    later[name] = folder
