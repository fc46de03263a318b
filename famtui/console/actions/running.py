"""Running one of the store's actions: show its preview, go on at a yes, and report the result."""

from collections.abc import Callable
from functools import partial
from typing import Concatenate, ParamSpec

from msgspec.structs import replace

from famstore.errors import MessageRefused
from famstore.fam.handles import Operator
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.text import count
from famtui.console.actions.ui import Ui
from famtui.console.tones import BAD, DIM, GOOD, WARN

P = ParamSpec("P")


async def carry_out(
    ui: Ui, action: Callable[Concatenate[Operator, P], Outcome], *args: P.args, **options: P.kwargs
) -> bool:
    """False if the operator said no."""
    is_done = False
    try:
        outcome = await ui.run_in_thread(partial(action, ui.operator, *args, **options))
        while isinstance(outcome, Preview):
            if (agreed := await ui.confirm(outcome)) is None:
                return False
            picks = [agreed.picked] if agreed.options else []
            try:
                outcome = await ui.run_in_thread(partial(agreed.proceed, *picks), aside=agreed.is_slow)
            except MessageRefused as refusal:
                outcome = replace(agreed, refusal=refusal.cause.strip())
        is_done = True
    finally:
        await ui.show_changes(unmark=is_done)
    _say(ui, outcome)
    if outcome.afterwards:
        ui.carry_on_with(_follow_up(ui, outcome, partial(outcome.afterwards, ui.callbacks)))
    return True


async def _follow_up(ui: Ui, first: Report, step: Callable[[], Report]) -> None:
    later, is_still_last = await ui.run_unwaited(step)
    await ui.show_changes(unmark=False)
    _say(ui, first.followed_by(later) if is_still_last else later)


def _say(ui: Ui, report: Report) -> None:
    refused = report.refused
    left = f" {count(len(refused), 'item')} left alone: {refused[0]}" if refused else ""
    way_back = f"  {ui.keymap.key('undo')} undoes it." if report.undoable else ""
    sign, tone = ("✗", BAD) if report.data.get("failed") else ("✓", GOOD)
    ui.say((f"{sign} {report.summary}", tone), (left, WARN), (way_back, DIM))
