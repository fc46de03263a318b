"""What a long command is doing, on standard error."""

import time

from rich.console import Console
from rich.text import Text

from famstore.text import one_line, span


class Progress:
    """Each new step is printed. At a terminal, a last line has the time and the cost so far."""

    def __init__(self) -> None:
        self._console, self._began, self._doing = Console(stderr=True, highlight=False), time.monotonic(), ""
        self._status = self._console.status("")

    def __enter__(self) -> "Progress":
        self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def show(self, doing: str, cost: str = "") -> None:
        so_far = ", ".join(filter(None, [span(time.monotonic() - self._began), cost]))
        self._status.update(Text(f"{so_far} so far. Ctrl+C stops it."))
        if doing != self._doing:
            self._doing = doing
            self._console.print(
                Text(f"{so_far}  {one_line(doing, 200)}", "dim"), no_wrap=True, overflow="ellipsis"
            )
