"""The thread that turns the latest look at the fam, and the operator's query, into frames to draw."""

import threading
import time
from collections.abc import Callable, Sequence
from importlib import import_module

from msgspec import Struct
from msgspec.structs import replace

from famstore.fam.handles import Fam
from famstore.oversight.findings.items import ALL
from famstore.oversight.findings.lookup import searchable
from famstore.oversight.reports.activity import Recent
from famstore.oversight.snapshot.history import History
from famtui.console.content import Detail, Table, spanned
from famtui.console.threads.snapshots import PAINT, Snapshots
from famtui.console.views import brief, home, tasks, timeline
from famtui.console.views.catalogue import TABS, VIEWS
from famtui.console.views.details import detail
from famtui.console.views.timeline import Timeline
from famtui.console.views.view import FIRST_DEPTH, Listing, Look, Place, Scene, View

_LAG = 0.5  # how far behind the lists may fall while a key is held down
_FILTER_DEPTH = 2000
_QUICK_DEPTH = 20
_NO_DETAIL = Detail()


class Query(Struct, frozen=True):
    listing: Listing
    depth: int = FIRST_DEPTH
    pane: int | None = None
    """Which of Home's panes the cursor is in, if not the main list."""
    key: str = ""
    index: int = 0
    serial: int = 0
    fresh: int = 0
    """Raised to ask for a new snapshot."""
    is_roomy: bool = False


class Frame(Struct, frozen=True):
    query: Query
    scene: Scene
    table: Table
    places: Table | None
    panes: Sequence[Table]
    tallies: Sequence[home.Tally]
    stops: Sequence[Place]
    night: Timeline | None
    plan: Table | None
    """For the right half of a very wide Home."""
    detail: Detail = _NO_DETAIL
    subject: str = ""
    is_partial: bool = False
    """It was made in a hurry, and a whole one follows."""


def _filtered(table: Table, text: str, now: float) -> Table:
    words = text.casefold().split()
    rows = []
    for row in (row for row in table.rows if not row.is_heading):
        shown = " ".join(spanned(cell)[0] for cell in row.cells(row.item, now))
        haystack = f"{shown} {searchable(row.item)}".casefold()
        if all(word in haystack for word in words):
            rows.append(row)
    older = f" {table.older:,} older rows were not searched." if table.older else ""
    return replace(
        table, title=f"{table.title}  /{text}", rows=rows, empty=f"Nothing matches “{text}”.{older}"
    )


def _depth(query: Query) -> int:
    return max(query.depth, _FILTER_DEPTH if query.listing.filter else 0)


def _lists(scene: Scene, query: Query, at_least: int = 0) -> Frame:
    listing, view = query.listing, query.listing.view
    if listing.inside and view.inner:
        table = view.inner.table(scene, listing.inside)
    else:
        table = view.table(scene, listing.place, max(_depth(query), at_least))
    stops, has_aside = TABS[view.tab].stops, view.panes and query.is_roomy and scene.look.story.shares
    return Frame(
        query,
        scene,
        _filtered(table, listing.filter, scene.now) if listing.filter else table,
        view.places(scene) if view.places and listing.has_places else None,
        view.panes(scene) if view.panes else (),
        home.tallies(scene) if view.panes else (),
        stops(scene) if stops and not listing.inside else (),
        timeline.of(scene) if has_aside or (view.shows_the_night and listing.place == ALL) else None,
        tasks.tree(scene) if has_aside else None,
    )


def _with_detail(frame: Frame, query: Query) -> Frame:
    table = frame.panes[query.pane] if frame.panes and query.pane is not None else frame.table
    if not table.rows:
        news = frame.scene.brief if query.listing.view.panes else None  # an empty Home has room for all of it
        shown = brief.detail(news, frame.scene.now) if news else _NO_DETAIL
        return replace(frame, query=query, detail=shown, subject="")
    row = table.rows[
        table.position(query.key, table.start if query.listing.inside and not query.key else query.index)
    ]
    if (row.key, query.pane) == (frame.subject, frame.query.pane):
        return replace(frame, query=query)
    return replace(frame, query=query, detail=detail(row.item, frame.scene), subject=row.key)


class _Superseded(Exception):
    """Another list was asked for, so the frame under way is no longer wanted. What it has read stays cached."""


class Frames:
    """Calls `deliver` from its own thread, with each frame or with what went wrong."""

    def __init__(self, fam: Fam, query: Query, deliver: Callable[[Frame | Exception], None]) -> None:
        self.snapshots = Snapshots(fam, self._looked)
        self._history, self._journal = History(fam, self._check_asked), Recent(fam, self._check_asked)
        self._query, self._listing = query, query.listing
        self._look: Look | None = None
        self._deliver = deliver
        self._wake = threading.Event()
        self._asked = threading.Event()
        self._frame: Frame | None = None
        self._built_from: Look | None = None
        self._built_at = 0.0
        self._left: dict[View, tuple[Listing, Table]] = {}
        self._unprepared = [*VIEWS.values()][:0:-1]
        self._deepened = 0
        self._stopping = False

    def start(self) -> None:
        self.snapshots.start()
        threading.Thread(target=self._run, name="frames", daemon=True).start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self.snapshots.stop()

    def ask(self, query: Query) -> None:
        before, self._query = self._query, query
        if query.fresh != before.fresh:
            self.snapshots.look_again(query.fresh)
        self.snapshots.give_way()
        self._asked.set()
        self.snapshots.git_is_on_screen = query.listing.view.shows_git
        if query.listing.view.shows_git and not before.listing.view.shows_git:
            self.snapshots.survey_again()
        self._wake.set()

    def _looked(self, look: Look | Exception) -> None:
        if isinstance(look, Exception):
            self._deliver(look)
        else:
            self._look = look
            self._wake.set()

    def _run(self) -> None:
        while self._wake.wait() and not self._stopping:
            self._wake.clear()
            self._asked.clear()
            query, look = self._query, self._look
            if look is None or look.fresh < query.fresh:
                continue
            try:
                if query.listing != self._listing:
                    self._listing, self._deepened = query.listing, 0
                self._answer(scene := Scene(self._history, self._journal.events, look), query)
                if look.snapshot.survey.done:
                    self._prepare(scene)
            except _Superseded:
                self._built_from = None
            except Exception as error:  # the console says that it is stale, and the next look may succeed
                self._frame = None
                self._deliver(error)

    def _check_asked(self) -> None:
        """Only another list makes the one under way useless. A cursor's move waits for it."""
        if self._query.listing != self._listing:
            raise _Superseded

    def _show(self, frame: Frame, query: Query) -> None:
        self._frame, watched = _with_detail(frame, query), query.listing.view.watched
        self.snapshots.also_watched = watched(frame.scene) if watched else []
        self._left[query.listing.view] = (query.listing, frame.table)
        self._deliver(self._frame)

    def _answer(self, scene: Scene, query: Query) -> None:
        """A key is answered first from what is already known, and history is read again after that."""
        if quick := self._quick(scene, query):
            self._show(quick, query)
            more_keys = self._asked.wait(PAINT)
            if self._built_from is scene.look or (more_keys and time.monotonic() < self._built_at + _LAG):
                return
        started, self._built_at = time.thread_time(), time.monotonic()
        self._show(self._keeping_the_cursor(scene, query), query)
        self._built_from = scene.look
        self._asked.wait(min(2 * (time.thread_time() - started), 1))

    def _keeping_the_cursor(self, scene: Scene, query: Query) -> Frame:
        """Arrivals can push the cursor's row past the part of the list that is read. Then more of it is."""
        before = self._frame
        if before is None or before.query.listing != query.listing:
            return _lists(scene, query)
        frame = _lists(scene, query, self._deepened)
        older = frame.table.older
        if older and query.key in before.table.positions and query.key not in frame.table.positions:
            depth = 2 * max(_depth(query), self._deepened)
            if query.key in (deeper := _lists(scene, query, depth)).table.positions:
                self._deepened, frame = depth, deeper
        return frame

    def _quick(self, scene: Scene, query: Query) -> Frame | None:
        if not (frame := self._frame) or query is frame.query:
            return None
        if query.fresh != frame.query.fresh:
            return None
        if query.listing == frame.query.listing:
            return (
                frame if (query.depth, query.is_roomy) == (frame.query.depth, frame.query.is_roomy) else None
            )
        self._built_from = None
        if query.depth != FIRST_DEPTH or query.listing.filter:
            return None
        return self._as_last_read(scene, query)

    def _as_last_read(self, scene: Scene, query: Query) -> Frame | None:
        """With little of its history. If the cursor's row may be further down, the list is as it was left."""
        known = Scene(self._history.as_last_listed(), self._journal.as_last_read, scene.look)
        frame = replace(_lists(known, replace(query, depth=_QUICK_DEPTH)), is_partial=True)
        if query.key and query.key not in frame.table.positions:
            listing, table = self._left.get(query.listing.view, (None, frame.table))
            if not frame.table.older or listing != query.listing or query.key not in table.positions:
                return None
            frame = replace(frame, table=table)
        return frame if frame.table.rows else None  # an empty list would say that there is nothing

    def _prepare(self, scene: Scene) -> None:
        """A view's first visit imports and reads things. That is done beforehand, while no key waits."""
        while self._unprepared and not self._asked.wait(PAINT):
            query = Query(Listing(self._unprepared.pop()))
            _with_detail(self._as_last_read(scene, query) or _lists(scene, query), query)
            import_module("famtui.console.widgets.markdown")
            if self._wake.is_set():
                return
