"""All activity, newest first: the journal, and what can be told from the records that botfam wrote."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from famstore.disk import files
from famstore.drift import dangers
from famstore.fam import journal, records
from famstore.fam.handles import Fam
from famstore.fam.journal import Event
from famstore.mail import message
from famstore.sessions.session import Session
from famstore.tasks.task import Task
from famstore.text import headline

_SPARKS = "▁▂▃▄▅▆"  # a taller bar would run into the row above


class Recent:
    """The end of the journal. Kept between calls, it parses only what was added."""

    def __init__(self, fam: Fam, pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called now and then. It may wait for more urgent work, or raise."""
        self._pause = pause
        self._fam = fam
        self._events: list[Event] = []
        self._most = 0

    def as_last_read(self, most: int) -> list[Event]:
        return self._events[:most]

    def events(self, most: int) -> list[Event]:
        known = self._events if most <= self._most else []
        newest, kept, added = journal.newest_first(self._fam, 0), max(most, self._most), []
        for event in islice(takewhile(lambda event: not known or event != known[0], newest), kept):
            self._pause()
            added.append(event)
        self._events, self._most = (added + known)[:kept] if added else known, kept
        return self._events[:most]


def _of_message(fam: Fam, one: message.Message) -> Iterator[Event]:
    yield Event(one.ts, one.sender, "send", "message", one.id, one.mailbox, one.summary)
    if one.state in (message.PROCESSING, message.CUR) and (found := files.status(message.path_of(fam, one))):
        action = "ack" if one.state == message.CUR else "reserve"  # a rename sets the ctime
        yield Event(
            min(found.st_ctime, fam.clock()), one.mailbox, action, "message", one.id, one.mailbox, one.summary
        )


def _of_task(one: Task) -> Iterator[Event]:
    steps = (
        (one.created_at, one.posted_by, "post"),
        (one.claimed_at, one.owner or one.abandoned_by or one.swept_from, "claim"),
        (one.abandoned_at, one.abandoned_by, "abandon"),
        (one.swept_at, "", "sweep"),
        (one.completed_at, one.owner, "complete"),
    )
    return (
        Event(ts, actor, action, "task", one.id, one.owner, one.summary) for ts, actor, action in steps if ts
    )


def _of_session(one: Session, most: int) -> Iterator[Event]:
    for entry in (entry for entry in one.entries[-most:] if not records.is_own_id(entry.id)):
        summary = headline(dangers.masked(entry.body[:4000]))
        yield Event(entry.ts, entry.actor, "append", "session", one.slug, "", summary, {"entry": entry.kind})


def _credited(event: Event) -> Event:
    """A loop writes its offers under the name of the agent that gets them."""
    is_an_offer = event.action == "send" and event.actor == event.whose and event.detail.get("notice")
    return replace(event, actor="famtui") if is_an_offer else event


def merged(
    fam: Fam,
    journaled: list[Event],
    mail: Iterable[message.Message],
    tasks: Iterable[Task],
    sessions: Iterable[Session],
    most: int,
) -> list[Event]:
    """`journaled`, with what those records show and it does not."""
    by_id: dict[str, list[Event]] = {}
    for event in journaled:
        by_id.setdefault(event.id, []).append(event)

    def is_known(event: Event) -> bool:
        same = (e for e in by_id.get(event.id, ()) if e.action == event.action or abs(e.ts - event.ts) < 1)
        return any(event.kind != "session" or e.summary == event.summary for e in same)

    derived = [event for one in mail if not records.is_own_id(one.id) for event in _of_message(fam, one)]
    derived += [event for one in tasks for event in _of_task(one)]
    derived += [event for one in sessions for event in _of_session(one, most)]
    events = [*map(_credited, journaled), *(event for event in derived if not is_known(event))]
    return heapq.nlargest(most, events, key=lambda event: event.ts)


def sparkline(times: Iterable[float], now: float, hours: int) -> str:
    """One bar an hour, the last for this one."""
    counts = [0] * hours
    for ts in times:
        if 0 <= (back := int(max(now - ts, 0) // 3600)) < hours:
            counts[-1 - back] += 1
    top = max(*counts, 1)
    return "".join(_SPARKS[-(-number * (len(_SPARKS) - 1) // top)] for number in counts)
