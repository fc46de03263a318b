"""What one confined command may see, as plain data. Nothing else of the machine is there."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct


class Mount(NamedTuple):
    target: Path
    source: Path
    """Usually the same path."""
    writable: bool = False


def is_in(path: Path, folder: Path) -> bool:
    """As `is_relative_to`, which is too slow for comparing every mount with every other."""
    return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")


def readable(*paths: Path) -> tuple[Mount, ...]:
    return tuple(Mount(path, path) for path in paths)


def writable(*paths: Path) -> tuple[Mount, ...]:
    return tuple(Mount(path, path, True) for path in paths)


class Cell(Struct, frozen=True, kw_only=True):
    top: Path
    """The checkout. It is among the mounts."""
    mounts: tuple[Mount, ...]
    hidden: tuple[Path, ...] = ()
    """What must not show, though it may lie inside something that does."""
    private: Path | None = None
    """A folder that holds its home, its temporary folder and its git dir. Without one it has nowhere of its own."""
    lent_home: Path | None = None
    """A home that its own starts as, and that it can't change."""
    env: Mapping[str, str] = {}
