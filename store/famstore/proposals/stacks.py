"""Proposals that are built on others, and which commits are whose."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from famstore import git
from famstore.checkouts.train import PROPOSED, Train, proposed_ref
from famstore.proposals.fold import MERGED, OPEN, WITHDRAWN, Event, Proposal

_MOST_COMMITS, _MOST_ENDED = 1000, 200


class Parts(NamedTuple):
    base: str
    own: tuple[str, ...]
    holds: dict[str, tuple[str, ...]]


def unmerged_ids(top: Path) -> list[str]:
    """The proposals, ended or not, that have a revision which the trunk lacks."""
    listing = ("for-each-ref", "--no-merged=HEAD", "--sort=-committerdate", f"--count={_MOST_ENDED}")
    return list(
        dict.fromkeys(
            ref.split("/")[-2] for ref in git.run(top, *listing, "--format=%(refname)", PROPOSED).split()
        )
    )


def _own_commits(other: Proposal) -> set[str]:
    revisions = (event for event in other.history if event.event in ("submitted", "revised"))
    return {commit for event in revisions for commit in (event.commit, *event.own)}


def _is_tried_again(other: Proposal, author: str, commit: str, tasks: Sequence[str]) -> bool:
    """Its author withdrew it, and now submits that very commit, or more work on its task."""
    by_itself = other.state == WITHDRAWN and other.history[-1].actor == other.author == author
    return by_itself and (other.commit == commit or bool(set(other.tasks) & set(tasks)))


def split(
    top: Path,
    fork: str,
    commit: str,
    others: Sequence[Proposal],
    train: Train,
    author: str,
    tasks: Sequence[str],
) -> Parts:
    """`fork` is where the commit leaves the trunk. The base is where its own changes begin."""
    listing = ("rev-list", "--parents", "--topo-order", f"--max-count={_MOST_COMMITS}")
    lines = git.run(top, *listing, commit, f"^{fork}", "--").splitlines()
    parents = {words[0]: words[1:] for words in map(str.split, lines)}
    taken_over = {each for other in others if other.state in (OPEN, MERGED) for each in _own_commits(other)}
    theirs = {
        other.id: tuple(each for each in parents if each in mine)
        for other in others
        if (mine := _own_commits(other) - (taken_over if other.state == WITHDRAWN else set()))
        & parents.keys()
        and not _is_tried_again(other, author, commit, tasks)
    }
    merges = (each for each in train.past if len(parents.get(each, ())) > 1)
    taken = set(merges).union(*theirs.values()) - {commit}
    own = tuple(each for each in parents if each not in taken)
    shown = set(own)  # with whatever stands on them, or the base would hide them
    for each in reversed(parents):
        shown.update([each] if shown.intersection(parents[each]) else [])
    if len(shown) == len(parents):
        return Parts(fork, own, theirs)
    edges = {parent for each in shown for parent in parents[each] if parent not in shown}
    bases = git.run(top, "merge-base", "--independent", *sorted(edges)).split()
    return Parts(min(bases, key=lambda base: len(git.changed_paths(top, base, commit))), own, theirs)


def pin(top: Path, proposal_id: str, revision: Event) -> None:
    git.run(top, "update-ref", proposed_ref(proposal_id, revision.commit), revision.commit)
