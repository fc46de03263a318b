"""Clearing rows: release, dismiss, snooze, catch up and undo."""

from famstore.drift.alerts import Alert
from famstore.errors import Refused
from famstore.oversight.actions import snoozing
from famstore.oversight.findings.finding import Finding
from famstore.oversight.snapshot.state import Mailbox
from famstore.permissions.requests import Request
from famstore.tasks.task import DONE, Task
from famstore.team.changes import Work
from famtui.console.actions.agents import ack_alerts
from famtui.console.actions.running import carry_out
from famtui.console.actions.steering import deny
from famtui.console.actions.ui import Ui
from famtui.console.content import Selection
from famtui.console.views.changes import Judged
from famtui.console.views.home import SNOOZED


async def release(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import releasing, retrying

    if any(isinstance(target, Work) for target in selection.targets):
        from famtui.setup import repair

        await carry_out(ui, repair.preview)
    elif all(isinstance(target, Task) and target.status == DONE for target in selection.targets):
        for task_id in selection.ids:
            await carry_out(ui, retrying.retry, task_id)
    else:
        await carry_out(ui, releasing.release, selection.targets)


async def dismiss(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import dismissing

    chosen = [target for target in selection.targets if isinstance(target, Alert)]
    theirs = [alert for target in selection.targets if isinstance(target, Mailbox) for alert in target.alerts]
    if all(isinstance(target, Request) for target in selection.targets):
        await deny(ui, [target for target in selection.targets if isinstance(target, Request)])
    elif aboard := [
        item.target for item in selection.items if isinstance(item, Judged) and item.change.is_aboard
    ]:
        from famstore.oversight.actions import dropping

        for proposal in aboard:
            await carry_out(ui, dropping.drop, proposal.id)
    elif chosen or theirs:
        await ack_alerts(ui, chosen, theirs)
    else:
        await carry_out(ui, dismissing.dismiss, selection.targets)


async def snooze(ui: Ui, selection: Selection) -> None:
    found = [item for item in selection.items if isinstance(item, Finding)]
    if ui.scene and ui.listing.view.panes and any(isinstance(item, Judged) for item in selection.items):
        found += filter(None, [ui.scene.look.story.landing])
    if not found:
        raise Refused("Snooze needs a row of Needs you.")
    await carry_out(ui, snoozing.snooze, found, wake=ui.listing.place == SNOOZED)


async def catch_up(ui: Ui, selection: Selection) -> None:
    if not (ui.scene and (shown := ui.scene.brief)):
        raise Refused("The brief is still being read.")
    await carry_out(ui, snoozing.catch_up, shown.until)


async def undo(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import undo as undoing

    await carry_out(ui, undoing.undo_latest)
