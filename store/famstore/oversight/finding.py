"""A finding: one cause that needs the operator, why, and the names of its fixes."""

import os
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from famstore.checks.claims import Claim
from famstore.contracts.contract import Contract, Problem
from famstore.disk.codec import Json
from famstore.drift.alerts import Alert
from famstore.fam.names import OPERATOR
from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.oversight import marks
from famstore.oversight.snapshot import Damage, Mailbox, Overlap, Rival, Snapshot, Stranded
from famstore.proposals.fold import Proposal
from famstore.sessions.session import Session
from famstore.tasks.task import Task
from famstore.text import listed
from famstore.waking.permissions import Request
from famstore.waking.status import LoopView

T = TypeVar("T")

# Questions come first, then the worst.
QUESTION, URGENT, READY, WARNING = SEVERITIES = ("question", "urgent", "ready", "warning")
MARKS = {QUESTION: "?", URGENT: "!!", READY: "✓", WARNING: "!"}
RELEASE, CLOSE, SHOW, FORWARD, DISMISS, MESSAGE = "release", "close", "raw", "forward", "dismiss", "message"

PAUSE, OUTPUT, EVALUATE = "pause", "output", "evaluate"

Acceptable = LoopView | Claim | Problem
"""Trouble that has no file to move, and is dismissed by a mark."""
Target = (
    Message
    | Reservation
    | Task
    | Session
    | Damage
    | Stranded
    | Rival
    | Overlap
    | Mailbox
    | Proposal
    | Contract
    | Alert
    | Request
    | Acceptable
)
"""What an action can be applied to, as the operator saw it."""


class Finding(Struct, frozen=True, kw_only=True):
    kind: str
    cause: str
    """With the kind, this is the same from one snapshot to the next for as long as the trouble lasts."""
    title: str
    severity: str
    actor: str
    summary: str
    since: float
    why: str
    fixes: tuple[str, ...]
    targets: tuple[Target, ...]
    waiting: tuple[str, ...] = ()
    """Who is held up by it."""
    advice: str = ""
    is_fault: bool = True
    """False for what is only the fam's ordinary business."""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.cause}"

    @property
    def id(self) -> str:
        return id_of(self.targets[0])

    @property
    def explanation(self) -> str:
        """Why, and who is waiting."""
        names = ["You"] * (OPERATOR in self.waiting) + [name for name in self.waiting if name != OPERATOR]
        verb = "is" if len(names) == 1 and OPERATOR not in self.waiting else "are"
        return f"{self.why} {listed(names)} {verb} waiting." if names else self.why

    @property
    def fingerprint(self) -> str:
        """Changes when the finding does, and not as it ages."""
        return f"{marks.digest(self.key)}-{marks.digest(sorted(map(version_of, self.targets)))}"

    def as_json(self) -> Json:
        fields = (
            "kind",
            "key",
            "id",
            "actor",
            "severity",
            "summary",
            "since",
            "why",
            "fixes",
            "waiting",
            "advice",
        )
        return {name: getattr(self, name) for name in fields} | {"ids": [id_of(t) for t in self.targets]}


def id_of(target: Target) -> str:
    match target:
        case Message() | Task() | Proposal() | Claim() | Contract() | Alert() | Request():
            return target.id
        case Problem():
            return target.file
        case Reservation():
            return target.message.id
        case Session():
            return target.slug
        case Damage():
            return target.path
        case Stranded():
            return target.task.id
        case Rival():
            return str(target.root)
        case Overlap():
            return target.paths[0]
        case Mailbox() | LoopView():
            return target.actor


def version_of(target: Target) -> str:
    more: object = ""
    match target:
        case Reservation():
            more = target.since
        case Task():
            more = target.claimed_at
        case Session():
            more = target.log_size
        case Damage() | Problem():
            more = target.cause
        case Rival():
            more = [message.id for message in target.stranded]
        case Overlap():
            more = target.paths
        case LoopView():
            more = target.status.troubled_since
        case Proposal():
            more = len(target.history)
        case Claim():
            more = len(target.runs)
        case Alert():
            more = target.count
        case Request():
            more = target.times
    return f"{id_of(target)} {more}"


def is_accepted(snapshot: Snapshot, target: Acceptable) -> bool:
    return marks.digest(version_of(target)) in snapshot.accepted


def grouped(items: Iterable[T], cause: Callable[[T], str]) -> dict[str, list[T]]:
    """One cause is one row, however many items it touched."""
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(cause(item), []).append(item)
    return groups


def from_home(path: Path) -> str:
    """A path as it would be typed in a shell, shortened with `~`."""
    home = os.path.realpath(os.path.expanduser("~"))
    if home != "/" and path.is_relative_to(home):
        return f"~/{shlex.quote(str(path.relative_to(home)))}"
    return shlex.quote(str(path))


def others(names: Iterable[str], actor: str) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if name and name != actor)
