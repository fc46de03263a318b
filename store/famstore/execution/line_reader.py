"""Reads a child's output a line at a time, as it appends that to a file."""

import fcntl
import os
import time
from collections.abc import Callable

from famstore.disk import files

_CHUNK, _MOST_SPOOLED = 2**18, 2**28
_LONGEST_DRAIN = 30.0  # a process that got away could write for ever


class LineReader:
    """Gives each line to `take`. One that is longer than any record is dropped."""

    def __init__(self, fd: int, take: Callable[[bytes], None]) -> None:
        fcntl.fcntl(fd, fcntl.F_SETFL, os.O_APPEND)
        self._fd, self._take, self._offset = fd, take, 0
        self._partial: bytearray | None = bytearray()

    def _feed(self, data: bytes) -> None:
        for number, piece in enumerate(data.split(b"\n")):
            if number:
                self._flush()
            if self._partial is not None:
                self._partial += piece
                self._partial = self._partial if len(self._partial) <= files.MAX_RECORD else None

    def _flush(self) -> None:
        if self._partial is not None:
            self._take(bytes(self._partial))
        self._partial = bytearray()

    def read(self) -> bool:
        """Whether there is more to read at once. A flood loses its middle, so that it can't fill the disk."""
        size = os.fstat(self._fd).st_size
        if (unread := min(size - self._offset, _CHUNK)) > 0:
            self._feed(os.pread(self._fd, unread, self._offset))
            self._offset += unread
        if size > _MOST_SPOOLED:
            start = max(self._offset, os.fstat(self._fd).st_size - 4 * _CHUNK)
            rest = os.pread(self._fd, 8 * _CHUNK, start)
            os.ftruncate(self._fd, 0)
            self._partial, self._offset = self._partial if start == self._offset else None, 0
            self._feed(rest)
        return self._offset < size

    def drain(self) -> None:
        """Once the child has ended."""
        deadline = time.monotonic() + _LONGEST_DRAIN
        while self.read() and time.monotonic() < deadline:
            pass
        if self._partial:
            self._flush()
