"""Sends a change back to its author for a fault that no reviewer raised."""

from contextlib import suppress
from typing import Any

from famstore.checkouts.train import BRANCH
from famstore.errors import Refused
from famstore.fam.handles import Operator, Writer
from famstore.pipeline import landed
from famstore.pipeline.blockers import Reason
from famstore.pipeline.changes import Change
from famstore.pipeline.reader import Pipeline
from famstore.proposals import logs
from famstore.proposals.fold import Proposal


def send_back(
    writer: Writer, seen: Proposal, why: str, *, merge: str = "", quietly: bool = False, **about: Any
) -> None:
    """`merge` is the branch that its author should merge, if that is the way to mend it. `about` goes in the event.

    It does nothing if the proposal has been revised or sent back meanwhile.
    """
    with logs.changing(writer, seen.id) as (proposal, log):
        if (proposal.commit, proposal.returned) != (seen.commit, seen.returned):
            return
        log.append(event := logs.event(writer, "returned", commit=seen.commit, text=why, **about))
    if not quietly:
        news = f"sent it back. {why}{f' Start with `git merge {merge}`.' if merge else ''}"
        action, output = (
            "return" if event.ref == BRANCH else "reject",
            event.results[-1].ending if event.results else "",
        )
        logs.announce(writer, seen.id, action, news, sends_back=True, output=output)


def tell_author(writer: Writer, change: Change, ref: str = "") -> None:
    """Send a change back for a fault that its author has not heard of."""
    assert change.fault
    now = change.context.git_says(change.proposal.commit)
    merge = now.trunk * (change.fault.reason is Reason.CONFLICT)
    send_back(writer, change.proposal, change.fault.words, merge=merge, ref=ref or now.trunk, base=now.head)


def after_the_trunk_moved(operator: Operator) -> None:
    """Record what else it now has, and tell each author whose change now conflicts with it."""
    landed.record_arrivals(operator)
    with suppress(Refused):
        for change in Pipeline(operator.fam).open_changes():
            if change.is_untold and change.blocked_by(Reason.CONFLICT):
                tell_author(operator, change)
