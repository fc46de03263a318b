"""Watching runs and answering them, and what their history costs."""

import json
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from bench.loops import night
from bench.measuring import FAMTUI, Screen, against, medians, peak_memory, run, timed, within
from famstore import mail
from famstore.fam import registry
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.oversight.actions import permitting
from famstore.permissions import requests
from famstore.runs import record
from famstore.runs.events import Called, Event, Finished, Returned, Said
from famstore.runs.recording import Recorder

_RELAY = '#!/bin/sh\n[ "$1" = --version ] || exec cat "$0.events"\n'


def _console(fam: Fam) -> Screen:
    (screen := Screen(FAMTUI, "--root", str(fam.root))).until("Needs you")
    screen.rest(1)
    return screen


def watching(small: Fam, larges: dict[str, Fam]) -> None:
    folder, dice, times = small.root.with_name("watching"), random.Random(1), []
    with night(folder, _RELAY) as (fam, _), _console(fam) as screen:
        os.mkfifo(folder / "claude.events")
        mail.send(stand_in_operator(fam), "ada", {"text": "Go"})
        with open(folder / "claude.events", "w") as stream:
            screen.press("0", "running")
            screen.rest(1.5)
            for number in range(41):
                screen.rest(0.2 + dice.random() / 5)
                said = {
                    "type": "assistant",
                    "message": {"content": [{"type": "text", "text": f"step{number}."}]},
                }
                print(json.dumps(said), file=stream, flush=True)
                times.append(timed(partial(screen.until, f"step{number}.")))
    within("A program's event is on screen", statistics.median(times), 200)


def _event(name: str, command: str) -> bytes:
    return json.dumps(
        {"hook_event_name": name, "tool_name": "Bash", "tool_input": {"command": command}}
    ).encode()


def _answer(fam: Fam, top: Path, number: int) -> float:
    env = os.environ | {"FAMTUI_LOOP_RUN": "run"}
    with subprocess.Popen(
        [FAMTUI, "hook"], cwd=top, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as hook:
        assert hook.stdin and hook.stdout
        hook.stdin.write(_event("PermissionRequest", f"make {number}"))
        hook.stdin.close()
        while not (asked := list(requests.every(fam, requests.OPEN))):
            time.sleep(0.05)
        (answering := threading.Thread(target=permitting.allow, args=(stand_in_operator(fam), asked))).start()
        took = timed(hook.stdout.readline)
        answering.join()
    return took


def asking(small: Fam, larges: dict[str, Fam]) -> None:
    with night(small.root.with_name("asking"), _RELAY) as (fam, _):
        top = registry.agent_worktrees(fam)["ada"].top
        within(
            "An answer reaches the waiting hook",
            statistics.median(_answer(fam, top, n) for n in range(21)),
            200,
        )
    hook = partial(run, FAMTUI, "hook", cwd=top, feed=_event("PostToolUse", "git add -A && rm -rf build"))
    after, bare = medians(41, hook, partial(run, sys.executable, "-c", "pass", cwd=top))
    against("The hook after each command", after, bare, "python -c pass", 4)


def _with_runs(folder: Path, number: int, steps: int = 10, size: int = 200) -> Fam:
    """82 a day, and the last of them has that many steps."""
    folder.mkdir()
    (folder / "fam.toml").write_text('roster = ["ada"]\n')
    start = time.time() - number * 1050
    fam = Fam(folder, clock=lambda: start)
    ada = stand_in_agent(fam, "ada")
    woken_by = mail.send(stand_in_operator(fam), "ada", {"text": "Page the list"})
    for index in range(number):
        start += 1050
        with closing(recorder := Recorder(ada, [woken_by], "claude", "", None)):
            for step in range(steps if index == number - 1 else 1):
                each: list[Event] = [
                    Said("Next."),
                    Called(str(step), "command", "Bash", "make"),
                    Returned(str(step), True, "x" * size),
                ]
                for event in each:
                    recorder.take(event)
            recorder.finish(record.DONE, Finished(), "", [], 0)
    return fam


def _opening(fam: Fam) -> float:
    with _console(fam) as screen:
        return screen.press("0", "Enter opens its steps")


def _memory(fam: Fam) -> float:
    with _console(fam) as screen:
        screen.press("0", "Enter opens its steps")
        screen.press("\r", "ada · done")
        screen.rest(1)
        return peak_memory(screen.child.pid)


def past_runs(small: Fam, larges: dict[str, Fam]) -> None:
    few, many = (_with_runs(small.root.with_name(f"runs{number}"), number) for number in (30, 30_000))
    slow, quick = medians(21, partial(_opening, many), partial(_opening, few))
    against("Runs opens, with 30,000 past runs", slow, quick, "30", 1.25)
    long = _with_runs(small.root.with_name("long"), 30, steps=25_000, size=2000)
    within("A run that printed 50 MB adds", _memory(long) - _memory(few), 30, "MB")
