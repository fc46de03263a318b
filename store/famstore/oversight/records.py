"""An item as it is stored, for the raw view and for filtering."""

from collections.abc import Callable
from pathlib import Path

from famstore.checks import claims
from famstore.checks.claims import Claim
from famstore.contracts import book
from famstore.contracts.contract import Contract, Problem
from famstore.disk import codec, files
from famstore.drift.alerts import Alert
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam.handles import Fam
from famstore.mail import message
from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.oversight.finding import Finding, Target, id_of
from famstore.oversight.snapshot import Damage, Mailbox, Overlap, Rival, Stranded
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.sessions import session
from famstore.sessions.session import Session
from famstore.tasks import task
from famstore.tasks.task import Task
from famstore.waking.permissions import Request
from famstore.waking.status import LoopView

FINDERS: dict[str, Callable[[Fam, str], Target]] = {
    "message": message.show,
    "task": task.find,
    "session": session.load,
    "proposal": logs.find,
    "check": claims.find,
    "contract": book.find,
}


def has_file(target: Target) -> bool:
    return not isinstance(target, Rival | Overlap | Mailbox | LoopView)


def raw(fam: Fam, target: Target) -> tuple[str, str]:
    """The path of its file from the fam's root, and that file's text."""
    match target:
        case Reservation():
            return raw(fam, target.message)
        case Message() | Task():
            path = message.path_of(fam, target) if isinstance(target, Message) else task.path_of(fam, target)
            return fam.relative(path), codec.encode(target.stored, indent=2).decode()
        case Rival() | Overlap() | Mailbox() | LoopView():
            raise Refused("This row is not one file.")
        case Claim() | Contract() | Alert() | Request():
            return id_of(target), codec.encode(target, indent=2).decode()
        case Proposal():
            path = logs.ledger(fam, target.id).path
        case Problem():
            path = Path(target.file)
        case Session():
            path = session.folder(fam, target.slug) / session.LOG
        case Damage() | Stranded():
            path = fam.root / target.path
    try:
        data = files.read(path)
        text = "(The file is gone.)" if data is None else data.decode(errors="surrogateescape")
    except Damaged as damage:
        text = f"(It can't be shown: {damage.cause}.)"
    return fam.relative(path) if path.is_relative_to(fam.root) else str(path), text or "(The file is empty.)"


def searchable(item: object) -> str:
    """What a filter matches besides the row itself: ids, types and bodies."""
    match item:
        case Reservation():
            return searchable(item.message)
        case Message() | Task():
            return f"{item.id} {item.type} {codec.encode(item.payload)[:20_000].decode(errors='ignore')}"
        case Finding():
            return f"{item.kind} {item.id} {item.why}"
        case Session():
            return " ".join(item.meta.participants)
    return ""


def resolve(fam: Fam, kind: str, record_id: str, whose: str = "") -> Target:
    """The item that an event or a search hit is about, as it is now."""
    if kind == "message":
        return message.show(fam, record_id, prefer=whose.partition(",")[0])
    if kind not in FINDERS:
        raise NotFound("This is not about an item that can be opened.")
    return FINDERS[kind](fam, record_id)
