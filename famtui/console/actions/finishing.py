"""Closing sessions and merging proposals, and running their checks."""

from functools import partial

from famstore.checks.claims import Claim
from famstore.oversight.actions import checking, closing, merging
from famstore.oversight.findings.items import id_of
from famstore.proposals.fold import Proposal
from famstore.sessions.session import Session
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Selection


def _slugs(selection: Selection) -> list[str]:
    return list(dict.fromkeys(target.slug for target in selection.targets if isinstance(target, Session)))


async def compact(ui: Ui, selection: Selection) -> None:
    await carry_out(ui, partial(closing.compact, ui.operator, _slugs(selection)))


async def promote(ui: Ui, selection: Selection) -> None:
    await carry_out(ui, partial(closing.promote, ui.operator, _slugs(selection)))


async def archive(ui: Ui, selection: Selection) -> None:
    still_open = [t.slug for t in selection.targets if isinstance(t, Session) and not t.archived]
    if still_open:
        await carry_out(ui, partial(closing.archive, ui.operator, still_open))
    else:
        await carry_out(ui, partial(closing.reopen, ui.operator, _slugs(selection)))


async def close(ui: Ui, selection: Selection) -> None:
    proposals = [target for target in selection.targets if isinstance(target, Proposal)]
    for proposal in proposals:
        await carry_out(ui, partial(merging.merge, ui.operator, proposal.id))
    if len(proposals) < len(selection.targets):
        await carry_out(ui, partial(closing.close, ui.operator, _slugs(selection)))


async def evaluate(ui: Ui, selection: Selection) -> None:
    for target in selection.targets:
        run = checking.spot_check if isinstance(target, Claim) else checking.evaluate
        await carry_out(ui, partial(run, ui.operator, id_of(target), lambda pid: ui.is_running), aside=True)
