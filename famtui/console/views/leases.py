"""Leases, and the plan's board: each task from waiting to landed. Those in hand come first, expired ones on top."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from famstore.oversight.findings.items import ALL
from famstore.oversight.snapshot.state import Damage, Stranded
from famstore.pipeline import ABOARD, Pipeline, Stage, TaskStanding, Waits, turns
from famstore.runs import totals
from famstore.tasks import waiting
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task
from famstore.text import listed, local, short, span
from famtui.console.content import Cell, Column, Detail, Part, Span, Table, fact, gauge
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.parts import arranged, history_parts, outcome_parts, payload_parts, staged
from famtui.console.views.view import Details, Explained, Place, Scene, View, places_table, rows_of

_COSTS_REACH = 14 * 86400
_UNDER_REVIEW = (Stage.SENT_BACK, Stage.IN_REVIEW, Stage.APPROVED, Stage.LEFT_OUT, Stage.CAN_MERGE)
_EMPTY = {
    ALL: "No tasks yet. `famtui plan load PLAN.md` posts a night's work, and n posts one task.",
    CLAIMED: "No task is claimed. A lease is listed while an agent works on a task.",
    Stage.READY: "Nothing is ready. A task waits here until an agent claims it.",
    DONE: "No task is done yet. Finished tasks are listed here with their results.",
}


def state(task: Task, now: float) -> Span:
    if task.status == OPEN:
        return f"open {span(now - task.created_at)}", ACCENT
    if task.status == DONE:
        age = span(now - (task.completed_at or task.created_at))
        return ("cancelled" if task.is_cancelled else f"done {age} ago"), DIM
    if task.question:
        return task.why_kept, ACCENT
    if task.has_expired(now):
        return f"expired {span(now - task.lease_expires_at)}", BAD
    return f"{span(task.lease_expires_at - now)} left", GOOD


class Card(NamedTuple):
    target: Task
    stage: Stage
    awaited: Waits = Waits()
    cost: str = ""


def _stage(card: Card, now: float) -> Span:
    if card.stage is Stage.WAITING:
        tone = BAD if card.awaited.lost else DIM
        return f"after {', '.join(each.name for each in card.awaited[:9])}", tone
    return state(card.target, now) if card.stage in (Stage.IN_HAND, Stage.DONE) else staged(card.stage)


def _cells(card: Card | Damage, now: float) -> Sequence[Cell]:
    if isinstance(card, Damage):
        return card.actor, (card.cause, DIM), "", "", ("damaged", WARN)
    task = card.target
    tone = DIM if card.stage in (Stage.DONE, Stage.LANDED, Stage.CANCELLED) else PLAIN
    suggested = task.suggested_owner and f"{task.suggested_owner}?"
    owner = (suggested, DIM) if task.status == OPEN else (task.owner, tone)
    left = task.lease_expires_at - now
    length = max(min(task.lease_expires_at - task.claimed_at, max(left, 600)), 1)
    bar = (
        (gauge(left / length), GOOD if left > 0 else DIM)
        if task.status == CLAIMED and not task.question
        else ""
    )
    return owner, (task.title, tone), bar, (card.cost, DIM), _stage(card, now)


def _place_of(card: Card) -> str:
    return (
        Stage.IN_REVIEW
        if card.stage in _UNDER_REVIEW
        else Stage.ON_THE_TRAIN
        if card.stage in ABOARD
        else card.stage
    )


def _key(card: Card | Damage) -> str:
    return card.path if isinstance(card, Damage) else card.target.id


def _pipeline(scene: Scene) -> Pipeline:
    return Pipeline(scene.fam, scene.history.proposals, context=scene.snapshot.context(scene.now))


def _under_review(scene: Scene) -> list[Card]:
    """Completed tasks whose proposals are open."""
    found = (Card(*each[:3]) for each in scene.snapshot.board.completed)
    return [card for card in found if _place_of(card) in (Stage.IN_REVIEW, Stage.ON_THE_TRAIN)]


def _queued(scene: Scene) -> list[Card]:
    """The ready ones in the order in which they are handed out, and then the rest."""
    found = [Card(*each[:3]) for each in scene.snapshot.board.queued]
    later = [card for card in found if card.awaited]
    lengths = waiting.chains(scene.snapshot.open_tasks) if later else {}
    ready = (card for card in found if not card.awaited)
    return [*sorted(ready, key=lambda card: waiting.rank(card.target, lengths)), *later]


def places(scene: Scene) -> Table:
    snapshot = scene.snapshot
    expired = any(lease.has_expired(scene.now) for lease in snapshot.leases)
    claimed, queued, later = (
        len(snapshot.leases),
        len(snapshot.open_tasks),
        sum(bool(each.awaited) for each in snapshot.board.queued),
    )
    scene.history.names(finished := scene.history.tasks(DONE), 1)
    done, under_way = finished.listing.total, Counter(map(_place_of, _under_review(scene)))
    each = [
        Place(ALL, "All", claimed + queued + done),
        Place(Stage.WAITING, "Waiting", later),
        Place(Stage.READY, "Ready", queued - later),
        Place(CLAIMED, "In hand", claimed, BAD if expired else DIM),
        Place(Stage.IN_REVIEW, "In review", under_way[Stage.IN_REVIEW]),
        Place(Stage.ON_THE_TRAIN, "On train", under_way[Stage.ON_THE_TRAIN]),
        Place(DONE, "Finished", done - under_way[Stage.IN_REVIEW] - under_way[Stage.ON_THE_TRAIN]),
    ]
    return places_table("Tasks", each)


def _costs(scene: Scene, cards: Sequence[Card]) -> dict[str, str]:
    started = [card.target.created_at for card in cards if card.target.claimed_at]
    runs = scene.history.runs.every(max(min(started), scene.now - _COSTS_REACH)) if started else ()
    return {
        task: spent.cost for task, (_, spent) in totals.by_task(runs).items() if spent.cost_usd is not None
    }


def table(scene: Scene, place: str, depth: int = 0) -> Table:
    snapshot, older, damage = scene.snapshot, 0, list[Damage]()
    # Not by expiry time, which would reorder the list at each renewal.
    held = sorted(snapshot.leases, key=lambda one: (not one.has_expired(scene.now), one.claimed_at))
    cards = [Card(one, Stage.IN_HAND) for one in held] if place in (ALL, CLAIMED) else []
    if place not in (CLAIMED, DONE):
        cards += (
            card for card in (*_queued(scene), *_under_review(scene)) if place in (ALL, _place_of(card))
        )
    if place in (ALL, DONE):
        done, older = scene.history.done_tasks(depth)
        pipeline, damage = _pipeline(scene), [one for one in done if isinstance(one, Damage)]
        each = (Card(one, pipeline.task(one).stage) for one in done if isinstance(one, Task))
        cards += (card for card in each if _place_of(card) not in (Stage.IN_REVIEW, Stage.ON_THE_TRAIN))
    costs = _costs(scene, cards) if depth else {}
    cards = [card._replace(cost=costs[card.target.id]) if card.target.id in costs else card for card in cards]
    progress = snapshot.board.progress
    return Table(
        f"Leases · {len(snapshot.open_tasks):,} open"
        + (f" · {progress.in_words()}" if progress and depth else ""),
        (
            scene.name_column,
            Column(),
            Column(6, needs=64 if costs else 52),
            Column(6, True, 0 if costs else 999),
            Column(12, right=True),
        ),
        rows_of([*damage, *cards], _key, _cells),
        _EMPTY.get(place, "No task is here."),
        older,
    )


def task_detail(task: Task, scene: Scene, why: Part = ()) -> Detail:
    facts = [fact("State", state(task, scene.now), (f"  {task.type}" * (task.type != "task"), DIM))]
    pipeline, snapshot = _pipeline(scene), scene.snapshot
    if (stage := (standing := pipeline.task(task)).stage) not in (Stage.IN_HAND, Stage.DONE, Stage.CANCELLED):
        turn = turns.of_task(standing, pipeline.context, snapshot.crew)
        facts = [
            fact("State", staged(stage), (f"  next: {turn.in_words()}" if turn and turn.who else "", DIM))
        ]
    for earlier, its_stage, *_ in pipeline.tasks(task.waits[:20]):
        facts.append(fact("After", f"{earlier.name} {earlier.summary}", (f"  {its_stage}", DIM)))
    if later := [one.name for one in scene.snapshot.open_tasks if task.id in one.waits]:
        facts.append(fact("Before", listed(later, 10)))
    facts += [fact("Priority", str(task.priority))] if task.priority else []
    for change in pipeline.changes(pipeline.reader.of_task(task.id)):
        facts.append(
            fact(
                "Proposal",
                f"{short(change.proposal.id)} {change.proposal.summary}",
                (f"  {change.stage}", DIM),
            )
        )
    if task.status != OPEN:
        facts.append(fact("Owner", (task.owner or "nobody", STRONG)))
    if task.question:
        facts.append(
            fact("Answer" if task.is_answered else "Question", task.question, ("  the lease is kept", DIM))
        )
    elif task.lease_expires_at and not task.completed_at and task.status != OPEN:
        facts.append(fact("Lease", f"until {local(task.lease_expires_at)}"))
    if task.swept_from:
        facts.append(fact("Earlier", f"taken back from {task.swept_from}"))
    if task.abandoned_by:
        reason = f"  {task.abandoned_reason[:2000]}"
        facts.append(fact("Earlier", f"abandoned by {task.abandoned_by}", (reason, DIM)))
    parts = (
        arranged(why, facts, payload_parts(task.payload))
        + outcome_parts("Result", task.result)
        + history_parts(task, scene)
    )
    return Detail(f"{short(task.id)} · {task.summary}", parts)


_DETAILS: Details = {Task: task_detail, Card: lambda card, scene: task_detail(card.target, scene)}
_EXPLAINED: Explained = {Task: task_detail} | dict.fromkeys(
    (Stranded, TaskStanding), lambda one, *rest: task_detail(one.task, *rest)
)
VIEW = View("Leases", "4", table, _DETAILS, places, _EXPLAINED, stacked=True)
