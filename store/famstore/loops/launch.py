"""What a loop runs: the shape of a runner, and the one that runs the operator's own command."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec
from famstore.execution import in_shell
from famstore.execution.supervisor import Talk
from famstore.loops import assignments
from famstore.loops.outcomes import Outcome, Wording
from famstore.mail.message import Message
from famstore.runs.events import Event, Used
from famstore.runs.payers import Payer
from famstore.sandbox.cell import Mount
from famstore.sandbox.logins import Login
from famstore.team.workplace import Workplace


class Parser(ABC):
    """Reads one run's stream."""

    wording: Wording = ()

    @abstractmethod
    def parse(self, fields: codec.Json) -> Iterable[Event]:
        """The events in one line. A line that it doesn't understand may raise `Damaged` or `ValidationError`."""

    def afterwards(self) -> Iterable[Event]:
        """Events that the program leaves out of its stream, once it has ended."""
        return ()

    def used_so_far(self) -> list[Used]:
        """This run's own tokens, before the program has given its totals."""
        return []

    @abstractmethod
    def outcome(self, code: int, errors: str) -> Outcome | None:
        """From the program's error fields, its exit status and its standard error. None if they say nothing."""

    def hopeless(self) -> Outcome | None:
        """Why the run should be ended now, before it costs any more."""
        return None


class Needs(Struct, frozen=True, kw_only=True):
    """What a run must have in the sandbox, beyond what every cell has."""

    mounts: tuple[Mount, ...] = ()
    env: dict[str, str] = {}
    copies: dict[str, bytes] = {}
    """Files for its home, by their paths there."""
    secrets: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    unasked: tuple[str, ...] = ()
    """Patterns of hosts that the program tries by itself and can do without. Nobody is asked about them."""
    login: Login | None = None
    command: str = ""
    """The operator's own. The files that it names are shown."""


class Brief(Struct, frozen=True):
    """For a run that has a task, a review or a revision."""

    topic: str = ""
    """Each has a conversation of its own."""
    background: str = ""
    """A conversation needs it only once."""
    steps: str = ""


Talker = Callable[[str, dict[str, str]], Talk]
"""It is given the run's id, and the variables that famtui's server needs in that run."""


class Launch(Struct, frozen=True):
    command: list[str]
    """No message's text is ever in it."""
    feed: bytes
    parser: Parser | None = None
    """With none, the exit status says whether the run is done."""
    resumes: str = ""
    """The conversation, if it is not a new one."""
    env: dict[str, str] = {}
    caveat: str = ""
    """For the row of a call that the program refuses without asking."""
    program: str = ""
    needs: Needs = Needs()
    only_reads: bool = False
    payer: Payer = Payer()
    talker: Talker | None = None
    """For a program that is talked to. It then gets no `feed`, and the parser reads what the talk passes on."""


class Runner(Protocol):
    most_bytes: int
    """Of mail in one run. A message that is larger goes alone."""

    def launch(
        self, messages: Sequence[Message], brief: Brief, place: Workplace, afresh: bool, is_confined: bool
    ) -> Launch:
        """`afresh` asks for a new conversation. Raises `Refused` if something must be set up first."""

    def ask(self, question: Message, place: Workplace, resume: str, is_confined: bool) -> Launch:
        """A run that only reads and answers. It is told nothing of the agent's own work."""

    def payer(self) -> Payer:
        """As things stand now."""

    def answered(self, conversation: str) -> None:
        """The model got the prompt of the last launch, in this conversation."""


class Exec:
    """The operator's own command. It gets one message a line, as JSON."""

    most_bytes = 4 * 2**20

    def __init__(self, command: str) -> None:
        self._command = command

    def launch(
        self, messages: Sequence[Message], brief: Brief, place: Workplace, afresh: bool, is_confined: bool
    ) -> Launch:
        """The brief goes beside the message that it is for."""
        ask = next(filter(assignments.subject_of, messages), None) if brief.topic else None
        beside = {"brief": f"{brief.background}\n{brief.steps}".strip()}
        lines = b"".join(
            codec.encode(one.stored | {"payload": one.payload | beside} if one is ask else one.stored) + b"\n"
            for one in messages
        )
        return Launch(in_shell(self._command), lines, needs=Needs(command=self._command))

    def ask(self, question: Message, place: Workplace, resume: str, is_confined: bool) -> Launch:
        return replace(self.launch([question], Brief(), place, True, is_confined), only_reads=True)

    def payer(self) -> Payer:
        return Payer()

    def answered(self, conversation: str) -> None:
        """It has no conversation that famtui knows of."""
