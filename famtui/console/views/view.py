"""What every view is: places on the left, a list, and the detail of one row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from famstore.fam.journal import Event
from famstore.lazy import cached_property
from famstore.oversight import story
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import ALL
from famstore.oversight.reports.brief import Brief
from famstore.oversight.snapshot.history import History
from famstore.oversight.snapshot.state import Snapshot
from famstore.oversight.story import Story
from famstore.runs import totals
from famstore.runs.record import Record
from famstore.tasks.task import Task
from famtui.console.content import Cell, Column, Detail, Part, Row, Table, rule
from famtui.console.tones import DIM, PLAIN

FIRST_DEPTH = 100
_RUNS_REACH = 14 * 86400
AGE = Column(4, right=True)
Details = Mapping[type, Callable[[Any, "Scene"], Detail]]
Explained = Mapping[type, Callable[[Any, "Scene", Part], Detail]]


_told: list[tuple[list[Finding], tuple[bool, bool], Story]] = []


class Look(Struct, frozen=True, dict=True):
    """One snapshot, with its findings and the brief."""

    snapshot: Snapshot
    findings: list[Finding]
    snoozed: list[Finding]
    brief: Brief | None
    fresh: int
    """The last request for a new look that this one answers."""
    lasts: float = 1.0
    """The next one is due within so many seconds."""

    @cached_property
    def story(self) -> Story:
        """Findings stand for a while if only the clock has moved, and so does their story."""
        since = self.brief.since if self.brief else self.snapshot.taken_at
        is_news = story.is_news(self.snapshot, since), self.snapshot.last_night > since
        if not (known := _told[:1]) or known[0][0] is not self.findings or known[0][1] != is_news:
            _told[:] = known = [(self.findings, is_news, story.of(self.snapshot, self.findings, since))]
        return known[0][2]


class Scene:
    """What a view draws from: one look, and the means to read history on request."""

    def __init__(self, history: History, events: Callable[[int], list[Event]], look: Look) -> None:
        """`events` gives the journal's newest, up to a number."""
        self.fam, self.history, self.events, self.look = history.fam, history, events, look
        self.snapshot, self.findings, self.brief = look.snapshot, look.findings, look.brief
        self.now = look.snapshot.taken_at

    def runs_since(self, ts: float) -> Iterable[Record]:
        return self.history.runs.every(max(ts, self.now - _RUNS_REACH))

    def costs(self, tasks: Iterable[Task]) -> dict[str, str]:
        """By id, for these and any later ones."""
        started = [one.created_at for one in tasks if one.claimed_at or one.swept_at or one.abandoned_at]
        spent = totals.by_task(self.runs_since(min(started))) if started else {}
        return {task: total.cost for task, (_, total) in spent.items() if total.cost_usd is not None}

    @cached_property
    def name_column(self) -> Column:
        """Wide enough for this fam's names."""
        names = [*(box.actor for box in self.snapshot.mailboxes), *(t.owner for t in self.snapshot.leases)]
        return Column(min(max(map(len, [*names, "name"])), 12))


class Inner(NamedTuple):
    """A list that Enter opens for one of a view's rows, such as the steps of a run."""

    of: Callable[[Any], str]
    """The name by which to open an item, if it can be."""
    table: Callable[[Scene, str], Table]


@dataclass(frozen=True, eq=False)
class View:
    name: str
    tab: str
    """The one that it is under."""
    table: Callable[[Scene, str, int], Table]
    """Takes the place, and how many rows of history to read."""
    details: Details
    """The detail of each type of item that is at home here."""
    places: Callable[[Scene], Table] | None = None
    explained: Explained | None = None
    """For items that look different under a finding's reason. Without a title, the finding's is used."""
    panes: Callable[[Scene], Sequence[Table]] | None = None
    shows_the_night: bool = False
    """Its timeline goes below the list."""
    for_reading: bool = False
    """The detail gets more room than the list."""
    stacked: bool = False
    """The list is wide, so the detail goes below it however wide the terminal is."""
    shows_git: bool = False
    inner: Inner | None = None
    watched: Callable[[Scene], list[Path]] | None = None
    """More folders to watch while it is on screen."""


class Listing(Struct, frozen=True):
    """Which list is on screen. When this changes, the cursor and the marks start afresh."""

    view: View
    place: str = ALL
    filter: str = ""
    inside: str = ""

    @property
    def has_places(self) -> bool:
        return self.view.places is not None and not self.inside


class Place(NamedTuple):
    key: str
    label: str
    number: int | None = None
    tone: str = DIM
    """Of the number, when it is not zero."""
    view: str = ""
    """For a tab that has several."""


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


def sectioned(sections: Mapping[str, Sequence[Row]]) -> tuple[str, list[Row]]:
    """Those that have rows, each under a rule. The first has none, so its name is given back for the title."""
    found = [(name, rows) for name, rows in sections.items() if rows]
    return found[0][0] if found else "", [row for name, rows in found for row in (rule(name), *rows)][1:]
