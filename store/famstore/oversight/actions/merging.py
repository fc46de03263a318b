"""Merge: bring exactly the approved commit into the operator's branch.

A conflict, a failing hook or a dirty checkout leaves the repo as it was.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from famstore.checks import commits
from famstore.disk import process
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Operator
from famstore.fam.repo import Checkout
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.proposals.gate import PASSED, Gate
from famstore.sessions import promotion
from famstore.text import count, from_home, listed, short

_MERGE = ("merge", "--no-ff", "--commit", "--no-squash", "--no-edit")


def _check_open(operator: Operator, proposal: Proposal) -> Gate:
    if not (verdict := logs.judged(operator.fam, proposal)).is_open:
        raise Refused(f"The gate of proposal {short(proposal.id)} is shut. {' '.join(verdict.reasons)}")
    return verdict


def _check_clean(checkout: Checkout, commit: str) -> str:
    branch = promotion.branch_to_commit_on(checkout)
    if dirty := process.git(checkout.top, "status", "--porcelain", "-uno").splitlines():
        raise Refused(
            f"{checkout.top} has uncommitted changes: {listed(line[3:] for line in dirty)}.",
            remedy="Commit or stash them first.",
        )
    _check_room(checkout, commit)
    return branch


def _check_room(checkout: Checkout, commit: str) -> None:
    """Git overwrites an ignored file without a word, and `--no-overwrite-ignore` only binds a fast-forward."""
    top = checkout.top
    paths = commits.changed_paths(top, process.git(top, "merge-base", "HEAD", commit), commit)
    taken = {path for path in paths if os.path.lexists(top / path)}
    taken |= {str(above) for path in paths for above in Path(path).parents if (top / above).is_file()}
    tracked = set(process.git(top, "ls-files", "-z").split("\0"))
    folders = {str(above) for path in tracked for above in Path(path).parents}
    if lost := sorted(taken - tracked - folders):
        raise Refused(
            f"The merge would overwrite what git does not track: {listed(lost)}.",
            remedy="Move it away first.",
        )


def _restore(checkout: Checkout) -> None:
    """Git writes no MERGE_HEAD until its first hook has ended, so `merge --abort` would not always do."""
    if process.try_git(checkout.top, "reset", "--quiet", "--merge").code:
        # A hook rewrote a merged file. The checkout was clean, so nothing of the operator's is lost.
        process.git(checkout.top, "reset", "--quiet", "--hard")


def _merge(checkout: Checkout, proposal: Proposal) -> str:
    credit = f"Proposed by {proposal.author}, and approved by {listed(proposal.approvers, 99)}."
    arguments = (*_MERGE, "--message", f"Merge: {proposal.summary}\n\n{credit}", proposal.commit)
    head = partial(process.git, checkout.top, "rev-parse", "HEAD")
    before = head()
    try:
        finished = process.try_git(checkout.top, *arguments, timeout=promotion.HOOK_TIMEOUT)
        if finished.code:
            said = (finished.out + finished.err).strip()[-2000:]
            raise Refused(f"Git could not merge it. The repo is as it was.\n{said}")
    except BaseException as error:
        if head() == before:
            _restore(checkout)
            raise
        if not isinstance(error, Refused):  # otherwise only a hook after the commit hung, and it is merged
            raise
    return head()


def _warnings(operator: Operator, proposal: Proposal, checkout: Checkout, branch: str) -> Iterator[str]:
    """Judged by what the merge would bring in now, which need not be what was proposed."""
    base = process.git(checkout.top, "merge-base", "HEAD", proposal.commit)
    paths = commits.changed_paths(checkout.top, base, proposal.commit)
    verdict = logs.judged(operator.fam, replace(proposal, revision=replace(proposal.revision, paths=paths)))
    yield from verdict.cautions
    if base == proposal.commit:
        yield f"{branch} already has this commit, so this only records the proposal as merged."
        return
    if unseen := [path for path in paths if path not in proposal.revision.paths]:
        yield f"It also brings changes that were not in the reviewed diff: {listed(unseen)}."
    behind = int(process.git(checkout.top, "rev-list", "--count", f"{proposal.commit}..HEAD", "--"))
    if behind and verdict.checks == PASSED:
        yield f"{branch} has {count(behind, 'commit')} that the checks did not see."


def merge(operator: Operator, reference: str) -> Preview:
    fam = operator.writable()
    seen = logs.find(fam, reference)
    verdict, checkout = _check_open(operator, seen), registry.operator_checkout(fam)
    branch = _check_clean(checkout, seen.commit)

    def proceed() -> Report:
        # Under the log's lock, so that no critique or revision lands between the gate and the merge.
        with logs.changing(operator, seen.id) as (proposal, log):
            _check_open(operator, proposal)
            if (proposal.commit, _check_clean(checkout, seen.commit)) != (seen.commit, branch):
                raise Refused(
                    "The proposal or the branch changed since the preview.", remedy="Look at it again."
                )
            merged = _merge(checkout, proposal)
            log.append(logs.event(operator, "merged", commit=proposal.commit, merge_commit=merged))
        logs.announce(operator, seen.id, "merge", f"merged it into {branch}.")
        data = {"id": seen.id, "commit": seen.commit, "merge_commit": merged}
        return Report(f"Merged “{seen.summary}” into {branch} as {short(merged)}.", data=data)

    lines = (
        f"Merges commit {seen.commit[:12]}, by {seen.author}, into {branch} in {from_home(checkout.top)}.",
        f"Approved by {listed(seen.approvers)}. Checks: {verdict.checks}.",
    )
    warnings = tuple(_warnings(operator, seen, checkout, branch))
    stat = process.git(checkout.top, "diff", "--stat=70", "--no-color", f"HEAD...{seen.commit}", "--")
    return Preview(f"Merge “{seen.summary}”?", "Merge", lines, proceed, warnings, stat)
