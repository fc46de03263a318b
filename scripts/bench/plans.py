"""A plan worked by scripted agents, and the cost of many tasks."""

import json
import os
import random
import shlex
import sys
import time
from functools import partial
from pathlib import Path

from bench.measuring import FAMTUI, Screen, against, at_least, medians, noted, run, timed, within
from famstore import mail, tasks
from famstore.checkouts import train
from famstore.fam import journal, roots
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.pipeline import evidence, loading, read_context
from famstore.runs.record import Book
from famstore.text import count

_TASKS, _AGENTS = 60, 8
_WORK, _REVIEW, _CHECK = 20, 5, 1
_CREW = Path(__file__).parents[2] / "tests/support/crew.py"


def load_plan(fam: Fam, lines: list[str]) -> None:
    (path := fam.root.parent / f"{fam.root.name}.md").write_text("\n".join(lines))
    loading.post(stand_in_operator(fam), loading.read(fam, path))


def crewed(folder: Path, agents: int, check: str, slots: int = 1, tests: bool = False) -> Fam:
    (repo := folder / "repo").mkdir(parents=True)
    names = [f"agent{number}" for number in range(agents)]
    for words in (
        "init",
        "config user.name b",
        "config user.email b@b",
        f"commit --allow-empty -m {folder.name}",
    ):
        run("git", *words.split(), cwd=repo)
    run(FAMTUI, "init", "--worktrees", "--agents", ",".join(names), cwd=repo)
    (jobs := folder / "jobs.json").write_text(json.dumps({"work": _WORK, "review": _REVIEW, "tests": tests}))
    command = json.dumps(shlex.join([sys.executable, str(_CREW), str(jobs)]))
    tables = "".join(f"[agents.{name}]\nexec = {command}\n" for name in names)
    fam = roots.open_fam(cwd=repo)
    (fam.own / "settings.toml").write_text(
        f"loop.max_wakes = 500\nreview.parallel = {slots}\nprofiles.default.commands = ['{check}']\n{tables}"
    )
    return fam


def _worked(fam: Fam, lines: list[str]) -> float:
    return _until_it_can_land(fam, lines)[0]


def _until_it_can_land(fam: Fam, lines: list[str]) -> tuple[float, float]:
    """Seconds from the start of the loops until the whole plan is aboard, and until it has all been compared."""
    load_plan(fam, lines)
    began = time.monotonic()
    with Screen(FAMTUI, "--root", str(fam.root), "loop", "--all", "--train") as loop:
        while len(train.read(fam).cars) < len(lines):
            assert time.monotonic() < began + 30 * len(lines), "The plan has stalled."
            loop.rest(0.25)
        took = time.monotonic() - began
        while any(evidence.is_due(one, now) for now in [read_context(fam)] for one in now.proposals.values()):
            assert time.monotonic() < began + 120 * len(lines), "The comparisons have stalled."
            loop.rest(0.5)
        compared = time.monotonic() - began
        loop.child.terminate()
        loop.child.wait()
    return took, compared


def _graph() -> tuple[list[str], int]:
    """A plan's lines, and the length of its longest chain."""
    dice, depths, lines = random.Random(1), dict[int, int](), []
    for number in range(1, _TASKS + 1):
        after = dice.sample(range(1, number), min(dice.choice((0, 1, 1, 2)), number - 1))
        depths[number] = 1 + max((depths[each] for each in after), default=0)
        lines.append(f"{number}. task{number}" + f" (after {', '.join(map(str, after))})" * bool(after))
    return lines, max(depths.values())


def slow_checks(small: Fam, larges: dict[str, Fam]) -> None:
    check, (lines, depth) = f"sleep {_WORK}", _graph()
    for slots, most in ((1, 110), (6, 90)):
        fam = crewed(small.root.with_name(f"slots-{slots}"), 6, check, slots)
        took = _worked(fam, [f"{number}. task{number}" for number in range(1, 13)])
        within(
            f"12 independent tasks on 6 agents, a check of {_WORK} s, {count(slots, 'slot')}", took, most, "s"
        )
    took = _worked(crewed(small.root.with_name("slots-8"), _AGENTS, check, 8), lines)
    figure = f"{_TASKS} tasks on {_AGENTS} agents, a check of {_WORK} s, 8 slots"
    against(figure, took, depth * (2 * _WORK + _REVIEW), "the critical path", 1.25, "s")


def with_evidence(small: Fam, larges: dict[str, Fam]) -> None:
    check = f"sleep {_WORK}; for each in $(ls | grep ^test_); do sh $each || exit 1; done"
    lines = [f"{number}. task{number}" for number in range(1, 13)]
    for slots in (1, 6):
        plain = _worked(crewed(small.root.with_name(f"plain-{slots}"), 6, check, slots), lines)
        fam = crewed(small.root.with_name(f"tested-{slots}"), 6, check, slots, tests=True)
        aboard, compared = _until_it_can_land(fam, lines)
        figure = f"12 tasks that each add a test, a check of {_WORK} s, {count(slots, 'slot')}"
        against(f"{figure}: all aboard", aboard, plain, "with nothing to compare", 1.1, "s")
        noted(f"{figure}: able to land", compared, "s")


def night(small: Fam, larges: dict[str, Fam]) -> None:
    fam, (lines, depth) = crewed(small.root.with_name("plan"), _AGENTS, f"sleep {_CHECK}"), _graph()
    bound = max(depth * (_WORK + _REVIEW + _CHECK), _TASKS * (_WORK + _REVIEW) / _AGENTS)
    figure = f"{_TASKS} tasks on {_AGENTS} agents, {depth} deep"
    against(figure, _worked(fam, lines), bound, "the lower bound", 1.2, "s")
    acts = [one for one in journal.newest_first(fam, 0) if one.action in ("submit", "revise", "approve")]
    useful = [
        any(act.actor == one.actor and one.started_at <= act.ts <= (one.ended_at or 0) for act in acts)
        for one in Book(fam).every()
    ]
    at_least(
        f"Of its {len(useful)} wakes, those that proposed or reviewed",
        100 * sum(useful) / len(useful),
        95,
        "%",
    )


def _bare(small: Fam) -> Fam:
    (root := small.root.with_name(f"queue-{os.urandom(4).hex()}")).mkdir()
    (root / "fam.toml").write_text('roster = ["ada", "bo"]\n')
    return Fam(root)


def queue(small: Fam, larges: dict[str, Fam]) -> None:
    def chained(number: int) -> list[str]:
        return [f"{n}. Task {n}" + f" (after {n - 1})" * (n % 10 != 1) for n in range(1, number + 1)]

    def send() -> float:
        ada = stand_in_agent(_bare(small), "ada")
        return timed(lambda: [mail.send(ada, "bo", {"text": "Please review it"}) for _ in range(1000)])

    loads, sends = medians(5, lambda: timed(partial(load_plan, _bare(small), chained(1000))), send)
    against("Loading a plan of 1,000 tasks", loads, sends, "1,000 library sends", 3)

    def claim(fam: Fam) -> float:
        ada, start = stand_in_agent(fam, "ada"), time.perf_counter()
        task = tasks.claim(ada)
        took = (time.perf_counter() - start) * 1000
        assert task
        tasks.abandon(ada, task.id, "Measured")
        return took

    few, many = _bare(small), _bare(small)
    load_plan(few, chained(6))
    load_plan(many, ["1. First", *(f"{n}. Task {n} (after {n // 2})" for n in range(2, 5002))])
    with_many, with_few = medians(201, partial(claim, many), partial(claim, few))
    against("A warm claim among 5,000 waiting tasks", with_many, with_few, "among 5", 1.5)


def shapes(small: Fam, larges: dict[str, Fam]) -> None:
    """Whole commands, on plans of 2,000 tasks."""
    every = range(1, 2001)
    plans = {
        "a chain": [f"{n}. Task {n}" + f" (after {n - 1})" * (n > 1) for n in every],
        "four phases": [
            f"## Phase {n // 500}\n" * (n % 500 == 1) + f"- [ ] T{n} [P] Task {n}" for n in every
        ],
        "ranges": [f"{n}. Task {n}" + " (after 1-1000)" * (n > 1000) for n in every],
        "each after all before": [f"{n}. Task {n}" + f" (after 1-{n - 1})" * (n > 1) for n in every],
    }

    def load(lines: list[str]) -> float:
        return timed(partial(load_plan, _bare(small), lines))

    def command(fam: Fam, *words: str) -> float:
        took = run("env", "COLLAB_ACTOR=ada", f"COLLAB_ROOT={fam.root}", FAMTUI, *words, cwd=fam.root)
        for held in tasks.leases(fam):
            tasks.abandon(stand_in_agent(fam, "ada"), held.id)
        return took

    load_plan(chain := _bare(small), usual := plans.pop("a chain"))
    for name, lines in plans.items():
        load_plan(fam := _bare(small), lines)
        took, base = medians(3, partial(load, lines), partial(load, usual))
        against(f"Loading 2,000 tasks: {name}", took, base, "a chain", 2)
        for words in (("task", "claim"), ("status",)):
            took, base = medians(7, partial(command, fam, *words), partial(command, chain, *words))
            against(f"`{' '.join(words)}` among them", took, base, "a chain", 1.5)
