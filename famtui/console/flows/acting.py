"""The operator's actions. The store decides what needs a preview; this shows it and reports the result."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from famstore.errors import Refused
from famstore.oversight import closing, releasing, triage
from famstore.oversight import undo as undoing
from famstore.oversight.finding import Finding, id_of
from famstore.oversight.outcomes import Outcome, Preview
from famstore.sessions.session import Session
from famstore.text import count
from famtui.console.content import BAD, DIM, GOOD, WARN, Selection
from famtui.console.dialogs.dialog import Confirm
from famtui.console.views.home import SNOOZED

if TYPE_CHECKING:
    from famtui.console.desk import Desk


async def carry_out(desk: "Desk", step: Callable[[], Outcome], *, aside: bool = False) -> None:
    try:
        outcome = await desk.console.work(step)
        while isinstance(outcome, Preview):
            if not await desk.console.ask(dialog := Confirm(outcome)):
                return
            picks = [sorted(dialog.picked)] if outcome.options else []
            outcome = await desk.console.work(partial(outcome.proceed, *picks), aside=aside)
        desk.active.marks.clear()
    finally:
        await desk.caught_up(fresh=True)
        desk.active.displaced_at = 0  # the operator expects the row to go
    left = (
        f" {count(len(outcome.refused), 'item')} left alone: {outcome.refused[0]}" if outcome.refused else ""
    )
    way_back = f"  {desk.keymap.key('undo')} undoes it." if outcome.undoable else ""
    sign, tone = ("✗", BAD) if outcome.data.get("failed") else ("✓", GOOD)
    desk.say((f"{sign} {outcome.summary}", tone), (left, WARN), (way_back, DIM))


def _slugs(selection: Selection) -> list[str]:
    return list(dict.fromkeys(target.slug for target in selection.targets if isinstance(target, Session)))


async def release(desk: "Desk", selection: Selection) -> None:
    await carry_out(desk, partial(releasing.release, desk.operator, selection.targets))


async def compact(desk: "Desk", selection: Selection) -> None:
    await carry_out(desk, partial(closing.compact, desk.operator, _slugs(selection)))


async def promote(desk: "Desk", selection: Selection) -> None:
    await carry_out(desk, partial(closing.promote, desk.operator, _slugs(selection)))


async def close(desk: "Desk", selection: Selection) -> None:
    await carry_out(desk, partial(closing.close, desk.operator, _slugs(selection)))


async def archive(desk: "Desk", selection: Selection) -> None:
    still_open = [t.slug for t in selection.targets if isinstance(t, Session) and not t.archived]
    if still_open:
        await carry_out(desk, partial(closing.archive, desk.operator, still_open))
    else:
        await carry_out(desk, partial(closing.reopen, desk.operator, _slugs(selection)))


async def undo(desk: "Desk", selection: Selection) -> None:
    await carry_out(desk, partial(undoing.undo, desk.operator))


async def dismiss(desk: "Desk", selection: Selection) -> None:
    await carry_out(desk, partial(triage.dismiss, desk.operator, selection.targets))


async def snooze(desk: "Desk", selection: Selection) -> None:
    if not (found := [item for item in selection.items if isinstance(item, Finding)]):
        raise Refused("Snooze needs a row of Needs you.")
    await carry_out(desk, partial(triage.snooze, desk.operator, found, wake=desk.listing.place == SNOOZED))


async def catch_up(desk: "Desk", selection: Selection) -> None:
    if not (desk.frame and (shown := desk.frame.scene.brief)):
        raise Refused("The brief is still being read.")
    await carry_out(desk, partial(triage.catch_up, desk.operator, shown.until))


async def unbind(desk: "Desk", selection: Selection) -> None:
    await carry_out(
        desk, partial(triage.forget_conversations, desk.operator, [*map(id_of, selection.targets)])
    )
