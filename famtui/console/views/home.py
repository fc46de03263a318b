"""Home: why work is not done, what needs the operator and what can land, above the state of everything else."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.fam.names import OPERATOR
from famstore.oversight import story
from famstore.oversight.findings import finding as levels
from famstore.oversight.notifiers import NotifierFault
from famstore.oversight.reports import states
from famstore.oversight.snapshot.state import Damage, ForgeMatter, Mailbox, SecondRoot
from famstore.oversight.story import Cause
from famstore.pipeline import Stage, TaskStanding, turns
from famstore.tasks.task import CLAIMED
from famstore.text import count, from_home, listed, span
from famtui.console.content import (
    GAP,
    Cell,
    Column,
    Detail,
    Part,
    Row,
    Span,
    Table,
    age,
    fact,
    line,
    rule,
    text_parts,
)
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, KEY, PLAIN, WARN
from famtui.console.views import changes, reservations, sessions, tasks
from famtui.console.views.parts import history_parts, listed_items, reason_alone
from famtui.console.views.view import AGE, Details, Explained, Scene, View, rows_of, sectioned

SNOOZED = "snoozed"
_MOST_UNDER_WAY = 40
SEVERITY_TONES = {levels.QUESTION: KEY, levels.URGENT: BAD, levels.READY: GOOD, levels.WARNING: WARN}
_STATES = {
    states.WORKING: ("●", GOOD),
    states.LIVE: ("●", GOOD),
    states.ACTIVE: ("●", GOOD),
    states.WAITING: ("?", KEY),
    states.IDLE: ("◐", ACCENT),
    states.PAUSED: ("‖", WARN),
    states.QUOTA: ("◔", WARN),
    states.SPENT: ("◔", WARN),
    states.FAILING: ("✗", BAD),
    states.STOPPED: ("○", DIM),
    states.NOT_STARTED: ("○", DIM),
    states.UNKNOWN: ("·", DIM),
}


def needing(number: int) -> str:
    return f"{number} need{'s' * (number == 1)} you" if number else "all quiet"


def _finding_cells(finding: levels.Finding, now: float) -> Sequence[Cell]:
    tone = SEVERITY_TONES[finding.severity]
    since = age(now - finding.since) if finding.since else ""
    return (
        (levels.MARKS[finding.severity], tone),
        (finding.title, tone),
        finding.actor,
        finding.summary,
        since,
    )


def _aligned(title: str, label: str) -> str:
    return " " * (len(label) == 1 and title.startswith(f"{label} ")) + title


def _causes(causes: Sequence[Cause]) -> list[Row]:
    def held(cause: Cause) -> str:
        names = cause.holds_up
        return (
            f"holds up {', '.join(names) if len(', '.join(names)) < 10 else count(len(names), 'task')}"
            * bool(names)
        )

    def row(cause: Cause) -> Row:
        sign, tone = tasks.sign_of(cause.standing)
        if (found := cause.finding) and found.severity in (levels.QUESTION, levels.URGENT):
            sign, tone = levels.MARKS[found.severity], SEVERITY_TONES[found.severity]
        cells = (
            (sign, tone),
            _aligned(cause.subject, cause.standing.task.label),
            (cause.words, tone),
            (held(cause), DIM),
        )
        item = found or tasks.Card(*cause.standing)
        return Row(found.key if found else cause.standing.task.id, item, lambda *_: cells, columns)

    words, holds = (
        max([1, *map(len, each)]) for each in ([one.words for one in causes], list(map(held, causes)))
    )
    columns = Column(2), Column(), Column(min(words, 30)), Column(holds, True)
    return list(map(row, causes))


def _ready_title(scene: Scene) -> str:
    told, state = scene.look.story, scene.snapshot.train
    if (pull := scene.snapshot.pull).is_open:
        return f"Ready to push to {pull.name}" if told.landing else f"In {pull.name} · {pull.url}"
    is_as_tested = not told.is_stale and len(told.changes) == len(state.cars)
    how = changes.train_in_words(scene) if is_as_tested else "to be checked again"
    return f"Ready to land on {state.trunk} · {how}"


def _ready(scene: Scene) -> list[Row]:
    def cells(item: changes.Judged, now: float) -> Sequence[Cell]:
        one, spent = item.target, [costs[each] for each in item.target.tasks if each in costs]
        size = "+{:,} −{:,}".format(*one.revision.size) if one.revision.size else ""
        who = one.guest or f"{one.author} ✓{','.join(one.approvers)}"
        return (
            ("✓", GOOD),
            _aligned(one.numbered, one.submitted.label),
            (who, DIM),
            (size, DIM),
            ("".join(spent[:1]), DIM),
            changes.remark(item.change),
        )

    items = [
        changes.Judged(each.proposal, each, turns.of_change(each, scene.snapshot.crew))
        for each in scene.look.story.changes
    ]
    places = (
        {each.task.id: number for number, each in enumerate(scene.snapshot.board.planned)} if items else {}
    )
    items.sort(
        key=lambda item: min(
            (places.get(each, len(places)) for each in item.target.tasks), default=len(places)
        )
    )
    costs = scene.costs(each.task for each in scene.snapshot.board.completed) if items else {}
    names = max(
        (
            len(each.target.guest or each.target.author) + len(",".join(each.target.approvers)) + 2
            for each in items
        ),
        default=1,
    )
    said = max([1, *(len(changes.remark(each.change)[0]) for each in items)])
    columns = (
        Column(2),
        Column(),
        Column(min(names, 16), needs=56),
        Column(8, True, 76),
        Column(6, True, 66),
        Column(said, True),
    )
    rows = [Row(each.target.id, each, cells, columns) for each in items]
    own = sum(not places.keys().isdisjoint(each.target.tasks) for each in items)
    return [*rows[:own], *[rule("Not in the plan")] * (0 < own < len(rows)), *rows[own:]]


def _under_way(scene: Scene) -> list[Row]:
    def cells(card: tasks.Card, now: float) -> Sequence[Cell]:
        sign, tone = tasks.sign_of(standing := TaskStanding(*card[:4]))
        return (
            (sign, tone),
            _aligned(card.target.title, card.target.label),
            (card.target.owner, DIM),
            (story.state_in_words(scene.snapshot, standing), tone),
        )

    columns = Column(2), Column(), scene.name_column, Column(18)
    return [
        Row(each.task.id, tasks.Card(*each), cells, columns)
        for each in scene.look.story.under_way[:_MOST_UNDER_WAY]
    ]


def table(scene: Scene, place: str, depth: int) -> Table:
    snapshot, snoozed = scene.snapshot, scene.look.snoozed
    found = snoozed if place == SNOOZED else scene.look.story.others
    checked = (
        count(len(snapshot.mailboxes), "mailbox", "mailboxes"),
        count(len(snapshot.reservations), "reservation"),
        count(len(snapshot.leases), "lease"),
        count(len(snapshot.sessions), "open session"),
        *([count(len(snapshot.survey.work), "worktree")] if snapshot.survey.work else []),
    )
    names = max((len(finding.actor) for finding in found), default=1)
    titles = max((len(finding.title) for finding in found), default=1)
    hidden = snoozed and f"{count(len(snoozed), 'row is', 'rows are')} snoozed"
    verdict = hidden or "nothing is stuck, overdue or damaged"
    quiet = f"\n✓ Nothing needs you.\n\nChecked {listed(checked)}: {verdict}."
    if not snapshot.survey.done:
        quiet = "\nAsking git about the worktrees…"
    elif waiting := sum(
        one.wakes
        for box in snapshot.agents
        if snapshot.waits_for_the_night(box.actor)
        for one in box.envelopes
    ):
        quiet += f"\n\nThe night is not started, and has {count(waiting, 'message')} to deliver."
    title, rows = "Snoozed", rows_of(found, lambda finding: finding.key, _finding_cells)
    if place != SNOOZED:
        told = scene.look.story
        sections = {
            told.why_not_done: _causes(told.causes),
            "Needs you": rows,
            _ready_title(scene): _ready(scene),
        }
        is_moving = snapshot.is_night or any(each.stage is not Stage.READY for each in told.under_way)
        going = "Nothing needs you · " * (not scene.findings and not told.causes) + (
            "Under way" if is_moving else "Next up"
        )
        title, rows = sectioned(sections | {going: _under_way(scene)})
        title = (title or "Needs you") + f" · {len(snoozed)} snoozed" * bool(snoozed)
    return Table(
        title,
        (Column(2), Column(titles + 1), Column(min(max(names, 1), 12) + 1), Column(), AGE),
        rows,
        "Nothing is snoozed. A snoozed row waits here until it changes." if place == SNOOZED else quiet,
    )


def state_of(mailbox: Mailbox, scene: Scene) -> tuple[Span, str]:
    """Its state as a cell, and the rest in words."""
    if not mailbox.in_roster or mailbox.actor == OPERATOR:
        return ("  you", DIM) if mailbox.in_roster else ("! orphan", WARN), ""
    state = states.of(scene.snapshot, mailbox, scene.now)
    sign, tone = _STATES[state.word]
    if state.word == states.STOPPED and not mailbox.run:
        return (f"{sign} {state.word} {state.detail}", tone), ""
    return (f"{sign} {state.word}", tone), state.in_words(scene.now)


def state_column(scene: Scene) -> Column:
    return Column(max((len(state_of(box, scene)[0][0]) for box in scene.snapshot.mailboxes), default=1))


def panes(scene: Scene) -> Sequence[Table]:
    def cells(mailbox: Mailbox, now: float) -> Sequence[Cell]:
        (state, doing), unread = state_of(mailbox, scene), mailbox.unread
        newest = next((one for one in reversed(mailbox.envelopes[-200:]) if one.wakes), None)
        words = doing or (newest.open().summary if newest else unread[-1].summary if unread else "")
        stuck = [one.message for one in mailbox.reservations if one.is_stuck(now)]
        said = (f" stuck: {stuck[0].summary}", BAD) if stuck and not doing else (f" {words}", DIM)
        return mailbox.actor, state, (f"{len(unread):,} new" * bool(unread), ACCENT), said

    most = max((len(box.unread) for box in scene.snapshot.mailboxes), default=0)
    mailboxes = Table(
        "Mailboxes",
        (scene.name_column, state_column(scene), Column(len(f"{most:,} new"), right=True), Column()),
        rows_of(scene.snapshot.mailboxes, lambda mailbox: mailbox.actor, cells),
        "No mailboxes yet. Each agent gets one, shown with its unread mail.",
    )
    return mailboxes, tasks.table(scene, CLAIMED), reservations.table(scene), sessions.table(scene)


class Tally(NamedTuple):
    """A pane in a few words."""

    label: str
    cells: Sequence[Span]
    if_empty: str
    holds_something: bool


def tallies(scene: Scene) -> list[Tally]:
    snapshot, now = scene.snapshot, scene.now

    def tally(label: str, if_empty: str, holds: object, *numbers: tuple[int, str, str]) -> Tally:
        return Tally(
            label, [(f"{n:,} {words}", tone) for n, words, tone in numbers if n], if_empty, bool(holds)
        )

    expired = sum(one.has_expired(now) for one in snapshot.leases)
    kept = len(asking := [one.owner for one in snapshot.leases if one.question and not one.is_answered])
    queued = len(snapshot.open_tasks)
    live, held = len(snapshot.leases) - expired - kept, snapshot.reservations
    stuck = len(late := [each for each in held if each.is_stuck(now)])
    oldest = "".join(
        f"{each.message.mailbox}, {span(now - each.since)}"
        for each in sorted(late, key=lambda r: r.since)[:1]
    )
    ready = sum(session.closeout is not None for session in snapshot.sessions)
    yours = len(own.unread) if (own := snapshot.mailbox(OPERATOR)) else 0
    unread = sum(len(m.unread) for m in snapshot.mailboxes)
    words = [states.of(snapshot, mailbox, now).word for mailbox in snapshot.agents]
    doing = [(words.count(word), word, tone) for word, (_, tone) in _STATES.items()]
    leases = (
        (expired, "expired", BAD),
        (kept, f"kept: {listed(asking, 2)} ask{'s' * (kept == 1)}", KEY),
        (live, "live", PLAIN),
    )
    return [
        tally(
            "Mailboxes",
            "Mailboxes ok",
            unread,
            (yours, "for you", KEY),
            (unread - yours, "unread", ACCENT),
            *doing * (not scene.look.story.shares),
        ),
        tally(
            "Leases", "Leases 0", snapshot.leases, *leases, (queued, f"task{'s' * (queued != 1)} queued", DIM)
        ),
        tally(
            "Reservations",
            "Stuck reservations 0",
            held,
            (stuck, f"stuck: {oldest}", BAD),
            (len(held) - stuck, "in hand", PLAIN),
        ),
        tally(
            "Sessions",
            "Sessions 0",
            snapshot.sessions,
            (ready, "ready to close", GOOD),
            (len(snapshot.sessions) - ready, "active", PLAIN),
        ),
    ]


def damage_detail(damage: Damage, scene: Scene) -> Detail:
    cause = f"{damage.cause[:1].upper()}{damage.cause[1:]}."
    return Detail("Damaged", [(line((cause, WARN)), GAP, fact("File", damage.path))])


def _second_root(other: SecondRoot, scene: Scene, why: Part) -> Detail:
    where = fact("Root", from_home(other.root))
    return Detail(parts=[(*why, GAP, where), *listed_items(other.stranded), *history_parts(other, scene)])


def _forge_matter(matter: ForgeMatter, scene: Scene, why: Part) -> Detail:
    return Detail(parts=[(*why, GAP), *text_parts(matter.text)])


def mailbox_detail(mailbox: Mailbox, scene: Scene) -> Detail:
    mail = f"{len(mailbox.unread):,} unread, {len(mailbox.reservations):,} reserved"
    state, doing = state_of(mailbox, scene)
    facts = fact("State", state, (f"  {doing}", DIM)), fact("Mail", mail)
    return Detail(mailbox.actor, [facts, *listed_items(mailbox.unread)])


_DETAILS: Details = {Damage: damage_detail, Mailbox: mailbox_detail}
_EXPLAINED: Explained = {
    ForgeMatter: _forge_matter,
    Damage: reason_alone,
    NotifierFault: reason_alone,
    SecondRoot: _second_root,
}
VIEW = View("home", "home", table, _DETAILS, explained=_EXPLAINED, panes=panes)
