"""Sessions: those ready to close first, then the active and the archived."""

from collections import Counter
from collections.abc import Sequence

from famstore.oversight.findings.items import ALL
from famstore.oversight.reports.loose_ends import loose_ends
from famstore.sessions.session import ACTIVE, ARCHIVED, PROMOTED, READY, Session
from famstore.text import count, span
from famtui.console.content import Cell, Column, Detail, Part, Table, line
from famtui.console.tones import ACCENT, DIM, GOOD, PLAIN, WARN
from famtui.console.views import log
from famtui.console.views.parts import history_parts
from famtui.console.views.view import AGE, Place, Scene, View, places_table, rows_of

_STATES = {
    READY: ("ready", GOOD),
    PROMOTED: ("promoted", GOOD),
    ACTIVE: ("active", ACCENT),
    ARCHIVED: ("archived", DIM),
}
_LABELS = {READY: "Ready", PROMOTED: "Promoted", ACTIVE: "Active", ARCHIVED: "Archived"}


def _cells(session: Session, now: float) -> Sequence[Cell]:
    return (
        (session.slug, DIM if session.archived else PLAIN),
        _STATES[session.state],
        (count(len(session.entries), "entry", "entries"), DIM),
        (session.entries[-1].actor if session.entries else "", DIM),
        (span(now - session.last_activity) if session.last_activity else "", DIM),
    )


def places(scene: Scene) -> Table:
    numbers = Counter(session.state for session in scene.snapshot.sessions)
    numbers[ARCHIVED] = len(scene.snapshot.archived)
    each = (Place(key, label, numbers[key], GOOD if key == READY else DIM) for key, label in _LABELS.items())
    return places_table("Sessions", [Place(ALL, "All", numbers.total()), *each])


def table(scene: Scene, place: str = ALL, depth: int = 0) -> Table:
    sessions = [session for session in scene.snapshot.sessions if place in (ALL, session.state)]
    archived = scene.snapshot.archived if depth and place in (ALL, ARCHIVED) else ()
    sessions += scene.history.archived_sessions(archived, depth)
    order = list(_STATES)
    sessions.sort(key=lambda session: (order.index(session.state), -session.last_activity))
    return Table(
        _LABELS.get(place, "Sessions"),
        (Column(), Column(8), Column(11, needs=50), scene.name_column._replace(needs=58), AGE),
        rows_of(sessions, lambda session: session.slug, _cells),
        "No sessions here. A discussion is listed from its start until you close it.",
        max(len(archived) - depth, 0),
    )


def detail(session: Session, scene: Scene) -> Detail:
    words = session.state.replace("_", " ")
    since = f", {session.since_closeout:,} since the closeout" if session.since_closeout else ""
    title = f"{session.slug} · {words} · {count(len(session.entries), 'entry', 'entries')}{since}"
    return Detail(title, log.Log(session, scene.now), follow=True)


def explained(session: Session, scene: Scene, why: Part) -> Detail:
    ends = tuple(line((f"! {end}", WARN)) for end in loose_ends(session, scene.snapshot.claims))
    last = log.Log(session, scene.now)[-1:] if session.items else []
    return Detail(session.slug, [why + ends, *last, *history_parts(session, scene)])


VIEW = View(
    "sessions",
    "sessions",
    table,
    {Session: detail},
    places,
    {Session: explained},
    for_reading=True,
)
