"""A fam's files in the user's cache folder: indexes and summaries. Any of them can be deleted at any time."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from famstore.disk import files
from famstore.disk.summaries import Summary
from famstore.fam import repo
from famstore.fam.handles import Fam

T = TypeVar("T")

_LARGE_FOLDER = 16 * 1024
_worked_out: dict[tuple[str, Path], tuple[str, Any]] = {}
_LAYOUT = 2
"""Raise it when a summarised type, or the way that it is worked out, changes."""


def _home() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("famtui")


def _digits(of: object) -> str:
    """Not a `hashlib` digest: that import alone would add a fifth to the memory that `prime` takes."""
    return f"{crc32(ascii(of).encode()):08x}"


def index_path(fam: Fam, name: str, ending: str = "sqlite") -> Path:
    return _home() / f"{name}-{repo.fam_id([ascii(str(fam.root))])}.{ending}"


def summaries(fam: Fam) -> Path:
    return _home() / f"summaries-{_digits(str(fam.root))}"


def every(fam: Fam) -> list[Path]:
    return sorted([*_home().glob(index_path(fam, "*", "*").name), *summaries(fam).glob("*")])


def summary(fam: Fam, what: str, kind: Any, of: object = "") -> Summary[Any]:
    """`of` tells apart several of one kind, such as one for each mailbox."""
    return Summary(lambda: summaries(fam) / f"{what}-{_LAYOUT}-{_digits(of)}.msgpack", kind)


def is_large(folder: os.stat_result | None) -> bool:
    """A folder's size grows with its names, so this is known without listing it."""
    return folder is not None and folder.st_size > _LARGE_FOLDER


def of_folder(fam: Fam, what: str, folder: Path, kind: Any, work_out: Callable[[], T]) -> T:
    """What `work_out` makes of the names in a folder. For a large one, it is called only after a change."""
    if not is_large(found := files.status(folder)) or files.is_recent(found):
        return work_out()
    stamp, kept = files.stamp_of(found), summary(fam, what, tuple[str, kind])
    known = _worked_out.get((what, folder)) or kept.read()
    if not known or known[0] != stamp:
        kept.write(known := (stamp, work_out()))
    _worked_out[what, folder] = known
    value: T = known[1]
    return value
