"""A finding: one cause that needs the operator, why, and the names of its fixes."""

from msgspec import Struct

from famstore.disk.codec import Json
from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.oversight.snapshot import Damage
from famstore.sessions.session import Session
from famstore.tasks.task import Task

# Questions come first, then the worst.
QUESTION, URGENT, READY, WARNING = SEVERITIES = ("question", "urgent", "ready", "warning")
MARKS = {QUESTION: "?", URGENT: "!!", READY: "✓", WARNING: "!"}
RELEASE, CLOSE, SHOW = "release", "close", "raw"

Target = Message | Reservation | Task | Session | Damage
"""What an action can be applied to, as the operator saw it."""


class Finding(Struct, frozen=True, kw_only=True):
    kind: str
    title: str
    severity: str
    key: str
    """The same from one snapshot to the next, for as long as the cause lasts."""
    id: str
    actor: str
    summary: str
    since: float
    why: str
    fixes: tuple[str, ...]
    targets: tuple[Target, ...]

    def as_json(self) -> Json:
        fields = ("kind", "key", "id", "actor", "severity", "summary", "since", "why", "fixes")
        return {name: getattr(self, name) for name in fields} | {"ids": [id_of(t) for t in self.targets]}


def id_of(target: Target) -> str:
    match target:
        case Reservation():
            return target.message.id
        case Session():
            return target.slug
        case Damage():
            return target.path
    return target.id
