"""Decides what stays on the train, and which parts of a line of changes to test. These are pure functions."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from famstore.fam.settings import Settings
from famstore.pipeline import changes, needs
from famstore.pipeline.context import GateContext
from famstore.pipeline.stages import ABOARD
from famstore.proposals.fold import Proposal


def commands_for(settings: Settings, proposals: Sequence[Proposal]) -> tuple[str, ...]:
    """The default profile's, and those of any other that is aboard."""
    return settings.checks("default", *(one.submitted.profile for one in proposals))


def staying(context: GateContext) -> list[Proposal]:
    """The proposals aboard that may stay: not revised, blocked or ended since, nor in need of one that is."""
    aboard = (context.proposals.get(car.proposal) for car in context.train.cars)
    fit = {one.id: one for one in aboard if one and changes.judge(one, context).stage in ABOARD}
    for one in needs.in_order(list(fit.values()), context):
        if any(need.id not in fit for need in needs.of(one, context)):
            fit.pop(one.id, None)
    return list(fit.values())


def without(aboard: Sequence[Proposal], left: Collection[Proposal], context: GateContext) -> list[Proposal]:
    """Those that would stay if these came off."""
    off = {each.id for one in left for each in (one, *needs.above(one.id, aboard, context))}
    return [one for one in aboard if one.id not in off]


def is_whole(context: GateContext, trunk: str, head: str) -> bool:
    """Whether the train is true to the trunk, the settings, and whatever has become of those aboard."""
    train, kept = context.train, staying(context)
    if (trunk, head, len(kept)) != (train.trunk, train.base, len(train.cars)):
        return False
    return not kept or (train.is_linear and set(commands_for(context.settings, kept)) <= set(train.commands))


def to_test(length: int, failed: Collection[int], running: Collection[int], slots: int) -> set[int]:
    """Which tests should be running. Each is named by how many of the line's first changes it has.

    All that is waiting is tested at once, on top of any batch that is under test. After a failure, the slots
    halve what lies before it. Only the test of one change can blame it.
    """
    if not failed:
        return {*running, length} if len(running) < slots else set(running)
    if (first := min(failed)) == 1:
        return {1}
    wanted = {each for each in running if each < first}
    while len(wanted) < min(slots, first - 1):
        low, high = max(pairwise(sorted({0, first, *wanted})), key=lambda gap: gap[1] - gap[0])
        wanted.add((low + high) // 2)
    return wanted


def unheld(context: GateContext) -> list[Proposal]:
    """What would land with no more said: all that stays, less what is held and what needs that."""
    aboard = staying(context)
    return without(aboard, [one for one in aboard if one.holds], context)
