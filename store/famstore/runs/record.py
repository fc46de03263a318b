"""A run's record, and where it is kept.

A run under way is `runs/live/ACTOR.json`, and its loop holds the lock beside that. One that has ended is a line
in the log of the UTC day on which it began, so a look at recent runs reads no old ones.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec, files, jsonl
from famstore.disk.locks import LockTable
from famstore.fam import presence, records
from famstore.fam.handles import Fam
from famstore.fam.ledger import Ledger
from famstore.text import utc

RUNNING, DONE, FAILED, STOPPED = "running", "done", "failed", "stopped"
KILLED = "Its loop was killed in mid-run. The figures are those up to then."
_PUBLISHED = (
    *("id", "actor", "state", "started_at", "ended_at", "woken_by", "task_ids", "commits"),
    *("tokens_in", "tokens_out", "cost_usd", "cost_estimated", "summary", "program", "model", "paid_by"),
)


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    actor: str
    state: str
    started_at: records.Time
    ended_at: records.Time | None = None
    """While it runs, when the record was last written."""
    program: str = ""
    """Empty for a command of the operator's."""
    model: str = ""
    woken_by: tuple[str, ...] = ()
    about: str = ""
    """The summary of the first of those messages."""
    tasks: dict[str, str] = {}
    """Each one's summary, by its id."""
    reviews: bool = False
    """It was for the review of those tasks' change."""
    commits: tuple[str, ...] = ()
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False
    paid_by: str = ""
    """As in `payers`. On a subscription, the cost is what the work would have cost with a key."""
    rounds: int = 0
    """Runs in a row, up to this one, that only another agent's mail caused and that did nothing but answer it."""
    summary: str = ""
    """What it is doing; then its last words, or why it failed."""
    refused: int = 0
    asks: str = ""
    """The request that it is being held for. It is filled in for the screen, and not stored."""

    @property
    def task_ids(self) -> list[str]:
        return list(self.tasks)

    @property
    def subject(self) -> str:
        return next(iter(self.tasks.values()), self.about)

    def length(self, now: float) -> float:
        return (now if self.state == RUNNING else self.ended_at or now) - self.started_at

    def as_json(self) -> codec.Json:
        fields = {name: getattr(self, name) for name in _PUBLISHED}
        return fields | {"ended_at": None} if self.state == RUNNING else fields


def home(fam: Fam) -> Path:
    return files.inside(fam.own, "runs")


def live_path(fam: Fam, actor: str) -> Path:
    return files.inside(home(fam), "live", f"{actor}.json")


def marks_path(fam: Fam, actor: str) -> Path:
    """The running totals of its recent conversations, as their last runs left them."""
    return home(fam) / "marks" / f"{actor}.json"


def day(ts: float) -> str:
    return utc(ts, "%Y-%m-%d")


def events_path(fam: Fam, run: Record) -> Path:
    return home(fam) / day(run.started_at) / f"{run.id}.jsonl"


def _day_log(fam: Fam, name: str) -> Path:
    return home(fam) / name / "runs.jsonl"


def _stored(fam: Fam, actor: str) -> Record | None:
    return codec.load(live_path(fam, actor), Record)


def live(fam: Fam, actor: str, table: LockTable | None = None) -> Record | None:
    """The agent's run that has not been put with the ended ones. If its loop was killed, it says so."""
    if (run := _stored(fam, actor)) is None or (table and table.is_held(presence.run_lock(fam, actor))):
        return run
    if LockTable().is_held(presence.run_lock(fam, actor)) is not False:
        return run
    last = _stored(fam, actor)  # it may have ended just now
    return replace(run, state=FAILED, summary=KILLED) if last == run else last


def put_away(fam: Fam, run: Record) -> None:
    """A kill between the two steps leaves it in both places, and readers take the ended one."""
    if not any(
        one.get("id") == run.id
        for one in jsonl.newest_first(_day_log(fam, day(run.started_at)), run.id.encode())
    ):
        jsonl.append(_day_log(fam, day(run.started_at)), run, sync=False)
    files.remove(live_path(fam, run.actor))


class Book:
    """Reads runs, newest first. Kept between calls, it parses only what is new."""

    def __init__(self, fam: Fam) -> None:
        self._fam = fam
        self._days: dict[str, Ledger[Record]] = {}

    def every(self, since: float = 0) -> Iterator[Record]:
        """Those that were still going at `since`, or began later."""
        fam, table = self._fam, LockTable()
        actors = (n.removesuffix(".json") for n in files.names(home(fam) / "live") if n.endswith(".json"))
        unended = [run for actor in actors if (run := live(fam, actor, table))]
        for name in (name for name in reversed(files.names(home(fam))) if name[0].isdigit()):
            if name < day(since - 86400):
                return
            ended = self._days.setdefault(name, Ledger(_day_log(fam, name), Record)).events()
            found = {run.id: run for run in (*(r for r in unended if day(r.started_at) == name), *ended)}
            recent = (run for run in found.values() if run.state == RUNNING or (run.ended_at or 0) > since)
            yield from sorted(recent, key=lambda run: run.started_at, reverse=True)

    def latest(self, most: int, actor: str = "") -> list[Record]:
        return list(islice((run for run in self.every() if actor in ("", run.actor)), most))

    def find(self, reference: str) -> Record:
        wanted = records.check_reference(reference, "run")
        for run in (run for run in self.every() if run.id == wanted) if len(wanted) == 32 else ():
            return run
        return records.by_prefix(
            {run.id: run for run in self.every() if run.id.startswith(wanted)}, wanted, "run"
        )
