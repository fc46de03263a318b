"""What happened in a run, in the same words whichever program it was, and the file that keeps it.

The file has one event a line. It is bounded: long texts lose their middle, more so as the file grows, and a run
that goes on past the limit keeps only its refusals, its totals and its end.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec, files
from famstore.drift import dangers
from famstore.errors import Damaged

LONGEST_TEXT, LONGEST_LATE_TEXT = 16_000, 400
LATE, MOST_BYTES = 6 * 2**20, 12 * 2**20
_LONGEST_SECRET = 8000
Kind = Literal["command", "edit", "famtui", "other", "host"]


class _Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="event", tag=str.lower):
    ts: float = 0


class Woken(_Event, frozen=True):
    """By this message."""

    id: str
    sender: str
    text: str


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
    change: str = ""
    """For an edit, the lines that it takes out and puts in, where the program says."""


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
    tokens_stored: int = 0
    """Of those that went in, the ones that were written to a cache."""
    all_tokens: tuple[int, int] | None = None
    """In and out: those that a running total of the cost is for."""


class Billed(_Event, frozen=True):
    """What the program says of who pays."""

    to: str = ""
    """As in `payers`. Empty if it is as was expected."""
    resets_at: float = 0
    """When the subscription's limit does."""
    is_used_up: bool = False


class Retrying(_Event, frozen=True):
    """The program could not get an answer from its model, and is trying again."""

    reason: str


class Printed(_Event, frozen=True):
    """A line that is no event."""

    text: str


class Output(_Event, frozen=True):
    """A piece of what a command printed, or of a program's errors."""

    text: str


class Committed(_Event, frozen=True):
    commit: str
    subject: str


class Finished(_Event, frozen=True):
    cause: str = ""
    """As in `outcomes`. Empty if the run is done."""
    words: str = ""


Event = (
    Woken
    | Started
    | Said
    | Called
    | Returned
    | Denied
    | Used
    | Billed
    | Retrying
    | Printed
    | Output
    | Committed
    | Finished
)


def _as_kept(event: Event, now: float, longest: int) -> Event:
    def kept(text: str) -> str:
        if len(text) <= longest:
            return dangers.masked(text)
        half, seen = longest // 2, longest // 2 + _LONGEST_SECRET
        start, end = dangers.masked(text[:seen])[:half], dangers.masked(text[-seen:])[-half:]
        return f"{start}\n[... {len(text) - 2 * half:,} characters cut ...]\n{end}"

    fields = msgspec.structs.asdict(event).items()
    return replace(event, ts=now, **{name: kept(text) for name, text in fields if isinstance(text, str)})


class Log:
    """One run's events file, open for writing. An event that can't be written is lost, and the run goes on."""

    def __init__(self, path: Path) -> None:
        with files.explained("write", path):
            self._fd = files.open_creating(path, os.O_WRONLY | os.O_APPEND)
        self._size = 0

    def is_full(self) -> bool:
        return self._size > MOST_BYTES

    def append(self, event: Event, now: float) -> None:
        room = MOST_BYTES + 2**20 * isinstance(event, Denied | Used | Committed)
        if self._size <= room or isinstance(event, Finished):
            longest = LONGEST_TEXT if self._size < LATE else LONGEST_LATE_TEXT
            line = codec.encode(_as_kept(event, now, longest)) + b"\n"
            self._size += len(line)
            with suppress(OSError):
                files.write_all(self._fd, line)

    def close(self) -> None:
        os.close(self._fd)


def parsed(line: bytes) -> Event | None:
    """None for a torn line, or an event of a kind that this release doesn't know."""
    with suppress(Damaged, msgspec.ValidationError):
        event: Event = msgspec.convert(codec.decode_object(line), Event)
        return event
    return None


def read(path: Path) -> Iterator[Event]:
    with suppress(OSError), open(path, "rb") as file:
        yield from filter(None, map(parsed, file))
