"""Trouble with mail: questions for the operator, and messages that are not getting through."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from famstore.disk.packed import Packed
from famstore.fam.names import OPERATOR, nearest
from famstore.loops import by_hand
from famstore.mail import answers
from famstore.mail.delivery import MAX_DELIVERIES
from famstore.mail.envelope import Envelope, messages_in
from famstore.mail.holds import Reservation
from famstore.mail.message import EXPIRED, PARKED, Message
from famstore.oversight.findings.finding import QUESTION, URGENT, WARNING, Finding, grouped, others
from famstore.oversight.findings.items import DISMISS, FORWARD, MESSAGE, RELEASE, START
from famstore.oversight.findings.rules.loops import explains_backlog
from famstore.oversight.findings.rules.work import leases_of
from famstore.oversight.reports.terms import TERMS
from famstore.oversight.snapshot.state import Mailbox, Snapshot
from famstore.tasks import questions
from famstore.text import clock_time, count, from_home, one_line, span

_TITLES = {  # and what several messages of that kind are
    "unread_backlog": ("Unread backlog", "waiting"),
    "nobody_listening": ("Not listening", "waiting"),
    "orphan_mailbox": ("Orphan mailbox", "for nobody"),
    "expired_mail": ("Expired mail", "never read"),
    "parked": ("Parked", "parked"),
}


def _about(kind: str, messages: Sequence[Message], why: str, *fixes: str, **more: Any) -> Finding:
    """One row for some messages of one mailbox."""
    actor, (title, several) = messages[0].mailbox, _TITLES[kind]
    known = messages.packed if isinstance(messages, Packed) else messages
    return Finding(
        kind=kind,
        cause=actor,
        title=title,
        severity=WARNING,
        actor=actor,
        summary=messages[0].summary if len(messages) == 1 else f"{len(messages):,} messages {several}",
        since=min(map(attrgetter("ts"), known)),
        why=why,
        fixes=fixes,
        targets=messages,
        waiting=others(map(attrgetter("sender"), known), actor),
        **more,
    )


def _deliverable(mailbox: Mailbox, now: float) -> list[Envelope]:
    return [one for one in mailbox.envelopes if not 0 < one.expires_at <= now]


def _is_of_a_proposal(message: Message) -> bool:
    """An earlier release told the operator of each step. A proposal that needs them has its own row."""
    return message.type == "proposal:notice" and message.payload.keys() >= {"proposal_id", "commit"}


def _its_task(snapshot: Snapshot, asked: Message) -> str:
    for lease in snapshot.leases:
        if lease.owner == asked.sender and questions.kept(replace(lease, question=""), [asked], ()).question:
            return f" {lease.owner} keeps task {lease.name}, “{lease.summary}”, while it waits."
    about = asked.payload.get("task") if asked.type == answers.QUESTION else None
    return f" It is about the task “{one_line(str(about))}”." if about else ""


def asks_you(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    mailbox = snapshot.mailbox(OPERATOR)
    written = messages_in(_deliverable(mailbox, now)) if mailbox else ()
    for message in (one for one in written if not _is_of_a_proposal(one)):
        yield Finding(
            kind="asks_you",
            cause=message.id,
            title="Asks you",
            severity=QUESTION,
            actor=message.sender,
            summary=message.summary,
            since=message.ts,
            why=f"{message.sender} {'copied you in' if message.is_cc else 'wrote to you'} at "
            f"{clock_time(message.ts, now)}, and you have not answered.{_its_task(snapshot, message)}",
            fixes=(MESSAGE, DISMISS),
            targets=(message,),
            waiting=(message.sender,),
            is_fault=False,
        )


def holder_state(reservation: Reservation) -> str:
    actor, holder = reservation.message.mailbox, reservation.holder
    if holder == "cli":
        return f"{actor} took it from the command line, and may still be working on it."
    states = {
        True: "is still running",
        False: "has ended",
        None: "can't be seen from here, and may be running",
    }
    return f"{actor}'s {holder} {states[reservation.holder_alive]}."


def stuck_reservations(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    stuck = sorted((held for held in snapshot.reservations if held.is_stuck(now)), key=attrgetter("since"))
    causes = grouped(stuck, lambda r: f"{r.message.mailbox}:{'gone' if r.holder_alive is False else 'late'}")
    for cause, group in causes.items():
        leases = leases_of(snapshot, group)
        first = group[0]
        actor, when, one = first.message.mailbox, clock_time(first.since, now), len(group) == 1
        what = f"this at {when}" if one else f"these, the first at {when},"
        yield Finding(
            kind="stuck_reservation",
            cause=cause,
            title="Run cut off" if leases else "Stuck message",
            severity=URGENT,
            actor=actor,
            summary=leases[0].summary
            if leases
            else first.message.summary
            if one
            else f"{len(group):,} messages reserved, never acked",
            since=first.since,
            why=f"{actor} reserved {what} and never acked. {holder_state(first)}"
            + "".join(f" It still holds the task, “{one.summary}”." for one in leases),
            fixes=(RELEASE, FORWARD, DISMISS),
            targets=(*group, *leases),
            advice=TERMS["reserved"] + " " + TERMS["ack"],
            waiting=others((held.message.sender for held in group), actor),
        )


def _how_to_start(snapshot: Snapshot, actor: str) -> str:
    chosen, worktree = snapshot.settings.agent(actor), snapshot.survey.worktrees.get(actor)
    if chosen.program or chosen.exec:
        return "Start the night: S in the console, or `famtui start`."
    return f"To start {actor}, run its program in {from_home(worktree) if worktree else 'its worktree'}."


def waiting_mail(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    """One agent's waiting mail is one cause. What the operator sent or released waits with their knowledge."""
    too_old = now - snapshot.settings.thresholds.backlog_after
    for mailbox in snapshot.agents:
        if explains_backlog(snapshot, mailbox, now):
            continue
        actor, gone = mailbox.actor, mailbox.liveness == "gone"
        # If nobody acts on one that asks for work, its task or proposal is the row.
        waiting = [one for one in _deliverable(mailbox, now) if one.wakes and not one.asks]
        if is_for_tonight := gone and snapshot.waits_for_the_night(actor):
            last_night = snapshot.last_night
            waiting = [one for one in waiting if one.sender != OPERATOR or one.ts < last_night]
        old = [one for one in waiting if one.ts < too_old and snapshot.handled_at(one.id) < too_old]
        is_unknown = any(one.sender != OPERATOR and not snapshot.handled_at(one.id) for one in waiting)
        nobody = f"Nobody is listening: {actor} is not running."
        advice = _how_to_start(snapshot, actor) if gone else ""
        if mailbox.loop and mailbox.loop.alive:
            advice = f"Its loop is {mailbox.loop.in_words(now)}."
        if by_hand.is_open(mailbox.by_hand):
            advice = f"You have {actor} open by hand, so no loop wakes it."
        elif mailbox.loop and mailbox.loop.alive and mailbox.loop.status.held:
            advice = f"You stopped its run. Your next message wakes it, as does `famtui resume {actor}`."
        fixes = (*[START] * gone, FORWARD, DISMISS)
        if old:
            why = f"{actor} has left {count(len(old), 'message')} unread for up to {span(now - old[0].ts)}. "
            why += nobody if gone else f"{actor} is started, but is not taking its mail."
            messages = messages_in(waiting if gone else old)
            yield _about("unread_backlog", messages, why, *fixes, advice=advice, is_fault=not gone)
        elif is_unknown and gone and not is_for_tonight:
            why = f"{actor} has {count(len(waiting), 'unread message')}. {nobody}"
            yield _about("nobody_listening", messages_in(waiting), why, *fixes, advice=advice, is_fault=False)


def orphan_mailboxes(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for mailbox in snapshot.mailboxes:
        if not mailbox.in_roster and (messages := _deliverable(mailbox, now)):
            near = nearest(mailbox.actor, [OPERATOR, *(agent.actor for agent in snapshot.agents)])
            why = f"{mailbox.actor} is not on the roster, so nobody reads this mailbox."
            why += f" The sender may have meant {near}." if near else ""
            fixes = (FORWARD, RELEASE, DISMISS) if near else (FORWARD, DISMISS)
            yield _about("orphan_mailbox", messages_in(messages), why, *fixes)


def set_aside(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    fixes = (RELEASE, FORWARD, DISMISS)
    for mailbox in snapshot.mailboxes:
        actor = mailbox.actor
        expired = [message for message in mailbox.set_aside if message.state == EXPIRED]
        if expired := expired + [one.open() for one in mailbox.envelopes if 0 < one.expires_at <= now]:
            why = f"This mail expired before {actor} read it."
            yield _about("expired_mail", expired, why, *fixes)
        if parked := [message for message in mailbox.set_aside if message.state == PARKED]:
            why = f"{actor} took this {MAX_DELIVERIES} times and never acked. It may be what stops {actor}."
            yield _about("parked", parked, why, *fixes, advice=TERMS["park"])
