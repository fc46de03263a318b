"""The night's terms, for the console's header; and what can be said of its cost before it starts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.runs import record
from famstore.runs.totals import money
from famstore.text import count, listed

_LOOKS_BACK = 7 * 86400


class Night(Struct, frozen=True):
    started_at: Time
    actors: tuple[str, ...]
    until: Time | None = None
    max_spend: float | None = None
    ended_at: Time | None = None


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


def about_the_cap(
    fam: Fam, cap: float, actors: Sequence[str], unpriced: Sequence[str], max_total: int | None
) -> Iterator[str]:
    """It refuses a cap that would not hold."""
    if unpriced and max_total is None:
        raise Refused(
            f"The cost of {listed(unpriced)} can't be known, so the cap would not hold for "
            f"{'them' if unpriced[1:] else 'it'}.",
            remedy="Give --max-total too.",
        )
    runs = (run for run in record.Book(fam).every(fam.clock() - _LOOKS_BACK) if run.actor in actors)
    dearest: dict[str, float] = {}
    for run in runs:
        dearest[run.actor] = max(dearest.get(run.actor, 0), run.cost_usd or 0)
    most = sum(dearest.get(actor) or max(dearest.values(), default=0) for actor in actors)
    how_far = f", about {money(most)} if each is as dear as this week's dearest" if most else ""
    yield (
        f"No run starts once {money(cap)} is spent. Runs under way finish, so it can overshoot by "
        f"{count(len(actors), 'run')}{how_far}."
    )
    if unpriced:
        yield f"The cost of {listed(unpriced, 30)} is unknown, and is not counted."
