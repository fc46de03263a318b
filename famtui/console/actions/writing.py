"""Writing as the operator: a reply, a message, an entry, a task, a discussion; and forwarding."""

from collections.abc import Callable
from functools import partial

from famstore.oversight.actions import composing, forwarding
from famstore.oversight.actions.composing import Draft
from famstore.oversight.actions.outcomes import Outcome
from famstore.oversight.findings.finding import Finding
from famstore.sessions.session import Session
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Selection
from famtui.console.views import contracts, sessions


async def fill_in(
    ui: Ui, title: str, verb: str, values: dict[str, str], submit: Callable[..., Outcome], note: str = ""
) -> None:
    """`submit` takes the values in order."""
    await ui.fill_in(title, verb, values, note, lambda *typed: carry_out(ui, partial(submit, *typed)))


async def message(ui: Ui, selection: Selection) -> None:
    operator, target = ui.operator, next(iter(selection.targets), None)
    if ui.listing.view is sessions.VIEW and isinstance(target, Session):
        submit = partial(composing.add_entry, operator, target.slug)
        return await fill_in(ui, f"Write in {target.slug}", "Append", {"Text": ""}, submit)
    findings = [item for item in selection.items if isinstance(item, Finding)]
    draft = composing.draft_for(findings, selection.targets)
    if ui.listing.place.startswith("@") and ui.listing.view.name == "Mail":
        draft = Draft(to=ui.listing.place)
    title = f"Reply to {draft.to}" if draft.answers else "Message"
    note = "\n".join(f"“{one.summary}”" for one in draft.answers[:3])
    submit = partial(composing.send, operator, draft)
    return await fill_in(ui, title, "Send", {"To": draft.to, "Text": draft.text}, submit, note)


async def new(ui: Ui, selection: Selection) -> None:
    if ui.listing.view is sessions.VIEW:
        submit = partial(composing.start_discussion, ui.operator)
        await fill_in(ui, "New discussion", "Start", {"Topic": "", "With": "@all", "Text": ""}, submit)
    elif ui.listing.view is contracts.VIEW:
        submit = partial(composing.open_contract, ui.operator)
        await fill_in(ui, "New contract", "Open", {"To": "", "Due": "4h", "Text": ""}, submit)
    else:
        submit = partial(composing.post_task, ui.operator)
        note = "Say what is to be done. Leave For empty if anyone may take it."
        await fill_in(ui, "New task", "Post", {"For": "", "Text": ""}, submit, note)


async def forward(ui: Ui, selection: Selection) -> None:
    fam, targets = ui.operator.fam, selection.targets
    to, note = await ui.run_in_thread(partial(composing.forward_draft, fam, targets))
    await fill_in(
        ui, "Forward", "Forward", {"To": to}, partial(forwarding.forward, ui.operator, targets), note
    )
