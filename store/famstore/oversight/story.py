"""The morning's story: one sentence, what can land, and why the rest is not done."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from famstore.loops import night
from famstore.loops.status import LoopView
from famstore.mail.message import Message
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import START, record_of
from famstore.oversight.findings.rules.evidence import what_is_wrong
from famstore.oversight.snapshot.state import Snapshot, Unproposed
from famstore.permissions.requests import Request
from famstore.pipeline import FINISHED, LOST, Change, Stage, TaskStanding, judge
from famstore.proposals.fold import Proposal
from famstore.tasks import waiting
from famstore.tasks.task import Task
from famstore.text import clock_time, count, listed
from famstore.train import planner

_MOST_CAUSES = 30
_LANDED = (Stage.LANDED, Stage.DONE)
_NOT_BEGUN = {night.CAP: "the cap", night.WAKES: "no wakes left", night.TIME: "time was up"}


class Cause(NamedTuple):
    standing: TaskStanding
    finding: Finding | None
    """None if it needs nothing of the operator yet."""
    subject: str
    words: str
    holds_up: tuple[str, ...]


class Story(NamedTuple):
    sentence: str = ""
    """Empty if there is no plan, no train and no night to tell of."""
    shares: tuple[int, ...] = ()
    """Of the plan's tasks: how many can land or have, are stuck, and remain. Empty if no plan is news."""
    causes: Sequence[Cause] = ()
    others: Sequence[Finding] = ()
    """The findings that are neither a cause nor the landing."""
    landing: Finding | None = None
    changes: Sequence[Change] = ()
    """Those that would land, in the train's order."""
    under_way: Sequence[TaskStanding] = ()

    @property
    def why_not_done(self) -> str:
        number = sum(self.shares[1:])
        return f"Why {number:,} {'is' if number == 1 else 'are'} not done"


def state_in_words(snapshot: Snapshot, standing: TaskStanding) -> str:
    task, stage, awaited, change = standing
    if awaited:
        return f"waits for {', '.join(each.name for each in awaited[:4])}{'…' * (len(awaited) > 4)}"
    if stage is Stage.IN_HAND:
        return task.why_kept or ("lease ran out" if task.has_expired(snapshot.taken_at) else "in hand")
    if change and stage is Stage.SENT_BACK:
        if (what := what_is_wrong(change)) != "Sent back":
            return what.lower()
        times = len(
            {each.event.commit for each in change.proposal.critiques if each.event.severity == "blocking"}
        )
        return "sent back" + f" {times} times" * (times > 1)
    return str(stage)


def _tasks_of(snapshot: Snapshot, finding: Finding) -> Iterator[str]:
    for item in map(record_of, (*finding.targets[:2000], *finding.stands_for)):
        if isinstance(item, Task):
            yield item.id
        elif isinstance(item, Proposal):
            yield from item.tasks
        elif isinstance(item, Message) and isinstance(named := item.payload.get("task_id"), str):
            yield named
        elif isinstance(item, Message) and finding.kind == "asks_you":
            yield from (one.id for one in snapshot.leases if one.owner == item.sender and one.question)
        elif isinstance(item, Request | LoopView):
            yield from (one.id for one in snapshot.leases if one.owner == item.actor)
        elif isinstance(item, Unproposed):
            owed = (each.task for each in snapshot.board.completed if each.stage is Stage.NOT_PROPOSED)
            yield from (one.id for one in owed if one.owner == item.work.actor)


def _words(snapshot: Snapshot, standing: TaskStanding, finding: Finding | None) -> str:
    state = state_in_words(snapshot, standing)
    if standing.stage is Stage.READY and (not finding or START in finding.fixes):
        why = (
            _NOT_BEGUN.get(snapshot.night.ending, "")
            if snapshot.night and snapshot.how_the_night_ended
            else ""
        )
        return f"not begun{f': {why}' * bool(why)}"
    if finding and finding.kind == "asks_you":
        return f"{finding.actor} asks you"
    if standing.change and state.startswith("sent back") and (critics := standing.change.proposal.standing):
        return f"{listed((each.actor for each in critics), 2)} sent it back{state.removeprefix('sent back')}"
    return f"{finding.title[:1].lower()}{finding.title[1:]}" if finding else state


def _cause(snapshot: Snapshot, group: Sequence[TaskStanding], finding: Finding | None) -> Cause:
    first, ids = group[0], [each.task.id for each in group]
    later = waiting.behind(snapshot.open_tasks, ids, are_lost=first.stage in LOST)
    names = tuple(one.name for one in sorted(later, key=lambda one: one.file_name) if one.id not in ids)
    several = f"{len(group):,} tasks: {listed((each.task.name for each in group), 4)}"
    return Cause(
        first, finding, several if group[1:] else first.task.title, _words(snapshot, first, finding), names
    )


def _sentence(snapshot: Snapshot, planned: Sequence[TaskStanding]) -> str:
    board, now = snapshot.board, snapshot.taken_at
    landed = sum(each.stage in _LANDED for each in planned)
    ready, total = sum(each.stage in FINISHED for each in planned) - landed, len(planned)
    head = f"{landed:,} of {total:,} landed." if landed and not ready else f"{ready:,} of {total:,} ready."
    head = f"{ready:,} of {total:,} ready, and {landed:,} landed." if ready and landed else head
    has_run = snapshot.is_night or snapshot.last_night > board.planned_at
    if ready + landed == total:
        ends = (car.boarded_at for car in board.train.cars)
        at = clock_time(max([board.progress.moved_at if board.progress else 0, *ends]), now)
        return f"{head} The night finished the plan at {at}." if has_run and ready else head
    if snapshot.is_night:
        until = snapshot.night.until if snapshot.night and not snapshot.night.ended_at else None
        return f"{head} The night is on{f' until {clock_time(until, now)}' if until else ''}."
    ending = (
        snapshot.how_the_night_ended if has_run else "The night has not been started." * (not ready + landed)
    )
    return f"{head} {ending}".strip()


def is_news(snapshot: Snapshot, since: float) -> bool:
    """A finished plan is told of until the operator has caught up with it."""
    plan = snapshot.board.progress
    return bool(plan and plan.total and (not plan.is_over or snapshot.train.cars or plan.moved_at > since))


def of(snapshot: Snapshot, findings: Sequence[Finding], since: float) -> Story:
    """`since` is when the operator last caught up."""
    context, landing = (
        snapshot.context(snapshot.taken_at),
        next((f for f in findings if f.kind == "ready_to_land"), None),
    )
    aboard = planner.staying(context) if landing else []
    changes = [
        judge(one, context) for one in planner.without(aboard, [one for one in aboard if one.holds], context)
    ]
    rest = [each for each in findings if each is not landing]
    if not is_news(snapshot, since):
        ready = f"{count(len(changes), 'change')} ready to land." * bool(changes)
        ending = snapshot.how_the_night_ended * (snapshot.last_night > since)
        return Story(f"{ready} {ending}".strip(), others=rest, landing=landing, changes=changes)

    leases = {one.id: one for one in snapshot.leases}
    planned = [
        each._replace(task=leases[each.task.id]) if each.task.id in leases else each
        for each in snapshot.board.planned
    ]
    planned = [each for each in planned if each.stage is not Stage.CANCELLED]
    left = {each.task.id: each for each in planned if each.stage not in FINISHED}
    causes, others, told = list[Cause](), list[Finding](), set[str]()
    for finding in rest:
        group = [left[each] for each in dict.fromkeys(_tasks_of(snapshot, finding)) if each in left]
        told.update(each.task.id for each in group)
        if group and len(causes) < _MOST_CAUSES:
            causes.append(_cause(snapshot, group, finding))
        else:
            others.append(finding)
    stuck = sum(left[each].stage not in (Stage.READY, Stage.WAITING) for each in told)
    roots = [each for each in left.values() if each.task.id not in told and not each.awaited]
    is_over = not snapshot.is_night and snapshot.last_night > snapshot.board.planned_at
    ended = [each for each in roots if each.stage in LOST or is_over]
    causes += (_cause(snapshot, [each], None) for each in ended[: _MOST_CAUSES - len(causes)])
    causes.sort(key=lambda each: each.standing.stage is Stage.READY)
    stuck += sum(each.stage is not Stage.READY for each in ended)
    under_way = [] if is_over else [each for each in roots if each.stage not in LOST]
    under_way.sort(key=lambda each: each.stage is Stage.READY)
    shares = len(planned) - len(left), stuck, len(left) - stuck
    return Story(_sentence(snapshot, planned), shares, causes, others, landing, changes, under_way)
