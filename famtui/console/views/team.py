"""Team: who is up, what each says it is doing, what it holds, and what it has changed."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from famstore.drift.alerts import Alert
from famstore.oversight.findings.items import ALL, record_of
from famstore.oversight.findings.rules.mail import how_to_start
from famstore.oversight.reports.activity import sparkline
from famstore.oversight.snapshot.state import Mailbox, Overlap
from famstore.tasks.task import Task
from famstore.team import intent
from famstore.team.changes import Work
from famstore.team.intent import Intent
from famstore.text import count, headline, span, uncoloured
from famstore.waking import status
from famstore.waking.permissions import Request
from famstore.waking.status import LoopView
from famtui.console.content import GAP, Cell, Column, Detail, Part, Table, fact, heading, line, text_parts
from famtui.console.tones import ACCENT, DIM, WARN
from famtui.console.views import alerts, home, leases, reservations
from famtui.console.views.parts import reason_alone
from famtui.console.views.view import Details, Explained, Place, Scene, View, places_table, rows_of

_EVENTS = 5000
_MOST_FILES = 200


class Member(NamedTuple):
    target: Mailbox
    intent: Intent | None
    work: Work | None
    leases: list[Task]
    last_active: float
    activity: str


def _divergence(work: Work | None) -> str:
    return f"↑{work.ahead} ↓{work.behind}" if work and not work.problem else ""


def _cells(member: Member, now: float) -> Sequence[Cell]:
    held = [record_of(one).summary for one in (*member.leases, *member.target.reservations)]
    doing: Cell = headline(member.intent.text) if member.intent else (held[0] if held else "", DIM)
    if (loop := member.target.loop) and (loop.paused or (loop.alive and loop.status.state != status.WAITING)):
        doing = (loop.in_words(now), ACCENT if loop.status.state == status.RUNNING else WARN)
    unacked = sum(alert.outcome is None for alert in member.target.alerts)
    return (
        member.target.actor,
        home.liveness(member.target),
        (member.activity, ACCENT),
        doing,
        (count(unacked, "alert"), WARN) if unacked else (f"holds {len(held):,}" if held else "", DIM),
        (member.work.branch if member.work else "", DIM),
        (_divergence(member.work), DIM),
    )


def places(scene: Scene) -> Table:
    agents = scene.snapshot.agents
    numbers = Counter(agent.liveness for agent in agents)
    states = (Place(state, state.capitalize(), numbers[state]) for state in ("live", "asleep", "gone"))
    unacked = Place(alerts.PLACE, "Alerts", sum(one.outcome is None for one in scene.snapshot.alerts), WARN)
    return places_table("Agents", [Place(ALL, "Everyone", len(agents)), *states, unacked])


def table(scene: Scene, place: str, depth: int) -> Table:
    if place == alerts.PLACE:
        return alerts.table(scene.snapshot.alerts, scene.now)
    snapshot, times = scene.snapshot, dict[str, list[float]]()
    for event in scene.events(_EVENTS):
        times.setdefault(event.actor, []).append(event.ts)
    work = {each.actor: each for each in snapshot.survey.work}
    members = (
        Member(
            mailbox,
            intent.of(scene.fam, mailbox.actor),
            work.get(mailbox.actor),
            [lease for lease in snapshot.leases if lease.owner == mailbox.actor],
            last := snapshot.last_active(mailbox),
            sparkline(times.get(mailbox.actor, [last]), scene.now, hours=8),
        )
        for mailbox in snapshot.agents
        if place in (ALL, mailbox.liveness)
    )
    widest = min(max((len(each.branch) for each in work.values()), default=0), 18)
    git = Column(widest or 1, needs=80), Column(7, right=True, needs=52)
    return Table(
        " · alerts ".join(filter(None, ["Team", alerts.rates(snapshot.alerts, scene.now)])),
        (scene.name_column, Column(9), Column(8), Column(), Column(9, needs=80), *git),
        rows_of(members, lambda member: member.target.actor, _cells),
        "Nobody here. Each agent on the roster is listed with its work and its branch.",
    )


def _changed_files(work: Work) -> list[Part]:
    hows: dict[str, list[str]] = {}
    for change in work.changes:
        hows.setdefault(" → ".join(reversed(change.names)), []).append(change.how)
    parts: list[Part] = [heading(f"Changed {count(len(hows), 'file')}")] if hows else []
    parts += [(line(path, (f"  {', '.join(how)}", DIM)),) for path, how in list(hows.items())[:_MOST_FILES]]
    return parts


def _last_run(scene: Scene, actor: str) -> list[Part]:
    for began, text in status.outputs(scene.fam, actor, most=1):
        ending = uncoloured(text).strip()[-1500:]
        return [heading(f"Last run, {span(scene.now - began)} ago"), *text_parts(ending, DIM)]
    return []


def detail(member: Member, scene: Scene) -> Detail:
    mailbox, work, now = member.target, member.work, scene.now
    chosen = scene.snapshot.settings.agent(mailbox.actor)
    active = f"  active {span(now - member.last_active)} ago" if member.last_active else "  never active"
    facts = [fact("State", home.liveness(mailbox), (active, DIM))]
    if member.intent:
        facts.append(fact("Intent", member.intent.text, (f"  {span(now - member.intent.ts)} ago", DIM)))
    if work and not work.problem:
        facts.append(fact("Branch", work.branch, (f"  {work.ahead} ahead, {work.behind} behind", DIM)))
    else:
        missing = "it has no worktree here" if scene.snapshot.survey.done else "asking git…"
        facts.append(fact("Branch", (work.problem, WARN) if work else (missing, DIM)))
    facts.append(fact("Mail", f"{len(mailbox.unread):,} unread"))
    for lease in member.leases[:20]:
        facts.append(fact("Holds", f"{lease.summary}  ", leases.state(lease, now)))
    for held in mailbox.reservations[:20]:
        facts.append(fact("Holds", f"{held.message.summary}  ", reservations.state(held, now)))
    if loop := mailbox.loop:
        facts.append(fact("Loop", loop.in_words(now), (f"  {loop.status.reason}", DIM)))
    for alert in mailbox.alerts[-5:]:
        facts.append(fact("Alert", (alert.excerpt, WARN), (f"  {alert.outcome or 'open'}", DIM)))
    if mailbox.liveness == "gone":
        facts += [GAP, line((how_to_start(scene.snapshot, mailbox.actor), DIM))]
    title = " · ".join(dict.fromkeys(filter(None, [mailbox.actor, chosen.program, chosen.role])))
    changed = _changed_files(work) if work else []
    return Detail(title, [tuple(facts), *changed, *_last_run(scene, mailbox.actor)])


def _with_last_run(item: LoopView | Request, scene: Scene, why: Part) -> Detail:
    return Detail(parts=[why, *_last_run(scene, item.actor)])


def _overlap(overlap: Overlap, scene: Scene, why: Part) -> Detail:
    theirs = (
        (w.actor, c) for w in scene.snapshot.survey.work if w.actor in overlap.actors for c in w.changes
    )
    shared = [
        (fact(actor, c.path, (f"  {c.how}", DIM)),) for actor, c in theirs if {*c.names} & {*overlap.paths}
    ]
    return Detail(parts=[(*why, GAP), *shared[:_MOST_FILES]])


_DETAILS: Details = {Member: detail, Alert: alerts.detail}
_EXPLAINED: Explained = {
    LoopView: _with_last_run,
    Request: _with_last_run,
    Overlap: _overlap,
    Work: reason_alone,
}
VIEW = View("Team", "Team", "6", table, _DETAILS, places, _EXPLAINED, stacked=True, shows_git=True)
