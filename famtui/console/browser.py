"""The screen's navigation: it asks the frames thread for the current list and row, and draws the answer."""

import asyncio
import contextvars
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from textual import events

from famstore.fam.handles import Fam
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import ALL, is_target
from famtui.console import extras
from famtui.console.actions.table import DEFAULT_KEYS
from famtui.console.attention import Attention
from famtui.console.content import Selection, Table
from famtui.console.keys import Keymap
from famtui.console.layout import ROOMY, Layout
from famtui.console.threads.frames import Frame, Frames, Query
from famtui.console.views.catalogue import HOME, VIEWS
from famtui.console.views.view import FIRST_DEPTH, Listing, Scene, View
from famtui.console.widgets.document import Document
from famtui.console.widgets.rowlist import RowList


class Browser(Layout):
    def __init__(self, fam: Fam, use_theme: Callable[[str], None]) -> None:
        super().__init__(self._place_moved, self._cursor_moved, self._filter_changed)
        self._use_theme = use_theme
        self.frame: Frame | None = None
        self.keymap = Keymap(DEFAULT_KEYS, {})
        self._attention = Attention(self.app)
        self._asked = Query(Listing(HOME), is_roomy=self.app.size.width >= ROOMY)
        self._remembered: dict[str, tuple[Listing, str]] = {}
        self._outside = (self.listing, "")
        self._arrived = asyncio.Event()
        self._drawn_at = time.monotonic()
        self._trouble = ""
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()

        def deliver(result: Frame | Exception) -> None:
            with suppress(RuntimeError):  # the app has ended
                loop.call_soon_threadsafe(self._receive, result, context=context)

        self._frames = Frames(fam, self._asked, deliver)

    async def on_mount(self) -> None:
        self.place_panes()
        self.rows.show(Table("", empty="Reading…"), 0)
        self._frames.start()
        self.set_interval(1, self._tick)
        with suppress(TimeoutError):  # painting an empty screen first would only delay the real one
            await asyncio.wait_for(self.caught_up(), 0.5)

    def on_unmount(self) -> None:
        self.stop_reading()

    def stop_reading(self) -> None:
        self._frames.stop()

    def on_resize(self) -> None:
        self.place_panes()
        if (self.app.size.width >= ROOMY) != self._asked.is_roomy:
            self._ask(self._asked)
        self._draw_extras()
        self._draw_chrome()

    # Where the operator is.

    @property
    def listing(self) -> Listing:
        return self._asked.listing

    @property
    def scene(self) -> Scene | None:
        return self.frame.scene if self.frame else None

    @property
    def active(self) -> RowList:
        """The list whose row the detail shows, and that actions apply to."""
        return self.rows if self._asked.pane is None else self.panes[self._asked.pane]

    def selection(self) -> Selection:
        current = self.frame is not None and self.frame.query.listing == self.listing
        items = [row.item for row in self.active.chosen()] if current else []
        found = [item for item in items if isinstance(item, Finding)]
        stood_for = (getattr(item, "target", item) for item in items)
        targets = [t for finding in found for t in finding.targets] or [i for i in stood_for if is_target(i)]
        fixes = frozenset(fix for f in found for fix in f.fixes) if found else None
        lands = self.scene if self.listing.view.name in ("home", "tasks", "changes") else None
        if lands and lands.snapshot.train.cars:
            state, told = lands.snapshot.train, lands.look.story
            is_all = len(told.changes) == len(state.cars) and not any(told.shares[1:])
            may_push = bool(told.changes) and lands.snapshot.survey.has_a_remote
            is_pushed = not told.landing if lands.snapshot.pull.is_open else None
            return Selection(items, targets, fixes, state, len(told.changes), is_all, may_push, is_pushed)
        return Selection(items, targets, fixes)

    def _ask(self, query: Query) -> None:
        self._asked = replace(query, serial=self._asked.serial + 1, is_roomy=self.app.size.width >= ROOMY)
        self._frames.ask(self._asked)

    def go(self, view: View, place: str | None = None, key: str | None = None, depth: int = 0) -> None:
        """Open a view where it was left, or at a given place and row, with `depth` more rows of history."""
        here = self._outside if self.listing.inside else (self.listing, self.rows.key)
        self._remembered[self.listing.view.name] = here
        listing, last_key = self._remembered.get(view.name, (Listing(view), ""))
        listing = listing if place is None else Listing(view, place)
        if listing == self.listing and key:
            self.rows.move_to(self.rows.table.position(key, self.rows.index))
        self._ask(
            Query(listing, FIRST_DEPTH + depth, key=last_key if key is None else key, fresh=self._asked.fresh)
        )
        self.zoom(False)
        self.set_focus(self.rows)

    def go_inside(self, name: str) -> None:
        self._outside = (self.listing, self.rows.key)
        self._ask(Query(replace(self.listing, inside=name, filter=""), fresh=self._asked.fresh))

    def _relist(self, listing: Listing) -> None:
        self._ask(Query(listing, key=self.rows.key, fresh=self._asked.fresh))

    def _place_moved(self) -> None:
        if self.places.row and self.listing.has_places:
            self._relist(replace(self.listing, place=self.places.key))

    def _filter_changed(self, text: str) -> None:
        self._relist(replace(self.listing, filter=text.strip()))

    def _cursor_moved(self) -> None:
        if self.frame is None or self.frame.query.listing != self.listing:
            return
        rows, depth = self.active, self._asked.depth
        if rows.table.older and not self.frame.is_partial and rows.index >= len(rows.table.rows) - 20:
            depth = max(depth, self.frame.query.depth * 4)
        self._ask(replace(self._asked, key=rows.key, index=rows.index, depth=depth))

    def focus_on(self, widget: RowList | Document) -> None:
        if widget in self.panes:  # it can't take the focus while it is only a line
            self._draw_extras(self.panes.index(widget))
        self.set_focus(widget)
        self.on_descendant_focus()

    def on_descendant_focus(self) -> None:
        if self.focused is not self.filter:
            self.remove_class("filtering")
        if isinstance(focused := self.focused, RowList):
            pane = self.panes.index(focused) if focused in self.panes else None
            if pane != self._asked.pane:
                self._asked = replace(self._asked, pane=pane)
                self._cursor_moved()
                self._draw_extras()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.focused is self.filter and event.widget is not self.filter:
            self.focus_on(self.rows)  # or a click on a tab would type its key into the filter

    def cycle_focus(self, step: int, *, wrap: bool = True) -> None:
        order: list[RowList | Document] = [
            self.rows,
            *[self.detail]
            * (self.detail.display and not (self.narrow and self.listing.view.panes is not None)),
        ]
        if self.listing.has_places:
            order.insert(0, self.places)
        elif self.listing.view.panes:
            order += self.panes
        index = next((i for i, widget in enumerate(order) if widget is self.focused), 0) + step
        self.zoom(False)
        self.focus_on(order[index % len(order) if wrap else min(max(index, 0), len(order) - 1)])

    def start_filter(self) -> None:
        self.focus_on(self.rows)
        self.zoom(False)
        self.filter.value = self.listing.filter
        self.filter.cursor_position = len(self.filter.value)
        self.add_class("filtering")
        self.set_focus(self.filter)

    def back(self) -> None:
        """One step out: of the detail, then the marks, the filter, and the view."""
        if self.focused is self.active and self.active.marks:
            self.active.marks.clear()
            self.active.redraw()
        elif self.focused is not self.rows:
            self.zoom(False)
            self.focus_on(self.rows)
        elif self.listing.filter:
            self._filter_changed("")
        elif self.listing.inside:
            listing, key = (
                self._outside
                if self._outside[0].view is self.listing.view
                else (Listing(self.listing.view), "")
            )
            self._ask(Query(listing, key=key, fresh=self._asked.fresh))
        else:
            self.go(HOME, ALL)

    async def caught_up(self, *, fresh: bool = False) -> None:
        """Wait until the screen shows what was last asked for; with `fresh`, from a new look at the files."""
        if fresh:
            self._ask(replace(self._asked, fresh=self._asked.fresh + 1))
        while self.frame is None or self.frame.query.serial < self._asked.serial:
            self._arrived.clear()
            await self._arrived.wait()
            if self._trouble:
                return

    async def surveyed(self) -> None:
        """Wait for git's answer too."""
        done, loop = asyncio.Event(), asyncio.get_running_loop()
        self._frames.snapshots.survey_again(partial(loop.call_soon_threadsafe, done.set))
        await done.wait()

    @property
    def changing_list(self) -> bool:
        return self.frame is None or self.frame.query.listing != self.listing

    # Drawing.

    def _receive(self, result: Frame | Exception) -> None:
        if not self.is_attached:
            return
        if isinstance(result, Exception):
            self._trouble = f"{type(result).__name__}: {result}"
        elif result.query.listing == self.listing:
            if self.frame is None or result.scene.look is not self.frame.scene.look:  # a new look, not a key
                self._trouble, self._drawn_at = "", time.monotonic()
            self._draw(result)
        self._draw_chrome()
        self._arrived.set()

    def _draw(self, frame: Frame) -> None:
        before, self.frame = self.frame, frame
        listing, now = frame.query.listing, frame.scene.now
        if before is None or before.scene.snapshot.settings is not frame.scene.snapshot.settings:
            self.keymap = Keymap(DEFAULT_KEYS, frame.scene.snapshot.settings.keys)
            self._use_theme(frame.scene.snapshot.settings.console.theme)
        self._attention.update(frame.scene.snapshot, frame.scene.findings)
        relisted = before is None or before.query.listing != listing
        if relisted:
            self.shown_view, self.is_inside = listing.view, bool(listing.inside)
            self.place_panes()
        self.fit_rows(len(frame.table.rows))
        self.rows.show(frame.table, now, frame.query.key if relisted else None)
        if before and before.scene.snapshot.board.planned_at != frame.scene.snapshot.board.planned_at:
            self._remembered.pop("tasks", None)  # or the cursor would stay on the last plan, below this one
            if listing.view.name == "tasks":
                self.rows.move_to(0)
        if frame.places:
            self.fit_places(frame.places)
            self.places.show(frame.places, now, listing.place if self.places.key != listing.place else None)
        for pane, table in zip(self.panes, frame.panes, strict=False):
            pane.show(table, now)
        self._draw_extras()
        if frame.subject == self.active.key:
            self.detail.show(frame.detail, frame.subject)
        if frame.query is self._asked and frame.query.key != self.active.key:
            self._cursor_moved()

    def _draw_extras(self, opened: int | None = None) -> None:
        if self.frame:
            extras.draw(self, self.frame, self._asked.pane if opened is None else opened)

    def zoom(self, zoomed: bool) -> None:
        if zoomed != self.zoomed:
            super().zoom(zoomed)
            self._draw_extras()

    def step_place(self, step: int) -> None:
        if self.listing.has_places:
            self.places.step(step)
        elif self.frame and (stops := self.frame.stops):
            here = self.listing.view.name, self.listing.place
            self.go_to_stop(
                (next((n for n, each in enumerate(stops) if (each.view, each.key) == here), 0) + step)
                % len(stops)
            )

    def go_to_stop(self, number: int) -> None:
        for stop in self.frame.stops[number : number + 1] if self.frame else ():
            self.go(VIEWS[stop.view], stop.key, "")

    def _draw_chrome(self) -> None:
        self.draw_bars(self._trouble or ("the fam is slow to read" if self._is_late() else ""))

    def _is_late(self) -> bool:
        return time.monotonic() - self._drawn_at > (self.frame.scene.look.lasts if self.frame else 1) + 1

    def draw_bars(self, stale_because: str) -> None:
        raise NotImplementedError

    def _tick(self) -> None:
        self.notice.expire()
        if self._is_late():
            self._draw_chrome()
