"""The git refs that keep a proposal's commits, and when they are no longer needed.

One that was withdrawn or dropped keeps them. They may be all that holds its commits, and they are how the gate
knows those commits in a later proposal.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.checkouts.train import proposed_ref
from famstore.checks import commits
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.proposals.fold import Proposal


def listed(top: Path, *filters: str) -> dict[str, str]:
    """Each ref's commit."""
    lines = git.run(
        top, "for-each-ref", "--format=%(refname) %(objectname)", *filters, commits.PINS
    ).splitlines()
    return dict(line.partition(" ")[::2] for line in lines)


def of(proposal: Proposal) -> set[str]:
    revisions = {event.commit for event in proposal.history if event.event in ("submitted", "revised")}
    return {
        ref for commit in revisions for ref in (commits.pin_of(commit), proposed_ref(proposal.id, commit))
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
