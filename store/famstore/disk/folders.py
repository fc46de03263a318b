"""Caches that make a second look at a folder cost one `stat`.

A folder's mtime says when to list it again, and a file's stamp when to parse it again. Timestamps are
coarse, so one that was very recent when it was read is not trusted the next time.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from famstore.disk import files
from famstore.errors import Damaged

T = TypeVar("T")

_RECENT_NS = 50_000_000
_FEW = 24  # in a folder this small every file is checked, so even an edit in place shows


class Listing:
    """The sorted names in a folder. `names()` returns the same object until they change."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.version = 0
        """Goes up each time the folder is listed again."""
        self._path = str(folder)
        self._seen: tuple[int, int] | None = None
        self._names: list[str] = []

    def names(self) -> list[str]:
        found = files.status(self._path)
        seen = (found.st_ino, found.st_ctime_ns) if found else (0, 0)
        if seen != self._seen:
            settled = abs(time.time_ns() - seen[1]) > _RECENT_NS
            names = files.names(self._path)
            self._seen = seen if settled else None
            self.version += 1
            if names != self._names:
                self._names = names
        return self._names


class Records(Generic[T]):
    """The parsed files of a folder, in name order, with what is wrong with the rest."""

    def __init__(self, folder: Path, load: Callable[[str], T | None]) -> None:
        self.listing = Listing(folder)
        self.good: tuple[T, ...] = ()
        self.bad: dict[str, str] = {}
        self._prefix = f"{folder}/"
        self._load = load
        self._version = 0
        self._cache: dict[str, tuple[int, T | Damaged | None]] = {}

    def refresh(self, names: list[str] | None = None) -> tuple[T, ...]:
        """Bring the records up to date: all of them, or only those in `names`."""
        names = self.listing.names() if names is None else names
        same = self.listing.version == self._version and len(names) == len(self._cache)
        if same and len(names) > _FEW and not self.bad:
            return self.good
        self._version = self.listing.version
        cache = {name: self._entry(name) for name in names}
        if cache != self._cache:
            self._cache = cache
            items = [(name, item) for name, (_, item) in cache.items() if item is not None]
            self.good = tuple(item for _, item in items if not isinstance(item, Damaged))
            self.bad = {name: item.cause for name, item in items if isinstance(item, Damaged)}
        return self.good

    def _entry(self, name: str) -> tuple[int, T | Damaged | None]:
        try:
            found = os.lstat(self._prefix + name)
        except FileNotFoundError:
            return 0, None
        except OSError as error:
            return 0, Damaged(f"it can't be read ({error.strerror})")
        stamp = found.st_ino ^ found.st_ctime_ns ^ found.st_size << 64
        if (known := self._cache.get(name)) and known[0] == stamp:
            return known
        try:
            return stamp, self._load(name)
        except Damaged as damage:
            return stamp, Damaged(damage.cause)
