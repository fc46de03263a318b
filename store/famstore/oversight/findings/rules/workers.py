"""Workers that take no checks."""

from collections.abc import Iterator

from famstore.checks.workers.record import UNFIT
from famstore.oversight.findings.finding import WARNING, Finding, grouped, is_dismissed
from famstore.oversight.findings.items import DISMISS
from famstore.oversight.snapshot.state import Snapshot
from famstore.text import listed, one_line


def workers(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    """One that is only out of reach may come back by itself, so it is no row while others work."""
    every = snapshot.fleet.workers
    are_all_out = all(each.problem for each in every)
    out = [each for each in every if each.problem and (are_all_out or each.state == UNFIT)]
    if out and not all(is_dismissed(snapshot, each) for each in out):
        verb = "run" if snapshot.fleet.is_up else "ran"
        where = (
            f"No worker is in reach, so checks {verb} on this machine."
            if are_all_out
            else f"Checks {verb} on the other workers."
        )
        by_problem = grouped(out, lambda each: each.problem)
        yield Finding(
            kind="workers_out",
            cause="workers",
            title="No worker" if are_all_out else "Worker unfit",
            severity=WARNING,
            actor="",
            summary=one_line(
                f"checks {verb} here: {out[0].problem}" if are_all_out else f"{out[0].name}: {out[0].problem}"
            ),
            since=max(each.since for each in out),
            why=" ".join(
                [
                    where,
                    *(
                        f"{listed(one.name for one in group)}: {problem}"
                        for problem, group in by_problem.items()
                    ),
                ]
            ),
            fixes=(DISMISS,),
            targets=tuple(out),
            advice="A night keeps trying each one. `famtui worker list` shows them.",
        )
