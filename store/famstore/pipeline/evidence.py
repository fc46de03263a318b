"""All that is said of a change: what its log has, and what follows from the settings and the train."""

from collections.abc import Iterator
from zlib import crc32

from famstore.evidence import caveats, paths
from famstore.evidence.observation import Observation, in_order
from famstore.fam.names import OPERATOR
from famstore.fam.settings import Profile, Settings
from famstore.pipeline.context import GateContext
from famstore.proposals.fold import OPEN, Proposal
from famstore.text import listed, one_line, span


def terms(proposal: Proposal, chosen: Settings) -> str:
    """Changes with the settings that say what is compared."""
    profiles = [chosen.profiles.get(name) for name in ("default", proposal.submitted.profile)]
    return f"{crc32(ascii((profiles, chosen.review.tests)).encode()):08x}"


def can_differ(proposal: Proposal, chosen: Settings) -> bool:
    """Whether a comparison could show anything. With names it can, even if only code has changed."""
    profiles = (chosen.profiles.get(name, Profile()) for name in ("default", proposal.submitted.profile))
    if not any(profile.commands for profile in profiles):
        return False
    roles = set(paths.roles(proposal.revision.paths, chosen).values())
    return bool(roles.intersection(paths.OF_THE_TESTS) or (chosen.reports and paths.Role.CODE in roles))


def is_due(proposal: Proposal, context: GateContext, *, trusts_agents: bool = False) -> bool:
    """Whether it has yet to be compared. One that could not be gets another try once its checks have passed."""
    chosen, made = context.settings, proposal.comparison
    if not made or not (trusts_agents or made.actor == OPERATOR):
        return proposal.state == OPEN and (proposal.revision.observed is None or can_differ(proposal, chosen))
    if made.terms != terms(proposal, chosen):
        return proposal.state == OPEN
    boarded = (car.boarded_at for car in context.train.cars if car.proposal == proposal.id)
    is_unsure = made.settings and proposal.state == OPEN
    return bool(
        is_unsure and (made.settings != chosen.checks_fingerprint or made.ts < max(boarded, default=0))
    )


def _of_its_author(proposal: Proposal) -> Iterator[Observation]:
    yield from caveats.found_in(proposal.title)
    own = (
        c.event
        for c in proposal.critiques
        if (c.event.actor, c.event.commit) == (proposal.author, proposal.commit)
    )
    for text in (*proposal.notes, *(each.text for each in own))[-5:]:
        yield from caveats.of_note(text)
    if proposal.reason:
        yield caveats.of_reason(proposal.reason.text)


def _of_its_review(proposal: Proposal, context: GateContext) -> Iterator[Observation]:
    review = context.settings.review
    flaky = [run.flaky for run in proposal.evaluations[-1:] if run.commit == proposal.commit]
    flaky += [car.flaky] if (car := context.train.by_change.get((proposal.id, proposal.commit))) else []
    for command in filter(None, flaky):
        yield Observation(
            "flaky", f"`{one_line(command, 80)}` failed once, and then passed. It may be flaky."
        )
    for name, approval in proposal.approvals.items():
        if (took := approval.ts - proposal.revision.ts) < review.hasty_within and name != OPERATOR:
            yield Observation(
                "hasty", f"{name} approved within seconds ({span(took)} after it was proposed)."
            )
    if review.sensitive and (
        touched := [p for p in proposal.revision.paths if paths.matches(p, review.sensitive)]
    ):
        yield Observation("sensitive", f"It touches sensitive paths: {one_line(listed(touched), 400)}.")


def of(proposal: Proposal, context: GateContext) -> tuple[Observation, ...]:
    """What the operator has let through is still said, and holds no more."""
    holds = proposal.holds
    found = [Observation(each.kind, each.text, each in holds) for each in proposal.observed]
    if not proposal.comparison and is_due(proposal, context):
        found.append(Observation("pending", "Its tests have yet to be compared with the base's."))
    return in_order([*found, *_of_its_author(proposal), *_of_its_review(proposal, context)])
