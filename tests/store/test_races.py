"""Real processes, started at one moment. Whoever wins, the other is told and one copy exists."""

from functools import partial

import pytest

from famstore import Refused, mail, sessions, tasks
from famstore.oversight.actions.releasing import release
from support.stories import claimed_task, places, race, stuck_message

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def released(operator, target):
    return release(operator, [target]).summary


def test_of_a_release_and_an_ack_exactly_one_wins(fam, ada, bo, operator):
    for turn in range(10):
        message = stuck_message(ada, bo)
        order = -1 if turn % 2 else 1
        runners = [partial(released, operator, message), partial(mail.ack, bo, message.id, "done")]
        lost = [isinstance(result, Refused) for result in race(*runners[::order])[::order]]
        assert (lost, places(fam, message)) in [([True, False], ["bo/cur"]), ([False, True], ["bo/new"])]
        if again := mail.receive(bo):
            mail.ack(bo, again.id)


def test_a_sweep_a_heartbeat_and_a_claim_leave_one_owner(fam, ada, bo, cy, clock):
    for turn in range(10):
        task = claimed_task(ada)
        clock.advance(61)
        order = -1 if turn % 2 else 1
        runners = [partial(tasks.sweep, cy), partial(tasks.claim, bo), partial(tasks.heartbeat, ada, task.id)]
        swept, claimed, renewed = race(*runners[::order])[::order]
        if isinstance(renewed, Refused):
            assert (claimed.id, places(fam, task)) == (task.id, ["tasks/claimed/bo"])
        else:
            assert (swept, claimed, places(fam, task)) == ([], None, ["tasks/claimed/ada"])
        tasks.complete(bo if claimed else ada, task.id)


def test_several_receivers_never_get_the_same_message(ada, bo):
    sent = [mail.send(ada, "bo", {}).id for _ in range(30)]

    def drain():
        return [message.id for message in iter(partial(mail.receive, bo), None)]

    assert sorted(id for got in race(drain, drain, drain) for id in got) == sorted(sent)


def test_large_entries_appended_at_once_stay_whole(fam, ada, bo, cy):
    sessions.start(ada, "auth")

    def write(agent):
        for _ in range(5):
            sessions.append(agent, "auth", agent.name * 40_000)

    race(*(partial(write, agent) for agent in (ada, bo, cy)))
    assert [entry.body == entry.actor * 40_000 for entry in sessions.read(fam, "auth")] == [True] * 15
