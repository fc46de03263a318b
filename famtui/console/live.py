"""The thread that reads the fam. It turns the files and the operator's query into frames to draw.

It wakes on the watcher's hints, on a new query, and once a second regardless, because hints get lost.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from famstore.disk.watch import RECONCILE, Watcher
from famstore.fam.handles import Fam
from famstore.oversight.observer import Observer
from famstore.oversight.records import searchable
from famtui.console.content import Cell, Detail, Table, spanned
from famtui.console.views import home
from famtui.console.views.details import detail
from famtui.console.views.view import ALL, Scene, View

FIRST_DEPTH = 100
_FILTER_DEPTH = 2000


@dataclass(frozen=True)
class Listing:
    """Which list is on screen. When this changes, the cursor and the marks start afresh."""

    view: View
    place: str = ALL
    filter: str = ""


@dataclass(frozen=True)
class Query:
    listing: Listing
    depth: int = FIRST_DEPTH
    pane: int | None = None
    """Which of Home's panes the cursor is in, if not the main list."""
    key: str = ""
    index: int = 0
    serial: int = 0
    fresh: int = 0
    """Raised to ask for a new snapshot."""


@dataclass(frozen=True)
class Frame:
    query: Query
    scene: Scene
    table: Table
    places: Table | None
    panes: Sequence[Table]
    summary: Sequence[Sequence[Cell]]
    detail: Detail = field(default_factory=Detail)
    subject: str = ""


def _filtered(table: Table, text: str, now: float) -> Table:
    words = text.casefold().split()
    rows = []
    for row in table.rows:
        shown = " ".join(spanned(cell)[0] for cell in row.cells(row.item, now))
        haystack = f"{shown} {searchable(row.item)}".casefold()
        if all(word in haystack for word in words):
            rows.append(row)
    older = f" {table.older:,} older rows were not searched." if table.older else ""
    return replace(
        table, title=f"{table.title}  /{text}", rows=rows, empty=f"Nothing matches “{text}”.{older}"
    )


def _lists(scene: Scene, query: Query) -> Frame:
    listing, view = query.listing, query.listing.view
    table = view.table(scene, listing.place, max(query.depth, _FILTER_DEPTH if listing.filter else 0))
    return Frame(
        query,
        scene,
        _filtered(table, listing.filter, scene.now) if listing.filter else table,
        view.places(scene) if view.places else None,
        view.panes(scene) if view.panes else (),
        home.summary(scene) if view.panes else (),
    )


def _with_detail(frame: Frame, query: Query) -> Frame:
    table = frame.panes[query.pane] if frame.panes and query.pane is not None else frame.table
    if not table.rows:
        return replace(frame, query=query, detail=Detail(), subject="")
    row = table.rows[table.position(query.key, query.index)]
    return replace(frame, query=query, detail=detail(row.item, frame.scene), subject=row.key)


class Live:
    """Calls `deliver` from its own thread, with each frame or with what went wrong."""

    def __init__(self, fam: Fam, query: Query, deliver: Callable[[Frame | Exception], None]) -> None:
        self._observer = Observer(fam)
        self._query = query
        self._deliver = deliver
        self._wake = threading.Event()
        self._changed = True
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(2)

    def ask(self, query: Query) -> None:
        self._query = query
        self._wake.set()

    def _hint(self) -> None:
        self._changed = True
        self._wake.set()

    def _run(self) -> None:
        frame: Frame | None = None
        watcher = Watcher(lambda: self._observer.watched, self._hint)
        watching, looked, rest = False, 0.0, 0.0
        while not self._stopping:
            self._wake.clear()
            query, started = self._query, time.monotonic()
            # Under a flood of writes, rest for longer than a look takes, so that keys stay quick.
            due = looked + (min(rest, RECONCILE) if self._changed else RECONCILE)
            look = (
                frame is None or query.fresh != frame.query.fresh or (started >= due and query is frame.query)
            )
            try:
                if look or frame is None:
                    self._changed = False
                    frame = _lists(Scene(self._observer, self._observer.snapshot()), query)
                    looked = time.monotonic()
                    rest = 3 * (looked - started)
                elif (query.listing, query.depth) != (frame.query.listing, frame.query.depth):
                    frame = _lists(frame.scene, query)
                elif query is frame.query:
                    self._wake.wait(due - started)
                    continue
                frame = _with_detail(frame, query)
                self._deliver(frame)
            except Exception as error:  # the console says that it is stale, and the next look may succeed
                frame = None
                self._deliver(error)
                self._wake.wait(RECONCILE)
            if not watching:  # after the first frame, which it would delay
                watching = True
                watcher.__enter__()
        if watching:
            watcher.__exit__()
