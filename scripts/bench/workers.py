"""Checks on other machines: what one costs, how well many are spread, and how far more slots shorten a night."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import boxes
from bench.measuring import against, medians, noted, run, timed, within
from bench.plans import crewed
from bench.simulated_night import Night
from famstore import git
from famstore.checks import executor, runner
from famstore.checks.workers import installing, record
from famstore.execution import always
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, stand_in_operator
from famstore.oversight.actions import enlisting


@contextmanager
def _with_workers(folder: Path, number: int) -> Iterator[Fam]:
    fam, path = crewed(folder, 1, "true"), os.environ["PATH"]
    with boxes.Boxes(folder / "boxes") as made, open(settings.path(fam), "a", buffering=1) as file:
        os.environ["PATH"] = f"{made.bin}{os.pathsep}{path}"
        print("[sandbox]\nenabled = true", file=file)
        for name in (made.add(f"box{each}").name for each in range(number)):
            print(f'[workers.{name}]\nssh = "{name}"\nslots = 2', file=file)
            box = settings.load(fam).workers[name]
            installing.install(name, box, installing.look_at(name, box))
        with enlisting.workers(fam, lambda line: None):
            while len(record.read(fam, settings.load(fam)).of(record.READY)) < number:
                time.sleep(0.1)
            yield fam
    os.environ["PATH"] = path


def _new_commit(fam: Fam) -> str:
    top = registry.operator_checkout(fam).top
    (top / "stamp").write_text(str(time.time_ns()))
    run("git", "add", "stamp", cwd=top)
    return git.scaffold(top, git.run(top, "write-tree"), git.head(top))


def _check(fam: Fam, command: str, commit: str) -> None:
    outcome = runner.run_checks(stand_in_operator(fam), commit, [command], None)
    assert outcome.results[0].passed and outcome.results[0].worker


def remote(small: Fam, larges: dict[str, Fam]) -> None:
    with _with_workers(small.root.with_name("remote"), 4) as fam:
        home = registry.operator_checkout(fam)
        here, there = medians(
            15,
            lambda: timed(
                partial(executor.run, fam, executor.Order(home, _new_commit(fam), ["sleep 0.05"]), always)
            ),
            lambda: timed(partial(_check, fam, "sleep 0.05", _new_commit(fam))),
        )
        within("What a worker adds to a check of a new commit", there - here, 500)
        commits = [_new_commit(fam) for _ in range(48)]
        with ThreadPoolExecutor(48) as pool:
            whole = timed(lambda: list(pool.map(partial(_check, fam, "sleep 10"), commits)))
        against("48 checks of 10 s, on 4 workers of 2 slots", whole / 1000, 60, "the ideal", 1.15, "s")


def more_slots(small: Fam, larges: dict[str, Fam]) -> None:
    for agents in (8, 32):
        for slots in (1, 8, 32, 128):
            noted(
                f"A simulated night of 200 tasks and {agents} agents, with slots = {slots}",
                Night(agents, slots).hours(),
                "h",
            )
    noted("The last of those, if no change fails", Night(32, 128, failing=0).hours(), "h")
