"""Merging our entries into someone's JSON or TOML, or taking them out. Every other character stays as it was.

A table is merged key by key, a list gains the items that it lacks, and any other value is set. JSON is
edited in place, since Gemini's may hold comments that a parser would drop.
"""

import json
import re
from collections.abc import Callable, Iterator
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


class Theirs(NamedTuple):
    """A list item that is the user's own, copied from another of their files. It is never taken out."""

    item: Any


_GONE = object()


class _Edit(NamedTuple):
    path: tuple[str | int, ...]
    value: Any
    new: bool


def plain(wanted: Any) -> Any:
    if isinstance(wanted, Exactly | Ours | Theirs):
        return plain(wanted[0])
    if isinstance(wanted, dict):
        return {key: plain(value) for key, value in wanted.items()}
    return [plain(item) for item in wanted] if isinstance(wanted, list) else wanted


def _edits(present: Any, wanted: Any, path: tuple[str | int, ...] = ()) -> Iterator[_Edit]:
    if not isinstance(wanted, dict | list) or present is None:
        if present != plain(wanted):
            yield _Edit(path, plain(wanted), new=False)
    elif not isinstance(present, type(wanted)):
        where = ".".join(map(str, path)) or "it"
        raise Damaged(f"{where} is not {'a list' if isinstance(wanted, list) else 'a table of keys'}")
    elif isinstance(wanted, dict):
        for key, value in wanted.items():
            if key in present:
                yield from _edits(present[key], value, (*path, key))
            else:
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


def _is_ours(item: Any, wanted: list[Any]) -> bool:
    signs = (each.sign for each in wanted if isinstance(each, Ours))
    ours = [plain(each) for each in wanted if not isinstance(each, Theirs)]
    return item in ours or any(re.search(sign, json.dumps(item)) for sign in signs)


def _removals(present: Any, wanted: Any, path: tuple[str | int, ...] = ()) -> Iterator[_Edit]:
    """The edits that take our entries out, and each table or list that this leaves empty."""
    if isinstance(wanted, dict) and isinstance(present, dict):
        for key in (key for key in wanted if key in present):
            yield from _removals(present[key], wanted[key], (*path, key))
    elif isinstance(wanted, list) and isinstance(present, list):
        yield from (
            _Edit((*path, n), _GONE, new=False) for n, item in enumerate(present) if _is_ours(item, wanted)
        )
    if path and (present in ({}, []) or not isinstance(wanted, dict | list)):
        yield _Edit(path, _GONE, new=False)


def _set(holder: Any, edit: _Edit, value: Any) -> None:
    for key in edit.path[:-1]:
        holder = holder[key]
    if value is _GONE:
        del holder[edit.path[-1]]
    elif edit.new and isinstance(holder, list):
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


def _edit_toml(text: str, edits: Callable[[Any], Iterator[_Edit]]) -> str:
    """Each edit is read back whole: a table header put among dotted keys would capture the keys below it."""
    expected = parse_toml(text).unwrap()
    while (edit := next(edits(expected), None)) is not None:
        _set(expected, edit, edit.value)
        spelt = [new for new in _spellings(text, edit) if _reads_as(new, expected)]
        if not spelt and edit.value is not _GONE:
            raise Damaged("its tables are laid out in a way that famtui can't add to")
        # A table with no header of its own goes with its last entry.
        text = next(iter(spelt or _spellings(text, edit)))
        expected = parse_toml(text).unwrap()
    return text


def merge_toml(text: str, wanted: Json) -> str:
    return _edit_toml(text, lambda present: _edits(present, wanted))


def unmerge_toml(text: str, wanted: Json) -> str:
    return _edit_toml(text, lambda present: _removals(present, wanted))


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


def _cut(text: str, bare: str, key: str | int, start: int, end: int) -> str:
    """Take one member, and one comma, out of the object or array between `start` and `end`."""
    members = list(_members(bare, start))
    index = max(number for number, member in enumerate(members) if member[0] == key)
    after_last, stop = members[index - 1][2] if index else start + 1, members[index][2]
    first = len(bare) - len(bare[after_last:].lstrip(", \t\n"))
    begin = len(text[:first].rstrip())
    if index:
        comma = bare.index(",", after_last)
        return text[:comma] + text[comma + 1 : begin] + text[stop:]
    if len(members) > 1:
        comma = bare.index(",", stop)
        return text[:begin] + text[stop:comma] + text[comma + 1 :]
    return text[:begin] + (
        text[stop:] if text[start + 1 : begin] or text[stop : end - 1].strip() else text[end - 1 :]
    )


def _apply(text: str, bare: str, edit: _Edit) -> str:
    start, end = len(bare) - len(bare.lstrip()), len(bare.rstrip())
    for step in edit.path[:-1] if edit.new or edit.value is _GONE else edit.path:
        start, end = [(begin, stop) for key, begin, stop in _members(bare, start) if key == step][-1]
    if edit.value is _GONE:
        return _cut(text, bare, edit.path[-1], start, end)
    unit = match[1] if (match := re.search(r"^([ \t]+)\"", bare, re.MULTILINE)) else "  "
    indent = "\n" + unit * len(edit.path)
    value = json.dumps(edit.value, indent=unit, ensure_ascii=False).replace("\n", indent)
    if not edit.new:
        return text[:start] + value + text[end:]
    label = f"{json.dumps(edit.path[-1])}: " if bare[start] == "{" else ""
    last = len(bare[: end - 1].rstrip())  # the comma goes before any comment that trails the last value
    head = text[:last] + ("," if last > start + 1 else "") + text[last : end - 1].rstrip()
    return f"{head}{indent}{label}{value}{indent.removesuffix(unit)}{text[end - 1 :]}"


def _edit_json(text: str, edits: Callable[[Any], Iterator[_Edit]], comments: bool) -> str:
    text = text if text.strip() else "{}\n"
    while True:
        bare, present = _parse_json(text, comments)
        if (edit := next(edits(present), None)) is None:
            return text
        text = _apply(text, bare, edit)


def merge_json(text: str, wanted: Json, *, comments: bool = False) -> str:
    return _edit_json(text, lambda present: _edits(present, wanted), comments)


def unmerge_json(text: str, wanted: Json) -> str:
    return _edit_json(text, lambda present: _removals(present, wanted), comments=True)
