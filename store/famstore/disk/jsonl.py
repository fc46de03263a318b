"""Append-only logs of one JSON object a line.

An append never reads the log, beyond its last byte: after a torn line it starts a new one, so a crash
damages one line and no more. Only `\\n` ends a line.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from famstore.disk import codec, files, locks
from famstore.errors import Damaged, Refused


class Appender:
    """A log that is open to be added to."""

    def __init__(self, fd: int, path: Path, *, is_alone: bool = True) -> None:
        self._is_alone = is_alone
        self._fd = fd
        self._path = path

    def append(self, record: object, *, sync: bool = True) -> None:
        size = os.fstat(self._fd).st_size
        torn = size and os.pread(self._fd, 1, size - 1) != b"\n"
        if torn and not codec.is_utf8(os.pread(self._fd, 2, 0)):
            raise Damaged(f"{self._path} was saved as UTF-16.", remedy="Save it as UTF-8.")
        try:
            files.write_all(self._fd, (b"\n" if torn else b"") + codec.encode(record) + b"\n")
            if sync:
                files.flush_to_disk(self._fd)
                if not size:
                    files.sync_folder(self._path.parent)
        except OSError:
            if self._is_alone:  # or what follows may be another's
                os.ftruncate(self._fd, size)  # a full disk leaves no half line
            raise


@contextmanager
def appending(path: Path) -> Iterator[Appender]:
    with files.explained("append to", path):
        fd = files.open_creating(path, os.O_RDWR | os.O_APPEND)
        try:
            locks.acquire(fd, path)
            yield Appender(fd, path)
        finally:
            os.close(fd)


def append(path: Path, record: object, *, sync: bool = True) -> None:
    with appending(path) as log:
        log.append(record, sync=sync)


def append_anyway(path: Path, record: object, *, sync: bool) -> None:
    """For a log that must hold nobody up. If its lock's holder is stopped, the line goes in without it."""
    with files.explained("append to", path):
        fd = files.open_creating(path, os.O_RDWR | os.O_APPEND)
        try:
            is_alone = False
            with suppress(Refused):
                locks.acquire(fd, path, locks.BRIEFLY)
                is_alone = True
            Appender(fd, path, is_alone=is_alone).append(record, sync=sync)
        finally:
            os.close(fd)


Line = tuple[int, codec.Json | Damaged]  # its number, and its record or what is wrong with it


def parsed(data: bytes) -> codec.Json | Damaged:
    try:
        return codec.decode_object(data)
    except Damaged as damage:
        return damage


def _newest_first_in_utf16(path: Path, needle: bytes) -> Iterator[codec.Json]:
    with suppress(Damaged):
        lines = codec.decode_text(files.read(path) or b"").encode().splitlines(keepends=True)
        records = (parsed(line) for line in reversed(lines) if needle in line)
        yield from (record for record in records if isinstance(record, dict))


def newest_first(path: Path, needle: bytes = b"\n", first: int = 0) -> Iterator[codec.Json]:
    """The readable lines that contain `needle`, from the end back to byte `first`. No other is parsed."""
    with suppress(OSError), files.open_to_read(path) as file:
        if not codec.is_utf8(file.read(2) or b""):
            yield from _newest_first_in_utf16(path, needle)
            return
        position, carried = file.seek(0, os.SEEK_END), b""
        while position > first:
            size = min(position - first, 2**18)
            position = file.seek(position - size)
            block = file.read(size) + carried
            start = (block.find(b"\n") + 1 or len(block)) if position > first else 0
            carried = block[:start] if start <= files.MAX_RECORD else b""
            end = len(block)
            while (found := block.rfind(needle, start, end)) >= 0:
                stop = block.find(b"\n", found)
                end = max(block.rfind(b"\n", start, found) + 1, start)
                record = parsed(block[end : stop if stop >= 0 else None])
                if isinstance(record, dict):
                    yield record
