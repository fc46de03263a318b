"""Merge: a train of one. Its commit is made and tested elsewhere, and the operator's branch moves to that."""

from collections.abc import Sequence
from functools import partial

from famstore import git
from famstore.checkouts import fastforward, messages, trunk
from famstore.checkouts.sideclone import HookRefusal
from famstore.errors import MessageRefused, Refused
from famstore.evidence.observation import in_words
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam import registry, settings
from famstore.fam.handles import Operator
from famstore.oversight import handled
from famstore.oversight.actions import holding, landing
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.pipeline import Change, Pipeline, change_of, evidence, landed, needs, returns
from famstore.pipeline.blockers import HOLDS
from famstore.proposals import commit_message, logs
from famstore.proposals.fold import MERGED, OPEN, Proposal
from famstore.text import from_home, listed, short
from famstore.train import comparing, evaluation
from famstore.train.line import Conflict, Line


def _check_open(change: Change) -> None:
    if not change.is_open:
        raise Refused(f"Change {short(change.proposal.id)} cannot land. {' '.join(change.reasons)}")


def _report(seen: Proposal, merged: str, summary: str) -> Report:
    return Report(summary, data={"id": seen.id, "commit": seen.commit, "merge_commit": merged})


def _only_record(operator: Operator, seen: Proposal, branch: str, holder: str) -> Preview:
    top = registry.operator_checkout(operator.fam).top
    is_pulled = git.is_ancestor(top, holder, "HEAD")
    what = "this commit" if git.is_ancestor(top, seen.commit, "HEAD") else "these changes"
    has = f"{branch} already has {what}" if is_pulled else f"{branch}'s upstream already has {what}"

    def proceed() -> Report:
        with landed.record_landed(operator, [(seen, holder)], branch):
            summary = f"Recorded “{seen.summary}” as merged: {has}, in {short(holder)}."
        handled.note(operator.fam, *seen.tasks)
        returns.after_the_trunk_moved(operator)
        return _report(seen, holder, summary if is_pulled else f"{summary} Pull to get them.")

    warning = f"{has}, so this only records the change as merged."
    return Preview(
        f"Merge “{seen.summary}”?", "Record", ("Nothing changes in your checkout.",), proceed, (warning,)
    )


def _commit(operator: Operator, line: Line, one: Proposal, parent: str, text: str) -> str:
    try:
        if not (tree := line.tree_with(one, parent)):
            return parent
        message = line.message(one, tree, parent, text) if text or not one.message else one.message
    except Conflict as conflict:
        _, branch, head = line.trunk
        returns.send_back(
            operator, one, f"It conflicts with {branch} in {conflict.where}.", ref=branch, base=head
        )
        raise
    except HookRefusal as refusal:
        if refusal.hook == "commit-msg":
            raise MessageRefused(refusal.cause, remedy="Edit the message.") from refusal
        raise
    return line.commit(one, tree, parent, message)


def _merge(
    operator: Operator, shown: Sequence[Change], tip: fastforward.Tip, text: str, callbacks: UiCallbacks
) -> Outcome:
    """`shown` ends with the change, and has what that needs before it."""
    fam, seen, chain = operator.writable(), shown[-1].proposal, [each.proposal for each in shown]

    def last_look() -> None:
        _check_open(now := change_of(fam, logs.find(fam, seen.id)))
        commits = [one.commit for one in needs.in_order([now.proposal], now.context) if not one.holds]
        if commits != [one.commit for one in chain] or fastforward.tip_of(tip.checkout) != tip:
            raise Refused(landed.CHANGED, remedy="Look at it again.")

    for one in (one for one in chain if one.holds):
        holding.let_through(operator, one)
    if comparing.catch_up(operator, chain, callbacks.carry_on):
        now = Pipeline(fam).changes([logs.find(fam, one.id) for one in chain])
        if any(
            {each.text for each in after.concerns} - {each.text for each in before.concerns}
            for before, after in zip(shown, now, strict=True)
        ):
            return merge(operator, seen.id, text or None, callbacks=callbacks)
    last_look()
    made = [tip.commit]
    with Line(fam, tip, callbacks) as line:
        for one in chain:
            made.append(_commit(operator, line, one, made[-1], text * (one is seen)))
        merged = line.export(made[-1])
    commands = settings.load(fam).checks(*(one.submitted.profile for one in chain))
    evaluation.check_merged(operator, seen, tip, made[-2], merged, commands, callbacks.carry_on)
    notes = landing.move_trunk(operator, tip, list(zip(chain, made[1:], strict=True)), last_look, callbacks)
    along = f", after {listed(f'“{one.summary}”' for one in chain[:-1])}" if chain[:-1] else ""
    summary = f"Merged “{seen.summary}” into {tip.branch} as {short(merged)}{along}."
    return _report(seen, merged, " ".join([summary, *notes]))


def _refuse_held(one: Proposal) -> Report:
    raise Refused(f"“{one.summary}” is held, so nothing landed. {in_words(one.holds)}")


def merge(
    operator: Operator,
    reference: str,
    message: str | None = None,
    *,
    callbacks: UiCallbacks = NO_UI,
    let: tuple[holding.Question, ...] = (),
) -> Preview:
    fam = operator.writable()
    seen = logs.find(fam, reference)
    change = change_of(fam, seen)
    now = change.context.git_says(seen.commit)
    if seen.state == OPEN and change.state == MERGED:
        return _only_record(operator, seen, now.trunk, now.landed)
    if not change.lacks_only(*HOLDS):
        _check_open(change)
    for one in (one for one in needs.in_order([seen], change.context) if one.holds):
        if (asked := holding.question(one)) not in let:
            again = partial(merge, operator, seen.id, message, callbacks=callbacks, let=(*let, asked))
            return holding.ask(one, again, partial(_refuse_held, one))
    top = (tip := fastforward.tip_of(registry.operator_checkout(fam))).checkout.top
    if (planned := seen.planned_for) != tip.branch and git.branch_head(top, planned):
        raise Refused(
            f"Its plan is for {planned}, and your checkout is on {tip.branch}.",
            remedy=f"Switch to {planned}.",
        )
    if git.is_ancestor(top, seen.commit, tip.commit):
        return _only_record(operator, seen, tip.branch, tip.commit)
    if trunk.head_of(top, tip.branch) != tip.commit:
        raise Refused(f"{tip.branch} lacks what has been merged on the forge.", remedy="Pull first.")
    chain, text = needs.in_order([seen], change.context), "" if message is None else messages.checked(message)
    paths = {path for one in chain for path in one.revision.paths}
    fastforward.check_room(tip.checkout, paths.intersection(git.changed_paths(top, tip.commit, seen.commit)))
    commands = change.context.settings.checks(*(one.submitted.profile for one in chain))
    judged = [*Pipeline(fam).changes(chain[:-1]), change]
    theirs = (
        f"“{each.proposal.summary}”: {in_words(each.concerns)}" for each in judged[:-1] if each.concerns
    )
    is_due = any(evidence.is_due(one, change.context) for one in chain)
    lines = (
        f"Applies {seen.author}'s change, {seen.commit[:12]}, as one commit on {tip.branch} in {from_home(top)}.",
        *(f"It needs {one.author}'s “{one.summary}”, so that lands before it." for one in chain[:-1]),
        f"Approved by {listed(seen.approvers)}. Checks: {change.checks}.",
        *(f"{each.mark} {each.text}" for each in change.evidence if not each.is_a_concern),
        *[f"The result is checked first{', and its tests are compared' * is_due}:"] * bool(commands),
        *(f"  $ {command}" for command in commands),
    )
    return Preview(
        f"Merge “{seen.summary}”?",
        "Merge",
        lines,
        partial(_merge, operator, judged, tip, text, callbacks),
        (*(each.text for each in change.concerns), *change.doubts, *theirs),
        git.diff(top, seen.revision.base, seen.commit, "--stat=70"),
        is_slow=bool(commands),
        message=text or commit_message.authors_text(fam, seen),
        reworded=partial(merge, operator, seen.id, callbacks=callbacks, let=let),
    )
