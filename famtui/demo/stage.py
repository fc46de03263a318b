"""Sets the demo up in a temporary folder, and removes it afterwards."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from famstore.fam import gate
from famstore.fam.handles import Clock, Fam
from famtui.demo import project, review, trouble
from famtui.demo.crew import Crew
from famtui.demo.night import Night


@contextmanager
def staged(folder: Path, clock: Clock = time.time) -> Iterator[tuple[Fam, Crew]]:
    """The fam as the operator finds it in the morning. Its crew has not started yet."""
    fam = project.create(folder, clock)
    night = Night(fam)
    night.play()
    review.make(night)
    trouble.make(night)
    with Crew(fam) as crew:
        yield fam, crew


def run(*, read_only: bool = False) -> int:
    from famtui.console import app

    for number in (signal.SIGTERM, signal.SIGHUP):  # until the console takes them over
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with TemporaryDirectory(prefix="famtui-demo-") as folder, staged(Path(folder)) as (fam, crew):
        crew.start()
        return app.run(gate.as_operator(fam), read_only=read_only)
