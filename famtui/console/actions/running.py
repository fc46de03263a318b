"""Running one of the store's actions: show its preview, go on at a yes, and report the result."""

from collections.abc import Callable
from functools import partial
from typing import Concatenate, ParamSpec

from famstore.fam.handles import Operator
from famstore.oversight.actions.outcomes import Outcome, Preview
from famstore.text import count
from famtui.console.actions.ui import Ui
from famtui.console.tones import BAD, DIM, GOOD, WARN

P = ParamSpec("P")


async def carry_out(
    ui: Ui, action: Callable[Concatenate[Operator, P], Outcome], *args: P.args, **options: P.kwargs
) -> None:
    is_done = False
    try:
        outcome = await ui.run_in_thread(partial(action, ui.operator, *args, **options))
        while isinstance(outcome, Preview):
            if (picked := await ui.confirm(outcome)) is None:
                return
            picks = [picked] if outcome.options else []
            outcome = await ui.run_in_thread(partial(outcome.proceed, *picks), aside=outcome.is_slow)
        is_done = True
    finally:
        await ui.show_changes(unmark=is_done)
    refused = outcome.refused
    left = f" {count(len(refused), 'item')} left alone: {refused[0]}" if refused else ""
    way_back = f"  {ui.keymap.key('undo')} undoes it." if outcome.undoable else ""
    sign, tone = ("✗", BAD) if outcome.data.get("failed") else ("✓", GOOD)
    ui.say((f"{sign} {outcome.summary}", tone), (left, WARN), (way_back, DIM))
