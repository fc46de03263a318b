"""Reading children's output a line at a time, as they append it to files.

One thread reads for all of them: a thread each would cost several times as much, in wake-ups alone.
"""

import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from famstore.disk import files

_TICK = 0.04
_CHUNK, _MOST_SPOOLED = 2**18, 2**28
_LONGEST_DRAIN = 30.0  # a process that got away could write for ever


class _Lines:
    """A line longer than any record is dropped."""

    def __init__(self, fd: int, take: Callable[[bytes], None]) -> None:
        self.lock = threading.Lock()
        self.error: Exception | None = None
        self._fd = fd
        self._take = take
        self._offset = 0
        self._partial: bytearray | None = bytearray()

    def _feed(self, data: bytes) -> None:
        for number, piece in enumerate(data.split(b"\n")):
            if number:
                self.flush()
            if self._partial is not None:
                self._partial += piece
                self._partial = self._partial if len(self._partial) <= files.MAX_RECORD else None

    def flush(self) -> None:
        if self._partial:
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


_followed: set[_Lines] = set()
_reader: threading.Thread | None = None
_changing = threading.Lock()


def _read_all() -> None:
    global _reader
    while True:
        with _changing:
            if not (current := list(_followed)):
                _reader = None
                return
        more = False
        for lines in current:
            with lines.lock:
                try:
                    more |= lines in _followed and not lines.error and lines.read()
                except Exception as error:  # it is that run's fault, and must not stop the others being read
                    lines.error = error
        if not more:
            time.sleep(_TICK)


@contextmanager
def following(fd: int, take: Callable[[bytes], None]) -> Iterator[None]:
    """`take` gets each line that is written to the file during the block, from another thread."""
    global _reader
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_APPEND)
    lines = _Lines(fd, take)
    with _changing:
        _followed.add(lines)
        if _reader is None:
            _reader = threading.Thread(target=_read_all, name="following", daemon=True)
            _reader.start()
    try:
        yield
    finally:
        with _changing:
            _followed.discard(lines)
        lines.lock.acquire()  # waits for a read that is under way
        lines.lock.release()
    if lines.error:
        raise lines.error
    deadline = time.monotonic() + _LONGEST_DRAIN
    while lines.read() and time.monotonic() < deadline:
        pass
    lines.flush()
