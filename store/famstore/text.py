"""Text for people: the one sanitiser, and the wording of ids, counts and times.

Whatever passes `sanitise` can't move the cursor, set a title or reverse a line: control and direction
characters come out as visible escapes. Everything else, brackets included, stays as typed.
"""

import os
import re
import shlex
import time
from collections.abc import Iterable
from pathlib import Path

from famstore.errors import Refused

# C0 but for tab and newline, DEL, C1, direction marks and overrides, line separators, lone surrogates.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
LONGEST_WAIT = 1e10
"""Seconds. No lease or deadline is this far off."""
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LAST_DATE = 253402128000.0  # the year 9999


def _shown(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:  # a byte of a file name that is not UTF-8
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def sanitise(text: str) -> str:
    return text if text.isprintable() else UNSAFE.sub(_shown, text.replace("\r\n", "\n"))


def uncoloured(text: str) -> str:
    """A program's output without its colour codes. It still needs sanitising."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def one_line(text: str, limit: int = 200) -> str:
    """The start of `text` as one safe line. It is cut first, so a huge text costs nothing."""
    line = " ".join(sanitise(text[: limit * 4]).split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def headline(text: str, limit: int = 200) -> str:
    """The first line that says anything, less any Markdown heading marks."""
    first = text[: limit * 8].strip().partition("\n")[0]
    return one_line(re.sub(r"^#{1,6}\s+", "", first) if first[:1] == "#" else first, limit)


def short(record_id: str) -> str:
    return record_id[:8]


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 6) -> str:
    """`ada`, `ada and bo`, `ada, bo and 3 more`."""
    items = [
        each if each.isprintable() else sanitise(each).replace("\n", "␊") for each in dict.fromkeys(names)
    ]
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def span(seconds: float) -> str:
    """A length of time in its largest unit: `45s`, `12m`, `3h`, `2d`."""
    seconds = min(max(seconds, 0), _LAST_DATE)
    for unit, size, start in (("y", 365 * 86400, 2), ("d", 86400, 2), ("h", 3600, 1), ("m", 60, 1)):
        if seconds >= size * start:
            return f"{int(seconds // size)}{unit}"
    return f"{int(seconds)}s"


def parse_duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d*)?|\.\d+)\s*([smhd]?)", text.strip().lower())
    if not match:
        raise Refused(f"{one_line(text, 40)!r} is not a duration.", remedy="Write 90, 90s, 10m, 2h or 3d.")
    return float(match[1]) * _UNITS[match[2]]


def utc(ts: float, pattern: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return time.strftime(pattern, time.gmtime(min(max(ts, 0), _LAST_DATE)))


def local(ts: float, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(min(max(ts, 0), _LAST_DATE)))


def clock_time(ts: float, now: float) -> str:
    """Local time, with the date once the hour alone would mislead."""
    return local(ts, "%H:%M" if abs(now - ts) < 20 * 3600 else "%b %d %H:%M")


def from_home(path: Path) -> str:
    """A path as it would be typed in a shell, shortened with `~`."""
    home = os.path.realpath(os.path.expanduser("~"))
    if home != "/" and path.is_relative_to(home):
        return f"~/{shlex.quote(str(path.relative_to(home)))}"
    return shlex.quote(str(path))


def quote(text: str) -> str:
    """For an agent's context. Each line of another's words starts with `>`, so that none can pass for famtui's."""
    return "\n".join(f"> {line}".rstrip() for line in sanitise(text).splitlines())
