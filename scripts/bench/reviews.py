"""The review screen: a large change, and a huge one."""

import random
import statistics
from pathlib import Path

from bench.console import IDLE_SECONDS
from bench.measuring import FAMTUI, Screen, cpu_seconds, p95, peak_memory, run, within
from famstore.fam import roots
from famstore.fam.handles import Fam, stand_in_agent
from famstore.proposals import reviewing

_CODE = (
    'def step_{0}(rows, limit={1}):\n    """Step {0}."""\n'
    "    return [row for row in rows if row.size < limit]\n\n\n"
)


def _commit(top: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (top / name).write_text(text)
    run("git", "add", "--all", cwd=top)
    run("git", "commit", "--allow-empty", "-m", top.parent.name, cwd=top)


def _proposed(folder: Path, before: dict[str, str], after: dict[str, str]) -> Fam:
    (repo := folder / "repo").mkdir(parents=True)
    for words in ("init", "config user.name b", "config user.email b@b"):
        run("git", *words.split(), cwd=repo)
    _commit(repo, before)
    run(FAMTUI, "init", "--worktrees", "--agents", "ada", cwd=repo)
    _commit(top := folder / "repo.agents/wt-ada", after)
    reviewing.submit(stand_in_agent(fam := roots.open_fam(cwd=top), "ada"), "HEAD", "The change")
    return fam


def _listed(fam: Fam) -> Screen:
    screen = Screen(FAMTUI, "--root", str(fam.root))
    screen.until("Yours to review")
    screen.rest(2)
    return screen


def large(small: Fam, larges: dict[str, Fam]) -> None:
    def files(limit: int) -> dict[str, str]:
        return {
            f"part{n:03}.py": "".join(_CODE.format(f"{n}_{m}", limit) for m in range(25)) for n in range(100)
        }

    fam, dice, opening, keys = (
        _proposed(small.root.with_name("review"), files(1), files(2)),
        random.Random(1),
        [],
        [],
    )
    for _ in range(7):
        with _listed(fam) as screen:
            opening.append(screen.press("\r", "Overview"))
    within(
        "A review of 100 files and 5,000 changed lines opens, the first in a console",
        statistics.median(opening),
        300,
    )
    with _listed(fam) as screen:
        screen.press("\r", "Overview")
        for number in range(30):
            for key, painted in (
                ("]", f"step_{number}_0"),
                ("j", "> "),
                ("\x1b[6~", f"step_{number}_6"),
                ("G", f"step_{number}_24"),
            ):
                screen.rest(0.1 + dice.random() / 10)
                keys.append(screen.press(key, painted))
    within("A key in it (next file, line, page and end), p95", p95(keys), 50)


def huge(small: Fam, larges: dict[str, Fam]) -> None:
    def measured(name: str, files: dict[str, str]) -> tuple[float, float]:
        with _listed(_proposed(small.root.with_name(name), {}, files)) as screen:
            screen.press("\r", "Overview")
            screen.press("]\r", "step_0")  # unfolding can outlast the time that a key typed ahead waits
            screen.press("G", "the_end")
            screen.press("/absent\r", "is not in the diff")
            screen.rest(12)
            before = cpu_seconds(screen.child.pid)
            screen.rest(IDLE_SECONDS)
            return peak_memory(screen.child.pid), 100 * (
                cpu_seconds(screen.child.pid) - before
            ) / IDLE_SECONDS

    def text(megabytes: int) -> str:
        return "".join(_CODE.format(n, 1) for n in range(1 + megabytes * 8700)) + "the_end\n"

    memory, idle = measured("tiny", {"a.py": text(0)})
    for name, files in (
        ("one file", {"a.py": text(100)}),
        ("100 files", dict.fromkeys(map("a{}.py".format, range(100)), text(1))),
    ):
        more_memory, more_idle = measured(name.replace(" ", "-"), files)
        within(
            f"Memory that a 100 MB diff in {name} adds, read to its end and searched",
            more_memory - memory,
            60,
            "MB",
        )
        within(f"Idle CPU that it adds to {idle:.1f}%", more_idle - idle, 0.3, "% of a core")
