"""One line of input whose keys take effect in the order they were typed, however fast."""

from collections.abc import Callable

from textual.widgets import Input

from famstore.text import sanitise
from famtui.console.widgets.internals import run_binding


class Field(Input):
    def __init__(
        self, id: str, prompt: str, changed: Callable[[str], None] | None = None, value: str = ""
    ) -> None:
        super().__init__(value, placeholder=prompt, id=id, select_on_focus=False)
        self.cursor_blink = False
        self._changed = changed
        self._reported = value

    def validate_value(self, value: str) -> str:
        return sanitise(value)

    async def press(self, key: str) -> bool:
        if len(key) == 1 or key == "space":
            self.replace(" " if key == "space" else key, *self.selection)
        elif not await run_binding(self, key):
            return False
        self.on_input_changed()
        return True

    def on_input_changed(self) -> None:
        if self._changed and self.value != self._reported:
            self._reported = self.value
            self._changed(self.value)
