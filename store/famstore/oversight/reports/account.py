"""The night's account: what is ready to land, what is undone and why, and what each agent did."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, islice

from msgspec import Struct

from famstore.evidence.observation import LABELS, Observation, in_words
from famstore.oversight.snapshot.state import Progress, Snapshot
from famstore.pipeline import (
    FINISHED,
    LOST,
    NONE_SET,
    Action,
    Change,
    Reason,
    Stage,
    TaskStanding,
    judge_open,
    turns,
)
from famstore.runs.totals import Total
from famstore.text import count, headline

_MOST = 200


class Undone(Struct, frozen=True):
    id: str
    summary: str
    why: str


class Ready(Struct, frozen=True):
    id: str
    summary: str
    evidence: tuple[Observation, ...]

    @property
    def doubts(self) -> str:
        """In a few words."""
        return ", ".join(
            dict.fromkeys(
                LABELS.get(each.kind, "")
                for each in self.evidence
                if each.is_a_concern or each.kind == "added"
            )
        )


class Share(Struct, frozen=True):
    actor: str
    tasks: int
    spend: Total

    def in_words(self) -> str:
        if not self.spend.runs:
            return count(self.tasks, "task") if self.tasks else "nothing"
        return (
            f"{count(self.tasks, 'task')}, {count(self.spend.commits, 'commit')}, {self.spend.cost_in_words}"
        )


class Account(Struct, frozen=True):
    plan: Progress | None = None
    ready: tuple[str, ...] = ()
    """The titles of the changes that one key would land or merge."""
    said: tuple[Ready, ...] = ()
    """The same changes with their evidence, those that most need a look first."""
    is_untested: bool = False
    """No checks are set."""
    undone: tuple[Undone, ...] = ()
    """The first of them."""
    undone_total: int = 0
    agents: tuple[Share, ...] = ()
    """Empty if none of them did anything."""

    @property
    def untested(self) -> str:
        return " (no checks set)" * self.is_untested


def _why_shut(snapshot: Snapshot, change: Change) -> str:
    if change.proposal.holds:
        return f"held: {headline(in_words(change.proposal.holds), 160).rstrip('.')}"
    if change.fault:
        return f"back with {change.proposal.author}: {headline(change.fault.summary).rstrip('.')}"
    if change.is_held_up:
        return "approved, and the train is held up"
    if change.stage is Stage.IN_REVIEW:
        turn = turns.of_change(change, snapshot.crew)
        return (
            "waits for your review"
            if turn and turn.is_operators and turn.action is Action.REVIEW
            else "not reviewed yet"
        )
    return (
        "approved, and not checked yet"
        if change.lacks_only(Reason.NOT_CHECKED)
        else change.reasons[-1].rstrip(".")
    )


def _why_undone(snapshot: Snapshot, standing: TaskStanding) -> str:
    task, stage, awaited, change = standing
    if stage is Stage.IN_HAND and task.question:
        return (
            f"{task.owner} has yet to read your answer"
            if task.is_answered
            else f"{task.owner} asks you: {task.question}"
        )
    if stage is Stage.IN_HAND:
        asked = next((one for one in snapshot.requests if one.actor == task.owner), None)
        why = f"{task.owner} has it" + (f", and wants to {asked.verb} {asked.summary}" if asked else "")
        return f"{task.owner}'s lease ran out" if task.has_expired(snapshot.taken_at) else why
    if awaited:
        return f"waits for {awaited.in_words(3)}"
    if stage is Stage.READY and task.abandoned_by:
        return f"{task.abandoned_by} gave it up: {headline(task.abandoned_reason, 80).rstrip('.') or 'no reason'}"
    return (
        _why_shut(snapshot, change)
        if change and stage not in LOST
        else "not taken yet"
        if stage is Stage.READY
        else str(stage)
    )


def of(
    snapshot: Snapshot, completed: Sequence[TaskStanding], spent: Mapping[str, Total], since: float
) -> Account:
    """`completed` are the tasks that agents have completed since then. Each task counts once, as done or undone.

    A plan in which nothing more will happen is told of until the next brief.
    """
    board, judged = snapshot.board, judge_open(snapshot.context(snapshot.taken_at))
    able, plan = [change for change in judged if change.is_open], board.progress
    ready = tuple(change.proposal.summary for change in able)
    said = [Ready(each.proposal.id, each.proposal.summary, each.evidence) for each in able]
    said.sort(key=lambda each: list(LABELS).index(each.evidence[0].kind) if each.doubts else len(LABELS))
    older = [each for each in board.completed if each.stage not in FINISHED]
    if plan and plan.is_over and plan.moved_at <= since and not ready:
        plan, older = None, [each for each in older if each.stage not in (Stage.NOT_PROPOSED, *LOST)]
    held = (TaskStanding(task, Stage.IN_HAND) for task in snapshot.leases)
    tasks = {
        each.task.id: each
        for each in (*older, *completed, *held, *board.queued)
        if each.stage not in FINISHED
    }
    untasked = [each for each in judged if not each.is_open and tasks.keys().isdisjoint(each.proposal.tasks)]
    undone = chain(
        (Undone(each.proposal.id, each.proposal.summary, _why_shut(snapshot, each)) for each in untasked),
        (
            Undone(key, each.task.title if plan else each.task.summary, _why_undone(snapshot, each))
            for key, each in tasks.items()
        ),
    )
    done = Counter(each.task.owner for each in completed if each.stage in FINISHED)
    shares = tuple(
        Share(box.actor, done[box.actor], spent.get(box.actor, Total())) for box in snapshot.agents
    )
    return Account(
        plan,
        ready,
        tuple(said),
        any(each.checks == NONE_SET for each in able),
        tuple(islice(undone, _MOST)),
        len(untasked) + len(tasks),
        shares if done or spent else (),
    )
