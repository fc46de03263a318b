"""Changes: the train in its order, and then the rest, each with its evidence and its diff. Claims too."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.checkouts.train import BRANCH, Train
from famstore.checks.claims import FAILED, HELD, UNCHECKED, Claim
from famstore.evidence.observation import LABELS
from famstore.execution import Result
from famstore.execution.job import in_short
from famstore.fam.names import OPERATOR
from famstore.forge.record import Pull
from famstore.oversight.findings.items import ALL, id_of
from famstore.pipeline import Change, Turn, changes, turns
from famstore.pipeline.blockers import said_on_the_forge
from famstore.proposals.fold import OPEN, Proposal
from famstore.text import listed, short, uncoloured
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
from famtui.console.tones import BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.parts import evidence_blocks, history_parts, staged
from famtui.console.views.view import AGE, Details, Place, Scene, View, rows_of, sectioned

ENDED, CLAIMS = "ended", "claims"
_CLAIM_TONES = {UNCHECKED: PLAIN, HELD: GOOD, FAILED: BAD}
_CHECK_TONES = {changes.PASSED: GOOD, changes.FAILING: BAD}


class Judged(NamedTuple):
    target: Proposal
    change: Change
    turn: Turn | None


def remark(change: Change) -> Span:
    """What matters most of its evidence, in a few words."""
    said = [each for each in change.evidence if LABELS.get(each.kind)]
    if not said:
        return "", PLAIN
    tone = BAD if said[0].holds else WARN if said[0].is_a_concern else DIM
    return LABELS[said[0].kind], tone


def _cells(item: Judged | Claim | Train, now: float) -> Sequence[Cell]:
    if isinstance(item, Train):
        return ("held up", BAD), "", (item.problem, STRONG), "", ""
    if isinstance(item, Claim):
        state = item.state, _CLAIM_TONES[item.state]
        return state, item.author, f"claim: {item.summary}", "", age(now - item.ts)
    one, said = item.target, remark(item.change) if item.turn else ""
    return staged(item.change.stage), one.guest or one.author, one.numbered, said, age(now - one.revision.ts)


def stops(scene: Scene) -> list[Place]:
    numbers = {
        ALL: None,
        OPEN: len(scene.snapshot.proposals),
        ENDED: None,
        CLAIMS: scene.snapshot.claims_made,
    }
    return [
        Place(key, "All" if key == ALL else key.capitalize(), n, view="changes") for key, n in numbers.items()
    ]


def train_in_words(scene: Scene) -> str:
    state = scene.snapshot.train
    tested = listed((f"`{in_short(each)}`" for each in state.commands), 2)
    passes = f"{tested} pass{'es' * (len(state.commands) == 1)}" if tested else "no checks set"
    return "+{:,} −{:,} · {}".format(*state.size, passes)


def judged(proposal: Proposal, scene: Scene) -> Judged:
    change = scene.snapshot.change(proposal, scene.now)
    return Judged(proposal, change, turns.of_change(change, scene.snapshot.crew))


def table(scene: Scene, place: str, depth: int) -> Table:
    state, sections = scene.snapshot.train, dict[str, Sequence[Judged | Claim | Train]]()
    if place in (ALL, OPEN):
        each = {proposal.id: judged(proposal, scene) for proposal in scene.snapshot.proposals}
        aboard = [each.pop(car.proposal) for car in state.cars if car.proposal in each]
        title = f"The train, in order · {train_in_words(scene)}" if aboard else "The train"
        title += f" · {scene.snapshot.pull.name}" * scene.snapshot.pull.is_open
        sections[title] = [*[state] * bool(state.problem), *aboard]
        sections["Not on the train" if aboard else "Open"] = sorted(
            each.values(), key=lambda one: len(one.change.blockers)
        )
    if place in (ALL, CLAIMS):
        states, found = (FAILED, UNCHECKED, HELD), (*scene.snapshot.claims, *scene.history.held_claims(depth))
        sections["Claims"] = sorted(found, key=lambda claim: (states.index(claim.state), -claim.ts))
    older_claims = place in (ALL, CLAIMS) and scene.snapshot.claims_made > depth
    ended = scene.history.ended_proposals(depth) if place in (ALL, ENDED) else ()
    sections["Ended"] = [judged(proposal, scene) for proposal in reversed(ended)]
    title, rows = sectioned(
        {
            name: rows_of(items, lambda item: id_of(getattr(item, "target", item)), _cells)
            for name, items in sections.items()
        }
    )
    live = (each for items in sections.values() for each in items if isinstance(each, Judged) and each.turn)
    said = max([1, *(len(remark(each.change)[0]) for each in live)])
    return Table(
        title or "Changes",
        (
            Column(13),
            scene.name_column._replace(needs=56),
            Column(),
            Column(said, True, 50 + said),
            AGE._replace(needs=64 + said),
        ),
        rows,
        "Nothing here. Commits that agents put up for review are listed, with the claims that they make.",
        older=int(len(ended) == depth or older_claims),
    )


def _result(result: Result) -> list[Part]:
    output = uncoloured(result.output).strip()[-400 if result.passed else -6000 :]
    command = line(f"$ {result.command}  ", (result.how, GOOD if result.passed else BAD))
    return [(command,), *text_parts(output, DIM)]


def _standing(item: Judged, pull: Pull) -> list[Block]:
    proposal, change, turn = item
    if turn is None:
        merge = proposal.history[-1].merge_commit or change.context.git_says(proposal.commit).landed
        return [fact("Stage", change.stage, (f"  as {short(merge)}" if merge else "", DIM))]
    reasons = (Block((reason,), ("  - ", DIM)) for reason in change.reasons)
    is_pushed = pull.is_open and change.is_open and (proposal.id, proposal.commit) in pull.changes
    then = f"  in {pull.name}" if is_pushed else f"  next: {turn.in_words()}"
    return [fact("Stage", staged(change.stage), (then, DIM)), *reasons]


def evidence(item: Judged, scene: Scene) -> list[Part]:
    """Its gate, and what the reviewers and the checks said."""
    proposal, change, _ = item
    reviews = (
        f"{'you' if name == OPERATOR else name} {'✓' if name in proposal.approvals else '–'}"
        for name in (*proposal.reviewers, *proposal.approvers)
    )
    profile = proposal.submitted.profile
    facts = [
        *_standing(item, scene.snapshot.pull),
        *evidence_blocks(
            each for each in change.evidence if each.kind != "note" and not (each.holds and item.turn)
        ),
        *(Block(((doubt, WARN),), ("  ! ", WARN)) for doubt in change.doubts),
        fact("Commit", short(proposal.commit), (f"  by {proposal.guest or proposal.author}", DIM)),
        fact("Reviews", listed(reviews, 12), (f"  needs {proposal.needed}", DIM)),
        fact(
            "Checks",
            (change.checks, _CHECK_TONES.get(change.checks, WARN)),
            (f"  profile {profile}" * (profile != "default"), DIM),
        ),
    ]
    results = [part for result in change.results for part in _result(result)]
    return [tuple(facts), *([(GAP,), *results] if results else [])]


def words_on(proposal: Proposal) -> Part:
    """What its author and its approvers said."""
    said = [(proposal.author, each) for each in (proposal.title.partition("\n")[2], *proposal.notes[-5:])]
    said += ((name, f"Approved. {each.text}") for name, each in proposal.approvals.items())
    heard = (each for each in proposal.history if each.event in ("commented", "failed"))
    said += ((said_on_the_forge(each), each.text[-2000:]) for each in heard)
    return tuple(line((f"{name}: ", STRONG), text.strip()[:8000]) for name, text in said if text.strip())


def proposal_detail(item: Judged, scene: Scene) -> Detail:
    from famtui.console.views import diffs

    proposal = item.target
    parts = [(*words, GAP)] if (words := words_on(proposal)) else []
    parts += evidence(item, scene) + diffs.preview(
        scene.fam, proposal.revision.base, proposal.commit, [proposal]
    )
    return Detail(f"{proposal.numbered} · {short(proposal.id)}", parts + history_parts(proposal, scene))


def _cars(state: Train, scene: Scene) -> list[Part]:
    parts: list[Part] = []
    for car in state.cars:
        one = scene.snapshot.board.proposals.get(car.proposal)
        said = evidence_blocks(scene.snapshot.change(one, scene.now).evidence) if one else []
        parts.append((fact(car.author, car.title, (f"  {short(car.proposal)}", DIM)), *said))
    return parts


def train_detail(state: Train, scene: Scene, why: Part = ()) -> Detail:
    parts: list[Part] = [(*why, GAP)] if why else [(line((state.problem, BAD)), GAP)] if state.problem else []
    parts += text_parts(state.output, DIM)
    parts += _cars(state, scene)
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
    "changes",
    "changes",
    table,
    _DETAILS,
    explained={Train: train_detail},
    shows_git=True,
)
