"""Closing sessions and merging proposals, and running their checks."""

from famstore.checkouts.train import Train
from famstore.checks.claims import Claim
from famstore.oversight.findings.items import id_of
from famstore.proposals.fold import Proposal
from famstore.sessions.session import Session
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Selection


async def compact(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import closing

    await carry_out(ui, closing.compact, selection.ids)


async def promote(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import closing

    await carry_out(ui, closing.promote, selection.ids, callbacks=ui.callbacks)


async def archive(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import archiving

    still_open = [t.slug for t in selection.targets if isinstance(t, Session) and not t.archived]
    await carry_out(ui, archiving.archive if still_open else archiving.reopen, still_open or selection.ids)


async def close(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import closing, merging

    state = ui.scene.snapshot.train if ui.scene else Train()
    if any(
        isinstance(t, Train) or (isinstance(t, Proposal) and state.carries(t.id, t.commit))
        for t in selection.targets
    ):
        from famstore.oversight.actions import landing

        await carry_out(ui, landing.land, ui.callbacks)
        return
    proposals = [target.id for target in selection.targets if isinstance(target, Proposal)]
    for proposal in proposals:
        await carry_out(ui, merging.merge, proposal, callbacks=ui.callbacks)
    if slugs := [slug for slug in selection.ids if slug not in proposals]:
        await carry_out(ui, closing.close, slugs, callbacks=ui.callbacks)


async def evaluate(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import checking

    for target in selection.targets:
        run = checking.spot_check if isinstance(target, Claim) else checking.evaluate
        await carry_out(ui, run, id_of(target), ui.callbacks.carry_on)


async def push(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import pushing

    await carry_out(ui, pushing.push, ui.callbacks)
