"""`proposal …`: review, and the gate before a merge."""

from collections.abc import Iterator
from typing import Any

import click

from famstore.fam.gate import at_terminal
from famstore.fam.handles import Fam, Operator, Writer
from famstore.proposals import evaluating, logs, reviewing
from famstore.proposals.fold import Proposal
from famstore.proposals.gate import NONE_SET, PASSED, Gate, as_json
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

proposal = group(
    "proposal", "Review of a commit. The gate is computed; the operator merges.", "proposal list"
)
_id = click.argument("reference", metavar="ID")
_deadline = click.option("--deadline", "within", type=Duration(), help="The gate shuts after this long.")


def _gate_lines(verdict: Gate) -> Iterator[str]:
    if verdict.state != "open":
        yield f"The gate is shut: it is {verdict.state}."
        return
    yield f"The gate is {'open' if verdict.is_open else 'shut'}. Checks: {verdict.checks}."
    yield from (f"  - {one_line(reason, 500)}" for reason in verdict.reasons)
    yield from (f"  ! {one_line(caution, 500)}" for caution in verdict.cautions)


def _require_of_an_agent(writer: Writer, **given: object) -> None:
    for name in (name for name, value in given.items() if value is None and not isinstance(writer, Operator)):
        raise click.UsageError(f"Missing option '--{name}'.", click.get_current_context())


def _commit_read(writer: Writer, reference: str) -> str:
    if not isinstance(writer, Operator):
        return ""
    from famstore.oversight.actions import verdicts

    return verdicts.commit_read(writer.fam, logs.find_open(writer.fam, reference))


def _after(fam: Fam, changed: Proposal, news: str) -> Reply:
    verdict = logs.judged(fam, changed)
    return Reply(as_json(changed, verdict), lambda: [news, *_gate_lines(verdict)])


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
    return _after(writer.fam, made, f"Submitted proposal {short(made.id)} at commit {made.commit[:12]}.")


@command(Guard.WRITE, "proposal evaluate 7c1e40d2", under=proposal)
@_id
@click.option("--again", is_flag=True, help="Run them even if this commit's results are cached.")
def evaluate(writer: Writer, reference: str, again: bool) -> Reply:
    """Run the profile's commands in a clean worktree of the commit. Exits 1 if one fails."""
    done, cached = evaluating.evaluate(writer, reference, again=again, carry_on=ending_cleanly())
    verdict = logs.judged(writer.fam, done)
    news = "There is nothing to run." if verdict.checks == NONE_SET else "\n".join(_result_lines(done))
    code = int(verdict.checks not in (PASSED, NONE_SET))  # a revision during the run leaves them still to run
    lines = [news + "\n(From the cache.)" * cached, *_gate_lines(verdict)]
    return Reply(as_json(done, verdict) | {"cached": cached}, lambda: lines, code)


def _result_lines(shown: Proposal) -> Iterator[str]:
    for result in shown.results:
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
@click.option("--at", metavar="FILE:LINE", help="A line at the proposal's commit. An agent must give one.")
@click.option(
    "--severity", type=click.Choice(["blocking", "minor"]), help="An agent must give it. [default: minor]"
)
@click.option("--commit", default="", metavar="SHA", help="Refuse if the proposal has moved on from this.")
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
def approve(writer: Writer, reference: str, commit: str | None) -> Reply:
    """Approve the commit that you reviewed."""
    _require_of_an_agent(writer, commit=commit)
    commit = _commit_read(writer, reference) if commit is None else commit
    return _after(writer.fam, reviewing.approve(writer, reference, commit), "Approved.")


@command(Guard.OPERATOR, 'proposal send-back 7c1e40d2 "Page by cursor, not by offset"', under=proposal)
@_id
@click.argument("text", default="")
def send_back(operator: Operator, reference: str, text: str) -> Reply:
    """Send it back to its author, with TEXT and your comments on it. It is shut until you approve it."""
    from famstore.oversight.actions import verdicts

    verdicts.commit_read(operator.fam, seen := logs.find_open(operator.fam, reference))
    return carried_out(verdicts.send_back(operator, seen, text_from(text)))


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
@_deadline
def revise(writer: Writer, reference: str, ref: str, addresses: str, within: float | None) -> Reply:
    """Move your proposal to another commit. Its approvals are void."""
    changed = reviewing.revise(writer, reference, ref, addresses=addresses, within=within)
    return _after(writer.fam, changed, f"Revised to commit {changed.commit[:12]}.")


@command(Guard.WRITE, "proposal withdraw 7c1e40d2", under=proposal)
@_id
def withdraw(writer: Writer, reference: str) -> Reply:
    """Withdraw your proposal."""
    return Reply(logs.as_json(writer.fam, reviewing.withdraw(writer, reference)), "Withdrawn.")


@command(Guard.READ, "proposal show 7c1e40d2", under=proposal)
@_id
def show(fam: Fam, reference: str) -> Reply:
    """Show a proposal's commit, reviews, checks and gate."""
    shown = logs.find(fam, reference)
    verdict = logs.judged(fam, shown)
    if at_terminal():
        from famstore.oversight.actions import verdicts

        verdicts.note_as_shown(fam, shown)

    def text() -> Iterator[str]:
        yield f"{short(shown.id)}  {shown.summary}"
        yield f"By {shown.author}, {verdict.state}: git diff {shown.revision.base[:12]} {shown.commit[:12]}"
        due = f", by {local(shown.deadline)}" if shown.deadline else ""
        yield f"Reviewers: {listed(shown.reviewers, 99)} ({shown.submitted.quorum}{due})."
        yield f"Approved by: {listed(shown.approvals, 99) or 'nobody'}."
        for each in (critique.event for critique in shown.critiques):
            where = one_line(each.where)
            yield f"{short(each.id)}  {each.severity} by {each.actor} at {where} of {short(each.commit)}"
            yield quoted(each.text)
        yield from _result_lines(shown)
        yield from _gate_lines(verdict)

    return Reply(as_json(shown, verdict), text)


@command(Guard.READ, "proposal list", under=proposal)
def list_(fam: Fam) -> Reply:
    """List the proposals, each with its gate."""
    found = list(zip(every := logs.every(fam), logs.all_judged(fam, every), strict=True))

    def state(verdict: Gate) -> str:
        return verdict.state if verdict.state != "open" else f"gate {'open' if verdict.is_open else 'shut'}"

    rows = ((short(p.id), state(verdict), p.author, short(p.commit), p.summary) for p, verdict in found)
    return Reply([as_json(*each) for each in found], lambda: columns(rows) or ["There are no proposals."])


@command(Guard.READ, "proposal gate 7c1e40d2", under=proposal)
@_id
def gate(fam: Fam, reference: str) -> Reply:
    """Exit 0 if the gate is open, and 1, with each reason, if it is shut."""
    shown = logs.find(fam, reference)
    verdict = logs.judged(fam, shown)
    data = {"id": shown.id, "commit": shown.commit, **as_json(shown, verdict)["gate"]}
    return Reply(data, lambda: _gate_lines(verdict), int(not verdict.is_open))


@command(Guard.OPERATOR, "proposal merge 7c1e40d2", under=proposal)
@_id
@message_option
@yes_option
def merge(operator: Operator, reference: str, message: str | None, yes: bool) -> Reply:
    """Merge exactly the approved commit into your checkout's branch."""
    from famstore.oversight.actions import merging

    return carried_out(merging.merge(operator, reference, message, callbacks=callbacks()), yes)
