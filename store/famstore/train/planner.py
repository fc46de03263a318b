"""Decides what stays on the train, and when it is built again. These are pure functions of the gate's context."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.fam.settings import Settings
from famstore.pipeline import changes
from famstore.pipeline.blockers import GateContext, beneath
from famstore.pipeline.stages import Stage
from famstore.proposals.fold import OPEN, Proposal


class Rebuild(NamedTuple):
    """Merge these on the trunk as it is now, and test them together."""

    staying: Sequence[Proposal]
    commands: tuple[str, ...]


def commands_for(settings: Settings, proposals: Sequence[Proposal]) -> tuple[str, ...]:
    """The default profile's, and those of any other that is aboard."""
    return settings.checks("default", *(one.submitted.profile for one in proposals))


def staying(context: GateContext) -> list[Proposal]:
    """The proposals aboard that may stay: not revised, blocked or ended since, nor built on one that is."""
    found: dict[str, Proposal] = {}
    for one in filter(None, (context.proposals.get(car.proposal) for car in context.train.cars)):
        below = (each for each in beneath(one, context.proposals) if each not in found)
        if changes.judge(one, context).stage is Stage.ON_THE_TRAIN and all(
            context.proposals[each].state != OPEN for each in below
        ):
            found[one.id] = one
    return list(found.values())


def rebuild(context: GateContext, trunk: str, head: str) -> Rebuild | None:
    """None if the train is true to the trunk, the settings, and whatever has become of those aboard."""
    train, kept = context.train, staying(context)
    commands = commands_for(context.settings, kept) if kept else ()
    is_whole = (trunk, head, len(kept)) == (train.trunk, train.base, len(train.cars))
    return None if is_whole and set(commands) <= set(train.commands) else Rebuild(kept, commands)
