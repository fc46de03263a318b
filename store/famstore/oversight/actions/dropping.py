"""Leaving one change out of the train. Only what needs that change comes off with it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from famstore.errors import NotFound, Refused
from famstore.fam import registry
from famstore.fam.handles import Fam, Operator
from famstore.oversight import handled
from famstore.oversight.actions import landing, undo
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.pipeline import landed, needs, read_context
from famstore.proposals import logs
from famstore.proposals.fold import OPEN, Proposal
from famstore.tasks import task, waiting
from famstore.text import count, listed, one_line, short
from famstore.train import forecast, planner


class Consequences(NamedTuple):
    """Of taking one change off the train."""

    above: Sequence[Proposal]
    """Those aboard that need it."""
    others_come_off: bool
    lines: Sequence[str]


def consequences(fam: Fam, seen: Proposal) -> Consequences | None:
    """None if it is not aboard."""
    if not (context := read_context(fam)).train.carries(seen.id, seen.commit):
        return None
    aboard = planner.staying(context)
    above = needs.above(seen.id, aboard, context)
    off = {one.id for one in (seen, *above)}
    rest = [one for one in aboard if one.id not in off]
    clashes = forecast.conflicts(registry.operator_checkout(fam), context.train, rest, [seen, *above])
    lines = [f"“{one.summary}” needs it, so that comes off too, and waits for it." for one in above]
    for one, paths in clashes:
        where = one_line(listed(paths), 200)
        lines.append(
            f"“{one.summary}” no longer applies in {where}, so {one.author} will be asked to settle that."
        )
    if number := len(rest) - len(clashes):
        stay = "stays aboard, and is" if number == 1 else "stay aboard, and are"
        lines.append(f"{count(number, 'other change')} {stay} tested again. No agent is woken for that.")
    return Consequences(above, bool(above or clashes), lines)


def _drop(operator: Operator, seen: Proposal, above: Sequence[Proposal]) -> Report:
    fam, batch = operator.writable(), undo.Batch()
    with logs.changing(operator, seen.id) as (now, log):
        if now.commit != seen.commit:
            raise Refused(landed.CHANGED, remedy="Look at it again.")
        log.append(event := logs.event(operator, "dropped", commit=seen.commit))
    handled.note(fam, seen.author, *(one.id for one in above))
    way_back = undo.of_event(fam, batch, seen.id, event.id, was_aboard=True)
    logs.announce(operator, seen.id, "drop", "took it off the train.", undo=way_back)
    also = f", and took off what needs it: {listed(f'“{one.summary}”' for one in above)}" if above else ""
    return Report(
        f"Dropped “{seen.summary}”{also}.",
        undoable=undo.is_next(fam, batch),
        data={"dropped": seen.id, "waiting": [one.id for one in above]},
        afterwards=partial(landing.rebuild, operator),
    )


def _named(fam: Fam, reference: str) -> Proposal:
    """By its own id, or by its task's."""
    try:
        return logs.find_open(fam, reference)
    except NotFound:
        with suppress(Refused):
            for one in logs.Reader(fam).of_task(task.find(fam, reference).id):
                if one.state == OPEN:
                    return one
        raise


def drop(operator: Operator, reference: str) -> Preview:
    fam = operator.writable()
    if not (found := consequences(fam, seen := _named(fam, reference))):
        raise Refused(
            f"Change {short(seen.id)} is not on the train.", remedy="`famtui proposal withdraw` ends it."
        )
    lines = [f"Takes {seen.author}'s change off the train. Its commit stays in the repo.", *found.lines]
    ids = [each for one in (seen, *found.above) for each in one.tasks]
    if later := waiting.Waiters(task.readable(fam, task.OPEN)).behind(ids, are_lost=True):
        lines.append(
            f"That holds up what waits for it in the queue: {listed((one.name for one in later), 8)}."
        )
    return Preview(
        f"Drop “{seen.summary}”?", "Drop", tuple(lines), partial(_drop, operator, seen, found.above)
    )
