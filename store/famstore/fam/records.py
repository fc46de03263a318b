"""What messages, tasks and entries share: ids, file names, payloads, and rewriting.

An id made here carries its own creation time, so its file name follows from it and no folder is listed.
Other writers' ids, and prefixes, are found by name. Fields that famtui doesn't know survive a rewrite.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from famstore.disk import codec, files
from famstore.disk.codec import Json
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam.names import is_name
from famstore.text import UNSAFE, headline, listed, one_line

T = TypeVar("T")
Time = Annotated[float, Meta(ge=-1e300, le=1e300)]  # the bounds keep NaN and infinity out

SUMMARY_KEYS = ("subject", "title", "summary", "text", "body", "message", "task", "description")
_TAG = "fa3701"
_OWN_ID = re.compile(rf"[0-9a-f]{{10}}{_TAG}[0-9a-f]{{16}}")
_FILE_NAME = re.compile(rf"[0-9]{{20}}-[0-9a-f]{{10}}(?:{_TAG}([0-9a-f]{{16}})|[0-9a-f]{{22}})\.json")
_last_ns = 0
# Format 1 kept any value under these names. One of another type is some other writer's, and stays an unknown field.
_ONCE_UNKNOWN: dict[str, object] = {
    "after": list[str],
    "follows": list[str],
    "priority": int,
    "edited_at": Time,
    "label": str,
    "quiet": str,
}


def new_id(now: float) -> str:
    global _last_ns
    ns = int(now * 1e9)
    if 0 <= _last_ns - ns < 1_000_000:  # the clock has not moved: keep the order of writing
        ns = _last_ns + 1
    _last_ns = ns
    return f"{random_digits()}{_TAG}{ns:016x}"


def random_digits() -> str:
    return os.urandom(5).hex()


def is_own_id(record_id: str) -> bool:
    return _OWN_ID.fullmatch(record_id) is not None


def file_name(own_id: str) -> str:
    return f"{int(own_id[16:], 16):020d}-{own_id}.json"


def is_file_name(name: str) -> bool:
    return _FILE_NAME.fullmatch(name) is not None


def first_name_at(ts: float) -> str:
    """A name that sorts before every record made at `ts` or later."""
    return f"{int(max(ts, 0) * 1e9):020d}"


def check_reference(reference: str, what: str) -> str:
    reference = reference.strip()
    if not is_name(reference):
        raise NotFound(
            f"{one_line(reference, 70)!r} is not a {what} id.", remedy="Give an id, or its first 8 digits."
        )
    return reference.lower() if re.fullmatch("[0-9A-F]+", reference) else reference


def candidates(folder: Path, reference: str) -> list[str]:
    """The names in `folder` that may hold the id or prefix. An oddly named file may hold any."""
    if is_own_id(reference) and files.exists(folder / file_name(reference)):
        return [file_name(reference)]
    if is_own_id(reference):
        return []
    return [
        name
        for name in files.listing(folder)
        if (name.startswith(reference, 21) if len(name) == 58 else not files.is_litter(name))
    ]


def check_unique(ids: Iterable[str], reference: str, what: str) -> None:
    if len(distinct := sorted(set(ids))) > 1:
        raise Refused(
            f"{reference} is the start of {len(distinct)} {what} ids: {listed(i[:12] for i in distinct)}.",
            remedy="Give more digits.",
        )


def by_prefix(known: Mapping[str, T], reference: str, what: str) -> T:
    """The one whose id starts with `reference`. `what` is also the command that lists them."""
    reference = check_reference(reference, what)
    ids = [each for each in known if each.startswith(reference)]
    check_unique(ids, reference, what)
    if not ids:
        raise NotFound(
            f"There is no {what} {reference}.", remedy=f"`famtui {what} list` shows those there are."
        )
    return known[ids[0]]


def _is_ours(key: str, value: object) -> bool:
    try:
        msgspec.convert(value, _ONCE_UNKNOWN.get(key, object))
    except (msgspec.ValidationError, UnicodeError):
        return False
    return True


def in_seconds(fields: Json) -> Json:
    """A record made after the year 5000 has its times in thousandths, millionths or billionths of a second."""

    def is_fine(value: object) -> bool:
        return isinstance(value, int | float) and 1e11 < value < 1e20

    if not is_fine(fields.get("ts") or fields.get("created_at")):
        return fields
    times = {
        key: value for key, value in fields.items() if (key == "ts" or key.endswith("_at")) and is_fine(value)
    }
    return fields | {
        key: next(value / unit for unit in (1e3, 1e6, 1e9) if value / unit <= 1e11)
        for key, value in times.items()
    }


def shaped(fields: Json, name: str, kind: type[T], **known: object) -> T:
    timed = in_seconds(fields)
    try:
        return codec.shaped(timed, kind, stored=fields, file_name=name, **known)
    except Damaged:
        ours = {key: value for key, value in timed.items() if _is_ours(key, value)}
        return codec.shaped(ours, kind, stored=fields, file_name=name, **known)


def contents(folder: Path | str, name: str) -> bytes | None:
    if not name.isprintable() and UNSAFE.search(name):
        raise Damaged("its name is not plain UTF-8 text")
    return files.read(f"{folder}/{name}")


def load(folder: Path | str, name: str, kind: type[T], **known: object) -> T | None:
    """The record in a file, or None if it has moved. Raises `Damaged`."""
    data = contents(folder, name)
    return None if data is None else parsed(data, name, kind, **known)


def parsed(data: bytes, name: str, kind: type[T], **known: object) -> T:
    standard = _FILE_NAME.fullmatch(name)
    if not standard and not name.lower().endswith(".json"):
        raise Damaged("its name does not end in .json")
    fields = codec.decode_object(data)
    record = shaped(fields, name, kind, **known)
    if fields["id"] != name[21:-5]:
        if standard:
            raise Damaged("the id inside it is not the id in its name")
        if not is_name(fields["id"]):
            raise Damaged("its id is not made of letters and digits")
    misnamed = standard[1] and int(name[:20]) != int(standard[1], 16) if standard else is_own_id(fields["id"])
    if misnamed:  # it could be taken, but never finished
        raise Damaged(f"it is a copy of {file_name(fields['id'])}, or was renamed from that")
    return record


def _laid_out(fields: Json) -> bytes:
    """Indented, unless it is large: indenting a deep one could take it past what can be read."""
    text = codec.encode(fields, indent=2)
    return (text if len(text) <= codec.MAX_VALUE else codec.encode(fields)) + b"\n"


def file_bytes(fields: Json) -> bytes:
    """A record as it is stored. Fields set to None are left out."""
    return _laid_out({key: value for key, value in fields.items() if value is not None})


def changed(stored: Json, changes: Json) -> Json:
    """`stored` with `changes` made, where None removes a field."""
    return {k: v for k, v in (stored | changes).items() if v is not None or k not in changes}


def rewritten(stored: Json, changes: Json) -> bytes:
    return _laid_out(changed(stored, changes))


def check_payload(payload: object, what: str = "payload") -> Json:
    if not isinstance(payload, dict):
        raise Refused(f"The {what} is not a JSON object.", remedy='Give one such as {"text": "..."}.')
    codec.check_value(payload, what)
    return payload


def check_type(kind: str) -> str:
    if not kind.strip() or len(kind) > 256 or UNSAFE.search(kind) or "\n" in kind:
        raise Refused("A type is one line of 1 to 256 characters.", remedy="Use a word such as message.")
    return kind


def prose(payload: Json) -> dict[str, str]:
    """The parts of it that are text for a reader, by their keys."""
    return {key: text for key in SUMMARY_KEYS if isinstance(text := payload.get(key), str)}


def summary(payload: Json) -> str:
    for key in SUMMARY_KEYS:
        if isinstance(text := payload.get(key), str) and (line := headline(text)):
            return line
    return one_line(codec.encode(payload)[:900].decode(errors="ignore")) if payload else ""
