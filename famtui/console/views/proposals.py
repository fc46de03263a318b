"""Proposals: each with its gate, its diff with the critiques at their lines, and its checks. Claims too."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.checks.claims import FAILED, HELD, UNCHECKED, Claim
from famstore.checks.cleanroom import Result
from famstore.errors import Refused
from famstore.oversight.findings.items import ALL
from famstore.proposals import diff, gate
from famstore.proposals.fold import OPEN, Event, Proposal
from famstore.proposals.gate import Gate
from famstore.text import clock_time, listed, short, span, uncoloured
from famtui.console.content import (
    GAP,
    Block,
    Cell,
    Column,
    Detail,
    Part,
    Span,
    Table,
    fact,
    heading,
    line,
    text_parts,
)
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.view import AGE, Details, Place, Scene, View, places_table, rows_of

ENDED, CLAIMS = "ended", "claims"
_CLAIM_TONES = {UNCHECKED: PLAIN, HELD: GOOD, FAILED: BAD}
_CHECK_TONES = {gate.PASSED: GOOD, gate.FAILING: BAD}
_LINE_TONES = {"+": GOOD, "-": WARN, "@": ACCENT, " ": DIM}
_MOST_LINES = 5000


class Judged(NamedTuple):
    target: Proposal
    gate: Gate


def _state(judged: Judged) -> Span:
    proposal, verdict = judged
    if proposal.state != OPEN:
        return proposal.state, DIM
    if verdict.is_open:
        return "gate open", GOOD
    if verdict.checks == gate.FAILING or proposal.standing:
        return "blocked" if proposal.standing else "failing", BAD
    if verdict.overdue:
        return "overdue", WARN
    return "approved" if verdict.awaits_only_checks else "in review", ACCENT


def _cells(item: Judged | Claim, now: float) -> Sequence[Cell]:
    if isinstance(item, Claim):
        return (
            (item.state, _CLAIM_TONES[item.state]),
            item.author,
            f"claim: {item.summary}",
            (span(now - item.ts), DIM),
        )
    return _state(item), item.target.author, item.target.summary, (span(now - item.target.revision.ts), DIM)


def places(scene: Scene) -> Table:
    snapshot = scene.snapshot
    each = [
        Place(OPEN, "Open", len(snapshot.proposals)),
        Place(ENDED, "Ended"),
        Place(CLAIMS, "Claims", len(snapshot.claims)),
    ]
    return places_table("Evidence", [Place(ALL, "All"), *each])


def judged(proposal: Proposal, scene: Scene) -> Judged:
    return Judged(proposal, gate.gate(proposal, scene.snapshot.settings, scene.now))


def table(scene: Scene, place: str, depth: int) -> Table:
    items: list[Judged | Claim] = []
    if place in (ALL, OPEN):
        items += sorted(
            (judged(p, scene) for p in scene.snapshot.proposals), key=lambda j: len(j.gate.reasons)
        )
    if place in (ALL, CLAIMS):
        items += sorted(
            scene.snapshot.claims, key=lambda c: ((FAILED, UNCHECKED, HELD).index(c.state), -c.ts)
        )
    ended = scene.history.ledgers.proposals(ended=True, most=depth) if place in (ALL, ENDED) else ()
    return Table(
        "Claims" if place == CLAIMS else "Proposals",
        (Column(9), scene.name_column, Column(), AGE._replace(needs=44)),
        rows_of(
            [*items, *(judged(p, scene) for p in reversed(ended))],
            lambda item: getattr(item, "target", item).id,
            _cells,
        ),
        "Nothing here. Commits that agents put up for review are listed, with the claims that they make.",
        older=int(len(ended) == depth),
    )


def _result(result: Result) -> list[Part]:
    output = uncoloured(result.output).strip()[-400 if result.passed else -6000 :]
    return [
        (line(f"$ {result.command}  ", (result.how, GOOD if result.passed else BAD)),),
        *text_parts(output, DIM),
    ]


def _critique(proposal: Proposal, critique: Event, where: str = "") -> Part:
    standing = critique in proposal.standing
    tone, state = (
        (BAD, "blocking") if standing else (ACCENT, "minor" if critique.severity == "minor" else "answered")
    )
    return (Block(((f"{critique.actor}, {state}{where}: ", tone), critique.text[:4000]), ("  ▲ ", tone)),)


def _file_names(header: str) -> str:
    """`diff --git NAME NAME` names a file twice, unless it was renamed."""
    names = header.removeprefix("diff --git ")
    old, new = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    return old if old == new else names


def _diff(proposal: Proposal, scene: Scene) -> list[Part]:
    try:
        lines, elsewhere = diff.annotated(scene.fam, proposal)
    except Refused as refusal:
        lines, elsewhere = (
            [f"The diff can't be shown: {refusal.cause}"],
            [c.event for c in proposal.critiques],
        )
    parts: list[Part] = [heading("Other critiques")] if elsewhere else []
    for each in elsewhere:
        parts += [
            (line((each.cited, DIM)),),
            _critique(proposal, each, f", {each.file}:{each.line} at {short(each.commit)}"),
        ]
    for number, item in enumerate(lines):
        if isinstance(item, Event):
            parts.append(_critique(proposal, item))
        elif number < _MOST_LINES and item.startswith("diff --git "):
            parts.append(heading(_file_names(item)))
        elif number < _MOST_LINES and item:
            parts.append((line((item[:1000].removesuffix("\r"), _LINE_TONES.get(item[0], DIM))),))
    if len(lines) > _MOST_LINES:
        parts.append((line((f"… and {len(lines) - _MOST_LINES:,} more lines", DIM)),))
    return parts


def _standing(item: Judged) -> list[Block]:
    proposal, verdict = item
    if proposal.state != OPEN:
        merge = proposal.history[-1].merge_commit
        return [fact("State", proposal.state, (f"  as {short(merge)}" if merge else "", DIM))]
    reasons = (Block((reason,), ("  - ", DIM)) for reason in verdict.reasons)
    return [fact("Gate", ("open", GOOD) if verdict.is_open else ("shut", BAD)), *reasons]


def proposal_detail(item: Judged, scene: Scene) -> Detail:
    proposal, verdict = item
    reviews = listed(
        (f"{name} {'✓' if name in proposal.approvals else '–'}" for name in proposal.reviewers), 12
    )
    facts = [
        *_standing(item),
        *(Block(((caution, WARN),), ("  ! ", WARN)) for caution in verdict.cautions),
        fact("Commit", short(proposal.commit), (f"  by {proposal.author}", DIM)),
        fact("Reviews", reviews, (f"  needs {proposal.needed}", DIM)),
        fact(
            "Checks",
            (verdict.checks, _CHECK_TONES.get(verdict.checks, WARN)),
            (f"  profile {proposal.submitted.profile}", DIM),
        ),
    ]
    evaluation = proposal.evaluation(
        gate.commands_for(proposal.submitted.profile, scene.snapshot.settings) or ()
    )
    results = [part for result in (evaluation.results if evaluation else ()) for part in _result(result)]
    history = tuple(
        fact(clock_time(e.ts, scene.now), f"{e.event} by {e.actor}", width=7) for e in proposal.history[-20:]
    )
    parts = [tuple(facts), *([(GAP,), *results] if results else []), *_diff(proposal, scene), (GAP, *history)]
    return Detail(f"{short(proposal.id)} · {proposal.summary}", parts)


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
    history = [fact(clock_time(claim.ts, scene.now), f"claimed by {claim.author}", width=7)]
    history += [
        fact(clock_time(r.ts, scene.now), f"{HELD if r.held else FAILED} for {r.actor}", width=7)
        for r in claim.runs[-20:]
    ]
    return Detail(f"{short(claim.id)} · claim", [tuple(facts), *output, (GAP, *history)])


_DETAILS: Details = {
    Judged: proposal_detail,
    Proposal: lambda one, scene: proposal_detail(judged(one, scene), scene),
    Claim: claim_detail,
}
VIEW = View("Proposals", "Prop", "8", table, _DETAILS, places, for_reading=True, stacked=True)
