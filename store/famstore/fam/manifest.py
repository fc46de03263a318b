"""`fam.toml`: the fam's name, its roster, and the repos that belong to it.

It is written flat, one line a key, because botfam reads it line by line.
"""

from pathlib import Path
from typing import Any

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Damaged

FILE = "fam.toml"


class Manifest(Struct, frozen=True):
    name: str = ""
    root_set: tuple[str, ...] = ()
    roster: tuple[str, ...] = ()
    repo_paths: tuple[str, ...] = ()
    object_stores: tuple[str, ...] = ()


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's tables. A missing file has none. Raises `Damaged`."""
    return toml_tables(files.read(path) or b"")


def toml_tables(data: bytes) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(codec.decode_text(data))
    except (ValueError, RecursionError) as error:
        raise Damaged(f"it is not TOML ({error})") from error


def read(root: Path) -> Manifest:
    return codec.shaped(read_toml(root / FILE), Manifest)
