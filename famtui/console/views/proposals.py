"""Proposals: each with its gate, its diff with the critiques at their lines, and its checks. Claims too."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.checkouts.train import BRANCH, Train
from famstore.checks.claims import FAILED, HELD, UNCHECKED, Claim
from famstore.checks.cleanroom import Result
from famstore.fam.names import OPERATOR
from famstore.oversight.findings.items import ALL, id_of
from famstore.plans import offers
from famstore.proposals import gate
from famstore.proposals.fold import OPEN, Proposal
from famstore.proposals.gate import Gate
from famstore.text import count, listed, short, uncoloured
from famtui.console.content import (
    GAP,
    Block,
    Cell,
    Column,
    Detail,
    Part,
    Span,
    Table,
    age,
    fact,
    line,
    text_parts,
)
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.parts import history_parts
from famtui.console.views.view import AGE, Details, Place, Scene, View, places_table, rows_of

ENDED, CLAIMS = "ended", "claims"
_CLAIM_TONES = {UNCHECKED: PLAIN, HELD: GOOD, FAILED: BAD}
_CHECK_TONES = {gate.PASSED: GOOD, gate.FAILING: BAD}


class Judged(NamedTuple):
    target: Proposal
    gate: Gate


def state_of(judged: Judged) -> Span:
    proposal, verdict = judged
    if verdict.state != OPEN:
        return verdict.state, DIM
    if verdict.is_aboard and verdict.is_open:
        return "on train", GOOD
    if proposal.returned and not verdict.prospect.conflicts:
        return "sent back", BAD
    if verdict.prospect.conflicts:
        return "conflict", BAD
    if verdict.is_open:
        return "gate open", GOOD
    if not verdict.for_its_author and offers.reviewers(proposal, offers.Offers()) == [OPERATOR]:
        return "your turn", ACCENT
    if verdict.checks == gate.FAILING or proposal.standing:
        return "blocked" if proposal.standing else "failing", BAD
    if verdict.overdue:
        return "overdue", WARN
    return "approved" if verdict.awaits_only_checks else "in review", ACCENT


def _cells(item: Judged | Claim | Train, now: float) -> Sequence[Cell]:
    if isinstance(item, Train):
        words = (
            f"{count(len(item.cars), 'change')}, merged and checked together on {BRANCH}"
            if item.cars
            else item.problem
        )
        return ("the train", BAD if item.problem else GOOD), "", (words, STRONG), ""
    if isinstance(item, Claim):
        return (
            (item.state, _CLAIM_TONES[item.state]),
            item.author,
            f"claim: {item.summary}",
            age(now - item.ts),
        )
    return state_of(item), item.target.author, item.target.summary, age(now - item.target.revision.ts)


def places(scene: Scene) -> Table:
    snapshot = scene.snapshot
    each = [Place(ALL, "All"), Place(OPEN, "Open", len(snapshot.proposals)), Place(ENDED, "Ended")]
    return places_table("Evidence", [*each, Place(CLAIMS, "Claims", snapshot.claims_made)])


def judged(proposal: Proposal, scene: Scene) -> Judged:
    return Judged(proposal, scene.snapshot.gate_of(proposal, scene.now))


def table(scene: Scene, place: str, depth: int) -> Table:
    items: list[Judged | Claim | Train] = []
    state = scene.snapshot.train
    if place in (ALL, OPEN):
        each = (judged(proposal, scene) for proposal in scene.snapshot.proposals)
        order = {car.proposal: number for number, car in enumerate(state.cars)}
        items += [state] if state.cars or state.problem else []
        items += sorted(each, key=lambda one: (order.get(one.target.id, len(order)), len(one.gate.reasons)))
    if place in (ALL, CLAIMS):
        states, found = (FAILED, UNCHECKED, HELD), (*scene.snapshot.claims, *scene.history.held_claims(depth))
        items += sorted(found, key=lambda claim: (states.index(claim.state), -claim.ts))
    older_claims = place in (ALL, CLAIMS) and scene.snapshot.claims_made > depth
    ended = scene.history.ended_proposals(depth) if place in (ALL, ENDED) else ()
    items += (judged(proposal, scene) for proposal in reversed(ended))
    return Table(
        "Claims" if place == CLAIMS else "Proposals",
        (Column(9), scene.name_column, Column(), AGE._replace(needs=44)),
        rows_of(items, lambda item: id_of(getattr(item, "target", item)), _cells),
        "Nothing here. Commits that agents put up for review are listed, with the claims that they make.",
        older=int(len(ended) == depth or older_claims),
    )


def _result(result: Result) -> list[Part]:
    output = uncoloured(result.output).strip()[-400 if result.passed else -6000 :]
    command = line(f"$ {result.command}  ", (result.how, GOOD if result.passed else BAD))
    return [(command,), *text_parts(output, DIM)]


def _standing(item: Judged) -> list[Block]:
    proposal, verdict = item
    if verdict.state != OPEN:
        merge = proposal.history[-1].merge_commit or verdict.prospect.landed
        return [fact("State", verdict.state, (f"  as {short(merge)}" if merge else "", DIM))]
    reasons = (Block((reason,), ("  - ", DIM)) for reason in verdict.reasons)
    return [fact("Gate", ("open", GOOD) if verdict.is_open else ("shut", BAD)), *reasons]


def evidence(item: Judged, scene: Scene) -> list[Part]:
    """Its gate, and what the reviewers and the checks said."""
    proposal, verdict = item
    reviews = (
        f"{'you' if name == OPERATOR else name} {'✓' if name in proposal.approvals else '–'}"
        for name in (*proposal.reviewers, *proposal.approvers)
    )
    profile = proposal.submitted.profile
    facts = [
        *_standing(item),
        *(Block(((caution, WARN),), ("  ! ", WARN)) for caution in verdict.cautions),
        fact("Commit", short(proposal.commit), (f"  by {proposal.author}", DIM)),
        fact("Reviews", listed(reviews, 12), (f"  needs {proposal.needed}", DIM)),
        fact(
            "Checks",
            (verdict.checks, _CHECK_TONES.get(verdict.checks, WARN)),
            (f"  profile {profile}" * (profile != "default"), DIM),
        ),
    ]
    evaluation = proposal.evaluation(
        gate.commands_for(profile, scene.snapshot.settings) or (), verdict.prospect.head
    )
    results = [
        part
        for result in (proposal.returned and proposal.returned.results)
        or (evaluation.results if evaluation else ())
        for part in _result(result)
    ]
    return [tuple(facts), *([(GAP,), *results] if results else [])]


def proposal_detail(item: Judged, scene: Scene) -> Detail:
    from famtui.console.views import diffs

    proposal = item.target
    parts = evidence(item, scene) + diffs.preview(
        scene.fam, proposal.revision.base, proposal.commit, [proposal]
    )
    return Detail(f"{short(proposal.id)} · {proposal.summary}", parts + history_parts(proposal, scene))


def train_detail(state: Train, scene: Scene, why: Part = ()) -> Detail:
    parts: list[Part] = [(*why, GAP)] if why else [(line((state.problem, BAD)), GAP)] if state.problem else []
    parts += text_parts(state.output, DIM)
    parts += [(fact(car.author, car.title, (f"  {short(car.proposal)}", DIM)),) for car in state.cars]
    if state.cars and not why:
        parts += [
            (GAP, fact("Commit", short(state.commit), (f"  on {state.trunk} at {short(state.base)}", DIM)))
        ]
        parts += [(fact("Passes", command),) for command in state.commands]
    return Detail(f"The train · {BRANCH}", parts)


def claim_detail(claim: Claim, scene: Scene) -> Detail:
    facts = [
        line((claim.text[:4000], STRONG)),
        GAP,
        fact("State", (claim.state, _CLAIM_TONES[claim.state])),
        fact("Commit", short(claim.commit), (f"  by {claim.author}", DIM)),
        fact("Command", claim.command),
        *([fact("Prints", claim.expect[:2000])] if claim.expect else []),
    ]
    output = [(GAP,), *_result(result)] if claim.runs and (result := claim.runs[-1].result) else []
    return Detail(f"{short(claim.id)} · claim", [tuple(facts), *output, *history_parts(claim, scene)])


_DETAILS: Details = {
    Judged: proposal_detail,
    Proposal: lambda one, scene: proposal_detail(judged(one, scene), scene),
    Claim: claim_detail,
    Train: train_detail,
}
VIEW = View(
    "Proposals",
    "8",
    table,
    _DETAILS,
    places,
    {Train: train_detail},
    for_reading=True,
    stacked=True,
    shows_git=True,
    is_empty=lambda scene: not (scene.snapshot.proposals or scene.snapshot.claims_made),
)
