"""Takes snapshots. Looking changes nothing, takes no lock, and skips nothing silently.

An observer remembers what it has parsed, so the next snapshot costs a `stat` for each folder that did not
change. It belongs to one thread.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from famstore.checkouts import set_aside, train
from famstore.checks.workers import record as workers
from famstore.contracts.scanning import Scan
from famstore.disk import files
from famstore.disk.folders import Listing, Records, Twins
from famstore.disk.locks import LockTable
from famstore.disk.summaries import MANY
from famstore.drift.alerts import Alert
from famstore.fam import presence, settings
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.fam.records import is_file_name
from famstore.forge import record as pulls
from famstore.loops import by_hand, night
from famstore.loops import status as loops
from famstore.mail import holds
from famstore.mail.envelope import messages_in
from famstore.mail.message import CUR, EXPIRED, PARKED, PROCESSING, Message
from famstore.oversight import dismissals, handled, notifiers
from famstore.oversight.snapshot import strays
from famstore.oversight.snapshot.board import Boards
from famstore.oversight.snapshot.damage import DamageList
from famstore.oversight.snapshot.history import History
from famstore.oversight.snapshot.ledgers import Ledgers
from famstore.oversight.snapshot.state import Board, Mailbox, Snapshot, Survey
from famstore.permissions import requests
from famstore.proposals.fold import DROPPED, WITHDRAWN, Proposal
from famstore.runs import record
from famstore.sessions import session
from famstore.tasks import questions
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task

T = TypeVar("T")

_NO_SURVEY = Survey()


def _as_kept(leases: Sequence[Task], mailboxes: Sequence[Mailbox], now: float) -> tuple[Task, ...]:
    boxes = {box.actor: box for box in mailboxes}

    def pending(actor: str, sender: str, since: float) -> Iterator[Message]:
        if box := boxes.get(actor):
            recent = takewhile(lambda one: one.ts >= since - 1, reversed(box.envelopes))
            unread = (one.open() for one in recent if one.sender == sender)
            yield from (
                one for one in (*unread, *(r.message for r in box.reservations)) if not one.has_expired(now)
            )

    return tuple(
        questions.kept(
            one, pending(OPERATOR, one.owner, one.claimed_at), pending(one.owner, OPERATOR, one.claimed_at)
        )
        for one in leases
    )


class Observer:
    def __init__(
        self, fam: Fam, before_listing: Callable[[], None] = lambda: None, *, is_hurried: bool = False
    ) -> None:
        """In a hurry, the first look checks deep folders neither for edits nor for duplicates. Later ones do."""
        self.fam = fam
        self._is_hurried = is_hurried
        self._table = LockTable()
        if is_hurried:
            Thread(target=self._table.read_now, daemon=True).start()
        self.history = History(fam, before_listing)
        self._damage = DamageList(fam)
        self._ledgers = Ledgers(fam, self._damage)
        self.watched: list[Path] = [fam.root]
        """The folders in which a change would alter the last snapshot."""
        self._listings: dict[str, Listing] = {}
        self._twins: dict[str, Twins] = defaultdict(partial(Twins, is_hurried=is_hurried))
        self._settings = ("", settings.Settings())
        self._requests = Records(requests.folder(fam, requests.OPEN), partial(requests.load, fam))
        self._faults = Records(notifiers.faults_folder(fam), partial(notifiers.load_fault, fam))
        self._asides = Records(set_aside.folder(fam), partial(set_aside.load, fam))
        self._boards = Boards(fam, self._ledgers.reader)
        self._watching: list[Path] = []
        self._archived = frozenset[str]()
        self._operator_acted, self._recheck_at = "", 0.0

    def snapshot(self, survey: Survey = _NO_SURVEY) -> Snapshot:
        fam = self.fam
        taken_at = fam.clock()
        self._damage.found.clear()
        self._watching = [fam.root, fam.own, by_hand.folder(fam)]
        if not files.exists(fam.root):
            self._damage.add(fam.root, "the fam's folder is gone")
        self._damage.check_room()
        self._damage.check_manifest()
        self._damage.check_outbox(taken_at)
        current = self._read_settings()
        table, self._table = self._table, LockTable()
        actors: list[str] = self._damage.guarded(fam.root, fam.mailboxes, [])
        alerts: tuple[Alert, ...] = self._damage.guarded(fam.own / "drift", self._ledgers.alerts, ())
        mailboxes = tuple(self._mailbox(actor, current.thresholds, table, alerts) for actor in actors)
        self._is_hurried = False
        open_tasks, leases = self._tasks()
        leases = _as_kept(leases, mailboxes, taken_at)
        sessions, archived = self._sessions()
        stranded = self._damage.check_staging(taken_at)
        second_roots = (
            strays.second_root(fam, root, is_the_repos) for root, is_the_repos in survey.second_roots.items()
        )
        snoozed = frozenset(self._names(fam.relative(dismissals.snoozes(fam))))
        dismissed = frozenset(self._names(fam.relative(dismissals.in_place_folder(fam))))
        seen_to = handled.times(self._names(fam.relative(handled.folder(fam))))
        asked = self._live(self._requests)
        faults, asides = self._live(self._faults), self._live(self._asides)
        proposals: tuple[Proposal, ...] = self._damage.guarded(
            fam.own / "proposals", self._ledgers.proposals, ()
        )
        self._watching += [workers.folder(fam)] * current.has_workers
        self.watched = [train.home(fam), *self._watching, *self._ledgers.folders()]
        return Snapshot(
            root=fam.root,
            name=fam.name,
            taken_at=taken_at,
            settings=current,
            read_only=str(fam.why_read_only() or ""),
            mailboxes=mailboxes,
            open_tasks=open_tasks,
            leases=leases,
            sessions=sessions,
            archived=archived,
            stranded=stranded,
            second_roots=self._damage.guarded(fam.root, lambda: tuple(filter(None, second_roots)), ()),
            survey=survey,
            snoozed=snoozed,
            dismissed=dismissed,
            handled=seen_to,
            asides=asides,
            fleet=workers.read(fam, current, table),
            pull=(pull := pulls.read(fam)),
            lost_in_pull=self._lost_in(pull),
            proposals=proposals,
            board=self._damage.guarded(
                fam.own,
                partial(self._boards.board, open_tasks, leases, proposals, current, survey, table),
                Board(),
            ),
            claims=(doubts := self._ledgers.claims()).claims,
            claims_made=doubts.total,
            contracts=self._damage.guarded(
                fam.own / "contracts", partial(self._ledgers.contracts, current), Scan()
            ),
            alerts=alerts,
            requests=asked,
            awaited=frozenset(one.id for one in asked if requests.is_awaited(fam, one.id, table)),
            night=(last_night := night.read(fam)),
            evening=night.last_evening(fam, last_night),
            notifier_faults=faults,
            damage=tuple(dict.fromkeys(self._damage.found)),
        )

    def _lost_in(self, pull: pulls.Pull) -> tuple[Proposal, ...]:
        found = (self._ledgers.reader.get(each) for each, _ in sorted(pull.changes) if pull.is_open)
        return tuple(one for one in found if one and one.state in (DROPPED, WITHDRAWN))

    def _live(self, records: Records[T], actor: str = "") -> tuple[T, ...]:
        self._watching.append(records.listing.folder)
        read = records.take_on_trust if self._is_hurried else records.refresh
        found: tuple[T, ...] = self._damage.guarded(records.listing.folder, read, ())
        self._damage.found += self.history.damage_in(records, actor)
        return found

    def _names(self, relative: str) -> list[str]:
        if relative not in self._listings:
            self._listings[relative] = Listing(self.fam.root / relative)
        listing = self._listings[relative]
        self._watching.append(listing.folder)
        return self._damage.guarded(listing.folder, listing.names, [])

    def _check_strays(self, relative: str, actor: str = "") -> None:
        """A record beside the state folders has no state, so nobody would ever get it."""
        for name in self._names(relative):
            if is_file_name(name):
                self._damage.add(self.fam.root / relative / name, "it is outside every state's folder", actor)

    def _read_settings(self) -> settings.Settings:
        path = settings.path(self.fam)
        if (stamp := f"{files.stamp(path)} {self.fam.roster}") != self._settings[0]:
            self._settings = (stamp, settings.load(self.fam))
        if problems := self._settings[1].problems:
            self._damage.add(path, " ".join(problems).removesuffix("."))
        return self._settings[1]

    def _mailbox(
        self, actor: str, limits: settings.Thresholds, table: LockTable, alerts: Sequence[Alert]
    ) -> Mailbox:
        fam = self.fam
        self._check_strays(actor, actor)
        new, processing = self.history.unread(actor), self.history.messages(actor, PROCESSING)
        unread, reserved = messages_in(self._live(new, actor)), self._live(processing, actor)
        self._check_twins(actor, [new, processing, self.history.messages(actor, CUR)], actor)
        loop = presence.is_seated(fam, actor, "loop", table)
        return Mailbox(
            actor,
            in_roster=actor == OPERATOR or not fam.roster or actor in fam.roster,
            liveness=presence.liveness(fam, actor, table),
            unread=unread,
            reservations=tuple(holds.reservation(fam, held, limits.stuck_after, table) for held in reserved),
            set_aside=(*self._set_aside(actor, EXPIRED), *self._set_aside(actor, PARKED)),
            loop=(view := loops.view(fam, actor, alive=loop is not False)),
            run=record.live(fam, actor, table) if view and view.status.state == loops.RUNNING else None,
            by_hand=by_hand.of(fam, actor, limits.silent_after, table),
            alerts=tuple(a for a in alerts if a.actor == actor and a.operator_outcome is None),
            last_wrote=found.st_mtime if (found := files.status(fam.last_wrote(actor))) else 0,
        )

    def _set_aside(self, actor: str, state: str) -> tuple[Message, ...]:
        """Only what the operator has not dismissed is opened."""
        records = self.history.messages(actor, state)
        self.history.before_listing()
        names: list[str] = self._damage.guarded(records.listing.folder, records.listing.names, [])
        if not names:
            return ()
        dismissed = set(self._names(self.fam.relative(dismissals.mail_folder(self.fam, actor))))
        found = records.refresh([name for name in names if name not in dismissed])
        self._damage.found += self.history.damage_in(records, actor)
        return found

    def _tasks(self) -> tuple[tuple[Task, ...], tuple[Task, ...]]:
        self._check_strays("tasks")
        claimed = {owner: self.history.tasks(CLAIMED, owner) for owner in self._names("tasks/claimed")}
        open_tasks = self._live(queue := self.history.tasks(OPEN))
        leases = tuple(lease for owner, held in claimed.items() for lease in self._live(held, owner))
        self._check_twins("tasks", [queue, *claimed.values(), self.history.tasks(DONE)])
        return open_tasks, leases

    def _check_twins(self, key: str, folders: list[Records[Any]], actor: str = "") -> None:
        history = folders[-1].listing.folder
        self._damage.guarded(history, partial(files.check_listable, history), None)
        for path, other in self._twins[key].find(folders[:-1], history):
            self._damage.add(path, f"it is a duplicate of the one in {self.fam.relative(other)}/", actor)

    def _sessions(self) -> tuple[tuple[session.Session, ...], tuple[str, ...]]:
        active, archived, known = [], [], self._still_archived()
        for slug in self._names("sessions"):
            if slug in known or session.is_archived(self.fam, slug):
                archived.append(slug)
                continue
            home = session.folder(self.fam, slug)
            if not home.is_dir():
                self._damage.add(home, "it is not a session's folder")
                continue
            self._watching.append(home)
            active.append(current := self.history.session(slug))
            for name, cause in current.problems.items():
                self._damage.add(home / name, cause)
            if lines := current.damaged_lines:
                more = f", and {len(lines) - 1} more" if len(lines) > 1 else ""
                cause = f"line {lines[0].line} can't be read, because {lines[0].cause}{more}"
                self._damage.add_log(home / session.LOG, cause, lines[0].line)
        if len(archived) != len(known):
            self._archived = frozenset(archived)
        return tuple(active), tuple(archived)

    def _still_archived(self) -> frozenset[str]:
        """Only the operator reopens a session. So many are checked when they have acted, and now and then."""
        acted = files.stamp(self.fam.last_wrote(OPERATOR))
        if len(self._archived) < MANY or acted != self._operator_acted or time.monotonic() > self._recheck_at:
            self._archived, self._operator_acted, self._recheck_at = frozenset(), acted, time.monotonic() + 30
        return self._archived
