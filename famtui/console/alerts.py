"""Getting the operator's attention from another window: the bell, and the terminal's title."""

from typing import Any

from textual.app import App

from famstore.oversight.finding import QUESTION, URGENT, Finding, id_of
from famstore.text import one_line

SAVE_TITLE, RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


def to_terminal(app: App[Any], sequence: str) -> None:
    if app._driver and not app.is_headless:
        app._driver.write(sequence)


class Alerts:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._pressing: set[tuple[str, str]] | None = None
        self._title = ""

    def update(self, name: str, findings: list[Finding], bell: bool) -> None:
        """What is there when the console opens is no news, and doesn't ring."""
        urgent = [finding for finding in findings if finding.severity in (QUESTION, URGENT)]
        pressing = {(finding.key, id_of(target)) for finding in urgent for target in finding.targets}
        if bell and self._pressing is not None and pressing - self._pressing:
            self._app.bell()
        self._pressing = pressing
        title = f"({len(urgent)}) " * bool(urgent) + f"famtui {one_line(name, 40)}"
        if title != self._title:
            self._title = title
            to_terminal(self._app, f"\x1b]2;{title}\x1b\\")
