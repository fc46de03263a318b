"""A message or a task in the detail pane: its words, its facts and its timeline."""

from collections.abc import Sequence

from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.fam.records import SUMMARY_KEYS
from famstore.mail.holds import Reservation
from famstore.mail.message import STATE_WORDS, Message
from famstore.oversight import timeline
from famstore.oversight.rules.mail import holder_state
from famstore.oversight.timeline import Moment
from famstore.tasks.task import OPEN, Task
from famstore.text import clock_time, local, short, span
from famtui.console.content import (
    DIM,
    GAP,
    STRONG,
    Block,
    Detail,
    Part,
    fact,
    heading,
    line,
    text_parts,
)
from famtui.console.views import leases, mail
from famtui.console.views.view import Scene

MOST_LISTED = 50


def as_text(value: object) -> str:
    return value if isinstance(value, str) else codec.encode(value, indent=2).decode()


def payload_parts(payload: Json) -> list[Part]:
    """The prose first, then whatever else the payload holds."""
    prose = [key for key in SUMMARY_KEYS if isinstance(payload.get(key), str)]
    parts: list[Part] = []
    for key in prose:
        parts += [(GAP,)] if not parts else []
        parts += text_parts(payload[key], STRONG if key in ("subject", "title") else "plain")
    rest = {key: as_text(value) for key, value in payload.items() if key not in prose}
    if rest:
        parts += [(GAP,), *text_parts("\n".join(f"{key}: {value}" for key, value in rest.items()), DIM)]
    return parts


def timeline_parts(moments: Sequence[Moment], now: float) -> list[Part]:
    return [(GAP,), *((fact(clock_time(ts, now), words, width=7),) for ts, words in moments[-MOST_LISTED:])]


def _outcome(title: str, value: object) -> list[Part]:
    match value:
        case None:
            return []
        case {"answered_by": str(answer), **rest} if not rest:
            value = f"Answered in message {short(answer)}."
        case {"forwarded_to": str(names), "forwarded_as": str(copy), **rest} if not rest:
            value = f"Forwarded to {names} as message {short(copy)}."
    return [heading(title), *text_parts(as_text(value))]


def _arranged(why: Part, facts: Sequence[Block], payload: Json) -> list[Part]:
    """Under a reason the words come first, since a small terminal has room for little else."""
    if why:
        return [why, *payload_parts(payload), (GAP, *facts)]
    return [tuple(facts), *payload_parts(payload)]


def message_detail(message: Message, scene: Scene, why: Part = (), reserved_at: float = 0) -> Detail:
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
    if isinstance(origin := message.stored.get("original_sender"), str):
        facts.append(fact("Origin", f"forwarded; first sent by {origin}"))
    if message.expires_at:
        facts.append(fact("Expires", local(message.expires_at)))
    parts = [
        *_arranged(why, facts, message.payload),
        *_outcome("Outcome", message.outcome),
        *timeline_parts(timeline.of_message(scene.fam, message, reserved_at), scene.now),
    ]
    return Detail(f"{short(message.id)} · {message.summary}", parts)


def reservation_detail(held: Reservation, scene: Scene) -> Detail:
    since = f"{held.message.mailbox} reserved this at {clock_time(held.since, scene.now)}"
    why = (
        f"{since} and {'never acked' if held.is_stuck(scene.now) else 'has it in hand'}. {holder_state(held)}"
    )
    return message_detail(held.message, scene, (line(why),), held.since)


def task_detail(task: Task, scene: Scene, why: Part = ()) -> Detail:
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
        *_arranged(why, facts, task.payload),
        *_outcome("Result", task.result),
        *timeline_parts(timeline.of_task(scene.fam, task), scene.now),
    ]
    return Detail(f"{short(task.id)} · {task.summary}", parts)
