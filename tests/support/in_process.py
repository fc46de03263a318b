"""The command line in the test's own process, where the test is of what a command does to the fam.

It saves starting Python. What the executable itself does is tested with `support.terminal`.
"""

import json
import os
import signal
from contextlib import ExitStack, chdir, redirect_stdout
from tempfile import TemporaryFile

import pytest

from famtui.cli.root import famtui


def _take_stdin(held, operator):
    """The gate looks for a terminal there."""
    ends = os.openpty() if operator else os.pipe()
    before = os.dup(0)
    for fd in (*ends, before):
        held.callback(os.close, fd)
    held.callback(os.dup2, before, 0)
    os.dup2(ends[operator], 0)


def document(*args, cwd=".", env=None, code=0, operator=False):
    """What a command prints with `--json`. It must not read its input."""
    with ExitStack() as held, TemporaryFile("w+", encoding="utf-8") as printed:
        _take_stdin(held, operator)
        for number in (signal.SIGTERM, signal.SIGHUP):
            held.callback(signal.signal, number, signal.getsignal(number))
        changed = held.enter_context(pytest.MonkeyPatch.context())
        for name, value in (env or {}).items():
            changed.setenv(name, str(value))
        with chdir(cwd), redirect_stdout(printed):
            try:
                famtui([*map(str, args), "--json"], prog_name="famtui")
            except SystemExit as end:
                printed.seek(0)
                assert end.code == code, (args, printed.read())
        return json.load(printed)
