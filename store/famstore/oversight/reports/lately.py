"""Which of a history's files are recent. A large folder is listed again only after a change."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec import Struct

from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import cache, records
from famstore.fam.handles import Fam

SLACK = 2.0
"""Files' times are coarser than the clock."""
_SETTLED_AFTER = 7 * 86400  # until then, undo may take a file out, and it may come back


class Seen(Struct, frozen=True):
    stamp: str = ""
    since: float = float("inf")
    names: list[str] = []
    settled_before: str = ""
    """The files whose names sort before this one were all written long before `since`."""
    settled: int = 0
    """How many those are."""


def _listed(folder: Path, pause: Callable[[], None]) -> Iterator[list[str]]:
    with suppress(Refused):  # the snapshot reports a folder that can't be listed
        for some in files.names_in_parts(folder):
            pause()
            yield some


def _made(folder: Path, names: Iterable[str], stamp: str, since: float, before: Seen) -> Seen:
    first = records.first_name_at(since)
    return Seen(
        stamp,
        since,
        [name for name in names if name >= first and len(name) == 58 and not files.is_litter(name)],
    )


def _written(folder: Path, names: Iterable[str], stamp: str, since: float, before: Seen) -> Seen:
    names = list(names)
    later = [name for name in names if name >= before.settled_before]
    unsettled = sorted(
        later if len(names) - len(later) == before.settled and since >= before.since else names
    )
    times = {name: found.st_mtime for name in unsettled if (found := files.status(f"{folder}/{name}"))}
    first = next((name for name, ts in times.items() if ts >= since - _SETTLED_AFTER), "~")
    recent = [name for name, ts in times.items() if ts >= since - SLACK and not files.is_litter(name)]
    return Seen(stamp, since, recent, first, len(names) - len(unsettled) + bisect_left(unsettled, first))


class Lately:
    def __init__(self, fam: Fam, before_listing: Callable[[], None]) -> None:
        self._fam = fam
        self._before_listing = before_listing
        self._seen: dict[Path, Seen] = {}

    def made(self, folder: Path, since: float) -> list[str]:
        """At least those whose names say that they were made since then."""
        return self._names(folder, since, _made)

    def written(self, folder: Path, since: float) -> list[str]:
        """At least those that were last written since then, in order."""
        return self._names(folder, since, _written)

    def _names(
        self, folder: Path, since: float, look: Callable[[Path, Iterable[str], str, float, Seen], Seen]
    ) -> list[str]:
        if (found := files.status(folder)) is None or found.st_mtime < since - SLACK:
            return []
        stamp = "" if files.is_recent(found) else files.stamp_of(found)
        summary = cache.summary(self._fam, "lately", Seen, str(folder)) if cache.is_large(found) else None
        seen = self._seen.get(folder) or (summary and summary.read()) or Seen()
        if not stamp or seen.stamp != stamp or since < seen.since:
            seen = look(
                folder, chain.from_iterable(_listed(folder, self._before_listing)), stamp, since, seen
            )
            if summary:
                summary.write(seen)
        self._seen[folder] = seen
        return seen.names
