"""Merging our entries into someone's JSON or TOML, and leaving every other character as it was.

A table is merged key by key, a list gains the items that it lacks, and any other value is set. JSON is
edited in place, since Gemini's may hold comments that a parser would drop.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from famstore.disk.codec import Json
from famstore.errors import Damaged
from famstore.team.steps import parse_toml

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?\*/)", re.DOTALL)
_SPACE = re.compile(r"[\s,:]*")


class Exactly(NamedTuple):
    """A list that is set whole, such as a command's arguments."""

    items: list[Any]


class Ours(NamedTuple):
    """A list item that replaces any earlier one whose JSON matches `sign`."""

    item: Any
    sign: str


class Without(NamedTuple):
    """An item to take out of a list, if the list is there. An earlier release put it in."""

    item: Any


class _Edit(NamedTuple):
    path: tuple[str | int, ...]
    value: Any
    new: bool


def plain(wanted: Any) -> Any:
    if isinstance(wanted, Exactly | Ours):
        return plain(wanted[0])
    if isinstance(wanted, dict):
        return {key: plain(value) for key, value in wanted.items()}
    return [plain(item) for item in wanted] if isinstance(wanted, list) else wanted


def _only_takes_out(wanted: Any) -> bool:
    return isinstance(wanted, Without) or (
        isinstance(wanted, dict) and bool(wanted) and all(map(_only_takes_out, wanted.values()))
    )


def _edits(present: Any, wanted: Any, path: tuple[str | int, ...] = ()) -> Iterator[_Edit]:
    if isinstance(wanted, Without):
        if isinstance(present, list) and wanted.item in present:
            yield _Edit(path, [item for item in present if item != wanted.item], new=False)
    elif not isinstance(wanted, dict | list) or present is None:
        if present != plain(wanted):
            yield _Edit(path, plain(wanted), new=False)
    elif not isinstance(present, type(wanted)):
        where = ".".join(map(str, path)) or "it"
        raise Damaged(f"{where} is not {'a list' if isinstance(wanted, list) else 'a table of keys'}")
    elif isinstance(wanted, dict):
        for key, value in wanted.items():
            if key in present:
                yield from _edits(present[key], value, (*path, key))
            elif not _only_takes_out(value):
                yield _Edit((*path, key), plain(value), new=True)
    else:
        for item in (item for item in wanted if plain(item) not in present):
            signed = (
                i
                for i, old in enumerate(present)
                if isinstance(item, Ours) and re.search(item.sign, json.dumps(old))
            )
            index = next(signed, len(present))
            yield _Edit((*path, index), plain(item), new=index == len(present))


def _set(holder: Any, edit: _Edit, value: Any) -> None:
    for key in edit.path[:-1]:
        holder = holder[key]
    if edit.new and isinstance(holder, list):
        holder.append(value)
    else:
        holder[edit.path[-1]] = value


def _spellings(text: str, edit: _Edit) -> Iterator[str]:
    """The text with one edit made: as a table of its own, and then inline."""
    for inline in (False, True):
        document = parse_toml(text)
        with suppress(TOMLKitError, ValueError):
            _set(document, edit, _inline(edit.value) if inline else edit.value)
            yield tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table


def _reads_as(text: str, expected: Json) -> bool:
    """Compared as JSON text, since NaN equals nothing."""
    spelt = partial(json.dumps, sort_keys=True, default=str)
    with suppress(Damaged):
        return spelt(parse_toml(text).unwrap()) == spelt(expected)
    return False


def merge_toml(text: str, wanted: Json) -> str:
    """Each edit is read back whole: a table header put among dotted keys would capture the keys below it."""
    expected = parse_toml(text).unwrap()
    while (edit := next(_edits(expected, wanted), None)) is not None:
        _set(expected, edit, edit.value)
        if not (text := next((new for new in _spellings(text, edit) if _reads_as(new, expected)), "")):
            raise Damaged("its tables are laid out in a way that famtui can't add to")
    return text


def _parse_json(text: str, comments: bool) -> tuple[str, Any]:
    """The text with its comments blanked, so that positions are the same, and its value."""
    bare = _COMMENT.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text) if comments else text
    try:
        return bare, json.loads(bare)
    except (ValueError, RecursionError) as error:
        raise Damaged(f"it is not JSON ({error})") from error


def read_json(text: str) -> Any:
    """It may hold comments. Raises `Damaged`."""
    return _parse_json(text, comments=True)[1]


def _members(bare: str, start: int) -> Iterator[tuple[str | int, int, int]]:
    """The key or index, start and end of each value in the object or array at `start`."""
    decoder, position, index = json.JSONDecoder(), start + 1, 0

    def skip(position: int) -> int:
        return match.end() if (match := _SPACE.match(bare, position)) else position

    while bare[position := skip(position)] not in "]}":
        key, position = decoder.raw_decode(bare, position) if bare[start] == "{" else (index, position)
        begin = skip(position)
        position, index = decoder.raw_decode(bare, begin)[1], index + 1
        yield key, begin, position


def _apply(text: str, bare: str, edit: _Edit) -> str:
    start, end = len(bare) - len(bare.lstrip()), len(bare.rstrip())
    for step in edit.path[:-1] if edit.new else edit.path:
        start, end = [(begin, stop) for key, begin, stop in _members(bare, start) if key == step][-1]
    unit = match[1] if (match := re.search(r"^([ \t]+)\"", bare, re.MULTILINE)) else "  "
    indent = "\n" + unit * len(edit.path)
    value = json.dumps(edit.value, indent=unit, ensure_ascii=False).replace("\n", indent)
    if not edit.new:
        return text[:start] + value + text[end:]
    label = f"{json.dumps(edit.path[-1])}: " if bare[start] == "{" else ""
    last = len(bare[: end - 1].rstrip())  # the comma goes before any comment that trails the last value
    head = text[:last] + ("," if last > start + 1 else "") + text[last : end - 1].rstrip()
    return f"{head}{indent}{label}{value}{indent.removesuffix(unit)}{text[end - 1 :]}"


def merge_json(text: str, wanted: Json, *, comments: bool = False) -> str:
    text = text if text.strip() else "{}\n"
    while True:
        bare, present = _parse_json(text, comments)
        if (edit := next(_edits(present, wanted), None)) is None:
            return text
        text = _apply(text, bare, edit)
