"""Reading a log a piece at a time, in one process or from where an earlier one stopped."""

import os
import stat
import sys
from typing import BinaryIO
from zlib import crc32

from msgspec import Struct

from famstore.disk import codec, files
from famstore.disk.jsonl import Line, parsed
from famstore.errors import Damaged

_ANCHOR = 64


class Bookmark(Struct, frozen=True):
    """Where the whole lines that were read end."""

    offset: int
    lines: int
    anchor: bytes
    checksum: int
    """Of all before the offset."""
    stamp: str
    """The log's, or empty if that was too recent to trust."""


def _checksum(file: BinaryIO, length: int) -> int:
    checksum = 0
    while block := file.read(min(length - file.tell(), 2**18)):
        checksum = crc32(block, checksum)
    return checksum


class Tail:
    """It notices when the log was replaced, cut short or edited."""

    def __init__(self, path: files.AnyPath) -> None:
        self.path = path
        self.size = 0
        self.unfinished: list[Line] = []
        """The last line, if no newline ends it yet. It is read again each time."""
        self._stamp = self._settled = ""
        self._inode = self._offset = self._number = self._checksum = 0
        self._anchor = b""

    def changed(self) -> bool:
        return files.stamp(self.path) != self._stamp

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self._offset, self._number, self._anchor, self._checksum, self._settled)

    def resume(self, mark: Bookmark) -> bool:
        """Go on from there, if every byte before it is as it was."""
        try:
            with files.open_to_read(self.path) as file:
                inode = os.fstat(file.fileno()).st_ino
                if files.stamp(self.path) != mark.stamp and _checksum(file, mark.offset) != mark.checksum:
                    return False
        except (OSError, ValueError):
            return False
        self._inode, self._offset, self._number = inode, mark.offset, mark.lines
        self._anchor, self._checksum, self.size = mark.anchor, mark.checksum, 0
        return True

    def read(self, most: int = sys.maxsize) -> tuple[bool, list[Line]]:
        """Whether the log was read from its start, and whole lines not returned before.

        If `most` lines leave more to read, it still counts as changed.
        """
        stamp, is_fresh = files.stamp(self.path), files.is_fresh(self.path)
        try:
            with files.open_to_read(self.path) as file:
                restarted, lines = self._read(file, most)
        except FileNotFoundError:
            self.size = self._inode = self._offset = self._number = 0
            self.unfinished, restarted, lines = [], True, []
        except OSError as error:
            raise Damaged(f"it can't be read ({error.strerror})") from error
        if self._offset and len(lines) == most:
            self._stamp, self.size = "unfinished", 0
        else:
            self._stamp, self._settled = stamp, "" if is_fresh else stamp
        return restarted, lines

    def _read(self, file: BinaryIO, most: int) -> tuple[bool, list[Line]]:
        found = os.fstat(file.fileno())
        if not stat.S_ISREG(found.st_mode):
            raise Damaged("it is not a regular file")
        file.seek(max(self._offset - len(self._anchor), 0))
        grew = found.st_ino == self._inode and found.st_size > self.size
        restarted = not (grew and self._offset and file.read(len(self._anchor)) == self._anchor)
        if restarted:
            self._inode, self._offset, self._number, self._anchor, self._checksum = found.st_ino, 0, 0, b"", 0
            file.seek(0)
            if not codec.is_utf8(file.read(2)):
                self.size, self.unfinished = found.st_size, []
                texts = codec.decode_text(files.read(self.path) or b"").split("\n")
                return True, [(n, parsed(text.encode())) for n, text in enumerate(texts, 1) if text.strip()]
            file.seek(0)
        lines: list[Line] = []
        self.unfinished = []
        while len(lines) < most and (data := file.readline(files.MAX_RECORD + 1)):
            oversized = len(data) > files.MAX_RECORD
            while oversized and data and not data.endswith(b"\n"):
                data = file.readline(2**20)
            whole = data.endswith(b"\n")
            if oversized or data.startswith(b"{") or codec.decode_text(data, "replace").strip():
                record = Damaged("it is over the 16 MiB limit for a record") if oversized else parsed(data)
                (lines if whole else self.unfinished).append((self._number + 1, record))
            if not whole:
                break
            self._number += 1
            self._offset = file.tell() if oversized else self._offset + len(data)
            self._anchor, self._checksum = data[-_ANCHOR:], crc32(data, self._checksum)
        self.size = file.tell()
        return restarted, lines
