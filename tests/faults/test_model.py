"""Mail, leases and undo on a real store, against a model that is a few dictionaries."""

import itertools
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from famstore import mail, tasks
from famstore.errors import Refused
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.oversight.actions import dismissing, releasing, taking, undo
from famstore.oversight.actions.outcomes import Preview
from support.census import copies, task_files
from support.fams import Clock
from support.scale import scaled

names = st.sampled_from(["ada", "bo"])
picks = st.integers(0, 20)
_versions = itertools.count()


@dataclass(frozen=True)
class Item:
    place: str
    deliveries: int = 0
    until: float = 0
    version: int = field(default_factory=lambda: next(_versions))


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.clock = Clock()
        self.fam = Fam(Path(tempfile.mkdtemp()), clock=self.clock)
        self.agents = {name: stand_in_agent(self.fam, name) for name in ("ada", "bo")}
        self.operator = stand_in_operator(self.fam)
        self.items = {}  # by (message id, mailbox) or (task id, None), oldest first
        self.undoable = []

    def teardown(self):
        shutil.rmtree(self.fam.root)

    def change(self, key, **fields):
        self.items[key] = replace(self.items[key], version=next(_versions), **fields)

    def pick(self, number, *, task=None):
        keys = [key for key in self.items if task in (None, key[1] is None)]
        return keys[number % len(keys)]

    def expecting(self, allowed, action):
        if allowed:
            outcome = action()
            return outcome.proceed() if isinstance(outcome, Preview) else outcome
        with pytest.raises(Refused):
            action()
        return None

    def has(self, *, task):
        return any((key[1] is None) == task for key in self.items)

    @rule(seconds=st.sampled_from([1, 45, 100]))
    def time_passes(self, seconds):
        self.clock.advance(seconds)

    @rule(to=st.lists(names, min_size=1, unique=True), lasts=st.sampled_from([0, 0, 60]))
    def send(self, to, lasts):
        until = lasts and self.clock() + lasts
        sent = mail.send(self.operator, to, {}, expires_at=until)
        self.items |= {(sent.id, name): Item("new", until=until) for name in to}

    @rule(name=names)
    def receive(self, name):
        expected = None
        for key, item in list(self.items.items()):
            if key[1] == name and item.place == "new" and not expected:
                if 0 < item.until <= self.clock() or item.deliveries >= 5:
                    self.change(key, place="expired" if 0 < item.until <= self.clock() else "parked")
                else:
                    self.change(expected := key, place="processing", deliveries=item.deliveries + 1)
        got = mail.receive(self.agents[name])
        assert (got and (got.id, name)) == expected
        self.taken = expected

    @rule(name=names, times=st.integers(1, 6))
    def crash_on_the_next_message(self, name, times):
        for _ in range(times):
            self.receive(name)
            if self.taken:
                self.nack([key for key in self.items if key[1]].index(self.taken))

    @rule(name=names, crashes=st.integers(0, 1))
    def release_and_think_again(self, name, crashes):
        """A message that is taken and handed back in between is in the same folder, and yet was acted on."""
        self.send([name], 0)
        self.receive(name)
        self.release(list(self.items).index(self.taken))
        self.crash_on_the_next_message(name, crashes)
        self.undo()

    @precondition(lambda self: self.has(task=False))
    @rule(number=picks)
    def ack(self, number):
        key = self.pick(number, task=False)
        place = self.items[key].place
        if self.expecting(place in ("processing", "cur"), lambda: mail.ack(self.agents[key[1]], key[0])):
            self.change(key, place="cur")

    @precondition(lambda self: self.has(task=False))
    @rule(number=picks)
    def nack(self, number):
        item = self.items[key := self.pick(number, task=False)]
        if self.expecting(item.place == "processing", lambda: mail.nack(self.agents[key[1]], key[0])):
            self.change(key, place="parked" if item.deliveries >= 5 else "new")

    @rule()
    def post(self):
        self.items[tasks.post(self.operator, {}).id, None] = Item("open")

    def ran_out(self, item):
        return item.place.startswith("claimed") and item.until <= self.clock()

    @precondition(lambda self: self.has(task=True))
    @rule(number=picks, name=names)
    def claim(self, number, name):
        item = self.items[key := self.pick(number, task=True)]
        free = item.place == "open" or self.ran_out(item)
        if self.expecting(free, lambda: tasks.claim(self.agents[name], key[0], ttl=60)):
            self.change(key, place=f"claimed/{name}", until=self.clock() + 60)

    @precondition(lambda self: self.has(task=True))
    @rule(number=picks, name=names, verb=st.sampled_from(["heartbeat", "complete", "abandon"]))
    def work(self, number, name, verb):
        item = self.items[key := self.pick(number, task=True)]
        if self.expecting(
            item.place == f"claimed/{name}", lambda: getattr(tasks, verb)(self.agents[name], key[0])
        ):
            self.change(
                key,
                place={"complete": "done", "abandon": "open"}.get(verb, item.place),
                until=self.clock() + 120,
            )

    @rule(name=names)
    def sweep(self, name):
        expired = {key for key, item in self.items.items() if self.ran_out(item)}
        assert {(task.id, None) for task in tasks.sweep(self.agents[name])} == expired
        for key in expired:
            self.change(key, place="open")

    def operate(self, key, action, **after):
        before = self.items[key]
        target = taking.locate(self.fam, "@".join(filter(None, key)))
        if self.expecting(bool(after), lambda: action(self.operator, [target])):
            self.change(key, **after)
            self.undoable.append((key, before, self.items[key].version))
            # Undo tells later acts by their ctime, which on some kernels moves only every few milliseconds.
            (probe := self.fam.root / ".probe").touch()
            then = probe.stat().st_ctime_ns
            while probe.stat().st_ctime_ns == then:
                probe.touch()

    @precondition(lambda self: self.items)
    @rule(number=picks)
    def release(self, number):
        item = self.items[key := self.pick(number)]
        expired, after = 0 < item.until <= self.clock(), {}
        if item.place.startswith("claimed") or item.place == "processing":
            after = {"place": "new" if key[1] else "open", "deliveries": min(item.deliveries, 4)}
        elif item.place in ("parked", "expired") or (item.place == "new" and expired):
            after = {"place": "new", "deliveries": 0, "until": 0 if expired else item.until}
        self.operate(key, releasing.release, **after)

    @precondition(lambda self: self.items)
    @rule(number=picks)
    def dismiss(self, number):
        item = self.items[key := self.pick(number)]
        if item.place not in ("parked", "expired"):
            aside = "done" if not key[1] else "expired" if 0 < item.until <= self.clock() else "parked"
            self.operate(
                key, dismissing.dismiss, **({} if item.place in ("cur", "done") else {"place": aside})
            )

    @rule()
    def undo(self):
        key, before, version = self.undoable.pop() if self.undoable else (None, None, None)
        if self.expecting(key and self.items[key].version == version, lambda: undo.undo(self.operator)):
            self.items[key] = before

    @invariant()
    def the_files_agree(self):
        found = dict(copies(self.fam.root)) | {(id, None): at for id, at in task_files(self.fam.root).items()}
        places = {key: [place for place, _ in each] for key, each in found.items()}
        assert places == {key: [item.place] for key, item in self.items.items()}


def test_the_store_does_what_the_model_does():
    chosen = settings(
        max_examples=scaled(30, 1000),
        stateful_step_count=60,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Store, settings=chosen)
