"""Merge: bring exactly the approved commit into the operator's branch.

The merge commit is made and tested elsewhere, and only then is their branch fast-forwarded to it.
"""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import fastforward, messages, sideclone, train
from famstore.checkouts.callbacks import NO_UI, UiCallbacks
from famstore.checkouts.fastforward import Tip
from famstore.errors import Refused
from famstore.fam import registry, settings
from famstore.fam.handles import Operator
from famstore.oversight import handled
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.proposals import evaluating, gate, landed, logs, mergeability, returning
from famstore.proposals.fold import MERGED, OPEN, Proposal
from famstore.text import count, from_home, listed, short


def _check_open(proposal: Proposal, verdict: gate.Gate) -> gate.Gate:
    if not verdict.is_open:
        raise Refused(f"The gate of proposal {short(proposal.id)} is shut. {' '.join(verdict.reasons)}")
    return verdict


def _cautions(operator: Operator, proposal: Proposal, paths: tuple[str, ...]) -> Iterator[str]:
    """Judged by what the merge would bring in now, which need not be what was proposed."""
    brought = replace(proposal, revision=replace(proposal.revision, paths=paths))
    yield from gate.gate(brought, settings.load(operator.fam), operator.fam.clock()).cautions
    if unseen := [path for path in paths if path not in proposal.revision.paths]:
        yield f"It also brings changes that were not in the reviewed diff: {listed(unseen)}."


def _report(operator: Operator, seen: Proposal, branch: str, merged: str, summary: str) -> Report:
    logs.announce(operator, seen.id, "merge", f"merged it into {branch}.")
    handled.note(operator.fam, *seen.tasks)
    landed.record_all(operator)
    returning.after_the_trunk_moved(operator)
    return Report(summary, data={"id": seen.id, "commit": seen.commit, "merge_commit": merged})


def _only_record(operator: Operator, seen: Proposal, branch: str, holder: str) -> Preview:
    top = registry.operator_checkout(operator.fam).top
    is_pulled = git.is_ancestor(top, holder, "HEAD")
    what = "this commit" if git.is_ancestor(top, seen.commit, "HEAD") else "these changes"
    has = f"{branch} already has {what}" if is_pulled else f"{branch}'s upstream already has {what}"

    def proceed() -> Report:
        landed.record(operator, seen, holder)
        summary = f"Recorded “{seen.summary}” as merged: {has}, in {short(holder)}."
        return _report(
            operator, seen, branch, holder, summary if is_pulled else f"{summary} Pull to get them."
        )

    warning = f"{has}, so this only records the proposal as merged."
    return Preview(
        f"Merge “{seen.summary}”?", "Record", ("Nothing changes in your checkout.",), proceed, (warning,)
    )


def _merge(operator: Operator, seen: Proposal, tip: Tip, message: str, callbacks: UiCallbacks) -> Report:
    fam = operator.writable()

    def check(proposal: Proposal) -> None:
        around, at = logs.Reader(fam).around(), mergeability.Mergeability(head=tip.commit)
        _check_open(proposal, gate.gate(proposal, settings.load(fam), fam.clock(), at, around))
        if proposal.commit != seen.commit or fastforward.tip_of(tip.checkout) != tip:
            raise Refused(landed.CHANGED, remedy="Look at it again.")

    check(logs.find(fam, seen.id))
    with sideclone.of(fam, tip, callbacks) as side:
        merged = side.merge(seen.commit, message)
        # Otherwise it is the very tree that was checked. The train's checks were of another.
        if git.changed_paths(tip.checkout.top, seen.commit, merged) or train.read(fam).carries(
            seen.id, seen.commit
        ):
            evaluating.check_merged(operator, seen, tip, merged, callbacks.carry_on)
        # Under the log's lock, so that no critique or revision lands between the gate and the merge.
        with logs.changing(operator, seen.id) as (proposal, log):
            check(proposal)
            side.land(merged)
            log.append(logs.event(operator, "merged", commit=seen.commit, merge_commit=merged))
        notes = side.follow_up("post-merge", "0")
    summary = " ".join([f"Merged “{seen.summary}” into {tip.branch} as {short(merged)}.", *notes])
    return _report(operator, seen, tip.branch, merged, summary)


def merge(
    operator: Operator, reference: str, message: str | None = None, *, callbacks: UiCallbacks = NO_UI
) -> Preview:
    fam = operator.writable()
    seen = logs.find(fam, reference)
    verdict = logs.judged(fam, seen)
    if seen.state == OPEN and verdict.state == MERGED:
        return _only_record(operator, seen, verdict.prospect.trunk, verdict.prospect.landed)
    _check_open(seen, verdict)
    tip = fastforward.tip_of(registry.operator_checkout(fam))
    top, base = tip.checkout.top, git.run(tip.checkout.top, "merge-base", tip.commit, seen.commit)
    if base == seen.commit:
        return _only_record(operator, seen, tip.branch, tip.commit)
    paths = git.changed_paths(top, base, seen.commit)
    fastforward.check_room(top, set(paths).intersection(git.changed_paths(top, tip.commit, seen.commit)))
    credit = f"Proposed by {seen.author}, and approved by {listed(seen.approvers, 99)}."
    title = messages.without_local_paths(fam, seen.summary)
    message = (
        messages.for_merge(top, seen.commit, title, credit) if message is None else messages.checked(message)
    )
    lines = [
        f"Merges commit {seen.commit[:12]}, by {seen.author}, into {tip.branch} in {from_home(top)}.",
        f"Approved by {listed(seen.approvers)}. Checks: {verdict.checks}.",
    ]
    commands = (
        evaluating.commands_of(fam, seen)
        if verdict.is_aboard or git.changed_paths(top, base, tip.commit)
        else ()
    )
    if commands:
        behind = int(git.run(top, "rev-list", "--count", f"{seen.commit}..{tip.commit}", "--"))
        lines.append(
            f"{tip.branch} has {count(behind, 'newer commit')}, so the merged result is checked first, as you:"
            if behind
            else "It is checked first, as you:"
        )
        lines += (f"  $ {command}" for command in commands)
    return Preview(
        f"Merge “{seen.summary}”?",
        "Merge",
        tuple(lines),
        partial(_merge, operator, seen, tip, message, callbacks),
        tuple(_cautions(operator, seen, paths)),
        git.diff(top, base, seen.commit, "--stat=70"),
        is_slow=bool(commands),
        message=message,
        reworded=partial(merge, operator, seen.id, callbacks=callbacks),
    )
