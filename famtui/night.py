"""A night: the loops of one command, from their start to the notice of their end."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from msgspec.structs import replace

from famstore.checkouts.train import BRANCH
from famstore.errors import Refused
from famstore.fam import settings
from famstore.fam.handles import Agent, Operator
from famstore.loops import night, status
from famstore.loops.loop import Loop
from famstore.loops.shift import Shift
from famstore.loops.threads import Threads
from famstore.oversight import courier
from famstore.oversight.actions import enlisting, stopping
from famstore.oversight.findings.finding import grouped
from famstore.oversight.notices import Notifier
from famstore.permissions.autonomy import shortfall
from famstore.runs.payers import SUBSCRIPTION
from famstore.sandbox import probe
from famstore.team import roles
from famstore.text import clock_time, count, listed, local
from famtui.programs.runner import ProgramRunner, runner_for
from famtui.setup.doctor import obstacles


class Terms(NamedTuple):
    until: float | None = None
    max_total: int | None = None
    max_spend: float | None = None
    max_wakes: int | None = None
    timeout: float | None = None
    command: str | None = None
    tends: Operator | None = None
    """Whose consent the train runs with."""
    pushes: bool = False


class NightRunner(ExitStack):
    """Entering takes each agent's seat, and says how things stand. Leaving gives the seats up.

    Among `several`, one that can't run is left out.
    """

    def __init__(
        self, agents: Sequence[Agent], terms: Terms, say: Callable[[str], None], *, several: bool
    ) -> None:
        super().__init__()
        self.fam = agents[0].fam
        self.loops: list[Loop] = []
        self.shift = Shift(terms.until, terms.max_total, terms.max_spend)
        self.startable: list[str] = []
        self._agents, self._terms, self._say, self._several = agents, terms, say, several

    def _report(self, line: str) -> None:
        self._say(f"{local(self.fam.clock(), '%H:%M:%S')} {line}")

    def _interrupt(self, *_: object) -> None:
        self.shift.interrupted = True
        for each in self.loops:
            each.rung.set()

    def __enter__(self) -> "NightRunner":
        chosen, terms = settings.load(self.fam), self._terms
        for problem in chosen.problems:
            self._say(f"A setting is ignored: {problem}")
        if chosen.sandbox.enabled:
            probe.require(self.fam)
        may_push, about_pushing = courier.consent(terms.tends) if terms.tends and terms.pushes else (None, [])
        usual = chosen.loop
        limits = replace(
            usual, max_wakes=terms.max_wakes or usual.max_wakes, timeout=terms.timeout or usual.timeout
        )
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # under nohup it outlives the terminal
                signal.signal(number, self._interrupt)
        with ExitStack() as seats:
            for agent in self._agents:
                try:
                    made = Loop(agent, runner_for(agent, terms.command), limits, self.shift, self._report)
                    self.loops.append(seats.enter_context(made))
                except Refused as refusal:
                    if not self._several:
                        raise
                    self._say(f"Not waking {agent.name}. {refusal}")
            if not self.loops:
                raise Refused("No loop could be started.")
            about_the_cap, has_checks = (
                self._check_cap(),
                chosen.has_checks,
            )
            self._threads = Threads(self.loops, terms.tends, self._report)
            self._courier = terms.tends and courier.Courier(
                terms.tends,
                threading.Event(),
                may_push,
                self._threads.is_at_rest,
                self._report,
                self._threads.train_carries_on,
            )
            about_workers = seats.enter_context(enlisting.workers(self.fam, self._report))
            if self._threads.conductor:
                seats.enter_context(self._threads.conductor)
                about_the_cap.insert(
                    0, f"The train applies{' and tests' * has_checks} approved work on {BRANCH}."
                )
                about_the_cap += ["No check commands are set, so nothing will test the work."] * (
                    not has_checks
                )
            unconfined = (
                [] if chosen.sandbox.enabled else ["The sandbox is off, so agents' code runs as you."]
            )
            for line in (
                *self._who_can_work(),
                *self._who_is_woken(),
                *self._who_pays(),
                *roles.notes(chosen, self.startable, self.fam.agents()),
                *about_the_cap,
                *about_workers,
                *about_pushing,
                *unconfined,
            ):
                self._say(line)
            self.enter_context(seats.pop_all())
        actors = tuple(each.agent.name for each in self.loops)
        self._night = night.Night(
            self.fam.clock(), actors, terms.until, terms.max_spend, max_total=terms.max_total
        )
        if self._is_alone() or night.read(self.fam) is None:
            night.write(self.fam, self._night)
        return self

    def _is_alone(self) -> bool:
        """No other command's loop is up."""
        return set(stopping.started(self.fam)) <= {each.agent.name for each in self.loops}

    def _check_cap(self) -> list[str]:
        if (cap := self._terms.max_spend) is None:
            return []
        unpriced = [
            each.agent.name
            for each in self.loops
            if not (isinstance(each.runner, ProgramRunner) and each.runner.has_a_price())
        ]
        return list(night.about_the_cap(cap, unpriced, self._terms.max_total))

    def _who_can_work(self) -> Iterator[str]:
        """A program that looks unready is tried all the same: it may yet be mended."""
        programs = {}
        for each in self.loops:
            try:
                place = each.find_workplace()
                if isinstance(each.runner, ProgramRunner):
                    each.runner.check(place)
                    programs[each.agent.name] = place
                self.startable.append(each.agent.name)
            except Refused as refusal:
                each.fail(refusal)
        if not self.startable:
            raise Refused("No agent can be run.")
        for actor, found in obstacles(self.fam, programs).items():
            yield from (f"{actor} can't work yet. {obstacle}" for obstacle in found)
            yield from filter(None, [shortfall(settings.load(self.fam), actor)])

    def _who_is_woken(self) -> Iterator[str]:
        fam, until = self.fam, self._terms.until
        paused = [name for name in self.startable if status.pause_path(fam, name).exists()]
        if awake := [name for name in self.startable if name not in paused]:
            when = f" until {clock_time(until, fam.clock())}" if until else ""
            often = f", {count(most, 'time')} at most" if (most := self._terms.max_total) else ""
            yield f"Waking {listed(awake, 30)} on mail{when}{often}."
        yield from (
            f"Waking {name} on mail only after `famtui resume {name}`: it is paused." for name in paused
        )

    def _who_pays(self) -> Iterator[str]:
        payers = {each.agent.name: each.status.payer for each in self.loops}
        paid = [name for name in self.startable if payers[name].program]
        groups = grouped(paid, lambda name: payers[name].in_words())
        yield from (f"Paying for {listed(names, 30)}: {words}." for words, names in groups.items())
        if any(payers[name].kind == SUBSCRIPTION for name in paid):
            overage = "counts towards the cap" if self._terms.max_spend else "stops its agents"
            yield f"On a subscription, dollars are what the work would cost with a key. Paid overage {overage}."

    def _cause(self) -> str:
        shift = self.shift
        if shift.is_spent or shift.left == 0:
            return night.CAP if shift.is_spent else night.WAKES
        return night.TIME if shift.until and self.fam.clock() >= shift.until - 1 else night.STOPPED

    def _ending(self) -> str:
        shift = self.shift
        if shift.is_spent:
            return f"Stopped: {shift.shortage}."
        return (
            f"Stopped after {count(self._terms.max_total, 'wake')}."
            if self._terms.max_total and not shift.left
            else "Stopped."
        )

    def run(self) -> None:
        (notifier := Notifier(self.fam)).start()
        if self._courier:
            self._courier.start()
        self._threads.run()
        was_asked = all(status.stop_path(self.fam, each.agent.name).exists() for each in self.loops)
        if self._courier:
            self._courier.finish()
        if night.read(self.fam) == self._night:
            night.write(self.fam, replace(self._night, ended_at=self.fam.clock(), ending=self._cause()))
        self.close()
        self._report(self._ending())
        notifier.finish(
            f"{self._ending()} It made {self.shift.total().in_words()}." if self._is_alone() else ""
        )
        if self.shift.any_failed and not (
            self.shift.any_succeeded or was_asked
        ):  # a service would restart it
            raise Refused("No run succeeded.", remedy="`famtui status` says why.")
