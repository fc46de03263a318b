"""The brief: a few lines on Home, and the whole of it on request."""

from collections.abc import Iterator

from famstore.oversight.reports.brief import Brief
from famstore.text import clock_time
from famtui.console.content import GAP, Block, Cell, Detail, Part, dotted, fact, heading, line
from famtui.console.tones import DIM, GOOD, STRONG
from famtui.console.views.parts import evidence_blocks

_MOST_LISTED = 200


def since(brief: Brief, now: float) -> str:
    return f"since {clock_time(brief.since, now)}" if brief.marked else "last 24h"


def in_a_line(brief: Brief, now: float, is_of_a_plan: bool) -> str:
    """Home's sentence has counted a plan's tasks."""
    counts = brief.counts()[bool(is_of_a_plan and brief.tasks_done) :]
    return f"{since(brief, now)}: {', '.join(counts) or 'nothing else'}"


def _labelled(title: str, number: int | None, cells: list[Cell]) -> list[Cell]:
    return [(f"{title:<15}", DIM), (f"{number or '':>2}  ", STRONG), *cells]


def lines(brief: Brief, room: int) -> list[list[Cell]]:
    """Each section's newest items, for a Home that has no plan to tell of."""
    found = []
    for title, items in brief.sections().items():
        texts = [item.id if title == "Sessions ended" else item.summary for item in reversed(items[-8:])]
        found += [_labelled(title, len(items), dotted(texts))] if items else []
    if busy := [one for one in brief.account.agents if one.tasks or one.spend.runs]:
        each = (cell for one in busy for cell in ((" · ", DIM), (f"{one.actor} ", STRONG), one.in_words()))
        found.append(_labelled("Agents", len(busy), list(each)[1:]))
    return found[:room]


def _account(brief: Brief) -> Iterator[Part]:
    account = brief.account
    if account.plan:
        yield GAP, line((account.plan.in_words(), STRONG), (f"  {account.plan.file}", DIM))
    if account.ready:
        yield heading(f"Ready to land{account.untested}")
        for one in account.said[:_MOST_LISTED]:
            yield Block((one.summary,), ("✓ ", GOOD)), *evidence_blocks(one.evidence)
    if account.undone:
        yield heading("Not done")
        yield from ((Block((one.summary, (f"  {one.why}", DIM)), ("- ", DIM)),) for one in account.undone)
        if more := account.undone_total - len(account.undone):
            yield (line((f"and {more:,} more", DIM)),)
    if account.agents:
        yield heading(f"Cost: {brief.spend.in_words()}" if brief.spend.runs else "Agents")
        yield from ((fact(one.actor, one.in_words(), width=13),) for one in account.agents)


def detail(brief: Brief, now: float) -> Detail:
    found: list[Part] = [(line(f"{', '.join(brief.counts()) or 'Nothing new'}."),), *_account(brief)]
    for title, items in brief.sections().items():
        found += [heading(title)] if items else []
        for item in reversed(items[-_MOST_LISTED:]):
            who = f"  {item.actor} in {item.id}" if len(item.id) != 32 else f"  {item.actor}"
            found.append((fact(clock_time(item.ts, now), item.summary, (who, DIM), width=7),))
        if len(items) > _MOST_LISTED:
            found.append((GAP, line((f"and {len(items) - _MOST_LISTED:,} earlier ones", DIM))))
    return Detail(since(brief, now).capitalize(), found)
