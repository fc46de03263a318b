"""Runs a long job, with a timeout and bounded output, and leaves none of its processes behind.

Its input and output are files, so it runs on unharmed if its parent is killed. Only a conversation uses pipes.
"""

import math
import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from famstore.disk import files
from famstore.errors import Refused
from famstore.execution.executor import PIPE, TICK, start
from famstore.execution.job import CarryOn, Finished, Job, always
from famstore.execution.line_reader import LineReader

OUTPUT_LIMIT = 256 * 1024
_FLOOD = 2**23  # what a child writes during a trim is lost, so while it runs only a flood is trimmed
_READING_TICK = 0.1
_HEAD = 16 * 1024
_LONGEST_TICK = 5.0  # a longer gap was a suspended machine, and is not the run's time
_LEAVES_WITHIN = 2.0

Talk = Callable[[IO[bytes], IO[bytes], Callable[[bytes], None]], None]
"""Our side of a conversation. It gets a pipe to the child's input, one from its output, and a way to `on_line`."""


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


class _Conversation(threading.Thread):
    """A child that leaves in mid-conversation is no error here: its exit status tells of that."""

    def __init__(self, talk: Talk, to_child: IO[bytes], from_child: IO[bytes], lines: int) -> None:
        super().__init__(name="talk", daemon=True)
        self._talk, self._to_child, self._from_child, self._lines = talk, to_child, from_child, os.dup(lines)
        self.error: Exception | None = None
        self._over_at = math.inf

    def _pass_on(self, line: bytes) -> None:
        files.write_all(self._lines, line.rstrip(b"\n") + b"\n")

    def run(self) -> None:
        try:
            with suppress(BrokenPipeError), self._to_child:
                self._talk(self._to_child, self._from_child, self._pass_on)
            self._over_at = time.monotonic() + _LEAVES_WITHIN
            with self._from_child:
                while self._from_child.read(_HEAD):  # or its last words would block it
                    pass
        except Exception as error:
            self.error, self._over_at = error, 0
        finally:
            os.close(self._lines)

    def is_over(self) -> bool:
        return time.monotonic() > self._over_at


def supervise(
    job: Job,
    log: Path,
    *,
    mark: Path,
    inherit: Sequence[int] = (),
    on_line: Callable[[bytes], None] | None = None,
    talk: Talk | None = None,
    carry_on: CarryOn = always,
    mask: Callable[[bytes], bytes] | None = None,
) -> Finished:
    """Run the job to its end, appending its output to `log`. `mark` is the file by which `leftovers` knows it.

    With `on_line` or `talk` to take its standard output, `log` gets only its errors. `talk` runs in a thread of
    its own. When it returns, the child's input is closed, and it has a moment to leave. If it raises, the child is
    ended, and the error is raised here. With a `mask`, the child has no hold on `log`, and
    all of its output passes through that.
    """
    from famstore.execution import leftovers  # psutil is slow to import, and most processes start nothing

    job, ours = replace(job, env={**job.env, leftovers.variable(mark): "1"}), None
    with files.explained("write", log), ExitStack() as opened:
        opened.callback(os.close, fd := files.open_creating(log, os.O_RDWR | os.O_APPEND))
        opened.callback(os.close, marked := files.open_creating(mark, os.O_RDONLY))
        stdin = opened.enter_context(tempfile.TemporaryFile())
        stdin.write(job.feed or b"")
        stdin.seek(0)
        stdout = opened.enter_context(tempfile.TemporaryFile(dir=log.parent)).fileno() if on_line else fd
        stderr = opened.enter_context(tempfile.TemporaryFile(dir=log.parent)).fileno() if mask else fd
        clean = mask or (lambda line: line)
        readers = [LineReader(stdout, lambda line: on_line(clean(line)))] if on_line else []
        readers += [LineReader(stderr, lambda line: files.write_all(fd, clean(line) + b"\n"))] if mask else []
        stdout, tick = stdout if on_line else stderr, _READING_TICK if readers else TICK
        streams = {"stdin": PIPE if talk else stdin, "stdout": PIPE if talk else stdout, "stderr": stderr}
        try:
            child = start(job, **streams, pass_fds=(*inherit, marked), start_new_session=True)
        except Refused as refusal:
            files.write_all(fd, os.fsencode(f"{refusal}\n"))
            return Finished(127, str(refusal), started=False)  # as a shell would say it
        timer, pause, timed_out, stopped = Timer(job.timeout), 0.002, False, False
        try:
            if talk:
                assert child.stdin and child.stdout
                (ours := _Conversation(talk, child.stdin, child.stdout, stdout)).start()
            while child.poll() is None and not (ours and ours.is_over()):
                timed_out, stopped = timer.left() < 0, not carry_on(child.pid)
                if timed_out or stopped:
                    break
                _trim(fd, _FLOOD)
                if not sum(each.read() for each in readers):
                    time.sleep(pause := min(pause * 1.2, tick))  # a short run's end is seen at once
        finally:
            leftovers.end(mark, child.pid)
            child.wait()
        if ours:
            ours.join(_LONGEST_TICK)  # a process that got away may hold the pipe
        for each in readers:
            each.drain()
        _trim(fd)
        text = os.pread(fd, OUTPUT_LIMIT, 0).decode(errors="replace")
    if ours and ours.error and not (timed_out or stopped):
        raise ours.error
    return Finished(child.returncode, text, timed_out=timed_out, stopped=stopped)
