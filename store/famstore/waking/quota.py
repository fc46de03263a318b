"""Telling a program that is out of quota from one that failed, by what each is documented to say."""

import re

from famstore.disk.supervised import Ended
from famstore.text import one_line
from famstore.times import hour_of_day, next_occurrence

_TEXTS = re.compile(
    r"You['’]ve hit your (?:\w+ )?limit|Request rejected \(429\)|Credit balance is too low|Quota exceeded"
    r"|last status: 429|exhausted your (?:daily quota|capacity)|Resource has been exhausted",
    re.IGNORECASE,
)
_HTTP_429 = 429 % 256  # Gemini's JSON modes exit with the HTTP status
_RESETS = re.compile(r"(?:resets|try again at) (\d{1,2})(?::([0-5]\d))? ?([ap]m)", re.IGNORECASE)


def complaint(ended: Ended) -> str | None:
    """The program's own words, if a run failed for want of quota."""
    tail = ended.output[-4000:]
    if match := _TEXTS.search(tail):
        return one_line(re.split(r'["\n]', tail[match.start() :])[0], 300)
    return "It was refused with HTTP status 429." if ended.code == _HTTP_429 else None


def reset_time(words: str, now: float) -> float | None:
    if (match := _RESETS.search(words)) is None or not 1 <= int(match[1]) <= 12:
        return None
    at = next_occurrence(f"{hour_of_day(int(match[1]), match[3])}:{match[2] or '00'}", now)
    # Further off than a session limit lasts, it has just passed or is in another zone.
    return at + 60 if at and at - now < 6 * 3600 else None
