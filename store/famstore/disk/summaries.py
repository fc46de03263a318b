"""What was worked out from large files or folders, kept so that the next process needn't read them again.

A summary is never the truth. Whoever reads one checks it against the stamps of what it came from. One that is
missing, damaged or can't be saved costs only time.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar
from zlib import crc32

import msgspec

from famstore.disk import files
from famstore.errors import Refused
from famstore.lazy import cached_property

T = TypeVar("T")

MANY = 100
"""Fewer files, or lines, are read as quickly as their summary."""


def _checksum(data: bytes | memoryview) -> bytes:
    """A summary is not synced, so a power cut can leave holes in one."""
    return crc32(data).to_bytes(4)


class Summary(Generic[T]):
    def __init__(self, locate: Callable[[], Path], kind: Any) -> None:
        """`locate` is called only if the summary is needed, which in a small fam it never is."""
        self._locate = locate
        self._kind = kind

    @cached_property
    def _path(self) -> Path:
        return self._locate()

    def read(self) -> T | None:
        with suppress(OSError, ValueError, RuntimeError, msgspec.DecodeError):
            data = memoryview(self._path.read_bytes())
            if data[:4] == _checksum(data[4:]):
                found: T = msgspec.msgpack.decode(data[4:], type=self._kind)
                return found
        return None

    def write(self, value: T) -> None:
        """Another writer's record may hold what MessagePack can't: a lone surrogate, a huge number."""
        with suppress(OSError, ValueError, RuntimeError, OverflowError, Refused):
            data, folder = msgspec.msgpack.encode(value), self._path.parent
            for each in (folder.parent, folder):  # it holds the fam's words, so it is the user's alone
                each.mkdir(mode=0o700, parents=True, exist_ok=True)
            files.write(folder, self._path, _checksum(data) + data, sync=False)
