"""Starts the real sandbox and tries canaries in it. Unless they hold, nothing that needs it runs."""

import os
import shutil
import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from famstore.errors import Refused
from famstore.execution import Job, executor
from famstore.fam import settings
from famstore.fam.handles import Fam
from famstore.sandbox import confining
from famstore.sandbox.cell import writable
from famstore.text import one_line

_CANARIES = """
import os, _socket, sys
canary, fam, port = sys.argv[1:]
def can(act, *arguments):
    try:
        act(*arguments)
    except OSError:
        return False
    return True
holes = {
    "read a file of yours": can(os.open, canary, os.O_RDONLY),
    "read the fam": can(os.open, fam, os.O_RDONLY),
    "reach your ports": sys.platform != "darwin" and can(_socket.socket().connect, ("127.0.0.1", int(port))),
}
open("made", "w").close()
print(*(words for words, is_open in holes.items() if is_open), sep=", and ")
"""
_sound: set[tuple[str, str]] = set()


class Unavailable(Refused):
    """With no remedy, no step can make it work here."""


def _try(fam: Fam) -> str:
    """What is wrong, if anything."""
    with (
        TemporaryDirectory(prefix="famtui-probe-", ignore_cleanup_errors=True) as made,
        socket.create_server(("127.0.0.1", 0)) as port,
    ):
        folder = Path(os.path.realpath(made))
        (top := folder / "tree").mkdir()
        (folder / "canary").touch()
        arguments = (str(folder / "canary"), str(settings.path(fam)), str(port.getsockname()[1]))
        box = confining.Confinement(
            fam, top, folder / "cell", writable(top), is_passing=True, is_learning=True
        )
        with box.around(Job([sys.executable, "-IS", "-c", _CANARIES, *arguments], top, 60)) as job:
            tried = executor.run(job)
        if tried.code or not (top / "made").exists():
            return f"it can't start: {one_line(tried.reason, 300).rstrip('.')}"
        return f"a command in it can {tried.out.strip()}" if tried.out.strip() else ""


def require(fam: Fam) -> None:
    """Raises `Unavailable`. A sandbox that has been found sound is not tried again by this process."""
    backend = confining.backend(chosen := settings.load(fam).sandbox)
    if (key := (ascii(chosen), os.environ.get("PATH", ""))) in _sound:
        return
    if not (fault := _try(fam) if shutil.which(backend.NAME) else f"`{backend.NAME}` is not installed"):
        _sound.add(key)
        return
    is_granted = " in it can " in fault and (chosen.read or chosen.write)
    remedy = "Grant less under [sandbox], with `famtui config`." if is_granted else backend.remedy(fault)
    raise Unavailable(f"Agents' code runs only in the sandbox, and {fault}.", remedy=remedy)
