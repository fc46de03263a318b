"""The keys for loops, evidence and alerts."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from famstore.checks.claims import Claim
from famstore.drift import alerts
from famstore.drift.alerts import Alert, Outcome
from famstore.errors import Refused
from famstore.oversight import merging
from famstore.oversight.finding import id_of
from famstore.oversight.outcomes import Report, for_each
from famstore.oversight.snapshot import Mailbox
from famstore.proposals.fold import Proposal
from famstore.text import listed, local, uncoloured
from famstore.waking import status
from famtui.console.content import DIM, Column, Part, Row, Selection, Table, heading, text_parts
from famtui.console.dialogs.dialog import Reader
from famtui.console.flows import acting
from famtui.console.flows.acting import carry_out
from famtui.console.views import alerts as alert_view

if TYPE_CHECKING:
    from famtui.console.desk import Desk

_OUTCOMES = {"acted": "It was right, and was acted on", "false-alarm": "Nothing was wrong"}


async def _switch(desk: "Desk", actors: list[str]) -> None:
    """Pause them, unless all are paused already."""

    def step() -> Report:
        paused = not all(status.pause_path(desk.operator.fam, actor).exists() for actor in actors)
        status.set_paused(desk.operator, actors, paused)
        return Report(f"{'Paused' if paused else 'Resumed'} waking for {listed(actors)}.")

    if not actors:
        raise Refused("This fam has no agents.")
    await carry_out(desk, step)


async def pause(desk: "Desk", selection: Selection) -> None:
    await _switch(desk, [id_of(target) for target in selection.targets])


async def pause_all(desk: "Desk", selection: Selection) -> None:
    await _switch(desk, [agent.actor for agent in desk.frame.scene.snapshot.agents] if desk.frame else [])


async def output(desk: "Desk", selection: Selection) -> None:
    actor = id_of(selection.targets[0])
    parts: list[Part] = []
    for began, text in await asyncio.to_thread(status.outputs, desk.operator.fam, actor):
        parts += [
            heading(f"Run at {local(began)}")[0 if parts else 1 :],
            *text_parts(uncoloured(text) or "(no output)", DIM),
        ]
    if not parts:
        raise Refused(f"{actor}'s loop has not run it yet.")
    await desk.console.ask(
        Reader(f"{actor}'s runs, newest first", parts, closing_key=desk.keymap.key("output"))
    )


async def evaluate(desk: "Desk", selection: Selection) -> None:
    for target in selection.targets:
        run = merging.spot_check if isinstance(target, Claim) else merging.evaluate
        await carry_out(
            desk, partial(run, desk.operator, id_of(target), lambda pid: desk.console.is_running), aside=True
        )


async def close(desk: "Desk", selection: Selection) -> None:
    proposals = [target for target in selection.targets if isinstance(target, Proposal)]
    for proposal in proposals:
        await carry_out(desk, partial(merging.merge, desk.operator, proposal.id))
    if len(proposals) < len(selection.targets):
        await acting.close(desk, selection)


async def dismiss(desk: "Desk", selection: Selection) -> None:
    """An alert is acked, with its outcome. On an agent, one of its alerts is chosen first."""
    from famtui.console.dialogs.picker import Picker

    now, chosen = desk.operator.fam.clock(), [t for t in selection.targets if isinstance(t, Alert)]
    theirs = [alert for target in selection.targets if isinstance(target, Mailbox) for alert in target.alerts]
    if not chosen and not theirs:
        return await acting.dismiss(desk, selection)
    if len(theirs) > 1:
        theirs = [
            await desk.console.ask(Picker(alert_view.table(theirs, now), now, "Which alert?", "Choose"))
        ]
    if not (chosen := chosen or list(filter(None, theirs))):
        return None
    rows = [Row(name, name, lambda name, now: (name, (_OUTCOMES[name], DIM))) for name in _OUTCOMES]
    picker = Picker(
        Table(f"Outcome of: {chosen[-1].excerpt}", (Column(12), Column()), rows),
        now,
        "What came of it?",
        "Ack",
    )
    outcome: Outcome | None = await desk.console.ask(picker)
    if outcome:

        def ack(alert: Alert) -> str:
            return f"Acked {alerts.ack(desk.operator, alert.id, outcome).id}: {outcome}."

        await carry_out(desk, partial(for_each, chosen, ack, "Acked", undoable=False))
    return None
