"""How a change stands to its trunk: already in it, in conflict with it, or free to apply.

Asking changes nothing in the repo: the trials are written to a temporary folder.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from famstore import git
from famstore.checkouts import train, trials, trunk
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.proposals.fold import Proposal
from famstore.text import one_line

_MOST_SEARCHED = 30


class Mergeability(Struct, frozen=True):
    trunk: str = ""
    head: str = ""
    conflicts: tuple[str, ...] = ()
    landed: str = ""
    """A commit of the trunk, or of its upstream, that has all the changes."""
    problem: str = ""
    starts_on_trunk: bool = True
    """Otherwise it may conflict only because the trunk lacks what it starts from."""


class _Trial(NamedTuple):
    adds_nothing: bool
    applied: trials.Applied


def _try(checkout: Checkout, base: str, commit: str, onto: str) -> _Trial:
    with trials.leaving_no_trace(checkout) as env:
        applied = trials.apply(checkout.top, base, commit, onto, env) or trials.Applied("")
    return _Trial(not applied.conflicts and applied.tree == git.tree_of(checkout.top, onto), applied)


@lru_cache(maxsize=1024)
def _against(checkout: Checkout, head: str, base: str, commit: str) -> Mergeability:
    top = checkout.top
    if base == head:
        return Mergeability()
    if (fork := git.ask(top, "merge-base", head, commit)) is None:
        raise Refused("They share no history.")
    if fork == commit:
        return Mergeability(landed=head)
    now, landed = _try(checkout, base, commit, head), ""
    if now.adds_nothing:
        landed = head
    elif now.applied.conflicts and fork != head:
        # It may have been squashed or rebased into the trunk, which then changed those lines again.
        paths = git.changed_paths(top, base, commit)
        touching = git.literal(*paths) if len(paths) < 500 else ["--"]
        since = git.run(top, "rev-list", "--reverse", f"{fork}..{head}", *touching).split()
        for each in (each for each in since[:_MOST_SEARCHED] if each != head):
            if not (then := _try(checkout, base, commit, each)).applied.conflicts:
                landed = (landed or each) if then.adds_nothing else ""  # a revert takes it out again
    # One that only takes out what never landed adds nothing either.
    if landed and (base != fork or not git.changed_paths(top, base, commit)):
        landed = "" if _try(checkout, base, commit, fork).adds_nothing else landed
    return Mergeability(
        conflicts=() if landed else now.applied.sure_conflicts, landed=landed, starts_on_trunk=base == fork
    )


def _landed_together(
    checkout: Checkout, head: str, state: train.Train, aboard: Sequence[Proposal]
) -> dict[str, str]:
    """By commit, the changes of a train whose first so many have reached the trunk as one."""
    if not state.cars or head == state.base:
        return {}
    touched = set(git.changed_paths(checkout.top, state.base, head))
    paths = {one.id: one.revision.paths for one in aboard}
    for number, car in reversed(list(enumerate(state.cars, 1))):
        is_likely = number == len(state.cars) or touched.intersection(paths.get(car.proposal, touched))
        if is_likely and (landed := _against(checkout, head, state.base, car.merged).landed):
            return {each.commit: landed for each in state.cars[:number]}
    return {}


def _is_only_tried_out(top: Path, branch: str | None, head: str, commit: str) -> bool:
    """The operator has checked the commit out, detached or on a branch made for that."""
    if branch is None or head != commit:
        return branch is None
    return any(how.startswith("branch: ") for _, how in git.reflog(top, branch, 1))


def _is_meant_for(top: Path, branch: str | None, proposal: Proposal) -> bool:
    """Work that is on any other branch is being tried out, or is on its way to a forge."""
    meant = proposal.revision.trunk
    if meant in ("", branch) or not git.branch_head(top, meant):
        return True
    defaults = git.run(top, "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD")
    return branch in defaults.split()


def of(fam: Fam, proposals: Sequence[Proposal]) -> dict[str, Mergeability]:
    """By commit. A fam whose repo is not on this machine has none."""
    try:
        checkout = registry.operator_checkout(fam) if proposals else None
    except Refused:
        checkout = None
    if checkout is None:
        return {}
    top, has_a_worktree, state = checkout.top, registry.agent_worktrees(fam), train.read(fam)

    @cache
    def tips(planned: str) -> tuple[str | None, str, str | None]:
        """The trunk's name and commit, and its upstream's commit."""
        branch, head = trunk.of(top, planned)
        tracked = branch and git.run(top, "for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}")
        return (
            branch or None,
            head,
            git.commit_at(top, tracked) if tracked and "/agent/" not in tracked else None,
        )

    together = cache(lambda head: _landed_together(checkout, head, state, proposals))

    def against(proposal: Proposal, head: str) -> Mergeability:
        if state.carries(proposal.id, proposal.commit):
            if landed := together(head).get(proposal.commit):
                return Mergeability(landed=landed)
            if head == state.base:
                return Mergeability()
        return _against(checkout, head, proposal.revision.base, proposal.commit)

    def prospect(proposal: Proposal) -> Mergeability:
        commit = proposal.commit
        try:
            branch, head, upstream = tips(proposal.planned_for)
            found = against(proposal, head)
            # An agent that shares the checkout has its own work on that branch from the start.
            is_shared = (
                found.landed and proposal.author not in has_a_worktree and git.is_ancestor(top, commit, head)
            )
            landed = "" if is_shared or _is_only_tried_out(top, branch, head, commit) else found.landed
            if upstream not in (None, head) and not (landed or is_shared):
                landed = against(proposal, upstream).landed
            landed = landed if landed and _is_meant_for(top, branch, proposal) else ""
        except Refused as refusal:
            return Mergeability(problem=one_line(refusal.cause))
        conflicts = () if landed else found.conflicts
        return Mergeability(branch or "HEAD", head, conflicts, landed, starts_on_trunk=found.starts_on_trunk)

    return {proposal.commit: prospect(proposal) for proposal in proposals}
