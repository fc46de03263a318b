"""Proposals: each with its gate, its diff with the critiques at their lines, and its checks. Claims too."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.checkouts.train import BRANCH, Train
from famstore.checks.claims import FAILED, HELD, UNCHECKED, Claim
from famstore.evidence.observation import LABELS
from famstore.execution import Result
from famstore.execution.job import in_short
from famstore.fam.names import OPERATOR
from famstore.oversight.findings.items import ALL, id_of
from famstore.pipeline import Change, Turn, changes, turns
from famstore.proposals.fold import OPEN, Proposal
from famstore.text import count, listed, short, uncoloured
from famtui.console.content import (
    GAP,
    Block,
    Cell,
    Column,
    Detail,
    Part,
    Table,
    age,
    fact,
    line,
    text_parts,
)
from famtui.console.tones import BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.parts import evidence_blocks, history_parts, staged
from famtui.console.views.view import AGE, Details, Place, Scene, View, places_table, rows_of

ENDED, CLAIMS = "ended", "claims"
_CLAIM_TONES = {UNCHECKED: PLAIN, HELD: GOOD, FAILED: BAD}
_CHECK_TONES = {changes.PASSED: GOOD, changes.FAILING: BAD}


class Judged(NamedTuple):
    target: Proposal
    change: Change
    turn: Turn | None


def _cells(item: Judged | Claim | Train, now: float) -> Sequence[Cell]:
    if isinstance(item, Train):
        words = (
            f"{count(len(item.cars), 'change')}, applied {'and checked ' * bool(item.commands)}together on {BRANCH}"
            if item.cars
            else item.problem
        )
        return ("the train", BAD if item.problem else GOOD), "", (words, STRONG), "", ""
    if isinstance(item, Claim):
        return (
            (item.state, _CLAIM_TONES[item.state]),
            item.author,
            f"claim: {item.summary}",
            "",
            age(now - item.ts),
        )
    doubts = [LABELS.get(each.kind, "") for each in item.change.concerns] if item.turn else []
    return (
        staged(item.change.stage),
        item.target.author,
        item.target.summary,
        (doubts[0] if doubts else "", BAD if item.target.holds else WARN),
        age(now - item.target.revision.ts),
    )


def places(scene: Scene) -> Table:
    snapshot = scene.snapshot
    each = [Place(ALL, "All"), Place(OPEN, "Open", len(snapshot.proposals)), Place(ENDED, "Ended")]
    return places_table("Evidence", [*each, Place(CLAIMS, "Claims", snapshot.claims_made)])


def judged(proposal: Proposal, scene: Scene) -> Judged:
    change = scene.snapshot.change(proposal, scene.now)
    return Judged(proposal, change, turns.of_change(change, scene.snapshot.crew))


def table(scene: Scene, place: str, depth: int) -> Table:
    items: list[Judged | Claim | Train] = []
    state = scene.snapshot.train
    if place in (ALL, OPEN):
        each = (judged(proposal, scene) for proposal in scene.snapshot.proposals)
        order = {car.proposal: number for number, car in enumerate(state.cars)}
        items += [state] if state.cars or state.problem else []
        items += sorted(
            each, key=lambda one: (order.get(one.target.id, len(order)), len(one.change.blockers))
        )
    if place in (ALL, CLAIMS):
        states, found = (FAILED, UNCHECKED, HELD), (*scene.snapshot.claims, *scene.history.held_claims(depth))
        items += sorted(found, key=lambda claim: (states.index(claim.state), -claim.ts))
    older_claims = place in (ALL, CLAIMS) and scene.snapshot.claims_made > depth
    ended = scene.history.ended_proposals(depth) if place in (ALL, ENDED) else ()
    items += (judged(proposal, scene) for proposal in reversed(ended))
    return Table(
        "Claims" if place == CLAIMS else "Proposals",
        (Column(12), scene.name_column, Column(), Column(21, True, 76), AGE._replace(needs=44)),
        rows_of(items, lambda item: id_of(getattr(item, "target", item)), _cells),
        "Nothing here. Commits that agents put up for review are listed, with the claims that they make.",
        older=int(len(ended) == depth or older_claims),
    )


def _result(result: Result) -> list[Part]:
    output = uncoloured(result.output).strip()[-400 if result.passed else -6000 :]
    command = line(f"$ {result.command}  ", (result.how, GOOD if result.passed else BAD))
    return [(command,), *text_parts(output, DIM)]


def _standing(item: Judged) -> list[Block]:
    proposal, change, turn = item
    if turn is None:
        merge = proposal.history[-1].merge_commit or change.context.git_says(proposal.commit).landed
        return [fact("Stage", change.stage, (f"  as {short(merge)}" if merge else "", DIM))]
    reasons = (Block((reason,), ("  - ", DIM)) for reason in change.reasons)
    return [fact("Stage", staged(change.stage), (f"  next: {turn.in_words()}", DIM)), *reasons]


def evidence(item: Judged, scene: Scene) -> list[Part]:
    """Its gate, and what the reviewers and the checks said."""
    proposal, change, _ = item
    reviews = (
        f"{'you' if name == OPERATOR else name} {'✓' if name in proposal.approvals else '–'}"
        for name in (*proposal.reviewers, *proposal.approvers)
    )
    profile = proposal.submitted.profile
    facts = [
        *_standing(item),
        *evidence_blocks(each for each in change.evidence if not each.holds or not item.turn),
        *(Block(((doubt, WARN),), ("  ! ", WARN)) for doubt in change.doubts),
        fact("Commit", short(proposal.commit), (f"  by {proposal.author}", DIM)),
        fact("Reviews", listed(reviews, 12), (f"  needs {proposal.needed}", DIM)),
        fact(
            "Checks",
            (change.checks, _CHECK_TONES.get(change.checks, WARN)),
            (f"  profile {profile}" * (profile != "default"), DIM),
        ),
    ]
    results = [part for result in change.results for part in _result(result)]
    return [tuple(facts), *([(GAP,), *results] if results else [])]


def proposal_detail(item: Judged, scene: Scene) -> Detail:
    from famtui.console.views import diffs

    proposal = item.target
    parts = evidence(item, scene) + diffs.preview(
        scene.fam, proposal.revision.base, proposal.commit, [proposal]
    )
    return Detail(f"{short(proposal.id)} · {proposal.summary}", parts + history_parts(proposal, scene))


def _cars(state: Train, scene: Scene) -> list[Part]:
    parts: list[Part] = []
    for car in state.cars:
        one = scene.snapshot.board.proposals.get(car.proposal)
        said = evidence_blocks(scene.snapshot.change(one, scene.now).evidence) if one else []
        parts.append((fact(car.author, car.title, (f"  {short(car.proposal)}", DIM)), *said))
    return parts


def train_detail(state: Train, scene: Scene, why: Part = ()) -> Detail:
    if (
        why and state.cars and not state.problem
    ):  # each change's evidence reads better as a list, so that is first
        return Detail(f"The train · {BRANCH}", [*_cars(state, scene), (GAP, *why)])
    parts: list[Part] = [(*why, GAP)] if why else [(line((state.problem, BAD)), GAP)] if state.problem else []
    parts += text_parts(state.output, DIM)
    parts += _cars(state, scene)
    if state.cars and not why:
        parts += [
            (GAP, fact("Commit", short(state.commit), (f"  on {state.trunk} at {short(state.base)}", DIM)))
        ]
        parts += [(fact("Passes", in_short(command)),) for command in state.commands] or [
            (line((changes.NO_CHECKS, WARN)),)
        ]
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
