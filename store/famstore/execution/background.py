"""Forks a copy of this process that outlives the terminal.

It is a fork of the process that passed the terminal gate, so no command starts a night without passing it.
"""

import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from famstore.disk import files
from famstore.errors import Refused

_LONGEST_LOG = 2**20


class Start(Struct):
    """How it began."""

    pid: int = 0
    lines: list[str] = []
    actors: list[str] = []
    keeps_awake: bool = False
    cause: str = ""
    remedy: str = ""


def _go_on(log: int, pipe: int, work: Callable[[Start, Callable[[], None]], None]) -> None:
    os.setsid()
    if sys.platform == "darwin" and not any(name.lower().endswith("_proxy") for name in os.environ):
        os.environ["no_proxy"] = "localhost"  # or Python asks the system for proxies, which can crash a fork
    for number, source in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
        os.dup2(source, number)
    start = Start(os.getpid())
    with open(pipe, "wb") as parent:

        def report() -> None:
            if not parent.closed:
                parent.write(msgspec.json.encode(start))
                parent.close()

        try:
            work(start, report)
        except Refused as refusal:
            start.cause, start.remedy = refusal.cause, refusal.remedy
            print(refusal, flush=True)
            report()


def detach(log_path: Path, work: Callable[[Start, Callable[[], None]], None]) -> Start:
    """Returns once `work`, in the background, has filled in its `Start` and called its second argument."""
    is_long = (found := files.status(log_path)) and found.st_size > _LONGEST_LOG
    with files.explained("write", log_path):
        log = files.open_creating(log_path, os.O_WRONLY | os.O_APPEND | (os.O_TRUNC if is_long else 0))
    reading, writing = os.pipe()
    if not os.fork():
        try:
            os.close(reading)
            _go_on(log, writing, work)
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(0)
    os.close(writing)
    os.close(log)
    with open(reading, "rb") as child:
        if not (said := child.read()):
            raise Refused("The night ended as it began.", remedy=f"{log_path} may say why.")
    return msgspec.json.decode(said, type=Start)
