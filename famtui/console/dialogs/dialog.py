"""The base of every dialog, and the two plain ones: text to read, and a preview to confirm."""

from collections.abc import Iterable, Sequence
from typing import Any

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from famstore.oversight.actions.outcomes import Preview
from famstore.text import headline, one_line
from famtui.console.content import GAP, Block, Detail, Part, fact, line, text_parts
from famtui.console.tones import BAD, DIM, KEY, STRONG, WARN
from famtui.console.widgets.bar import Bar, hint
from famtui.console.widgets.document import Document
from famtui.console.widgets.scrolling import scroll
from famtui.console.widgets.toned import drawable

EDIT, OTHER = "edit", "other"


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
        box.border_title = Content(drawable(one_line(self.heading)))
        yield box

    def close(self, answer: Any = None) -> bool:
        self.answer, self.closed = answer, True
        return True

    def paste(self, text: str) -> bool:
        """Whether it was taken here."""
        return False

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
    """Answers True on Enter, or EDIT or OTHER. Options are ticked with their numbers, or with Tab and space."""

    def __init__(self, preview: Preview) -> None:
        self._preview = preview
        self._cursor = 0
        self.picked = set(preview.picked)
        hints = [
            ("enter", preview.verb),
            *([("a", preview.other[0])] if preview.other else []),
            ("escape", "Cancel"),
        ]
        hints += [("e", "Edit message")] if preview.reworded else []
        hints += [("space", "Pick"), ("tab", "Next")] if preview.options else []
        super().__init__(preview.title, self._parts(), hints)

    def _parts(self) -> list[Part]:
        preview = self._preview
        parts: list[Part] = [(_hanging(text),) for text in preview.lines]
        if preview.subject:
            size = f"It is {len(preview.subject):,} characters long. Scroll to read all of it."
            is_long = len(preview.subject) > 600 or preview.subject.count("\n") > 8
            lead: list[Part] = [(line((f"! {size}", WARN)), GAP)] if is_long else []
            parts = [*lead, *text_parts(preview.subject, STRONG), (GAP,), *parts]
        if preview.refusal:
            parts = [*text_parts(f"! {preview.refusal}", BAD), (GAP,), *parts]
        if preview.message:
            parts.append((fact("Message", (headline(preview.message), STRONG)),))
        if preview.warnings:
            warnings: list[Part] = [(Block(((each, WARN),), ("! ", WARN)),) for each in preview.warnings]
            is_long = len(preview.lines) > 10  # they must not be off the screen
            parts = [*warnings, (GAP,), *parts] if is_long else [*parts, (GAP,), *warnings]
        if preview.options:
            parts.append((GAP, line("Decisions to commit as files of their own, under doc/decisions/:")))
        for index, option in enumerate(preview.options):
            box = f"{'>' if index == self._cursor else ' '} [{'x' if index in self.picked else ' '}] {index + 1} "
            parts.append((Block((option,), (box, KEY)),))
        return [*parts, *([(GAP,), *text_parts(preview.document, DIM)] if preview.document else [])]

    async def press(self, key: str) -> bool:
        number = len(self._preview.options)
        if key == "e" and self._preview.reworded:
            return self.close(EDIT)
        if key == "a" and self._preview.other:
            return self.close(OTHER)
        if number and key in ("tab", "shift+tab"):
            self._cursor = (self._cursor + (1 if key == "tab" else -1)) % number
        elif number and (key == "space" or key in map(str, range(1, number + 1))):
            self._cursor = self._cursor if key == "space" else int(key) - 1
            self.picked ^= {self._cursor}
        else:
            return self.close(True) if key == "enter" else await super().press(key)
        self._document.show(Detail(self._preview.title, self._parts()))
        return True


def _hanging(text: str) -> Block:
    """An indented line keeps its indent where it wraps."""
    indent = len(text) - len(rest := text.lstrip(" "))
    return fact("", rest, width=indent) if indent else line(text)
