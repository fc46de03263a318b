"""A long child process: its own process group, a timeout that ends all of it, and bounded output.

Its input and output are files, not pipes, so it runs on unharmed if its parent is killed.
"""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from famstore.disk import files
from famstore.disk.process import child_environment, signal_group

OUTPUT_LIMIT = 256 * 1024
_HEAD = 16 * 1024
_TICK, _GRACE = 0.25, 3.0


class Ended(Struct, frozen=True):
    code: int
    output: str
    timed_out: bool = False
    stopped: bool = False
    """The caller ended it."""


def _trim(fd: int) -> None:
    """Keep the start and the end. The child appends, so it goes on from the new end."""
    size = os.fstat(fd).st_size
    if size > OUTPUT_LIMIT:
        tail = os.pread(fd, OUTPUT_LIMIT // 2, size - OUTPUT_LIMIT // 2)
        os.ftruncate(fd, _HEAD)
        files.write_all(fd, b"\n[... output cut ...]\n" + tail)


def _end(child: "subprocess.Popen[bytes]") -> None:
    """The whole group gets the grace: a shell dies at once, while the program under it is still tidying up."""
    signal_group(child.pid, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE
    with suppress(ProcessLookupError, PermissionError):
        while time.monotonic() < deadline:
            child.poll()
            os.killpg(child.pid, 0)
            time.sleep(0.02)
    signal_group(child.pid)
    child.wait()


def supervise(
    command: Sequence[str],
    cwd: Path,
    log: Path,
    *,
    timeout: float,
    feed: bytes = b"",
    env: Mapping[str, str] | None = None,
    inherit: Sequence[int] = (),
    carry_on: Callable[[int], bool] = lambda pid: True,
) -> Ended:
    """Run to the end, appending to `log`. `carry_on` is called several times a second, and may stop it."""
    with files.explained("write", log), tempfile.TemporaryFile() as stdin:
        stdin.write(feed)
        stdin.seek(0)
        with open(files.open_creating(log, os.O_RDWR | os.O_APPEND), "r+b", buffering=0) as output:
            fd, timed_out, stopped = output.fileno(), False, False
            try:
                child = subprocess.Popen(
                    command,
                    cwd=cwd,
                    env=child_environment({"PWD": str(cwd), "OLDPWD": str(cwd), **(env or {})}),
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                    pass_fds=inherit,
                    start_new_session=True,
                )
            except OSError as error:
                reason = f"Can't run {command[0]} in {cwd}: {error.strerror}."
                output.write(os.fsencode(reason + "\n"))
                return Ended(127, reason)  # as a shell would say it
            deadline = time.monotonic() + timeout
            try:
                while child.poll() is None:
                    timed_out, stopped = time.monotonic() > deadline, not carry_on(child.pid)
                    if timed_out or stopped:
                        break
                    _trim(fd)
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_TICK)
            finally:
                if timed_out or stopped or child.poll() is None:
                    _end(child)
            _trim(fd)
            text = os.pread(fd, OUTPUT_LIMIT, 0).decode(errors="replace")
            return Ended(child.returncode, text, timed_out, stopped)
