"""The other machines that run checks, and what each is doing."""

from collections.abc import Sequence

from famstore.checks.workers.record import READY, STARTING, STOPPED, Worker
from famstore.text import span, uncoloured
from famtui.console.content import Cell, Column, Detail, Part, Table, fact, heading, text_parts
from famtui.console.tones import DIM, GOOD, WARN
from famtui.console.views.view import Scene, rows_of

PLACE = "workers"


def _state(worker: Worker) -> Cell:
    return worker.state, {READY: GOOD, STARTING: DIM, STOPPED: DIM}.get(worker.state, WARN)


def _cells(worker: Worker, now: float) -> Sequence[Cell]:
    return worker.name, _state(worker), (f"{len(worker.running)} of {worker.slots}", DIM), worker.summary


def table(scene: Scene) -> Table:
    shown = scene.snapshot.fleet.shown
    name = Column(min(max((len(each.name) for each in shown), default=4), 24))
    columns = (name, Column(12), Column(8, right=True), Column())
    return Table("Workers", columns, rows_of(shown, lambda each: each.name, _cells), "No worker is set.")


def detail(worker: Worker, scene: Scene) -> Detail:
    parts: list[Part] = [
        (fact("State", _state(worker)), fact("Slots", f"{len(worker.running)} of {worker.slots} in use"))
    ]
    parts += text_parts(worker.problem, WARN)
    for each in worker.running:
        parts += [
            heading(f"{each.about}, for {span(scene.now - each.since)}"),
            *text_parts(uncoloured(each.output), DIM),
        ]
    return Detail(worker.name, parts)
