"""`prime`: all that an agent needs to pick up its work, most important first, since a hook may cut the end."""

from msgspec import Struct

from famstore.checks import claims
from famstore.disk import files
from famstore.disk.codec import Json
from famstore.disk.locks import LockTable
from famstore.fam import presence, settings
from famstore.fam.handles import Fam
from famstore.mail import holds, message, threads
from famstore.notes import note
from famstore.prompting import context, reminders, texts
from famstore.prompting.quoting import LEGEND, MOST, item, message_item, section
from famstore.sessions import outlines
from famstore.tasks import questions, task
from famstore.team import intent
from famstore.text import count, one_line, quote, sanitise, short, span

_PATH = (
    "To do a task: `famtui task claim`, work in your worktree, commit, `famtui proposal submit HEAD --title T`, "
    "`famtui task complete ID`. Then stop: a loop wakes you for a review or the next task."
)
Piece = tuple[Json, list[str]]


class Prime(Struct, frozen=True):
    data: Json
    text: str


def _who(fam: Fam, actor: str) -> Piece:
    role = settings.load(fam).agent(actor).role
    duties = sanitise(texts.role(fam, role)).strip() if role else ""
    lines = [
        f"You are {actor}, {f'the {role}' if role else 'an agent'} in the fam {sanitise(fam.name)}.",
        LEGEND,
    ]
    lines += [
        "Guides: "
        + "; ".join(f"`famtui guide {name}` for {topic}" for name, topic in texts.GUIDES.items())
        + "."
    ]
    lines += [_PATH]
    data = {
        "actor": actor,
        "fam": fam.name,
        "role": role or None,
        "duties": duties,
        "guides": list(texts.GUIDES),
    }
    return data, lines + section("Your role", [duties] if duties else [])


def _team(fam: Fam, actor: str) -> Piece:
    chosen, table = settings.load(fam), LockTable()
    team = [
        {
            "actor": name,
            "role": chosen.agent(name).role,
            "liveness": presence.liveness(fam, name, table),
            "intent": said.text if (said := intent.of(fam, name)) else "",
        }
        for name in fam.agents()
        if name != actor
    ]
    members = [item(*(value[:80] for value in member.values())) for member in team]
    return {"team": team}, section("The team (the human is `operator`)", members, most=12)


def _mail(fam: Fam, actor: str) -> Piece:
    now, names = fam.clock(), files.names(message.folder(fam, actor, message.NEW))
    unread = list(message.readable(fam, actor, message.NEW, names[:MOST]))
    held = list(message.readable(fam, actor, message.PROCESSING))
    untaken = threads.sent(fam, actor, unread=True, limit=MOST)
    lines = section("Unread mail: take it with recv", [message_item(m, now) for m in unread], len(names))
    handed = [m for m in held if holds.read(fam, m).holder == "loop"]
    lines += section("Mail you hold: ack or nack it", [message_item(m, now) for m in held if m not in handed])
    lines += section("Mail that woke you: your loop acks it", [message_item(m, now) for m in handed])
    sent = [item(short(m.id), f"to {m.mailbox}", f"{span(now - m.ts)} ago", m.summary) for m in untaken]
    data: Json = {
        key: [m.stored for m in found]
        for key, found in (("unread", unread), ("reserved", held), ("sent_unread", untaken))
    }
    return data | {"unread_count": len(names)}, lines + section("Sent by you, and not yet read", sent)


def _tasks(fam: Fam, actor: str) -> Piece:
    now, leases = fam.clock(), [questions.as_kept(fam, t) for t in task.readable(fam, task.CLAIMED, actor)]
    waiting = len(files.names(task.folder(fam, task.OPEN)))
    items = [
        item(
            short(t.id),
            "kept for your question"
            if t.question and t.lease_expires_at <= now
            else "lease expired"
            if t.has_expired(now)
            else f"{span(t.lease_expires_at - now)} left",
            t.summary,
        )
        for t in leases
    ]
    lines = section("Tasks you hold", items) + (
        ["", f"{count(waiting, 'task is', 'tasks are')} in the queue."] if waiting else []
    )
    return {"tasks": [t.stored for t in leases], "open_tasks": waiting}, lines


def _sessions(fam: Fam, actor: str) -> Piece:
    own = sorted(
        (one for one in outlines.of_open(fam) if actor in (one.facts["participants"] or [actor])),
        key=lambda one: -one.facts["last_activity"],
    )
    items = [
        item(
            one.facts["slug"],
            one.facts["state"].replace("_", " "),
            count(one.facts["entries"], "entry", "entries"),
            one.last_by and f"last by {one.last_by}",
        )
        for one in own[:MOST]
    ]
    return {"sessions": [one.facts for one in own]}, section("Your active sessions", items, len(own))


def _context(fam: Fam, actor: str) -> Piece:
    if (saved := context.show(fam, actor)) is None:
        return {"context": None}, []
    title = f"Your saved context (version {saved.version}, {span(fam.clock() - saved.ts)} old)"
    return {"context": saved}, section(title, [quote(saved.text)])


def _constraints(fam: Fam, actor: str) -> Piece:
    locked = note.standing(fam).constraints()
    items = [
        f"> {short(each.id)} · {each.author} · {one_line(each.text, note.LONGEST_LOCKED)}" for each in locked
    ]
    return {"locked_notes": [n.as_json() for n in locked]}, section(
        "Locked notes: the fam's constraints", items, most=len(items)
    )


def _duties(fam: Fam, actor: str) -> Piece:
    now, contracts, alerts = (
        fam.clock(),
        reminders.contracts_of(fam, actor),
        reminders.open_alerts(fam, actor),
    )
    data = {
        "contracts": [each.as_json(now) for each in contracts],
        "alerts": [each.as_json() for each in alerts],
    }
    return data, reminders.contract_lines(contracts, actor, now) + reminders.alert_lines(alerts)


def _spot_checks(fam: Fam, actor: str) -> Piece:
    """Others' claims first, the newest of them."""
    unchecked = (claim for claim in claims.doubtful(fam) if claim.state == claims.UNCHECKED)
    chosen = sorted(unchecked, key=lambda claim: (claim.author == actor, -claim.ts))[:2]
    items = [item(short(c.id), c.author, c.summary[:80], f"$ {c.command}") for c in chosen]
    title = "Claims to spot-check: read with `famtui check show ID`, then `check run ID`"
    return {"spot_checks": [claim.as_json() for claim in chosen]}, section(title, items)


PIECES = (_who, _tasks, _duties, _mail, _constraints, _sessions, _spot_checks, _team, _context)


def prime(fam: Fam, actor: str, *, may_check: bool = True) -> Prime:
    """`may_check` is false for an agent that would be refused `check run`."""
    pieces = [piece(fam, actor) for piece in PIECES if may_check or piece is not _spot_checks]
    data = {key: value for fields, _ in pieces for key, value in fields.items()}
    return Prime(data, "\n".join(line for _, lines in pieces for line in lines))
