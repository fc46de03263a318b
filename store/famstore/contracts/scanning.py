"""Folders of Markdown files, and the contracts that they come to together."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from zlib import crc32

from msgspec import Struct

from famstore.contracts import markdown
from famstore.contracts.contract import OUTSTANDING, Contract, Problem, soonest_first
from famstore.contracts.markdown import REQUIRED, Fields, File
from famstore.disk import files
from famstore.disk.summaries import MANY
from famstore.fam import cache
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR, nearest
from famstore.text import one_line

Stamps = dict[str, str]
"""By path. One that is too recent to trust is empty."""


class Scan(Struct, frozen=True):
    contracts: tuple[Contract, ...] = ()
    requests: tuple[Contract, ...] = ()
    """Files that are named as handoffs, with no contract in them."""
    problems: tuple[Problem, ...] = ()


def _unheard(contracts: Iterable[Contract], roster: Sequence[str]) -> Iterator[Problem]:
    for one in (one for one in contracts if roster and one.status == OUTSTANDING and one.file):
        if one.receiver not in (*roster, OPERATOR, ""):
            hint = f", and may mean {near}" if (near := nearest(one.receiver, roster)) else ""
            yield Problem(
                str(one.file),
                f"nobody is told of {one.label}: {one_line(one.receiver, 60)} is not on the roster{hint}",
            )


def _combined(read: list[File], roster: Sequence[str]) -> Scan:
    """A statement that closes an id wins whatever the files' times, since a checkout or a copy changes those."""
    problems = [Problem(each.path, cause) for each in read for cause in each.problems]
    stated = [(fields, each) for each in read for fields in each.statements]
    stated.sort(
        key=lambda s: (
            s[0].get("status", OUTSTANDING) != OUTSTANDING,
            -len(s[0].keys() & set(REQUIRED)),
            s[1].modified,
            s[1].path,
        )
    )
    known: dict[str, Fields] = {}
    for fields, each in stated:
        closes = fields.get("status", OUTSTANDING) != OUTSTANDING
        whole = (known.get(fields.get("id", ""), {}) if closes else {}) | fields | {"file": each.path}
        if missing := [key for key in REQUIRED if key not in whole]:
            which = f"contract {one_line(whole['id'], 60)}" if "id" in whole else "a contract"
            problems.append(Problem(each.path, f"{which} has no {' and no '.join(missing)}"))
        else:
            known[whole["id"]] = whole
    contracts = sorted((Contract(**fields) for fields in known.values()), key=soonest_first)
    requests = tuple(each.request for each in read if each.request)
    return Scan(tuple(contracts), requests, (*problems, *_unheard([*contracts, *requests], roster)))


def _zone() -> object:
    """A time with no zone is the reader's local time."""
    return os.environ.get("TZ"), time.tzname, time.timezone


def _walk(folders: Iterable[Path]) -> tuple[Stamps, list[File]]:
    """And the folders that can't be read."""
    stamps, unreadable = {}, []

    def note(error: OSError) -> None:
        unreadable.append(
            File(str(error.filename), 0, problems=[f"the folder can't be read ({error.strerror})"])
        )

    for folder in folders:
        for top, subfolders, names in os.walk(folder, onerror=note):
            subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name != "node_modules")
            for name in sorted(names):
                if name.lower().endswith((".md", ".markdown")) and not files.is_litter(name):
                    found = files.status(path := f"{top}/{name}".removeprefix("./"))
                    stamps[path] = "" if files.is_recent(found) else files.stamp_of(found) or "gone"
    return stamps, unreadable


class Scanner:
    """Kept between calls, it parses only the files that changed. Given a fam, so does the next process."""

    def __init__(self, fam: Fam | None = None) -> None:
        self._fam = fam
        self._roster: Sequence[str] = ()
        self._known: dict[str, tuple[str, File]] = {}
        self._outstanding: tuple[int, Scan] | None = None

    def scan(self, folders: Iterable[Path], roster: Sequence[str] = ()) -> Scan:
        return self._scan(*_walk(folders), roster)

    def _scan(self, stamps: Stamps, unreadable: list[File], roster: Sequence[str]) -> Scan:
        fam = self._fam if len(stamps) >= MANY else None
        summary = fam and cache.summary(fam, "markdown", dict[str, tuple[str, File]], (roster, _zone()))
        before = (roster == self._roster and self._known) or (summary and summary.read()) or {}
        self._roster, self._known = roster, {}
        for path, stamp in stamps.items():
            is_known = stamp and path in before and before[path][0] == stamp
            self._known[path] = before[path] if is_known else (stamp, markdown.read(Path(path), roster))
        if summary and self._known != before:
            summary.write(self._known)
        return _combined([*(read for _, read in self._known.values()), *unreadable], roster)

    def outstanding(self, folders: Iterable[Path], roster: Sequence[str]) -> Scan:
        """Until a file changes, the closed ones cost a `stat` each."""
        stamps, unreadable = _walk(folders)
        mark = crc32(ascii((stamps, unreadable, roster)).encode())
        summary = (
            cache.summary(self._fam, "outstanding", tuple[int, Scan], _zone())
            if self._fam and len(stamps) >= MANY
            else None
        )
        known = self._outstanding or (summary and summary.read())
        if not (known and known[0] == mark and all(stamps.values())):
            whole = self._scan(stamps, unreadable, roster)
            still = (
                tuple(c for c in each if c.status == OUTSTANDING)
                for each in (whole.contracts, whole.requests)
            )
            known = (mark, Scan(next(still), next(still), whole.problems))
            if summary:
                summary.write(known)
        self._outstanding = known
        return known[1]
