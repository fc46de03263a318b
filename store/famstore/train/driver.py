"""Tests what is waiting on top of the train, in batches, and keeps what passes.

It trusts no agent's result. It stores a train only when its last commit has passed, and only if nobody has changed
the record meanwhile, so a kill or a second driver leaves nothing untested aboard.
"""

import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import train
from famstore.checkouts.fastforward import Tip
from famstore.checkouts.sideclone import HookRefusal
from famstore.checkouts.train import BRANCH, Car, Train
from famstore.checks import slots
from famstore.checks.runner import Base, Outcome, Verdict, run_checks
from famstore.checks.slots import Rank
from famstore.disk import locks
from famstore.errors import Interrupted, Refused
from famstore.execution import NO_UI, CarryOn, Result, UiCallbacks
from famstore.fam import journal
from famstore.fam.handles import Operator
from famstore.pipeline import (
    Change,
    GateContext,
    Reason,
    changes,
    landed,
    needs,
    read_context,
    returns,
    steps,
)
from famstore.proposals import logs
from famstore.proposals.fold import OPEN
from famstore.train import comparing, planner, record
from famstore.train.boarding import Boarding, Link
from famstore.train.line import Conflict, Line, trunk_of
from famstore.train.tests import Tests

_LOOK_EVERY = 0.5


class _Key(NamedTuple):
    """One test of the line, as far as one change."""

    proposal: str
    commit: str
    commands: tuple[str, ...]
    settings: str
    blames: bool = False


class TrainDriver:
    def __init__(
        self,
        operator: Operator,
        callbacks: UiCallbacks = NO_UI,
        say: Callable[[str], None] = lambda line: None,
        is_being_revised: Callable[[str], bool] = lambda proposal_id: False,
    ) -> None:
        """A change that was sent back is not tried again while it `is_being_revised`."""
        self.operator, self.fam, self.callbacks, self._say = operator, operator.fam, callbacks, say
        self._reader, self._is_being_revised = logs.Reader(operator.fam), is_being_revised
        self.wake = threading.Event()
        """Set when a test ends, and `step` has something to do."""
        self._tests, self._outcomes = Tests[_Key](callbacks.carry_on, self.wake), dict[_Key, Outcome]()
        self._boarding, self._lock = Boarding(operator, self._refuse), ExitStack()
        self._is_moving = False
        self._order: list[str] = []
        """The ids in the last line. Each keeps its place, or the tests under way would be wasted."""
        self._failures: dict[str, Result] = {}
        """How each base has failed since the driver last rested."""

    def context(self) -> GateContext:
        return read_context(self.fam, self._reader)

    def tend(self, only: Collection[str] | None = None) -> None:
        """Go on until nothing is left to try. With `only`, no other change boards."""
        try:
            while self.step(only):
                self.wake.wait(_LOOK_EVERY)
                self.wake.clear()
        finally:
            self.rest()

    def tend_and_compare(self, only: Collection[str] | None = None) -> None:
        """The same, and then compare all that is aboard. What that holds comes off again."""
        self.tend(only)
        if comparing.catch_up(self.operator, planner.staying(self.context()), self.callbacks.carry_on):
            self.tend(only)

    def rest(self) -> None:
        """End any tests, and let another driver move the train."""
        self._tests.end_all()
        self._lock.close()
        self._is_moving, self._outcomes, self._failures = False, {}, {}

    def step(self, only: Collection[str] | None = None) -> bool:
        """Do what can be done without waiting. Says whether more is to come.

        What stops the whole train is kept with it, and raised.
        """
        try:
            while (is_busy := self._move(only)) is None:
                pass
        except Refused as refusal:
            self.rest()
            if self.callbacks.carry_on(0):
                queue = steps.boardings(changes.judge_open(self.context()))
                self._hold_up(str(refusal), "", [each.proposal.id for each in queue])
            raise
        if not is_busy:
            self.rest()
        return is_busy

    def _trunk(self, context: GateContext) -> Tip:
        """It keeps to its branch while anything is aboard, wherever the operator's checkout goes.

        An empty one goes where a plan has work that can be tried, or else stays where a plan has any.
        """
        state = context.train
        due = [] if state.cars else steps.boardings(changes.judge_open(context))
        wanted = [each.proposal for each in due if not self._boarding.was_held(each)]
        own = [
            one for one in context.proposals.values() if (one.state, one.planned_for) == (OPEN, state.trunk)
        ]
        planned = (one.planned_for for one in wanted or [each.proposal for each in due] or own)
        tip = trunk_of(self.fam, "" if state.cars else next(filter(None, planned), ""))
        if tip.branch in ("", BRANCH):
            raise Refused(
                f"The train can't tell its trunk: {tip.checkout.top} is not on one.",
                remedy="Check out your own branch.",
            )
        return tip

    def _waiting(
        self, context: GateContext, tip: Tip, is_whole: bool, only: Collection[str] | None
    ) -> list[Change]:
        """In order: those aboard a train that must be built again, those lined up before, and then the new ones."""
        due = [changes.judge(one, context) for one in planner.staying(context) if not is_whole]
        first = [*(each.proposal.id for each in due), *self._order]
        due += (
            each
            for each in steps.boardings(changes.judge_open(context))
            if (only is None or each.proposal.id in only)
            and (each.may_board or not self._is_being_revised(each.proposal.id))
        )
        planned = {each.proposal.planned_for for each in due} - {tip.branch}
        elsewhere = {name for name in planned if git.branch_head(tip.checkout.top, name)}
        by_id = {each.proposal.id: each for each in due if each.proposal.planned_for not in elsewhere}
        self._order = [each for each in dict.fromkeys([*first, *by_id]) if each in by_id]
        self._order.sort(key=lambda each: not by_id[each].may_board)
        ordered = needs.in_order((by_id[each].proposal for each in self._order), context)
        return [by_id[one.id] for one in ordered if one.id in by_id]

    def _move(self, only: Collection[str] | None) -> bool | None:
        """Whether tests are under way, ours or another driver's. None if there is more to do at once."""
        if not self.callbacks.carry_on(0):
            raise Interrupted
        tip = self._trunk(context := self.context())
        if tip.commit != context.train.base or not context.train.cars:
            landed.record_arrivals(self.operator, for_the_train=True)
            context = self.context()
        stored, is_whole = context.train, planner.is_whole(context, tip.branch, tip.commit)
        if not (waiting := self._waiting(context, tip, is_whole, only)) and is_whole:
            record.sync_branch(self.fam)
            if only is None and stored.problem:
                self._hold_up("", "", [])
            return False
        if not self._is_moving:
            self._lock.close()
            self._is_moving = self._lock.enter_context(locks.holding(train.home(self.fam) / "moving.lock"))
            return None if self._is_moving else True
        start = stored if is_whole else Train(trunk=tip.branch, base=tip.commit, past=stored.past)
        if not (is_whole or (stored.cars and waiting)):
            record.store(self.fam, stored, start)
            return None
        record.check_branch(self.fam, stored)
        with Line(self.fam, tip, self.callbacks) as line:
            aboard, is_red = (
                [context.proposals[car.proposal] for car in start.cars],
                start.commit in self._failures,
            )
            links = self._boarding.line_up(
                line, start.commit, aboard, waiting, is_firm=is_whole, alone=is_red
            )
        if self._boarding.held or not links:
            self._say_what_is_held()
        if links:
            return self._test(stored, start, links)
        if not is_whole:
            record.store(self.fam, stored, start)
        return False if is_whole else None

    def _test(self, stored: Train, start: Train, links: Sequence[Link]) -> bool | None:
        context, keys = links[0].change.context, list[_Key]()
        aboard = [context.proposals[car.proposal] for car in start.cars]
        for link in links:
            aboard.append(one := link.change.proposal)
            commands = planner.commands_for(context.settings, aboard)
            keys.append(_Key(one.id, link.commit, commands, context.settings.checks_fingerprint))
        self._outcomes |= {key: outcome for key, outcome in self._tests.collect().items() if outcome}
        # A test that began as the first of an earlier line is as good as any other of that commit.
        blaming = [key._replace(blames=True) for key in keys]
        known = {
            n: found
            for n, key in enumerate(keys, 1)
            if (found := self._outcomes.get(blaming[n - 1]) or self._outcomes.get(key))
        }
        if passed := [number for number, outcome in known.items() if outcome.verdict is Verdict.PASSED]:
            self._board(
                stored,
                replace(start, commands=keys[passed[-1] - 1].commands),
                links[: passed[-1]],
                known[passed[-1]],
            )
            return None
        if blaming[0] in self._outcomes:
            self._settle(stored, start, links[0], self._outcomes.pop(blaming[0]))
            self._outcomes.pop(keys[0], None)
            return None
        running = {
            n: key
            for n, pair in enumerate(zip(keys, blaming, strict=True), 1)
            for key in pair
            if key in self._tests
        }
        wanted = planner.to_test(len(links), known, running, slots.count(self.fam))
        self._tests.keep_only([key for number, key in running.items() if number in wanted])
        for number in sorted(wanted - running.keys()):
            key, link = (blaming if number == 1 else keys)[number - 1], links[number - 1]
            base = Base(link.parent, BRANCH if start.cars else start.trunk, self._failures.get(link.parent))
            earlier = link.change.blocked_by(Reason.RETURNED)
            failed = known[1].results if key.blames and 1 in known else earlier.results if earlier else ()
            self._tests.start(key, partial(self._check, key, base, failed[-1].command if failed else ""))
        return True

    def _check(self, key: _Key, base: Base, failed_once: str, carry_on: CarryOn) -> Outcome:
        terms: dict[str, Any] = {"carry_on": carry_on, "rank": Rank.TRAIN, "failed_once": failed_once}
        return run_checks(self.operator, key.commit, key.commands, base if key.blames else None, **terms)

    def _board(self, stored: Train, start: Train, links: Sequence[Link], outcome: Outcome) -> None:
        cars = list[Car]()
        where = next((each.worker for each in outcome.results), "")
        for link in links:
            one = link.change.proposal
            car = stored.by_change.get((one.id, one.commit)) or Car(
                one.id, one.commit, "", one.guest or one.author, one.summary, self.fam.clock()
            )
            cars.append(
                replace(
                    car,
                    merged=link.commit,
                    flaky=outcome.flaky * (link is links[-1]) or car.flaky,
                    worker=where,
                )
            )
        if not record.store(
            self.fam, stored, replace(start, cars=(*start.cars, *cars), problem="", output="", held_up=())
        ):
            return
        for one in (link.change.proposal for link in links if not link.change.is_aboard):
            landed.complete_tasks(self.operator, one)
            journal.record(self.operator, "board", "proposal", one.id, one.author, one.summary)
            self._say(f"“{one.summary}” is on the train{f', tested on {where}' * bool(where)}.")
            if one.returned:  # or that would stand again if it ever came off the train
                with suppress(Refused), logs.changing(self.operator, one.id) as (_, log):
                    log.append(logs.event(self.operator, "released", commit=one.commit, ref=BRANCH))

    def _settle(self, stored: Train, start: Train, link: Link, outcome: Outcome) -> None:
        """The first change of the line has not passed. If the train was being built again, all board afresh."""
        if start != stored and not record.store(self.fam, stored, start):
            return
        if outcome.cause:
            self._failures.update((link.parent, each) for each in outcome.results)
            self._boarding.hold(
                link.change, outcome.cause, outcome.output, link.parent, is_lasting=bool(outcome.results)
            )
        else:
            why = f"On top of {BRANCH if start.cars else start.trunk}, {outcome.results[-1].in_words}."
            self._send_back(link.change, link.parent, why, outcome.output, results=outcome.results)

    def _refuse(self, change: Change, refusal: Conflict | HookRefusal) -> None:
        state = change.context.train
        if isinstance(refusal, Conflict):
            why = f"It conflicts with {BRANCH if state.cars else state.trunk} in {refusal.where}."
            self._send_back(change, state.commit, why)
        else:
            self._send_back(
                change, state.commit, returns.refused_by(refusal), refusal.said, hook=refusal.hook
            )

    def _send_back(self, change: Change, onto: str, why: str, output: str = "", **about: Any) -> None:
        """Its author is not woken twice for the same kind of fault."""
        one = change.proposal
        earlier = one.returned if change.blocked_by(Reason.RETURNED) else None
        kind = ("results" in about, about.get("hook", ""))
        is_known = earlier is not None and (bool(earlier.results), earlier.hook) == kind
        about |= {"ref": BRANCH, "base": onto, "settings": change.context.settings.checks_fingerprint}
        if train.read(self.fam).commit == onto:  # if the train has moved meanwhile, it deserves another try
            with suppress(logs.Ended):
                returns.send_back(self.operator, one, why, output=output, quietly=is_known, **about)
            self._say(
                f"“{one.summary}” {'stays with' if is_known else 'goes back to'} {one.guest or one.author}. {why}"
            )

    def _say_what_is_held(self) -> None:
        last = next(reversed(self._boarding.held.values()), None)
        self._hold_up(last.cause if last else "", last.output if last else "", list(self._boarding.held))

    def _hold_up(self, problem: str, output: str, ids: Sequence[str]) -> None:
        if record.hold_up(self.fam, problem, output, ids):
            self._say(f"The train is held up. {problem}")
