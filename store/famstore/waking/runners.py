"""What a loop runs: the shape of a runner, and the one that runs the operator's own command."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from famstore.disk import codec
from famstore.disk.supervised import Ended
from famstore.mail.message import Message


class Verdict(Struct, frozen=True):
    ok: bool
    saw_the_mail: bool = True
    """False if it failed before it could have read anything, which is no delivery."""
    last_words: str = ""
    """Why it failed, where the last line of its output doesn't say."""


class Runner(Protocol):
    def launch(self, messages: Sequence[Message]) -> tuple[list[str], bytes]:
        """The command, and its stdin. No message's text is ever in the command."""

    def judge(self, ended: Ended) -> Verdict: ...


class Exec:
    """The operator's own command. It gets one message a line, as JSON."""

    def __init__(self, command: str) -> None:
        self._command = command

    def launch(self, messages: Sequence[Message]) -> tuple[list[str], bytes]:
        return ["/bin/sh", "-c", self._command], b"".join(
            codec.encode(one.stored) + b"\n" for one in messages
        )

    def judge(self, ended: Ended) -> Verdict:
        return Verdict(ended.code == 0)
