"""Stopping the night, or one run. A loop is asked by a file, so it can be stopped however it was started."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from famstore.checkouts import train
from famstore.disk import files
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.execution import leftovers
from famstore.fam import identity, journal, presence
from famstore.fam.handles import Fam, Operator
from famstore.loops import status
from famstore.mail import delivery
from famstore.oversight.actions.outcomes import Preview, Report, for_each
from famstore.runs import record
from famstore.text import listed, span

_PATIENCE = 15.0
_TRAIN_GOES_ON = "The train finishes its queue first. `famtui stop --now` ends its checks."


def started(fam: Fam, actors: Sequence[str] = ()) -> list[str]:
    """Those whose loop is up, or whose last run has outlived it."""
    table = LockTable()
    return [
        actor
        for actor in actors or fam.agents()
        if presence.is_seated(fam, actor, "loop", table) is not False
    ]


def under_way(fam: Fam, actor: str) -> record.Record | None:
    run = record.live(fam, actor)
    return run if run and (run.state == record.RUNNING or started(fam, [actor])) else None


def _wait(is_done: Callable[[], bool], patience: float = _PATIENCE) -> bool:
    deadline = time.monotonic() + patience
    while not is_done() and time.monotonic() < deadline:
        time.sleep(0.05)
    return is_done()


def _end_if_orphaned(operator: Operator, actor: str) -> None:
    """Its loop was killed, so what that would have done is done here."""
    fam = operator.fam
    if (run := under_way(fam, actor)) and run.state != record.RUNNING:
        leftovers.end(status.mark(fam, actor))
        if _wait(lambda: not started(fam, [actor])):
            delivery.roll_back(identity.on_behalf_of(operator, actor), "loop")


def is_on(fam: Fam) -> bool:
    """Whether there is anything to stop. A night's train outlasts its loops while it has a queue."""
    return bool(started(fam)) or train.is_tended(fam)


def stop_night(operator: Operator, actors: Sequence[str] = (), *, now: bool = False) -> Report:
    """A night's train ends with its loops, once its queue is empty. With `now`, its checks are ended too."""
    fam = operator.writable()
    named = [fam.check_member(actor) for actor in actors] or fam.agents()
    up, was_tended = started(fam, named), train.is_tended(fam)
    for actor in named if now and was_tended else up:
        fam.write(status.stop_path(fam, actor), status.NOW.encode() * now)
    for actor in up:
        journal.record(operator, "stop", "agent", actor, summary=f"{actor}'s loop")
        if now:
            _end_if_orphaned(operator, actor)
    _wait(lambda: all(not now and under_way(fam, actor) for actor in started(fam, named)))
    left = started(fam, up) if up else []
    gone = [actor for actor in up if actor not in left]
    words = [f"Stopped {listed(gone, 12)}."] if gone else []
    words += [f"{listed(left, 12)} will stop once the run under way has ended."] if left else []
    if was_tended and not started(fam):
        has_ended = _wait(lambda: not train.is_tended(fam), _PATIENCE if now else 1)
        words.append("The train has stopped." if has_ended else _TRAIN_GOES_ON)
    nothing = f"No loop is running{f' for {listed(actors)}' if actors else ''}."
    return Report(
        " ".join(words) or nothing, data={"stopped": gone, "finishing": left, "train": train.is_tended(fam)}
    )


def preview_of_stop(operator: Operator) -> Preview:
    fam, at_once = operator.fam, partial(stop_night, operator, now=True)
    if not (up := started(fam)):
        line = "The loops have stopped, and the train is finishing its queue. What is aboard stays aboard."
        return Preview("End the train's checks?", "End them", (line,), at_once, is_slow=True)
    runs = [run for actor in up if (run := under_way(fam, actor))]
    lines = [f"Wakes {listed(up, 12)} no more. Mail waits for the next start."]
    lines += (
        f"{run.actor} finishes “{run.subject}” first, after {span(run.length(fam.clock()))} on it."
        for run in runs
    )
    other = ("End runs too", at_once) if runs else None
    return Preview(
        "Stop the night?", "Stop", tuple(lines), partial(stop_night, operator), other=other, is_slow=True
    )


def stop_runs(operator: Operator, actors: Sequence[str]) -> Report:
    fam = operator.writable()

    def stop(actor: str) -> str:
        if (run := under_way(fam, fam.check_member(actor))) is None:
            raise Refused(f"{actor} has no run under way.")
        fam.write(status.stop_run_path(fam, actor), run.id.encode())
        journal.record(operator, "stop", "run", run.id, actor, f"{actor}'s run")
        _end_if_orphaned(operator, actor)
        if not _wait(lambda: (still := under_way(fam, actor)) is None or still.id != run.id):
            return f"{actor}'s loop has been asked to stop the run, and has not done so yet."
        with suppress(Refused):
            files.remove(status.stop_run_path(fam, actor))
        return f"Stopped {actor}'s run. Its mail is unread again, and waits for the next message or a resume."

    return for_each(actors, stop, "Stopped", undoable=False)


def preview_of_stop_runs(operator: Operator, actors: Sequence[str]) -> Preview:
    now = operator.fam.clock()
    if not (runs := [run for actor in actors if (run := under_way(operator.fam, actor))]):
        raise Refused(f"{listed(actors)} has no run under way.")
    lines = [f"{run.actor} has been on “{run.subject}” for {span(run.length(now))}." for run in runs]
    lines.append("What it has changed stays in its worktree. Your next message wakes it again.")
    names = [run.actor for run in runs]
    return Preview(
        f"Stop {listed(names)}'s run?",
        "Stop it",
        tuple(lines),
        lambda: stop_runs(operator, names),
        is_slow=True,
    )
