"""Writing as the operator: a reply, a message, an entry, a task, a discussion; and forwarding."""

from collections.abc import Callable
from functools import partial

from famstore.oversight.actions import composing, forwarding
from famstore.oversight.actions.outcomes import Outcome
from famstore.oversight.findings.finding import Finding
from famstore.tasks.task import Task
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Selection
from famtui.console.views import contracts, sessions

_TASK = ("For", "After", "Priority", "Text")
_OF_A_TASK = "Only the text is needed. After takes ids or plan labels. A higher priority goes first."


async def _fill_in(
    ui: Ui,
    title: str,
    verb: str,
    values: dict[str, str],
    action: Callable[..., Outcome],
    *args: object,
    note: str = "",
) -> None:
    """`action` takes the operator, `args`, and then the values in order."""
    await ui.fill_in(title, verb, values, note, partial(carry_out, ui, action, *args))


async def message(ui: Ui, selection: Selection) -> None:
    if ui.listing.view is sessions.VIEW and selection.targets:
        slug = selection.ids[0]
        return await _fill_in(ui, f"Write in {slug}", "Append", {"Text": ""}, composing.add_entry, slug)
    findings = [item for item in selection.items if isinstance(item, Finding)]
    draft = composing.draft_for(findings, selection.targets)
    if ui.listing.place.startswith("@") and ui.listing.view.name == "Mail":
        draft = composing.Draft(to=ui.listing.place)
    title, values = (
        f"Reply to {draft.to}" if draft.answers else "Message",
        {"To": draft.to, "Text": draft.text},
    )
    note = "\n".join(f"“{one.summary}”" for one in draft.answers[:3])
    return await _fill_in(ui, title, "Send", values, composing.send, draft, note=note)


async def new(ui: Ui, selection: Selection) -> None:
    if ui.listing.view is sessions.VIEW:
        values = {"Topic": "", "With": "@all", "Text": ""}
        await _fill_in(ui, "New discussion", "Start", values, composing.start_discussion)
    elif ui.listing.view is contracts.VIEW:
        await _fill_in(
            ui, "New contract", "Open", {"To": "", "Due": "4h", "Text": ""}, composing.open_contract
        )
    else:
        await _fill_in(ui, "New task", "Post", dict.fromkeys(_TASK, ""), composing.post_task, note=_OF_A_TASK)


async def edit(ui: Ui, selection: Selection) -> None:
    task = next(target for target in selection.targets if isinstance(target, Task))
    values = dict(zip(_TASK, composing.task_values(task), strict=True))
    await _fill_in(ui, f"Edit task {task.name}", "Save", values, composing.edit_task, task, note=_OF_A_TASK)


async def forward(ui: Ui, selection: Selection) -> None:
    to, note = await ui.run_in_thread(partial(composing.forward_draft, ui.operator.fam, selection.targets))
    await _fill_in(ui, "Forward", "Forward", {"To": to}, forwarding.forward, selection.targets, note=note)
