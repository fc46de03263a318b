"""Contracts: what is owed, soonest first, with the time left."""

from collections.abc import Sequence
from pathlib import Path

from famstore.contracts.contract import OUTSTANDING, Contract, Problem
from famstore.oversight.findings.items import version_of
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
from famtui.console.views.parts import reason_alone
from famtui.console.views.view import Details, Scene, View, rows_of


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
    left = _countdown(item, now)
    return (f"{item.receiver or '?'} → {item.giver or '?'}", tone), (item.summary, tone), (bar, left[1]), left


def table(scene: Scene, place: str, depth: int) -> Table:
    live, closed = scene.snapshot.contracts, scene.history.closed_contracts(depth)
    items = [*live.contracts, *live.problems, *closed]
    return Table(
        "Contracts",
        (Column(12), Column(), Column(6, needs=70), Column(12, right=True)),
        rows_of(items, lambda one: one.id if isinstance(one, Contract) else version_of(one), _cells),
        "Nothing is owed. A contract is listed with who owes what to whom, and the time left.",
        older=int(len(closed) >= depth),
    )


def contract_detail(contract: Contract, scene: Scene) -> Detail:
    receiver, giver = contract.receiver or "an unnamed agent", contract.giver or "an unnamed giver"
    facts = [
        fact("Owed by", (receiver, STRONG), (" to ", DIM), giver),
        fact("State", _countdown(contract, scene.now)),
    ]
    times = {"Issued": contract.issued_at, "Due": contract.deadline, "Closed": contract.consumed_at}
    facts += [fact(label, local(ts)) for label, ts in times.items() if ts]
    if contract.time_to_close is not None:
        closer = f"  closed by {contract.consumed_by or 'someone'}"
        facts.append(fact("Took", span(contract.time_to_close), (closer, DIM)))
    if contract.file:
        facts.append(fact("File", from_home(Path(contract.file))))
    delivery = [heading("Delivery"), *text_parts(contract.delivery)] if contract.delivery else []
    parts = [*text_parts(contract.deliverable), (GAP, *facts), *delivery]
    return Detail(f"{contract.label} · {contract.summary}", parts)


def problem_detail(problem: Problem, scene: Scene) -> Detail:
    cause = line((f"It can't be read: {problem.cause}.", WARN))
    return Detail("Bad contract", [(cause, GAP, fact("File", from_home(Path(problem.file))))])


_DETAILS: Details = {Contract: contract_detail, Problem: problem_detail}
VIEW = View(
    "contracts",
    "tasks",
    table,
    _DETAILS,
    explained={Problem: reason_alone},
)
