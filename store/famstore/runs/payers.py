"""Who pays for an agent's runs, and the limit that the agents on one account share."""

import re
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.runs import record

SUBSCRIPTION, KEY, OVERAGE = "subscription", "key", "overage"
_OF_ONE_MODEL = re.compile(r"\b(opus|sonnet|(this|per|for)[ _-]model)\b|\bmodel:", re.IGNORECASE)


class Payer(Struct, frozen=True, omit_defaults=True):
    kind: str = ""
    """`SUBSCRIPTION` or `KEY`. Empty if it is not known."""
    name: str = ""
    """Such as "the API key in OPENAI_API_KEY". It never holds a secret."""
    program: str = ""
    unused: tuple[str, ...] = ()
    """Variables that the program would bill in a loop, though not in the user's own session. No run gets them."""

    @property
    def account(self) -> str:
        """The same for agents that share a limit. Empty if that can't be told."""
        return f"{self.program}-{crc32(self.name.encode(errors='replace')):08x}" if self.kind else ""

    def in_words(self) -> str:
        unused = f", and not the key in {' or '.join(self.unused)}" if self.unused else ""
        return (self.name or "no login or key that famtui can find") + unused


class Limit(Struct, frozen=True):
    """One agent has met it, so the others on its account need not."""

    cause: str
    words: str
    since: Time
    until: Time


def _path(fam: Fam, payer: Payer) -> Path:
    return files.inside(record.home(fam), "limits", f"{payer.account}.json")


def limit_of(fam: Fam, payer: Payer) -> Limit | None:
    return codec.load(_path(fam, payer), Limit) if payer.account else None


def set_limit(fam: Fam, payer: Payer, limit: Limit) -> None:
    if payer.account and not _OF_ONE_MODEL.search(limit.words):
        with suppress(Refused):
            fam.write(_path(fam, payer), codec.encode(limit), sync=False)


def lift_limit(fam: Fam, payer: Payer, worked_since: float) -> None:
    with suppress(Refused):
        if (limit := limit_of(fam, payer)) and limit.since <= worked_since:
            files.remove(_path(fam, payer))
