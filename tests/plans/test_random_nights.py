"""In any night, every task ends landed or with someone named to act, and their acting finishes the plan."""

import pytest

from famstore.pipeline import Action, Availability, Stage
from famstore.pipeline.turns import TRAIN
from support.scale import scaled
from support.simulation import END_STAGES, Night

SEEDS = range(scaled(300, 4000))


def at_the_front(turns, key, passed=()):
    """The turns of those that it waits for in the end."""
    assert key not in passed, f"{key} waits for itself."
    if (turn := turns[key]).action is not Action.WAIT:
        return [turn]
    assert turn.behind
    return [each for other in turn.behind for each in at_the_front(turns, other, (*passed, key))]


def check_someone_is_named(night):
    turns = night.turns()
    for key, standing in night.standings().items():
        assert (key not in turns) == (standing.stage in END_STAGES)
    for turn in (each for key in turns for each in at_the_front(turns, key)):
        assert turn.who
        assert set(turn.who) <= {*night.availability, "operator", TRAIN}
        assert turn.why or turn.action not in (Action.DECIDE, Action.MEND)
    return turns


def check_nothing_waits_in_vain(night, turns):
    """Once all is quiet, a turn that names the train or a waking agent would be a false all-clear."""
    awake = {name for name in night.names if night.availability[name] is Availability.UP}
    for key, turn in turns.items():
        assert not {TRAIN, *awake}.intersection(turn.who), (key, turn)


def settle(night, seen):
    for _ in range(500):
        turns = check_someone_is_named(night)
        seen.update(
            (each.stage for each in night.standings().values()), (each.action for each in turns.values())
        )
        if not night.step():
            check_nothing_waits_in_vain(night, turns := night.turns())
            return turns
    pytest.fail("The night never fell quiet.")


def play(seed, seen):
    night = Night(seed)
    for _ in range(night.dice.randint(0, 25)):
        if night.goes_wrong():
            night.upset()
        check_someone_is_named(night)
        before, idle = night.standings(), {name for name in night.names if not night.mail[name]}
        taken = night.dispatch()
        assert sorted(each.actor for each in taken) == sorted(idle.intersection(each.actor for each in taken))
        for action, name, subject, _ in taken:
            assert action is not Action.TAKE or before[subject.id].stage is Stage.READY
            assert action is not Action.REVIEW or name != subject.proposal.author
        night.step()
    settle(night, seen)

    night.mishaps, night.is_red = 0, False
    night.availability = dict.fromkeys(night.availability, Availability.UP)
    for _ in range(200):
        if not (turns := settle(night, seen)):
            break
        own = [(key, turn) for key, turn in turns.items() if turn.is_operators]
        assert own, turns
        night.operate(*own[0])
    assert {each.stage for each in night.standings().values()} <= END_STAGES


def test_every_task_ends_landed_or_with_someone_named_to_act():
    seen = set()
    for seed in SEEDS:
        try:
            play(seed, seen)
        except AssertionError as error:
            error.add_note(f"Seed {seed}")
            raise
    assert {*Stage, *Action} - seen <= {Stage.MISSING, Stage.IN_HAND, Action.FINISH}
