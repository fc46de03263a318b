"""What happened in a run, in the same words whichever program it was, and the file that keeps it.

The file has one event a line. It is bounded: long texts lose their middle, and a run that goes on past the limit
keeps only its refusals, its totals and its end.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec, files, jsonl
from famstore.errors import Damaged
from famstore.text import one_line

LONGEST_TEXT = 16_000
MOST_BYTES = 8 * 2**20
Kind = Literal["command", "edit", "famtui", "other"]


class _Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="event", tag=str.lower):
    ts: float = 0


class Started(_Event, frozen=True):
    conversation: str = ""
    model: str = ""


class Said(_Event, frozen=True):
    text: str
    is_piece: bool = False
    """It joins the pieces before and after it."""


class Called(_Event, frozen=True):
    id: str
    kind: Kind
    tool: str
    subject: str = ""
    """The command, the file, or the arguments."""


class Returned(_Event, frozen=True):
    id: str
    ok: bool
    output: str = ""


class Denied(_Event, frozen=True):
    """The program refused the call with this id."""

    id: str
    reason: str = ""


class Used(_Event, frozen=True):
    tokens_in: int = 0
    """With those that were read from a cache."""
    tokens_cached: int = 0
    tokens_out: int = 0
    cost_usd: float | None = None
    model: str = ""
    running_total: Literal["", "tokens", "cost"] = ""
    """Which figures are the whole conversation's, and not this run's."""


class Retrying(_Event, frozen=True):
    """The program could not get an answer from its model, and is trying again."""

    reason: str


class Printed(_Event, frozen=True):
    """A line that is no event."""

    text: str


class Finished(_Event, frozen=True):
    cause: str = ""
    """As in `outcomes`. Empty if the run is done."""
    words: str = ""


Event = Started | Said | Called | Returned | Denied | Used | Retrying | Printed | Finished
E = TypeVar("E", bound=_Event)


def _shortened(event: E, now: float) -> E:
    half = LONGEST_TEXT // 2
    long = {
        name: f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[-half:]}"
        for name in event.__struct_fields__
        if isinstance(text := getattr(event, name), str) and len(text) > LONGEST_TEXT
    }
    return replace(event, ts=now, **long)


class Log:
    """One run's events file, open for writing. An event that can't be written is lost, and the run goes on."""

    def __init__(self, path: Path) -> None:
        with files.explained("write", path):
            self._fd = files.open_creating(path, os.O_WRONLY | os.O_APPEND)
        self._size = 0

    def is_full(self) -> bool:
        return self._size > MOST_BYTES

    def append(self, event: Event, now: float) -> None:
        room = MOST_BYTES + 2**20 * isinstance(event, Denied | Used)
        if self._size <= room or isinstance(event, Finished):
            line = codec.encode(_shortened(event, now)) + b"\n"
            self._size += len(line)
            with suppress(OSError):
                files.write_all(self._fd, line)

    def close(self) -> None:
        os.close(self._fd)


def read(path: Path) -> Iterator[Event]:
    """An event of a kind that this release doesn't know is skipped, as is a torn line."""
    with suppress(Damaged):
        for _, fields in jsonl.Tail(path).read()[1]:
            with suppress(msgspec.ValidationError):
                yield msgspec.convert(fields, Event)


def as_text(path: Path) -> str:
    """For a person: what was said, and a line for each call, refusal and failure."""
    lines, joining = list[str](), False
    for event in read(path):
        match event:
            case Said(text, is_piece=True) if joining:
                lines[-1] += text
            case Said(text) | Printed(text):
                lines.append(text)
            case Called(kind="command", subject=subject):
                lines.append(f"$ {one_line(subject, 400)}")
            case Called(tool=tool, subject=subject):
                lines.append(f"• {one_line(f'{tool} {subject}', 400)}")
            case Returned(ok=False, output=output):
                lines.append(f"  failed: {one_line(output.strip()[-300:], 300)}".rstrip(": "))
            case Denied(reason=reason):
                lines.append(f"  refused: {one_line(reason, 300)}".rstrip(": "))
            case Retrying(reason):
                lines.append(f"Retrying: {one_line(reason, 300)}")
            case Finished(cause, words):
                lines.append(f"Not done: {words}" if cause else "Done.")
        joining = isinstance(event, Said) and event.is_piece
    return "\n".join(lines)
