"""Reaching a box over OpenSSH, with the user's own keys and known hosts, and keeping its worker running."""

import os
import random
import re
import shlex
import socket
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from famstore.checks.workers import messages
from famstore.checks.workers.serving import Terms
from famstore.errors import Refused
from famstore.execution import Job, executor
from famstore.fam.settings import WorkerSettings
from famstore.text import one_line, uncoloured

_OPTIONS = (
    *("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=2"),
    *(
        "ExitOnForwardFailure=yes",
        "ForwardAgent=no",
        "ForwardX11=no",
        "ControlPath=none",
        "RemoteCommand=none",
    ),
    "LogLevel=ERROR",
)
_NOT_SET_UP = 97
_FIRST_PAUSE, _LONGEST_PAUSE, _BEAT = 1.0, 60.0, 0.5


def job(box: WorkerSettings, script: str, forwards: Sequence[str] = (), feed: bytes = b"") -> Job:
    """The script runs in a login shell, so that checks find the tools that the user does."""
    options = (word for each in _OPTIONS for word in ("-o", each))
    return Job(
        ["ssh", "-T", *options, *forwards, "--", box.ssh, f"sh -lc {shlex.quote(script)}"],
        Path("/"),
        600,
        feed=feed,
    )


def why_it_failed(box: WorkerSettings, errors: str) -> str:
    said = one_line(uncoloured(errors).strip().rpartition("\n")[2], 200).rstrip(".")
    if not re.search(r"Host key|Permission denied|ssh: |kex_exchange|UNKNOWN", errors):
        return f"{said or 'The connection was lost'}."
    return f"`ssh {box.ssh}` must work without asking anything, and it says: {said}."


def launcher() -> str:
    return f'"$HOME"/{messages.HOME}/famtui-{messages.version()}/start'


class Link(threading.Thread):
    """It connects again whenever the worker ends, on new ports, since the old ones may still be held."""

    def __init__(self, name: str, box: WorkerSettings, port: int, certificate: str, key: str) -> None:
        super().__init__(name=name, daemon=True)
        self.box, self._port, self._secrets = box, port, (certificate, key)
        self.problem, self.needs_a_person, self.has_served = "", False, False
        self.is_over = threading.Event()

    def _serve(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            contact = free.getsockname()[1]
        up, own = random.sample(range(20000, 32000), 2)
        forwards = (
            "-R",
            f"127.0.0.1:{up}:127.0.0.1:{self._port}",
            "-L",
            f"127.0.0.1:{contact}:127.0.0.1:{own}",
        )
        starting = job(self.box, f"test -x {launcher()} || exit {_NOT_SET_UP}; exec {launcher()}", forwards)
        line = msgspec.json.encode(Terms(self.name, self.box.slots, up, own, contact, *self._secrets))
        with tempfile.TemporaryFile() as errors:
            child = executor.start(
                starting, stdin=executor.PIPE, stdout=errors, stderr=errors, bufsize=0, start_new_session=True
            )
            assert child.stdin
            with suppress(BrokenPipeError), child.stdin:
                while child.poll() is None and not self.is_over.is_set():
                    child.stdin.write(line + b"\n")
                    line = b""
                    self.is_over.wait(_BEAT)
            if not executor.wait(child, patience=2):
                executor.signal_group(child.pid)
                child.wait()
            said = os.fsdecode(os.pread(errors.fileno(), 4000, max(errors.seek(0, 2) - 4000, 0)))
        self.needs_a_person = child.returncode == _NOT_SET_UP
        lacking = f"It has not been set up for this version of famtui. Run `famtui worker setup {self.name}`."
        self.problem = lacking if self.needs_a_person else why_it_failed(self.box, said)

    def run(self) -> None:
        pause = _FIRST_PAUSE
        while not self.is_over.is_set():
            try:
                self._serve()
            except Refused as refusal:
                self.problem = refusal.cause
            pause, self.has_served = (
                _FIRST_PAUSE if self.has_served else min(2 * pause, _LONGEST_PAUSE),
                False,
            )
            self.is_over.wait(pause)
