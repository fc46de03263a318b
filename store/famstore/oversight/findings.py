"""What needs the operator. Each kind of trouble is one pure function of a snapshot and the time."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from famstore.mail.holds import Reservation
from famstore.oversight.finding import CLOSE, READY, RELEASE, SEVERITIES, SHOW, URGENT, WARNING, Finding
from famstore.oversight.snapshot import Snapshot
from famstore.text import clock_time, count, listed, one_line, span

T = TypeVar("T")
Rule = Callable[[Snapshot, float], Iterator[Finding]]


def grouped(items: Iterable[T], cause: Callable[[T], str]) -> dict[str, list[T]]:
    """One cause is one row, however many items it touched."""
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(cause(item), []).append(item)
    return groups


def holder_state(reservation: Reservation) -> str:
    actor, holder = reservation.message.mailbox, reservation.holder
    if holder == "cli":
        return f"{actor} took it from the command line, and may still be working on it."
    states = {True: "is still running", False: "is gone", None: "can't be seen from here, and may be running"}
    return f"{actor}'s {holder} {states[reservation.holder_alive]}."


def stuck_reservations(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    stuck = (reservation for reservation in snapshot.reservations if reservation.is_stuck(now))
    causes = grouped(stuck, lambda r: f"{r.message.mailbox}:{'gone' if r.holder_alive is False else 'late'}")
    for cause, group in causes.items():
        first = min(group, key=lambda reservation: reservation.since)
        actor, when, one = first.message.mailbox, clock_time(first.since, now), len(group) == 1
        what = f"this at {when}" if one else f"these, the first at {when},"
        yield Finding(
            kind="stuck_reservation",
            title="Stuck message",
            severity=URGENT,
            key=f"stuck_reservation:{cause}",
            id=first.message.id,
            actor=actor,
            summary=first.message.summary if one else f"{len(group):,} messages reserved, never acked",
            since=first.since,
            why=f"{actor} reserved {what} and never acked. {holder_state(first)}",
            fixes=(RELEASE,),
            targets=tuple(group),
        )


def expired_leases(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    expired = (lease for lease in snapshot.leases if lease.has_expired(now))
    for owner, group in grouped(expired, lambda lease: lease.owner).items():
        first = min(group, key=lambda lease: lease.lease_expires_at)
        one = len(group) == 1
        yield Finding(
            kind="expired_lease",
            title="Lease expired",
            severity=URGENT,
            key=f"expired_lease:{owner}",
            id=first.id,
            actor=owner,
            summary=first.summary if one else f"{len(group):,} tasks claimed, not finished",
            since=first.lease_expires_at,
            why=f"{owner} claimed {'this task' if one else 'these tasks'}, and let the lease run out "
            f"{span(now - first.lease_expires_at)} ago without finishing or renewing it.",
            fixes=(RELEASE,),
            targets=tuple(group),
        )


def ready_to_close(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for session in snapshot.sessions:
        if session.closeout is None:
            continue
        closeout, later = session.entries[session.closeout], session.since_closeout
        signers = listed(entry.actor for entry in session.entries if entry.kind == closeout.kind)
        after = f"{count(later, 'entry', 'entries')} came since." if later else "Nothing came since."
        promoted = " Its minutes are committed, but it is not archived." if session.is_promoted else ""
        yield Finding(
            kind="ready_to_close",
            title="Ready to close",
            severity=READY,
            key=f"ready_to_close:{session.slug}",
            id=session.slug,
            actor=closeout.actor,
            summary=f"{one_line(session.slug)} · {count(len(session.entries), 'entry', 'entries')}",
            since=closeout.ts,
            why=f"{signers} wrote a closeout at {clock_time(closeout.ts, now)}. {after}{promoted}",
            fixes=(CLOSE,),
            targets=(session,),
        )


def damaged(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for damage in snapshot.damage:
        folder, _, name = damage.path.rpartition("/")
        yield Finding(
            kind="damaged",
            title="Damaged",
            severity=WARNING,
            key=f"damaged:{damage.path}",
            id=damage.path,
            actor=damage.actor,
            summary=one_line(f"{folder}/…{name[20:29]}" if len(name) == 58 else damage.path),
            since=damage.since or now,
            why=f"{damage.path}: {damage.cause}. Nothing was deleted.",
            fixes=(SHOW,),
            targets=(damage,),
        )


RULES: tuple[Rule, ...] = (stuck_reservations, expired_leases, ready_to_close, damaged)


def findings(snapshot: Snapshot, now: float) -> list[Finding]:
    found = (finding for rule in RULES for finding in rule(snapshot, now))
    return sorted(found, key=lambda finding: (SEVERITIES.index(finding.severity), finding.since, finding.key))
