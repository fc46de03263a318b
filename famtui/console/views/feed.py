"""Feed: all activity, newest first, including what botfam processes write."""

from collections.abc import Sequence

from famstore.fam.journal import Event
from famstore.fam.names import OPERATOR
from famstore.oversight.reports import activity
from famstore.oversight.reports.timeline import past_tense
from famstore.tasks.task import Task
from famstore.text import count, local
from famtui.console.content import Cell, Column, Table
from famtui.console.tones import ACCENT, DIM, GOOD, PLAIN, WARN
from famtui.console.views import mail
from famtui.console.views.view import Scene, View, rows_of

_TONES = {"complete": GOOD, "close": GOOD, "send": ACCENT, "append": ACCENT, "post": ACCENT}
_TONES |= dict.fromkeys(("park", "expire", "sweep", "abandon", "rollback", "nack", "fault", "lack"), WARN)
_VERBS = {"undo": "undid", "fault": "hit a fault"}  # the usual words are too long for the column
ROUTINE = "routine"
_QUIET = ("reserve", "ack", "heartbeat")


def _is_routine(event: Event) -> bool:
    return event.action in _QUIET or bool(event.detail.get("notice"))


def _cells(event: Event, now: float) -> Sequence[Cell]:
    quiet = _is_routine(event)
    where = {"append": f"{event.id}: ", "send": f"→ {event.whose}: "}.get(event.action, "")
    verb = _VERBS.get(event.action) or past_tense(event.action)
    return (
        (local(event.ts, "%H:%M" if now - event.ts < 20 * 3600 else "%m-%d"), DIM),
        ("train" if event.action == "board" else event.actor or "–", DIM if quiet else PLAIN),
        (verb, DIM if quiet else _TONES.get(event.action, PLAIN)),
        (where + (event.summary or event.id), DIM if quiet else PLAIN),
    )


def table(scene: Scene, place: str, depth: int) -> Table:
    snapshot, most = scene.snapshot, depth * 5
    done = (one for one in scene.history.done_tasks(most)[0] if isinstance(one, Task))
    tasks = (*snapshot.open_tasks[-most:], *snapshot.leases, *done)
    events = activity.merged(
        scene.fam, scene.events(most), mail.latest(scene, most)[0], tasks, snapshot.sessions, most
    )
    shown = [event for event in events if _is_routine(event) == (place == ROUTINE)]
    folded = len(events) - len(shown) if place != ROUTINE else 0
    return Table(
        "Feed" + f" · {count(folded, 'routine step')} folded" * bool(folded),
        (Column(5), Column(max(scene.name_column.width, len(OPERATOR))), Column(11), Column()),
        rows_of(shown, lambda one: f"{one.ts} {one.actor} {one.action} {one.id} {one.whose}", _cells),
        "Nothing has happened yet. Every send, claim and entry is listed here as it happens.",
        older=int(len(events) == most),
    )


VIEW = View("feed", "agents", table, {})
