"""Runs a proposal's checks on the train as it is, and logs how they ended.

The commands come from the fam's settings, never from the proposal.
"""

from functools import partial

from famstore.checkouts import train
from famstore.checkouts.fastforward import Tip
from famstore.checks.runner import Base, Outcome, Verdict, run_checks
from famstore.checks.slots import Rank
from famstore.errors import Refused
from famstore.execution import CarryOn, UiCallbacks, always
from famstore.fam import settings
from famstore.fam.handles import Fam, Writer
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.text import short
from famstore.train import comparing
from famstore.train.line import Line, on_the_train, trunk_of


def commands_of(fam: Fam, proposal: Proposal) -> tuple[str, ...]:
    return settings.load(fam).checks(proposal.submitted.profile)


def _log(
    writer: Writer,
    seen: Proposal,
    commands: tuple[str, ...],
    outcome: Outcome,
    action: str,
    news: str,
    **where: str,
) -> Proposal:
    """Only a failure of the change's own sends it back."""
    ran = {
        "base_results" if outcome.cause else "results": outcome.results,
        "text": outcome.cause,
        "flaky": outcome.flaky,
        "settings": settings.load(writer.fam).checks_fingerprint,
    }
    with logs.changing(writer, seen.id) as (now, log):
        log.append(logs.event(writer, "evaluated", commit=seen.commit, commands=commands, **ran, **where))
    sends_back = outcome.verdict is Verdict.FAILED and now.commit == seen.commit
    return logs.announce(writer, seen.id, action, news, sends_back=sends_back, output=outcome.output)


def evaluate(
    writer: Writer,
    reference: str,
    *,
    again: bool = False,
    shown: tuple[str, tuple[str, ...]] | None = None,
    carry_on: CarryOn = always,
) -> tuple[Proposal, Outcome]:
    """Check it, and compare it if it passes. `shown` is the commit and commands that were previewed."""
    checked, outcome = check(writer, reference, again=again, shown=shown, carry_on=carry_on)
    if outcome.verdict is Verdict.PASSED:
        comparing.compare(writer, checked.id, again=again, carry_on=carry_on)
    return logs.find(writer.fam, checked.id), outcome


def check(
    writer: Writer,
    reference: str,
    *,
    again: bool = False,
    shown: tuple[str, tuple[str, ...]] | None = None,
    carry_on: CarryOn = always,
    rank: Rank = Rank.ASKED,
) -> tuple[Proposal, Outcome]:
    fam = writer.writable()
    seen = logs.find_open(fam, reference)
    commands = commands_of(fam, seen)
    if shown not in (None, (seen.commit, commands)):
        raise Refused("The commit or the commands changed since the preview.", remedy="Look at it again.")
    if not commands:
        return seen, Outcome(Verdict.PASSED)
    with Line(fam, trunk_of(fam, seen.planned_for), UiCallbacks(carry_on)) as line:
        state, (commit, base) = train.read(fam), on_the_train(line, fam, seen)
        outcome = run_checks(
            writer, commit, commands, base, again=again, carry_on=carry_on, rank=rank, source=line.source
        )
    beneath = last if (last := state.before(seen.id)) != state.base else ""
    known, terms = (
        seen.evaluation(commands),
        (outcome.results, settings.load(fam).checks_fingerprint, beneath),
    )
    is_known = (
        outcome.cached
        and known
        and ((known.base and known.results) or (known.results, known.settings, known.on_top_of) == terms)
    )
    if is_known or (rank is Rank.SPARE and outcome.cause):
        return seen, outcome
    how = (
        "they passed" if outcome.verdict is Verdict.PASSED else outcome.cause or outcome.results[-1].in_words
    )
    where = "" if commit == seen.commit else f", on top of {base.name.partition(',')[0]}"
    news = f"ran the checks on {short(seen.commit)}{where}: {how.rstrip('.')}."
    action = "test" if rank is Rank.SPARE else "evaluate"
    return _log(writer, seen, commands, outcome, action, news, on_top_of=beneath), outcome


def check_merged(
    writer: Writer,
    proposal: Proposal,
    onto: Tip,
    parent: str,
    merged: str,
    commands: tuple[str, ...],
    carry_on: CarryOn,
) -> None:
    """Refuse unless the checks pass on what would land. Otherwise the gate shuts until the branch moves."""
    base = Base(
        parent, onto.branch if parent == onto.commit else f"{onto.branch}, with what the change needs,"
    )
    outcome = run_checks(writer, merged, commands, base, carry_on=carry_on, rank=Rank.TRAIN)
    if outcome.verdict is Verdict.PASSED:
        return
    how = outcome.cause or f"{outcome.results[-1].in_words}."
    log = partial(_log, writer, proposal, commands_of(writer.fam, proposal), outcome, "evaluate")
    log(f"tried it on top of {onto.branch}. {how}", base=onto.commit, ref=onto.branch)
    if outcome.cause:
        raise Refused(f"{how} Nothing landed, and {proposal.author} is not to blame.\n{outcome.output}")
    raise Refused(f"The checks fail on the merged result, so nothing landed: {how}\n{outcome.output}")
