"""The real `famtui` executable, on pipes or on a pty. Waits are for conditions, never for a set time."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte

EXECUTABLE = str(Path(sys.executable).with_name("famtui"))
PATIENCE = 60  # seconds; only a failing test waits this long


def pause(began):
    """How long to leave between two looks. A long wait can spare the processor for what it waits for."""
    return min(0.01 + (time.monotonic() - began) / 20, 0.25)


def _command(args):
    return [EXECUTABLE, *map(str, args)]


def _environment(extra):
    return {**os.environ, **{name: str(value) for name, value in (extra or {}).items()}}


def famtui(*args, cwd=None, env=None, input=None):
    """Run to the end with pipes on all three streams. `env` adds to the test's clean environment."""
    return subprocess.run(
        _command(args),
        cwd=cwd,
        env=_environment(env),
        input=input or "",
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
    )


def _take_terminal():
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it, and passes that on


def _shown(cells, width):
    """The cell after a wide character holds no text."""
    return "".join(cells[column].data for column in range(width)).rstrip()


class Terminal:
    """famtui with a pty as its controlling terminal, and the screen that a person would see there."""

    def __init__(self, *args, cwd=None, env=None, size=(120, 36), patience=PATIENCE, stdin=None):
        self._patience = patience
        self.raw = b""
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self._lines = {}
        self._hung_up = False
        self._master, slave = os.openpty()
        self.resize(*size)
        try:
            self.process = subprocess.Popen(
                _command(args),
                cwd=cwd,
                env=_environment(env),
                stdin=stdin or slave,
                stdout=slave,
                stderr=slave,
                start_new_session=True,
                preexec_fn=_take_terminal,
            )
        finally:
            os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        os.close(self._master)
        self.process.wait()

    @property
    def text(self):
        """As `screen.display` has it, which measures every cell of every line each time."""
        screen = self.screen
        for row in screen.dirty & set(range(screen.lines)):
            self._lines[row] = _shown(screen.buffer[row], screen.columns)
        screen.dirty.clear()
        return "\n".join(self._lines[row] for row in range(screen.lines)).rstrip()

    def press(self, text):
        self.send(text.encode())

    def send(self, data):
        os.write(self._master, data)

    def resize(self, cols, rows):
        """The kernel tells the program, as it does when a window is dragged."""
        self.screen.resize(rows, cols)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, 0, 0))

    def wait_for(self, text):
        self._wait(lambda: text in self.text, repr(text))

    def wait_until(self, predicate):
        """`predicate` takes no arguments, and may look at the screen or at files."""
        self._wait(predicate, "the condition")

    def finish(self):
        """Read all that is left, and return the exit code."""
        self._wait(lambda: self.process.poll() is not None, "the exit")
        while self._read(0):
            pass
        return self.process.returncode

    def _wait(self, predicate, what):
        deadline = (began := time.monotonic()) + self._patience
        while True:
            ended = self._hung_up and self.process.poll() is not None
            if predicate():
                return
            assert not ended, f"famtui exited with {self.process.returncode} before {what}:\n{self.text}"
            assert time.monotonic() < deadline, f"Gave up waiting for {what}:\n{self.text}"
            self._read(0.005 if self._hung_up else max(0.05, pause(began)))

    def _read(self, timeout):
        if not select.select([] if self._hung_up else [self._master], [], [], timeout)[0]:
            return False
        try:
            data = os.read(self._master, 1 << 16)
        except OSError:  # Linux's way to say that the other end has closed
            data = b""
        self._hung_up = not data
        self.raw += data
        self._stream.feed(data)
        return bool(data)


def at_terminal(*args, size=(200, 36), **options):
    """Run to the end on a pty. Gives the exit code and the screen."""
    with Terminal(*args, size=size, **options) as terminal:
        return terminal.finish(), terminal.text
