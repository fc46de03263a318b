"""Bytes to text and JSON, and back.

A file reads the same however an editor saved it: with a BOM, as UTF-16, with CRLF. Bytes that can't be
read raise `Damaged` with the cause, whatever they are.
"""

import json
import math
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import webencodings

from famstore.disk import files
from famstore.errors import Damaged, Refused
from famstore.programs import BROKERED, MASK

Json = dict[str, Any]
T = TypeVar("T")

MAX_VALUE = 2**20
MAX_DEPTH = 64
_READ_DEPTH = 2 * MAX_DEPTH  # room for the record around a payload, and for other writers
_PARSER, _BLANK = json.JSONDecoder(), " \t\r\n"
_NOT_OPENING = bytes(set(range(256)) - set(b"[{"))


def _decoded(data: bytes, errors: str) -> tuple[str, str]:
    """The text, and its encoding: UTF-8, unless a BOM names another."""
    try:
        text, encoding = webencodings.decode(data, webencodings.UTF8, errors=errors)
    except UnicodeDecodeError as error:
        raise Damaged(f"it is not UTF-8 text (at byte {error.start})") from error
    return text, encoding.name


def decode_text(data: bytes, errors: str = "strict") -> str:
    return _decoded(data, errors)[0].replace("\r\n", "\n").replace("\r", "\n")


def is_utf8(start: bytes) -> bool:
    """Whether a file that starts so is read as UTF-8."""
    return _decoded(start, "replace")[1] == "utf-8"


def encode_like(text: str, original: bytes) -> bytes:
    """With the encoding, the BOM and the line ends of `original`."""
    old, encoding = _decoded(original, "strict")
    bom = original.removesuffix(old.encode(encoding))
    return bom + text.replace("\n", "\r\n" if "\r\n" in old else "\n").encode(encoding, "surrogateescape")


def decode(data: bytes) -> Any:
    """The standard parser takes what other writers leave, and msgspec won't: a lone surrogate, NaN."""
    text = _decoded(data, "strict")[0]
    try:
        value, end = _PARSER.raw_decode(
            text, len(text) - len(text.lstrip(_BLANK))
        )  # `loads` takes a third longer
        if rest := text[end:].lstrip(_BLANK):
            raise json.JSONDecodeError("Extra data", text, len(text) - len(rest))
    except RecursionError:
        raise Damaged("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column" if error.lineno > 1 else "column"
        cause = f"it is not JSON ({error.msg.removesuffix(' at')} at {where} {error.colno})"
        raise Damaged(cause if text.strip() else "it is empty") from error
    except ValueError as error:
        raise Damaged("it holds a number too long to read") from error
    if len(data) > 2 * _READ_DEPTH and len(data.translate(None, _NOT_OPENING)) > _READ_DEPTH:
        levels = sum(1 for _ in zip(_levels(value), range(_READ_DEPTH + 1), strict=False))
        if levels > _READ_DEPTH:
            raise Damaged("it is nested too deeply")
    return value


def decode_object(data: bytes) -> Json:
    value = decode(data)
    if not isinstance(value, dict):
        raise Damaged("it is not a JSON object")
    return dict(
        zip(map(sys.intern, value), value.values(), strict=True)
    )  # records that are kept share their keys


def shaped(fields: Json, kind: type[T], /, **known: object) -> T:
    """`fields` as a typed record. A null is a missing field, since Go writes an empty map that way."""
    try:
        try:
            return msgspec.convert(fields | known, kind)
        except (msgspec.ValidationError, UnicodeError):
            present = {key: value for key, value in fields.items() if value is not None and key.isascii()}
            return msgspec.convert(present | known, kind)
    except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
        problem = str(error).replace("`$.", "`").replace("Object missing", "missing")
        raise Damaged(f"it is not a valid {kind.__name__.lower()} ({problem})") from error


# Paths, names and ids are left alone: a value such as `production` may be part of one.
_FREE_TEXT = {
    *("abandoned_reason", "about", "answer", "body", "cause", "command", "deliverable", "delivery"),
    *("description", "detail", "excerpt", "expect", "handoff", "message", "note", "outcome", "output"),
    *("payload", "problem", "reason", "result", "subject", "summary", "text", "title"),
}


def masked(value: Any, *, is_free_text: bool = True) -> Any:
    """In a command that a confined run has passed out, no record gets the secrets that the run has been given."""
    if BROKERED not in os.environ:
        return value
    shared = os.pread(int(os.environ[BROKERED]), 2**22, 0).split(b"\0")[:-1]
    secrets = [os.fsdecode(each) for each in sorted(shared, key=len, reverse=True)]

    def walk(inner: Any, is_free: bool) -> Any:
        if isinstance(inner, dict):
            return {
                walk(key, is_free): walk(each, is_free or key in _FREE_TEXT) for key, each in inner.items()
            }
        if isinstance(inner, list | tuple):
            return [walk(each, is_free) for each in inner]
        for secret in secrets if is_free and isinstance(inner, str) else ():
            inner = inner.replace(secret, MASK)
        return inner

    return walk(value, is_free_text)


def encode(value: object, *, indent: int = 0) -> bytes:
    """A lone surrogate, from another writer or a file name, is kept escaped. NaN and infinity become null."""
    plain, separators = msgspec.to_builtins(value, str_keys=True), (",", ": " if indent else ":")
    dump = partial(json.dumps, ensure_ascii=False, indent=indent or None, separators=separators)
    text = dump(masked(plain, is_free_text=False))
    if "NaN" in text or "Infinity" in text:
        text = dump(json.loads(text, parse_constant=lambda name: None))
    return text.encode(errors="backslashreplace")


def _levels(value: object) -> Any:
    """The values inside `value`, one level of nesting at a time."""
    level = [value]
    while nested := [item for item in level if isinstance(item, dict | list | tuple)]:
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
        yield level


def check_value(value: object, what: str) -> None:
    """Refuse a value that is past a limit, or that would not read back as it was given."""
    for depth, level in enumerate(_levels([value])):
        if depth > MAX_DEPTH:
            raise Refused(
                f"The {what} is nested deeper than the limit of {MAX_DEPTH} levels.", remedy="Flatten it."
            )
        if len(level) > MAX_VALUE:
            raise too_large(what)
        if any(isinstance(item, float) and not math.isfinite(item) for item in level):
            raise Refused(f"The {what} holds NaN or infinity, which JSON can't.", remedy="Use a string.")
    try:
        size = len(msgspec.json.encode(value))
    except UnicodeEncodeError:
        raise Refused(f"The {what} is not valid Unicode text.", remedy="Give it as UTF-8.") from None
    except (TypeError, ValueError) as error:
        raise Refused(f"The {what} is not JSON data: {error}.") from None
    if size > MAX_VALUE:
        raise too_large(what)


def check_text(text: str, what: str, remedy: str = "Give it some text.") -> None:
    """The same, and refuse a blank one."""
    check_value(text, what)
    if not text.strip():
        raise Refused(f"The {what} is empty.", remedy=remedy)


def too_large(what: str) -> Refused:
    return Refused(
        f"The {what} is larger than the limit of 1 MiB.", remedy="Put it in a file, and give the file's path."
    )


def read(path: Path | str, kind: type[T], /, **known: object) -> T | None:
    """The record in a file, or None if there is no file. Raises `Damaged`."""
    data = files.read(path)
    return None if data is None else shaped(decode_object(data), kind, **known)


def load(path: Path | str, kind: type[T], **known: object) -> T | None:
    """A small record that can be done without. None if its file is missing or damaged."""
    with suppress(Damaged):
        return read(path, kind, **known)
    return None
