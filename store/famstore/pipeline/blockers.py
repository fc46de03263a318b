"""What shuts a change's gate: each reason, with who can lift it.

The gate fails shut. Silence is no consent, and what can't be read is no evidence.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from famstore.checkouts.train import BRANCH
from famstore.errors import Refused
from famstore.evidence.observation import in_words
from famstore.execution import Result
from famstore.fam.names import OPERATOR
from famstore.fam.settings import Settings
from famstore.pipeline import needs
from famstore.pipeline.context import GateContext
from famstore.proposals.fold import OPEN, Event, Proposal
from famstore.text import count, headline, listed, one_line, short, span

_HOLDS = "It holds commits of change"
_IN_A_CYCLE = "is among changes that need each other"


class Reason(Enum):
    CONFLICT = auto()
    RETURNED = auto()
    """The train tried it, and it conflicts, breaks the checks or is refused by a hook there."""
    FAILS_ON_TRUNK = auto()
    CRITIQUE = auto()
    FEEDBACK = auto()
    """A comment on the pull request, or a failed CI run there, has had no answer."""
    CHECK_FAILS = auto()
    HELD = auto()
    """Its evidence holds it, and its author has given no reason."""
    EXPLAINED = auto()
    """It may ride on the train, and only the operator can let it land."""
    LEFT_OUT = auto()
    """The operator has landed the train without it."""
    WITHHELD = auto()
    NOT_CHECKED = auto()
    CANNOT_CHECK = auto()
    """The checks could not run, or its base fails them too."""
    WRONG_SETTINGS = auto()
    STRANDED = auto()
    """It needs a change that will never land."""
    STACKED = auto()
    """It needs a change that is not ready."""
    NEEDS_APPROVAL = auto()
    OVERDUE = auto()
    DAMAGED = auto()
    ENDED = auto()


class Party(Enum):
    AUTHOR = auto()
    REVIEWERS = auto()
    OPERATOR = auto()
    NOBODY = auto()


TRAIN_FINDS_OUT = (
    Reason.CONFLICT,
    Reason.FAILS_ON_TRUNK,
    Reason.CHECK_FAILS,
    Reason.NOT_CHECKED,
    Reason.CANNOT_CHECK,
)
"""The train applies and tests for itself, so these keep nothing off it."""
HOLDS = (Reason.HELD, Reason.EXPLAINED, Reason.LEFT_OUT)


class Blocker(NamedTuple):
    reason: Reason
    who: Party
    words: str
    in_short: str = ""
    """For its author and for a row, where `words` would not say what is wrong."""
    results: tuple[Result, ...] = ()
    other: str = ""
    """The id of the change or the task that it waits for."""

    @property
    def summary(self) -> str:
        return self.in_short or self.words


def is_trains_verdict(back: Event) -> bool:
    """Whether a `returned` event says that the train tried it. Any other only notes that its author was told.

    Stored logs have some of the latter that name the train, and that only their words tell apart.
    """
    return back.ref == BRANCH and not back.text.startswith(_HOLDS)


def _stands(event: Event, settings: Settings) -> bool:
    """A failure may have been the settings' fault, so it counts only until they change."""
    return event.settings in ("", settings.checks_fingerprint)


def train_return(proposal: Proposal, context: GateContext) -> Event | None:
    """Why the train sent this commit back, unless that cause is known to have gone."""
    back, now, chosen = proposal.returned, context.git_says(proposal.commit), context.settings
    if not back or not is_trains_verdict(back):
        return None
    if back.hook:
        return back
    named = (chosen.worktrees.setup, *chosen.commands)
    merges_now = now.head not in ("", back.base) and not (now.conflicts or context.train.cars)
    stands = back.results[-1].command in named and _stands(back, chosen) if back.results else not merges_now
    return back if stands else None


def of_checks(proposal: Proposal, context: GateContext) -> Iterator[Blocker]:
    try:
        commands = context.settings.checks(proposal.submitted.profile)
    except Refused as refusal:
        yield Blocker(Reason.WRONG_SETTINGS, Party.OPERATOR, refusal.cause)
        return
    run = proposal.evaluation(commands, context.git_says(proposal.commit).head)
    failed = [result for result in run.results if not result.passed] if run else []
    stands = (
        run and _stands(run, context.settings) and (not run.on_top_of or context.train.has(run.on_top_of))
    )
    if run and failed and stands:
        reason, where = (
            (Reason.FAILS_ON_TRUNK, f" once it is merged into {run.ref}")
            if run.base
            else (Reason.CHECK_FAILS, "")
        )
        yield Blocker(
            reason, Party.AUTHOR, f"A check is failing{where}: {failed[0].in_words}.", results=run.results
        )
    elif run and run.text and stands:
        yield Blocker(Reason.CANNOT_CHECK, Party.OPERATOR, run.text, results=run.base_results)
    elif failed or len(run.results if run else ()) != len(commands):
        yield Blocker(
            Reason.NOT_CHECKED,
            Party.OPERATOR,
            f"The checks have not been run on commit {short(proposal.commit)}.",
        )


def _is_a_true_conflict(proposal: Proposal, context: GateContext) -> bool:
    """Git has only tried it on the trunk, which may lack what it will be applied on."""
    now, train = context.git_says(proposal.commit), context.train
    # A train that is running keeps to its own trunk, wherever the operator's checkout goes.
    if context.is_tended and train.trunk not in ("", now.trunk):
        return False
    return now.starts_on_trunk or not (context.is_tended or train.cars or needs.of(proposal, context))


def _of_merging(proposal: Proposal, context: GateContext) -> Iterator[Blocker]:
    back, now = train_return(proposal, context), context.git_says(proposal.commit)
    if not (back and back.results):
        yield from of_checks(proposal, context)
    if now.conflicts and _is_a_true_conflict(proposal, context):
        words = f"Merge conflict in {one_line(listed(now.conflicts), 400)}, against {now.trunk}."
        yield Blocker(Reason.CONFLICT, Party.AUTHOR, words)
    if back:
        yield Blocker(
            Reason.RETURNED, Party.AUTHOR, f"The train sent it back. {back.text}", results=back.results
        )


def _hindrance(proposal: Proposal, context: GateContext) -> str:
    """Why nothing can board on this open change yet. Empty if it can."""
    if not context.hindrances:
        every = needs.in_order((one for one in context.proposals.values() if one.state == OPEN), context)
        found = dict.fromkeys((one.id for one in every), _IN_A_CYCLE)
        for one in every:
            reasons = {each.reason for each in _own(one, context)}
            reasons -= {Reason.NOT_CHECKED, Reason.CANNOT_CHECK, Reason.EXPLAINED}
            below = [found.get(need.id, "waits") for need in needs.of(one, context)]
            if _IN_A_CYCLE not in below:
                own = (
                    "is not approved" if reasons == {Reason.NEEDS_APPROVAL} else "is blocked" * bool(reasons)
                )
                found[one.id] = own or "itself waits for another" * any(below)
        context.hindrances.update(found)
    return context.hindrances[proposal.id]


def _of_needs(proposal: Proposal, context: GateContext) -> Iterator[Blocker]:
    for need in needs.of(proposal, context):
        why = _hindrance(need.change, context) if need.change else need.lost or "is being done again"
        if need.lost or why == _IN_A_CYCLE:
            yield Blocker(
                Reason.STRANDED, Party.OPERATOR, f"It needs {need.name}, which {why}.", other=need.id
            )
        elif why:
            yield Blocker(Reason.STACKED, Party.NOBODY, f"It needs {need.name}, which {why}.", other=need.id)


def _of_review(proposal: Proposal, settings: Settings) -> Iterator[Blocker]:
    if not proposal.has_its_quorum:
        silent = listed(
            n for n in proposal.reviewers if n not in proposal.approvals and not settings.has_left(n)
        )
        yield Blocker(
            Reason.NEEDS_APPROVAL,
            Party.REVIEWERS,
            f"It needs {count(proposal.needed, 'approval')}, and commit {short(proposal.commit)} "
            f"has {len(proposal.approvers)}. "
            f"It waits for {silent or 'a reviewer'}.",
        )
    for critique in proposal.standing:
        yield Blocker(
            Reason.CRITIQUE,
            Party.AUTHOR if critique.commit == proposal.commit else Party.REVIEWERS,
            f"The operator sent commit {short(critique.commit)} back, and has not approved it since."
            if critique.actor == OPERATOR and not critique.file
            else f"{critique.actor}'s blocking critique {short(critique.id)} of {critique.where} stands.",
            f"{critique.actor} has a blocking critique: {headline(critique.text).rstrip('.')}.",
        )


def _of_evidence(proposal: Proposal) -> Iterator[Blocker]:
    if not (holds := proposal.holds):
        return
    words = f"It is held. {in_words(holds)}"
    if not proposal.reason:
        yield Blocker(Reason.HELD, Party.AUTHOR, words)
    else:
        reason = Reason.LEFT_OUT if proposal.is_left_out else Reason.EXPLAINED
        yield Blocker(reason, Party.OPERATOR, f"{words} Only the operator can let it land.", words)


def said_on_the_forge(event: Event) -> str:
    if event.event == "failed":
        return f"The check {one_line(event.guest, 80)} failed on pull request {event.ref}"
    return f"{one_line(event.guest, 80)} commented on {one_line(event.where)} in pull request {event.ref}"


def _of_the_forge(proposal: Proposal) -> Iterator[Blocker]:
    for each in proposal.feedback:
        words = f"{said_on_the_forge(each)}{f': {headline(each.text)}' * bool(each.text.strip())}"
        yield Blocker(Reason.FEEDBACK, Party.AUTHOR, f"{words.rstrip('.')}.")
    if proposal.withheld:
        words = f"{proposal.withheld.text} It is pushed only if you approve it."
        yield Blocker(Reason.WITHHELD, Party.OPERATOR, words)


def _own(proposal: Proposal, context: GateContext) -> Iterator[Blocker]:
    """One that is aboard has been applied and tested, and has met its deadline."""
    is_aboard = context.train.carries(proposal.id, proposal.commit)
    yield from () if is_aboard else _of_merging(proposal, context)
    yield from _of_evidence(proposal)
    yield from _of_the_forge(proposal)
    yield from _of_review(proposal, context.settings)
    if not is_aboard and 0 < proposal.deadline <= context.now:
        yield Blocker(
            Reason.OVERDUE,
            Party.OPERATOR,
            f"The deadline passed {span(context.now - proposal.deadline)} ago.",
        )
    if proposal.damage:
        words = f"Its log is damaged: {proposal.damage}. The operator can dismiss the line."
        yield Blocker(Reason.DAMAGED, Party.OPERATOR, words)


def of(proposal: Proposal, context: GateContext) -> Iterator[Blocker]:
    """For an open proposal."""
    yield from _own(proposal, context)
    yield from _of_needs(proposal, context)
