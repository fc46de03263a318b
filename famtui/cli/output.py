"""Everything the CLI prints. Text passes the sanitiser, and JSON escapes the same characters."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn, TextIO

from famstore.disk import codec
from famstore.errors import Refused
from famstore.text import UNSAFE, sanitise

NOTHING_THERE = 3
YES = ("y", "yes")


class Reply:
    """A command's answer in both forms. The text is made only if it is wanted."""

    def __init__(self, data: object, text: str | Callable[[], Iterable[str]], code: int = 0) -> None:
        self.data = data
        self.text = text
        self.code = code

    def print(self, as_json: bool) -> None:
        if as_json:
            write(sys.stdout, as_json_text(self.data) + "\n")
        elif text := self.text if isinstance(self.text, str) else "\n".join(self.text()):
            say(text)


def as_json_text(data: object) -> str:
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", codec.encode(data, indent=2).decode())


def write(stream: TextIO | None, text: str) -> None:
    """Straight to the descriptor, so that a failure is known now and not at exit."""
    if stream is None:
        raise OSError("the output is closed")
    data = memoryview(text.encode(errors="backslashreplace"))
    while data:
        data = data[os.write(stream.fileno(), data) :]


def say(text: str) -> None:
    write(sys.stdout, sanitise(text).removesuffix("\n") + "\n")


def warn(text: str, end: str = "\n") -> None:
    if sys.stderr is not None:
        write(sys.stderr, sanitise(text) + end)


def ask(question: str) -> str:
    warn(question, end=" ")
    return sys.stdin.readline().strip().lower()


def fail(refusal: Refused, *, as_json: bool) -> NoReturn:
    try:
        warn(f"famtui: {refusal}")
        if as_json:
            Reply({"error": str(refusal), "cause": refusal.cause, "remedy": refusal.remedy}, "").print(True)
    finally:
        sys.exit(1)


def columns(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Rows as aligned lines."""
    table = [[" ".join(sanitise(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    padded = ([cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width] for row in table)
    return [indent + "  ".join(row).rstrip() for row in padded]


def quoted(text: str) -> str:
    """Someone's words, set in so that none of their lines can pass for one of ours."""
    return "\n".join(f"    {line}".rstrip() for line in sanitise(text).split("\n"))
