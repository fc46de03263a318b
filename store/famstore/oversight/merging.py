"""The operator's gestures on evidence: running checks, and merging exactly the approved commit.

Commands are shown before they run. A conflict, a failing hook or a dirty checkout leaves the repo as it was.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from famstore.checks import claims, cleanroom, commits
from famstore.checks.cleanroom import CarryOn
from famstore.disk import codec, files, process
from famstore.errors import Refused
from famstore.fam import journal, registry
from famstore.fam.handles import Fam, Operator
from famstore.fam.repo import Checkout
from famstore.oversight.finding import from_home
from famstore.oversight.outcomes import Preview, Report
from famstore.oversight.snapshot import Damage
from famstore.proposals import evaluating, logs
from famstore.proposals.fold import OPEN, Proposal
from famstore.proposals.gate import FAILING, PASSED, Gate
from famstore.sessions import promotion
from famstore.text import count, listed, one_line, short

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


def with_unreadable_line(fam: Fam, damage: Damage) -> Proposal | None:
    """The open proposal whose gate this damage shuts."""
    path = fam.root / damage.path
    found = (
        logs.read(logs.ledger(fam, path.stem)) if damage.line and path.parent == logs.folder(fam) else None
    )
    return found if found and found.state == OPEN and damage.line in found.unreadable else None


def unreadable_line(fam: Fam, damage: Damage) -> str:
    lines = (files.read(fam.root / damage.path) or b"").split(b"\n")
    return one_line(codec.decode_text(b"".join(lines[damage.line - 1 : damage.line]), "replace"), 2000)


def set_line_aside(operator: Operator, damage: Damage) -> str:
    """The line stays in the log, and an event after it says that the gate is to pass over it."""
    path = operator.fam.root / damage.path
    with logs.changing(operator, path.stem) as (proposal, log):
        if proposal.unreadable.get(damage.line) != damage.cause:
            raise Refused(f"{damage.path} has changed since it was shown, so it was left alone.")
        log.append(logs.event(operator, "set aside", line=damage.line))
    journal.record(operator, "dismiss", "file", "", proposal.author, damage.path)
    return f"Set aside line {damage.line} of the log of “{proposal.summary}”."


def evaluate(operator: Operator, reference: str, carry_on: CarryOn = cleanroom.always) -> Preview:
    """Checks that have already run on this commit are run again."""
    seen = logs.find_open(operator.writable(), reference)
    if not (commands := evaluating.commands_of(operator.fam, seen)):
        raise Refused("No check commands are set.", remedy="Add them under [profiles] with `famtui config`.")

    def proceed() -> Report:
        again, shown = seen.evaluation(commands) is not None, (seen.commit, commands)
        proposal, _ = evaluating.evaluate(operator, seen.id, again=again, shown=shown, carry_on=carry_on)
        checks = logs.judged(operator.fam, proposal).checks
        return Report(f"Ran the checks of “{seen.summary}”: {checks}.", data={"failed": checks == FAILING})

    lines = (
        f"In a clean worktree of {seen.author}'s commit {short(seen.commit)}, as you:",
        *(f"  $ {c}" for c in commands),
    )
    return Preview("Run the checks?", "Run", lines, proceed)


def spot_check(operator: Operator, reference: str, carry_on: CarryOn = cleanroom.always) -> Preview:
    seen = claims.find(operator.writable(), reference)

    def proceed() -> Report:
        claim = claims.run(operator, seen.id, carry_on)
        return Report(
            f"The claim {claim.state}. {claim.verdict}", data={"failed": claim.state == claims.FAILED}
        )

    lines = [f"In a clean worktree of commit {short(seen.commit)}, as you:", f"  $ {seen.command}"]
    height = seen.command.count("\n") + 1
    if height > 1 or len(seen.command) > 200:  # its end may be off the screen
        size = f"{count(height, 'line')} and {count(len(seen.command), 'character')}"
        lines.insert(0, f"The command has {size}. Read it to its end.")
    warning = f"{seen.author} wrote this command."
    return Preview(f"Check “{seen.summary}”?", "Run", tuple(lines), proceed, (warning,))
