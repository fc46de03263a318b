"""Getting the operator's attention from another window: the bell, and the terminal's title."""

from typing import Any

from textual.app import App

from famstore.oversight.findings.finding import QUESTION, URGENT, Finding
from famstore.oversight.findings.items import id_of
from famstore.oversight.snapshot.state import SecondRoot, Snapshot
from famstore.text import one_line
from famtui.console.widgets.internals import to_terminal

SAVE_TITLE, RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


class Attention:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._pressing: set[tuple[str, str]] | None = None
        self._surveyed = False
        self._title = ""

    def update(self, snapshot: Snapshot, findings: list[Finding]) -> None:
        """What is there when the console opens is no news, and doesn't ring."""
        urgent = [finding for finding in findings if finding.severity in (QUESTION, URGENT)]
        pressing = {(finding.key, id_of(target)) for finding in urgent for target in finding.targets}
        # A second root is first seen by the survey, which ends after the console has opened.
        late = set() if self._surveyed else {f.key for f in urgent if isinstance(f.targets[0], SecondRoot)}
        news = pressing - self._pressing if self._pressing is not None else set()
        if snapshot.settings.console.bell and any(key not in late for key, _ in news):
            self._app.bell()
        self._pressing, self._surveyed = pressing, snapshot.survey.done
        title = f"({len(urgent)}) " * bool(urgent) + f"famtui {one_line(snapshot.name, 40)}"
        if title != self._title:
            self._title = title
            to_terminal(self._app, f"\x1b]2;{title}\x1b\\")
