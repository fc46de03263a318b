"""A command to run, as plain data, and how it ended."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore.text import one_line, uncoloured

_CLUTTER = r"^(\w+=('[^']*'|[^\s'\"$`;&|]*) +)+(?=[\w./])| --continue-on-collection-errors| --junitxml=\S+"
CarryOn = Callable[[int], bool]
"""Called with the child's pid several times a second while it runs. False ends it."""


def always(pid: int) -> bool:
    return True


class Job(Struct, frozen=True):
    command: Sequence[str]
    cwd: Path
    timeout: float = math.inf
    env: Mapping[str, str] = {}
    """Added to this process's own, less its identity."""
    feed: bytes | None = b""
    """Its standard input. With None it shares ours."""
    inherits: bool = True
    """If not, `env` is all of its environment."""


def in_short(command: str) -> str:
    """Less the variables before it and the flags for a report, which would crowd out the rest."""
    return re.sub(_CLUTTER, "", command)


def in_shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


class Finished(Struct, frozen=True):
    code: int
    out: str = ""
    """For a supervised job, this is its log, which has its errors too."""
    err: str = ""
    timed_out: bool = False
    stopped: bool = False
    """The caller ended it."""
    started: bool = True

    @property
    def reason(self) -> str:
        """What the program said about its failure."""
        return (self.err.strip() or self.out.strip() or f"It exited with status {self.code}.")[-2000:]


class UiCallbacks(Struct, frozen=True):
    """What a front end gives an action that takes a while: a way to be stopped, and to borrow the terminal."""

    carry_on: CarryOn = always
    lend_terminal: Callable[[str, Callable[[], Finished]], Finished] | None = None
    """Takes the reason, and what to call while the terminal is free."""


NO_UI = UiCallbacks()


class Result(Struct, frozen=True, omit_defaults=True):
    """How a shell command ended, in the form that the fam's logs keep."""

    command: str
    code: int
    timed_out: bool
    output: str
    refused: tuple[str, ...] = ()
    """If it failed, the hosts that the sandbox kept it from."""
    lacking: str = ""
    """If it failed, what it may have lacked in the sandbox, and how to grant that. `output` ends with it."""
    worker: str = ""
    """Where it ran, if not on this machine."""

    @property
    def name(self) -> str:
        return in_short(self.command)

    @property
    def passed(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def how(self) -> str:
        ending = (
            "timed out" if self.timed_out else "passed" if self.passed else f"exited with status {self.code}"
        )
        return ending + f" on {one_line(self.worker, 70)}" * bool(self.worker)

    @property
    def in_words(self) -> str:
        return f"`{one_line(self.name, 80)}` {self.how}"

    def shortened(self) -> "Result":
        return replace(self, output=self.output[-16_000:])

    @property
    def ending(self) -> str:
        return uncoloured(self.output[-4000:]).strip()[-2500:]
