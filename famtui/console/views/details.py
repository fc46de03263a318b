"""The detail pane for each kind of item: why it is there, what it says, and what happened to it."""

from collections.abc import Sequence
from functools import singledispatch

from famstore.checks.claims import Claim
from famstore.contracts.contract import Contract, Problem
from famstore.drift.alerts import Alert
from famstore.errors import Refused
from famstore.fam.journal import Event
from famstore.mail import threads
from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.oversight import closing, records, timeline
from famstore.oversight.finding import Finding, from_home, id_of
from famstore.oversight.snapshot import Damage, Mailbox, Overlap, Rival, Stranded
from famstore.oversight.timeline import Moment
from famstore.proposals.fold import Proposal
from famstore.sessions.session import Session
from famstore.tasks.task import Task
from famstore.text import clock_time, count, local, short
from famstore.waking.permissions import Request
from famstore.waking.status import LoopView
from famtui.console.content import (
    DIM,
    GAP,
    KEY,
    STRONG,
    WARN,
    Detail,
    Part,
    fact,
    line,
    text_parts,
)
from famtui.console.views import alerts, contracts, home, log, proposals, team
from famtui.console.views.conversations import Sent, Thread
from famtui.console.views.records import (
    MOST_LISTED,
    message_detail,
    payload_parts,
    reservation_detail,
    task_detail,
    timeline_parts,
)
from famtui.console.views.view import Scene


@singledispatch
def detail(item: object, scene: Scene) -> Detail:
    return Detail()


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
    for item in items[:MOST_LISTED]:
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
    if len(items) > MOST_LISTED:
        parts.append((line((f"and {len(items) - MOST_LISTED:,} more", DIM)),))
    return parts


detail.register(Message, message_detail)
detail.register(Reservation, reservation_detail)
detail.register(Task, task_detail)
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
            return message_detail(target.message, scene, why, target.since)
        case Message():
            return message_detail(target, scene, why)
        case Task() | Stranded():
            return task_detail(target.task if isinstance(target, Stranded) else target, scene, why)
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
            return Detail(finding.title, [(*why, GAP), *changes[: 2 * MOST_LISTED]])
        case Proposal() | Claim() | Contract() | Alert():
            inner = detail(target, scene)
            return Detail(inner.title, [(*why, GAP), *inner.parts])
        case LoopView() | Request():
            return Detail(finding.title, [why, *team.last_run(scene, target.actor)])
        case None if isinstance(first := finding.targets[0], LoopView):
            return Detail(finding.title, [why, *team.last_run(scene, first.actor)])
        case None:
            return Detail(finding.summary, [why, *_listed(finding.targets), *moments])
        case _:
            return Detail(finding.title, [why, *moments])
