"""Writing as the operator: a reply, a message, an entry, a task, a discussion; and forwarding."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from famstore.errors import Refused
from famstore.oversight import composing, triage
from famstore.oversight.composing import Draft
from famstore.oversight.finding import Finding
from famstore.oversight.outcomes import Outcome
from famstore.sessions.session import Session
from famtui.console.content import Selection
from famtui.console.flows.acting import carry_out
from famtui.console.views import contracts, sessions

if TYPE_CHECKING:
    from famtui.console.desk import Desk


async def fill_in(
    desk: "Desk",
    title: str,
    verb: str,
    values: dict[str, str],
    submit: Callable[..., Outcome],
    note: str = "",
) -> None:
    """`submit` takes the values in order. What was typed survives a refusal, and Esc too."""
    from famtui.console.dialogs.form import Form

    names = await desk.console.work(partial(composing.addresses, desk.operator.fam))
    context, error = (title, note, *values.values()), ""
    values = desk.drafts.setdefault(context, values)
    while await desk.console.ask(Form(title, verb, values, names, note, error)):
        try:
            await carry_out(desk, partial(submit, *values.values()))
        except Refused as refusal:
            error = str(refusal)
        else:
            del desk.drafts[context]
            return


async def message(desk: "Desk", selection: Selection) -> None:
    operator, target = desk.operator, next(iter(selection.targets), None)
    if desk.listing.view is sessions.VIEW and isinstance(target, Session):
        submit = partial(composing.add_entry, operator, target.slug)
        return await fill_in(desk, f"Write in {target.slug}", "Append", {"Text": ""}, submit)
    findings = [item for item in selection.items if isinstance(item, Finding)]
    draft = composing.draft_for(findings, selection.targets)
    if desk.listing.place.startswith("@") and desk.listing.view.name == "Mail":
        draft = Draft(to=desk.listing.place)
    title = f"Reply to {draft.to}" if draft.answers else "Message"
    note = "\n".join(f"“{one.summary}”" for one in draft.answers[:3])
    submit = partial(composing.send, operator, draft)
    return await fill_in(desk, title, "Send", {"To": draft.to, "Text": draft.text}, submit, note)


async def new(desk: "Desk", selection: Selection) -> None:
    if desk.listing.view is sessions.VIEW:
        submit = partial(composing.start_discussion, desk.operator)
        await fill_in(desk, "New discussion", "Start", {"Topic": "", "With": "@all", "Text": ""}, submit)
    elif desk.listing.view is contracts.VIEW:
        submit = partial(composing.open_contract, desk.operator)
        await fill_in(desk, "New contract", "Open", {"To": "", "Due": "4h", "Text": ""}, submit)
    else:
        submit = partial(composing.post_task, desk.operator)
        note = "Say what is to be done. Leave For empty if anyone may take it."
        await fill_in(desk, "New task", "Post", {"For": "", "Text": ""}, submit, note)


async def forward(desk: "Desk", selection: Selection) -> None:
    fam, targets = desk.operator.fam, selection.targets
    to, note = await desk.console.work(partial(composing.forwarding, fam, targets))
    await fill_in(
        desk, "Forward", "Forward", {"To": to}, partial(triage.forward, desk.operator, targets), note
    )
