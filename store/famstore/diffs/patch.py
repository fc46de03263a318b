"""One file's hunks as numbered lines. It keeps where each chunk of them starts, and none of their text."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from famstore.text import one_line

ADDED, REMOVED, SAME, HUNK = "+", "-", " ", "@"
LONGEST_LINE = 4000
"""Bytes. The rest of a line is only counted."""
_CHUNK = 24_000
_HUNK = re.compile(rb"\n@@ -(\d+)(?:,\d+)? \+(\d+)")
_MARK = re.compile(rb"\n(diff --git |@@ )")
Extent = tuple[int, int]


class Line(NamedTuple):
    kind: str
    number: int
    """In the old file if it was removed, and else in the new. 0 for a hunk's header, and for git's remarks."""
    text: str
    unshown: int = 0
    old_number: int = 0


class _Chunk(NamedTuple):
    start: int
    end: int
    row: int
    old: int
    new: int


def _read(spool: BinaryIO, start: int, end: int) -> bytes:
    """With a newline in front, so that every line follows one."""
    return b"\n" + os.pread(spool.fileno(), min(end - start, _CHUNK + LONGEST_LINE), start)


def _blocks(spool: BinaryIO, start: int, end: int) -> Iterator[Extent]:
    """Each has whole lines, and only its last can be longer than is read."""
    while start < end:
        stop = min(start + _CHUNK, end) - 1
        while (more := os.pread(spool.fileno(), 4096, stop)) and b"\n" not in more:
            stop += len(more)
        stop += more.find(b"\n") + 1
        yield start, stop
        start = stop


def sections(spool: BinaryIO) -> list[Extent]:
    """Where the hunks under each `diff --git` are. One with none is empty."""
    size, found = os.fstat(spool.fileno()).st_size, list[list[int]]()
    for start, end in _blocks(spool, 0, size):
        for mark in _MARK.finditer(_read(spool, start, end)):
            at = start + mark.start()
            if mark[1] == b"@@ ":
                found[-1][0] = min(found[-1][0], at)
            else:
                for last in found[-1:]:
                    last[1] = at
                found.append([size, size])
    return [(min(start, end), end) for start, end in found]


class Patch:
    def __init__(self, spool: BinaryIO, extents: Sequence[Extent]) -> None:
        self._spool, self._chunks = spool, list[_Chunk]()
        self.rows = self.highest = old = new = 0
        for start, end in (block for extent in extents for block in _blocks(spool, *extent)):
            self._chunks.append(_Chunk(start, end, self.rows, old, new))
            data = _read(spool, start, end).removesuffix(b"\n")
            self.rows += data.count(b"\n")
            if header := _HUNK.match(data, last := max(data.rfind(b"\n@@ "), 0)):
                old, new = int(header[1]), int(header[2])
            same = data.count(b"\n ", last)
            old, new = old + same + data.count(b"\n-", last), new + same + data.count(b"\n+", last)
            self.highest = max(self.highest, old, new)
        self._firsts = [chunk.row for chunk in self._chunks]
        self.chunk = lru_cache(4)(self._lines)

    def _lines(self, index: int) -> list[Line]:
        start, end, _, old, new = self._chunks[index]
        data, lines = _read(self._spool, start, end), []
        raws = data.removesuffix(b"\n").split(b"\n")[1:]
        unread = max(end - start - len(data), 0)
        for position, raw in enumerate(raws, 1):
            kind, text = chr(raw[0]) if raw else SAME, os.fsdecode(raw[1 : LONGEST_LINE + 1])
            unshown = max(len(raw) - 1 + unread * (position == len(raws)) - LONGEST_LINE, 0)
            if header := kind == HUNK and _HUNK.match(b"\n" + raw):
                old, new = int(header[1]), int(header[2])
            in_old, in_new = kind in (SAME, REMOVED), kind in (SAME, ADDED)
            lines.append(Line(kind, new if in_new else old * in_old, text, unshown, old * in_old))
            old, new = old + in_old, new + in_new
        return lines

    def place(self, row: int) -> tuple[int, int]:
        """Its chunk, and its position in that."""
        index = bisect_right(self._firsts, row) - 1
        return index, row - self._firsts[index]

    def line(self, row: int) -> Line:
        index, position = self.place(row)
        return self.chunk(index)[position]

    def _rows(self, hint: str, wanted: Callable[[Line], bool], start: int, step: int) -> Iterator[int]:
        """From `start`, either way. A chunk that lacks the hint is not taken apart."""
        if not 0 <= start < self.rows:
            return
        for index in range(self.place(start)[0], len(self._chunks) if step > 0 else -1, step):
            chunk = self._chunks[index]
            if hint in os.fsdecode(_read(self._spool, chunk.start, chunk.end)).casefold():
                rows = list(enumerate(self._lines(index), chunk.row))[::step]
                yield from (row for row, line in rows if (row - start) * step >= 0 and wanted(line))

    def next_hunk(self, start: int, step: int) -> int | None:
        return next(self._rows("\n@@ ", lambda line: line.kind == HUNK, start, step), None)

    def next_match(self, text: str, start: int, step: int) -> int | None:
        text = text.casefold()
        return next(self._rows(text, lambda line: text in line.text.casefold(), start, step), None)

    def row_of(self, cited: str, near: int, *, removed: bool) -> int | None:
        """Of the line that reads so, and whose number is nearest. Another commit may have moved it."""

        def is_it(line: Line) -> bool:
            return bool(line.number) and (line.kind == REMOVED) == removed and one_line(line.text) == cited

        best, least = None, 2**62
        hint = max(re.findall(r"\w+", re.sub(r"\\[xu]\w+", " ", cited)), key=len, default="").casefold()
        for row in self._rows(hint, is_it, 0, 1):
            if (distance := abs(self.line(row).number - near)) >= least:
                break
            best, least = row, distance
        return best
