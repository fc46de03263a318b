"""Every type of item that a finding can be about, or an action applied to: one record for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from famstore.checkouts import set_aside
from famstore.checkouts.set_aside import Aside
from famstore.checkouts.train import BRANCH, Train
from famstore.checks.claims import FAILED, Claim
from famstore.checks.workers.record import Worker
from famstore.contracts.contract import OUTSTANDING, Contract, Problem
from famstore.disk import codec
from famstore.drift.alerts import Alert
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.loops.status import LoopView
from famstore.mail import message
from famstore.mail.holds import Reservation
from famstore.mail.message import CUR, EXPIRED, PARKED, PROCESSING, Message
from famstore.oversight.notifiers import NotifierFault
from famstore.oversight.reports import timeline
from famstore.oversight.snapshot.state import (
    Damage,
    ForgeMatter,
    Mailbox,
    Overlap,
    SecondRoot,
    Stranded,
    Unproposed,
)
from famstore.permissions.requests import Request
from famstore.pipeline import TaskStanding
from famstore.proposals import logs
from famstore.proposals.fold import OPEN, Proposal
from famstore.runs.record import RUNNING, Record
from famstore.sessions import session
from famstore.sessions.session import Session
from famstore.tasks import task
from famstore.tasks.task import CLAIMED, DONE, Task
from famstore.team.changes import Work
from famstore.text import listed

T = TypeVar("T")
Target = object
"""An item of one of these types, as the operator saw it."""
RELEASE, CLOSE, SHOW, FORWARD, DISMISS, MESSAGE = "release", "close", "raw", "forward", "dismiss", "message"
PAUSE, OUTPUT, EVALUATE = "pause", "output", "evaluate"
ALLOW, STOP_RUN, START = "allow", "stop_run", "night"
EDIT, SHELL, SEND_BACK, PROPOSE, PUSH = "edit", "shell", "send_back", "propose", "push"
ALL = "*"
_ON_AN_AGENT: dict[str, str | bool] = {"take_over": True, SHELL: True}
_GONE_QUIET = "Session {} has gone quiet. Please go on with it, or write a closeout."
_WHO_FIRST = "{}: you are each changing {}. Please agree who goes first."


@dataclass(frozen=True)
class ItemType(Generic[T]):
    cls: type[T]
    id: Callable[[T], str]
    version: Callable[[T], object] = lambda item: ""
    """Changes when a snooze or a dismissal should end. Its digest is stored, so it can't be redefined."""
    actions: Callable[[T], dict[str, str | bool]] = lambda item: {}
    """For each action that needs a selection: whether it takes this item, or its label here if it does."""
    home: Callable[[T], tuple[str, str, str] | None] = lambda item: None
    """The view, the place in it and the row's key."""
    concerns: Callable[[T], Sequence[str]] = lambda item: ()
    """Who a message about it goes to."""
    stored: Callable[[Fam, T], tuple[Path, object]] | None = None
    """Its file, and its record. With None for the record, the file is shown as it is."""
    words: Callable[[T], str] = lambda item: ""
    """For a filter."""
    history: Callable[[Fam, T], list[timeline.Moment]] = lambda fam, item: []
    opening: Callable[[T], str] | None = None
    """How a message about its finding starts."""
    record: Callable[[T], Any] = lambda item: item
    """The message or task inside it, if it only wraps one."""
    dismissed_in_place: bool = False
    """It has no file to move, so dismissing it hides it until its version changes."""


def copy_key(one: Message) -> str:
    return f"{one.id}@{one.mailbox}"


def _words(one: Message | Task) -> str:
    return f"{one.id} {one.type} {codec.encode(one.payload)[:20_000].decode(errors='ignore')}"


def _record(fam: Fam, item: Target) -> tuple[Path, object]:
    return Path(id_of(item)), item


def _on_message(one: Message) -> dict[str, str | bool]:
    dismiss = "Ack" if one.mailbox == OPERATOR else "Dismiss" if one.state in (EXPIRED, PARKED) else "Park"
    unfinished = {RELEASE: one.state == PROCESSING or "Deliver", DISMISS: dismiss} if one.state != CUR else {}
    return {FORWARD: True, MESSAGE: "Reply", **unfinished}


def _on_session(one: Session) -> dict[str, str | bool]:
    closable = not (one.archived and one.is_promoted)
    return {CLOSE: closable, "compact": True, "promote": True, "archive": not one.archived or "Reopen"}


def _on_mailbox(box: Mailbox) -> dict[str, str | bool]:
    is_agent, pause = (
        box.actor != OPERATOR,
        "Resume" if box.loop and (box.loop.paused or box.loop.status.hushed) else "Pause",
    )
    dismiss = bool(box.alerts) and "Ack alert"
    steering = {PAUSE: pause, "unbind": True, STOP_RUN: bool(box.run), **_ON_AN_AGENT} if is_agent else {}
    return {OUTPUT: bool(box.loop), DISMISS: dismiss, **steering}


_TYPES: tuple[ItemType[Any], ...] = (
    ItemType[Message](
        Message,
        id=lambda m: m.id,
        actions=_on_message,
        home=lambda m: ("mail", m.mailbox, copy_key(m)),
        concerns=lambda m: [m.mailbox if m.sender == OPERATOR else m.sender],
        stored=lambda fam, m: (message.path_of(fam, m), m.stored),
        words=_words,
        history=timeline.of_message,
        opening=lambda m: "",
    ),
    ItemType[Reservation](
        Reservation,
        id=lambda r: r.message.id,
        version=lambda r: r.since,
        actions=lambda r: {RELEASE: True, FORWARD: True, DISMISS: "Park"},
        home=lambda r: ("reservations", ALL, copy_key(r.message)),
        concerns=lambda r: [r.message.mailbox],
        stored=lambda fam, r: (message.path_of(fam, r.message), r.message.stored),
        words=lambda r: _words(r.message),
        history=lambda fam, r: timeline.of_message(fam, r.message, r.since),
        opening=lambda r: f"Are you still working on “{r.message.summary}”?",
        record=lambda r: r.message,
    ),
    ItemType[Task](
        Task,
        id=lambda t: t.id,
        version=lambda t: t.claimed_at,
        actions=lambda t: {
            RELEASE: t.status == CLAIMED or ("Offer again" if t.status != DONE else "Retry"),
            EDIT: t.status not in (CLAIMED, DONE),
            DISMISS: t.status != DONE and "Cancel task",
        },
        home=lambda t: ("tasks", ALL, t.id),
        concerns=lambda t: [t.owner or t.suggested_owner],
        stored=lambda fam, t: (task.path_of(fam, t), t.stored),
        words=_words,
        history=timeline.of_task,
        opening=lambda t: f"Are you still working on “{t.summary}”?",
    ),
    ItemType[TaskStanding](
        TaskStanding,
        id=lambda s: s.task.id,
        version=lambda s: s.change.proposal.id if s.change else "",
        actions=lambda s: {RELEASE: "Retry", DISMISS: True},
        home=lambda s: ("tasks", ALL, s.task.id),
        concerns=lambda s: [s.task.owner],
        stored=lambda fam, s: (task.path_of(fam, s.task), s.task.stored),
        opening=lambda s: (
            f"Nothing is proposed for “{s.task.summary}”. Please submit it with `--task {s.task.id[:8]}`."
        ),
        record=lambda s: s.task,
        dismissed_in_place=True,
    ),
    ItemType[Session](
        Session,
        id=lambda s: s.slug,
        version=lambda s: s.log_size,
        actions=_on_session,
        home=lambda s: ("sessions", ALL, s.slug),
        concerns=lambda s: s.meta.participants,
        stored=lambda fam, s: (session.folder(fam, s.slug) / session.LOG, None),
        words=lambda s: " ".join(s.meta.participants),
        history=lambda fam, s: timeline.of_session(s),
        opening=lambda s: _GONE_QUIET.format(s.slug) if s.closeout is None else "",
    ),
    ItemType[Damage](
        Damage,
        id=lambda d: d.path,
        version=lambda d: d.cause,
        actions=lambda d: {DISMISS: True},
        stored=lambda fam, d: (fam.root / d.path, None),
        history=lambda fam, d: [(d.since, "last written")] if d.since else [],
    ),
    ItemType[Stranded](
        Stranded,
        id=lambda s: s.task.id,
        actions=lambda s: {RELEASE: True},
        stored=lambda fam, s: (fam.root / s.path, None),
        record=lambda s: s.task,
    ),
    ItemType[SecondRoot](
        SecondRoot,
        id=lambda r: str(r.root),
        version=lambda r: [one.id for one in r.stranded],
        actions=lambda r: {RELEASE: True},
        history=lambda fam, r: [(r.since, "the first message was stranded")] if r.stranded else [],
    ),
    ItemType[Overlap](
        Overlap,
        id=lambda o: o.paths[0],
        version=lambda o: o.paths,
        home=lambda o: ("team", ALL, o.actors[0]),
        concerns=lambda o: o.actors,
        opening=lambda o: _WHO_FIRST.format(listed(o.actors), listed(o.paths, 10)),
    ),
    ItemType[Work](
        Work,
        id=lambda w: w.actor,
        version=lambda w: w.problem,
        actions=lambda w: {RELEASE: "Repair"},
        home=lambda w: ("team", ALL, w.actor),
        concerns=lambda w: [w.actor],
    ),
    ItemType[Mailbox](
        Mailbox,
        id=lambda box: box.actor,
        actions=_on_mailbox,
        home=lambda box: ("mail", box.actor, ""),
        concerns=lambda box: [box.actor],
    ),
    ItemType[LoopView](
        LoopView,
        id=lambda loop: loop.actor,
        version=lambda loop: loop.status.troubled_since,
        actions=lambda loop: {
            OUTPUT: True,
            PAUSE: "Resume" if loop.status.hushed else True,
            "unbind": True,
            DISMISS: True,
            STOP_RUN: loop.is_running,
            **_ON_AN_AGENT,
        },
        home=lambda loop: ("team", ALL, loop.actor),
        concerns=lambda loop: [loop.actor],
        dismissed_in_place=True,
    ),
    ItemType[Request](
        Request,
        id=lambda r: r.id,
        version=lambda r: r.times,
        actions=lambda r: {ALLOW: True, DISMISS: "Deny", **_ON_AN_AGENT},
        home=lambda r: ("team", ALL, r.actor),
        concerns=lambda r: [r.actor],
        stored=_record,
    ),
    ItemType[Record](
        Record,
        id=lambda r: r.id,
        actions=lambda r: {ALLOW: bool(r.asks), STOP_RUN: r.state == RUNNING, **_ON_AN_AGENT},
        home=lambda r: ("runs", ALL, r.id),
        concerns=lambda r: [r.actor],
        words=lambda r: f"{r.id} {r.about} {r.summary}",
        stored=_record,
    ),
    ItemType[Worker](
        Worker,
        id=lambda worker: worker.name,
        version=lambda worker: worker.since,
        actions=lambda worker: {DISMISS: bool(worker.problem)},
        home=lambda worker: ("team", "workers", worker.name),
        dismissed_in_place=True,
    ),
    ItemType[NotifierFault](
        NotifierFault,
        id=lambda f: f.channel,
        version=lambda f: f.since,
        actions=lambda f: {DISMISS: True},
        dismissed_in_place=True,
    ),
    ItemType[Proposal](
        Proposal,
        id=lambda p: p.id,
        version=lambda p: len(p.history),
        actions=lambda p: (
            {
                CLOSE: "Merge",
                ALLOW: "Approve",
                SEND_BACK: True,
                EVALUATE: True,
                RELEASE: "Try again",
                DISMISS: "Withdraw",
            }
            if p.state == OPEN
            else {}
        ),
        home=lambda p: ("changes", ALL, p.id),
        concerns=lambda p: [p.author, *(name for name in p.reviewers if name not in p.approvals)],
        stored=lambda fam, p: (logs.ledger(fam, p.id).path, None),
        history=lambda fam, p: [(e.ts, f"{e.event} by {e.actor}") for e in p.history[-20:]],
    ),
    ItemType[Train](
        Train,
        id=lambda t: BRANCH,
        version=lambda t: (t.commit, t.problem),
        actions=lambda t: {
            CLOSE: bool(t.cars) and "Land",
            PUSH: bool(t.cars),
            SEND_BACK: bool(t.cars),
            RELEASE: bool(t.problem) and "Try again",
        },
        home=lambda t: ("changes", ALL, BRANCH),
        stored=_record,
    ),
    ItemType[ForgeMatter](
        ForgeMatter,
        id=lambda s: s.kind,
        version=lambda s: s.version,
        actions=lambda s: {PUSH: "Push again", RELEASE: "Ask again", DISMISS: True},
        dismissed_in_place=True,
    ),
    ItemType[Unproposed](
        Unproposed,
        id=lambda u: u.work.actor,
        version=lambda u: (u.work.head, sorted(u.work.paths)),
        actions=lambda u: {PROPOSE: True, SEND_BACK: True, DISMISS: True, **_ON_AN_AGENT},
        home=lambda u: ("team", ALL, u.work.actor),
        concerns=lambda u: [u.work.actor],
        opening=lambda u: (
            f"You have {u.summary} that nobody has proposed. Please commit and propose that, or take it out."
        ),
        dismissed_in_place=True,
    ),
    ItemType[Aside](
        Aside,
        id=lambda a: a.id,
        actions=lambda a: {PROPOSE: True, DISMISS: True},
        home=lambda a: ("team", ALL, a.actor),
        concerns=lambda a: [a.actor],
        stored=lambda fam, a: (set_aside.path(fam, a), None),
    ),
    ItemType[Claim](
        Claim,
        id=lambda c: c.id,
        version=lambda c: len(c.runs),
        actions=lambda c: {EVALUATE: "Check", DISMISS: c.state == FAILED},
        home=lambda c: ("changes", ALL, c.id),
        concerns=lambda c: [c.author],
        history=lambda fam, c: timeline.of_claim(c),
        stored=_record,
        dismissed_in_place=True,
    ),
    ItemType[Contract](
        Contract,
        id=lambda c: c.id,
        actions=lambda c: {DISMISS: c.status == OUTSTANDING and "Cancel"},
        home=lambda c: ("contracts", ALL, c.id),
        concerns=lambda c: [c.receiver],
        stored=_record,
    ),
    ItemType[Problem](
        Problem,
        id=lambda p: p.file,
        version=lambda p: p.cause,
        actions=lambda p: {DISMISS: True},
        stored=lambda fam, p: (Path(p.file), None),
        dismissed_in_place=True,
    ),
    ItemType[Alert](
        Alert,
        id=lambda a: a.id,
        version=lambda a: a.count,
        actions=lambda a: {DISMISS: "Ack alert"},
        home=lambda a: ("team", "alerts", a.id),
        concerns=lambda a: [a.actor],
        stored=_record,
    ),
)
_BY_CLASS = {each.cls: each for each in _TYPES}


def is_target(item: object) -> bool:
    return type(item) in _BY_CLASS


def type_of(target: Target) -> ItemType[Any]:
    return _BY_CLASS[type(target)]


def id_of(target: Target) -> str:
    return type_of(target).id(target)


def record_of(target: Target) -> Any:
    return type_of(target).record(target)


def version_of(target: Target) -> str:
    return f"{id_of(target)} {type_of(target).version(target)}"


def actions_on(target: Target) -> dict[str, str | bool]:
    """The actions that take it."""
    given = {SHOW: type_of(target).stored is not None, **type_of(target).actions(target)}
    return {name: label for name, label in given.items() if label}
