"""Tasks: the plan as a tree, and every other task. Of those, leases come first, and expired ones on top."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from famstore.oversight import story
from famstore.oversight.findings.items import ALL
from famstore.oversight.reports import graph
from famstore.oversight.snapshot.state import Board, Damage, Stranded
from famstore.pipeline import ABOARD, FINISHED, Change, Pipeline, Stage, TaskStanding, Waits, turns
from famstore.tasks import waiting
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task
from famstore.text import count, listed, local, short, span
from famtui.console.content import Cell, Column, Detail, Part, Row, Span, Table, fact, gauge, rule
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, KEY, PLAIN, STRONG, WARN
from famtui.console.views.parts import arranged, history_parts, outcome_parts, payload_parts, staged
from famtui.console.views.view import FIRST_DEPTH, Details, Explained, Place, Scene, View, rows_of

_DEEPEST = 5
_SIGNS = {
    Stage.WAITING: ("·", DIM),
    Stage.READY: ("■", PLAIN),
    Stage.IN_REVIEW: ("◐", ACCENT),
    Stage.APPROVED: ("◐", ACCENT),
    Stage.CANCELLED: ("–", DIM),
    Stage.HELD: ("!", WARN),
}
_UNDER_REVIEW = (Stage.SENT_BACK, Stage.IN_REVIEW, Stage.APPROVED, Stage.LEFT_OUT, Stage.CAN_MERGE)
_EMPTY = {
    ALL: "No tasks yet. o loads or drafts a plan, and n posts one task.",
    CLAIMED: "No task is claimed. A lease is listed while an agent works on a task.",
    Stage.READY: "Nothing is next up. A task waits here until an agent claims it.",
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
    change: Change | None = None
    cost: str = ""
    depth: int = 0
    is_beside_a_plan: bool = False
    """So it says if an agent added it."""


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
    title = task.title if card.is_beside_a_plan else f"{task.label} {task.summary}".strip()
    return owner, (title, tone), bar, (card.cost, DIM), _stage(card, now)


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


def _queued(scene: Scene, but: Container[str]) -> list[Card]:
    """The ready ones in the order in which they are handed out, and then the rest."""
    found = [Card(*each[:3]) for each in scene.snapshot.board.queued if each.task.id not in but]
    later = [card for card in found if card.awaited]
    lengths = waiting.chains(scene.snapshot.open_tasks) if later else {}
    ready = (card for card in found if not card.awaited)
    return [*sorted(ready, key=lambda card: waiting.rank(card.target, lengths)), *later]


def stops(scene: Scene) -> list[Place]:
    snapshot, owed = scene.snapshot, scene.snapshot.contracts.contracts
    expired = any(lease.has_expired(scene.now) for lease in snapshot.leases)
    later, under_way = (
        sum(bool(each.awaited) for each in snapshot.board.queued),
        Counter(map(_place_of, _under_review(scene))),
    )
    late = any(contract.is_overdue(scene.now) for contract in owed)
    return [
        Place(ALL, "All", view="tasks"),
        Place(CLAIMED, "Leases", len(snapshot.leases), BAD if expired else DIM, "tasks"),
        Place(ALL, "Contracts", len(owed), BAD if late else DIM, "contracts"),
        Place(Stage.WAITING, "Waiting", later, view="tasks"),
        Place(Stage.READY, "Next up", len(snapshot.open_tasks) - later, view="tasks"),
        Place(Stage.IN_REVIEW, "In review", under_way[Stage.IN_REVIEW], view="tasks"),
        Place(Stage.ON_THE_TRAIN, "Ready to land", under_way[Stage.ON_THE_TRAIN], view="tasks"),
        Place(DONE, "Finished", view="tasks"),
    ]


def sign_of(standing: TaskStanding) -> Span:
    task, stage = standing[:2]
    if stage is Stage.IN_HAND:
        return ("?", KEY) if task.question else ("●", ACCENT)
    return ("✓", GOOD) if stage in FINISHED else _SIGNS.get(stage, ("✗", BAD))


def tree(scene: Scene) -> Table:
    """Of the plan's tasks."""
    snapshot, (_, stuck, left) = scene.snapshot, scene.look.story.shares
    leases = {one.id: one for one in snapshot.leases}
    begun = [each.task for each in snapshot.board.planned if each.stage is not Stage.WAITING]
    costs, (cards, names, indent) = scene.costs(begun), _laid_out(snapshot.board)

    def cells(card: Card, now: float) -> Sequence[Cell]:
        task, (sign, tone), depth = (
            card.target,
            sign_of(standing := TaskStanding(*card[:4])),
            min(card.depth, _DEEPEST),
        )
        words = story.state_in_words(snapshot, standing)
        if task.status == CLAIMED and not task.question:
            words, tone = state(task, now)
        elif not card.awaited and card.stage is Stage.READY and len(task.after) > 1:
            words += f" (after {', '.join(names.get(each, '…') for each in task.after[:3])})"
        return (
            (f"{'└':>{depth}}"[:depth] + sign, tone),
            (task.name, DIM),
            (task.title.removeprefix(task.label).lstrip(), DIM if card.stage is Stage.CANCELLED else PLAIN),
            (task.owner if task.status != OPEN else "", DIM),
            (words, tone),
            (costs.get(task.id, ""), DIM),
        )

    columns = (
        Column(indent),
        Column(min(max(map(len, names.values()), default=1), 8), True),
        Column(),
        Column(min(max([1, *(len(each.owner) for each in begun)]), 10), needs=60),
        Column(21),
        Column(7, True, 66),
    )
    rows = [
        Row(key, card._replace(target=leases[key]) if key in leases else card, cells, columns)
        for key, card in cards.items()
    ]
    numbers = story.numbers(snapshot.board.planned) | {"stuck": stuck, "to do": left}
    file = snapshot.board.progress.file if snapshot.board.progress else ""
    return Table(" · ".join([file, *(f"{n:,} {words}" for words, n in numbers.items() if n)]), columns, rows)


def _laid_out(board: Board) -> tuple[dict[str, Card], dict[str, str], int]:
    """The tree's cards and their names, by id, and its indent. They last as long as the board does."""
    if (known := vars(board).get("_tree")) is None:
        cards = {each.task.id: Card(*each, depth=depth) for each, depth in graph.tree(board.planned)}
        indent = min(max((each.depth for each in cards.values()), default=0), _DEEPEST) + 1
        known = vars(board)["_tree"] = cards, {key: each.target.name for key, each in cards.items()}, indent
    return known


def table(scene: Scene, place: str, depth: int = 0) -> Table:
    snapshot, older, damage = scene.snapshot, 0, list[Damage]()
    plan = tree(scene) if place == ALL and scene.look.story.shares else Table("")
    # Not by expiry time, which would reorder the list at each renewal.
    held = sorted(snapshot.leases, key=lambda one: (not one.has_expired(scene.now), one.claimed_at))
    cards = [Card(one, Stage.IN_HAND) for one in held] if place in (ALL, CLAIMED) else []
    if place not in (CLAIMED, DONE):
        found = (*_queued(scene, plan.positions), *_under_review(scene))
        cards += (card for card in found if place in (ALL, _place_of(card)))
    if place == DONE or (
        place == ALL and not (plan.rows and depth < FIRST_DEPTH)
    ):  # a hurried frame has enough
        done, older = scene.history.done_tasks(depth)
        pipeline, damage = _pipeline(scene), [one for one in done if isinstance(one, Damage)]
        each = (
            Card(one, pipeline.task(one).stage)
            for one in done
            if isinstance(one, Task) and one.id not in plan.positions
        )
        cards += (card for card in each if _place_of(card) not in (Stage.IN_REVIEW, Stage.ON_THE_TRAIN))
    cards = [card for card in cards if card.target.id not in plan.positions]
    costs = scene.costs(card.target for card in cards) if depth else {}
    has_a_plan = bool(scene.look.story.shares)
    cards = [card._replace(cost=costs.get(card.target.id, ""), is_beside_a_plan=has_a_plan) for card in cards]
    queued = len(snapshot.open_tasks)
    rows = rows_of([*damage, *cards], _key, _cells)
    if plan.rows:  # a lease outside the plan is not to be buried under it
        first = len(damage) + sum(card.stage is Stage.IN_HAND for card in cards)
        rest = [rule("Not in the plan"), *rows[first:]] if rows[first:] else []
        rows = [*rows[:first], *[rule("The plan")] * bool(first), *plan.rows, *rest]
    return Table(
        plan.title
        or (f"Leases · {count(queued, 'task')} queued" if place == CLAIMED else f"Tasks · {queued:,} queued"),
        (
            scene.name_column,
            Column(),
            Column(6, needs=64 if costs else 52),
            Column(6, True, 0 if costs else 999),
            Column(13, right=True),
        ),
        rows,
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
                "Change",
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
    return Detail(f"{task.title} · {short(task.id)}", parts)


_DETAILS: Details = {Task: task_detail, Card: lambda card, scene: task_detail(card.target, scene)}
_EXPLAINED: Explained = {Task: task_detail} | dict.fromkeys(
    (Stranded, TaskStanding), lambda one, *rest: task_detail(one.task, *rest)
)
VIEW = View("tasks", "tasks", table, _DETAILS, explained=_EXPLAINED, shows_the_night=True)
