"""Since you last looked: what was finished and decided, and the rest as counts.

It is read from the records, so it includes botfam's work. Messages are counted by their file names, which
hold their times, and none is opened.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from famstore.fam import records
from famstore.fam.handles import Fam
from famstore.mail import message
from famstore.oversight.reports import account
from famstore.oversight.reports.account import Account
from famstore.oversight.reports.lately import SLACK, Lately
from famstore.oversight.snapshot.history import History
from famstore.oversight.snapshot.state import Snapshot
from famstore.pipeline import FINISHED, Pipeline
from famstore.runs import totals
from famstore.sessions import session
from famstore.sessions.log import CLOSEOUT, DECISION
from famstore.sessions.session import Session
from famstore.tasks.task import DONE, Task
from famstore.text import count, headline

UNMARKED = 86400.0
"""How far back it looks before the operator has ever caught up."""


class Item(Struct, frozen=True):
    ts: float
    actor: str
    id: str
    summary: str


class Brief(Struct, frozen=True, kw_only=True):
    since: float
    until: float
    """Nothing later is in it, so catching up to here skips nothing that was not shown."""
    marked: bool
    tasks_done: list[Item]
    decisions: list[Item]
    handoffs: list[Item]
    sessions_ended: list[Item]
    messages: int
    tasks_posted: int
    entries: int
    spend: totals.Total = totals.Total()
    spend_by_agent: dict[str, totals.Total] = {}
    night_spend: totals.Total | None = None
    """Since the last night was started, unless that ended before this brief begins."""
    account: Account = Account()

    def sections(self) -> dict[str, list[Item]]:
        lists = (self.tasks_done, self.decisions, self.handoffs, self.sessions_ended)
        return dict(zip(("Tasks done", "Decisions", "Handoffs", "Sessions ended"), lists, strict=True))

    def counts(self) -> list[str]:
        numbers = (
            (len(self.tasks_done), "task done", "tasks done"),
            (len(self.decisions), "decision", ""),
            (len(self.handoffs), "handoff", ""),
            (len(self.sessions_ended), "session ended", "sessions ended"),
            (self.spend.runs, "run", ""),
            (self.messages, "message", ""),
            (self.tasks_posted, "task posted", "tasks posted"),
            (self.entries, "entry", "entries"),
        )
        return [count(*each) for each in numbers if each[0]]


def mark(fam: Fam) -> float | None:
    """None too if it is ahead of now. The operator's next write then takes it away for good."""
    return None if (value := fam.caught_up_to()) is None or fam.is_ahead(value) else value


class Briefer:
    def __init__(self, history: History) -> None:
        self._history = history
        self._lately = Lately(history.fam, history.before_listing)

    def _done(self, since: float) -> tuple[Task, ...]:
        """A task's name holds when it was posted, so only its file's time says when it was done."""
        done = self._history.tasks(DONE)
        names = self._lately.written(done.listing.folder, since)
        return done.refresh(names)

    def _sessions(self, snapshot: Snapshot, since: float) -> Iterator[Session]:
        yield from snapshot.sessions
        for slug in snapshot.archived:
            if session.written_at(self._history.fam, slug) >= since - SLACK:
                yield self._history.session(slug)

    def _night_spend(self, snapshot: Snapshot, since: float) -> totals.Total | None:
        is_on = any(box.loop and box.loop.alive for box in snapshot.agents)
        if not (night := snapshot.night) or not (is_on or (night.ended_at or night.started_at) > since):
            return None
        found = self._history.runs.every(night.started_at)
        spent = totals.total(run for run in found if run.actor in night.actors)
        return spent if spent.unknown else replace(spent, cost_usd=spent.cost_usd or 0)

    def brief(self, snapshot: Snapshot) -> Brief:
        fam, until = self._history.fam, snapshot.taken_at
        since = until - UNMARKED if (marked := mark(fam)) is None else marked
        first, last = records.first_name_at(since + 1e-6), records.first_name_at(until + 1e-6) + "~"
        folders = (
            message.folder(fam, box.actor, state) for box in snapshot.mailboxes for state in message.STATES
        )
        sent = {
            name for folder in folders for name in self._lately.made(folder, since) if first <= name <= last
        }
        done = self._done(since)
        decisions, handoffs, ended, entries = [], [], [], 0
        for one in (one for one in self._sessions(snapshot, since) if one.last_activity > since):
            recent = [entry for entry in one.log.since(since) if entry.ts <= until]
            entries += len(recent)
            decisions += [
                Item(e.ts, e.actor, one.slug, headline(e.body)) for e in recent if e.kind == DECISION
            ]
            handoffs += [Item(e.ts, e.actor, one.slug, headline(e.handoff.task)) for e in recent if e.handoff]
            closeouts = [entry for entry in recent if entry.kind == CLOSEOUT]
            ended += [Item(e.ts, e.actor, one.slug, headline(e.body)) for e in closeouts[-1:]]
        pipeline = Pipeline(fam, self._history.proposals, context=snapshot.context(until))
        completed = [pipeline.task(t) for t in done if since < t.completed_at <= until and not t.is_cancelled]
        # One that was completed earlier is news once its change can land.
        completed += (
            each
            for each in snapshot.board.completed
            if each.task.completed_at <= since < each.finished_at <= until
        )
        finished = [each.task for each in completed if each.stage in FINISHED]
        runs = list(self._history.runs.every(since))
        return Brief(
            since=since,
            until=until,
            marked=marked is not None,
            tasks_done=_in_order([Item(t.completed_at, t.owner, t.id, t.summary) for t in finished]),
            decisions=_in_order(decisions),
            handoffs=_in_order(handoffs),
            sessions_ended=_in_order(ended),
            messages=len(sent),
            tasks_posted=sum(
                since < t.created_at <= until for t in (*snapshot.open_tasks, *snapshot.leases, *done)
            ),
            entries=entries,
            night_spend=self._night_spend(snapshot, since),
            spend=totals.total(runs),
            spend_by_agent=(spent := totals.by_agent(runs)),
            account=account.of(snapshot, completed, spent, since),
        )


def _in_order(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda item: item.ts)
