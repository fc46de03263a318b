"""Sends a change back to its author for a fault that no reviewer raised."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from famstore.checkouts.sideclone import HookRefusal
from famstore.checkouts.train import BRANCH
from famstore.errors import Refused
from famstore.fam.handles import Operator, Writer
from famstore.pipeline import landed
from famstore.pipeline.blockers import Reason
from famstore.pipeline.changes import Change
from famstore.pipeline.reader import Pipeline
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.text import one_line


def send_back(
    writer: Writer, seen: Proposal, why: str, *, output: str = "", quietly: bool = False, **about: Any
) -> None:
    """`about` goes in the event. It does nothing if the proposal has been revised or sent back meanwhile."""
    event = logs.event(writer, "returned", commit=seen.commit, text=why, **about)
    action, news = "return" if event.ref == BRANCH else "reject", f"sent it back. {why}"
    with logs.changing(writer, seen.id) as (proposal, log):
        if (proposal.commit, proposal.returned) != (seen.commit, seen.returned):
            return
        if not quietly:  # first, since once it is logged nothing would tell its author after a kill
            after = replace(proposal, history=(*proposal.history, event))
            logs.ask_author(writer, after, f"{logs.speaker(writer, action)} {news}", output)
        log.append(event)
    if not quietly:
        logs.announce(writer, seen.id, action, news)


def refused_by(refusal: HookRefusal) -> str:
    """In words for its author."""
    way = ' To give it another message, add `--title "…"` when you revise it.' * (
        refusal.hook == "commit-msg"
    )
    return f"The {refusal.hook} hook refused it: {one_line(refusal.said, 300).rstrip('.')}.{way}"


def _tell_of_hold(writer: Writer, seen: Proposal, why: str) -> None:
    with logs.changing(writer, seen.id) as (proposal, log):
        if proposal.commit != seen.commit or proposal.was_told_of_a_hold:
            return
        logs.ask_author(writer, proposal, why)
        log.append(logs.event(writer, "held", commit=seen.commit))
    logs.announce(writer, seen.id, "hold", f"sent it back. {why}")


def tell_author(writer: Writer, change: Change) -> None:
    """Send a change back for a fault that its author has not heard of."""
    assert change.fault
    if change.fault.reason is Reason.HELD:
        _tell_of_hold(writer, change.proposal, change.fault.words)
    else:
        now = change.context.git_says(change.proposal.commit)
        send_back(writer, change.proposal, change.fault.words, ref=now.trunk, base=now.head)


def after_the_trunk_moved(operator: Operator) -> None:
    """Record what else it now has, and tell each author whose change now conflicts with it."""
    landed.record_arrivals(operator)
    with suppress(Refused):
        for change in Pipeline(operator.fam).open_changes():
            if change.is_untold and change.blocked_by(Reason.CONFLICT):
                tell_author(operator, change)
