"""Stopping an action at one of its system calls: by a kill, or by a full disk."""

import errno
import itertools
import os
import stat
import traceback
from unittest.mock import patch

from famstore.errors import Refused

KILLED, DONE, REFUSED, NEVER_STOPPED, BROKE = 70, 71, 72, 73, 74
CHANGING = ("rename", "write", "fsync", "unlink", "mkdir", "rmdir", "utime")


def stopped_at(step, how, action):
    """Run `action`, and stop it at its nth changing call. Gives what became of it. Only a kill needs a child."""
    if how != "kill":
        return _attempt(step, how, action)
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    code = BROKE
    try:
        code = _attempt(step, how, action)
    finally:
        os._exit(code)


def _attempt(step, how, action):
    calls = itertools.count(1)

    def stopping(name, real):
        def call(*args, **options):
            if (name == "write" and stat.S_ISFIFO(os.fstat(args[0]).st_mode)) or next(calls) != step:
                return real(*args, **options)
            if name == "write":
                real(args[0], args[1][: len(args[1]) // 2])
            if how == "kill":
                os._exit(KILLED)
            raise OSError(errno.ENOSPC, "No space left on device")

        return call

    try:
        with patch.multiple(os, **{name: stopping(name, getattr(os, name)) for name in CHANGING}):
            action()
    except Refused:
        return REFUSED
    except Exception:
        traceback.print_exc()
        return BROKE
    return DONE if next(calls) > step else NEVER_STOPPED
