"""Runs the `famtui` commands that a confined run passes out, as that run's agent. The socket is the identity.

Nothing of the caller's environment is used, and no path that it names is opened.
"""

import os
import signal
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from famstore.execution import Job, executor
from famstore.permissions.autonomy import FAMTUI
from famstore.programs import BROKERED
from famstore.sandbox.inside import API, CALLERS_FOLDER, LENT_FILE, needs_no_fam

_ALSO = ("serve", "hook", "check", "train", "run", "permission", "worker", "-h", "--version")


def _is_allowed(words: list[str]) -> bool:
    """The operator's commands among these are refused by the terminal gate."""
    return bool(words) and words[0] in (*FAMTUI, *_ALSO) and not needs_no_fam(words)


class Broker:
    def __init__(self, top: Path, identity: Mapping[str, str], masks: int) -> None:
        self._top, self._identity, self._masks = top, identity, masks

    def __call__(self, given: list[str], fds: list[int], is_awaited: Callable[[], bool]) -> int:
        folder, *words = given
        if words != [API] and not _is_allowed(words):
            os.write(fds[2], b"famtui: That is the operator's to run, and this is an agent's sandbox.\n")
            return 1
        module = ["famstore.api_server"] if words == [API] else ["famtui", *words]
        env = {**self._identity, BROKERED: str(self._masks), CALLERS_FOLDER: folder}
        env |= {"CLAUDE_PROJECT_DIR": str(self._top), LENT_FILE: "".join(map(str, fds[3:4]))}
        env |= executor.search_paths(anchored=True)
        job = Job([sys.executable, "-P", "-m", *module], self._top, env=env)
        streams = dict(zip(("stdin", "stdout", "stderr"), fds, strict=False))
        with executor.start(
            job, **streams, pass_fds=[self._masks, *fds[3:4]], start_new_session=True
        ) as child:
            if not executor.wait(child, is_awaited):
                executor.signal_group(child.pid, signal.SIGTERM)
                if not executor.wait(child, patience=8):
                    executor.signal_group(child.pid)
        return child.returncode
