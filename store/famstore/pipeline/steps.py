"""What famtui itself does next: whom the dispatcher asks for what, and what the train tries."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from famstore.pipeline import turns
from famstore.pipeline.changes import Change
from famstore.pipeline.context import GateContext
from famstore.pipeline.stages import Stage
from famstore.pipeline.tasks import TaskStanding
from famstore.pipeline.turns import Action, Crew, Turn
from famstore.plans.offers import UNFINISHED
from famstore.tasks import waiting
from famstore.tasks.task import OPEN, Task

_MOST_TRIES = 2


class Step(NamedTuple):
    """Ask this agent to take, propose, review or revise something."""

    action: Action
    actor: str
    subject: Task | Change
    passes_on: bool = False


def _reviewer(
    change: Change, turn: Turn, crew: Crew, idle: Mapping[str, int], busy: Collection[str]
) -> str | None:
    """Each is asked before any is asked again. First is one of another model family, even if that means waiting."""
    chosen, asked = change.context.settings, crew.offers_of(change.proposal).asked
    fewest = min(map(asked.count, turn.who), default=0)
    names, family = (
        [n for n in turn.who if asked.count(n) == fewest],
        chosen.family_of(change.proposal.author),
    )
    strangers = [name for name in names if family and chosen.family_of(name) != family]
    return min(
        (name for name in strangers or names if name in idle),
        key=lambda name: (idle[name], chosen.agent(name).usual_role != "reviewer", name not in busy),
        default=None,
    )


def _taker(task: Task, turn: Turn, crew: Crew, free: Mapping[str, int]) -> str | None:
    """Whoever left it unfinished has a second go, since their worktree has the work. Then it is others' turn."""
    asked = crew.offers_of(task).asked[: -1 if turn.passes_on else None]
    resumes = task.abandoned_by if task.abandoned_reason == UNFINISHED and len(asked) == 1 else ""
    if resumes in free and resumes in turn.who:
        return resumes
    fewest = min(map(asked.count, turn.who), default=0)
    return min(
        (n for n in turn.who if n in free and asked.count(n) == fewest), key=free.__getitem__, default=None
    )


def next_steps(
    context: GateContext,
    crew: Crew,
    changes: Sequence[Change],
    tasks: Sequence[TaskStanding],
    idle: Mapping[str, int],
) -> Iterator[Step]:
    """At most one step for each idle agent: changes first, and then tasks in the order in which they go out.

    `idle` has how many runs in a row each has failed. `tasks` has all that are queued, in hand or not proposed.
    """
    idle = {name: failures for name, failures in idle.items() if crew.agent(name).has_a_loop}
    busy = {each.task.owner for each in tasks if each.stage is Stage.IN_HAND}
    for change in changes:
        if (turn := turns.of_change(change, crew)) and not turn.needs_no_mail:
            name = (
                _reviewer(change, turn, crew, idle, busy)
                if turn.action is Action.REVIEW
                else change.proposal.author
            )
            if turn.action in (Action.REVIEW, Action.REVISE) and name in idle:
                del idle[name]
                yield Step(turn.action, name, change, turn.passes_on)
    rank = partial(
        waiting.rank, lengths=waiting.chains([each.task for each in tasks if each.task.status == OPEN])
    )
    due = (each for each in tasks if each.stage in (Stage.NOT_PROPOSED, Stage.READY))
    for each in sorted(due, key=lambda each: (each.stage is Stage.READY, rank(each.task))):
        free = {name: idle[name] for name in idle if name not in busy or each.stage is Stage.NOT_PROPOSED}
        turn = turns.of_task(each, context, crew) if free else None
        if turn and not turn.needs_no_mail and (name := _taker(each.task, turn, crew, free)):
            del idle[name]
            yield Step(turn.action, name, each.task, turn.passes_on)


def _deserves_another_try(change: Change) -> bool:
    """Its cause may have gone, since the train has changed. A check or a hook gets few tries on a longer train."""
    one, train, others = change.proposal, change.context.train, change.context.proposals
    if not ((back := one.returned) and change.is_for_the_train) or back.hook == "commit-msg":
        return False
    if back.base == train.commit or one.planned_for not in ("", train.trunk):
        return False
    failures = sum(
        e.event == "returned" and e.commit == back.commit and bool(e.results or e.hook) for e in one.history
    )
    since = (others.get(car.proposal) for car in train.cars if car.boarded_at > back.ts)
    return (
        not (back.results or back.hook)
        or failures < _MOST_TRIES
        or not train.has(back.base)
        or any(
            other and other.submitted.ts < one.revision.ts for other in since
        )  # it may have been made on that
    )


def boardings(changes: Sequence[Change]) -> list[Change]:
    """What the train tries, in order: approved changes, oldest first, and then some of those that it sent back."""
    due = (each for each in changes if not each.is_aboard and (each.may_board or _deserves_another_try(each)))
    return sorted(due, key=lambda each: (not each.may_board, each.proposal.history[-1].ts))
