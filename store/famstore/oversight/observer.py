"""Takes snapshots. Looking changes nothing, takes no lock, and skips nothing silently.

An observer remembers what it has parsed, so the next snapshot costs a `stat` for each folder that did not
change. It belongs to one thread.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from famstore.contracts.scanning import Scan
from famstore.disk import files
from famstore.disk.folders import Listing, Records, Twins
from famstore.disk.locks import LockTable
from famstore.drift.alerts import Alert
from famstore.fam import presence, settings
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.fam.records import is_file_name
from famstore.fam.settings import Settings
from famstore.mail import holds, message
from famstore.mail.message import CUR, EXPIRED, NEW, PARKED, PROCESSING, Message
from famstore.oversight import marks, strays
from famstore.oversight.damage import DamageList
from famstore.oversight.ledgers import Ledgers
from famstore.oversight.snapshot import Damage, Mailbox, Snapshot, Survey
from famstore.sessions import session
from famstore.sessions.session import Follower, Session
from famstore.tasks import task
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task
from famstore.waking import permissions
from famstore.waking import status as loops

T = TypeVar("T")

_NO_SURVEY = Survey()


class Observer:
    def __init__(self, fam: Fam, vet: Callable[[Settings], list[str]] | None = None) -> None:
        """`vet` says what is wrong with the settings that only a front end understands."""
        self.fam = fam
        self.hurried = False
        """While set, history is given as it was last read, and none is read."""
        self.breathe: Callable[[], None] = lambda: None
        """Called between folders, so that whoever is looking can let more urgent work go first."""
        self._vet = vet
        self._damage = DamageList(fam)
        self.ledgers = Ledgers(fam, self._damage)
        self.watched: list[Path] = [fam.root]
        """The folders in which a change would alter the last snapshot."""
        self._folders: dict[tuple[str, ...], Records[Any]] = {}
        self._listings: dict[str, Listing] = {}
        self._followers: dict[str, Follower] = {}
        self._twins: dict[str, Twins] = {}
        self._settings = ("", settings.Settings())
        self._requests = Records(permissions.folder(fam, permissions.OPEN), partial(permissions.load, fam))
        self._archived: list[Session] = []
        self._watching: list[Path] = []

    def snapshot(self, survey: Survey = _NO_SURVEY) -> Snapshot:
        fam = self.fam
        taken_at = fam.clock()
        self._damage.found.clear()
        self._watching = [fam.root, fam.own]
        if not files.exists(fam.root):
            self._damage.add(fam.root, "the fam's folder is gone")
        self._damage.check_room()
        self._damage.check_manifest()
        self._damage.check_outbox(taken_at)
        current = self._read_settings()
        table = LockTable()
        actors: list[str] = self._damage.guarded(fam.root, fam.mailboxes, [])
        alerts: tuple[Alert, ...] = self._damage.guarded(fam.own / "drift", self.ledgers.alerts, ())
        mailboxes = tuple(
            self._mailbox(actor, current.thresholds.stuck_after, table, alerts) for actor in actors
        )
        open_tasks, leases = self._tasks()
        sessions, archived = self._sessions()
        stranded = self._damage.check_staging(taken_at)
        rivals = (strays.rival(fam, root, is_the_repos) for root, is_the_repos in survey.rivals.items())
        snoozed = frozenset(self._names(fam.relative(marks.snoozes(fam))))
        accepted = frozenset(self._names(fam.relative(marks.acceptances(fam))))
        requests = self._live(self._requests)
        self.watched = self._watching + self.ledgers.folders()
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
            rivals=self._damage.guarded(fam.root, lambda: tuple(filter(None, rivals)), ()),
            survey=survey,
            snoozed=snoozed,
            accepted=accepted,
            proposals=self._damage.guarded(fam.own / "proposals", self.ledgers.proposals, ()),
            claims=self.ledgers.claims(),
            contracts=self._damage.guarded(
                fam.own / "contracts", partial(self.ledgers.contracts, current), Scan()
            ),
            alerts=alerts,
            requests=requests,
            damage=tuple(dict.fromkeys(self._damage.found)),
        )

    # History, on request.

    def messages(self, actor: str, state: str) -> Records[Message]:
        key = (actor, state)
        if key not in self._folders:
            self._folders[key] = Records(
                message.folder(self.fam, *key), partial(message.load, self.fam, *key)
            )
        return self._folders[key]

    def tasks(self, status: str, owner: str = "") -> Records[Task]:
        key = ("tasks", status, owner)
        if key not in self._folders:
            load = partial(task.load, self.fam, status, owner)
            self._folders[key] = Records(task.folder(self.fam, status, owner), load)
        return self._folders[key]

    def follower(self, slug: str) -> Follower:
        if slug not in self._followers:
            self._followers[slug] = Follower(self.fam, slug)
        return self._followers[slug]

    def history(self, records: Records[Any], last: int = sys.maxsize) -> list[str]:
        """At least the `last` names in a folder of finished work. One that can't be listed has none."""
        if self.hurried:
            return records.listing.known
        self.breathe()
        return self._damage.guarded(records.listing.folder, partial(records.listing.names, last), [])

    def archived_sessions(self, slugs: Sequence[str], most: int) -> list[Session]:
        """Those written to last."""
        if not self.hurried:
            latest = sorted(slugs, key=partial(session.written_at, self.fam), reverse=True)
            self._archived = [self.follower(slug).read() for slug in latest[:most]]
        return [one for one in self._archived if one.slug in slugs]

    def damage_in(self, records: Records[Any], actor: str = "") -> Iterator[Damage]:
        for name, cause in records.bad.items():
            yield self._damage.at(records.listing.folder / name, cause, actor)

    # The parts of a snapshot.

    def _live(self, records: Records[T], actor: str = "") -> tuple[T, ...]:
        self._watching.append(records.listing.folder)
        found: tuple[T, ...] = self._damage.guarded(records.listing.folder, records.refresh, ())
        self._damage.found += self.damage_in(records, actor)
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
            loaded = settings.load(self.fam)
            more = self._vet(loaded) if self._vet else []
            self._settings = (stamp, replace(loaded, problems=(*loaded.problems, *more)))
        if problems := self._settings[1].problems:
            self._damage.add(path, " ".join(problems).removesuffix("."))
        return self._settings[1]

    def _mailbox(self, actor: str, stuck_after: float, table: LockTable, alerts: Sequence[Alert]) -> Mailbox:
        fam = self.fam
        self._check_strays(actor, actor)
        unread = self._live(self.messages(actor, NEW), actor)
        reserved = self._live(self.messages(actor, PROCESSING), actor)
        self._check_twins(actor, [self.messages(actor, state) for state in (NEW, PROCESSING, CUR)], actor)
        server, loop = presence.seats(fam, actor, table)
        return Mailbox(
            actor,
            in_roster=actor == OPERATOR or not fam.roster or actor in fam.roster,
            liveness=presence.liveness(server, loop),
            unread=unread,
            reservations=tuple(holds.reservation(fam, held, stuck_after, table) for held in reserved),
            set_aside=(*self._set_aside(actor, EXPIRED), *self._set_aside(actor, PARKED)),
            loop=loops.view(fam, actor, alive=loop is not False),
            alerts=tuple(a for a in alerts if a.actor == actor and a.operator_outcome is None),
            last_wrote=found.st_mtime if (found := files.status(fam.last_wrote(actor))) else 0,
        )

    def _set_aside(self, actor: str, state: str) -> tuple[Message, ...]:
        """Only what the operator has not let rest is opened."""
        records = self.messages(actor, state)
        if not (names := self.history(records)):
            return ()
        rested = set(self._names(self.fam.relative(marks.resting(self.fam, actor))))
        found = records.refresh([name for name in names if name not in rested])
        self._damage.found += self.damage_in(records, actor)
        return found

    def _tasks(self) -> tuple[tuple[Task, ...], tuple[Task, ...]]:
        self._check_strays("tasks")
        owners = self._names("tasks/claimed")
        open_tasks = self._live(self.tasks(OPEN))
        leases = tuple(lease for owner in owners for lease in self._live(self.tasks(CLAIMED, owner), owner))
        self._check_twins(
            "tasks", [self.tasks(OPEN), *(self.tasks(CLAIMED, o) for o in owners), self.tasks(DONE)]
        )
        return open_tasks, leases

    def _check_twins(self, key: str, folders: list[Records[Any]], actor: str = "") -> None:
        if key not in self._twins:
            self._twins[key] = Twins()
        history = folders[-1].listing.folder
        self._damage.guarded(history, partial(files.check_listable, history), None)
        for path, other in self._twins[key].find(folders[:-1], history):
            self._damage.add(path, f"it is a duplicate of the one in {self.fam.relative(other)}/", actor)

    def _sessions(self) -> tuple[tuple[Session, ...], tuple[str, ...]]:
        active, archived = [], []
        for slug in self._names("sessions"):
            if session.is_archived(self.fam, slug):
                archived.append(slug)
                continue
            home = session.folder(self.fam, slug)
            if not home.is_dir():
                self._damage.add(home, "it is not a session's folder")
                continue
            self._watching.append(home)
            active.append(current := self.follower(slug).read())
            for name, cause in current.problems.items():
                self._damage.add(home / name, cause)
            if lines := current.damaged_lines:
                more = f", and {len(lines) - 1} more" if len(lines) > 1 else ""
                cause = f"line {lines[0].line} can't be read, because {lines[0].cause}{more}"
                self._damage.add_log(home / session.LOG, cause, lines[0].line)
        return tuple(active), tuple(archived)
