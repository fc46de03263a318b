"""An agent's loop, runs, alerts and conversations."""

import asyncio
from functools import partial

from famstore.drift.alerts import Alert
from famstore.errors import Refused
from famstore.oversight.actions import agents
from famstore.oversight.findings.items import id_of
from famstore.text import local, uncoloured
from famstore.waking import status
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Column, Part, Row, Selection, Table, heading, text_parts
from famtui.console.tones import DIM
from famtui.console.views import alerts as alert_view

_OUTCOMES = {"acted": "It was right, and was acted on", "false-alarm": "Nothing was wrong"}


async def pause(ui: Ui, selection: Selection) -> None:
    await carry_out(ui, partial(agents.toggle_pause, ui.operator, [*map(id_of, selection.targets)]))


async def pause_all(ui: Ui, selection: Selection) -> None:
    actors = [agent.actor for agent in ui.scene.snapshot.agents] if ui.scene else []
    await carry_out(ui, partial(agents.toggle_pause, ui.operator, actors))


async def unbind(ui: Ui, selection: Selection) -> None:
    await carry_out(ui, partial(agents.forget_conversations, ui.operator, [*map(id_of, selection.targets)]))


async def output(ui: Ui, selection: Selection) -> None:
    actor = id_of(selection.targets[0])
    parts: list[Part] = []
    for began, text in await asyncio.to_thread(status.outputs, ui.operator.fam, actor):
        parts += [
            heading(f"Run at {local(began)}")[0 if parts else 1 :],
            *text_parts(uncoloured(text) or "(no output)", DIM),
        ]
    if not parts:
        raise Refused(f"{actor}'s loop has not run it yet.")
    await ui.read(f"{actor}'s runs, newest first", parts, "output")


async def ack_alerts(ui: Ui, chosen: list[Alert], among: list[Alert]) -> None:
    """With none chosen, the operator picks one of an agent's."""
    if not chosen and len(among) > 1:
        among = [await ui.pick(alert_view.table(among, ui.operator.fam.clock()), "Which alert?", "Choose")]
    if chosen := chosen or list(filter(None, among)):
        rows = [Row(name, name, lambda name, now: (name, (_OUTCOMES[name], DIM))) for name in _OUTCOMES]
        table = Table(f"Outcome of: {chosen[-1].excerpt}", (Column(12), Column()), rows)
        if outcome := await ui.pick(table, "What came of it?", "Ack"):
            await carry_out(ui, partial(agents.ack_alerts, ui.operator, chosen, outcome))
