"""Undo: steps back through the operator's actions, from what each wrote in the journal.

A change is undone only if its file's path, inode and ctime are as the action left them. Otherwise someone
has acted on it since, and their work stands.
"""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from famstore.disk import codec, files, locks
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam import journal, records
from famstore.fam.handles import Fam, Operator
from famstore.fam.journal import Event
from famstore.fam.names import OPERATOR
from famstore.oversight.actions.outcomes import Outcome, Preview, Report, for_each
from famstore.oversight.reports.timeline import REACH, past_tense
from famstore.proposals import logs
from famstore.text import clock_time

Subject = tuple[str, str, str, str]
"""What a journal event is about: its kind, id, whose and summary."""
_NOT_A_GESTURE = ("board", "return", "reject", "hold", "complete", "test", "fault", "note", "ack")


class Change(Struct, frozen=True, omit_defaults=True):
    """How to put one file back. Paths are from the fam's root."""

    batch: str
    path: str
    stamp: str
    """The file as the action left it."""
    stamp_before: str = ""
    origin: str = ""
    """Where it was moved from."""
    lock: str = ""
    fields: dict[str, Any] = {}
    """The record's fields as they were. None is a field that was not there."""
    notes: dict[str, str | None] = {}
    """Small files as they were. None is a file that was not there."""
    caveat: str = ""
    event: str = ""
    """For a proposal's log, which is never put back: the id of the event to take back."""
    was_aboard: bool = False


class Batch:
    """The changes of one keystroke, which are undone together."""

    def __init__(self) -> None:
        self.id = records.random_digits()
        self.journalled = True
        """Whether the way back from every change so far was written."""

    def checked(self, report: Report) -> Report:
        """Undo is not offered for what the journal lacks, since it would reach the action before."""
        if self.journalled or not report.undoable:
            return report
        summary = f"{report.summary} The journal can't be written, so this can't be undone."
        return msgspec.structs.replace(report, summary=summary, undoable=False)


class Undoable:
    """Notes how things are before an action, and then journals the way back."""

    def __init__(self, operator: Operator, batch: Batch, path: Path, *notes: Path) -> None:
        self._operator = operator
        self._batch = batch
        self._origin = path
        self._stamp = files.stamp(path)
        self._notes = {operator.fam.relative(note): _text(note) for note in notes}

    def record(
        self,
        action: str,
        subject: Subject,
        *,
        moved_to: Path | None = None,
        lock: str = "",
        fields: codec.Json | None = None,
        caveat: str = "",
    ) -> None:
        fam, path = self._operator.fam, moved_to or self._origin
        origin = fam.relative(self._origin) if moved_to else ""
        stamps = files.stamp(path), self._stamp
        change = Change(
            self._batch.id, fam.relative(path), *stamps, origin, lock, fields or {}, self._notes, caveat
        )
        if not journal.record(self._operator, action, *subject, undo=change):
            self._batch.journalled = False


def of_event(fam: Fam, batch: Batch, proposal_id: str, event_id: str, *, was_aboard: bool) -> Change:
    """The way back from a drop or a send-back, for the `undo` of its journal entry."""
    path = fam.relative(logs.ledger(fam, proposal_id).path)
    return Change(batch.id, path, "", event=event_id, was_aboard=was_aboard)


def is_next(fam: Fam, batch: Batch) -> bool:
    return next((change.batch for _, change in _pending(fam)), "") == batch.id


def _text(path: Path) -> str | None:
    with suppress(Damaged):
        if (data := files.read(path)) is not None:
            return data.decode(errors="replace")
    return None


def _pending(fam: Fam) -> Iterator[tuple[Event, Change]]:
    """Changes not yet undone, newest first."""
    undone: set[str] = set()
    restored: dict[str, str] = {}  # an undo moves a file too, and that must not look like someone's act
    for event in journal.by_actor(fam, OPERATOR, fam.clock() - REACH):
        if event.action == "undo":
            undone.add(str(event.detail.get("of")))
            was, now = str(event.detail.get("was")), str(event.detail.get("now"))
            restored[was] = restored.get(now, now)
        elif isinstance(fields := event.detail.get("undo"), dict):
            with suppress(msgspec.ValidationError):
                change = msgspec.convert(fields, Change)
                if f"{change.batch}:{change.path}" not in undone:
                    stamp = restored.get(change.stamp, change.stamp) if change.stamp else ""
                    yield event, msgspec.structs.replace(change, stamp=stamp)


def _final_since(fam: Fam, undoable: Event) -> Event | None:
    """The operator's latest action, if that came later and is for good. What their loops and train do is none."""
    for event in takewhile(lambda each: each != undoable, journal.by_actor(fam, OPERATOR, undoable.ts)):
        if event.action == "undo":
            break
        if event.action not in _NOT_A_GESTURE and not event.detail.get("notice"):
            return event
    return None


def undo_latest(operator: Operator) -> Outcome:
    """If the latest action can't be undone, it asks before going further back."""
    earlier = next((event for event, _ in _pending(operator.writable())), None)
    if not (earlier and (final := _final_since(operator.fam, earlier))):
        return undo(operator)
    when = clock_time(earlier.ts, operator.fam.clock())
    lines = (
        f"Your last action, the {final.action} of “{final.summary}”, can't be undone.",
        f"The latest that can is the {earlier.action} of “{earlier.summary}”, at {when}.",
    )
    return Preview("Undo the earlier action?", "Undo", lines, partial(undo, operator))


def undo(operator: Operator) -> Report:
    """Undo the latest action. One that can't be undone is passed, so the next undo reaches the one before."""
    batch: list[tuple[Event, Change]] = []
    for event, change in _pending(operator.writable()):
        if batch and change.batch != batch[0][1].batch:
            break
        batch.append((event, change))
    if not batch:
        raise NotFound("There is nothing to undo.")
    done = for_each(batch, lambda step: _undo(operator, *step), "Put back", undoable=False)
    if any(change.was_aboard for _, change in batch):
        from famstore.oversight.actions import landing

        return msgspec.structs.replace(done, afterwards=partial(landing.rebuild, operator))
    return done


def _inside(fam: Fam, relative: str) -> Path:
    if Path(relative).is_absolute() or ".." in Path(relative).parts:
        raise Refused(f"The journal names {relative}, which is outside the fam.")
    return fam.root / relative


def _undo(operator: Operator, event: Event, change: Change) -> str:
    fam, subject = operator.fam, (event.kind, event.id, event.whose, event.summary)
    record = partial(journal.record, operator, "undo", *subject, of=f"{change.batch}:{change.path}")
    what = f"the {'send-back' if event.action == 'critique' else event.action} of “{event.summary}”"
    with locks.locked(_inside(fam, change.lock)) if change.lock else nullcontext():
        path, origin = _inside(fam, change.path), _inside(fam, change.origin or change.path)
        untouched = files.stamp(path) == change.stamp and (origin == path or not files.exists(origin))
        if change.event:
            why_not = logs.take_back(operator, event.id, change.event)
        else:
            why_not = "" if untouched and _put_back(fam, change, path, origin) else _who_acted(fam, event)
        if why_not:
            record(passed=True)
            raise Refused(
                f"Can't undo {what}: {why_not}.", remedy="Undo again to reach the action before it."
            )
        record(was=change.stamp_before, now=files.stamp(origin))
    return f"Undid {what}. {change.caveat}".strip()


def _put_back(fam: Fam, change: Change, path: Path, origin: Path) -> bool:
    """A rewrite is staged first, so a full disk refuses before anything has moved."""
    data = files.read(path) if change.fields else None
    restored = data and records.rewritten(codec.decode_object(data), change.fields)
    with files.staged(fam.staging, restored) if restored else nullcontext() as ready:
        if origin != path and not files.move(path, origin):
            if ready:
                files.remove(ready)
            return False
        if ready:
            files.move(ready, origin)
    for relative, text in change.notes.items():
        if text is None:
            files.remove(_inside(fam, relative))
        else:
            fam.write(_inside(fam, relative), text.encode())
    return True


def _who_acted(fam: Fam, event: Event) -> str:
    history = journal.about(fam, event.id, event.ts)
    later = history[history.index(event) + 1 :] if event in history else []
    for other in reversed(later):
        acted = not other.detail.get("passed")  # a refused undo, this one included, changed nothing
        if acted and (event.kind != "message" or other.whose == event.whose):
            return f"{other.actor} {past_tense(other.action)} it at {clock_time(other.ts, fam.clock())}"
    return "another program has moved or changed it since"


def write_undoably(
    operator: Operator, batch: Batch, path: Path, text: str | None, action: str, subject: Subject
) -> None:
    """Write a small file of the operator's own, or with no text remove it."""
    undoable = Undoable(operator, batch, path, path)
    if text is None:
        files.remove(path)
    else:
        operator.fam.write(path, text.encode())
    undoable.record(action, subject)
