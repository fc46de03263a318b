"""Runs a proposal's checks, and logs how they ended. The commands come from the fam's settings, never from it."""

from famstore.checkouts.fastforward import Tip
from famstore.checks.runner import Base, Outcome, Verdict, run_checks
from famstore.errors import Refused
from famstore.execution import CarryOn, always
from famstore.fam import settings
from famstore.fam.handles import Fam, Writer
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.text import short

_WAY_OUT = " Once the trunk passes, `famtui train run` tests it there, or its author can merge it and revise."


def commands_of(fam: Fam, proposal: Proposal) -> tuple[str, ...]:
    return settings.load(fam).checks(proposal.submitted.profile)


def _log(
    writer: Writer, seen: Proposal, commands: tuple[str, ...], outcome: Outcome, news: str, **where: str
) -> Proposal:
    """Only a failure of the change's own sends it back."""
    is_stuck = outcome.verdict is Verdict.BASE_FAILS and not where
    ran = {
        "base_results" if outcome.cause else "results": outcome.results,
        "text": outcome.cause + _WAY_OUT * is_stuck,
        "flaky": outcome.flaky,
        "settings": settings.load(writer.fam).checks_fingerprint,
    }
    with logs.changing(writer, seen.id) as (_, log):
        log.append(logs.event(writer, "evaluated", commit=seen.commit, commands=commands, **ran, **where))
    sends_back = outcome.verdict is Verdict.FAILED
    return logs.announce(writer, seen.id, "evaluate", news, sends_back=sends_back, output=outcome.output)


def evaluate(
    writer: Writer,
    reference: str,
    *,
    again: bool = False,
    shown: tuple[str, tuple[str, ...]] | None = None,
    carry_on: CarryOn = always,
) -> tuple[Proposal, Outcome]:
    """`shown` is the commit and commands that were previewed."""
    fam = writer.writable()
    seen = logs.find_open(fam, reference)
    commands = commands_of(fam, seen)
    if shown not in (None, (seen.commit, commands)):
        raise Refused("The commit or the commands changed since the preview.", remedy="Look at it again.")
    base = Base(seen.revision.base, f"Its base, commit {short(seen.revision.base)},")
    outcome = run_checks(writer, seen.commit, commands, base, again=again, carry_on=carry_on)
    known, terms = seen.evaluation(commands), (outcome.results, settings.load(fam).checks_fingerprint)
    if not commands or (
        outcome.cached
        and known
        and ((known.base and known.results) or (known.results, known.settings) == terms)
    ):
        return seen, outcome
    how = (
        "they passed" if outcome.verdict is Verdict.PASSED else outcome.cause or outcome.results[-1].in_words
    )
    return _log(
        writer, seen, commands, outcome, f"ran the checks on {short(seen.commit)}: {how.rstrip('.')}."
    ), outcome


def check_merged(writer: Writer, proposal: Proposal, onto: Tip, merged: str, carry_on: CarryOn) -> None:
    """Refuse unless the checks pass on the merge commit. Otherwise the gate shuts until the branch moves."""
    commands = commands_of(writer.fam, proposal)
    outcome = run_checks(
        writer, merged, commands, Base(onto.commit, onto.branch), again=True, carry_on=carry_on
    )
    if outcome.verdict is Verdict.PASSED:
        return
    how = outcome.cause or f"{outcome.results[-1].in_words}."
    news = f"tried it on top of {onto.branch}. {how}" + f" Merge {onto.branch}." * (not outcome.cause)
    _log(writer, proposal, commands, outcome, news, base=onto.commit, ref=onto.branch)
    if outcome.cause:
        raise Refused(f"{how} Nothing landed, and {proposal.author} is not to blame.\n{outcome.output}")
    raise Refused(f"The checks fail on the merged result, so nothing landed: {how}\n{outcome.output}")
