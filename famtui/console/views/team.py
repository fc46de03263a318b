"""Team: who is up, what each says it is doing, what it holds, and what it has changed."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.checkouts.set_aside import Aside
from famstore.checks.workers.record import Worker
from famstore.drift.alerts import Alert
from famstore.loops import status
from famstore.oversight.findings.finding import grouped
from famstore.oversight.findings.items import ALL, record_of
from famstore.oversight.reports.activity import sparkline
from famstore.oversight.snapshot.state import Mailbox, Overlap, Unproposed
from famstore.permissions.requests import Request
from famstore.runs.record import RUNNING
from famstore.tasks.task import Task
from famstore.team import intent
from famstore.team.changes import Work
from famstore.team.intent import Intent
from famstore.text import clock_time, count, headline, span, uncoloured
from famtui.console.content import (
    GAP,
    Block,
    Cell,
    Column,
    Detail,
    Part,
    Row,
    Span,
    Table,
    fact,
    heading,
    line,
    text_parts,
)
from famtui.console.tones import ACCENT, DIM, STRONG, WARN
from famtui.console.views import alerts, brief, feed, home, reservations, runs, tasks, workers
from famtui.console.views.parts import reason_alone
from famtui.console.views.view import Details, Explained, Place, Scene, View, rows_of

_EVENTS = 5000
_MOST_FILES, _LAST_STEPS = 200, 8
_HEADINGS = ("Agent", "State", "8 hours", "Doing", "Holds", "Cost", "Branch", "Commits")


class Member(NamedTuple):
    target: Mailbox
    intent: Intent | None
    work: Work | None
    leases: list[Task]
    last_active: float
    activity: str
    state: Span
    doing: str
    cost: str

    @property
    def unproposed(self) -> Unproposed | None:
        return found if self.work and (found := Unproposed(self.work)).summary else None


def _divergence(work: Work | None) -> str:
    return f"{work.ahead:,} ahead" if work and work.ahead and not work.problem else ""


def _cells(member: Member, now: float) -> Sequence[Cell]:
    held = [record_of(one).summary for one in (*member.leases, *member.target.reservations)]
    doing: Cell = headline(member.intent.text) if member.intent else (held[0] if held else "", DIM)
    if member.doing and (member.target.loop or member.target.by_hand):
        doing = member.doing
    unacked = sum(alert.outcome is None for alert in member.target.alerts)
    return (
        member.target.actor,
        member.state,
        (member.activity, ACCENT),
        doing,
        (count(unacked, "alert"), WARN) if unacked else (f"holds {len(held):,}" if held else "", DIM),
        (member.cost, DIM),
        (member.work.branch if member.work else "", DIM),
        (_divergence(member.work), DIM),
    )


def stops(scene: Scene) -> list[Place]:
    unacked = sum(one.outcome is None for one in scene.snapshot.alerts)
    return [
        Place(ALL, "Team", len(scene.snapshot.agents), view="team"),
        Place(ALL, "Runs", scene.brief.spend.runs if scene.brief else 0, view="runs"),
        Place(ALL, "Feed", view="feed"),
        Place(alerts.PLACE, "Alerts", unacked, WARN, "team"),
        *[Place(workers.PLACE, "Workers", len(scene.snapshot.fleet.workers), view="team")]
        * bool(scene.snapshot.fleet.workers),
        Place(runs.BY_AGENT, "Cost by agent", view="runs"),
        Place(runs.BY_TASK, "By task", view="runs"),
        Place(feed.ROUTINE, "Routine", view="feed"),
    ]


def table(scene: Scene, place: str, depth: int) -> Table:
    if place == alerts.PLACE:
        return alerts.with_history(scene, depth)
    if place == workers.PLACE:
        return workers.table(scene)
    snapshot, events = scene.snapshot, grouped(scene.events(_EVENTS), lambda event: event.actor)
    work = {each.actor: each for each in snapshot.survey.work}
    spent = scene.brief.spend_by_agent if scene.brief else {}
    members = (
        Member(
            mailbox,
            intent.of(scene.fam, mailbox.actor),
            work.get(mailbox.actor),
            [lease for lease in snapshot.leases if lease.owner == mailbox.actor],
            last := snapshot.last_active(mailbox),
            sparkline([each.ts for each in events.get(mailbox.actor, ())] or [last], scene.now, hours=8),
            *home.state_of(mailbox, scene),
            spent[mailbox.actor].cost if mailbox.actor in spent else "",
        )
        for mailbox in snapshot.agents
    )
    widest = min(max((len(each.branch) for each in work.values()), default=0), 18)
    git = Column(max(widest, 6), needs=110), Column(9, right=True, needs=70)
    rows = rows_of(members, lambda member: member.target.actor, _cells)
    headings = Row("/", None, lambda *_: [(each, DIM) for each in _HEADINGS], is_heading=True)
    return Table(
        "Team",
        (
            Column(max(scene.name_column.width, 5)),
            home.state_column(scene),
            Column(8, needs=90),
            Column(),
            Column(8, needs=80),
            Column(7, right=True),
            *git,
        ),
        [headings, *rows] if rows else [],
        "Nobody here. Each agent on the roster is listed with its work and its branch.",
    )


def _changed_files(work: Work) -> list[Part]:
    files = grouped(work.changes, lambda change: " → ".join(reversed(change.names)))
    parts: list[Part] = [heading(f"Changed {count(len(files), 'file')}")] if files else []
    return parts + [
        (line(path, (f"  {', '.join(each.how for each in changes)}", DIM)),)
        for path, changes in list(files.items())[:_MOST_FILES]
    ]


def _last_run(scene: Scene, actor: str) -> list[Part]:
    for run in (run for run in scene.history.runs.every(scene.now - 7 * 86400) if run.actor == actor):
        steps, printed = scene.history.transcript(run), status.output_so_far(scene.fam, run)
        title = "This run" if run.state == RUNNING else f"Last run, {span(scene.now - run.started_at)} ago"
        ending = (runs.step_part(steps[number]) for number in range(len(steps))[-_LAST_STEPS:])
        return [heading(title), *ending, *text_parts(printed[-1500:], DIM)]
    for began, text in status.outputs(scene.fam, actor, most=1):
        return [
            heading(f"Last run, {span(scene.now - began)} ago"),
            *text_parts(uncoloured(text).strip()[-1500:], DIM),
        ]
    return []


def _payer(mailbox: Mailbox, scene: Scene) -> list[Block]:
    """A loop's own word comes first, since it may have been started from another shell."""
    from famtui import programs

    known = mailbox.loop.status if mailbox.loop else status.Status()
    chosen, payer = scene.snapshot.settings.agent(mailbox.actor), known.payer
    if not payer.program and chosen.program and not chosen.exec:
        payer = programs.of(chosen).payer(None, chosen.args)
    resets = f"  its limit resets at {clock_time(known.resets_at, scene.now)}" * (known.resets_at > scene.now)
    return [fact("Paid by", payer.in_words(), (resets, DIM))] if payer.kind else []


def detail(member: Member, scene: Scene) -> Detail:
    mailbox, work, now = member.target, member.work, scene.now
    chosen = scene.snapshot.settings.agent(mailbox.actor)
    active = f"  active {span(now - member.last_active)} ago" if member.last_active else "  never active"
    facts = [fact("State", member.state, f"  {member.doing}" if member.doing else (active, DIM))]
    if scene.brief and (spent := scene.brief.spend_by_agent.get(mailbox.actor)):
        facts.append(
            fact(
                "Cost",
                f"{spent.cost} in {count(spent.runs, 'run')}",
                (f"  {brief.since(scene.brief, now)}{',' * bool(spent.cover)}{spent.cover}", DIM),
            )
        )
    facts += _payer(mailbox, scene)
    if member.intent:
        facts.append(fact("Intent", member.intent.text, (f"  {span(now - member.intent.ts)} ago", DIM)))
    if work and not work.problem:
        facts.append(fact("Branch", work.branch, (f"  {work.ahead} ahead, {work.behind} behind", DIM)))
    else:
        missing = "it has no worktree here" if scene.snapshot.survey.done else "asking git…"
        facts.append(fact("Branch", (work.problem, WARN) if work else (missing, DIM)))
    facts.append(fact("Mail", f"{len(mailbox.unread):,} unread"))
    for lease in member.leases[:20]:
        facts.append(fact("Holds", f"{lease.summary}  ", tasks.state(lease, now)))
    for held in mailbox.reservations[:20]:
        facts.append(fact("Holds", f"{held.message.summary}  ", reservations.state(held, now)))
    if (loop := mailbox.loop) and loop.status.reason:
        facts.append(fact("Loop", loop.in_words(now), (f"  {loop.status.reason}", DIM)))
    for alert in mailbox.alerts[-5:]:
        facts.append(fact("Alert", (alert.excerpt, WARN), (f"  {alert.outcome or 'open'}", DIM)))
    title = " · ".join(dict.fromkeys(filter(None, [mailbox.actor, chosen.program, chosen.role])))
    changed = _changed_files(work) if work else []
    return Detail(title, [tuple(facts), *changed, *_last_run(scene, mailbox.actor)])


def _with_last_run(item: status.LoopView, scene: Scene, why: Part) -> Detail:
    return Detail(parts=[why, *_last_run(scene, item.actor)])


def _request(request: Request, scene: Scene, why: Part) -> Detail:
    return Detail(
        parts=[*text_parts(request.whole[:4000], STRONG), (GAP, *why), *_last_run(scene, request.actor)]
    )


def _overlap(overlap: Overlap, scene: Scene, why: Part) -> Detail:
    theirs = (
        (w.actor, c) for w in scene.snapshot.survey.work if w.actor in overlap.actors for c in w.changes
    )
    shared = [
        (fact(actor, c.path, (f"  {c.how}", DIM)),) for actor, c in theirs if {*c.names} & {*overlap.paths}
    ]
    return Detail(parts=[(*why, GAP), *shared[:_MOST_FILES]])


def _aside(one: Aside, scene: Scene, why: Part) -> Detail:
    from famtui.console.views import diffs

    return Detail(
        parts=[(*why, GAP, fact("Kept as", one.ref)), *diffs.preview(scene.fam, one.base, one.files, [])]
    )


_DETAILS: Details = {Member: detail, Alert: alerts.detail, Worker: workers.detail}
_EXPLAINED: Explained = {
    status.LoopView: _with_last_run,
    Request: _request,
    Overlap: _overlap,
    Work: reason_alone,
    Worker: reason_alone,
    Aside: _aside,
    Unproposed: lambda one, scene, why: Detail(parts=[why, *_changed_files(one.work)]),
}
VIEW = View("team", "agents", table, _DETAILS, explained=_EXPLAINED, stacked=True, shows_git=True)
