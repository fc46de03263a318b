"""The operator's verdicts on a change, from a list or from its review: comment, approve, send back, propose."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from famstore.checkouts.set_aside import Aside
from famstore.errors import Refused
from famstore.oversight.actions import composing
from famstore.oversight.findings.items import (
    ALLOW,
    CLOSE,
    DISMISS,
    EVALUATE,
    PROPOSE,
    SEND_BACK,
    SHELL,
    type_of,
)
from famstore.oversight.snapshot.state import Unproposed
from famstore.pipeline.blockers import HOLDS
from famstore.proposals.fold import Proposal
from famstore.text import one_line
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import Column, Row, Selection, Table
from famtui.console.tones import DIM
from famtui.console.views.changes import judged

if TYPE_CHECKING:
    from famstore.oversight.actions.verdicts import Spot
    from famtui.console.views.review import Review

NAMES = {
    ALLOW: "Approve the commit that you are reading",
    SEND_BACK: "Send it back with your comments, which wakes its author",
    CLOSE: "Merge it, or land the train",
    EVALUATE: "Run its checks",
    DISMISS: "Withdraw it, or leave it out of the train",
    PROPOSE: "Propose an agent's unproposed work",
    SHELL: "Open a shell in the worktree of unproposed work",
}
"""The actions of the lists that a review has too."""


async def _one_of(ui: Ui, proposals: Sequence[Proposal], verb: str) -> Proposal | None:
    rows = [Row(one.id, one, lambda one, now: ((one.author, DIM), one.summary)) for one in proposals]
    table = Table("Which change?", (Column(12), Column()), rows)
    chosen: Proposal | None = (
        proposals[0] if len(proposals) == 1 else await ui.pick(table, "Type to narrow", verb)
    )
    return chosen


async def _send_proposal_back(ui: Ui, seen: Proposal) -> bool:
    from famstore.oversight.actions import verdicts

    if seen.operators_comments:
        return await carry_out(ui, verdicts.send_back, seen)
    note = f"Say what should change in “{seen.summary}”. It can't land until you approve it."
    submit = partial(carry_out, ui, verdicts.send_back, seen)
    return await ui.fill_in(
        f"Send back to {seen.author}", "Send back", {"Text": ""}, note, submit, draft=seen.id
    )


async def _send_work_back(ui: Ui, seen: Unproposed, opening: str = "") -> bool:
    actor, usual = seen.work.actor, type_of(seen).opening
    found = tuple(one for one in (ui.scene.findings if ui.scene else ()) if one.targets[0] == seen)

    async def submit(text: str) -> None:
        await carry_out(ui, composing.send, composing.Draft(settles=found), actor, text)

    text = opening or (usual(seen) if usual else "")
    return await ui.fill_in(f"Send back to {actor}", "Send back", {"Text": text}, "", submit)


async def _send_back(ui: Ui, change: object, aboard: Sequence[Proposal]) -> bool:
    """Of the train, the changes that have the operator's comments, or else one that they pick."""
    if isinstance(change, Unproposed):
        return await _send_work_back(ui, change)
    if isinstance(change, Proposal):
        return await _send_proposal_back(ui, change)
    chosen: list[Proposal | None] = [one for one in aboard if one.operators_comments]
    chosen = chosen or [await _one_of(ui, aboard, "Send back")]
    return any([await _send_proposal_back(ui, one) for one in chosen if one])


async def send_back(ui: Ui, selection: Selection) -> None:
    snapshot = ui.scene.snapshot if ui.scene else None
    aboard = (
        [one for one in snapshot.proposals if snapshot.train.carries(one.id, one.commit)] if snapshot else []
    )
    for target in selection.targets:
        await _send_back(ui, target, aboard)


async def approve(ui: Ui, proposals: Sequence[Proposal]) -> None:
    from famstore.oversight.actions import verdicts

    for proposal in proposals:
        await carry_out(ui, verdicts.preview_of_approval, proposal)


async def _propose(ui: Ui, seen: Unproposed, tree_read: str = "") -> bool:
    from famstore.oversight.actions import proposing

    return await carry_out(ui, proposing.propose, seen.work.actor, tree_read=tree_read)


async def propose(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import proposing

    for target in selection.targets:
        if isinstance(target, Unproposed):
            await _propose(ui, target)
        elif isinstance(target, Aside):
            await carry_out(ui, proposing.propose_aside, target)


async def _comment(ui: Ui, review: "Review", spot: "Spot") -> bool:
    """Work that was never proposed has no log to keep a comment in, so there it is a message."""
    from famstore.oversight.actions import verdicts

    if isinstance(change := review.change, Unproposed):
        return await _send_work_back(ui, change, f"About {spot}: " if spot.file else "")
    if spot.file and review.reading.since_last and spot.cited().get("removed"):
        spot = await ui.run_in_thread(partial(verdicts.in_own_diff, ui.operator.fam, change, spot))
    note = one_line(spot.line.text) if spot.line else f"“{change.summary}”"

    async def submit(text: str) -> None:
        await carry_out(ui, verdicts.comment, change, spot, text)

    await ui.fill_in(f"Comment on {spot}", "Comment", {"Text": ""}, note, submit, draft=change.id)
    return False


def offered(review: "Review") -> list[tuple[str, str]]:
    """The actions that the footer of a review names, and their labels."""
    change = review.change
    if review.has_ended or not review.is_open:
        return []
    if isinstance(change, Unproposed):
        return [(PROPOSE, "Propose"), (SEND_BACK, "Send back")]
    verdict = judged(change, review.scene).change
    closing = [(CLOSE, "Land" if verdict.is_aboard else "Merge")] if verdict.lacks_only(*HOLDS) else []
    checking = [(EVALUATE, "Run checks")] if verdict.awaits_only_checks else []
    return [
        *(closing or checking or [(ALLOW, "Approve")]),
        (SEND_BACK, "Send back"),
        *[(DISMISS, "Leave out")] * verdict.is_aboard,
    ]


async def act(ui: Ui, review: "Review", name: str, spot: "Spot") -> bool:
    """Whether that is the end of the review."""
    from famstore.oversight.actions import verdicts

    change = review.change
    if ui.read_only:
        raise Refused("The console is read-only.")
    if review.has_ended or not review.is_open:
        raise Refused("It has ended, so nothing more can be done with it.")
    if review.is_outdated:
        raise Refused(
            "It has been revised since you opened it, so nothing was done.", remedy="i shows what changed."
        )
    if name in ("comment", "general"):
        return await _comment(ui, review, spot if name == "comment" else verdicts.Spot())
    if name == SEND_BACK:
        return await _send_back(ui, change, ())
    if name == PROPOSE and isinstance(change, Unproposed):
        return await _propose(ui, change, review.reading.tree)
    if name == ALLOW and isinstance(change, Proposal):
        await carry_out(ui, verdicts.approve, change)
    else:
        item = judged(change, review.scene) if isinstance(change, Proposal) else change
        await ui.perform(
            next(each for each in ui.offered() if each.name == name), Selection([item], [change])
        )
    return False
