"""`proposal …`: review, and the gate before a merge."""

from collections.abc import Iterable, Iterator
from typing import Any

import click

from famstore.checks.runner import Verdict
from famstore.execution import Result
from famstore.fam.gate import at_terminal
from famstore.fam.handles import Fam, Operator, Writer
from famstore.pipeline import NONE_SET, PASSED, Change, Pipeline, Reason, as_json, change_of
from famstore.pipeline.blockers import said_on_the_forge
from famstore.proposals import logs, reviewing
from famstore.proposals.fold import Proposal
from famstore.text import listed, local, one_line, short
from famtui.cli import completing
from famtui.cli.commands import (
    Duration,
    Guard,
    callbacks,
    carried_out,
    command,
    ending_cleanly,
    group,
    message_option,
    text_from,
    yes_option,
)
from famtui.cli.output import Reply, columns, quoted

proposal = group("proposal", "Changes that are up for review. Only the operator lands one.", "proposal list")
_id = click.argument("reference", metavar="ID")
_deadline = click.option("--deadline", "within", type=Duration(), help="It can't land after this long.")


def _gate_lines(change: Change) -> Iterator[str]:
    if change.state != "open":
        yield f"It cannot land: it is {change.state}."
        yield from (f"  {each.mark} {one_line(each.text, 500)}" for each in change.evidence)
        return
    where = f" on {one_line(change.worker, 70)}" * bool(change.worker)
    yield f"It {'can' if change.is_open else 'cannot'} land. Checks: {change.checks}{where}."
    yield from (f"  - {one_line(reason, 500)}" for reason in change.reasons)
    yield from (f"  {each.mark} {one_line(each.text, 500)}" for each in change.evidence if not each.holds)
    yield from (f"  ! {one_line(doubt, 500)}" for doubt in change.doubts)
    if change.blocked_by(Reason.HELD):
        yield f"For its author: {logs.how_to_revise(change.proposal)}"


def _require_of_an_agent(writer: Writer, **given: object) -> None:
    for name in (name for name, value in given.items() if value is None and not isinstance(writer, Operator)):
        raise click.UsageError(f"Missing option '--{name}'.", click.get_current_context())


def _commit_read(writer: Writer, reference: str) -> str:
    if not isinstance(writer, Operator):
        return ""
    from famstore.oversight.actions import verdicts

    return verdicts.commit_read(writer.fam, logs.find_open(writer.fam, reference))


def _after(fam: Fam, changed: Proposal, news: str) -> Reply:
    change = change_of(fam, changed)
    return Reply(as_json(change), lambda: [news, *_gate_lines(change)])


@command(
    Guard.WRITE, 'proposal submit HEAD --title "Rotate refresh tokens" --reviewers bo,cy', under=proposal
)
@click.argument("ref", default="HEAD")
@click.option("--title", metavar="T", help="What it does. [default: the commit's subject]")
@click.option(
    "--reviewers", default="@all", metavar="A,B", show_default=True, shell_complete=completing.addresses
)
@click.option("--quorum", type=click.Choice(["any", "majority", "all"]), default="any", show_default=True)
@_deadline
@click.option("--profile", default="default", metavar="P", help="Which of the fam's sets of checks applies.")
@click.option("--task", default="", metavar="ID", help="The task that it is for. [default: the one you hold]")
def submit(writer: Writer, ref: str, title: str | None, **terms: Any) -> Reply:
    """Ask for a review of the commit that REF names now, or of HEAD."""
    title = reviewing.obvious_title(writer, ref) if title is None else title
    made = reviewing.submit(writer, ref, title, **terms)
    return _after(writer.fam, made, f"Submitted change {short(made.id)} at commit {made.commit[:12]}.")


@command(Guard.WRITE, "proposal evaluate 7c1e40d2", under=proposal)
@_id
@click.option("--again", is_flag=True, help="Run them even if this commit's results are cached.")
def evaluate(writer: Writer, reference: str, again: bool) -> Reply:
    """Run the profile's commands on the change, on top of the train. Exits 1 if one fails."""
    from famstore.train import evaluation

    done, outcome = evaluation.evaluate(writer, reference, again=again, carry_on=ending_cleanly())
    change = change_of(writer.fam, done)
    lines = [*_result_lines(outcome.results), *["(From the cache.)"] * outcome.cached]
    lines = (
        [f"{outcome.cause} Nobody is blamed.", *lines]
        if outcome.cause
        else lines or ["There is nothing to run."]
    )
    # A revision during the run leaves them still to run.
    code = int(outcome.verdict is not Verdict.PASSED or change.checks not in (PASSED, NONE_SET))
    data = as_json(change) | {
        "cached": outcome.cached,
        "outcome": outcome.verdict,
        "cause": outcome.cause or None,
    }
    return Reply(data, lambda: [*lines, *_gate_lines(change)], code)


def _result_lines(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        yield f"$ {one_line(result.command, 500)}: {result.how}"
        if not result.passed:
            yield quoted(result.output[-2000:].strip())


@command(
    Guard.WRITE,
    'proposal critique 7c1e40d2 "Never expires" --at src/auth.py:42 --severity blocking',
    under=proposal,
)
@_id
@click.argument("text")
@click.option("--at", metavar="FILE:LINE", help="A line at the change's commit. An agent must give one.")
@click.option(
    "--severity", type=click.Choice(["blocking", "minor"]), help="An agent must give it. [default: minor]"
)
@click.option("--commit", default="", metavar="SHA", help="Refuse if the change has moved on from this.")
def critique(writer: Writer, reference: str, text: str, at: str | None, severity: Any, commit: str) -> Reply:
    """Raise a fault. A blocking one stands until you approve a later commit."""
    _require_of_an_agent(writer, at=at, severity=severity)
    commit = commit or ("" if at and severity else _commit_read(writer, reference))
    changed = reviewing.critique(writer, reference, text_from(text), at or "", severity or "minor", commit)
    own = [each.event for each in changed.critiques if each.event.actor == writer.name]
    return _after(writer.fam, changed, f"Added critique {short(own[-1].id)}.")


@command(Guard.WRITE, "proposal approve 7c1e40d2 --commit bfa3059", under=proposal)
@_id
@click.option("--commit", metavar="SHA", help="The commit that you reviewed. An agent must give it.")
@click.option("--overrule", is_flag=True, help="For the operator: also lift others' critiques, and any hold.")
def approve(writer: Writer, reference: str, commit: str | None, overrule: bool) -> Reply:
    """Approve the commit that you reviewed."""
    _require_of_an_agent(writer, commit=commit)
    commit = _commit_read(writer, reference) if commit is None else commit
    approved = reviewing.approve(writer, reference, commit, overrule=overrule)
    critics = listed(dict.fromkeys(each.actor for each in approved.overruled)) if overrule else ""
    return _after(writer.fam, approved, f"Approved, and overruled {critics}." if critics else "Approved.")


@command(Guard.OPERATOR, 'proposal send-back 7c1e40d2 "Page by cursor, not by offset"', under=proposal)
@_id
@click.argument("text", default="")
@yes_option
def send_back(operator: Operator, reference: str, text: str, yes: bool) -> Reply:
    """Send it back to its author, with TEXT and your comments on it. It is shut until you approve it."""
    from famstore.oversight.actions import verdicts

    verdicts.commit_read(operator.fam, seen := logs.find_open(operator.fam, reference))
    return carried_out(verdicts.send_back(operator, seen, text_from(text)), yes)


@command(Guard.OPERATOR, "proposal submit-for ada", under=proposal)
@click.argument("actor", shell_complete=completing.actors)
@click.option(
    "--title", default="", metavar="T", help="What it does. [default: its task, or its last commit]"
)
@yes_option
def submit_for(operator: Operator, actor: str, title: str, yes: bool) -> Reply:
    """Propose the work that ACTOR has left in its worktree, committed or not."""
    from famstore.oversight.actions import proposing

    return carried_out(proposing.propose(operator, actor, title), yes)


@command(Guard.WRITE, "proposal revise 7c1e40d2 HEAD --addresses 5b0e91aa", under=proposal)
@_id
@click.argument("ref", default="HEAD")
@click.option("--addresses", default="", metavar="IDS", help="The critiques that this answers.")
@click.option("--title", default="", metavar="T", help="A new title, which is also its commit's message.")
@_deadline
def revise(writer: Writer, reference: str, ref: str, **terms: Any) -> Reply:
    """Move your proposal to another commit. Its approvals are void."""
    changed = reviewing.revise(writer, reference, ref, **terms)
    return _after(writer.fam, changed, f"Revised to commit {changed.commit[:12]}.")


@command(Guard.WRITE, 'proposal explain 7c1e40d2 "The task removes that feature"', under=proposal)
@_id
@click.argument("text")
def explain(writer: Writer, reference: str, text: str) -> Reply:
    """Give your reason for what holds your proposal. A reviewer weighs it, and the operator decides."""
    return _after(
        writer.fam, reviewing.explain(writer, reference, text_from(text)), "Your reason goes with it."
    )


@command(Guard.WRITE, "proposal withdraw 7c1e40d2", under=proposal)
@_id
def withdraw(writer: Writer, reference: str) -> Reply:
    """Withdraw your proposal."""
    return Reply(as_json(change_of(writer.fam, reviewing.withdraw(writer, reference))), "Withdrawn.")


@command(Guard.READ, "proposal show 7c1e40d2", under=proposal)
@_id
def show(fam: Fam, reference: str) -> Reply:
    """Show a proposal's commit, reviews, checks, gate, evidence and task."""
    from famstore.loops import briefs

    shown = logs.find(fam, reference)
    change = change_of(fam, shown)
    if at_terminal():
        from famstore.oversight.actions import verdicts

        verdicts.note_as_shown(fam, shown)

    def text() -> Iterator[str]:
        yield f"{short(shown.id)}  {shown.summary}"
        yield f"By {shown.author}, {change.stage}: git diff {shown.revision.base[:12]} {shown.commit[:12]}"
        due = f", by {local(shown.deadline)}" if shown.deadline else ""
        yield f"Reviewers: {listed(shown.reviewers, 99)} ({shown.submitted.quorum}{due})."
        yield f"Approved by: {listed(shown.approvals, 99) or 'nobody'}."
        for each in (each for each in shown.history if each.event in ("commented", "failed")):
            yield from (f"{said_on_the_forge(each)}:", quoted(each.text))
        for each in (critique.event for critique in shown.critiques):
            where, aside = one_line(each.where), ", overruled by the operator" * (each in shown.overruled)
            yield f"{short(each.id)}  {each.severity} by {each.actor} at {where} of {short(each.commit)}{aside}"
            yield quoted(each.text)
        yield from _result_lines(change.results)
        yield from _gate_lines(change)
        yield from (*briefs.authors_words(fam, shown), *briefs.of_tasks(fam, shown))

    return Reply(as_json(change), text)


@command(Guard.READ, "proposal list", under=proposal)
def list_(fam: Fam) -> Reply:
    """List the proposals, each with its stage."""
    found = Pipeline(fam).changes(logs.every(fam))
    rows = (
        (short(p.id), each.stage, p.author, short(p.commit), p.summary)
        for each in found
        for p in [each.proposal]
    )
    return Reply(list(map(as_json, found)), lambda: columns(rows) or ["There are no changes."])


@command(Guard.READ, "proposal gate 7c1e40d2", under=proposal)
@_id
def gate(fam: Fam, reference: str) -> Reply:
    """Exit 0 if the change can land, and otherwise 1, with each reason."""
    shown = logs.find(fam, reference)
    change = change_of(fam, shown)
    data = {"id": shown.id, "commit": shown.commit, **as_json(change)["gate"]}
    return Reply(data, lambda: _gate_lines(change), int(not change.is_open))


@command(Guard.OPERATOR, "proposal merge 7c1e40d2", under=proposal)
@_id
@message_option
@yes_option
def merge(operator: Operator, reference: str, message: str | None, yes: bool) -> Reply:
    """Apply the approved change as one commit on your checkout's branch, if the checks pass there."""
    from famstore.oversight.actions import merging

    return carried_out(merging.merge(operator, reference, message, callbacks=callbacks()), yes)
