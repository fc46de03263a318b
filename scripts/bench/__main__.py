"""`python -m bench [--quick] [NAME...]`, from scripts/. `--quick` leaves out ten times the history."""

import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import (
    agents,
    console,
    growth,
    loops,
    plans,
    repos,
    reviews,
    runs,
    sandbox,
    stores,
    trains,
    workers,
)
from famstore.fam import settings
from famstore.fam.handles import Fam

# Those that write most come last, so that the others see the stores as they were built.
STEPS = {
    "start": console.first_frames,
    "memory": console.memory,
    "idle": console.idle,
    "status": growth.status,
    "git": repos.large_repo,
    "search": growth.searching,
    "processes": growth.processes,
    "priming": growth.priming,
    "arrivals": console.arrivals,
    "keys": console.keys,
    "waking": agents.waking,
    "waiting": agents.idle,
    "starting": loops.starting,
    "following": loops.following,
    "watching": runs.watching,
    "asking": runs.asking,
    "runs": runs.past_runs,
    "review": reviews.large,
    "diff": reviews.huge,
    "plan": plans.night,
    "slots": plans.slow_checks,
    "compared": plans.with_evidence,
    "batches": trains.batches,
    "drop": trains.leaving_out,
    "sandbox": sandbox.added,
    "remote": workers.remote,
    "spread": workers.more_slots,
    "queue": plans.queue,
    "shapes": plans.shapes,
    "receiving": agents.receiving,
    "history": agents.history,
    "sending": agents.sending,
}
_WITH_THEIR_OWN_FAMS = {
    "review",
    "diff",
    "plan",
    "slots",
    "compared",
    "batches",
    "drop",
    "sandbox",
    "remote",
    "spread",
    "queue",
    "shapes",
}


def main() -> None:
    chosen = [word for word in sys.argv[1:] if word != "--quick"] or list(STEPS)
    if unknown := [name for name in chosen if name not in STEPS]:
        sys.exit(f"There is no step {unknown[0]}. There are: {', '.join(STEPS)}.")
    sizes: dict[str, Callable[[Path], Fam]] = {"large": stores.large, "with a plan": stores.planned}
    sizes |= {} if "--quick" in sys.argv else {"10× history": partial(stores.large, history=10)}
    sizes = {} if set(chosen) <= _WITH_THEIR_OWN_FAMS else sizes
    with TemporaryDirectory(prefix="famtui-bench-") as home:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=home, PATH=path, TERM="xterm-256color", LANG="C.UTF-8")
        (machines := settings.machines_path()).parent.mkdir(parents=True)
        machines.write_text("sandbox.enabled = false")  # its own step measures what it adds
        folders = [Path(home, str(number)) for number in range(len(sizes) + 1)]
        for folder in folders:
            folder.mkdir()
        small = stores.small(folders.pop())
        larges = {name: make(folders.pop()) for name, make in sizes.items()}
        print("| Figure | Measured | Baseline | Target | |\n| --- | --- | --- | --- | --- |")
        failed = []
        for name in chosen:
            try:
                STEPS[name](small, larges)
            except Exception:  # the stores took minutes to build
                traceback.print_exc()
                failed.append(name)
    sys.exit(f"These steps failed: {', '.join(failed)}." if failed else 0)


main()
