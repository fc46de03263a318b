"""The tools for mail, tasks and sessions. Each returns its record."""

from typing import Literal

from famstore import sessions
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam.handles import Agent, Fam
from famstore.fam.identity import Identity
from famstore.loops import briefs
from famstore.mail import delivery, message, sending, threads, unread
from famstore.notes import recall
from famstore.oversight.reports.inbox import read_inbox
from famstore.tasks import queue
from famtui.server.declaring import tool
from famtui.server.waiting import Doorbell

_DAY = 86400


@tool
def send(
    agent: Agent,
    to: str,
    type: str = "message",
    payload: Json | None = None,
    cc: str = "",
    in_reply_to: str | None = None,
    expires_at: float | None = None,
) -> Json:
    """Send mail. to and cc take commas: agents, operator, @group, @all."""
    return sending.send(
        agent, to, payload or {}, type=type, cc=cc, in_reply_to=in_reply_to, expires_at=expires_at
    ).stored


def _record(found: message.Message | None) -> Json | None:
    return found.stored if found else None


@tool
async def recv(
    doorbell: Doorbell,
    match_type: str = "",
    match_from: str = "",
    match_reply_to: str = "",
    timeout_s: float = 50,
) -> Json | None:
    """Wait up to timeout_s (50) for mail and reserve it. Ack it once handled."""
    if not 0 <= timeout_s <= _DAY:
        raise Refused("timeout_s must be from 0 to 86400.", remedy="Wait 50 s at a time.")
    return _record(await doorbell.receive(message.Match(match_type, match_from, match_reply_to), timeout_s))


@tool
def try_recv(
    receiver: delivery.Receiver, match_type: str = "", match_from: str = "", match_reply_to: str = ""
) -> Json | None:
    """Like recv, without waiting."""
    return _record(receiver.receive(message.Match(match_type, match_from, match_reply_to)))


@tool
def peek(agent: Agent, match_type: str = "", match_from: str = "", match_reply_to: str = "") -> Json | None:
    """Your oldest unread message, left unread."""
    return _record(unread.peek(agent.fam, agent.name, message.Match(match_type, match_from, match_reply_to)))


@tool
def ack(agent: Agent, id: str, outcome: Json | None = None) -> Json:
    """Finish a reserved message."""
    return delivery.ack(agent, id, outcome).stored


@tool
def nack(agent: Agent, id: str) -> Json:
    """Hand a reserved message back."""
    return delivery.nack(agent, id).stored


@tool
def seen(agent: Agent, id: str) -> Json:
    """Whether you acked this message."""
    return {"seen": unread.seen(agent.fam, agent.name, id)}


@tool
def inbox(agent: Agent, match_type: str = "", match_from: str = "", match_reply_to: str = "") -> Json:
    """Your message ids by state, and task counts."""
    return read_inbox(agent.fam, agent.name, message.Match(match_type, match_from, match_reply_to)).as_json()


@tool
def show(agent: Agent, id: str) -> Json:
    """Read any message again."""
    return message.show(agent.fam, id, prefer=agent.name).stored


@tool
def thread(fam: Fam, id: str, days: float = 30) -> list[Json]:
    """The conversation around a message, looking back days (30)."""
    return [one.stored for one in threads.thread(fam, id, window=max(days, 0) * _DAY)]


@tool
def sent(agent: Agent, id: str = "", unread: bool = False) -> Json | list[Json]:
    """Receipts for your latest mail, or for one id."""
    fam = agent.fam
    if id:
        return threads.receipt(fam, message.show(fam, id)).as_json()
    return [threads.receipt(fam, one).as_json() for one in threads.sent(fam, agent.name, unread=unread)]


@tool
def post(agent: Agent, payload: Json, type: str = "task", after: str = "", priority: int = 0) -> Json:
    """Queue a task. payload.suggested_owner is told. after: ids it waits for. Higher priority goes first."""
    posted = queue.post(agent, payload, type=type, after=after, priority=priority)
    return posted.stored | {
        "similar": recall.similar_work(agent.fam, posted),
        "notes": recall.notes_on(agent.fam, posted),
    }


@tool
def edit(
    agent: Agent,
    task_id: str,
    text: str = "",
    suggested_owner: str | None = None,
    after: str | None = None,
    priority: int | None = None,
) -> Json:
    """Change a queued task."""
    return queue.edit(
        agent, task_id, text or None, suggested_owner=suggested_owner, after=after, priority=priority
    ).stored


@tool
def claim(
    agent: Agent,
    lease_ttl: float = queue.DEFAULT_TTL,
    task_id: str = "",
    type: str = "",
    suggested_owner: str = "",
) -> Json | None:
    """Lease a ready task for lease_ttl (120) seconds. swept_from names an earlier holder."""
    task = queue.claim(agent, task_id, type=type, suggested_owner=suggested_owner, ttl=lease_ttl)
    return task.stored | {"brief": "\n".join(briefs.on_claiming(agent, task)).strip()} if task else None


@tool
def ask(agent: Agent, task_id: str, text: str) -> Json:
    """Ask the operator about a task, or say that it or a test is wrong. Then stop; you keep the task."""
    return queue.ask(agent, task_id, text).stored


@tool
def complete(agent: Agent, task_id: str, result: Json | None = None, cites: str = "") -> Json:
    """Finish a task you hold. cites: ids of notes you used."""
    return recall.finish_citing(agent, cites, lambda: queue.complete(agent, task_id, result)).stored


@tool
def heartbeat(agent: Agent, task_id: str, lease_ttl: float = queue.DEFAULT_TTL) -> Json:
    """Renew your lease."""
    return queue.heartbeat(agent, task_id, lease_ttl).stored


@tool
def abandon(agent: Agent, task_id: str, reason: str = "", cites: str = "") -> Json:
    """Put a task you hold back."""
    return recall.finish_citing(agent, cites, lambda: queue.abandon(agent, task_id, reason)).stored


@tool
def sweep(agent: Agent) -> Json:
    """Reopen tasks whose lease ran out."""
    return {"swept": [task.stored for task in queue.sweep(agent)]}


@tool
def session_new(agent: Agent, session: str, participants: str = "@all", body: str = "") -> Json:
    """Start a discussion log. participants takes commas."""
    return sessions.start(agent, session, participants, body).as_json()


@tool
def session_append(
    agent: Agent,
    session: str,
    body: str,
    kind: Literal["note", "decision", "closeout"] | None = None,
    handoff: sessions.Handoff | None = None,
) -> Json:
    """Add an entry; participants are told. Write a closeout when the discussion is done."""
    return sessions.append(agent, session, body, kind=kind, handoff=handoff).stored


@tool
def session_read(fam: Fam, session: str, from_: str = "", since_ts: float = 0, limit: int = 0) -> list[Json]:
    """A session's entries; limit keeps the last ones."""
    return [
        entry.stored for entry in sessions.read(fam, session, author=from_, since_ts=since_ts, limit=limit)
    ]


@tool
def whoami(caller: Identity) -> Json:
    """Your name and your fam."""
    return caller.as_json()
