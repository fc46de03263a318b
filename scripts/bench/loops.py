"""What the loop adds: the time to start a program, and the cost of following many."""

import json
import os
import random
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from bench import stores
from bench.measuring import FAMTUI, Screen, cpu_seconds, peak_memory, run, within
from famstore import mail
from famstore.fam import roots
from famstore.fam.handles import Fam, stand_in_operator
from famstore.runs import events, record

_SECONDS = 20
_SAID = {"type": "assistant", "message": {"content": [{"type": "text", "text": "word " * 200}]}}
_DONE = {"type": "result", "is_error": False}
_STAMPING = f"""#!/bin/sh
[ "$1" = --version ] || echo > "$0.started"
echo '{json.dumps(_SAID)}'; echo '{json.dumps(_DONE)}'
"""
_STREAMING = f"""#!{sys.executable} -IS
import sys, time
while sys.argv[1] != "--version":
    print({json.dumps(_SAID)!r}, flush=True)
    time.sleep(0.1)
"""


@contextmanager
def night(folder: Path, program: str) -> Iterator[tuple[Fam, Screen]]:
    """30 agents' loops in one process. Their program is a script that prints Claude Code's events."""
    (repo := folder / "repo").mkdir(parents=True)
    run("git", "init", cwd=repo)
    run(
        "git",
        "-c",
        "user.name=b",
        "-c",
        "user.email=b@b",
        "commit",
        "--allow-empty",
        "-m",
        str(folder),
        cwd=repo,
    )
    run(
        FAMTUI,
        "init",
        "--worktrees",
        "--agents",
        ",".join(f"{name}:claude" for name in stores.AGENTS),
        cwd=repo,
    )
    (folder / "claude").write_text(program)
    (folder / "claude").chmod(0o755)
    fam = roots.open_fam(cwd=repo)
    with (
        mock.patch.dict(os.environ, PATH=f"{folder}:{os.environ['PATH']}"),
        Screen(FAMTUI, "--root", str(fam.root), "loop", "--all", "--max-wakes", "100") as loop,
    ):
        try:
            loop.until("Ctrl+C")
            loop.rest(1)
            yield fam, loop
        finally:
            loop.child.terminate()
            loop.child.wait()


def starting(small: Fam, larges: dict[str, Fam]) -> None:
    folder, dice, times = small.root.with_name("starting"), random.Random(1), []
    with night(folder, _STAMPING) as (fam, loop):
        os.mkfifo(started := folder / "claude.started")
        for _ in range(41):
            loop.rest(0.2 + dice.random() / 5)
            start = time.perf_counter()
            mail.send(stand_in_operator(fam), dice.choice(stores.AGENTS), {"text": "Go"})
            started.read_bytes()
            times.append((time.perf_counter() - start) * 1000)
            loop.until("is done")
    within("Send to the start of the agent's program, 30 loops", statistics.median(times), 100)


def following(small: Fam, larges: dict[str, Fam]) -> None:
    with night(small.root.with_name("following"), _STREAMING) as (fam, loop):
        mail.send(stand_in_operator(fam), "@all", {"text": "Go"})
        loop.rest(5)
        before = cpu_seconds(loop.child.pid)
        loop.rest(_SECONDS)
        used, memory = cpu_seconds(loop.child.pid) - before, peak_memory(loop.child.pid)
        for name in stores.AGENTS:
            assert (
                len(list(events.read(record.events_path(fam, record.Book(fam).latest(1, name)[0]))))
                > 10 * _SECONDS
            )
    within("Following 30 streams of 10 events a second", used / _SECONDS * 100, 10, "% of a core")
    within("The same, peak memory", memory, 80, "MB")
