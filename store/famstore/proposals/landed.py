"""Recording that a proposal reached the trunk without famtui's merge."""

from contextlib import suppress

from famstore import git
from famstore.errors import Refused
from famstore.fam import journal, registry
from famstore.fam.handles import Operator
from famstore.proposals import logs, mergeability
from famstore.proposals.fold import OPEN, Proposal

CHANGED = "The proposal or the branch changed since the preview."


def record(operator: Operator, seen: Proposal, merge_commit: str) -> None:
    with logs.changing(operator, seen.id) as (proposal, log):
        if proposal.commit != seen.commit:
            raise Refused(CHANGED, remedy="Look at it again.")
        log.append(logs.event(operator, "merged", commit=seen.commit, merge_commit=merge_commit))


def record_all(operator: Operator) -> None:
    """End the proposals that a forge has squashed or rebased into the trunk, so git is asked of them no more."""
    fam = operator.fam
    with suppress(Refused):
        found = [one for one in logs.every(fam, ended=False) if one.state == OPEN and one.revision.trunk]
        standing = mergeability.of(fam, found)
        for proposal in (one for one in found if one.commit in standing and standing[one.commit].landed):
            landed = standing[proposal.commit].landed
            if not git.is_ancestor(registry.operator_checkout(fam).top, proposal.commit, landed):
                record(operator, proposal, landed)
                logs.mark_ended(fam, proposal.id)
                journal.record(operator, "merge", "proposal", proposal.id, proposal.author, proposal.summary)
