"""Sets the demo up in a temporary folder, and removes it afterwards."""

import os
import shlex
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from famstore import mail
from famstore.checkouts import scratch
from famstore.disk import files
from famstore.fam import gate, identity, settings
from famstore.fam.handles import Clock, Fam, Operator
from famstore.loops.loop import Loop
from famstore.loops.shift import Shift
from famstore.oversight.actions import stopping
from famstore.programs import NATIVE
from famtui.demo import plan, project, review, shop, trouble
from famtui.demo.crew import LOOPED, Crew
from famtui.demo.night import Night
from famtui.programs.runner import runner_for


def good_morning(folder: Path, clock: Clock = time.time) -> Fam:
    shop.make(Night(fam := shop.create(folder, clock)))
    return fam


@contextmanager
def troubled(folder: Path, clock: Clock = time.time) -> Iterator[tuple[Fam, Crew]]:
    """A fam with every kind of trouble. Its crew has not started yet."""
    fam = project.create(folder, clock)
    night = Night(fam)
    plan.make(night)
    night.play()
    review.make(night)
    trouble.make(night)
    with Crew(fam) as crew:
        yield fam, crew


@contextmanager
def _stand_ins(operator: Operator, folder: Path) -> Iterator[None]:
    """Whatever the operator starts runs these, and ends with the demo."""
    for name in NATIVE:
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m famtui.demo.program {name} "$@"\n'
        files.create(folder / "bin" / name, script.encode()).chmod(0o755)
    os.environ["PATH"] = os.pathsep.join([str(folder / "bin"), os.environ.get("PATH", os.defpath)])
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "AUTH_TOKEN"))]:
        del os.environ[name]  # or the night would say that it bills them
    os.environ |= {
        "GEMINI_CLI_HOME": str(folder),
        "CODEX_HOME": str(folder),
        "CLAUDE_CONFIG_DIR": str(folder),
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }
    try:
        yield
    finally:
        stopping.stop_night(operator, now=True)


@contextmanager
def _live_run(operator: Operator) -> Iterator[None]:
    """fay is woken at once, and soon asks for something."""
    fam = operator.fam
    mail.send(operator, LOOPED, {"text": "Put a token bucket in front of /orders."})
    fay = identity.on_behalf_of(operator, LOOPED)
    with Loop(fay, runner_for(fay), settings.load(fam).loop, Shift(), lambda line: None) as loop:
        (thread := threading.Thread(target=loop.run, name=LOOPED)).start()
        try:
            yield
        finally:
            loop.shift.interrupted = True
            loop.rung.set()
            thread.join()


def run(*, read_only: bool = False, is_troubled: bool = False) -> int:
    from famtui.console import app

    for number in (signal.SIGTERM, signal.SIGHUP):  # until the console takes them over
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    print("Setting up the demo…", file=sys.stderr)
    with ExitStack() as held:
        held.callback(scratch.remove, folder := Path(tempfile.mkdtemp(prefix="famtui-demo-")))
        (folder / "tmp").mkdir()  # so that a check which is cut short leaves nothing behind either
        tempfile.tempdir = os.environ["TMPDIR"] = str(folder / "tmp")
        fam, crew = held.enter_context(troubled(folder)) if is_troubled else (good_morning(folder), None)
        held.enter_context(_stand_ins(operator := gate.as_operator(fam), folder))
        if crew:
            crew.start()
            held.enter_context(_live_run(operator))
        return app.run(operator, read_only=read_only)
