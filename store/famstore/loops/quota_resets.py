"""When a program says that its limit resets."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from famstore.times import zone_named

_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = re.compile(
    r"(\d{1,9}(?:\.\d+)?) ?(ms|milli|[smhd])(?:s?ec(?:ond)?|in(?:ute)?|(?:ou)?r|ay)?s?(?![a-z])",
    re.IGNORECASE,
)
_AFTER = re.compile(
    rf"(?:retry|try again|resets?) (?:in|after) ((?:{_AMOUNT.pattern}(?:,? | and )?)+)", re.IGNORECASE
)
_AT = re.compile(
    r"(?:resets?|try again|regain access)(?: at| on)? "
    r"(?P<day>[\w ,-]{0,30}?)(?P<time>\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d)"
    r"(?: ?\(?(?P<zone>[a-z]+(?:/[\w+-]+)+|(?:UTC|GMT)?[+-]\d[\d:]*|(?-i:[A-Z]{3,4})\b))?",
    re.IGNORECASE,
)
_JUST_PASSED, _FURTHEST, _SOON_AGAIN = timedelta(hours=1), timedelta(days=40), 60.0


def _moment(match: re.Match[str], now: float) -> float | None:
    from dateutil import parser

    here = datetime.fromtimestamp(now, zone_named(match["zone"]) if match["zone"] else None)
    at = parser.parse(match["day"] + match["time"], default=here.replace(minute=0, second=0, microsecond=0))
    if here - _JUST_PASSED < at <= here:  # it names the minute, and may be some seconds late
        return now + _SOON_AGAIN if here - at < timedelta(minutes=5) else None
    if at <= here and not re.search(r"\d{4}", match["day"]):
        has_date = re.search(r"\d", match["day"])
        at = at.replace(year=at.year + 1) if has_date else at + timedelta(days=7 if match["day"] else 1)
    return at.timestamp() if timedelta() < at - here < _FURTHEST else None


def reset_time(words: str, now: float) -> float | None:
    """A time with no zone is this machine's, since the program runs here."""
    if after := _AFTER.search(words):
        wait = sum(float(number) * _SECONDS[unit.lower()] for number, unit in _AMOUNT.findall(after[1]))
        return now + max(wait, 1) if wait < _FURTHEST.total_seconds() else None
    with suppress(ValueError, OverflowError):
        return _moment(at, now) if (at := _AT.search(words)) else None
    return None
