"""A night on a simulated clock. The real pipeline hands out the work, and the real planner picks the train's tests.

A task takes 15 minutes, a review 5, a revision 10, and a run of the checks 10. Each change has tests, so comparing
it takes three more runs. One change in ten fails on the train, and one task in three waits for an earlier one.
"""

import heapq
import itertools
import random
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from famstore.checkouts.train import BRANCH, Car, Train
from famstore.execution import Result
from famstore.fam.settings import Profile, Settings
from famstore.pipeline import Action, AgentState, Availability, Crew, GateContext, changes, steps, tasks
from famstore.plans.offers import Offers
from famstore.proposals.fold import Event, Proposal, fold
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task
from famstore.train import planner

_MINUTES = {Action.TAKE: 15, Action.REVIEW: 5, Action.REVISE: 10}
_TASKS, _CHECK, _COMPARISON, _COMMANDS = 200, 10, 3, ("test",)
_Test = tuple[str, ...]
"""The commits in the line, up to the one that it tests."""


class Night:
    def __init__(self, agents: int, slots: int, failing: float = 0.1) -> None:
        dice, names = random.Random(1), tuple(f"agent{number}" for number in range(agents))
        self._slots, self._now, self._numbers = slots, 0.0, itertools.count()
        self._settings = Settings(roster=names, profiles={"default": Profile(_COMMANDS)})
        self._tasks: dict[str, Task] = {}
        for name in (f"task{number}" for number in range(_TASKS)):
            after = (dice.choice(list(self._tasks)),) if self._tasks and dice.random() < 1 / 3 else ()
            self._tasks[name] = Task(
                id=name, payload={}, status=OPEN, created_at=0, file_name=name, stored={}, after=after
            )
        self._bad = {f"{name}-1" for name in self._tasks if dice.random() < failing}
        self._logs, self._proposals = dict[str, list[Event]](), dict[str, Proposal]()
        self._offers, self._busy = dict[str, Offers](), dict[str, str]()
        self._train = Train(trunk="main", base="trunk", commands=_COMMANDS, is_linear=True)
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._running, self._results = dict[_Test, int](), dict[_Test, bool]()
        self._order: list[str] = []
        self._to_compare, self._comparing = dict[str, int](), dict[str, int]()

    def _after(self, minutes: float, then: Callable[[], None]) -> None:
        heapq.heappush(self._due, (self._now + minutes * 60, next(self._numbers), then))

    def _log(self, key: str, actor: str, kind: Any, **fields: Any) -> None:
        fields = {"commit": self._proposals[key].commit} | fields if key in self._logs else fields
        event_id = f"event{next(self._numbers)}" if key in self._logs else key
        self._logs.setdefault(key, []).append(
            Event(event=kind, id=event_id, actor=actor, ts=self._now, **fields)
        )
        folded = fold(self._logs[key])
        assert folded
        self._proposals[key] = folded

    def _context(self) -> GateContext:
        return GateContext(
            self._settings, self._now, dict(self._proposals), dict(self._tasks), self._train, True, {}
        )

    def _finish(self, name: str, action: Action, key: str) -> None:
        del self._busy[name]
        if action is Action.REVIEW:
            self._log(key, name, "approved")
            return
        task = self._tasks[key.removeprefix("of-")]
        commit = f"{task.id}-{1 if action is Action.TAKE else 2}"
        revision = {"commit": commit, "own": (commit,), "after": task.after}
        if action is Action.TAKE:
            others = tuple(each for each in self._settings.roster if each != name)
            self._log(
                f"of-{key}", name, "submitted", reviewers=others, quorum="any", tasks=(key,), **revision
            )
            self._tasks[key] = replace(task, status=DONE, completed_at=self._now)
        else:
            self._log(key, name, "revised", **revision)
        self._to_compare[task.id] = _COMPARISON

    def _dispatch(self) -> None:
        context, standings = self._context(), dict[str, tasks.TaskStanding]()
        for key, task in self._tasks.items():
            awaited = tasks.still_awaited(
                task, lambda each: tasks.Awaited(each, each, standings[each].stage), self._tasks.get
            )
            own = [changes.judge(one, context) for one in context.by_task.get(key, ())]
            standings[key] = tasks.judge(task, tasks.Waits(awaited), own, False)
        states = {
            name: AgentState(Availability.UP, name in self._busy, taken=frozenset([self._busy.get(name, "")]))
            for name in self._settings.roster
        }
        crew, idle = Crew(states, self._offers), {name: 0 for name in states if name not in self._busy}
        for action, name, subject, _ in list(
            steps.next_steps(context, crew, changes.judge_open(context), list(standings.values()), idle)
        ):
            one = subject if isinstance(subject, Task) else subject.proposal
            made = crew.offers_of(one)
            self._offers[one.id] = replace(made, asked=(*made.asked, name), at=self._now)
            if isinstance(one, Task):
                self._tasks[one.id] = replace(one, status=CLAIMED, owner=name)
            self._start(name, action, one.id)
        for key, proposal in self._proposals.items():  # the train has told their authors
            if proposal.returned and proposal.author not in self._busy:
                self._start(proposal.author, Action.REVISE, key)

    def _start(self, name: str, action: Action, key: str) -> None:
        self._busy[name] = key
        self._after(_MINUTES[action], partial(self._finish, name, action, key))

    def _tested(self, test: _Test, number: int, passed: bool) -> None:
        if self._running.get(test) == number:
            del self._running[test]
            self._results[test] = passed

    def _drive(self) -> bool:
        """Says whether the train moved."""
        due = {
            each.proposal.id
            for each in steps.boardings(changes.judge_open(self._context()))
            if each.may_board
        }
        self._order = [each for each in dict.fromkeys([*self._order, *sorted(due)]) if each in due]
        line = [self._proposals[each] for each in self._order]
        aboard = tuple(car.commit for car in self._train.cars)
        tests = {
            number: (*aboard, *(one.commit for one in line[:number])) for number in range(1, len(line) + 1)
        }
        known = {number: self._results[test] for number, test in tests.items() if test in self._results}
        if passed := max((number for number in known if known[number]), default=0):
            cars = (Car(one.id, one.commit, one.commit, one.author, "") for one in line[:passed])
            self._train = replace(self._train, cars=(*self._train.cars, *cars))
            return True
        if 1 in known:
            failure = {
                "results": (Result("test", 1, False, ""),),
                "settings": self._settings.checks_fingerprint,
            }
            self._log(
                line[0].id,
                "operator",
                "returned",
                ref=BRANCH,
                text="It fails.",
                base=self._train.commit,
                **failure,
            )
            return True
        running = [number for number, test in tests.items() if test in self._running]
        wanted = (
            [tests[each] for each in planner.to_test(len(line), known, running, self._slots)] if line else []
        )
        self._running = {test: number for test, number in self._running.items() if test in wanted}
        for test in (test for test in wanted if test not in self._running):
            self._running[test], is_good = next(self._numbers), self._bad.isdisjoint(test)
            runs = 3 if test == tests[1] and not is_good else 1  # it is tried again, and so is its base
            self._after(runs * _CHECK, partial(self._tested, test, self._running[test], is_good))
        return False

    def _compared(self, key: str, number: int) -> None:
        if self._comparing.get(key) == number:
            del self._comparing[key]
            self._to_compare[key] -= 1

    def _compare(self) -> None:
        """In at most half of the slots. A run gives its slot up when the train wants it."""
        room = min(self._slots - len(self._running), max(self._slots // 2, 1))
        self._comparing = dict(itertools.islice(self._comparing.items(), room))
        for key, left in self._to_compare.items():
            if left and key not in self._comparing and len(self._comparing) < room:
                self._comparing[key] = next(self._numbers)
                self._after(_CHECK, partial(self._compared, key, self._comparing[key]))

    def hours(self) -> float:
        """Until every change is aboard and has been compared."""
        while len(self._train.cars) < _TASKS or any(self._to_compare.values()):
            if len(self._train.cars) < _TASKS:
                while self._drive():
                    pass
                self._dispatch()
            self._compare()
            if len(self._train.cars) == _TASKS and not self._comparing:
                break
            self._now = self._due[0][0]
            while self._due and self._due[0][0] == self._now:
                heapq.heappop(self._due)[2]()
        return self._now / 3600
