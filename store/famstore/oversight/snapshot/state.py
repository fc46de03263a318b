"""The fam at one moment, frozen. It holds the live work; history is read only when someone asks."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from famstore.checkouts.set_aside import Aside
from famstore.checkouts.train import Train
from famstore.checks.claims import Claim
from famstore.checks.workers.record import Fleet
from famstore.contracts.scanning import Scan
from famstore.drift.alerts import Alert
from famstore.fam.presence import Liveness
from famstore.fam.settings import Settings
from famstore.forge.record import Pull
from famstore.lazy import cached_property
from famstore.loops import availability
from famstore.loops.by_hand import ByHand
from famstore.loops.night import Evening, Night
from famstore.loops.status import LoopView
from famstore.mail.envelope import Envelope, Envelopes
from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.oversight.dismissals import digest
from famstore.oversight.notifiers import NotifierFault
from famstore.permissions.requests import Request
from famstore.pipeline import AgentState, Change, Crew, GateContext, TaskStanding, judge
from famstore.plans.offers import Offers
from famstore.proposals.fold import Proposal
from famstore.proposals.mergeability import Mergeability
from famstore.runs.record import Record
from famstore.sessions.session import Session
from famstore.tasks.task import Task
from famstore.tasks.waiting import Waiters
from famstore.team.changes import Work
from famstore.text import clock_time, count, listed


class Damage(Struct, frozen=True):
    """Something in the store that can't be read, or is where it should not be."""

    path: str
    """From the fam's root."""
    cause: str
    since: float
    actor: str = ""
    line: int = 0
    """For a log, the first damaged line. The rest of the file is sound."""
    stamp: str = ""


class Stranded(Struct, frozen=True):
    """A task that botfam moved to `tmp/` and never moved on."""

    path: str
    task: Task
    since: float


class SecondRoot(Struct, frozen=True):
    """Another fam folder for the same repo."""

    root: Path
    stranded: tuple[Message, ...]
    since: float
    is_the_repos: bool
    """The repo leads there, so it is this root that is the stray one."""


class Overlap(Struct, frozen=True):
    actors: tuple[str, ...]
    paths: tuple[str, ...]


class ForgeMatter(Struct, frozen=True):
    """Something about the pull request that only the operator can move on."""

    kind: str
    version: str
    """Changes when a dismissal should end."""
    summary: str
    text: str = ""
    """Someone's own words, or a check's."""


class Survey(Struct, frozen=True):
    """What takes git, or a look outside the fam, and so is refreshed less often."""

    work: tuple[Work, ...] = ()
    worktrees: dict[str, Path] = {}
    second_roots: dict[Path, bool] = {}
    mergeability: dict[str, Mergeability] = {}
    """Of the open proposals, by commit."""
    done: bool = False
    has_a_remote: bool = False


class Progress(Struct, frozen=True):
    """Of the plan that was loaded last. Cancelled tasks don't count."""

    file: str
    done: int
    """Those that can land, or have."""
    total: int
    moved_at: float
    is_over: bool
    """Each of its tasks is done, or has been lost."""
    added: int = 0
    """The tasks that agents have added beside it, and that have not landed."""
    added_by: str = ""
    """The agent that loaded it, if the operator has loaded none."""

    def in_words(self) -> str:
        whose = f"{self.added_by}'s plan" if self.added_by else "Plan"
        return f"{whose} {self.done:,} of {self.total:,} done" + f", {self.added:,} more from agents" * bool(
            self.added
        )


class Board(Struct, frozen=True, dict=True):
    proposals: dict[str, Proposal] = {}
    """The open ones and those that they need, by id."""
    tasks: dict[str, Task] = {}
    """Those that they need, and that have no change to give."""
    train: Train = Train()
    is_tended: bool = False
    offers: dict[str, Offers] = {}
    queued: tuple[TaskStanding, ...] = ()
    completed: tuple[TaskStanding, ...] = ()
    """Those with an open proposal, and those that the plan or a queued task still needs."""
    progress: Progress | None = None
    awaited: frozenset[str] = frozenset()
    """The ids of the tasks that a queued one still waits for."""
    planned: tuple[TaskStanding, ...] = ()
    """The plan's tasks, in its file's order."""
    plan_title: str = ""
    planned_at: float = 0

    @cached_property
    def waiters(self) -> Waiters:
        return Waiters(each.task for each in self.queued)

    @cached_property
    def judged(self) -> dict[str, Change]:
        """A board is made anew when anything changes that the gate looks at, so these last as long as it does."""
        return {}


class Unproposed(Struct, frozen=True):
    """An agent's work that no proposal holds."""

    work: Work

    @property
    def summary(self) -> str:
        parts = ((self.work.loose, "commit"), (len(self.work.uncommitted), "uncommitted file"))
        return listed(count(*each) for each in parts if each[0])


class Mailbox(Struct, frozen=True):
    actor: str
    in_roster: bool
    liveness: Liveness
    unread: Envelopes
    reservations: tuple[Reservation, ...]
    set_aside: tuple[Message, ...] = ()
    """Expired and parked mail that the operator has not dismissed."""
    last_wrote: float = 0
    loop: LoopView | None = None
    run: Record | None = None
    """The one under way, or one whose loop was killed."""
    by_hand: ByHand | None = None
    alerts: tuple[Alert, ...] = ()
    """Those that the operator has not acked, less old ones that the agent answered and that are no danger."""

    @property
    def envelopes(self) -> Sequence[Envelope]:
        """For going through all of the unread mail, which would otherwise open each message."""
        return self.unread.packed

    @property
    def agent_state(self) -> AgentState:
        unread, taken = (
            frozenset(
                str(one.payload.get("proposal_id") or one.payload.get("task_id")) for one in mail if one.wakes
            )
            for mail in (
                (one.open() for one in self.envelopes if one.asks),
                (one.message for one in self.reservations),
            )
        )
        return availability.of(self.loop, self.by_hand)._replace(unread=unread, taken=taken)


class Snapshot(Struct, frozen=True, kw_only=True, dict=True):
    root: Path
    name: str
    taken_at: float
    settings: Settings
    read_only: str
    """Why this famtui can't write here, if it can't."""
    mailboxes: tuple[Mailbox, ...]
    open_tasks: tuple[Task, ...]
    leases: tuple[Task, ...]
    sessions: tuple[Session, ...]
    """Those that are not archived."""
    archived: tuple[str, ...]
    damage: tuple[Damage, ...]
    stranded: tuple[Stranded, ...]
    second_roots: tuple[SecondRoot, ...]
    survey: Survey
    proposals: tuple[Proposal, ...]
    """Those that are open."""
    board: Board
    claims: tuple[Claim, ...]
    """Those that are unchecked, or failed."""
    claims_made: int
    contracts: Scan
    alerts: tuple[Alert, ...]
    """Less the old ones that were dealt with."""
    requests: tuple[Request, ...]
    """Those that are open."""
    awaited: frozenset[str]
    """The ids of those whose calls are being held."""
    night: Night | None
    evening: Evening
    notifier_faults: tuple[NotifierFault, ...]
    dismissed: frozenset[str]
    """The digests of trouble that has no file to move, and that the operator has dismissed."""
    snoozed: frozenset[str]
    """The fingerprints of snoozed findings."""
    handled: dict[str, float] = {}
    fleet: Fleet = Fleet(is_up=False)
    pull: Pull = Pull()
    lost_in_pull: tuple[Proposal, ...] = ()
    """The changes that the open pull request has, though they have been dropped or withdrawn."""
    asides: tuple[Aside, ...] = ()
    """Work that was set aside, and has not been taken up again."""

    @property
    def reservations(self) -> list[Reservation]:
        return [reservation for mailbox in self.mailboxes for reservation in mailbox.reservations]

    @cached_property
    def agents(self) -> list[Mailbox]:
        return [mailbox for mailbox in self.mailboxes if mailbox.in_roster and mailbox.actor != "operator"]

    def context(self, now: float) -> GateContext:
        if (known := vars(self).get("_context")) is None or known.now != now:
            board, from_git = self.board, self.survey.mergeability
            known = GateContext(
                self.settings, now, board.proposals, board.tasks, board.train, board.is_tended, from_git
            )
            known = known.remembering(board.judged) if board.proposals else known
            vars(self)["_context"] = known  # what it works out serves every change
        return known

    def change(self, proposal: Proposal, now: float) -> Change:
        return judge(proposal, self.context(now))

    @cached_property
    def crew(self) -> Crew:
        return Crew({box.actor: box.agent_state for box in self.agents}, self.board.offers)

    @property
    def train(self) -> Train:
        return self.board.train

    def handled_at(self, *keys: str) -> float:
        """When the operator last saw to any of these."""
        return max((self.handled.get(digest(key), 0) for key in keys), default=0) if self.handled else 0

    def was_just_handled(self, key: str, now: float) -> bool:
        return now - self.handled_at(key) < self.settings.thresholds.backlog_after

    @cached_property
    def last_night(self) -> float:
        """When the last night ended. For one that was killed, that is just after its last sign of life."""
        if not self.night or self.night.ended_at:
            return (self.night and self.night.ended_at) or 0
        signs = (max(box.last_wrote, box.loop.status.since if box.loop else 0) for box in self.agents)
        return max(self.night.started_at, *signs, 0) + 1

    @cached_property
    def is_night(self) -> bool:
        return self.board.is_tended or any(box.loop and box.loop.alive for box in self.agents)

    @cached_property
    def how_the_night_ended(self) -> str:
        """Empty while one is on, and before the first."""
        if not self.night or self.is_night:
            return ""
        why = self.night.why_it_ended
        return f"The night stopped at {clock_time(self.last_night, self.taken_at)}{f': {why}' * bool(why)}."

    def waits_for_the_night(self, actor: str) -> bool:
        """A night would wake it, and none is on."""
        chosen = self.settings.agent(actor)
        return bool(chosen.program or chosen.exec) and not any(
            box.loop and box.loop.alive for box in self.mailboxes
        )

    def is_being_run(self, actor: str) -> bool:
        """Its loop has a run under way, and so renews its leases and will end it in time."""
        mailbox = self.mailbox(actor)
        return bool(mailbox and mailbox.loop and mailbox.loop.is_running)

    def mailbox(self, actor: str) -> Mailbox | None:
        return self._by_actor.get(actor)

    @cached_property
    def _by_actor(self) -> dict[str, Mailbox]:
        return {mailbox.actor: mailbox for mailbox in self.mailboxes}

    @cached_property
    def _last_signs(self) -> dict[str, float]:
        signs = [
            *((lease.claimed_at, lease.owner) for lease in self.leases),
            *((one.ts, one.sender) for box in self.mailboxes for one in box.envelopes[-5:]),
            *((entry.ts, entry.actor) for session in self.sessions for entry in session.entries[-5:]),
        ]
        return {actor: ts for ts, actor in sorted(signs)}

    def last_active(self, mailbox: Mailbox) -> float:
        """botfam leaves no mark of an actor's writes, so its records are consulted too."""
        held = (reservation.since for reservation in mailbox.reservations)
        return max(mailbox.last_wrote, self._last_signs.get(mailbox.actor, 0), *held, 0)
