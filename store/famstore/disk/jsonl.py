"""Append-only logs of one JSON object a line.

An append never reads the log, beyond its last byte: after a torn line it starts a new one, so a crash
damages one line and no more. Only `\\n` ends a line.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from famstore.disk import codec, files, locks
from famstore.errors import Damaged, Refused

_ANCHOR = 64


class Appender:
    """A log whose lock is held."""

    def __init__(self, fd: int, path: Path) -> None:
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
    """For a log that must hold nobody up. If its lock's holder is stopped, the line goes in with one write."""
    with files.explained("append to", path):
        fd = files.open_creating(path, os.O_RDWR | os.O_APPEND)
        try:
            locks.acquire(fd, path, locks.BRIEFLY)
        except Refused:
            os.write(fd, codec.encode(record) + b"\n")
        else:
            Appender(fd, path).append(record, sync=sync)
        finally:
            os.close(fd)


Line = tuple[int, codec.Json | Damaged]  # its number, and its record or what is wrong with it


def _parsed(data: bytes) -> codec.Json | Damaged:
    try:
        return codec.decode_object(data)
    except Damaged as damage:
        return damage


class Tail:
    """Reads a log a piece at a time, and notices when it was replaced, cut short or edited."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.unfinished: list[Line] = []
        """The last line, if no newline ends it yet. It is read again each time."""
        self._stamp = ""
        self._inode = self._offset = self._number = 0
        self._anchor = b""

    def changed(self) -> bool:
        return files.stamp(self.path) != self._stamp

    def read(self) -> tuple[bool, list[Line]]:
        """Whether the log was read from its start, and the whole lines not returned before."""
        stamp = files.stamp(self.path)
        try:
            with open(
                self.path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)
            ) as file:
                result = self._read(file)
        except FileNotFoundError:
            self.size = self._inode = self._offset = self._number = 0
            self.unfinished, result = [], (True, [])
        except OSError as error:
            raise Damaged(f"it can't be read ({error.strerror})") from error
        self._stamp = stamp
        return result

    def _read(self, file: BinaryIO) -> tuple[bool, list[Line]]:
        found = os.fstat(file.fileno())
        if not stat.S_ISREG(found.st_mode):
            raise Damaged("it is not a regular file")
        file.seek(max(self._offset - len(self._anchor), 0))
        grew = found.st_ino == self._inode and found.st_size > self.size
        restarted = not (grew and self._offset and file.read(len(self._anchor)) == self._anchor)
        if restarted:
            self._inode, self._offset, self._number, self._anchor = found.st_ino, 0, 0, b""
            file.seek(0)
            if not codec.is_utf8(file.read(2)):
                self.size, self.unfinished = found.st_size, []
                texts = codec.decode_text(files.read(self.path) or b"").split("\n")
                return True, [(n, _parsed(text.encode())) for n, text in enumerate(texts, 1) if text.strip()]
            file.seek(0)
        lines: list[Line] = []
        self.unfinished = []
        while data := file.readline(files.MAX_RECORD + 1):
            oversized = len(data) > files.MAX_RECORD
            while oversized and data and not data.endswith(b"\n"):
                data = file.readline(2**20)
            whole = data.endswith(b"\n")
            if oversized or data.startswith(b"{") or codec.decode_text(data, "replace").strip():
                record = Damaged("it is over the 16 MiB limit for a record") if oversized else _parsed(data)
                (lines if whole else self.unfinished).append((self._number + 1, record))
            if not whole:
                break
            self._number += 1
            self._offset = file.tell() if oversized else self._offset + len(data)
            self._anchor = data[-_ANCHOR:]
        self.size = file.tell()
        return restarted, lines


def newest_first(path: Path, needle: bytes = b"\n") -> Iterator[codec.Json]:
    """The readable lines that contain `needle`, from the end. Other lines are never parsed."""
    with suppress(OSError), open(path, "rb") as file:
        position, carried = file.seek(0, os.SEEK_END), b""
        while position:
            size = min(position, 2**18)
            position = file.seek(position - size)
            block = file.read(size) + carried
            start = (block.find(b"\n") + 1 or len(block)) if position else 0
            carried = block[:start] if start <= files.MAX_RECORD else b""
            end = len(block)
            while (found := block.rfind(needle, start, end)) >= 0:
                stop = block.find(b"\n", found)
                end = max(block.rfind(b"\n", start, found) + 1, start)
                record = _parsed(block[end : stop if stop >= 0 else None])
                if isinstance(record, dict):
                    yield record
