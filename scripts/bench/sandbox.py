"""What the sandbox adds to a run, to a check, and to an agent's command."""

import json
import shlex
import sys
from functools import partial

from bench.measuring import FAMTUI, medians, timed, within
from bench.plans import crewed
from famstore import git, mail
from famstore.checks import commits, runner
from famstore.fam import settings
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.loops import status
from famstore.loops.launch import Exec
from famstore.loops.loop import Loop
from famstore.loops.shift import Shift

_TIMING = f"""
import statistics, subprocess, time
def once():
    began = time.perf_counter()
    subprocess.run([{FAMTUI!r}, "whoami"], check=True, capture_output=True)
    return time.perf_counter() - began
print(statistics.median(once() for _ in range(21)) * 1000)
"""


def _run(fam: Fam, command: str) -> float:
    mail.send(stand_in_operator(fam), "agent0", {"text": "Go"})
    limits = settings.LoopSettings(max_wakes=1000)
    with Loop(stand_in_agent(fam, "agent0"), Exec(command), limits, Shift(), lambda line: None) as loop:
        return timed(loop.turn)


def _check(fam: Fam) -> float:
    head = git.head(commits.home(fam))
    return timed(lambda: runner.run_checks(stand_in_operator(fam), head, ["true"], None, again=True))


def _command(fam: Fam) -> float:
    _run(fam, shlex.join([sys.executable, "-c", _TIMING]))
    return float(json.loads(status.outputs(fam, "agent0", 1)[0][1]))


def added(small: Fam, larges: dict[str, Fam]) -> None:
    confined, free = (crewed(small.root.with_name(name), 2, "true") for name in ("confined", "free"))
    with settings.path(confined).open("a") as chosen:
        chosen.write("[sandbox]\nenabled = true\n")
    _check(confined)  # the first has the probe, and warms the caches
    steps = (
        ("a run", partial(_run, command="true"), 21, 100),
        ("a check", _check, 21, 100),
        ("an agent's command", _command, 3, 50),
    )
    for what, step, rounds, most in steps:
        inside, outside = medians(rounds, partial(step, confined), partial(step, free))
        within(f"What the sandbox adds to {what}, of {outside:.0f} ms", inside - outside, most)
