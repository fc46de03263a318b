"""A long child process: a timeout, bounded output, and nothing of it left when it ends.

Its input and output are files, not pipes, so it runs on unharmed if its parent is killed.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from famstore.disk import files
from famstore.disk.following import following
from famstore.disk.process import child_environment

OUTPUT_LIMIT = 256 * 1024
_FLOOD = 2**23  # what a child writes during a trim is lost, so while it runs only a flood is trimmed
_HEAD = 16 * 1024
_TICK = 0.25
_LONGEST_TICK = 5.0  # a longer gap was a suspended machine, and is not the run's time


class Ended(Struct, frozen=True):
    code: int
    output: str
    timed_out: bool = False
    stopped: bool = False
    """The caller ended it."""
    started: bool = True

    @property
    def how(self) -> str:
        return (
            "timed out"
            if self.timed_out
            else "was ended"
            if self.stopped
            else f"exited with status {self.code}"
        )


class Timer:
    """Counts down only while this process runs."""

    def __init__(self, seconds: float) -> None:
        self._left = seconds
        self._last = time.monotonic()

    def left(self) -> float:
        now = time.monotonic()
        self._left, self._last = self._left - min(now - self._last, _LONGEST_TICK), now
        return self._left


def _trim(fd: int, limit: int = OUTPUT_LIMIT) -> None:
    """Keep the start and the end. The child appends, so it goes on from the new end."""
    size = os.fstat(fd).st_size
    if size > limit:
        tail = os.pread(fd, OUTPUT_LIMIT // 2, size - OUTPUT_LIMIT // 2)
        os.ftruncate(fd, _HEAD)
        files.write_all(fd, b"\n[... output cut ...]\n" + tail)


def supervise(
    command: Sequence[str],
    cwd: Path,
    log: Path,
    *,
    timeout: float,
    feed: bytes = b"",
    env: Mapping[str, str] | None = None,
    inherit: Sequence[int] = (),
    mark: Path | None = None,
    follow: Callable[[bytes], None] | None = None,
    carry_on: Callable[[int], bool] = lambda pid: True,
) -> Ended:
    """Run to the end, appending to `log`. `carry_on` is called several times a second, and may stop it.

    With `follow`, that gets each line of the standard output, and `log` only the errors. `mark` is the file by
    which `leftovers` knows the run's processes.
    """
    from famstore.disk import leftovers  # psutil is slow to import, and most processes start nothing

    mark = mark or log.with_suffix(".mark")
    with files.explained("write", log), ExitStack() as opened:
        opened.callback(os.close, fd := files.open_creating(log, os.O_RDWR | os.O_APPEND))
        opened.callback(os.close, marked := files.open_creating(mark, os.O_RDONLY))
        stdin = opened.enter_context(tempfile.TemporaryFile())
        stdin.write(feed)
        stdin.seek(0)
        stdout = opened.enter_context(tempfile.TemporaryFile(dir=log.parent)).fileno() if follow else fd
        if follow:
            opened.enter_context(following(stdout, follow))
        own = {"PWD": str(cwd), "OLDPWD": str(cwd), leftovers.variable(mark): "1"}
        try:
            child = subprocess.Popen(
                command,
                cwd=cwd,
                env=child_environment({**own, **(env or {})}),
                stdin=stdin,
                stdout=stdout,
                stderr=fd,
                pass_fds=(*inherit, marked),
                start_new_session=True,
            )
        except OSError as error:
            reason = f"Can't run {command[0]} in {cwd}: {error.strerror}."
            files.write_all(fd, os.fsencode(reason + "\n"))
            return Ended(127, reason, started=False)  # as a shell would say it
        timer, pause, timed_out, stopped = Timer(timeout), 0.002, False, False
        try:
            while child.poll() is None:
                timed_out, stopped = timer.left() < 0, not carry_on(child.pid)
                if timed_out or stopped:
                    break
                _trim(fd, _FLOOD)
                time.sleep(pause := min(pause * 1.2, _TICK))  # a short run's end is seen at once
        finally:
            leftovers.end(mark, child.pid)
            child.wait()
        _trim(fd)
        text = os.pread(fd, OUTPUT_LIMIT, 0).decode(errors="replace")
        return Ended(child.returncode, text, timed_out, stopped)
