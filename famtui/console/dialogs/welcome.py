"""What the console shows outside any fam: how to start one, and the fams on this machine."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Vertical

from famstore.fam import registry
from famstore.fam.handles import Fam
from famtui.console.content import GAP, Block, Cell, Column, Detail, Row, Table, line
from famtui.console.dialogs.dialog import Dialog
from famtui.console.tones import ACCENT, DIM, KEY
from famtui.console.widgets.bar import Bar, hint
from famtui.console.widgets.document import Document
from famtui.console.widgets.rowlist import RowList
from famtui.console.widgets.scrolling import scroll

_STEPS = {
    "famtui init --agents claude,codex --worktrees": "Start a fam. Run it in your project's git repo.",
    "famtui demo": "Try the console on a throw-away fam.",
    "famtui --root DIR": "Open a fam by its folder.",
}


def known_fams() -> Table:
    def row(fam: Fam) -> Row:
        cells: Sequence[Cell] = fam.name, (next(iter(fam.readable_manifest.repo_paths), str(fam.root)), DIM)
        return Row(str(fam.root), fam, lambda *_: cells)

    rows = [row(fam) for fam in registry.known_fams()]
    return Table(
        "Fams on this machine", (Column(20), Column()), rows, "None yet. A fam is listed once it is started."
    )


class Welcome(Dialog):
    """Answers with the fam to open."""

    def __init__(self, why: str, fams: Table) -> None:
        super().__init__("", ())
        self._why = why
        self._fams = fams
        self._list = RowList("fams", "pane")

    def compose(self) -> ComposeResult:
        text = [
            line(("famtui", KEY), ("  the console for coding agents that share one repo", DIM)),
            GAP,
            line(self._why),
        ]
        for command, purpose in _STEPS.items():
            text += [GAP, Block(((command, ACCENT),), ("  ", DIM)), Block(((purpose, DIM),), ("  ", DIM))]
        intro = Document("intro", detail=Detail(parts=[tuple(text)]))
        intro.can_focus = False
        yield Vertical(intro, self._list, id="page")
        yield Bar("keys", [*([hint("enter", "Open")] if self._fams.rows else []), hint("q", "Quit")])

    def on_mount(self) -> None:
        self._list.show(self._fams, 0)

    async def press(self, key: str) -> bool:
        if key == "enter" and self._list.row:
            return self.close(self._list.row.item)
        return self.close() if key in ("q", "escape") else scroll(self._list, key)
