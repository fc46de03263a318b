"""The one way to run another program: no shell, a timeout, and none of the parent's identity."""

import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from famstore.errors import Refused
from famstore.programs import AGENT_MARKERS, CONVERSATION_IDS, LOOP_RUN
from famstore.text import sanitise, uncoloured

# Inside a git hook these would point a child's git at the parent's repo and index.
_GIT_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_IDENTITY = ("COLLAB_ACTOR", "COLLAB_ROOT", "CLAUDE_PROJECT_DIR", LOOP_RUN, *AGENT_MARKERS, *CONVERSATION_IDS)
_NOT_INHERITED = frozenset((*_IDENTITY, *_GIT_LOCATION))


class Finished(Struct, frozen=True):
    code: int
    out: str
    err: str

    @property
    def reason(self) -> str:
        """What the program said about its failure."""
        return (self.err.strip() or self.out.strip() or f"It exited with status {self.code}.")[-2000:]


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED} | dict(extra or {})


def signal_group(pid: int, number: int = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def run(
    command: Sequence[str],
    cwd: Path,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    feed: str | None = "",
) -> Finished:
    """Run to the end. The child has no terminal, so it can't prompt over the console.

    With None to feed it, it has our stdin.
    """
    import subprocess

    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=child_environment(env),
            stdin=None if feed is None else pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
    except OSError as error:
        raise Refused(f"Can't run {command[0]} in {cwd}: {error.strerror}.") from error
    with child:
        try:
            out, err = child.communicate(None if feed is None else os.fsencode(feed), timeout)
        except BaseException as error:
            signal_group(child.pid, signal.SIGTERM)  # lets git remove its lock files
            with suppress(subprocess.TimeoutExpired):
                child.wait(2)
            signal_group(child.pid)
            if isinstance(error, subprocess.TimeoutExpired):
                words = [word for word in command if word != "-c" and "=" not in word]
                raise Refused(f"{' '.join(words[:2])} did not finish within {timeout:g} s.") from None
            raise
    return Finished(child.returncode, os.fsdecode(out), os.fsdecode(err))


def run_at_terminal(command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Finished:
    """For a child that may ask a person something. What it prints is shown and kept, and only Ctrl+C ends it."""
    import subprocess
    import tempfile

    said = b""
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, cwd=cwd, env=child_environment(env), stdout=output, stderr=output)
        with child:
            is_over = False
            while not is_over:
                with suppress(subprocess.TimeoutExpired):
                    is_over = child.wait(0.05) is not None
                said += (new := os.pread(output.fileno(), 2**20, len(said)))
                os.write(2, sanitise(uncoloured(os.fsdecode(new))).encode())
    return Finished(child.returncode, "", os.fsdecode(said))


def hand_over(command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Finished:
    """For a child that a person uses: it has the terminal, and they end it."""
    import subprocess

    try:
        child = subprocess.Popen(command, cwd=cwd, env=child_environment({"PWD": str(cwd), **env}))
    except OSError as error:
        raise Refused(f"Can't run {command[0]} in {cwd}: {error.strerror}.") from error
    while True:
        with suppress(KeyboardInterrupt):  # that was for the child
            return Finished(child.wait(), "", "")
