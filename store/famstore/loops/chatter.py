"""Ends an exchange in which agents only wake each other, such as two that keep saying thanks.

Each run knows how many such runs led up to it. Work, or anyone else's mail, starts that count again.
"""

from collections.abc import Iterable

from famstore.fam.handles import Fam
from famstore.loops import assignments
from famstore.mail.message import Message
from famstore.runs import record

MOST_RUNS = 10


class Chatter:
    def __init__(self, fam: Fam) -> None:
        self._book = record.Book(fam)

    def _rounds_behind(self, one: Message, resumed: float) -> int:
        if one.ts <= resumed or one.sender == one.mailbox or assignments.subject_of(one):
            return 0
        runs = (run for run in self._book.every(one.ts) if run.actor == one.sender)
        return next((run.rounds for run in runs if run.started_at <= one.ts), 0)

    def rounds(self, batch: Iterable[Message], resumed: float) -> int:
        """Of the run that this mail starts."""
        return 1 + min((self._rounds_behind(one, resumed) for one in batch if one.wakes), default=0)

    def hushed(self, waking: Iterable[Message], resumed: float) -> tuple[str, ...]:
        """The ids of those that are to wake nobody. They go along with the next run."""
        return tuple(one.id for one in waking if self._rounds_behind(one, resumed) >= MOST_RUNS)
