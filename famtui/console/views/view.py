"""What every view is: places on the left, a list, and the detail of one row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from famstore.fam.handles import Fam
from famstore.oversight.activity import Recent
from famstore.oversight.brief import Brief
from famstore.oversight.finding import Finding
from famstore.oversight.observer import Observer
from famstore.oversight.snapshot import Snapshot
from famtui.console.content import DIM, PLAIN, Cell, Column, Row, Table
from famtui.console.reading import Look

ALL = "*"
FIRST_DEPTH = 100


@dataclass
class Scene:
    """One snapshot, with the means to read history on request."""

    observer: Observer
    journal: Recent
    look: Look

    @property
    def snapshot(self) -> Snapshot:
        return self.look.snapshot

    @property
    def brief(self) -> Brief | None:
        return self.look.brief

    @property
    def fam(self) -> Fam:
        return self.observer.fam

    @property
    def now(self) -> float:
        return self.snapshot.taken_at

    @property
    def findings(self) -> list[Finding]:
        return self.look.findings

    @cached_property
    def name_column(self) -> Column:
        """Wide enough for this fam's names."""
        names = [mailbox.actor for mailbox in self.snapshot.mailboxes]
        return Column(
            min(max(map(len, [*names, *(lease.owner for lease in self.snapshot.leases), "name"])), 12)
        )


class View(NamedTuple):
    name: str
    short_name: str
    table: Callable[[Scene, str, int], Table]
    """Takes the place, and how many rows of history to read."""
    places: Callable[[Scene], Table] | None = None
    panes: Callable[[Scene], Sequence[Table]] | None = None
    for_reading: bool = False
    """The detail gets more room than the list."""
    stacked: bool = False
    """The list is short and wide, so the detail goes below it."""
    shows_git: bool = False


class Place(NamedTuple):
    key: str
    label: str
    number: int | None = None
    tone: str = DIM
    """Of the number, when it is not zero."""


def _place_cells(place: Place, now: float) -> Sequence[Cell]:
    return (place.label, PLAIN), (f"{place.number:,}" if place.number else "", place.tone)


def places_table(title: str, places: Iterable[Place]) -> Table:
    rows = [Row(place.key, place, _place_cells) for place in places]
    width = max((len(f"{row.item.number or 0:,}") for row in rows), default=1)
    return Table(title, (Column(), Column(width, right=True)), rows)


def rows_of(
    items: Iterable[Any], key: Callable[[Any], str], cells: Callable[[Any, float], Sequence[Cell]]
) -> list[Row]:
    """Rows with distinct keys. Of a duplicate, which is reported as damage, the first is listed."""
    rows: dict[str, Row] = {}
    for item in items:
        rows.setdefault(name := key(item), Row(name, item, cells))
    return list(rows.values())


AGE = Column(4, right=True)
