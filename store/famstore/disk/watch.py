"""A hint that some folders changed.

Events get lost (a brand-new folder, a full queue, a replaced root) and the watcher can die, so nothing
relies on them: whoever waits for a hint also looks for itself, every `RECONCILE` seconds or so.
"""

import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from famstore.disk import files

T = TypeVar("T")

RECONCILE = 1.0
_RECHECK = 5.0


class Watcher:
    """Calls `hint` from its own thread. `folders` is asked again whenever the set may have changed."""

    def __init__(
        self, folders: Callable[[], Iterable[Path]], hint: Callable[[], None], step: int = 15
    ) -> None:
        """A hint takes one to two `step`s, in milliseconds. Each step costs an idle process a wake-up."""
        self._step = step
        self._folders = folders
        self._hint = hint
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)

    def __enter__(self) -> "Watcher":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _present(self) -> dict[str, int]:
        return {str(path): found.st_ino for path in self._folders() if (found := files.status(path))}

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch(self._present())
            except Exception:  # a name that is not UTF-8, a vanished folder, no inotify instances left
                self._hint()
                self._stop.wait(RECONCILE / 4)

    def _watch(self, folders: dict[str, int]) -> None:
        from watchfiles import Change, watch

        if not folders:
            self._stop.wait(RECONCILE)
            return
        batches = watch(
            *folders,
            watch_filter=None,  # the default hides any path with .git or .venv in it
            recursive=False,  # a recursive watch walks all of history
            debounce=50,
            step=self._step,
            stop_event=self._stop,
            rust_timeout=int(RECONCILE * 1000),
            yield_on_timeout=True,
            raise_interrupt=False,
        )
        checked, asked = 0.0, None
        for changes in batches:
            if changes or not checked:  # the first hint covers what happened before the watch was armed
                self._hint()
            new_folder = any(
                how != Change.modified and not path.endswith((".json", ".jsonl")) for how, path in changes
            )
            before, asked = asked, list(self._folders())
            if (
                new_folder
                or asked != before
                or time.monotonic() - checked > (RECONCILE if changes else _RECHECK)
            ):
                checked = time.monotonic()
                if self._present() != folders:
                    return


def wait_for(look: Callable[[], T | None], folders: Iterable[Path], timeout: float) -> T | None:
    """The first thing that `look` finds: at once, or when the folders change, or None in the end."""
    deadline = time.monotonic() + timeout
    if (found := look()) is not None or timeout <= 0:
        return found
    changed, watched = threading.Event(), list(folders)
    with Watcher(lambda: watched, changed.set):
        while found is None and (left := deadline - time.monotonic()) > 0:
            changed.wait(min(left, RECONCILE))
            changed.clear()
            found = look()
    return found
