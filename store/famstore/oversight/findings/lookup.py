"""Finding an item by its id, and showing its file as it is stored."""

from collections.abc import Callable

from famstore.checks import claims
from famstore.contracts import book
from famstore.disk import codec, files
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam.handles import Fam
from famstore.fam.journal import Event
from famstore.mail import message
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import Target, is_target, type_of
from famstore.proposals import logs
from famstore.runs.record import Book
from famstore.sessions import session
from famstore.tasks import task

FINDERS: dict[str, Callable[[Fam, str], Target]] = {
    "message": message.show,
    "task": task.find,
    "session": session.load,
    "proposal": logs.find,
    "check": claims.find,
    "contract": book.find,
    "run": lambda fam, reference: Book(fam).find(reference),
}


def resolve(fam: Fam, kind: str, record_id: str, whose: str = "") -> Target:
    """The item that an event or a search hit is about, as it is now."""
    if kind == "message":
        return message.show(fam, record_id, prefer=whose.partition(",")[0])
    if kind not in FINDERS:
        raise NotFound("This is not about an item that can be opened.")
    return FINDERS[kind](fam, record_id)


def raw(fam: Fam, target: Target) -> tuple[str, str]:
    """Where it is stored, and the text there."""
    if (stored := type_of(target).stored) is None:
        raise Refused("This row is not one file.")
    where, record = stored(fam, target)
    if record is not None:
        text = codec.encode(record, indent=2).decode()
    else:
        try:
            data = files.read(where)
            text = "(The file is gone.)" if data is None else data.decode(errors="surrogateescape")
        except Damaged as damage:
            text = f"(It can't be shown: {damage.cause}.)"
    shown = fam.relative(where) if where.is_relative_to(fam.root) else str(where)
    return shown, text or "(The file is empty.)"


def searchable(item: object) -> str:
    """What a filter matches besides the row itself: ids, types and bodies."""
    if isinstance(item, Finding):
        return f"{item.kind} {item.id} {item.why}"
    if isinstance(item, Event):
        return item.kind
    return type_of(item).words(item) if is_target(item) else ""
