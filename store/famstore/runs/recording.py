"""Writes one run's record and events as it goes. A write that fails is skipped, so that the run goes on."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore import git
from famstore.disk import codec, locks
from famstore.drift import dangers
from famstore.errors import Refused
from famstore.fam import journal, presence, records
from famstore.fam.handles import Agent, Fam
from famstore.mail import sending
from famstore.mail.message import Message
from famstore.runs import events, metering, record
from famstore.runs.events import (
    Billed,
    Called,
    Committed,
    Event,
    Finished,
    Output,
    Said,
    Started,
    Used,
    Woken,
)
from famstore.runs.transcript import SIGNS
from famstore.tasks import task
from famstore.text import headline, one_line

_EVERY = 1.0
_EVERY_WHEN_QUIET = 10.0  # if its loop is killed, the last record is what says how long it ran
_MOST_COMMITS, _MOST_MARKS = 100, 200


class Charge(Struct, frozen=True):
    """For a run about a change: that change's tasks, whatever else its agent holds."""

    tasks: dict[str, str]
    reviews: bool


class _Marks(Struct):
    marks: list[metering.Mark] = []


def _marks(fam: Fam, actor: str) -> list[metering.Mark]:
    return (codec.load(record.marks_path(fam, actor), _Marks) or _Marks()).marks


def _mark(fam: Fam, actor: str, conversation: str) -> metering.Mark | None:
    return next((each for each in _marks(fam, actor) if each.conversation == conversation), None)


def _set_mark(fam: Fam, actor: str, conversation: str, mark: metering.Mark | None) -> None:
    others = [each for each in _marks(fam, actor) if each.conversation != conversation][-_MOST_MARKS:]
    fam.write(
        record.marks_path(fam, actor), codec.encode(_Marks([*others, *filter(None, [mark])])), sync=False
    )


def put_away_killed(fam: Fam, actor: str) -> None:
    with suppress(Refused):
        if (left := record.live(fam, actor)) and left.state != record.RUNNING:
            record.put_away(fam, left)


class Recorder:
    def __init__(
        self,
        agent: Agent,
        batch: Sequence[Message],
        program: str,
        resumes: str,
        top: Path | None,
        mask: Callable[[str], str] = str,
        charge: Charge | None = None,
        paid_by: str = "",
        rounds: int = 0,
    ) -> None:
        """`top` is the agent's own worktree. With no `charge`, the run is for the tasks that it holds."""
        fam, now = agent.fam, agent.fam.clock()
        self._fam, self._top, self.conversation = fam, top, resumes
        self._mask, self._charge = mask, charge
        first = max(batch, key=lambda one: one.wakes)
        asks = (one.payload for one in batch if one.wakes and (sending.is_notice(one) or one.in_reply_to))
        named = {
            ask["task_id"]: str(ask.get("task", "")) for ask in asks if isinstance(ask.get("task_id"), str)
        }
        self.record = record.Record(
            id=records.new_id(now),
            actor=agent.name,
            state=record.RUNNING,
            started_at=now,
            program=program,
            woken_by=tuple(one.id for one in batch),
            about=first.summary,
            tasks=charge.tasks if charge else named,
            reviews=bool(charge and charge.reviews),
            paid_by=paid_by,
            rounds=rounds,
        )
        self._before = _mark(fam, agent.name, resumes) if resumes else metering.Mark()
        self._final: list[Used] = []
        self._doing: Callable[[], str] | None = None
        """It is put into words only when the record is saved, since events come far more often."""
        self._said = self._model = self._head = ""
        self._is_joining = self._has_news = self._is_marked = False
        self._tended = -_EVERY
        with suppress(Refused):
            self._head = git.head(top) if top else ""
        put_away_killed(fam, agent.name)
        self.log = events.Log(record.events_path(fam, self.record))
        self._lock = locks.take(presence.run_lock(fam, agent.name))
        for one in batch:
            self.take(Woken(one.id, sending.origin(one), one.summary))
        self._save()

    @property
    def has_no_price(self) -> bool:
        return bool(self.record.tokens_in and self.record.cost_usd is None)

    def take(self, event: Event) -> None:
        self.log.append(event, self._fam.clock())
        match event:
            case Started():
                self.conversation, self._model = event.conversation, event.model
            case Said() if event.text.strip() or event.is_piece:
                self._said = (self._said * (self._is_joining and event.is_piece) + event.text)[:2000]
                self._doing = self._last_words
            case Called():
                step = f"{SIGNS.get(event.kind, event.tool)} {event.subject[:1000]}"
                self._doing = lambda: one_line(dangers.masked(step))
                self.record = replace(self.record, rounds=self.record.rounds * (event.kind != "edit"))
            case Used():
                self._final.append(event)
            case Billed() if event.to:
                self.record = replace(self.record, paid_by=event.to)
        self._is_joining, self._has_news = isinstance(event, Said) and event.is_piece, True

    def _last_words(self) -> str:
        return headline(dangers.masked(self._said))

    def is_due(self) -> bool:
        return time.monotonic() - self._tended >= (_EVERY if self._has_news else _EVERY_WHEN_QUIET)

    def tend(self, so_far: Sequence[Used], refused: int) -> None:
        self._has_news, self._tended = False, time.monotonic()
        if (
            self._doing and not self._is_marked
        ):  # if this run is cut off, the next can't tell its own part by it
            self._is_marked = True
            with suppress(Refused):
                _set_mark(self._fam, self.record.actor, self.conversation, None)
        self._measure(so_far, refused, self._doing() if self._doing else "")
        self._save()

    def _measure(self, so_far: Sequence[Used], refused: int, summary: str) -> None:
        run, tasks = self.record, dict(self.record.tasks)
        with suppress(Refused):
            held = () if self._charge else task.readable(self._fam, task.CLAIMED, run.actor)
            tasks |= {one.id: one.summary for one in held}
        used = metering.reading(so_far, self._final, self._before, run.started_at)
        models = (each.model for each in sorted((*self._final, *so_far), key=lambda each: -each.tokens_out))
        model = next(filter(None, models), self._model)
        self.record = replace(
            run, tasks=tasks, model=model, summary=summary, refused=refused, **used._asdict()
        )

    def _save(self) -> None:
        self.record = replace(self.record, ended_at=self._fam.clock())
        with suppress(Refused):
            self._fam.write(
                record.live_path(self._fam, self.record.actor), codec.encode(self.record), sync=False
            )

    def _commits(self) -> Iterator[Committed]:
        """Those made on its branch during the run, oldest first."""
        if not (self._top and self._head):
            return
        since = f"--since=@{int(self.record.started_at) - 1} +0000"
        listing = (
            "log",
            "--first-parent",
            "--reverse",
            f"--max-count={_MOST_COMMITS}",
            "--format=%H %s",
            since,
        )
        with suppress(Refused):
            for line in git.run(self._top, *listing, f"{self._head}..HEAD", "--").split("\n"):
                yield from [Committed(*self._mask(line).partition(" ")[::2])] if line else []

    def _deeds(self) -> list[journal.Event]:
        run = self.record
        recent = takewhile(
            lambda e: e.ts >= run.started_at - 1, journal.newest_first(self._fam, run.started_at)
        )
        return [e for e in recent if e.actor == run.actor and e.ts >= run.started_at]

    def finish(
        self, state: str, end: Finished, output: str, so_far: Sequence[Used], refused: int
    ) -> record.Record:
        fam, made, output = self._fam, list(self._commits()), dangers.masked(output)
        for start in range(0, len(output), events.LONGEST_TEXT):
            self.take(Output(output[start : start + events.LONGEST_TEXT]))
        for commit in made:
            self.take(commit)
        self.take(end)
        last_words = self._last_words() or one_line(output.strip()[-400:].rpartition("\n")[2])
        self._measure(so_far, refused, one_line(dangers.masked(end.words), 400) or last_words)
        deeds = [e for e in self._deeds() if e.kind in ("task", "proposal") and e.action != "heartbeat"]
        touched = {
            e.id: e.summary
            for e in deeds
            if e.kind == "task" and e.action in ("claim", "complete", "abandon")
        }
        self.record = replace(
            self.record,
            state=state,
            ended_at=fam.clock(),
            tasks=self.record.tasks | touched,
            commits=tuple(each.commit for each in made),
            rounds=0 if made or deeds else self.record.rounds,
        )
        with suppress(Refused):
            if (mark := metering.mark(self.conversation, self._final)) or self._doing:
                _set_mark(fam, self.record.actor, self.conversation, mark)
            record.put_away(fam, self.record)
        return self.record

    def close(self) -> None:
        self.log.close()
        if self._lock is not None:
            locks.release(self._lock)
