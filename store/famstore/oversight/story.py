"""The morning's story: one sentence, what can land, and why the rest is not done."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from famstore.disk.packed import Packed
from famstore.forge.facts import MERGED
from famstore.loops import night
from famstore.loops.status import LoopView
from famstore.mail.message import Message
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import START, record_of
from famstore.oversight.findings.rules.evidence import STALE, what_is_wrong
from famstore.oversight.snapshot.state import Snapshot, Unproposed
from famstore.permissions.requests import Request
from famstore.pipeline import FINISHED, LOST, Change, Stage, TaskStanding, judge, needs
from famstore.proposals.fold import Proposal
from famstore.tasks.task import Task
from famstore.text import clock_time, count, listed, short
from famstore.train import planner

_MOST_CAUSES = 30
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
    def is_stale(self) -> bool:
        """Whether landing would build and check the train again."""
        return not self.landing or self.landing.summary.endswith(STALE)

    @property
    def why_not_done(self) -> str:
        number = sum(self.shares[1:])
        return f"Why {number:,} {'is' if number == 1 else 'are'} not done"


def _needed(change: Change) -> list[str]:
    """The labels of the changes that it needs, and that are not aboard."""
    context = change.context
    found = (context.proposals.get(need.id) for need in needs.of(change.proposal, context))
    return [
        one.submitted.label or short(one.id)
        for one in found
        if one and not context.train.carries(one.id, one.commit)
    ]


def _built_on(lost: TaskStanding, planned: Sequence[TaskStanding]) -> list[TaskStanding]:
    """The tasks whose changes need this one's, which will never come."""
    if lost.stage not in LOST or not lost.change:
        return []
    made = (each.change.proposal for each in planned if each.change and each.stage not in (*FINISHED, *LOST))
    ids = {one.id for one in needs.above(lost.change.proposal.id, made, lost.change.context)}
    return [each for each in planned if each.change and each.change.proposal.id in ids]


def state_in_words(snapshot: Snapshot, standing: TaskStanding) -> str:
    task, stage, awaited, change = standing
    if awaited:
        return f"waits for {', '.join(each.name for each in awaited[:4])}{'…' * (len(awaited) > 4)}"
    if stage is Stage.IN_HAND:
        return task.why_kept or ("lease ran out" if task.has_expired(snapshot.taken_at) else "in hand")
    if change and stage is Stage.APPROVED and (labels := _needed(change)):
        return f"waits for {', '.join(labels[:4])}"
    if change and stage is Stage.SENT_BACK:
        if (what := what_is_wrong(change)) != "Sent back":
            return what.lower()
        times = len(
            {each.event.commit for each in change.proposal.critiques if each.event.severity == "blocking"}
        )
        return "sent back" + f" {times} times" * (times > 1)
    return str(stage)


def _tasks_of(snapshot: Snapshot, finding: Finding) -> Iterator[str]:
    targets = finding.targets
    if isinstance(targets, Packed):  # unread mail, of which little is about a task
        targets = [one.open() for one in targets.packed if one.asks]
    for item in map(record_of, (*targets[:2000], *finding.stands_for)):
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
        return f"{'not begun again' if standing.task.retried_at else 'not begun'}{f': {why}' * bool(why)}"
    if finding and finding.kind == "asks_you":
        return f"{finding.actor} asks you"
    if standing.change and state.startswith("sent back") and (critics := standing.change.proposal.standing):
        return f"{listed((each.actor for each in critics), 2)} sent it back{state.removeprefix('sent back')}"
    return f"{finding.title[:1].lower()}{finding.title[1:]}" if finding else state


def _cause(
    snapshot: Snapshot,
    group: Sequence[TaskStanding],
    finding: Finding | None,
    above: Sequence[TaskStanding] = (),
) -> Cause:
    first, ids, built = group[0], [each.task.id for each in group], [each.task for each in above]
    later = (
        *built,
        *snapshot.board.waiters.behind(ids, are_lost=first.stage in LOST),
        *snapshot.board.waiters.behind([one.id for one in built]),
    )
    names = {one.id: one.name for one in sorted(later, key=lambda one: one.file_name) if one.id not in ids}
    several = f"{len(group):,} tasks: {listed((each.task.name for each in group), 4)}"
    words = _words(snapshot, first, finding)
    return Cause(first, finding, several if group[1:] else first.task.title, words, tuple(names.values()))


def numbers(planned: Sequence[TaskStanding]) -> dict[str, int]:
    """Of the finished tasks: those that can land, those that have, and those that needed no change."""
    stages = Counter(each.stage for each in planned)
    ready = stages[Stage.ON_THE_TRAIN] + stages[Stage.CAN_MERGE]
    return {"ready": ready, "landed": stages[Stage.LANDED], "done": stages[Stage.DONE]}


def _finished_at(planned: Sequence[TaskStanding]) -> float:
    """The agents' last step, which stays as it is whatever the operator does to the train."""
    approvals = (one.ts for each in planned if each.change for one in each.change.proposal.approvals.values())
    return max([*approvals, *(each.task.completed_at for each in planned)])


def _sentence(snapshot: Snapshot, planned: Sequence[TaskStanding], others: int, left_out: int) -> str:
    """`others` can land and are not the plan's. `left_out` were done until the operator dropped a change."""
    now, found, total = snapshot.taken_at, numbers(planned), len(planned)
    (word, number), *rest = [each for each in found.items() if each[1]] or [("ready", 0)]
    more = [
        *(f"{n:,} {what}" for what, n in rest),
        *[f"{count(others, 'other change')} can land"] * bool(others),
    ]
    head = f"{number:,} of {total:,} {word}{f', and {listed(more)}' * bool(more)}."
    is_the_news = sum(found.values()) == total or not snapshot.how_the_night_ended
    if (pull := snapshot.pull).is_open and found["ready"] and is_the_news:
        return f"{number:,} of {total:,} {word}. Pull request #{pull.number} is open: {pull.in_words()}."
    if pull.state == MERGED and found["landed"] == total and pull.changed_at > snapshot.board.planned_at:
        return f"{head} Pull request #{pull.number} was merged."
    has_run = snapshot.is_night or snapshot.last_night > snapshot.board.planned_at
    if sum(found.values()) + left_out == total:
        at = _finished_at(planned)
        is_the_nights = found["ready"] and has_run and (snapshot.is_night or at <= snapshot.last_night)
        return f"{head} The night finished the plan at {clock_time(at, now)}." if is_the_nights else head
    if snapshot.is_night:
        until = snapshot.night.until if snapshot.night and not snapshot.night.ended_at else None
        return f"{head} The night is on{f' until {clock_time(until, now)}' if until else ''}."
    ending = snapshot.how_the_night_ended if has_run else "The night has not been started." * (not number)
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
    pull = snapshot.pull
    changes = [judge(one, context) for one in planner.unheld(context)] if landing or pull.is_open else []
    rest = [each for each in findings if each is not landing]
    if not is_news(snapshot, since):
        ready = f"{count(len(changes), 'change')} ready to land." * bool(changes)
        ending = snapshot.how_the_night_ended * (snapshot.last_night > since)
        ready = (
            f"Pull request #{pull.number} is open: {pull.in_words()}."
            if pull.is_open and not landing
            else ready
        )
        return Story(f"{ready} {ending}".strip(), others=rest, landing=landing, changes=changes)

    leases = {one.id: one for one in snapshot.leases}
    planned = [
        each._replace(task=leases[each.task.id]) if each.task.id in leases else each
        for each in snapshot.board.planned
    ]
    planned = [each for each in planned if each.stage is not Stage.CANCELLED]
    left = {each.task.id: each for each in planned if each.stage not in FINISHED}
    lost = [each for each in left.values() if each.stage in LOST][:_MOST_CAUSES]
    above = {each.task.id: _built_on(each, planned) for each in lost}
    stranded = {each.task.id for group in above.values() for each in group if each.stage is Stage.APPROVED}
    left_out = len(stranded) + sum(each.stage is Stage.DROPPED for each in left.values())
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
    roots = [each for each in roots if each.task.id not in stranded]
    is_over = not snapshot.is_night and snapshot.last_night > snapshot.board.planned_at
    ended = [each for each in roots if each.stage in LOST or is_over]
    causes += (
        _cause(snapshot, [each], None, above.get(each.task.id, ()))
        for each in ended[: _MOST_CAUSES - len(causes)]
    )
    causes.sort(key=lambda each: each.standing.stage is Stage.READY)
    stuck += sum(each.stage is not Stage.READY for each in ended)
    under_way = [] if is_over else [each for each in roots if each.stage not in LOST]
    under_way.sort(key=lambda each: each.stage is Stage.READY)
    shares = len(planned) - len(left), stuck, len(left) - stuck
    own = {each.task.id for each in planned}
    sentence = _sentence(snapshot, planned, sum(own.isdisjoint(c.proposal.tasks) for c in changes), left_out)
    return Story(sentence, shares, causes, others, landing, changes, under_way)
