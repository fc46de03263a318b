"""Type to narrow a list, and pick one row of it."""

from collections.abc import Awaitable, Iterable

from msgspec.structs import replace
from textual.widget import Widget

from famtui.console.content import Table, spanned
from famtui.console.dialogs.dialog import Dialog
from famtui.console.widgets.field import Field
from famtui.console.widgets.rowlist import RowList
from famtui.console.widgets.scrolling import scroll


class Picker(Dialog):
    """Answers with the row's item."""

    def __init__(
        self, table: Table, now: float, prompt: str, verb: str, loading: Awaitable[None] | None = None
    ) -> None:
        """While `loading` runs, the rows' cells may change."""
        hints = [("enter", verb), ("down", "Move"), ("escape", "Cancel")]
        super().__init__(table.title, hints, tall=len(table.rows) > 12)
        self.table = replace(table, title="")
        self.now = now
        self._loading = loading
        self.field = Field("typed", prompt, self.narrow)
        self.rows = RowList("choices")
        self.rows.can_focus = False

    def body(self) -> Iterable[Widget]:
        return [self.field, self.rows]

    def on_mount(self) -> None:
        self.narrow("")
        if self._loading:
            self.run_worker(self._loading, exit_on_error=False)
            self.set_interval(0.1, self.rows.redraw)

    def narrow(self, text: str) -> None:
        words = text.casefold().split()
        shown = {
            row.key: " ".join(spanned(c)[0] for c in row.cells(row.item, self.now)).casefold()
            for row in self.table.rows
        }
        rows = [row for row in self.table.rows if all(word in shown[row.key] for word in words)]
        rows.sort(key=lambda row: shown[row.key].find(words[0]) if words else 0)
        self.rows.show(replace(self.table, rows=rows, empty="Nothing matches."), self.now, select="")

    async def press(self, key: str) -> bool:
        if key == "enter":
            return self.close(self.rows.row.item) if self.rows.row else True
        if key in ("up", "down", "pageup", "pagedown"):
            return scroll(self.rows, key)
        return await super().press(key) or await self.field.press(key)
