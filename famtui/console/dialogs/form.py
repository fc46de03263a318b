"""Writing something: a few one-line fields above a text, with names completed as they are typed."""

import re
from collections.abc import Iterable, Mapping, Sequence

import click
from textual.app import SuspendNotSupported
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import TextArea

from famstore.text import one_line, sanitise
from famtui.console.content import TICKED, UNTICKED, Detail, line
from famtui.console.dialogs.dialog import Dialog
from famtui.console.tones import BAD, DIM, KEY
from famtui.console.widgets.bar import Bar, Piece
from famtui.console.widgets.document import Document
from famtui.console.widgets.field import Field
from famtui.console.widgets.internals import run_binding

TEXT = "Text"
NAMING = ("To", "For", "With", "Agents")
"""The fields that hold names."""


class Form(Dialog):
    """Answers True on Enter in the text, or anywhere if there is none.

    `values` is kept up to date however it closes.
    """

    def __init__(
        self,
        title: str,
        verb: str,
        values: dict[str, str],
        names: Sequence[str],
        note: str = "",
        error: str = "",
        hints: Mapping[str, str] | None = None,
    ) -> None:
        editing = [("ctrl+e", "Editor"), ("ctrl+n", "New line")] if TEXT in values else []
        self._ticks, self._hints = (
            {label for label in values if values[label] in (TICKED, UNTICKED)} - {TEXT},
            hints or {},
        )
        editing += [("space", "Tick")] * bool(self._ticks)
        super().__init__(title, [("enter", verb), ("tab", "Next"), *editing, ("escape", "Cancel")])
        self.values = values
        self._names = names
        self._fields = {
            label: Field(label, "", value=value) for label, value in values.items() if label != TEXT
        }
        self._text = TextArea(sanitise(values.get(TEXT, "")), id="writing", highlight_cursor_line=False)
        self._text.cursor_blink = False
        self._inputs: list[Field | TextArea] = [
            *self._fields.values(),
            *([self._text] if TEXT in values else []),
        ]
        self._choices = Bar("choices")
        self._note = Document(
            "note", detail=Detail(parts=[(line((f"! {error}", BAD) if error else (note, DIM)),)])
        )
        self._note.can_focus, self._note.display = False, bool(note or error)

    def body(self) -> Iterable[Widget]:
        yield self._note
        for label, field in self._fields.items():
            hint = (
                [Bar(f"{label}-hint", [Piece([(self._hints[label], DIM)])]).add_class("hint")]
                if label in self._hints
                else []
            )
            yield Horizontal(Bar(f"{label}-label", [Piece([(label, DIM)])]), field, *hint, classes="row")
        yield from (*self._inputs[len(self._fields) :], self._choices)

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)
        needed = (
            f
            for label, f in self._fields.items()
            if not f.value and label not in ("For", "After", "Priority")
        )
        self.set_focus(self._inputs[0] if self._ticks else next(needed, self._inputs[-1]))
        self._offer()

    def _typed_name(self) -> str | None:
        """The start of a name just before the cursor."""
        if isinstance(field := self.focused, Field):
            return (
                re.split(r"[,\s]", field.value[: field.cursor_position])[-1] if field.id in NAMING else None
            )
        row, column = self._text.cursor_location
        match = re.search(r"(?<!\w)@[\w-]*$", self._text.document[row][:column])
        return match[0] if match else None

    def _completions(self) -> list[str]:
        typed = self._typed_name()
        if typed is None:
            return []
        names = (name for name in self._names if self.focused is not self._text or not name.startswith("@"))
        spelt = (f"@{name.removeprefix('@')}" if typed.startswith("@") else name for name in names)
        return [name for name in spelt if name.startswith(typed) and name != typed]

    def _offer(self) -> None:
        self.values.update({label: field.value for label, field in self._fields.items()})
        if TEXT in self.values:
            self.values[TEXT] = self._text.text
        first, *rest = self._completions() or [""]
        self._choices.show([Piece([(first, KEY), ("  " + "  ".join(rest), DIM)])])

    def _type(self, text: str) -> None:
        if isinstance(self.focused, Field):
            self.focused.insert_text_at_cursor(text)
        else:
            self._text.move_cursor(self._text.replace(text, *self._text.selection).end_location)

    def _step(self, step: int) -> None:
        index = next((i for i, widget in enumerate(self._inputs) if widget is self.focused), 0)
        self.set_focus(self._inputs[(index + step) % len(self._inputs)])

    def paste(self, text: str) -> bool:
        self._type(
            sanitise(text.replace("\r\n", "\n").replace("\r", "\n"))
            if self.focused is self._text
            else one_line(text)
        )
        self._offer()
        return True

    def _edit(self) -> None:
        edited, failure = None, ""
        try:
            with self.app.suspend():
                # An error that left this block would leave the console suspended.
                try:
                    edited = click.edit(self._text.text, extension=".md")
                except (click.ClickException, UnicodeError) as error:
                    failure = f"Your text is unchanged. {error}"
        except SuspendNotSupported:
            failure = "This terminal can't be handed to an editor"
        if edited is not None:
            self._text.load_text(sanitise(edited.rstrip("\n")))
            self._text.move_cursor(self._text.document.end)
        if failure:
            self._note.show(Detail(parts=[(line((f"! {failure}.", BAD)),)]))
            self._note.display = True
        self.set_focus(self._text)

    async def press(self, key: str) -> bool:
        typed, completions = self._typed_name(), self._completions()
        if key == "escape" or (
            key == "enter" and (self.focused is self._inputs[-1] or TEXT not in self.values)
        ):
            self.close(key == "enter")
        elif key == "tab" and typed and completions:
            self._type(completions[0].removeprefix(typed))
        elif key in ("tab", "enter", "shift+tab"):
            self._step(-1 if key == "shift+tab" else 1)
        elif key == "ctrl+e" and TEXT in self.values:
            self._edit()
        elif isinstance(field := self.focused, Field) and field.id in self._ticks:
            field.value = (UNTICKED if field.value == TICKED else TICKED) if key == "space" else field.value
        elif isinstance(self.focused, Field):
            await self.focused.press(key)
        elif len(key) == 1 or key in ("space", "ctrl+n", "shift+enter"):
            self._type(key if len(key) == 1 else " " if key == "space" else "\n")
        else:
            await run_binding(self._text, key)
        self._offer()
        return True
