"""Starts child processes, with no shell and none of the parent's identity."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from famstore.errors import Interrupted, Refused
from famstore.execution.job import CarryOn, Finished, Job, always
from famstore.programs import AGENT_MARKERS, BROKERED, CONVERSATION_IDS, FORGE_TOKENS, LOOP_RUN, ONLY_READS
from famstore.text import sanitise, uncoloured

if TYPE_CHECKING:
    from subprocess import Popen  # slow to import, and most commands start nothing

PIPE, TICK = -1, 0.25
# Inside a git hook these would point a child's git at the parent's repo and index.
_GIT_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_IDENTITY = (
    "COLLAB_ACTOR",
    "COLLAB_ROOT",
    "CLAUDE_PROJECT_DIR",
    LOOP_RUN,
    BROKERED,
    ONLY_READS,
    *AGENT_MARKERS,
    *CONVERSATION_IDS,
)
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_TOKENS = [name for names in FORGE_TOKENS.values() for name in names]
_NOT_INHERITED = frozenset((*_IDENTITY, *_GIT_LOCATION, *_TOKENS))


def forge_tokens() -> dict[str, str]:
    """For a job that is the operator's own, and runs nothing of an agent's."""
    return {name: os.environ[name] for name in _TOKENS if name in os.environ}


def search_paths(*, anchored: bool) -> dict[str, str]:
    """`anchored` leaves out the empty and relative entries, which would find code in the child's own folder."""
    found = {name: os.environ[name].split(os.pathsep) for name in _SEARCH_PATHS if name in os.environ}
    return {
        name: os.pathsep.join(filter(os.path.isabs, entries) if anchored else entries)
        for name, entries in found.items()
    }


def start(job: Job, **streams: Any) -> "Popen[bytes]":
    """Every child begins here. `streams` are `Popen`'s arguments for its files and its session."""
    import subprocess

    inherited = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
    env = {**inherited, "PWD": str(job.cwd), "OLDPWD": str(job.cwd), **job.env} if job.inherits else job.env
    try:
        return subprocess.Popen(job.command, cwd=job.cwd, env=env, **streams)
    except OSError as error:
        raise Refused(f"Can't run {job.command[0]} in {job.cwd}: {error.strerror}.") from error


def signal_group(pid: int, number: int = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def wait(
    child: "Popen[bytes]", is_wanted: Callable[[], bool] = lambda: True, patience: float = math.inf
) -> bool:
    """Whether it has ended. Its end is seen at once."""
    deadline = time.monotonic() + patience
    (waiter := threading.Thread(target=child.wait, daemon=True)).start()
    while waiter.is_alive() and is_wanted() and time.monotonic() < deadline:
        waiter.join(TICK)
    return not waiter.is_alive()


def run(job: Job, carry_on: CarryOn = always) -> Finished:
    """Run a short job to its end, and keep its output. It has no terminal, so it can't prompt over the console.

    Raises `Refused` at its timeout. `carry_on` is heeded only for a job that is fed nothing.
    """
    from subprocess import TimeoutExpired

    job = replace(job, env={**search_paths(anchored=True), **job.env}) if job.inherits else job
    stdin, deadline = None if job.feed is None else PIPE, time.monotonic() + job.timeout
    with start(job, stdin=stdin, stdout=PIPE, stderr=PIPE, start_new_session=True) as child:
        try:
            while time.monotonic() < deadline:
                with suppress(TimeoutExpired):
                    out, err = child.communicate(job.feed, job.timeout if job.feed else TICK)
                    return Finished(child.returncode, os.fsdecode(out), os.fsdecode(err))
                if not carry_on(child.pid):
                    raise Interrupted
            words = [word for word in job.command if word != "-c" and "=" not in word]
            raise Refused(f"{' '.join(words[:2])} did not finish within {job.timeout:g} s.")
        except BaseException:
            signal_group(child.pid, signal.SIGTERM)  # lets git remove its lock files
            with suppress(TimeoutExpired):
                child.wait(2)
            signal_group(child.pid)
            raise


def run_at_terminal(job: Job) -> Finished:
    """Run a job that may ask a person something. What it prints is shown and kept, and only Ctrl+C ends it."""
    import tempfile

    said, is_over = b"", False
    with tempfile.TemporaryFile() as output, start(job, stdout=output, stderr=output) as child:
        while not is_over:
            time.sleep(0.05)
            is_over = child.poll() is not None
            said += (new := os.pread(output.fileno(), 2**20, len(said)))
            os.write(2, sanitise(uncoloured(os.fsdecode(new))).encode())
    return Finished(child.returncode, err=os.fsdecode(said))


def hand_over(job: Job) -> Finished:
    """Run a job that a person uses. It has the terminal, and they end it."""
    child = start(job)
    while True:
        with suppress(KeyboardInterrupt):  # that was for the child
            return Finished(child.wait())
