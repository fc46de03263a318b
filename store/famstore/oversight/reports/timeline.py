"""The history of one item, and of the operator's actions, in words."""

from itertools import islice

from famstore.checks.claims import FAILED, HELD, Claim
from famstore.fam import journal
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.mail import sending
from famstore.mail.message import Message
from famstore.sessions.session import Session
from famstore.tasks.task import Task

Moment = tuple[float, str]

REACH = 30 * 86400
"""How far back the operator's actions are listed, and can be undone."""
_IRREGULAR = {
    "send": "sent",
    "nack": "handed back",
    "rollback": "took back",
    "heartbeat": "renewed",
    "sweep": "swept",
    "append": "wrote in",
    "undo": "undid an action on",
    "submit": "submitted",
    "cancel": "cancelled",
    "wake": "woke",
    "run": "was",
    "assert": "claimed",
    "intend": "is on",
    "group": "set",
    "fault": "hit a fault:",
    "free": "freed",
    "lack": "asked for",
    "deny": "denied",
    "drop": "dropped",
    "board": "boarded",
    "reject": "sent back",
    "hold": "held",
    "explain": "explained",
    "let through": "let through",
    "left out": "left out",
    "stop": "stopped",
    "shelve": "set aside work on",
    "retry": "retried",
    "relay": "passed on feedback for",
    "withhold": "kept back",
    "learn": "heard from the forge of the",
}


def past_tense(action: str) -> str:
    return _IRREGULAR.get(action) or action.removesuffix("e") + "ed"


def _moment(event: journal.Event) -> Moment:
    if event.action == "undo":
        return event.ts, "undo refused" if event.detail.get("passed") else "undone by operator"
    words = "returned" if event.action == "rollback" else past_tense(event.action)
    delivery = event.detail.get("delivery", 1)
    return event.ts, f"{words} by {event.actor}" + (f" (delivery {delivery})" if delivery != 1 else "")


def of_message(fam: Fam, message: Message, reserved_at: float = 0) -> list[Moment]:
    events = [e for e in journal.about(fam, message.id, message.ts) if e.whose == message.mailbox]
    moments = [_moment(event) for event in events if event.action != "send"]
    if reserved_at and not moments:
        moments.append((reserved_at, f"reserved by {message.mailbox}"))
    return [(message.ts, f"sent by {sending.origin(message)}"), *moments]


def of_task(fam: Fam, task: Task) -> list[Moment]:
    """From the journal, or for a task that botfam handled, from its own fields."""
    events = journal.about(fam, task.id, task.created_at)
    renewals = [event for event in events if event.action == "heartbeat"]
    moments = [_moment(e) for e in events if e.action not in ("post", "heartbeat")]
    moments += map(_moment, renewals[-1:])
    for ts, words, actor in (
        (task.claimed_at, "claimed", task.owner),
        (task.abandoned_at, "abandoned", task.abandoned_by),
        (task.swept_at, "swept", ""),
        (task.completed_at, "completed", task.owner),
    ):
        if ts and not any(abs(event.ts - ts) < 2 for event in events if event.action != "post"):
            moments.append((ts, f"{words} by {actor}" if actor else words))
    posted = f"posted by {task.posted_by}" if task.posted_by else "posted"
    return [(task.created_at, posted), *sorted(moments, key=lambda moment: moment[0])]


def of_session(session: Session) -> list[Moment]:
    meta = session.meta
    started = [(meta.created_at, f"started by {meta.created_by}")] if meta.created_at else []
    return started + [(entry.ts, f"{entry.kind[:20]} by {entry.actor}") for entry in session.entries[-3:]]


def of_claim(claim: Claim) -> list[Moment]:
    runs = [(run.ts, f"{HELD if run.held else FAILED} for {run.actor}") for run in claim.runs[-20:]]
    return [(claim.ts, f"claimed by {claim.author}"), *runs]


def operator_actions(fam: Fam, most: int = 500) -> list[journal.Event]:
    """Newest first."""
    return list(islice(journal.by_actor(fam, OPERATOR, fam.clock() - REACH), most))
