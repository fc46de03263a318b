"""Search as you type, while the index is built behind it."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.index.sources import Document
from famstore.oversight.reports.search import Search
from famtui.console.content import Cell, Column, Row, Table, age
from famtui.console.dialogs.picker import Picker
from famtui.console.tones import ACCENT, DIM
from famtui.console.views.view import AGE

_HELP = (
    "Searches mail, tasks and sessions.\n\nNarrow with from:ada  to:bo  type:question  state:unread  since:2d"
)
_MOST = 200


def _cells(hit: Document, now: float) -> Sequence[Cell]:
    who = f"{hit.sender} → {hit.recipient}" if hit.kind == "message" else hit.sender or hit.recipient
    return (hit.kind, ACCENT), who, hit.text, (hit.state, DIM), age(now - hit.ts)


class Searcher(Picker):
    """Answers with the hit."""

    def __init__(self, fam: Fam) -> None:
        table = Table("Search", (Column(7), Column(14), Column(), Column(8), AGE), empty=_HELP)
        super().__init__(table, fam.clock(), "Type to search", "Go to it")
        self.add_class("tall")
        self._search = Search(fam)
        self._building = "Indexing…"
        self._failure = ""
        self._asking: asyncio.Task[None] | None = None
        self.built = asyncio.Event()

    def on_mount(self) -> None:
        self.rows.bordered = self.query_one("#box")
        self._build()

    def _build(self) -> None:
        self._building = "Indexing…"
        self.built.clear()
        loop = asyncio.get_running_loop()

        def report(state: str) -> None:
            with suppress(RuntimeError):  # the app has ended
                loop.call_soon_threadsafe(self.call_later, self._progressed, state)

        def build() -> None:
            try:
                self._search.update(lambda done, total: report(f"Indexing {done * 100 // total}%"))
            except Refused as refusal:
                self._failure = str(refusal)
            report("")

        threading.Thread(target=build, name="index", daemon=True).start()

    def _progressed(self, state: str) -> None:
        if state != self._building:
            self._building = state
            self.narrow(self.field.value, keep_cursor=True)
        if not state:
            self.built.set()

    def narrow(self, text: str, *, keep_cursor: bool = False) -> None:
        if self._asking:
            self._asking.cancel()
        self._asking = asyncio.create_task(self._find(text, keep_cursor))

    async def _find(self, text: str, keep_cursor: bool) -> None:
        try:
            hits = await asyncio.to_thread(self._search.find, text, _MOST, update=False)
            built = await asyncio.to_thread(self._search.is_built)
            if not (built or self._building or self._failure):
                self._build()  # it was deleted or damaged while the dialog was open
            nothing = f"Nothing matches{' so far' * bool(self._building)}."
            empty = self._failure or (nothing if text.strip() else _HELP)
        except Refused as refusal:
            hits, empty = [], str(refusal)
        rows = [Row(f"{hit.id} {hit.recipient} {hit.ts}", hit, _cells) for hit in hits]
        title = f"Search · {self._building}" if self._building else "Search"
        if self.is_attached:
            self.rows.show(
                replace(self.table, title=title, rows=rows, empty=empty),
                self.now,
                None if keep_cursor else "",
            )

    async def press(self, key: str) -> bool:
        if key == "enter":  # what was typed in a burst is searched for first
            await self._answered()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.built.wait(), 1)
            await self._answered()
        return await super().press(key)

    async def _answered(self) -> None:
        while self._asking and not self._asking.done():
            await asyncio.wait([self._asking])
