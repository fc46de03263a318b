"""The base of every dialog, and the two plain ones: text to read, and a preview to confirm."""

from collections.abc import Iterable, Sequence
from typing import Any

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from famstore.oversight.outcomes import Preview
from famstore.text import one_line
from famtui.console.content import DIM, GAP, WARN, Detail, Part, line, text_parts
from famtui.console.keys import scroll
from famtui.console.widgets.bar import Bar, hint
from famtui.console.widgets.document import Document


class Dialog(ModalScreen[Any]):
    """Closes with an answer, or with None on Esc."""

    def __init__(self, title: str, hints: Sequence[tuple[str, str]], *, tall: bool = False) -> None:
        super().__init__(classes="tall" if tall else "")
        self.heading = title
        self.hints = hints
        self.answer: Any = None
        self.closed = False

    def body(self) -> Iterable[Widget]:
        return ()

    def compose(self) -> ComposeResult:
        keys = Bar("keys", [hint(key, label) for key, label in self.hints])
        box = Vertical(*self.body(), keys, id="box")
        box.border_title = Content(one_line(self.heading))
        yield box

    def close(self, answer: Any = None) -> bool:
        self.answer, self.closed = answer, True
        return True

    async def press(self, key: str) -> bool:
        """Whether the key was used here. Others go on to the focused widget."""
        return self.close() if key == "escape" else False


class Reader(Dialog):
    def __init__(
        self,
        title: str,
        parts: Sequence[Part],
        hints: Sequence[tuple[str, str]] = (("escape", "Close"),),
        *,
        closing_key: str = "",
    ) -> None:
        super().__init__(title, hints)
        self._document = Document("text", detail=Detail(title, parts))
        self._closing_keys = ("escape", "enter", "q", closing_key)

    def body(self) -> Iterable[Widget]:
        return [self._document]

    def on_mount(self) -> None:
        self._document.bordered = self.query_one("#box")

    async def press(self, key: str) -> bool:
        if key in self._closing_keys:
            return self.close()
        scroll(self._document, key)
        return True


class Confirm(Reader):
    """Answers True on Enter."""

    def __init__(self, preview: Preview) -> None:
        parts: list[Part] = [(line(text),) for text in preview.lines]
        if preview.warnings:
            parts += [(GAP,), *((line((f"! {warning}", WARN)),) for warning in preview.warnings)]
        if preview.document:
            parts += [(GAP,), *text_parts(preview.document, DIM)]
        hints = [
            ("enter", preview.verb),
            ("escape", "Cancel"),
            *([("j", "Read on")] if preview.document else []),
        ]
        super().__init__(preview.title, parts, hints)

    async def press(self, key: str) -> bool:
        return self.close(True) if key == "enter" else await super().press(key)
