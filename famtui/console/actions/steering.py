"""Steering the night: starting and stopping it, answering requests, and stepping in."""

import asyncio
from collections.abc import Sequence
from functools import partial

from famstore.disk import codec
from famstore.errors import Refused
from famstore.execution import Job, executor
from famstore.fam.handles import Operator
from famstore.oversight.findings.finding import grouped
from famstore.oversight.findings.items import id_of, type_of
from famstore.permissions.requests import Request
from famstore.proposals.fold import Proposal
from famstore.runs.record import Record
from famtui.console.actions import judging
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Selection, text_parts
from famtui.console.tones import GOOD

_TERMS = {"Until": "--until", "Spend": "--max-spend", "Wakes": "--max-total", "Train": "--train"}
_ABOUT_TERMS = (
    "Agents are woken whenever they have something to do, and go on after you quit. Each limit may be empty. "
    "Until is a time such as 7am, or 8h. Spend is in dollars. Wakes counts all runs. With Train, "
    "approved work is applied and tested through the night."
)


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


def _start(operator: Operator, *values: str) -> list[str]:
    """Through the command, since a process with threads can't safely fork. It passes the gate with our terminal."""
    from famtui.programs.site import own_command

    given = [
        f"{flag}={value.strip()}"
        for flag, value in zip(_TERMS.values(), values, strict=True)
        if value.strip()
    ]
    if (wanted := values[-1].strip().lower()) not in ("yes", "y", "no", "n", ""):
        raise Refused("Train is yes or no.")
    given = [each for each in given if not each.startswith("--train")] + ["--train"] * wanted.startswith("y")
    command = [*own_command(), "--root", str(operator.fam.root), "start", "--json", *given]
    checkout = operator.fam.checkout
    finished = executor.run(Job(command, checkout.top if checkout else operator.fam.root, 120, feed=None))
    answer = codec.decode_object(finished.out.encode()) if finished.out.strip() else {}
    if finished.code:
        cause = answer.get("error") or finished.reason.rpartition("Error: ")[2]
        for label, flag in _TERMS.items():
            cause = cause.replace(f"'{flag}'", label).replace(flag, label)
        raise Refused(cause)
    return list(answer["notes"])


async def night(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import stopping

    if await asyncio.to_thread(stopping.is_on, ui.operator.fam):
        await carry_out(ui, stopping.preview_of_stop)
        return
    notes: list[str] = []
    values = dict.fromkeys(_TERMS, "") | {
        "Train": "yes" if ui.scene and ui.scene.snapshot.train.cars else "no"
    }

    async def submit(*values: str) -> None:
        notes[:] = await ui.run_in_thread(partial(_start, ui.operator, *values), aside=True)

    await ui.fill_in("Start the night", "Start", values, _ABOUT_TERMS, submit)
    if notes:
        await ui.show_changes(unmark=False)
        if len(notes) > 2:
            await ui.read("The night has started", text_parts("\n\n".join(notes)), "night")
        else:
            ui.say((f"✓ {' '.join(notes)}", GOOD))


async def stop_run(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import stopping

    await carry_out(ui, stopping.preview_of_stop_runs, _actors(selection))


async def take_over(ui: Ui, selection: Selection) -> None:
    from famtui import handover

    await carry_out(ui, handover.take_over, _actors(selection)[0], ui.callbacks)


async def shell(ui: Ui, selection: Selection) -> None:
    from famtui import handover

    await carry_out(ui, handover.shell, _actors(selection)[0], ui.callbacks)
