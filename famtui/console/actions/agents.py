"""An agent's loop, runs, alerts and conversations."""

import asyncio

from famstore.drift.alerts import Alert
from famstore.errors import Refused
from famstore.loops import status
from famstore.text import local, uncoloured
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Column, Part, Row, Selection, Table, heading, text_parts
from famtui.console.tones import DIM
from famtui.console.views import alerts as alert_view

_OUTCOMES = {"acted": "It was right, and was acted on", "false-alarm": "Nothing was wrong"}


async def pause(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import agents

    await carry_out(ui, agents.toggle_pause, selection.ids)


async def pause_all(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import agents

    actors = [agent.actor for agent in ui.scene.snapshot.agents] if ui.scene else []
    await carry_out(ui, agents.toggle_pause, actors)


async def unbind(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import agents

    await carry_out(ui, agents.forget_conversations, selection.ids)


async def output(ui: Ui, selection: Selection) -> None:
    actor = selection.ids[0]
    parts: list[Part] = []
    for began, text in await asyncio.to_thread(status.outputs, ui.operator.fam, actor):
        parts.append(heading(f"Run at {local(began)}")[0 if parts else 1 :])
        parts += text_parts(uncoloured(text) or "(no output)", DIM)
    if not parts:
        raise Refused(f"{actor}'s loop has not run it yet.")
    await ui.read(f"{actor}'s runs, newest first", parts, "output")


async def ack_alerts(ui: Ui, chosen: list[Alert], among: list[Alert]) -> None:
    """With none chosen, the operator picks one of an agent's."""
    from famstore.oversight.actions import agents

    if not chosen and len(among) > 1:
        among = [await ui.pick(alert_view.table(among, ui.operator.fam.clock()), "Which alert?", "Choose")]
    if chosen := chosen or list(filter(None, among)):
        rows = [Row(name, name, lambda name, now: (name, (_OUTCOMES[name], DIM))) for name in _OUTCOMES]
        table = Table(f"Outcome of: {chosen[-1].excerpt}", (Column(12), Column()), rows)
        if outcome := await ui.pick(table, "What came of it?", "Ack"):
            await carry_out(ui, agents.ack_alerts, chosen, outcome)
