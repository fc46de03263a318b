"""Merge: bring exactly the approved commit into the operator's branch.

The merge commit is made and tested elsewhere, and only then is their branch fast-forwarded to it.
"""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import fastforward, messages, sideclone, train
from famstore.errors import Refused
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam import registry
from famstore.fam.handles import Operator
from famstore.oversight import handled
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.pipeline import Change, change_of, judge, landed, read_context, returns
from famstore.proposals import evaluation, logs
from famstore.proposals.fold import MERGED, OPEN, Proposal
from famstore.proposals.mergeability import Mergeability
from famstore.text import count, from_home, listed, short


def _check_open(change: Change) -> None:
    if not change.is_open:
        raise Refused(f"The gate of proposal {short(change.proposal.id)} is shut. {' '.join(change.reasons)}")


def _cautions(change: Change, paths: tuple[str, ...]) -> Iterator[str]:
    """Judged by what the merge would bring in now, which need not be what was proposed."""
    one = change.proposal
    yield from replace(change, proposal=replace(one, revision=replace(one.revision, paths=paths))).cautions
    if unseen := [path for path in paths if path not in one.revision.paths]:
        yield f"It also brings changes that were not in the reviewed diff: {listed(unseen)}."


def _report(operator: Operator, seen: Proposal, merged: str, summary: str) -> Report:
    handled.note(operator.fam, *seen.tasks)
    returns.after_the_trunk_moved(operator)
    return Report(summary, data={"id": seen.id, "commit": seen.commit, "merge_commit": merged})


def _only_record(operator: Operator, seen: Proposal, branch: str, holder: str) -> Preview:
    top = registry.operator_checkout(operator.fam).top
    is_pulled = git.is_ancestor(top, holder, "HEAD")
    what = "this commit" if git.is_ancestor(top, seen.commit, "HEAD") else "these changes"
    has = f"{branch} already has {what}" if is_pulled else f"{branch}'s upstream already has {what}"

    def proceed() -> Report:
        with landed.record_landed(operator, [(seen, holder)], branch):
            summary = f"Recorded “{seen.summary}” as merged: {has}, in {short(holder)}."
        return _report(operator, seen, holder, summary if is_pulled else f"{summary} Pull to get them.")

    warning = f"{has}, so this only records the proposal as merged."
    return Preview(
        f"Merge “{seen.summary}”?", "Record", ("Nothing changes in your checkout.",), proceed, (warning,)
    )


def _merge(
    operator: Operator, seen: Proposal, tip: fastforward.Tip, message: str, callbacks: UiCallbacks
) -> Report:
    fam = operator.writable()

    def check() -> None:
        now, at = logs.find(fam, seen.id), {seen.commit: Mergeability(head=tip.commit)}
        _check_open(judge(now, read_context(fam)._replace(mergeability=at)))
        if now.commit != seen.commit or fastforward.tip_of(tip.checkout) != tip:
            raise Refused(landed.CHANGED, remedy="Look at it again.")

    check()
    with sideclone.of(fam, tip, callbacks) as side:
        merged = side.merge(seen.commit, message)
        # Otherwise it is the very tree that was checked. The train's checks were of another.
        if git.changed_paths(tip.checkout.top, seen.commit, merged) or train.read(fam).carries(
            seen.id, seen.commit
        ):
            evaluation.check_merged(operator, seen, tip, merged, callbacks.carry_on)
        with landed.record_landed(operator, [(seen, merged)], tip.branch):
            check()
            side.land(merged)
        notes = side.follow_up("post-merge", "0")
    summary = " ".join([f"Merged “{seen.summary}” into {tip.branch} as {short(merged)}.", *notes])
    return _report(operator, seen, merged, summary)


def merge(
    operator: Operator, reference: str, message: str | None = None, *, callbacks: UiCallbacks = NO_UI
) -> Preview:
    fam = operator.writable()
    seen = logs.find(fam, reference)
    change = change_of(fam, seen)
    now = change.context.git_says(seen.commit)
    if seen.state == OPEN and change.state == MERGED:
        return _only_record(operator, seen, now.trunk, now.landed)
    _check_open(change)
    tip = fastforward.tip_of(registry.operator_checkout(fam))
    top, base = tip.checkout.top, git.run(tip.checkout.top, "merge-base", tip.commit, seen.commit)
    if base == seen.commit:
        return _only_record(operator, seen, tip.branch, tip.commit)
    paths = git.changed_paths(top, base, seen.commit)
    fastforward.check_room(top, set(paths).intersection(git.changed_paths(top, tip.commit, seen.commit)))
    message = logs.merge_message(fam, seen) if message is None else messages.checked(message)
    lines = [
        f"Merges commit {seen.commit[:12]}, by {seen.author}, into {tip.branch} in {from_home(top)}.",
        f"Approved by {listed(seen.approvers)}. Checks: {change.checks}.",
    ]
    commands = (
        evaluation.commands_of(fam, seen)
        if change.is_aboard or git.changed_paths(top, base, tip.commit)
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
        tuple(_cautions(change, paths)),
        git.diff(top, base, seen.commit, "--stat=70"),
        is_slow=bool(commands),
        message=message,
        reworded=partial(merge, operator, seen.id, callbacks=callbacks),
    )
