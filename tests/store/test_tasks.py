import json

import pytest

from famstore import Refused, tasks
from support.fams import MORNING, contents
from support.stories import claimed_task, places, put


def test_a_task_is_posted_claimed_and_completed(fam, ada, bo):
    task = tasks.post(ada, {"title": "Wheels"})
    assert (task.posted_by, places(fam, task)) == ("ada", ["tasks/open"])
    assert tasks.claim(bo).lease_expires_at == MORNING + 120
    assert (tasks.claim(ada), places(fam, task)) == (None, ["tasks/claimed/bo"])
    tasks.complete(bo, task.id[:8], {"built": 3})
    done = tasks.find(fam, task.id)
    assert (done.owner, done.result, places(fam, task)) == ("bo", {"built": 3}, ["tasks/done"])


def test_a_sweep_takes_only_leases_that_were_not_renewed(fam, ada, bo, clock):
    renewed, dropped = claimed_task(ada), claimed_task(bo)
    clock.advance(60)
    tasks.heartbeat(ada, renewed.id, 60)
    assert [(task.id, task.swept_from) for task in tasks.sweep(ada)] == [(dropped.id, "bo")]
    assert (places(fam, renewed), places(fam, dropped)) == (["tasks/claimed/ada"], ["tasks/open"])


@pytest.mark.parametrize("late", [tasks.complete, tasks.heartbeat, tasks.abandon])
def test_a_holder_who_lost_the_lease_is_told_the_new_owner(fam, ada, bo, clock, late):
    task = claimed_task(ada)
    clock.advance(61)
    assert tasks.claim(bo).swept_from == "ada"
    before = contents(fam.root)
    with pytest.raises(Refused, match="now belongs to bo"):
        late(ada, task.id)
    assert contents(fam.root) == before


def test_an_abandoned_task_tells_the_next_holder_why(ada, bo):
    tasks.abandon(ada, claimed_task(ada).id, "No access")
    task = tasks.claim(bo)
    assert (task.owner, task.abandoned_by, task.abandoned_reason) == ("bo", "ada", "No access")


def test_a_claim_that_died_before_writing_its_lease_expires_after_a_minute(fam, ada, clock):
    task = tasks.post(ada, {})
    path = fam.root / "tasks/claimed/bo" / task.file_name
    path.parent.mkdir(parents=True)
    (fam.root / "tasks/open" / task.file_name).rename(path)
    clock.now = path.stat().st_ctime + 59
    assert tasks.sweep(ada) == []
    clock.advance(2)
    assert [swept.swept_from for swept in tasks.sweep(ada)] == ["bo"]


def test_unknown_fields_survive_every_change_to_a_task(fam, ada, clock):
    task = tasks.post(ada, {})
    put(fam.root / "tasks/open" / task.file_name, json.dumps(task.stored | {"priority": {"p": [1, None]}}))
    tasks.claim(ada)
    tasks.heartbeat(ada, task.id)
    tasks.abandon(ada, task.id)
    tasks.claim(ada)
    clock.advance(500)
    tasks.claim(ada)
    tasks.complete(ada, task.id)
    assert json.loads((fam.root / "tasks/done" / task.file_name).read_text())["priority"] == {"p": [1, None]}


@pytest.mark.parametrize("ttl", [0, -1, float("inf"), float("nan")])
def test_a_lease_needs_a_real_length(ada, ttl):
    with pytest.raises(Refused, match="A lease can't last"):
        tasks.claim(ada, ttl=ttl)


def test_an_agent_that_claims_its_own_task_again_is_told_to_go_on(ada):
    held = tasks.claim(ada, tasks.post(ada, {"text": "Page the list"}).id)
    with pytest.raises(Refused, match=r"You already hold .* Go on with it"):
        tasks.claim(ada, held.id)
