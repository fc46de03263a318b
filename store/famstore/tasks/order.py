"""How what a task waits for is stored. A long list is kept once, in a file that each of its tasks names."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.disk.codec import Json
from famstore.errors import Damaged
from famstore.fam.handles import Fam

Ids = tuple[str, ...]
LONGEST_INLINE = 16
_FIELDS = {"after": "after_list", "follows": "follows_list"}
NO_ORDER: Json = dict.fromkeys((*_FIELDS, *_FIELDS.values()))


class _List(Struct):
    ids: Ids


def _folder(fam: Fam) -> Path:
    return files.inside(fam.own, "orders")


@lru_cache(maxsize=4096)
def _read(folder: Path, name: str) -> Ids:
    """Its name is its digest, so it never changes."""
    found = codec.load(folder / f"{name}.json", _List) if name.isalnum() else None
    if found is None:
        raise Damaged("the list of what it waits for is missing")
    return found.ids


def long_lists(fam: Fam, stored: Json) -> dict[str, Ids]:
    """By the task's field."""
    return {field: _read(_folder(fam), str(stored[key])) for field, key in _FIELDS.items() if key in stored}


def fields(fam: Fam, field: str, ids: Sequence[str]) -> Json:
    """The changes to a stored task that give it these as its `after` or its `follows`."""
    if len(ids) <= LONGEST_INLINE:
        return {field: list(ids) or None, _FIELDS[field]: None}
    name = sha256(data := codec.encode(_List(tuple(ids)))).hexdigest()[:32]
    if not files.exists(path := _folder(fam) / f"{name}.json"):
        fam.write(path, data)
    return {field: None, _FIELDS[field]: name}
