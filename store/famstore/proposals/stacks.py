"""Where a commit's own diff begins, and which proposals it is stacked on.

Its base is its newest ancestor on the trunk, on a past train or in another proposal.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from famstore import git
from famstore.checkouts import lineage, trials
from famstore.checkouts.train import PROPOSED, proposed_ref
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.proposals import logs
from famstore.proposals.commit_message import REVIEWED
from famstore.proposals.fold import MERGED, OPEN, WITHDRAWN, Event, Proposal

_MOST_COMMITS = 1000


class Parts(NamedTuple):
    base: str
    own: tuple[str, ...]
    holds: dict[str, tuple[str, ...]]
    twin: Proposal | None = None
    """Another proposal of that very commit."""


class Work(NamedTuple):
    """Whose a commit is, and what for."""

    checkout: Checkout
    author: str
    tasks: Sequence[str] = ()
    trunk: str = ""
    revises: Proposal | None = None
    start: str = ""
    """What it started from, if the checkout has moved on since."""


def _among(fam: Fam, top: Path, commits: Collection[str]) -> list[Proposal]:
    """The open proposals, and those that have ended with a revision among these commits."""
    reader, refs = logs.Reader(fam), git.refs(top, PROPOSED)
    ids = {ref.split("/")[-2] for ref in refs if ref.rpartition("/")[2] in commits}
    return list({one.id: one for one in (*reader.open(), *map(reader.get, ids)) if one}.values())


def _is_tried_again(other: Proposal, work: Work, commit: str) -> bool:
    """It will never land, and this is more work on its task; or it was withdrawn, and its author goes on."""
    if other.state in (OPEN, MERGED) or (other.tasks and work.tasks):
        return other.state not in (OPEN, MERGED) and not set(other.tasks).isdisjoint(work.tasks)
    is_meant = other.history[-1].actor == other.author or (other.commit == commit and not work.tasks)
    return other.state == WITHDRAWN and other.author == work.author and is_meant


def _joined(top: Path, edges: Sequence[str], commit: str) -> str:
    """For work that has merged several starting points: a commit with all of them, or else the nearest."""
    base = edges[0]
    for edge in edges[1:]:
        merged = trials.merge(top, base, edge)
        if merged and not merged.conflicts:
            base = git.scaffold(top, merged.tree, base, edge)
        else:
            nearest = min(base, edge, key=lambda each: len(git.changed_paths(top, each, commit)))
            base = git.scaffold(top, nearest, base, edge)
    return base


def _own_cars(top: Path, fork: str, base: str, own: Collection[str]) -> Iterator[str]:
    """The commits of a past train, beneath the base, that brought an earlier revision of this very work."""
    named, listing = {commit[:40] for commit in own}, f"--format=%H %(trailers:key={REVIEWED},valueonly)"
    for commit, *reviewed in map(str.split, git.fields(top, "log", "-z", listing, base, f"^{fork}", "--")):
        yield from [commit] if named.intersection(reviewed) else []


def split(fam: Fam, top: Path, fork: str, commit: str, work: Work) -> Parts:
    """`fork` is where the commit leaves the trunk. `top` is a checkout whose repo has the commit."""
    parents = lineage.history(top, commit, fork)
    starts = lineage.starting_points(fam, work.checkout, work.trunk) | {work.start}
    if not (new := lineage.above(parents, starts)):
        return Parts(commit, (), {})
    found = [one for one in _among(fam, top, set(new)) if not (work.revises and one.id == work.revises.id)]
    again = [
        *filter(partial(_is_tried_again, work=work, commit=commit), found),
        *filter(None, [work.revises]),
    ]
    others = [one for one in found if one not in again]
    holds = {
        one.id: held
        for one in others
        if one.state == OPEN and (held := tuple(filter(one.commits.__contains__, new)))
    }
    twin = next((one for one in others if any(each.commit == commit for each in one.revisions)), None)
    own = lineage.above(parents, starts.union(*(one.commits for one in others)) - {commit})
    if len(own) == len(parents):
        return Parts(fork, tuple(own[:_MOST_COMMITS]), holds, twin)
    edges = {parent for each in own for parent in parents[each]}.difference(own)
    base = _joined(top, git.run(top, "merge-base", "--independent", *sorted(edges)).split(), commit)
    for car in _own_cars(top, fork, base, [each for one in again for each in one.commits]) if again else ():
        less = trials.apply(top, car, f"{car}^", base)
        base = git.scaffold(top, less.tree if less and not less.conflicts else f"{car}^", base)
    return Parts(base, tuple(own[:_MOST_COMMITS]), holds, twin)


def pin(top: Path, proposal_id: str, revision: Event) -> None:
    git.run(top, "update-ref", proposed_ref(proposal_id, revision.commit), revision.commit)
