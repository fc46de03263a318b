"""Handing the operator's terminal to an agent's program, or to a shell in its worktree."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from famstore.disk import files
from famstore.errors import Refused
from famstore.execution import Finished, Job, UiCallbacks, executor, relay
from famstore.fam import identity, settings
from famstore.fam.handles import Operator
from famstore.loops import by_hand, status
from famstore.loops.confined_run import ConfinedRun
from famstore.oversight.actions import stopping
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.runs import record
from famstore.team import workplace
from famstore.text import from_home, span
from famtui import programs
from famtui.programs.runner import ProgramRunner
from famtui.setup import requirements


def _lend(callbacks: UiCallbacks) -> Callable[[str, Callable[[], Finished]], Finished]:
    if callbacks.lend_terminal is None:
        raise Refused("This needs a terminal to hand over.")
    return callbacks.lend_terminal


def shell(operator: Operator, actor: str, callbacks: UiCallbacks) -> Report:
    if not (place := workplace.find(operator.fam, actor)).own:
        raise Refused(f"{actor} has no worktree here.", remedy="`famtui init --worktrees` makes one.")
    run = partial(executor.hand_over, Job([os.environ.get("SHELL") or "/bin/sh"], place.top))
    _lend(callbacks)(f"A shell in {actor}'s worktree, {from_home(place.top)}. `exit` comes back.", run)
    return Report(f"Back from {actor}'s worktree.")


def take_over(operator: Operator, actor: str, callbacks: UiCallbacks) -> Outcome:
    """Its loop is paused meanwhile. If famtui is killed, it stays paused."""
    fam, agent, lend = operator.writable(), identity.on_behalf_of(operator, actor), _lend(callbacks)
    if not (chosen := settings.load(fam).agent(actor)).program:
        raise Refused(
            f"No program is known for {actor}.", remedy=f"Name one: famtui init --agents {actor}:claude"
        )
    if lacking := requirements.missing(program := programs.of(chosen)):
        raise Refused(lacking)
    place = workplace.find(fam, actor)
    if not program.opens:
        raise Refused(f"famtui does not know how to open {actor}'s program for a person.")

    def proceed() -> Report:
        if not (was_paused := files.exists(status.pause_path(fam, actor))):
            status.set_paused(operator, [actor], True)
        try:
            if stopping.under_way(fam, actor):
                stopping.stop_runs(operator, [actor])
            if stopping.under_way(fam, actor):
                raise Refused(f"{actor}'s run has not ended yet.", remedy="Try again.")
            cell = (
                ConfinedRun(agent, place, callbacks.carry_on) if settings.load(fam).sandbox.enabled else None
            )
            launch = ProgramRunner(agent, program).interactive(place, bool(cell))
            files.remove(record.marks_path(fam, actor))
            own = {"COLLAB_ACTOR": actor} if cell or not place.own else {}
            job = Job(launch.command, place.top, env=launch.env | own)
            why = f"{actor}'s loop is paused until you leave {program.title}."
            with (
                cell.around(job, launch.needs, own | {"COLLAB_ROOT": str(fam.root)})
                if cell
                else nullcontext(job) as job
            ):
                code = lend(why, partial(relay.hand_over if cell else executor.hand_over, job)).code
            by_hand.forget(fam, actor)
        finally:
            if not was_paused:
                status.set_paused(operator, [actor], False)
        how = f" {program.title} exited with status {code}." if code else ""
        return Report(
            f"Back from {actor}, whose loop {'stays paused' if was_paused else 'may wake it again'}.{how}"
        )

    if not (run := stopping.under_way(fam, actor)):
        return proceed()
    line = (
        f"{actor} has been on “{run.subject}” for {span(run.length(fam.clock()))}. That run is stopped first."
    )
    return Preview(f"Take {actor} over?", "Take over", (line,), proceed)
