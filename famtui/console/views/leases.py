"""Leases: claimed tasks, expired ones first, then the open and the done."""

from collections.abc import Sequence

from famstore.oversight.findings.items import ALL
from famstore.oversight.snapshot.state import Damage, Stranded
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task
from famstore.text import local, short, span
from famtui.console.content import Cell, Column, Detail, Part, Span, Table, fact, gauge
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.parts import arranged, history_parts, outcome_parts
from famtui.console.views.view import Explained, Place, Scene, View, places_table, rows_of


def state(task: Task, now: float) -> Span:
    if task.status == OPEN:
        return f"open {span(now - task.created_at)}", ACCENT
    if task.status == DONE:
        age = span(now - (task.completed_at or task.created_at))
        return ("cancelled" if task.is_cancelled else f"done {age} ago"), DIM
    if task.has_expired(now):
        return f"expired {span(now - task.lease_expires_at)}", BAD
    return f"{span(task.lease_expires_at - now)} left", GOOD


def _cells(task: Task | Damage, now: float) -> Sequence[Cell]:
    if isinstance(task, Damage):
        return task.actor, (task.cause, DIM), "", ("damaged", WARN)
    tone = DIM if task.status == DONE else PLAIN
    suggested = task.suggested_owner and f"{task.suggested_owner}?"
    owner = (suggested, DIM) if task.status == OPEN else (task.owner, tone)
    left = task.lease_expires_at - now
    length = max(min(task.lease_expires_at - task.claimed_at, max(left, 600)), 1)
    bar = (gauge(left / length), GOOD if left > 0 else DIM) if task.status == CLAIMED else ""
    return owner, (task.summary, tone), bar, state(task, now)


def _key(task: Task | Damage) -> str:
    return task.path if isinstance(task, Damage) else task.id


def places(scene: Scene) -> Table:
    snapshot = scene.snapshot
    expired = any(lease.has_expired(scene.now) for lease in snapshot.leases)
    claimed, waiting = len(snapshot.leases), len(snapshot.open_tasks)
    scene.history.names(finished := scene.history.tasks(DONE), 1)
    done = finished.listing.total
    each = [Place(CLAIMED, "Claimed", claimed, BAD if expired else DIM), Place(OPEN, "Open", waiting)]
    return places_table(
        "Tasks", [Place(ALL, "All", claimed + waiting + done), *each, Place(DONE, "Done", done)]
    )


def table(scene: Scene, place: str, depth: int = 0) -> Table:
    snapshot, older = scene.snapshot, 0
    items: list[Task | Damage] = []
    if place in (ALL, CLAIMED):  # not by expiry time, which would reorder the list at each renewal
        items += sorted(snapshot.leases, key=lambda one: (not one.has_expired(scene.now), one.claimed_at))
    if place in (ALL, OPEN):
        items += snapshot.open_tasks
    if place in (ALL, DONE):
        done, older = scene.history.done_tasks(depth)
        items += done
    empty = {
        CLAIMED: "No task is claimed. A lease is listed while an agent works on a task.",
        OPEN: "The queue is empty. A posted task waits here until an agent claims it.",
        DONE: "No task is done yet. Finished tasks are listed here with their results.",
    }
    return Table(
        f"Leases · {len(snapshot.open_tasks):,} open",
        (scene.name_column, Column(), Column(6, needs=52), Column(12, right=True)),
        rows_of(items, _key, _cells),
        empty.get(place, "No tasks yet. Claimed tasks are listed first, then open and done ones."),
        older,
    )


def task_detail(task: Task, scene: Scene, why: Part = ()) -> Detail:
    facts = [fact("State", state(task, scene.now), (f"  {task.type}", DIM))]
    if task.status != OPEN:
        facts.append(fact("Owner", (task.owner or "nobody", STRONG)))
    if task.lease_expires_at and not task.completed_at and task.status != OPEN:
        facts.append(fact("Lease", f"until {local(task.lease_expires_at)}"))
    if task.swept_from:
        facts.append(fact("Earlier", f"taken back from {task.swept_from}"))
    if task.abandoned_by:
        reason = f"  {task.abandoned_reason[:2000]}"
        facts.append(fact("Earlier", f"abandoned by {task.abandoned_by}", (reason, DIM)))
    parts = (
        arranged(why, facts, task.payload) + outcome_parts("Result", task.result) + history_parts(task, scene)
    )
    return Detail(f"{short(task.id)} · {task.summary}", parts)


_EXPLAINED: Explained = {Task: task_detail, Stranded: lambda one, *rest: task_detail(one.task, *rest)}
VIEW = View("Leases", "Leases", "4", table, {Task: task_detail}, places, _EXPLAINED)
