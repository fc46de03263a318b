"""What a loop is doing, for the console; the operator's pause; and each run's output.

Only the holder of an actor's loop lock writes its status. A pause is a file, so it outlasts the loop.
"""

import re
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files, locks
from famstore.drift import dangers
from famstore.errors import Refused
from famstore.execution.supervisor import OUTPUT_LIMIT
from famstore.fam import journal, records, repo
from famstore.fam.handles import Fam, Operator, Writer
from famstore.fam.records import Time
from famstore.runs import record, transcript
from famstore.runs.payers import Payer
from famstore.text import clock_time, span, uncoloured

WAITING, RUNNING, BACKING_OFF, QUOTA, OVER_BUDGET, STOPPED = (
    "waiting",
    "running",
    "backing off",
    "out of quota",
    "over budget",
    "stopped",
)
RUNS_KEPT = 20
NOW = "now"
_ENDING_TAKES = 10.0


class Status(Struct, frozen=True):
    state: str = STOPPED
    since: Time = 0
    next_try: Time = 0
    reason: str = ""
    cause: str = ""
    """Of the last failure, as in `outcomes`."""
    remedy: str = ""
    may_be_the_mail: bool = False
    failures: int = 0
    """Runs that have failed in a row."""
    troubled_since: Time = 0
    timed_out: bool = False
    run_pid: int = 0
    answering: bool = False
    """The model has answered in the run under way."""
    run_deadline: Time = 0
    run_deadline_uptime: Time = 0
    """The same moment on the monotonic clock, which stands still while the machine sleeps."""
    wakes: tuple[Time, ...] = ()
    """Those of the last hour."""
    successes: int = 0
    suspects: dict[str, int] = {}
    """Each message whose run failed, with `successes` as it was then. The latest to fail is last."""
    held: tuple[str, ...] = ()
    """The mail of a run that the operator stopped. It goes along with the next wake, and causes none."""
    resumed: Time | None = None
    """The operator's last resume that the loop has acted on."""
    hushed: tuple[str, ...] = ()
    """Mail that would only prolong an exchange in which nothing is done. It causes no wake either."""
    payer: Payer = Payer()
    resets_at: Time = 0
    """When its subscription's limit does, as its program last said."""


class LoopView(Struct, frozen=True):
    actor: str
    status: Status
    paused: bool
    alive: bool
    overran: bool = False
    """Its run is past its timeout, and has not been ended."""
    is_stopping: bool = False

    @property
    def is_running(self) -> bool:
        return self.alive and self.status.state == RUNNING

    def in_words(self, now: float) -> str:
        status = self.status
        if self.paused:
            return "paused"
        if not self.alive:
            return STOPPED
        if status.state == RUNNING:
            return f"running for {span(now - status.since)}"
        return status.state + (
            f", next try {clock_time(status.next_try, now)}" if status.next_try > now else ""
        )


def home(fam: Fam) -> Path:
    return files.inside(fam.own, "loops")


def folder(fam: Fam, actor: str) -> Path:
    return files.inside(home(fam), actor)


def mark(fam: Fam, actor: str) -> Path:
    """The file that marks the processes of this actor's run."""
    return folder(fam, actor) / "mark"


def pause_path(fam: Fam, actor: str) -> Path:
    return folder(fam, actor) / "paused"


def pausing(fam: Fam, actor: str) -> AbstractContextManager[None]:
    return locks.locked(folder(fam, actor))


def stop_path(fam: Fam, actor: str) -> Path:
    """It asks the loop to end. If it holds `NOW`, so does the run."""
    return files.inside(folder(fam, actor), "stop")


def stop_run_path(fam: Fam, actor: str) -> Path:
    """It holds the id of a run that is to be ended."""
    return files.inside(folder(fam, actor), "stop-run")


def read(fam: Fam, actor: str) -> Status | None:
    return codec.load(folder(fam, actor) / "status.json", Status)


def write(fam: Fam, actor: str, status: Status) -> None:
    with suppress(Refused):  # a full disk must not stop a run from being settled
        fam.write(folder(fam, actor) / "status.json", codec.encode(status), sync=False)


def view(fam: Fam, actor: str, alive: bool) -> LoopView | None:
    """None for an agent that has never had a loop."""
    if not files.exists(folder(fam, actor)):
        return None
    status, paused = read(fam, actor), files.exists(pause_path(fam, actor))
    if not status:
        return LoopView(actor, Status(), paused, alive) if paused else None
    late = min(fam.clock() - status.run_deadline, time.monotonic() - status.run_deadline_uptime)
    overran = alive and status.state == RUNNING and late > _ENDING_TAKES
    return LoopView(actor, status, paused, alive, overran, alive and files.exists(stop_path(fam, actor)))


def set_paused(operator: Operator, actors: Sequence[str], paused: bool) -> None:
    """A run under way goes on. Resuming also ends a back-off, and starts the wake budget afresh."""
    fam = operator.writable()
    for actor in [fam.check_member(actor) for actor in actors]:
        if paused:
            with pausing(fam, actor):
                fam.write(pause_path(fam, actor), b"")
        else:
            fam.write(folder(fam, actor) / "resumed", repr(fam.clock()).encode())
            files.remove(pause_path(fam, actor))
        journal.record(operator, "pause" if paused else "resume", "agent", actor, summary=f"{actor}'s loop")


def resumed_at(fam: Fam, actor: str) -> float:
    with suppress(ValueError):
        return float(repo.read_line(folder(fam, actor) / "resumed"))
    return 0


def runs(fam: Fam, actor: str) -> list[Path]:
    """The kept outputs, oldest first. Each is named for the time that it began."""
    where = folder(fam, actor) / "runs"
    return [where / name for name in files.names(where) if re.fullmatch(r"\d{20}\.log", name)]


def log_path(fam: Fam, run: record.Record) -> Path:
    return folder(fam, run.actor) / "runs" / f"{records.file_name(run.id)[:20]}.log"


def printed(log: Path) -> str:
    with suppress(OSError), open(log, "rb") as file:
        file.seek(max(file.seek(0, 2) - OUTPUT_LIMIT, 0))
        return dangers.masked(file.read(OUTPUT_LIMIT).decode(errors="replace"))
    return ""


def output_so_far(fam: Fam, run: record.Record) -> str:
    """What a command has printed. It joins the run's events only at the end."""
    is_unended = run.state == record.RUNNING or run.summary == record.KILLED
    return uncoloured(printed(log_path(fam, run))).rstrip() if is_unended and not run.program else ""


def outputs(fam: Fam, actor: str, most: int = RUNS_KEPT) -> list[tuple[float, str]]:
    """When each of the last runs began, and what it printed and did. Newest first."""
    logs = runs(fam, actor)[-most:]
    recent = record.Book(fam).every(int(logs[0].stem) / 1e9 - 1) if logs else ()
    by_log = {log_path(fam, run): run for run in recent if run.actor == actor and run.program}

    def text(log: Path) -> str:
        if log not in by_log:
            return printed(log)
        steps = transcript.Transcript(record.events_path(fam, by_log[log])).refresh().steps()
        shown = (step for step in steps if step.kind not in (transcript.WOKEN, transcript.OUTPUT))
        return f"{printed(log).rstrip()}\n\n{chr(10).join(step.as_text() for step in shown)}".strip()

    return [(int(log.stem) / 1e9, text(log)) for log in reversed(logs)]


def note_served(writer: Writer, run: str) -> None:
    """This run's program has asked the server for its tools."""
    writer.fam.write(folder(writer.fam, writer.name) / "served", run.encode(), sync=False)


def was_served(fam: Fam, actor: str) -> bool:
    """Whether the program of the run under way has."""
    run = record.live(fam, actor)
    return run is not None and repo.read_line(folder(fam, actor) / "served") == run.id
