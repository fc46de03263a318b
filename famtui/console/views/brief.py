"""The brief: a few lines on Home, and the whole of it on request."""

from famstore.oversight.reports.brief import Brief
from famstore.text import clock_time
from famtui.console.content import GAP, Cell, Detail, Part, dotted, fact, heading, line
from famtui.console.tones import DIM, STRONG

_MOST_LISTED = 200


def since(brief: Brief, now: float) -> str:
    return f"since {clock_time(brief.since, now)}" if brief.marked else "last 24h"


def in_a_line(brief: Brief, now: float) -> str:
    return f"{since(brief, now)}: {', '.join(brief.counts()) or 'nothing new'}"


def the_rest(brief: Brief, now: float) -> str:
    """What `lines` leaves out."""
    if not (rest := brief.other_counts()):
        return since(brief, now) if brief.counts() else in_a_line(brief, now)
    return f"{since(brief, now)}: {', '.join(rest)}"


def lines(brief: Brief) -> list[list[Cell]]:
    """Each section's newest items."""
    found: list[list[Cell]] = []
    for title, items in brief.sections().items():
        texts = [item.id if title == "Sessions ended" else item.summary for item in reversed(items[-8:])]
        found += [[(f"{title:<15}", DIM), (f"{len(items):>2}  ", STRONG), *dotted(texts)]] if items else []
    return found


def detail(brief: Brief, now: float) -> Detail:
    found: list[Part] = [(line(f"{', '.join(brief.counts()) or 'Nothing new'}."),)]
    if brief.spend.runs:
        found.append(heading(f"Cost: {brief.spend.in_words()}"))
        found += ((fact(actor, spent.in_words(), width=13),) for actor, spent in brief.spend_by_agent.items())
    for title, items in brief.sections().items():
        found += [heading(title)] if items else []
        for item in reversed(items[-_MOST_LISTED:]):
            who = f"  {item.actor} in {item.id}" if len(item.id) != 32 else f"  {item.actor}"
            found.append((fact(clock_time(item.ts, now), item.summary, (who, DIM), width=7),))
        if len(items) > _MOST_LISTED:
            found.append((GAP, line((f"and {len(items) - _MOST_LISTED:,} earlier ones", DIM))))
    return Detail(since(brief, now).capitalize(), found)
