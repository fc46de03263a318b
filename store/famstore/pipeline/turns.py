"""Who must act next on a task or a change. What no agent is going to move on falls to the operator, with why."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, StrEnum, auto
from functools import partial
from typing import NamedTuple

from famstore.fam.names import OPERATOR
from famstore.pipeline.blockers import Blocker, Reason
from famstore.pipeline.changes import Change
from famstore.pipeline.context import GateContext
from famstore.pipeline.stages import Stage
from famstore.pipeline.tasks import TaskStanding
from famstore.plans import offers
from famstore.plans.offers import Offers
from famstore.proposals.fold import MOST_RETURNS, OPEN, Proposal
from famstore.tasks.task import Task
from famstore.text import listed, one_line

TRAIN = "the train"
MOST_OFFERS, _MOST_ASKS_OF_A_REVIEWER = 3, 2


class Availability(Enum):
    UP = auto()
    TROUBLED = auto()
    """Its loop is backing off, out of quota or over budget."""
    DOWN = auto()
    """It has no loop that would wake it."""


class AgentState(NamedTuple):
    availability: Availability = Availability.DOWN
    is_running: bool = False
    unread: frozenset[str] = frozenset()
    """The ids of the tasks and changes that its unread mail asks it to work on."""
    taken: frozenset[str] = frozenset()
    """The same, for mail that it has reserved."""

    @property
    def has_a_loop(self) -> bool:
        return self.availability is not Availability.DOWN

    def is_asked(self, subject_id: str) -> bool:
        return subject_id in self.unread or subject_id in self.taken


class Crew(NamedTuple):
    """The agents, and what has been asked of them."""

    agents: Mapping[str, AgentState] = {}
    offers: Mapping[str, Offers] = {}
    """By the id of the task or change."""

    def agent(self, name: str) -> AgentState:
        return self.agents.get(name) or AgentState()

    def offers_of(self, subject: Task | Proposal) -> Offers:
        return offers.current(subject, self.offers.get(subject.id))

    def those(self, availability: Availability, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if self.agent(name).availability is availability)


class Action(StrEnum):
    TAKE = "take it"
    FINISH = "finish it"
    PROPOSE = "propose it"
    REVIEW = "review it"
    REVISE = "revise it"
    RUN_CHECKS = "run its checks"
    BOARD = "apply and test it"
    MERGE = "merge it"
    LAND = "land it"
    DECIDE = "decide what becomes of it"
    MEND = "mend what holds it up"
    WAIT = "wait"


class Turn(NamedTuple):
    action: Action
    who: tuple[str, ...]
    """Agents, any one of whom would do; or the operator; or the train. Empty for `WAIT`."""
    why: str = ""
    """Why it has fallen to the operator."""
    behind: tuple[str, ...] = ()
    """The ids of the tasks or changes that it waits for."""
    needs_no_mail: bool = False
    """The dispatcher need send no mail for this: it has been sent, or none is wanted."""
    passes_on: bool = False
    """The last to be asked can't get to it, so that mail is to be taken back."""

    @property
    def is_operators(self) -> bool:
        return self.who == (OPERATOR,)

    def in_words(self) -> str:
        who = listed(("you" if name == OPERATOR else name for name in self.who), 4).replace(" and ", " or ")
        return f"{who}, to {self.action}" if who else "nobody, until what it waits for moves on"


def _operators(action: Action, why: str = "", *behind: str) -> Turn:
    return Turn(action, (OPERATOR,), why, behind)


def _asking(
    action: Action, subject: Task | Proposal, crew: Crew, eligible: Callable[[Sequence[str]], list[str]]
) -> Turn:
    """One agent is asked at a time. `eligible` gives who else could do it, from who has been asked.

    If all are in trouble, one is asked all the same, so that its trouble shows and it is tried again.
    """
    asked = crew.offers_of(subject).asked
    last = crew.agent(asked[-1] if asked else "")
    is_asked = last.is_asked(subject.id)
    names = eligible(asked[:-1] if is_asked else asked)
    up = crew.those(Availability.UP, names)
    if up and subject.id in last.unread and last.availability is not Availability.UP:
        return Turn(action, up, passes_on=True)
    if is_asked and last.has_a_loop:
        return Turn(action, asked[-1:], needs_no_mail=True)
    usable = (
        up or crew.those(Availability.TROUBLED, names) or ((OPERATOR,) if OPERATOR in names else tuple(names))
    )
    return Turn(action, usable, needs_no_mail=is_asked)


def _reviewers(proposal: Proposal, context: GateContext, asked: Sequence[str]) -> list[str]:
    """Standing critics come before any other, since only they can lift what they said."""
    wanted = [each.actor for each in proposal.standing] or proposal.reviewers
    return [
        n
        for n in dict.fromkeys(wanted)
        if n not in proposal.approvals
        and asked.count(n) < _MOST_ASKS_OF_A_REVIEWER
        and not context.settings.has_left(n)
    ]


def _of_review(change: Change, crew: Crew) -> Turn:
    one = change.proposal
    if one.waits_for_the_operator:
        return _operators(
            Action.DECIDE,
            f"It has gone back to {one.author} {MOST_RETURNS} times already, so no reviewer is woken.",
        )
    if (turn := _asking(Action.REVIEW, one, crew, partial(_reviewers, one, change.context))).is_operators:
        has_objected = any(each.actor == OPERATOR for each in one.standing)
        return turn._replace(
            why=f"{one.author} {'has revised what you sent back' if has_objected else 'asks for your review'}."
        )
    if not turn.who and (blocker := change.blocked_by(Reason.CANNOT_CHECK)):
        return _operators(Action.RUN_CHECKS, blocker.words)
    silent = listed(name for name in _reviewers(one, change.context, ()) if name in crew.offers_of(one).asked)
    why = f"Nobody is going to review it: {f'{silent} gave no verdict' if silent else 'it waits for you'}."
    return turn if turn.who else _operators(Action.DECIDE, why)


def _of_fault(change: Change, fault: Blocker, crew: Crew) -> Turn:
    one, author = change.proposal, crew.agent(change.proposal.author)
    if change.context.settings.has_left(one.author):
        why = f"{one.author} was removed, so nobody can revise it."
    elif one.guest:
        why = f"{one_line(one.guest, 80)} put it on the pull request, so no agent can revise it. "
        why += "Nothing is pushed until you withdraw it. They can then put it on the new branch."
    elif one.waits_for_the_operator:
        why = f"It has gone back to {one.author} {MOST_RETURNS} times already."
    elif author.has_a_loop and not (change.is_untold or author.is_asked(one.id) or author.is_running):
        what = "given no reason" if fault.reason is Reason.HELD else "not revised it"
        why = f"{one.author} was told, and has {what}."
    else:
        return Turn(Action.REVISE, (one.author,), needs_no_mail=not change.is_untold)
    return _operators(Action.DECIDE, f"{fault.summary} {why}")


def of_change(change: Change, crew: Crew) -> Turn | None:
    """None once it has ended."""
    one, context = change.proposal, change.context
    if change.state != OPEN or change.stage is Stage.ON_THE_TRAIN:
        return _operators(Action.LAND) if change.state == OPEN else None
    if change.lacks_only(Reason.EXPLAINED, Reason.LEFT_OUT) and not change.is_open:
        is_to_board = change.may_board and context.is_tended and not change.is_aboard
        if not is_to_board:
            return _operators(Action.DECIDE, change.blockers[0].summary)
    if change.is_held_up:
        return _operators(Action.MEND, context.train.problem)
    if change.may_board and context.is_tended:
        return (
            Turn(Action.WAIT, (), behind=below)
            if (below := change.boards_after)
            else Turn(Action.BOARD, (TRAIN,))
        )
    if change.is_open:
        return _operators(Action.MERGE)
    if change.awaits_only_checks:
        running = tuple(name for name in one.approvers if crew.agent(name).is_running)  # one may be about to
        return Turn(Action.RUN_CHECKS, running or (OPERATOR,), change.reasons[0], needs_no_mail=True)
    if change.blocked_by(Reason.OVERDUE):
        return _operators(
            Action.DECIDE, "Its deadline has passed, so it cannot land until it is revised with a new one."
        )
    if change.fault:
        return _of_fault(change, change.fault, crew)
    if blocker := change.blocked_by(Reason.STRANDED):
        return _operators(Action.DECIDE, blocker.words, blocker.other)
    if change.stage is Stage.IN_REVIEW:
        return _of_review(change, crew)
    if blocker := change.blocked_by(Reason.WITHHELD, Reason.LEFT_OUT):
        return _operators(Action.DECIDE, blocker.summary)
    if blocker := change.blocked_by(Reason.DAMAGED, Reason.WRONG_SETTINGS):
        return _operators(Action.MEND, blocker.words)
    return Turn(Action.WAIT, (), behind=tuple(each.other for each in change.blockers if each.other))


def _takers(task: Task, context: GateContext, crew: Crew, asked: Sequence[str]) -> list[str]:
    """Its suggested owner, until that has had its turn or can't work; and then those who implement."""
    owner = task.suggested_owner
    if len(asked) >= MOST_OFFERS:
        return []
    if (
        owner in crew.agents
        and owner not in asked
        and crew.agents[owner].availability is not Availability.TROUBLED
    ):
        return [owner]
    implementers = context.settings.implementers(crew.agents)
    return [name for name in crew.agents if name == owner or name in implementers]


def _of_ready_task(task: Task, context: GateContext, crew: Crew) -> Turn:
    if (turn := _asking(Action.TAKE, task, crew, partial(_takers, task, context, crew))).who:
        return turn
    if len(asked := crew.offers_of(task).asked) < MOST_OFFERS:
        return _operators(Action.MEND, "no agent's role is to implement")
    said = f" {task.abandoned_by} said: {one_line(task.abandoned_reason, 300)}" * bool(task.abandoned_reason)
    return _operators(
        Action.DECIDE, f"It was offered {len(asked)} times, to {listed(asked)}, and is not done.{said}"
    )


def of_task(standing: TaskStanding, context: GateContext, crew: Crew) -> Turn | None:
    """None once it has landed, been done with no change, or been cancelled."""
    task, stage, awaited, change = standing
    for lost in awaited.lost:
        whose = "'s change" * (lost.stage in (Stage.DROPPED, Stage.WITHDRAWN))
        what = f"Task {lost.name}{whose} {'is' if lost.stage is Stage.MISSING else 'was'} {lost.stage}"
        return _operators(Action.DECIDE, f"{what}, so what waits for it can't start.", lost.id)
    match stage:
        case Stage.WAITING:
            return Turn(Action.WAIT, (), behind=awaited.ids)
        case Stage.READY:
            return _of_ready_task(task, context, crew)
        case Stage.IN_HAND:
            return Turn(Action.FINISH, (task.owner,), needs_no_mail=True)
        case Stage.NOT_PROPOSED:
            owner, was_asked = crew.agent(task.owner), crew.offers_of(task).at >= task.completed_at
            if owner.has_a_loop and (not was_asked or owner.is_running or owner.is_asked(task.id)):
                return Turn(Action.PROPOSE, (task.owner,), needs_no_mail=was_asked)
            return _operators(Action.DECIDE, f"{task.owner} never proposed task {task.name}.")
        case Stage.DROPPED | Stage.WITHDRAWN:
            return _operators(Action.DECIDE, f"Task {task.name}'s change was {stage}, so it is not done.")
    return of_change(change, crew) if change else None
