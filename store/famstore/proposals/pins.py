"""The git refs that keep a proposal's commits, and when they are no longer needed.

They may be all that holds its commits, and they are how those commits are known in a later proposal. So one that
has ended keeps them until `prune`, unless the trunk has those very commits.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.checkouts.train import PINS, proposed_ref
from famstore.checks import commits
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.proposals.fold import Proposal


def listed(top: Path, *filters: str) -> dict[str, str]:
    """Each ref's commit."""
    return git.refs(top, *filters, PINS)


def of(proposal: Proposal) -> set[str]:
    pinned = (commit for event in proposal.revisions for commit in (event.commit, event.base))
    return {
        *map(commits.pin_of, pinned),
        *(proposed_ref(proposal.id, each.commit) for each in proposal.revisions),
    }


def delete(top: Path, refs: Iterable[str]) -> None:
    if commands := "".join(f"delete {ref}\n" for ref in refs):
        git.run(top, "update-ref", "--stdin", feed=commands)


def let_go(fam: Fam, merged: Proposal) -> None:
    """Of the commits that the trunk now has."""
    with suppress(Refused):  # `prune` gets what is left
        top = commits.home(fam)
        if git.branch(top):
            delete(top, of(merged) & listed(top, "--merged=HEAD").keys())
