"""The detail pane for each kind of item: why it is there, what it says, and what happened to it."""

from collections.abc import Sequence
from functools import singledispatch

from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.fam.records import SUMMARY_KEYS
from famstore.mail.holds import Reservation
from famstore.mail.message import STATE_WORDS, Message
from famstore.oversight import closing, timeline
from famstore.oversight.finding import Finding, id_of
from famstore.oversight.findings import holder_state
from famstore.oversight.snapshot import Damage, Mailbox
from famstore.oversight.timeline import Moment
from famstore.sessions.session import Session
from famstore.tasks.task import OPEN, Task
from famstore.text import clock_time, count, local, short, span
from famtui.console.content import DIM, GAP, STRONG, WARN, Detail, Part, fact, heading, line, text_parts
from famtui.console.views import home, leases, log, mail
from famtui.console.views.view import Scene

_MOST_LISTED = 50


@singledispatch
def detail(item: object, scene: Scene) -> Detail:
    return Detail()


def as_text(value: object) -> str:
    return value if isinstance(value, str) else codec.encode(value, indent=2).decode()


def payload_parts(payload: Json) -> list[Part]:
    """The prose first, then whatever else the payload holds."""
    prose = [key for key in SUMMARY_KEYS if isinstance(payload.get(key), str)]
    parts: list[Part] = []
    for key in prose:
        parts += [(GAP,), *text_parts(payload[key], STRONG if key in ("subject", "title") else "plain")]
    rest = {key: as_text(value) for key, value in payload.items() if key not in prose}
    if rest:
        parts += [(GAP,), *text_parts("\n".join(f"{key}: {value}" for key, value in rest.items()), DIM)]
    return parts


def timeline_parts(moments: Sequence[Moment], now: float) -> list[Part]:
    return [(GAP,), *((fact(clock_time(ts, now), words, width=7),) for ts, words in moments[-_MOST_LISTED:])]


def _outcome(title: str, value: object) -> list[Part]:
    return [] if value is None else [heading(title), *text_parts(as_text(value))]


def _message(message: Message, scene: Scene, lead: Part = (), reserved_at: float = 0) -> Detail:
    to = ", ".join(message.recipients) or message.mailbox
    facts = [
        fact(
            "From",
            (message.sender, STRONG),
            (" to ", DIM),
            to,
            (f"  cc {', '.join(message.cc)}" * bool(message.cc), DIM),
        ),
        fact("Sent", local(message.ts), (f"  {span(scene.now - message.ts)} ago", DIM)),
        fact("State", (STATE_WORDS[message.state], mail.TONES[message.state]), (f"  {message.type}", DIM)),
    ]
    if message.in_reply_to:
        facts.append(fact("Answers", short(message.in_reply_to)))
    if message.expires_at:
        facts.append(fact("Expires", local(message.expires_at)))
    parts = [
        (*lead, *facts),
        *payload_parts(message.payload),
        *_outcome("Outcome", message.outcome),
        *timeline_parts(timeline.of_message(scene.fam, message, reserved_at), scene.now),
    ]
    return Detail(f"{short(message.id)} · {message.summary}", parts)


@detail.register
def _(message: Message, scene: Scene) -> Detail:
    return _message(message, scene)


@detail.register
def _(held: Reservation, scene: Scene) -> Detail:
    since = f"{held.message.mailbox} reserved this at {clock_time(held.since, scene.now)}"
    why = (
        f"{since} and {'never acked' if held.is_stuck(scene.now) else 'has it in hand'}. {holder_state(held)}"
    )
    return _message(held.message, scene, (line(why), GAP), held.since)


@detail.register
def _(task: Task, scene: Scene) -> Detail:
    facts = [fact("State", leases.state(task, scene.now), (f"  {task.type}", DIM))]
    if task.status != OPEN:
        facts.append(fact("Owner", (task.owner or "nobody", STRONG)))
    if task.lease_expires_at and not task.completed_at and task.status != OPEN:
        facts.append(fact("Lease", f"until {local(task.lease_expires_at)}"))
    if task.swept_from:
        facts.append(fact("Earlier", f"taken back from {task.swept_from}"))
    if task.abandoned_by:
        facts.append(
            fact("Earlier", f"abandoned by {task.abandoned_by}", (f"  {task.abandoned_reason[:2000]}", DIM))
        )
    parts = [
        tuple(facts),
        *payload_parts(task.payload),
        *_outcome("Result", task.result),
        *timeline_parts(timeline.of_task(scene.fam, task), scene.now),
    ]
    return Detail(f"{short(task.id)} · {task.summary}", parts)


@detail.register
def _(session: Session, scene: Scene) -> Detail:
    state = session.state.replace("_", " ")
    since = f", {session.since_closeout:,} since the closeout" if session.since_closeout else ""
    title = f"{session.slug} · {state} · {count(len(session.entries), 'entry', 'entries')}{since}"
    return Detail(title, log.Log(session, scene.now), follow=True)


@detail.register
def _(damage: Damage, scene: Scene) -> Detail:
    return Detail(
        "Damaged",
        [(line((damage.cause[:1].upper() + damage.cause[1:] + ".", WARN)), GAP, fact("File", damage.path))],
    )


@detail.register
def _(mailbox: Mailbox, scene: Scene) -> Detail:
    facts = (
        fact("State", home.liveness(mailbox)),
        fact("Mail", f"{len(mailbox.unread):,} unread, {len(mailbox.reservations):,} reserved"),
    )
    return Detail(mailbox.actor, [facts, *_listed(mailbox.unread, scene.now)])


def _listed(items: Sequence[object], now: float) -> list[Part]:
    parts: list[Part] = [(GAP,)]
    for item in items[:_MOST_LISTED]:
        record = item.message if isinstance(item, Reservation) else item
        if isinstance(record, Message | Task):
            parts.append((fact(short(record.id), record.summary, width=10),))
        elif isinstance(record, Damage):
            parts.append((line(record.path),))
    if len(items) > _MOST_LISTED:
        parts.append((line((f"and {len(items) - _MOST_LISTED:,} more", DIM)),))
    return parts


@detail.register
def _(finding: Finding, scene: Scene) -> Detail:
    why: Part = (line(finding.why),)
    target = finding.targets[0]
    if len(finding.targets) > 1:
        return Detail(finding.summary, [why, *_listed(finding.targets, scene.now)])
    if isinstance(target, Session):
        ends = tuple(line((f"! {end}", WARN)) for end in closing.loose_ends(target))
        last = log.Log(target, scene.now)[-1:] if target.items else []
        return Detail(id_of(target), [why + ends, *last])
    if isinstance(target, Reservation):
        inner = _message(target.message, scene, reserved_at=target.since)
    elif isinstance(target, Damage):
        return Detail(finding.title, [why])
    else:
        inner = detail(target, scene)
    return Detail(inner.title, [(*why, GAP), *inner.parts])
