"""Dates as people write them. What could mean two things is refused, never guessed."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo

from famstore.errors import Refused
from famstore.text import one_line, parse_duration

_OFFSETS = (  # CST and IST are left out: each names several zones
    {"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3}
    | {"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
    | {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# dateutil guesses at whatever is missing or could be swapped, so it is given only these shapes.
_WHEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<day>\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{8}}|(?:{_MONTH} \d\d?|\d\d? {_MONTH}),? [1-9]\d{{3}})(?!\d)"
    r"(?:(?:T|,? |,? at )(?P<clock>\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|(?= ?[ap]m\b))(?: ?[ap]m\b)?))?"
    r" ?\(?(?P<zone>[^\s()]+)?\)?",
    re.IGNORECASE,
)
_REMEDY = "Write it like 2026-06-05 or 2026-06-05 18:00+02:00."


def zone_named(name: str) -> tzinfo:
    if name.upper() in _OFFSETS:
        return timezone(timedelta(hours=_OFFSETS[name.upper()]))
    if match := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", name):
        return timezone(int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))
    if "/" in name:
        from zoneinfo import ZoneInfo

        with suppress(KeyError, OSError, ValueError):
            return ZoneInfo(name)
    raise ValueError(f"the time zone {name} is unknown or ambiguous")


def _read(text: str, otherwise: str) -> datetime:
    from dateutil import parser

    try:
        return parser.parse(text, yearfirst=text[:4].isdigit())
    except ValueError:
        raise ValueError(otherwise) from None


def parse_time(text: str, *, day_ends: bool = True) -> float:
    """A bare date means the end of that day. With no zone, the time is local."""
    text = " ".join(text.split())
    try:
        if not (match := _WHEN.fullmatch(text)):
            swappable = re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text)
            raise ValueError(
                "it is ambiguous, as day and month could be either way round"
                if swappable
                else "it is not a date"
            )
        day = _read(re.sub(r"[/.](?=\d)", "-", match["day"]), "there is no such day")
        clock = match["clock"] or ("23:59:59" if day_ends else "0:00")
        if re.fullmatch(r"(00?|1[3-9]|2\d)\D.*m", clock, re.IGNORECASE):
            raise ValueError(f"there is no {clock}")
        time = _read(clock, f"there is no {clock}").time().replace(microsecond=0)
        return datetime.combine(day, time, zone_named(match["zone"]) if match["zone"] else None).timestamp()
    except (ValueError, OverflowError) as error:
        raise Refused(f"{one_line(text, 60)!r} can't be read: {error}.", remedy=_REMEDY) from None


def next_occurrence(text: str, now: float) -> float | None:
    """For `07:00`, `0700`, `7am` or `7.30 p.m.`, the next time that the local clock reads that."""
    text = {"noon": "12:00", "midnight": "00:00"}.get(text := text.strip().lower(), text)
    match = re.fullmatch(r"(\d\d?)(?:[:.]?([0-5]\d))? ?(?:([ap])\.?m\.?)?", text)
    if not match or not (match[3] or (match[2] and len(text) >= 4)):
        return None
    hour = int(match[1])
    if not (1 <= hour <= 12 if match[3] else hour < 24):
        return None
    today = datetime.fromtimestamp(now).replace(
        hour=hour % 12 + 12 * (match[3] == "p") if match[3] else hour,
        minute=int(match[2] or 0),
        second=0,
        microsecond=0,
    )
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def parse_when(text: str, now: float) -> float:
    """A duration from now, a time of day, or a date. Eight digits are a date, not that many seconds."""
    if not re.fullmatch(r"\d{8}", text.strip()):
        with suppress(Refused):
            return now + parse_duration(text)
    return next_occurrence(text, now) or parse_time(text)


def parse_end(text: str, now: float) -> float:
    """The same, for when something stops. What reads as a time of day is one: `2330` is not that many seconds."""
    return next_occurrence(text, now) or parse_when(text, now)
