"""The detail pane for each kind of item: why it is there, what it says, and what happened to it."""

from collections.abc import Sequence
from functools import singledispatch

from famstore.checks.claims import Claim
from famstore.contracts.contract import Contract, Problem
from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.drift.alerts import Alert
from famstore.errors import Refused
from famstore.fam.journal import Event
from famstore.fam.records import SUMMARY_KEYS
from famstore.mail import threads
from famstore.mail.holds import Reservation
from famstore.mail.message import STATE_WORDS, Message
from famstore.oversight import closing, records, timeline
from famstore.oversight.finding import Finding, from_home, id_of
from famstore.oversight.rules.mail import holder_state
from famstore.oversight.snapshot import Damage, Mailbox, Overlap, Rival, Stranded
from famstore.oversight.timeline import Moment
from famstore.proposals.fold import Proposal
from famstore.sessions.session import Session
from famstore.tasks.task import OPEN, Task
from famstore.text import clock_time, count, local, short, span
from famstore.waking.status import LoopView
from famtui.console.content import (
    DIM,
    GAP,
    KEY,
    STRONG,
    WARN,
    Block,
    Detail,
    Part,
    fact,
    heading,
    line,
    text_parts,
)
from famtui.console.views import alerts, contracts, home, leases, log, mail, proposals, team
from famtui.console.views.conversations import Sent, Thread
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
        parts += [(GAP,)] if not parts else []
        parts += text_parts(payload[key], STRONG if key in ("subject", "title") else "plain")
    rest = {key: as_text(value) for key, value in payload.items() if key not in prose}
    if rest:
        parts += [(GAP,), *text_parts("\n".join(f"{key}: {value}" for key, value in rest.items()), DIM)]
    return parts


def timeline_parts(moments: Sequence[Moment], now: float) -> list[Part]:
    return [(GAP,), *((fact(clock_time(ts, now), words, width=7),) for ts, words in moments[-_MOST_LISTED:])]


def _outcome(title: str, value: object) -> list[Part]:
    return [] if value is None else [heading(title), *text_parts(as_text(value))]


def _arranged(why: Part, facts: Sequence[Block], payload: Json) -> list[Part]:
    """Under a reason the words come first, since a small terminal has room for little else."""
    if why:
        return [why, *payload_parts(payload), (GAP, *facts)]
    return [tuple(facts), *payload_parts(payload)]


def _message(message: Message, scene: Scene, why: Part = (), reserved_at: float = 0) -> Detail:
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


@detail.register
def _(message: Message, scene: Scene) -> Detail:
    return _message(message, scene)


@detail.register
def _(held: Reservation, scene: Scene) -> Detail:
    since = f"{held.message.mailbox} reserved this at {clock_time(held.since, scene.now)}"
    why = (
        f"{since} and {'never acked' if held.is_stuck(scene.now) else 'has it in hand'}. {holder_state(held)}"
    )
    return _message(held.message, scene, (line(why),), held.since)


def _task(task: Task, scene: Scene, why: Part = ()) -> Detail:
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


@detail.register
def _(task: Task, scene: Scene) -> Detail:
    return _task(task, scene)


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
    return Detail(mailbox.actor, [facts, *_listed(mailbox.unread)])


def _listed(items: Sequence[object]) -> list[Part]:
    parts: list[Part] = [(GAP,)]
    for item in items[:_MOST_LISTED]:
        record = (
            item.message
            if isinstance(item, Reservation)
            else item.task
            if isinstance(item, Stranded)
            else item
        )
        if isinstance(record, Message | Task | Contract | Alert):
            parts.append((fact(short(record.id), record.summary, width=10),))
        elif isinstance(record, Damage):
            parts.append((line(record.path),))
    if len(items) > _MOST_LISTED:
        parts.append((line((f"and {len(items) - _MOST_LISTED:,} more", DIM)),))
    return parts


detail.register(team.Member, team.detail)
detail.register(Alert, alerts.detail)
detail.register(Claim, proposals.claim_detail)
detail.register(proposals.Judged, proposals.proposal_detail)
detail.register(Proposal, lambda proposal, scene: detail(proposals.judged(proposal, scene), scene))
detail.register(Problem, contracts.problem_detail)
detail.register(Contract, contracts.contract_detail)


@detail.register
def _(thread: Thread, scene: Scene) -> Detail:
    parts: list[Part] = []
    for one in thread.messages:
        to = ", ".join(one.recipients) or one.mailbox
        author = line((f"▍{one.sender}", KEY), (f" to {to}  {clock_time(one.ts, scene.now)}", DIM))
        parts += [(GAP, author), *payload_parts(one.payload)[1:]]
    return Detail(thread.messages[0].summary, [parts[0][1:], *parts[1:]])


@detail.register
def _(sent: Sent, scene: Scene) -> Detail:
    receipts = []
    for copy in threads.receipt(scene.fam, sent.target).deliveries:
        times = {"reserved": copy.reserved_at, "acked": copy.acked_at}
        at = f" {clock_time(ts, scene.now)}" if (ts := times.get(copy.state)) else ""
        receipts.append(fact(copy.actor, (copy.state, STRONG), (at + "  cc" * copy.cc, DIM)))
    one = sent.target
    return Detail(
        f"{short(one.id)} · {one.summary}",
        [(fact("Sent", local(one.ts)), *receipts), *payload_parts(one.payload)],
    )


@detail.register
def _(event: Event, scene: Scene) -> Detail:
    what = f"{event.actor or 'Someone'} {timeline.past_tense(event.action)} {event.kind}".strip()
    lead: Part = (line(what, (f"  {local(event.ts)}", DIM)), GAP)
    try:
        item = records.resolve(scene.fam, event.kind, event.id, event.whose)
    except Refused:
        return Detail(event.action.capitalize(), [lead, *text_parts(event.summary)])
    if isinstance(item, Session):
        upto = [
            i
            for i, e in enumerate(item.items, 1)
            if getattr(e, "ts", 0) <= event.ts and event.action == "append"
        ]
        return Detail(item.slug, [lead[:1], log.Log(item, scene.now)[upto[-1] if upto else 0]])
    inner = detail(item, scene)
    return Detail(inner.title, [lead, *inner.parts])


def _history_of(target: object, scene: Scene) -> list[Moment]:
    match target:
        case Message():
            return timeline.of_message(scene.fam, target)
        case Reservation():
            return timeline.of_message(scene.fam, target.message, target.since)
        case Task():
            return timeline.of_task(scene.fam, target)
        case Session():
            return timeline.of_session(target)
        case Damage() if target.since:
            return [(target.since, "last written")]
        case Rival() if target.stranded:
            return [(target.since, "the first message was stranded")]
    return []


@detail.register
def _(finding: Finding, scene: Scene) -> Detail:
    why: Part = (line(finding.explanation), *([line((finding.advice, DIM))] if finding.advice else []))
    target = finding.targets[0] if len(finding.targets) == 1 else None
    history = _history_of(finding.targets[0], scene)
    moments = timeline_parts(history, scene.now) if history else []
    match target:
        case Reservation():
            return _message(target.message, scene, why, target.since)
        case Message():
            return _message(target, scene, why)
        case Task() | Stranded():
            return _task(target.task if isinstance(target, Stranded) else target, scene, why)
        case Session():
            ends = tuple(
                line((f"! {end}", WARN)) for end in closing.loose_ends(target, scene.snapshot.claims)
            )
            last = log.Log(target, scene.now)[-1:] if target.items else []
            return Detail(id_of(target), [why + ends, *last, *moments])
        case Rival():
            return Detail(
                finding.title,
                [(*why, GAP, fact("Root", from_home(target.root))), *_listed(target.stranded), *moments],
            )
        case Overlap():
            work = (w for w in scene.snapshot.survey.work if w.actor in target.actors)
            changes = [
                (fact(w.actor, c.path, (f"  {c.how}", DIM)),)
                for w in work
                for c in w.changes
                if {*c.names} & {*target.paths}
            ]
            return Detail(finding.title, [(*why, GAP), *changes[: 2 * _MOST_LISTED]])
        case Proposal() | Claim() | Contract() | Alert():
            inner = detail(target, scene)
            return Detail(inner.title, [(*why, GAP), *inner.parts])
        case LoopView():
            return Detail(finding.title, [why, *team.last_run(scene, target.actor)])
        case None:
            return Detail(finding.summary, [why, *_listed(finding.targets), *moments])
        case _:
            return Detail(finding.title, [why, *moments])
