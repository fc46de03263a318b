"""What shuts a change's gate: each reason, with who can lift it.

The gate fails shut. Silence is no consent, and what can't be read is no evidence.
"""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from famstore.checkouts.train import BRANCH, Train
from famstore.errors import Refused
from famstore.execution import Result
from famstore.fam.names import OPERATOR
from famstore.fam.settings import Settings
from famstore.proposals.fold import MERGED, OPEN, Event, Proposal
from famstore.proposals.mergeability import Mergeability
from famstore.text import count, headline, listed, one_line, short, span

_HOLDS = "It holds commits of proposal"


class GateContext(NamedTuple):
    """All that a change is judged by, apart from its own log."""

    settings: Settings
    now: float
    proposals: Mapping[str, Proposal] = {}
    """The open ones and those that they are built on, by id."""
    train: Train = Train()
    is_tended: bool = False
    """A night runs the train."""
    mergeability: Mapping[str, Mergeability] = {}
    """By commit, where git has been asked."""

    def git_says(self, commit: str) -> Mergeability:
        return self.mergeability.get(commit) or Mergeability()


class Reason(Enum):
    CONFLICT = auto()
    RETURNED = auto()
    """The train tried it, and it conflicts or breaks the checks there."""
    FAILS_ON_TRUNK = auto()
    STRANDED = auto()
    """It is built on a change that will never land."""
    CRITIQUE = auto()
    CHECK_FAILS = auto()
    NOT_CHECKED = auto()
    CANNOT_CHECK = auto()
    """The checks could not run, or its base fails them too."""
    WRONG_SETTINGS = auto()
    STACKED = auto()
    """It is built on a change that is not ready."""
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
"""The train merges and tests for itself, so these keep nothing off it."""


class Blocker(NamedTuple):
    reason: Reason
    who: Party
    words: str
    in_short: str = ""
    """For its author and for a row, where `words` would not say what is wrong."""
    results: tuple[Result, ...] = ()
    other: str = ""
    """The id of the change that it waits for."""

    @property
    def summary(self) -> str:
        return self.in_short or self.words


def is_trains_verdict(back: Event) -> bool:
    """Whether a `returned` event says that the train tried it. Any other only notes that its author was told."""
    return back.ref == BRANCH and not back.text.startswith(_HOLDS)


def _stands(event: Event, settings: Settings) -> bool:
    """A failure may have been the settings' fault, so it counts only until they change."""
    return event.settings in ("", settings.checks_fingerprint)


def train_return(proposal: Proposal, context: GateContext) -> Event | None:
    """Why the train sent this commit back, unless that cause is known to have gone."""
    back, now, chosen = proposal.returned, context.git_says(proposal.commit), context.settings
    if not back or not is_trains_verdict(back):
        return None
    named = (chosen.worktrees.setup, *(each for one in chosen.profiles.values() for each in one.commands))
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
    if run and failed and _stands(run, context.settings):
        reason, where = (
            (Reason.FAILS_ON_TRUNK, f" once it is merged into {run.ref}")
            if run.base
            else (Reason.CHECK_FAILS, "")
        )
        yield Blocker(
            reason, Party.AUTHOR, f"A check is failing{where}: {failed[0].in_words}.", results=run.results
        )
    elif run and run.text and _stands(run, context.settings):
        yield Blocker(Reason.CANNOT_CHECK, Party.OPERATOR, run.text, results=run.base_results)
    elif failed or len(run.results if run else ()) != len(commands):
        yield Blocker(
            Reason.NOT_CHECKED,
            Party.OPERATOR,
            f"The checks have not been run on commit {short(proposal.commit)}.",
        )


def _of_merging(proposal: Proposal, context: GateContext) -> Iterator[Blocker]:
    back, now = train_return(proposal, context), context.git_says(proposal.commit)
    if not (back and back.results):
        yield from of_checks(proposal, context)
    # A train that is running keeps to its own trunk, wherever the operator's checkout goes.
    if now.conflicts and not (context.is_tended and context.train.trunk not in ("", now.trunk)):
        words = f"Merge conflict in {one_line(listed(now.conflicts), 400)}, against {now.trunk}."
        yield Blocker(Reason.CONFLICT, Party.AUTHOR, words)
    if back:
        yield Blocker(
            Reason.RETURNED, Party.AUTHOR, f"The train sent it back. {back.text}", results=back.results
        )


def beneath(proposal: Proposal, others: Mapping[str, Proposal]) -> dict[str, set[str]]:
    """The commits of each other proposal that it holds, even if that was submitted later."""
    later = {
        other.id: {other.commit}
        for other in others.values()
        if other.commit in proposal.revision.own
        and other.id != proposal.id
        and other.state == OPEN
        and (other.standing or (other.commit != proposal.commit and proposal.id not in other.revision.holds))
    }
    return later | {other: set(commits) for other, commits in proposal.revision.holds.items()}


def _of_one_beneath(
    other: Proposal | None, held: set[str], context: GateContext
) -> tuple[Reason, str] | None:
    if other is None or other.state not in (OPEN, MERGED):
        return Reason.STRANDED, f"which was {other.state}" if other else "which can't be read"
    if not held <= other.commits:
        return Reason.STRANDED, "which has since been rewritten without them"
    if other.state == MERGED or context.git_says(other.commit).landed:
        return None
    if other.standing or other.damage or train_return(other, context):
        return Reason.STACKED, "which is blocked"
    if not other.has_its_quorum:
        return Reason.STACKED, "which is not approved"
    is_whole = other.commit in held or context.train.carries(other.id, other.commit)
    return None if is_whole else (Reason.STACKED, "but not all of them, so that must land first")


def _of_stack(proposal: Proposal, context: GateContext) -> Iterator[Blocker]:
    for other_id, held in beneath(proposal, context.proposals).items():
        if found := _of_one_beneath(other := context.proposals.get(other_id), held, context):
            words = f"{_HOLDS} {short(other_id)}{f' ({other.summary})' if other else ''}, {found[1]}."
            if found[0] is Reason.STRANDED:
                yield Blocker(found[0], Party.AUTHOR, f"{words} Make its own changes again without them.")
            else:
                yield Blocker(found[0], Party.NOBODY, words, other=other_id)


def _of_review(proposal: Proposal, settings: Settings) -> Iterator[Blocker]:
    if not proposal.has_its_quorum:
        silent = listed(
            n for n in proposal.reviewers if n not in proposal.approvals and not settings.has_left(n)
        )
        yield Blocker(
            Reason.NEEDS_APPROVAL,
            Party.REVIEWERS,
            f"The quorum ({proposal.submitted.quorum}) is not met: commit {short(proposal.commit)} has "
            f"{count(len(proposal.approvers), 'approval')}, and needs {proposal.needed}. "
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


def of(proposal: Proposal, context: GateContext) -> Iterator[Blocker]:
    """For an open proposal. One that is aboard has been merged and tested, and has met its deadline."""
    is_aboard = context.train.carries(proposal.id, proposal.commit)
    yield from () if is_aboard else _of_merging(proposal, context)
    yield from _of_stack(proposal, context)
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
