"""The night's account: what is ready to land, what is undone and why, and what each agent did."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from famstore.fam.names import OPERATOR
from famstore.oversight.snapshot.state import Progress, Snapshot
from famstore.plans import offers
from famstore.proposals.fold import OPEN, Proposal
from famstore.proposals.gate import Gate
from famstore.runs.totals import Total
from famstore.tasks.task import Task
from famstore.text import count, headline, listed

_MOST = 200


class Undone(Struct, frozen=True):
    id: str
    summary: str
    why: str


class Share(Struct, frozen=True):
    actor: str
    tasks: int
    spend: Total

    def in_words(self) -> list[str]:
        if not self.spend.runs:
            return [count(self.tasks, "task") if self.tasks else "nothing"]
        return [count(self.tasks, "task"), count(self.spend.commits, "commit"), self.spend.cost_in_words]


class Account(Struct, frozen=True):
    plan: Progress | None = None
    ready: tuple[str, ...] = ()
    """The titles of the changes that one key would land or merge."""
    undone: tuple[Undone, ...] = ()
    """The first of them."""
    undone_total: int = 0
    agents: tuple[Share, ...] = ()
    """Empty if none of them did anything."""

    def headline(self) -> list[str]:
        ready = [f"{count(len(self.ready), 'change')} ready to land"] if self.ready else []
        return ready + ([f"{self.undone_total:,} undone"] if self.undone_total else [])


def _named(task: Task) -> str:
    return f"{task.label} {task.summary}".strip()


def _of_proposal(proposal: Proposal, verdict: Gate) -> str:
    if verdict.for_its_author:
        return f"back with {proposal.author}: {headline(verdict.for_its_author).rstrip('.')}"
    if wanted := offers.reviewers(proposal, offers.Offers()):
        return "waits for your review" if wanted == [OPERATOR] else "not reviewed yet"
    return "approved, and not checked yet" if verdict.awaits_only_checks else verdict.reasons[0].rstrip(".")


def _of_task(snapshot: Snapshot, task: Task) -> str:
    if awaited := snapshot.board.waits.get(task.id):
        return f"waits for {listed(map(str, awaited), 3)}".replace(" (open)", "")
    if task.abandoned_by:
        return f"{task.abandoned_by} gave it up: {headline(task.abandoned_reason, 80).rstrip('.') or 'no reason'}"
    return "not taken yet"


def _undone(snapshot: Snapshot, shut: Iterable[tuple[Proposal, Gate]]) -> Iterator[Undone]:
    """What is furthest on comes first."""
    progress = snapshot.board.progress
    yield from (Undone(one.id, one.summary, _of_proposal(one, verdict)) for one, verdict in shut)
    yield from (Undone(one.id, one.name, one.stage) for one in (progress.lost if progress else ()))
    for task in snapshot.leases:
        asked = next((one for one in snapshot.requests if one.actor == task.owner), None)
        why = f"{task.owner} has it" + (f", and wants to {asked.verb} {asked.summary}" if asked else "")
        yield Undone(
            task.id,
            _named(task),
            f"{task.owner}'s lease ran out" if task.has_expired(snapshot.taken_at) else why,
        )
    yield from (Undone(task.id, _named(task), _of_task(snapshot, task)) for task in snapshot.open_tasks)


def of(snapshot: Snapshot, finishers: Iterable[str], spent: Mapping[str, Total], since: float) -> Account:
    """`finishers` names the owner of each task that was done. A finished plan is told of until the next brief."""
    judged = [(one, snapshot.gate_of(one, snapshot.taken_at)) for one in snapshot.proposals]
    shut = [(one, verdict) for one, verdict in judged if verdict.state == OPEN and not verdict.is_open]
    ready = tuple(one.summary for one, verdict in judged if verdict.is_open)
    plan, done = snapshot.board.progress, Counter(finishers)
    lost = len(plan.lost) if plan else 0
    if plan and plan.done + lost == plan.total and plan.moved_at <= since and not ready:
        plan, snapshot, lost = None, replace(snapshot, board=replace(snapshot.board, progress=None)), 0
    shares = tuple(
        Share(box.actor, done[box.actor], spent.get(box.actor, Total())) for box in snapshot.agents
    )
    return Account(
        plan,
        ready,
        tuple(islice(_undone(snapshot, shut), _MOST)),
        len(shut) + lost + len(snapshot.leases) + len(snapshot.open_tasks),
        shares if done or spent else (),
    )
