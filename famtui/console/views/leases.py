"""Leases, and the plan's board: each task from waiting to landed. Those in hand come first, expired ones on top."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from famstore.oversight.findings.items import ALL
from famstore.oversight.snapshot.state import Damage, Stranded
from famstore.plans import readiness as stages
from famstore.plans.readiness import Awaited, Readiness
from famstore.runs import totals
from famstore.tasks import waiting
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task
from famstore.text import listed, local, short, span
from famtui.console.content import Cell, Column, Detail, Part, Span, Table, fact, gauge
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.parts import arranged, history_parts, outcome_parts, payload_parts
from famtui.console.views.view import Details, Explained, Place, Scene, View, places_table, rows_of

_COSTS_REACH = 14 * 86400
_TONES = {
    stages.READY: ACCENT,
    stages.IN_REVIEW: ACCENT,
    stages.ON_THE_TRAIN: GOOD,
    stages.LANDED: DIM,
    **dict.fromkeys((stages.NOT_PROPOSED, stages.SENT_BACK, stages.DROPPED, stages.WITHDRAWN), WARN),
}
_EMPTY = {
    ALL: "No tasks yet. `famtui plan load PLAN.md` posts a night's work, and n posts one task.",
    CLAIMED: "No task is claimed. A lease is listed while an agent works on a task.",
    stages.READY: "Nothing is ready. A task waits here until an agent claims it.",
    DONE: "No task is done yet. Finished tasks are listed here with their results.",
}


def state(task: Task, now: float) -> Span:
    if task.status == OPEN:
        return f"open {span(now - task.created_at)}", ACCENT
    if task.status == DONE:
        age = span(now - (task.completed_at or task.created_at))
        return ("cancelled" if task.is_cancelled else f"done {age} ago"), DIM
    if task.has_expired(now):
        return f"expired {span(now - task.lease_expires_at)}", BAD
    return f"{span(task.lease_expires_at - now)} left", GOOD


class Card(NamedTuple):
    target: Task
    stage: str
    awaited: Sequence[Awaited] = ()
    cost: str = ""


def _stage(card: Card, now: float) -> Span:
    if card.stage == stages.WAITING:
        tone = BAD if any(each.stage in stages.LOST for each in card.awaited) else DIM
        return f"after {', '.join(each.name for each in card.awaited[:9])}", tone
    return (card.stage, _TONES[card.stage]) if card.stage in _TONES else state(card.target, now)


def _cells(card: Card | Damage, now: float) -> Sequence[Cell]:
    if isinstance(card, Damage):
        return card.actor, (card.cause, DIM), "", "", ("damaged", WARN)
    task = card.target
    tone = DIM if card.stage in (stages.DONE, stages.LANDED, stages.CANCELLED) else PLAIN
    suggested = task.suggested_owner and f"{task.suggested_owner}?"
    owner = (suggested, DIM) if task.status == OPEN else (task.owner, tone)
    left = task.lease_expires_at - now
    length = max(min(task.lease_expires_at - task.claimed_at, max(left, 600)), 1)
    bar = (gauge(left / length), GOOD if left > 0 else DIM) if task.status == CLAIMED else ""
    return owner, (f"{task.label} {task.summary}".strip(), tone), bar, (card.cost, DIM), _stage(card, now)


def _place_of(card: Card) -> str:
    return stages.IN_REVIEW if card.stage == stages.SENT_BACK else card.stage


def _key(card: Card | Damage) -> str:
    return card.path if isinstance(card, Damage) else card.target.id


def _readiness(scene: Scene) -> Readiness:
    snapshot = scene.snapshot
    return Readiness(
        scene.fam, scene.history.proposals, None, lambda one: snapshot.survey.prospects.get(one.commit)
    )


def _under_review(scene: Scene) -> list[Card]:
    """Done tasks whose proposals are open."""
    readiness = _readiness(scene)
    found = map(readiness.find, dict.fromkeys(each for one in scene.snapshot.proposals for each in one.tasks))
    return [Card(one, readiness.stage(one)) for one in found if one and one.status == DONE]


def _queued(scene: Scene) -> list[Card]:
    """The ready ones in the order in which they are handed out, and then the rest."""
    found, waits = scene.snapshot.open_tasks, scene.snapshot.board.waits
    ready = sorted(
        (one for one in found if one.id not in waits),
        key=partial(waiting.rank, lengths=waiting.chains(found) if waits else {}),
    )
    return [
        *(Card(one, stages.READY) for one in ready),
        *(Card(one, stages.WAITING, waits[one.id]) for one in found if one.id in waits),
    ]


def places(scene: Scene) -> Table:
    snapshot = scene.snapshot
    expired = any(lease.has_expired(scene.now) for lease in snapshot.leases)
    claimed, queued, later = len(snapshot.leases), len(snapshot.open_tasks), len(snapshot.board.waits)
    scene.history.names(finished := scene.history.tasks(DONE), 1)
    done, under_way = finished.listing.total, Counter(map(_place_of, _under_review(scene)))
    each = [
        Place(ALL, "All", claimed + queued + done),
        Place(stages.WAITING, "Waiting", later),
        Place(stages.READY, "Ready", queued - later),
        Place(CLAIMED, "In hand", claimed, BAD if expired else DIM),
        Place(stages.IN_REVIEW, "In review", under_way[stages.IN_REVIEW]),
        Place(stages.ON_THE_TRAIN, "On train", under_way[stages.ON_THE_TRAIN]),
        Place(DONE, "Finished", done - under_way[stages.IN_REVIEW] - under_way[stages.ON_THE_TRAIN]),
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
    cards = [Card(one, stages.IN_HAND) for one in held] if place in (ALL, CLAIMED) else []
    if place not in (CLAIMED, DONE):
        cards += (
            card for card in (*_queued(scene), *_under_review(scene)) if place in (ALL, _place_of(card))
        )
    if place in (ALL, DONE):
        done, older = scene.history.done_tasks(depth)
        readiness, damage = _readiness(scene), [one for one in done if isinstance(one, Damage)]
        each = (Card(one, readiness.stage(one)) for one in done if isinstance(one, Task))
        cards += (card for card in each if _place_of(card) not in (stages.IN_REVIEW, stages.ON_THE_TRAIN))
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
    readiness = _readiness(scene)
    if (stage := readiness.stage(task)) not in (stages.IN_HAND, stages.DONE, stages.CANCELLED):
        facts = [fact("State", (stage, _TONES.get(stage, DIM)), (f"  {state(task, scene.now)[0]}", DIM))]
    for earlier in filter(None, map(readiness.find, task.after[:20])):
        facts.append(
            fact("After", f"{earlier.name} {earlier.summary}", (f"  {readiness.stage(earlier)}", DIM))
        )
    if later := [one.name for one in scene.snapshot.open_tasks if task.id in one.after]:
        facts.append(fact("Before", listed(later, 10)))
    facts += [fact("Priority", str(task.priority))] if task.priority else []
    for proposal in readiness.reader.of_task(task.id):
        facts.append(
            fact("Proposal", f"{short(proposal.id)} {proposal.summary}", (f"  {proposal.state}", DIM))
        )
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
        arranged(why, facts, payload_parts(task.payload))
        + outcome_parts("Result", task.result)
        + history_parts(task, scene)
    )
    return Detail(f"{short(task.id)} · {task.summary}", parts)


_DETAILS: Details = {Task: task_detail, Card: lambda card, scene: task_detail(card.target, scene)}
_EXPLAINED: Explained = {Task: task_detail, Stranded: lambda one, *rest: task_detail(one.task, *rest)}
VIEW = View("Leases", "4", table, _DETAILS, places, _EXPLAINED, stacked=True)
