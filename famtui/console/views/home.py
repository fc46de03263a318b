"""Home: what needs the operator, above the state of everything else."""

from collections.abc import Sequence

from famstore.fam.names import OPERATOR
from famstore.oversight.findings import finding as levels
from famstore.oversight.notifiers import NotifierFault
from famstore.oversight.reports import states
from famstore.oversight.snapshot.state import Damage, Mailbox, SecondRoot
from famstore.tasks.task import CLAIMED
from famstore.text import count, from_home, listed
from famtui.console.content import GAP, Cell, Column, Detail, Part, Span, Table, age, dotted, fact, line
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, KEY, PLAIN, WARN
from famtui.console.views import leases, reservations, sessions
from famtui.console.views.parts import history_parts, listed_items, reason_alone
from famtui.console.views.view import AGE, Details, Explained, Scene, View, rows_of

SNOOZED = "snoozed"
SEVERITY_TONES = {levels.QUESTION: KEY, levels.URGENT: BAD, levels.READY: GOOD, levels.WARNING: WARN}
_STATES = {
    states.WORKING: ("●", GOOD),
    states.LIVE: ("●", GOOD),
    states.WAITING: ("?", KEY),
    states.IDLE: ("◐", ACCENT),
    states.PAUSED: ("‖", WARN),
    states.QUOTA: ("◔", WARN),
    states.SPENT: ("◔", WARN),
    states.FAILING: ("✗", BAD),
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


def table(scene: Scene, place: str, depth: int) -> Table:
    snapshot, snoozed = scene.snapshot, scene.look.snoozed
    found = snoozed if place == SNOOZED else scene.findings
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
    return Table(
        "Snoozed" if place == SNOOZED else "Needs you" + f" · {len(snoozed)} snoozed" * bool(snoozed),
        (Column(2), Column(titles + 1), Column(min(max(names, 1), 12) + 1), Column(), AGE),
        rows_of(found, lambda finding: finding.key, _finding_cells),
        "Nothing is snoozed. A snoozed row waits here until it changes." if place == SNOOZED else quiet,
    )


def state_of(mailbox: Mailbox, scene: Scene) -> tuple[Span, str]:
    """Its state as a cell, and the rest in words."""
    if not mailbox.in_roster or mailbox.actor == OPERATOR:
        return ("  you", DIM) if mailbox.in_roster else ("! orphan", WARN), ""
    state = states.of(scene.snapshot, mailbox, scene.now)
    sign, tone = _STATES[state.word]
    return (f"{sign} {state.word}", tone), state.in_words(scene.now)


def state_column(scene: Scene) -> Column:
    return Column(max((len(state_of(box, scene)[0][0]) for box in scene.snapshot.mailboxes), default=1))


def panes(scene: Scene) -> Sequence[Table]:
    def cells(mailbox: Mailbox, now: float) -> Sequence[Cell]:
        (state, doing), unread = state_of(mailbox, scene), mailbox.unread
        words = doing or (unread[-1].summary if unread else "")
        return mailbox.actor, state, (f"{len(unread):,} new", ACCENT if unread else DIM), (f" {words}", DIM)

    most = max((len(box.unread) for box in scene.snapshot.mailboxes), default=0)
    mailboxes = Table(
        "Mailboxes",
        (scene.name_column, state_column(scene), Column(len(f"{most:,} new"), right=True), Column()),
        rows_of(scene.snapshot.mailboxes, lambda mailbox: mailbox.actor, cells),
        "No mailboxes yet. Each agent gets one, shown with its unread mail.",
    )
    return mailboxes, leases.table(scene, CLAIMED), reservations.table(scene), sessions.table(scene)


def summary(scene: Scene) -> list[list[Cell]]:
    """The four panes as a line each, for a narrow terminal."""
    snapshot, now = scene.snapshot, scene.now

    def tally(label: str, *numbers: tuple[int, str, str]) -> list[Cell]:
        spans = [(f"{number:,} {words}", tone) for number, words, tone in numbers if number]
        return [(f"{label:<13}", DIM), *dotted(spans or [("none", DIM)])]

    expired = sum(lease.has_expired(now) for lease in snapshot.leases)
    live, waiting = len(snapshot.leases) - expired, len(snapshot.open_tasks)
    stuck = sum(reservation.is_stuck(now) for reservation in snapshot.reservations)
    ready = sum(session.closeout is not None for session in snapshot.sessions)
    words = [states.of(snapshot, mailbox, now).word for mailbox in snapshot.agents]
    doing = [(words.count(word), word, tone) for word, (_, tone) in _STATES.items()]
    return [
        tally("Mailboxes", (sum(len(m.unread) for m in snapshot.mailboxes), "unread", ACCENT), *doing),
        tally("Leases", (expired, "expired", BAD), (live, "live", PLAIN), (waiting, "open", PLAIN)),
        tally("Reservations", (stuck, "stuck", BAD), (len(snapshot.reservations) - stuck, "in hand", PLAIN)),
        tally("Sessions", (ready, "ready to close", GOOD), (len(snapshot.sessions) - ready, "active", PLAIN)),
    ]


def damage_detail(damage: Damage, scene: Scene) -> Detail:
    cause = f"{damage.cause[:1].upper()}{damage.cause[1:]}."
    return Detail("Damaged", [(line((cause, WARN)), GAP, fact("File", damage.path))])


def _second_root(other: SecondRoot, scene: Scene, why: Part) -> Detail:
    where = fact("Root", from_home(other.root))
    return Detail(parts=[(*why, GAP, where), *listed_items(other.stranded), *history_parts(other, scene)])


def mailbox_detail(mailbox: Mailbox, scene: Scene) -> Detail:
    mail = f"{len(mailbox.unread):,} unread, {len(mailbox.reservations):,} reserved"
    state, doing = state_of(mailbox, scene)
    facts = fact("State", state, (f"  {doing}", DIM)), fact("Mail", mail)
    return Detail(mailbox.actor, [facts, *listed_items(mailbox.unread)])


_DETAILS: Details = {Damage: damage_detail, Mailbox: mailbox_detail}
_EXPLAINED: Explained = {Damage: reason_alone, NotifierFault: reason_alone, SecondRoot: _second_root}
VIEW = View("Home", "1", table, _DETAILS, explained=_EXPLAINED, panes=panes, summary=summary)
