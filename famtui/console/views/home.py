"""Home: what needs the operator, above the state of everything else."""

from collections.abc import Sequence

from famstore.fam.names import OPERATOR
from famstore.oversight.findings import finding as levels
from famstore.oversight.findings.finding import MARKS, Finding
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
_LIVENESS = {
    "live": ("● live", GOOD),
    "asleep": ("◐ asleep", ACCENT),
    "gone": ("○ gone", DIM),
    "unknown": ("? unknown", DIM),
}


def needing(number: int) -> str:
    return f"{number} need{'s' * (number == 1)} you" if number else "all quiet"


def _finding_cells(finding: Finding, now: float) -> Sequence[Cell]:
    tone = SEVERITY_TONES[finding.severity]
    since = age(now - finding.since) if finding.since else ""
    return (MARKS[finding.severity], tone), (finding.title, tone), finding.actor, finding.summary, since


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
    return Table(
        "Snoozed" if place == SNOOZED else "Needs you" + f" · {len(snoozed)} snoozed" * bool(snoozed),
        (Column(2), Column(titles + 1), Column(min(max(names, 1), 12) + 1), Column(), AGE),
        rows_of(found, lambda finding: finding.key, _finding_cells),
        "Nothing is snoozed. A snoozed row waits here until it changes." if place == SNOOZED else quiet,
    )


def liveness(mailbox: Mailbox) -> Span:
    if not mailbox.in_roster:
        return "! orphan", WARN
    return ("  you", DIM) if mailbox.actor == OPERATOR else _LIVENESS[mailbox.liveness]


def _mailbox_cells(mailbox: Mailbox, now: float) -> Sequence[Cell]:
    unread = mailbox.unread
    newest = f" {unread[-1].summary}" if unread else ""
    return (
        mailbox.actor,
        liveness(mailbox),
        (f"{len(unread):,} new", ACCENT if unread else DIM),
        (newest, DIM),
    )


def panes(scene: Scene) -> Sequence[Table]:
    mailboxes = Table(
        "Mailboxes",
        (scene.name_column, Column(9), Column(9, right=True), Column()),
        rows_of(scene.snapshot.mailboxes, lambda mailbox: mailbox.actor, _mailbox_cells),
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
    agents = snapshot.agents
    states = [(sum(m.liveness == word for m in agents), word, PLAIN) for word in _LIVENESS]
    return [
        tally("Mailboxes", (sum(len(m.unread) for m in snapshot.mailboxes), "unread", ACCENT), *states),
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
    facts = fact("State", liveness(mailbox)), fact("Mail", mail)
    return Detail(mailbox.actor, [facts, *listed_items(mailbox.unread)])


_DETAILS: Details = {Damage: damage_detail, Mailbox: mailbox_detail}
_EXPLAINED: Explained = {Damage: reason_alone, SecondRoot: _second_root}
VIEW = View("Home", "Home", "1", table, _DETAILS, explained=_EXPLAINED, panes=panes, summary=summary)
