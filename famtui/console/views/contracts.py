"""Contracts: what is owed, soonest first, with the time left."""

from collections.abc import Sequence
from pathlib import Path

from famstore.contracts import book
from famstore.contracts.contract import OUTSTANDING, Contract, Problem
from famstore.oversight.findings.items import ALL
from famstore.text import from_home, local, span
from famtui.console.content import (
    GAP,
    Cell,
    Column,
    Detail,
    Span,
    Table,
    fact,
    gauge,
    heading,
    line,
    text_parts,
)
from famtui.console.tones import BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.view import Place, Scene, View, places_table, rows_of

CLOSED = "closed"


def _countdown(contract: Contract, now: float) -> Span:
    if contract.status != OUTSTANDING or contract.deadline is None or contract.is_overdue(now):
        return contract.standing(now), BAD if contract.is_overdue(now) else DIM
    minutes, seconds = divmod(int(contract.deadline - now), 60)
    if minutes < 60:
        return f"{minutes}m{seconds:02d}s left", WARN
    return f"{minutes // 60}h{minutes % 60:02d}m left" if minutes < 48 * 60 else contract.standing(now), GOOD


def _cells(item: Contract | Problem, now: float) -> Sequence[Cell]:
    if isinstance(item, Problem):
        return "", (f"{Path(item.file).name}: {item.cause}", DIM), "", ("unreadable", WARN)
    tone, bar = PLAIN if item.status == OUTSTANDING else DIM, ""
    if item.status == OUTSTANDING and item.deadline and item.issued_at:
        bar = gauge((item.deadline - now) / max(item.deadline - item.issued_at, 1))
    return (
        (f"{item.receiver or '?'} → {item.giver or '?'}", tone),
        (item.summary, tone),
        (bar, _countdown(item, now)[1]),
        _countdown(item, now),
    )


def places(scene: Scene) -> Table:
    owed = scene.snapshot.contracts.contracts
    late = BAD if any(contract.is_overdue(scene.now) for contract in owed) else DIM
    return places_table(
        "Contracts", [Place(ALL, "All"), Place(OUTSTANDING, "Owed", len(owed), late), Place(CLOSED, "Closed")]
    )


def table(scene: Scene, place: str, depth: int) -> Table:
    live = scene.snapshot.contracts
    closed = book.closed(scene.fam, scene.history.ledgers.scanner, depth) if place != OUTSTANDING else []
    items = [*(() if place == CLOSED else (*live.contracts, *live.problems)), *closed]
    return Table(
        "Contracts",
        (Column(12), Column(), Column(6, needs=70), Column(12, right=True)),
        rows_of(
            items, lambda item: item.id if isinstance(item, Contract) else f"{item.file} {item.cause}", _cells
        ),
        "Nothing is owed. A contract is listed with who owes what to whom, and the time left.",
        older=int(len(closed) >= depth),
    )


def contract_detail(contract: Contract, scene: Scene) -> Detail:
    facts = [
        fact(
            "Owed by",
            (contract.receiver or "an unnamed agent", STRONG),
            (" to ", DIM),
            contract.giver or "an unnamed giver",
        ),
        fact("State", _countdown(contract, scene.now)),
    ]
    times = {"Issued": contract.issued_at, "Due": contract.deadline, "Closed": contract.consumed_at}
    facts += [fact(label, local(ts)) for label, ts in times.items() if ts]
    if contract.time_to_close is not None:
        facts.append(
            fact(
                "Took",
                span(contract.time_to_close),
                (f"  closed by {contract.consumed_by or 'someone'}", DIM),
            )
        )
    if contract.file:
        facts.append(fact("File", from_home(Path(contract.file))))
    delivery = [heading("Delivery"), *text_parts(contract.delivery)] if contract.delivery else []
    return Detail(
        f"{contract.label} · {contract.summary}",
        [*text_parts(contract.deliverable), (GAP, *facts), *delivery],
    )


def problem_detail(problem: Problem, scene: Scene) -> Detail:
    return Detail(
        "Bad contract",
        [
            (
                line((f"It can't be read: {problem.cause}.", WARN)),
                GAP,
                fact("File", from_home(Path(problem.file))),
            )
        ],
    )


VIEW = View(
    "Contracts",
    "Contr",
    "9",
    table,
    {Contract: contract_detail, Problem: problem_detail},
    places,
    stacked=True,
)
