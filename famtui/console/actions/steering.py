"""Steering the night: answering requests, and stepping in."""

from collections.abc import Sequence
from functools import partial

from famstore.oversight.findings.finding import grouped
from famstore.oversight.findings.items import id_of, type_of
from famstore.permissions.requests import Request
from famstore.proposals.fold import Proposal
from famstore.runs.record import Record
from famtui.console.actions import judging
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Selection


def _actors(selection: Selection) -> list[str]:
    return list(dict.fromkeys(type_of(target).concerns(target)[0] for target in selection.targets))


async def allow(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import permitting

    await judging.approve(ui, [target for target in selection.targets if isinstance(target, Proposal)])
    wanted = {target.asks if isinstance(target, Record) else id_of(target) for target in selection.targets}
    requests = (one for one in (ui.scene.snapshot.requests if ui.scene else ()) if one.id in wanted)
    for same in grouped(sorted(requests, key=lambda one: one.first_at), lambda one: one.call).values():
        await carry_out(ui, permitting.preview, same)


async def deny(ui: Ui, requests: Sequence[Request]) -> None:
    from famstore.oversight.actions import permitting

    note = "\n".join(f"{one.actor} wants to {one.verb}: {one.summary}" for one in requests[:5])
    submit = partial(carry_out, ui, permitting.deny, requests)
    await ui.fill_in("Deny, and say why or what to do instead", "Deny", {"Reason": ""}, note, submit)


async def stop_run(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import stopping

    await carry_out(ui, stopping.preview_of_stop_runs, _actors(selection))


async def take_over(ui: Ui, selection: Selection) -> None:
    from famtui import handover

    await carry_out(ui, handover.take_over, _actors(selection)[0], ui.callbacks)


async def shell(ui: Ui, selection: Selection) -> None:
    from famtui import handover

    await carry_out(ui, handover.shell, _actors(selection)[0], ui.callbacks)
