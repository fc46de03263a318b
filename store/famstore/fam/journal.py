"""The journal: who did what, and when. One log a UTC day.

It feeds timelines, receipts and undo, and never decides state. So an event is written after the change it
describes, and a journal that can't be written does not turn that change into a failure.
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from famstore.disk import files, jsonl
from famstore.errors import Refused
from famstore.fam.handles import Fam, Operator, Writer
from famstore.fam.ledger import Ledger
from famstore.fam.records import Time
from famstore.text import one_line, utc

_CREATING = ("send", "post", "start")


class Event(Struct, frozen=True, omit_defaults=True):
    ts: Time
    actor: str
    action: str
    kind: str = ""
    """What `id` is the id of: a message, a task, a session…"""
    id: str = ""
    whose: str = ""
    """The mailboxes or the lease holder concerned."""
    summary: str = ""
    detail: dict[str, Any] = {}


def record(
    writer: Writer,
    action: str,
    kind: str = "",
    id: str = "",
    whose: str = "",
    summary: str = "",
    **detail: Any,
) -> bool:
    """False if the event could not be written."""
    fam = writer.fam
    event = Event(fam.clock(), writer.name, action, kind, id, whose, summary, detail)
    with suppress(Refused):
        writer.wrote()
        # Undo depends on the operator's events, so only those are worth a sync.
        jsonl.append_anyway(fam.own / "journal" / _day(event.ts), event, sync=isinstance(writer, Operator))
        return True
    return False


def fault(fam: Fam, where: str, what: str) -> None:
    """For a process that must not fail aloud, and may not know whose it is."""
    if fam.why_read_only() is None:
        event = Event(fam.clock(), "", "fault", where, summary=one_line(what, 400))
        jsonl.append_anyway(fam.own / "journal" / _day(event.ts), event, sync=False)


@contextmanager
def guarded(fam: Fam, where: str) -> Iterator[None]:
    """For a step that must not take its thread down: an error goes to the journal. The next try may succeed."""
    try:
        yield
    except Exception as error:
        with suppress(Exception):
            fault(fam, where, str(error) if isinstance(error, Refused) else repr(error))


def faults(fam: Fam, since: float) -> list[Event]:
    """The latest of each different fault."""
    events = (
        e for e in newest_first(fam, since, '"action":"fault"') if e.action == "fault" and e.ts >= since
    )
    return list({event.summary: event for event in reversed(list(islice(events, 200)))}.values())


def _day(ts: float) -> str:
    return utc(ts, "%Y-%m-%d.jsonl")


def days(fam: Fam, since: float) -> list[str]:
    """The names of the logs from that time on, oldest first."""
    folder = fam.own / "journal"
    try:
        names = files.names(folder) if files.is_fresh(folder) else _listed(folder, files.stamp(folder))
    except Refused:
        return []
    return names[bisect_left(names, _day(since)) :]


@lru_cache(maxsize=1)
def _listed(folder: Path, stamp: str) -> list[str]:
    return files.names(folder)


def newest_first(fam: Fam, since: float, containing: str = "\n") -> Iterator[Event]:
    for name in reversed(days(fam, since)):
        yield from Ledger(fam.own / "journal" / name, Event).newest_first(containing)


def by_actor(fam: Fam, actor: str, since: float) -> Iterator[Event]:
    """One actor's events, newest first."""
    events = newest_first(fam, since, f'"actor":"{actor}"')
    return (event for event in events if event.actor == actor and event.ts >= since)


def about(fam: Fam, record_id: str, since: float) -> list[Event]:
    """The history of one message, task or session, oldest first.

    Only the week from `since` and the last week are read, so an old item costs no more than a new one.
    """
    names, events = days(fam, since), list[Event]()
    for path in (fam.own / "journal" / name for name in sorted({*names[:7], *names[-7:]}, reverse=True)):
        events += _mentions(path, record_id)
        if events and events[-1].action in _CREATING:
            break
    return events[::-1]


@lru_cache(maxsize=256)
def _searched(path: Path, inode: int, record_id: str) -> list[tuple[int, list[Event]]]:
    """A place for how far that log was searched, and what was found."""
    return [(0, [])]


def _mentions(path: Path, record_id: str) -> list[Event]:
    """Newest first, as far back as the item's creation. Only what the log has gained is searched again."""
    if (status := files.status(path)) is None:
        return []
    place, found = _searched(path, status.st_ino, record_id), list[Event]()
    size, before = place[0] if place[0][0] <= status.st_size else (0, [])
    for event in (
        Ledger(path, Event).newest_first(f'"id":"{record_id}"', size) if size < status.st_size else ()
    ):
        if event.id == record_id and event not in before:
            found.append(event)
        if found and found[-1].action in _CREATING:
            break
    place[0] = (status.st_size, found + before)
    return found + before
