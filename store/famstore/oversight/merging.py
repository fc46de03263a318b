"""The operator's gestures on evidence: running checks, and merging exactly the approved commit.

Commands are shown before they run. A conflict, a failing hook or a dirty checkout leaves the repo as it was.
"""

from famstore.checks import claims, cleanroom
from famstore.checks.cleanroom import CarryOn
from famstore.disk import files, process
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Operator
from famstore.fam.repo import Checkout
from famstore.oversight.outcomes import Preview, Report
from famstore.proposals import evaluating, logs
from famstore.proposals.fold import Proposal
from famstore.proposals.gate import PASSED, Gate
from famstore.sessions import promotion
from famstore.text import count, listed, short


def _check_open(operator: Operator, proposal: Proposal) -> Gate:
    if not (verdict := logs.judged(operator.fam, proposal)).is_open:
        raise Refused(f"The gate of proposal {short(proposal.id)} is shut. {' '.join(verdict.reasons)}")
    return verdict


def _check_clean(checkout: Checkout) -> str:
    branch = promotion.branch_to_commit_on(checkout)
    if dirty := process.git(checkout.top, "status", "--porcelain", "-uno").splitlines():
        raise Refused(
            f"{checkout.top} has uncommitted changes: {listed(line[3:] for line in dirty)}.",
            remedy="Commit or stash them first.",
        )
    return branch


def _merge(checkout: Checkout, proposal: Proposal) -> str:
    credit = f"Proposed by {proposal.author}, and approved by {listed(proposal.approvers, 99)}."
    message = f"Merge: {proposal.summary}\n\n{credit}"
    options = (
        "--no-ff",
        "--commit",
        "--no-squash",
        "--no-edit",
        "--no-overwrite-ignore",
        "--message",
        message,
    )
    try:
        finished = process.try_git(
            checkout.top, "merge", *options, proposal.commit, timeout=promotion.HOOK_TIMEOUT
        )
        if finished.code:
            said = (finished.out + finished.err).strip()[-2000:]
            raise Refused(f"Git could not merge it. The repo is as it was.\n{said}")
    except BaseException:
        if files.exists(checkout.git_dir / "MERGE_HEAD"):
            process.git(checkout.top, "merge", "--abort")
        raise
    return process.git(checkout.top, "rev-parse", "HEAD")


def merge(operator: Operator, reference: str) -> Preview:
    fam = operator.writable()
    seen = logs.find(fam, reference)
    verdict, checkout = _check_open(operator, seen), registry.operator_checkout(fam)
    branch = _check_clean(checkout)

    def proceed() -> Report:
        # Under the log's lock, so that no critique or revision lands between the gate and the merge.
        with logs.changing(operator, seen.id) as (proposal, log):
            _check_open(operator, proposal)
            if (proposal.commit, _check_clean(checkout)) != (seen.commit, branch):
                raise Refused(
                    "The proposal or the branch changed since the preview.", remedy="Look at it again."
                )
            merged = _merge(checkout, proposal)
            log.append(logs.event(operator, "merged", commit=proposal.commit, merge_commit=merged))
        logs.announce(operator, seen.id, "merge", f"merged it into {branch}.")
        data = {"id": seen.id, "commit": seen.commit, "merge_commit": merged}
        return Report(f"Merged “{seen.summary}” into {branch} as {short(merged)}.", data=data)

    lines = (
        f"Merges commit {seen.commit[:12]}, by {seen.author}, into {branch} in {checkout.top}.",
        f"Approved by {listed(seen.approvers)}. Checks: {verdict.checks}.",
    )
    behind = int(process.git(checkout.top, "rev-list", "--count", f"{seen.commit}..HEAD", "--"))
    moved = [f"{branch} has {count(behind, 'commit')} that the checks did not see."] * bool(
        behind and verdict.checks == PASSED
    )
    stat = process.git(checkout.top, "diff", "--stat=70", "--no-color", f"HEAD...{seen.commit}", "--")
    return Preview(f"Merge {seen.summary}?", "Merge", lines, proceed, (*verdict.cautions, *moved), stat)


def evaluate(operator: Operator, reference: str, carry_on: CarryOn = cleanroom.always) -> Preview:
    """Checks that have already run on this commit are run again."""
    seen = logs.find_open(operator.writable(), reference)
    if not (commands := evaluating.commands_of(operator.fam, seen)):
        raise Refused("No check commands are set.", remedy="Add them under [profiles] with `famtui config`.")

    def proceed() -> Report:
        again, shown = seen.evaluation(commands) is not None, (seen.commit, commands)
        proposal, _ = evaluating.evaluate(operator, seen.id, again=again, shown=shown, carry_on=carry_on)
        return Report(f"Ran the checks of “{seen.summary}”: {logs.judged(operator.fam, proposal).checks}.")

    lines = (
        f"In a clean worktree of {seen.author}'s commit {short(seen.commit)}, as you:",
        *(f"  $ {c}" for c in commands),
    )
    return Preview("Run the checks?", "Run", lines, proceed)


def spot_check(operator: Operator, reference: str, carry_on: CarryOn = cleanroom.always) -> Preview:
    seen = claims.find(operator.writable(), reference)

    def proceed() -> Report:
        claim = claims.run(operator, seen.id, carry_on)
        return Report(f"The claim {claim.state}. {claim.verdict}")

    lines = (f"In a clean worktree of commit {short(seen.commit)}, as you:", f"  $ {seen.command}")
    return Preview(f"Check “{seen.summary}”?", "Run", lines, proceed, (f"{seen.author} wrote this command.",))
