"""Finished work, read on request: newest first, and only as far as is asked for."""

import copy
import heapq
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any, TypeVar

from famstore.checks import claims
from famstore.contracts import book
from famstore.contracts.contract import Contract
from famstore.contracts.scanning import Scanner
from famstore.disk import files
from famstore.disk.folders import Kept, Records
from famstore.drift import alerts
from famstore.drift.alerts import Alert
from famstore.errors import Refused
from famstore.fam import cache
from famstore.fam.handles import Fam
from famstore.mail import envelope, message
from famstore.oversight.snapshot.damage import DamageList
from famstore.oversight.snapshot.state import Damage
from famstore.proposals import logs
from famstore.proposals.fold import OPEN, Proposal
from famstore.runs import record
from famstore.runs.transcript import Transcript
from famstore.sessions import session
from famstore.sessions.session import Follower, Session
from famstore.tasks import task

T = TypeVar("T")


class History:
    """It keeps what it has parsed, and belongs to one thread."""

    def __init__(self, fam: Fam, before_listing: Callable[[], None] = lambda: None) -> None:
        """`before_listing` is called before each folder is listed. It may wait for more urgent work, or raise."""
        self.fam = fam
        self.before_listing = before_listing
        self._damage = DamageList(fam)
        self._scanner = Scanner(fam)
        self._last_read: dict[object, tuple[object, Sequence[Any]]] = {}
        self.runs = record.Book(fam)
        self.proposals = logs.Reader(fam)
        self._transcripts: dict[Path, Transcript] = {}
        self._may_list = True
        self._folders: dict[tuple[str, ...], Records[Any]] = {}
        self._followers: dict[str, Follower] = {}
        self._archived: list[Session] = []

    def as_last_listed(self) -> "History":
        """A quick reader of the same caches, which lists no folder."""
        quick = copy.copy(self)
        quick._may_list = False
        return quick

    def messages(self, actor: str, state: str) -> Records[message.Message]:
        if (key := (actor, state)) not in self._folders:
            self._folders[key] = Records(
                message.folder(self.fam, *key), partial(message.load, self.fam, *key)
            )
        return self._folders[key]

    def unread(self, actor: str) -> Records[envelope.Envelope]:
        if (actor,) not in self._folders:
            folder, load = (
                message.folder(self.fam, actor, message.NEW),
                partial(envelope.load, self.fam, actor),
            )
            self._folders[actor,] = Records(
                folder, load, cache.summary(self.fam, "unread", Kept[envelope.Envelope], actor)
            )
        return self._folders[actor,]

    def tasks(self, status: str, owner: str = "") -> Records[task.Task]:
        if (key := ("tasks", status, owner)) not in self._folders:
            load = partial(task.load, self.fam, status, owner)
            self._folders[key] = Records(task.folder(self.fam, status, owner), load)
        return self._folders[key]

    def session(self, slug: str) -> Session:
        if slug not in self._followers:
            self._followers[slug] = Follower(self.fam, slug)
        return self._followers[slug].read()

    def transcript(self, run: record.Record) -> Transcript:
        """Only the last one is kept."""
        if (path := record.events_path(self.fam, run)) not in self._transcripts:
            self._transcripts.clear()
            self._transcripts[path] = Transcript(path)
        return self._transcripts[path].refresh()

    def names(self, records: Records[Any], last: int = sys.maxsize) -> list[str]:
        """At least the `last` ones. A folder that can't be listed has none, and the snapshot reports it."""
        if not self._may_list:
            return records.listing.known
        self.before_listing()
        with suppress(Refused):
            return records.listing.names(last, self.before_listing)
        return []

    def _last(self, records: Records[T], names: list[str], number: int) -> tuple[T, ...]:
        return records.refresh(names[-number:]) if self._may_list else records.good[-number:]

    def damage_in(self, records: Records[Any], actor: str = "") -> list[Damage]:
        return [
            self._damage.at(records.listing.folder / name, why, actor) for name, why in records.bad.items()
        ]

    def mail(
        self, actors: Sequence[str], state: str, most: int
    ) -> tuple[list[message.Message | Damage], int]:
        """The newest messages in that state, and how many older ones there are."""
        folders = {actor: self.messages(actor, state) for actor in actors}
        names = {actor: self.names(records, most) for actor, records in folders.items()}
        newest = heapq.merge(*(zip(reversed(names[actor]), repeat(actor)) for actor in actors), reverse=True)
        wanted = Counter(actor for _, actor in islice(newest, most))
        found = [
            m
            for actor, number in self._pausing(wanted.items())
            for m in self._last(folders[actor], names[actor], number)
        ]
        damage = [damage for actor in wanted for damage in self.damage_in(folders[actor], actor)]
        older = sum(records.listing.total for records in folders.values()) - wanted.total()
        return [*damage, *sorted(found, key=lambda one: one.file_name, reverse=True)], older

    def done_tasks(self, most: int) -> tuple[list[task.Task | Damage], int]:
        """The same, with the last to be done first."""
        records = self.tasks(task.DONE)
        done = sorted(self._last(records, self.names(records, most), most), key=lambda one: -one.completed_at)
        return [*self.damage_in(records), *done], max(records.listing.total - most, 0)

    def _unless_unchanged(
        self, key: object, path: Path, most: int, read: Callable[[], Sequence[T]]
    ) -> Sequence[T]:
        seen, found = self._last_read.get(key, (None, ()))
        if self._may_list and (now := (files.stamp(path), most)) != seen:
            self.before_listing()
            self._last_read[key] = (None if files.is_fresh(path) else now, found := read())
        return found[-most:]

    def held_claims(self, most: int) -> list[claims.Claim]:
        """Among the `most` latest claims."""
        path, read = claims.ledger(self.fam).path, partial(claims.latest, self.fam, most)
        return [one for one in self._unless_unchanged("claims", path, most, read) if one.state == claims.HELD]

    def alerts(self, actor: str, most: int) -> Sequence[Alert]:
        path, read = alerts.ledger(self.fam, actor).path, partial(alerts.latest, self.fam, actor, most)
        return self._unless_unchanged(path, path, most, read)

    def ended_proposals(self, most: int) -> Sequence[Proposal]:
        def read() -> list[Proposal]:
            found = map(self.proposals.get, self._pausing(logs.last_ended(self.fam, most)))
            return [one for one in found if one and one.state != OPEN]

        return self._unless_unchanged("proposals", logs.folder(self.fam), most, read)

    def closed_contracts(self, most: int) -> Sequence[Contract]:
        return book.closed(self.fam, self._scanner, most)

    def archived_sessions(self, slugs: Sequence[str], most: int) -> list[Session]:
        """Those written to last."""
        if self._may_list and slugs:
            latest = sorted(slugs, key=partial(session.written_at, self.fam), reverse=True)
            self._archived[:] = map(self.session, self._pausing(latest[:most]))
        wanted = set(slugs)
        return [one for one in self._archived[:most] if one.slug in wanted]

    def _pausing(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.before_listing()
            yield item


def rows_above(fam: Fam, item: object) -> int:
    """How much history a list must read to reach the item, at most. Unread mail is listed first."""
    if isinstance(item, record.Record):
        return sum(1 for _ in record.Book(fam).every(item.started_at))
    if not isinstance(item, message.Message | task.Task):
        return len(session.slugs(fam))
    folder = (
        message.path_of(fam, item) if isinstance(item, message.Message) else task.path_of(fam, item)
    ).parent
    unread = len(files.listing(folder.with_name(message.NEW)))
    return unread + sum(name >= item.file_name for name in files.listing(folder))
