"""The night's terms and its end; and what can be said of its cost before it starts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.loops.shift import GRACE
from famstore.runs import record
from famstore.runs.totals import money
from famstore.text import count, listed

CAP, WAKES, TIME, STOPPED = "cap", "wakes", "time", "stopped"


class Night(Struct, frozen=True):
    started_at: Time
    actors: tuple[str, ...]
    until: Time | None = None
    max_spend: float | None = None
    ended_at: Time | None = None
    ending: str = ""
    """`CAP`, `WAKES`, `TIME` or `STOPPED`."""
    max_total: int | None = None

    @property
    def why_it_ended(self) -> str:
        whys = {
            CAP: f"it hit the {dollars(self.max_spend)} cap",
            WAKES: f"it had used its {count(self.max_total or 0, 'wake')}",
            TIME: "its time was up",
            STOPPED: "you stopped it",
        }
        return whys.get(self.ending, "" if self.ended_at else "it was killed")


class Evening(Struct, frozen=True):
    """The terms of the last `start`, to offer again."""

    actors: tuple[str, ...] = ()
    """Empty for all."""
    until: str = ""
    """As it was typed."""
    max_total: int | None = None
    max_spend: float | None = None
    train: bool = True
    push: bool = False


def dollars(cap: float | None) -> str:
    return money(cap).removesuffix(".00")


def _evening_path(fam: Fam) -> Path:
    return files.inside(record.home(fam), "evening.json")


def last_evening(fam: Fam, last: Night | None) -> Evening:
    """A night that `loop` ran has left only its limits."""
    known = codec.load(_evening_path(fam), Evening)
    return known or (Evening(max_total=last.max_total, max_spend=last.max_spend) if last else Evening())


def remember(fam: Fam, evening: Evening) -> None:
    with suppress(Refused):
        fam.write(_evening_path(fam), codec.encode(evening), sync=False)


def _path(fam: Fam) -> Path:
    return files.inside(record.home(fam), "night.json")


def log_path(fam: Fam) -> Path:
    """What a night in the background prints."""
    return record.home(fam) / "night.log"


def read(fam: Fam) -> Night | None:
    return codec.load(_path(fam), Night)


def write(fam: Fam, night: Night) -> None:
    with suppress(Refused):
        fam.write(_path(fam), codec.encode(night), sync=False)


def about_the_cap(cap: float, unpriced: Sequence[str], max_total: int | None) -> Iterator[str]:
    """It refuses a cap that would not hold."""
    if unpriced and max_total is None:
        raise Refused(
            f"The cost of {listed(unpriced)} can't be known, so the cap would not hold for "
            f"{'them' if unpriced[1:] else 'it'}.",
            remedy="Give --max-total too.",
        )
    yield (
        f"No run starts once {money(cap)} is spent. "
        f"Runs under way may then spend {money(GRACE * cap)} more, and are ended at that."
    )
    if unpriced:
        yield f"The cost of {listed(unpriced, 30)} is unknown, and is not counted."
