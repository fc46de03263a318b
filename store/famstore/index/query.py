"""From typed text to a query. Any text is a valid one: no character reaches FTS5 as syntax.

Chinese and Japanese have no spaces between words, so each of their characters is indexed as a word, and a
run of them is searched for as a phrase.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from zlib import crc32

from msgspec import Struct

from famstore.errors import Refused
from famstore.text import UNSAFE, parse_duration

FILTERS = ("from", "to", "type", "state")
CJK = "\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
_TERM = re.compile(r'(?:(\w+):)?(?:"([^"]*)"|(\S+))')
_FOLDER_NAMES = {"new": "unread", "processing": "reserved", "cur": "acked"}
_MOST_TERMS, _MOST_WORDS = 32, 200


class Phrase(Struct, frozen=True):
    words: tuple[str, ...]
    is_prefix: bool = False
    """Its last word may be the start of a longer one."""

    @property
    def expression(self) -> str:
        return f'"{" ".join(self.words)}"' + "*" * self.is_prefix


class Query(Struct, frozen=True):
    phrases: tuple[Phrase, ...] = ()
    filters: dict[str, str] = {}
    since: float = 0
    words: tuple[str, ...] = ()
    except_types: tuple[str, ...] = ()


def indexable(text: str) -> str:
    text = text if text.isprintable() else UNSAFE.sub(" ", text)
    return text if text.isascii() else re.sub(f"[{CJK}]", r" \g<0> ", unicodedata.normalize("NFKC", text))


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", indexable(text).lower())


def tag(key: str, value: str) -> str:
    """A word that stands for a filter. It starts with a private-use character, so no typed word matches it."""
    return f"\ue000{crc32(f'{key}:{value.lower()}'.encode()):x}"


@lru_cache(maxsize=4096)
def tags_of(*values: str) -> str:
    """For one value of each filter. A value is names with commas between them."""
    pairs = zip(FILTERS, values, strict=True)
    return "".join(f" {tag(key, name)}" for key, value in pairs for name in value.split(","))


def _since(text: str, now: float) -> float | None:
    with suppress(Refused):
        return now - parse_duration(text)
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(text).timestamp()
    return None


def parse(text: str, now: float) -> Query:
    """Every word must match, and may be the start of a longer one. Quotes make a phrase."""
    phrases, filters, since, words = [], {}, 0.0, []
    for term in _TERM.finditer(UNSAFE.sub(" ", text)):
        key, value = (term[1] or "").lower(), term[2] or term[3] or ""
        if key in FILTERS:
            filters[key] = _FOLDER_NAMES.get(value, value) if key == "state" else value.removeprefix("@")
        elif key == "since" and (start := _since(value, now)) is not None:
            since = start
        elif found := words_of(term[0])[:_MOST_WORDS]:
            phrases.append(Phrase(tuple(found), term[2] is None and len(found[-1]) > 2))
            words.append(value)
    return Query(tuple(phrases[:_MOST_TERMS]), filters, since, words=tuple(words))
