"""Setting a box up as a worker, and having the workers for a night."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from famstore.checks.workers import record
from famstore.checks.workers.record import NO_DASK, READY, STARTING, UNFIT, Fleet, Worker
from famstore.disk import locks
from famstore.errors import Refused
from famstore.fam import names, settings
from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions.outcomes import Report
from famstore.text import count, listed, one_line

_STARTS_WITHIN = 60.0


def has_dask() -> bool:
    return all(map(find_spec, ("dask", "distributed")))


@contextmanager
def workers(fam: Fam, say: Callable[[str], None]) -> Iterator[list[str]]:
    """While it is open, checks go to the workers that the settings name. Gives what the operator should know."""
    chosen = settings.load(fam)
    if not chosen.has_workers:
        yield []
    elif not has_dask():
        with locks.holding(record.lock_path(fam)):
            named = chosen.workers or [record.CLUSTER]
            record.write(
                fam, Fleet(tuple(Worker(name, UNFIT, since=fam.clock(), problem=NO_DASK) for name in named))
            )
            yield [f"Checks run on this machine. {NO_DASK}"]
    else:
        from famstore.checks.workers.fleet import Keeper

        with Keeper(fam, say):
            where = chosen.cluster.scheduler or listed(chosen.workers, 12)
            yield [f"Checks run on the workers ({where}), or here if none is in reach."]


def set_up(operator: Operator, name: str, show: Callable[[str], None]) -> Report:
    fam, chosen = operator.writable(), settings.load(operator.fam)
    if not (box := chosen.workers.get(name)):
        if problems := chosen.problems_in.get("workers"):
            raise Refused(" ".join(problems), remedy="`famtui config` corrects that.")
        usual = f'Add `[workers.{one_line(name, 70)}]` with `ssh = "me@host"`, using `famtui config`.'
        raise Refused(
            f"The settings name no worker {one_line(name, 70)}.",
            remedy=names.suggestion(name, chosen.workers, usual),
        )
    if not has_dask():
        raise Refused(NO_DASK)
    from famstore.checks.workers import installing
    from famstore.checks.workers.fleet import Keeper

    show(f"Looking at {box.ssh}")
    machine = installing.look_at(name, box)
    show(f"Installing famtui for its Python {machine.version}")
    installing.install(name, box, machine)
    with Keeper(fam, lambda line: None, only=[name]) as keeper:
        deadline = time.monotonic() + _STARTS_WITHIN
        while (worker := keeper.fleet.workers[0]).state == STARTING:
            if not worker.address and time.monotonic() > deadline:
                raise Refused(f"famtui is installed on {name}, but its worker did not connect.")
            show("Trying the sandbox and the trunk's checks" if worker.address else "Starting its worker")
            time.sleep(0.1)
        output = "".join(each.output for each in keeper.proofs.values())
    if worker.state != READY:
        whole = f"\n{output}\n" * ("\n" in output)
        raise Refused(
            f"famtui is installed on {name}, but checks can't run there. {worker.problem}{whole}",
            remedy="It may lack a tool, a variable, or a file that `[worktrees] include_on` would send it."
            * bool(output),
        )
    record.note_set_up(fam, chosen, name)
    proved = "the trunk's checks pass there" if chosen.has_checks else "no checks are set"
    return Report(
        f"{name} is ready, with {count(box.slots, 'slot')}. Its sandbox holds, and {proved}.",
        data=worker.as_json(),
    )
