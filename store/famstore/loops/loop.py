"""One actor's loop: wait for mail, reserve it, run the agent once, and ack or hand back.

The run inherits the loop's seat, so a loop that is killed can't be replaced while its run goes on. Whatever
a dead loop left reserved, the next one returns first. CC copies and news ride along, and wake nobody.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from famstore import git
from famstore.disk import files, locks
from famstore.disk.watch import RECONCILE
from famstore.errors import DiskFault, Interrupted, Refused
from famstore.execution import leftovers
from famstore.execution.supervisor import Timer
from famstore.fam import journal, presence, registry, repo, settings
from famstore.fam.handles import Agent
from famstore.loops import assignments, backoff, briefs, by_hand, conversations, outcomes, status
from famstore.loops.chatter import Chatter
from famstore.loops.inbox import Inbox, has_failed_since
from famstore.loops.launch import Brief, Runner
from famstore.loops.outcomes import CONVERSATION, OTHER, SETUP, UNAVAILABLE, Outcome
from famstore.loops.placing import Worktree
from famstore.loops.run import Run
from famstore.loops.shift import Shift
from famstore.loops.status import OVER_BUDGET, QUOTA, RUNNING, STOPPED, WAITING, Status
from famstore.mail import delivery, holds, message, outbox, sending
from famstore.permissions import requests
from famstore.runs import payers, recording
from famstore.tasks import queue, task
from famstore.team import ignoring, workplace
from famstore.text import count, listed, span

if TYPE_CHECKING:
    from famstore.loops.confined_run import ConfinedRun

_RENEW_WITHIN = 60.0
_CLOCK_SLACK = 2.0
_LOCK_DROPS_WITHIN = 3.0
_UNSTATED_RESET = 86400.0


class Loop:
    def __init__(
        self,
        agent: Agent,
        runner: Runner,
        limits: settings.LoopSettings,
        shift: Shift,
        say: Callable[[str], None],
    ) -> None:
        self.agent = agent
        self.shift = shift
        self.rung = threading.Event()
        self.status = Status()
        self._fam = agent.fam
        self.runner = runner
        self._limits = limits
        self._say = say
        self._seat = presence.Seat(agent, "loop")
        self._held = ExitStack()
        self._inbox, self._outside_view = Inbox(agent), Inbox(agent)
        self._chatter = Chatter(agent.fam)
        self._woken_by = deque[str](maxlen=limits.max_wakes)
        self.turning = threading.Lock()
        """Held while it may start a run, or is in one."""
        self.finished_at = 0.0
        """When its last run ended, if that was done."""
        self.after_a_run: Callable[[], None] = lambda: None
        self._last_seen = self._tended = 0.0
        self._place: workplace.Workplace | None = None
        self._unsettled: Callable[[], None] | None = None
        self._shortage = ""
        self._has_left = False
        self._ask: message.Message | None = None
        """The notice that the run under way is for."""

    def is_at_work_on(self, subject_id: str) -> bool:
        return bool((ask := self._ask) and assignments.subject_of(ask) == subject_id)

    @property
    def seat(self) -> int:
        """The lock that each run inherits."""
        assert self._seat.fd is not None
        return self._seat.fd

    def _take_seat(self) -> bool:
        """A second lock, which no run inherits, tells a living loop from what a killed one left."""
        fam, name = self.agent.writable(), self.agent.name
        if not self._held.enter_context(locks.holding(status.folder(fam, name) / "lock")):
            return False
        with suppress(DiskFault):  # the same, where swapping the fam's folder for a copy can't undo it
            outside = registry.data_home() / "loops" / f"{repo.fam_id([ascii(str(fam.root))])}-{name}.lock"
            if not self._held.enter_context(locks.holding(outside)):
                return False
        self._held.callback(self._seat.leave)
        left = status.view(fam, name, alive=True)
        if left and left.status.state == RUNNING:
            going = {one.pid for one in leftovers.find(status.mark(fam, name), older_than_us=True)}
            if left.overran or left.status.run_pid not in going:
                leftovers.end(status.mark(fam, name))
                # A dying process can no longer be found a moment before the kernel drops its locks.
                deadline = time.monotonic() + _LOCK_DROPS_WITHIN
                while not self._seat.take() and time.monotonic() < deadline:
                    time.sleep(0.01)
        return self._seat.take()

    def __enter__(self) -> "Loop":
        fam, name = self._fam, self.agent.name
        try:
            if not self._take_seat():
                raise Refused(
                    f"A loop for {name}, or its last run, is still going.", remedy="`famtui stop` ends it."
                )
            files.remove(status.stop_path(fam, name))
            recording.put_away_killed(fam, name)
            delivery.roll_back(self.agent, "loop")
        except BaseException:
            self._held.close()
            raise
        # The budget and a wait for quota outlast a restart, or a service manager would undo them.
        before = status.read(fam, name) or Status()
        payer = self.runner.payer()
        is_the_same = before.payer.account in ("", payer.account)
        waits = before.state == QUOTA and is_the_same and self._heeds(before.cause)
        self.status = replace(before, run_pid=0, held=(), next_try=before.next_try * waits, payer=payer)
        self._last_seen = before.since
        if before.resumed is None and (resumed := status.resumed_at(fam, name)) <= before.since:
            self.status = replace(self.status, resumed=resumed)
        holds_up = before.cause != outcomes.OVERAGE and self._waiting()
        if not (waits or holds_up):
            self.status = replace(self.status, failures=0, timed_out=False)
        self._enter(QUOTA if self._now() < self.status.next_try else WAITING)
        return self

    def _heeds(self, cause: str) -> bool:
        """Whether it waits out such a limit. A night with a cap may spend on overage."""
        return cause == outcomes.QUOTA or (cause == outcomes.OVERAGE and self.shift.max_spend is None)

    def __exit__(self, *_: object) -> None:
        if self._has_left:
            return
        self._has_left = True
        with self._held:
            if self._shortage or (self.shift.shortage and not self.status.failures and self._waiting()):
                self._enter(OVER_BUDGET, reason=self._shortage or self.shift.shortage, next_try=0)
            elif self.status.state not in (QUOTA, OVER_BUDGET):
                self._enter(STOPPED, next_try=0)

    def _now(self) -> float:
        now = self._fam.clock()
        if now < self._last_seen - _CLOCK_SLACK:  # the clock was put back
            self.keep(backoff.shifted(self.status, now - self._last_seen))
        self._last_seen = now
        return now

    def keep(self, new: Status) -> None:
        self.status = new
        status.write(self._fam, self.agent.name, new)

    def _enter(self, state: str, **fields: Any) -> None:
        since = self.status.since if state == self.status.state else self._fam.clock()
        if state == OVER_BUDGET and not self.status.failures:
            fields["troubled_since"] = since
        if state == WAITING and not self.status.failures:
            fields["reason"] = ""
        self.keep(replace(self.status, state=state, since=since, **fields))

    def _waiting(self, but: Collection[str] = ()) -> bool:
        """Whether there is mail to wake for."""
        return self._inbox.has_waking({*but, *self.status.held, *self.status.hushed})

    def is_idle(self) -> bool:
        """For another thread: whether it could be given something to do. It touches nothing of the loop's own."""
        if (
            self._has_left
            or self.status.state == RUNNING
            or self.status.held
            or self._unsettled
            or self._is_to_end()
        ):
            return False
        return not self._outside_view.has_waking(self.status.hushed) and not self._is_left_alone()

    def is_busy(self) -> bool:
        """For another thread: it is in a run, or has mail that it is free to wake its agent for."""
        if self._has_left or self.status.state == RUNNING:
            return not self._has_left
        is_free = not (self.status.held or self.status.next_try > self._fam.clock() or self._is_left_alone())
        return is_free and not self.is_idle()

    def _is_left_alone(self) -> bool:
        fam, name = self._fam, self.agent.name
        if files.exists(status.pause_path(fam, name)):
            return True
        return by_hand.is_open(
            by_hand.of(fam, name, settings.load(fam).thresholds.silent_after, locks.LockTable())
        )

    def _is_to_end(self) -> bool:
        is_asked = files.exists(status.stop_path(self._fam, self.agent.name))
        return is_asked or bool(self._shortage) or self.shift.is_over(self._fam.clock())

    def run(self) -> None:
        """Until it is to end. It leaves its seat then, though other loops go on."""
        while not self._is_to_end():
            if not self.turn():
                self.rung.wait(min(max(self.status.next_try - self._fam.clock(), 0) or RECONCILE, RECONCILE))
                self.rung.clear()
        self.__exit__()

    def turn(self) -> bool:
        """Wake the agent if that is due, and say whether it was."""
        try:
            with self.turning:
                woke = self._is_due() and self.wake()
            if woke:
                self.after_a_run()
            return woke
        except Exception as error:  # a loop that died here would keep its lock, and pass for asleep
            if self._fam.clock() >= self.status.next_try:
                self.shift.any_failed = True
                self.fail(error)
            return False

    def fail(self, error: Exception) -> None:
        """Something kept the agent from being run at all."""
        refusal = error if isinstance(error, Refused) else Refused(repr(error))
        self._failed(Outcome(SETUP, refusal.cause, refusal.remedy))

    def _is_due(self) -> bool:
        fam, name, now = self._fam, self.agent.name, self._now()
        self._seat.keep()
        if (resumed := status.resumed_at(fam, name)) != self.status.resumed:
            self._enter(WAITING, next_try=0, wakes=(), held=(), resumed=resumed)
        if self._unsettled and now >= self.status.next_try:
            self._settle()
        outbox.finish(fam)
        if self.status.held or self.waits_for_quota or requests.is_held_up(fam, name):
            self.renew_leases()
        if now < self.status.next_try and not self._has_another_to_try():
            return False
        if self.status.state != WAITING:
            self._enter(WAITING, next_try=0)
        if self._shares_a_limit(now):
            return False
        self._hush(resumed)
        if not self._waiting() or self._is_left_alone():
            return False
        wakes = [ts for ts in self.status.wakes if ts > now - backoff.HOUR]
        if len(wakes) < self._limits.max_wakes:
            return True
        reason = f"it was woken {count(len(wakes), 'time')} within an hour"
        for sender, times in Counter(self._woken_by).most_common(1):
            reason += f", mostly by {sender}'s mail" * (times * 2 > len(wakes) and sender in fam.agents())
        cause = self.status.reason if self.status.failures else reason  # a larger budget would not mend those
        self._enter(OVER_BUDGET, reason=cause, next_try=wakes[-self._limits.max_wakes] + backoff.HOUR)
        self._say(f"{name} is over budget: {reason}.")
        return False

    def _shares_a_limit(self, now: float) -> bool:
        limit = payers.limit_of(self._fam, self.status.payer)
        if not (
            limit
            and (self.status.resumed or 0) < limit.since <= now < limit.until
            and self._heeds(limit.cause)
        ):
            return False
        self._failed(Outcome(limit.cause, limit.words, resets_at=limit.until))
        return True

    def _hush(self, resumed: float) -> None:
        if (hushed := self._chatter.hushed(self._inbox.waking(), resumed)) != self.status.hushed:
            is_new = hushed and not self.status.hushed
            self.keep(
                replace(
                    self.status, hushed=hushed, **({"troubled_since": self._fam.clock()} if is_new else {})
                )
            )
            if is_new:
                self._say(
                    f"{self.agent.name} is not woken for more mail in an exchange that has led to no work."
                )

    @property
    def waits_for_quota(self) -> bool:
        """It will go on by itself at the reset, so it keeps its task."""
        return self.status.state == QUOTA and self.status.cause != outcomes.BILLING

    def _has_another_to_try(self) -> bool:
        """New mail doesn't wait out a back-off that one message may have earned."""
        known = self.status
        return (
            known.state == status.BACKING_OFF and known.may_be_the_mail and self._waiting(but=known.suspects)
        )

    def _next_batch(self) -> list[message.Message]:
        self._inbox.drop_moot()
        suspects = self.status.suspects
        batch, waking = self._inbox.next_batch(list(suspects), self.runner.most_bytes)
        self.status = replace(
            self.status, suspects={one: at for one, at in suspects.items() if one in waking}
        )
        return batch

    def find_workplace(self) -> workplace.Workplace:
        self._place = workplace.find(self._fam, self.agent.name, self._place)
        return self._place

    def wake(self, only: str = "") -> bool:
        """One run, on what is waiting or on the one message named. False if there was none."""
        self._settle()
        place = self.find_workplace()
        waiting = [] if only else self._next_batch()
        if not (only or any(one.wakes for one in waiting)):
            return False
        self._ask = ask = next(filter(assignments.subject_of, waiting), None)
        tree = (
            Worktree(self.agent, self.agent.name, place.own, self._carries_on)
            if place.own and not only
            else None
        )
        try:
            if place.own:
                ignoring.refresh(self._fam, place.own)
            cell = self._cell(place)
            work = assignments.of(self.agent, ask) if ask else None
            words = tree.set_to(work) if tree else ""
            brief = briefs.of(self.agent, work) if work else Brief()
            wanted = {only} if only else {one.id for one in waiting}
            if words and not ask:
                kind, news = f"task:{sending.NOTICE}", {"text": words.strip()}
                wanted.add(
                    sending.dispatch(
                        self.agent, [self.agent.name], [], kind, news, {"quiet": message.NEWS}
                    ).id
                )
            return self._wake_with(wanted, place, cell, words, brief, is_forced=bool(only))
        except Interrupted:
            return False
        finally:
            self._ask = None
            with journal.guarded(self._fam, "worktree"):  # the next run's move makes up for it
                if tree:
                    tree.after_the_run()

    def _cell(self, place: workplace.Workplace) -> "ConfinedRun | None":
        if not settings.load(self._fam).sandbox.enabled:
            if place.own:
                files.remove(place.own.git_dir / git.GUARD_FILE)
            return None
        from famstore.loops.confined_run import ConfinedRun

        return ConfinedRun(self.agent, place, self._carries_on)

    def _carries_on(self, pid: int) -> bool:
        """While its worktree is set up, which may take longer than a lease."""
        self.renew_leases()
        return not self._is_to_end()

    def _with_words(self, one: message.Message, words: str) -> message.Message:
        """The notice was stored before the worktree was set, so only the run's copy says what that holds."""
        if not (words and self._ask and one.id == self._ask.id):
            return one
        payload = one.payload | {"text": f"{one.payload.get('text')}\n{words}"}
        return replace(one, payload=payload, stored=one.stored | {"payload": payload})

    def _wake_with(
        self,
        wanted: Collection[str],
        place: workplace.Workplace,
        cell: "ConfinedRun | None",
        words: str,
        brief: Brief,
        *,
        is_forced: bool,
    ) -> bool:
        batch, began = list[message.Message](), self._fam.clock()
        self._unsettled = partial(self._hand_over, began, done=False, counted=())
        try:
            take = partial(delivery.reserve, self.agent, lambda one: one.id in wanted, "loop")
            while len(batch) < len(wanted) and (one := take(limit=self._limits.timeout)):
                batch.append(self._with_words(one, words))
            if not any(one.wakes for one in batch):
                return False
            launch = self.runner.launch(batch, brief, place, backoff.starts_afresh(self.status), bool(cell))
            # Under the lock that a pause takes, so that whoever paused it sees this run, or there is none.
            with status.pausing(self._fam, self.agent.name):
                is_paused = not is_forced and files.exists(status.pause_path(self._fam, self.agent.name))
                if is_paused or not self.shift.spend():
                    return False
                work = assignments.of(self.agent, self._ask) if self._ask else None
                rounds = self._chatter.rounds(batch, self.status.resumed or 0)
                run = Run(self.agent, launch, batch, place, cell, work.charge if work else None, rounds)
            outcome, counted = self._run(run, batch)
            self._unsettled = partial(self._hand_over, began, done=not outcome.cause, counted=counted)
            return True
        finally:
            self._settle()

    def _run(self, run: Run, batch: list[message.Message]) -> tuple[Outcome, list[str]]:
        """Gives the outcome, and the messages that it counts against."""
        name, now, timeout = self.agent.name, self._fam.clock(), self._limits.timeout
        wakes = tuple(ts for ts in self.status.wakes if ts > now - backoff.HOUR)
        self._woken_by.append(sending.origin(max(batch, key=lambda one: one.wakes)))
        self.status = replace(self.status, payer=run.launch.payer, hushed=())
        self._enter(RUNNING, next_try=0, run_pid=0, answering=False, held=(), **self._deadline(timeout))
        journal.record(
            self.agent,
            "run",
            "run",
            run.recorder.record.id,
            summary=f"woken by {count(len(batch), 'message')}",
        )
        self._say(f"{name} wakes with {count(len(batch), 'message')}.")
        self.status = replace(self.status, wakes=(*wakes, now))
        outcome = run.carry_out(timeout, self.seat, partial(self._tend, run, Timer(timeout)))
        self._now()
        self._count_cost(run)
        with suppress(Refused):
            by_hand.forget(self._fam, name)  # a command of the operator's may have run a program's hooks
            if not outcome.cause:
                requests.lapse(self._fam, name)
            if outcome.cause == CONVERSATION:
                conversations.forget(self.agent, run.launch.resumes, run.recorder.conversation)
            elif run.answered:
                self.runner.answered(run.recorder.conversation)
        if outcome.cause in UNAVAILABLE and not (run.answered or outcome.is_a_guess):  # it cost nothing
            self.status = replace(self.status, wakes=self.status.wakes[:-1])
        counted = self._judge(outcome, run, batch)
        self._share_limit(run, outcome)
        return outcome, counted

    def _share_limit(self, run: Run, outcome: Outcome | None = None) -> None:
        """Tells the other agents on its account what this run has found, if need be before it ends."""
        fam, payer, now, made = self._fam, self.status.payer, self._fam.clock(), run.recorder.record
        if run.billed.resets_at not in (0, self.status.resets_at):
            self.keep(replace(self.status, resets_at=run.billed.resets_at))
        if made.paid_by == payers.OVERAGE:
            until = run.billed.resets_at if run.billed.resets_at > now else now + _UNSTATED_RESET
            words = f"{payer.name} is used up, and more work would be billed as paid overage."
            payers.set_limit(fam, payer, payers.Limit(outcomes.OVERAGE, words, now, until))
            if outcome and not outcome.cause:
                self._shares_a_limit(now)
        elif outcome and outcome.cause == outcomes.QUOTA:
            payers.set_limit(
                fam, payer, payers.Limit(outcome.cause, outcome.words, now, self.status.next_try)
            )
        elif outcome and not outcome.cause:
            payers.lift_limit(fam, payer, made.started_at)

    def _count_cost(self, run: Run) -> None:
        (shift := self.shift).note(run.recorder.record)
        if (
            shift.max_spend is not None
            and shift.left is None
            and run.recorder.has_no_price
            and not self.status.held
        ):
            self._shortage = "its last run's cost is unknown, so the cap needs --max-total too"
            self._say(f"{self.agent.name} is woken no more: {self._shortage}.")

    def renew_leases(self) -> None:
        with suppress(Refused):  # the agent may finish a task just as it is renewed
            for lease in task.readable(self._fam, task.CLAIMED, self.agent.name):
                if lease.lease_expires_at < self._fam.clock() + _RENEW_WITHIN:
                    queue.heartbeat(self.agent, lease.id)

    def _is_stopped(self, run: Run) -> bool:
        """By the operator. If it is only this run, its mail would start the next at once, so that is held."""
        fam, name, made = self._fam, self.agent.name, run.recorder.record
        this, whole = status.stop_run_path(fam, name), status.stop_path(fam, name)
        if files.exists(this) and repo.read_line(this) == made.id:
            self.status = replace(self.status, held=made.woken_by)
        elif not (files.exists(whole) and repo.read_line(whole) == status.NOW):
            return False
        run.why_stopped = "the operator stopped it"
        return True

    def _review_is_wasted(self) -> bool:
        work = (
            assignments.of(self.agent, ask) if (ask := self._ask) and ask.type == "proposal:notice" else None
        )
        return bool(
            ask and work and work.proposal and work.is_a_review and has_failed_since(work.proposal, ask.ts)
        )

    def _deadline(self, left: float) -> dict[str, float]:
        return {"run_deadline": self._fam.clock() + left, "run_deadline_uptime": time.monotonic() + left}

    def _tend(self, run: Run, timer: Timer, pid: int) -> bool:
        if run.answered and not self.status.answering:
            self._enter(RUNNING, answering=True)
        if self.status.run_pid != pid or time.monotonic() - self._tended > RECONCILE:
            self._tended, now, left = time.monotonic(), self._now(), timer.left()
            if self.status.run_pid != pid or abs(now + left - self.status.run_deadline) > _CLOCK_SLACK:
                self._enter(RUNNING, run_pid=pid, **self._deadline(left))
            self.renew_leases()
            self.shift.note(run.recorder.record)
            self._share_limit(run)
            if self.shift.is_overspent:
                run.why_stopped = "the night passed its cap"
                return False
            if self._review_is_wasted():
                run.why_stopped = "the change failed its checks"
                return False
        return not (self.shift.interrupted or self._is_stopped(run))

    def _judge(self, outcome: Outcome, run: Run, batch: Sequence[message.Message]) -> list[str]:
        name, counted, self.finished_at = self.agent.name, [], 0 if outcome.cause else self._fam.clock()
        if not outcome.cause:
            self.shift.any_succeeded = True
            self.keep(backoff.after_success(self.status, self._fam.clock()))
            refused = listed((f"`{request.summary}`" for request in run.refused), 3)
            self._say(f"{name} has finished, but was refused {refused}." if refused else f"{name} is done.")
        elif outcome.cause in (CONVERSATION, outcomes.STOPPED):
            self._enter(WAITING, run_pid=0)
            if outcome.cause == CONVERSATION:
                self.shift.any_failed = True
                self._say(f"{name} starts a new conversation: {outcome.words}")
        else:
            if outcome.may_be_the_mail:
                worked = run.failed_at_work
                counted = [one.id for one in batch if worked or backoff.counts_against(self.status, one.id)]
                self.status = backoff.suspecting(self.status, [one.id for one in batch if one.wakes])
            self.shift.any_failed = True
            self._failed(outcome, run.timed_out)
        return counted

    def _failed(self, outcome: Outcome, timed_out: bool = False) -> None:
        now = self._fam.clock()
        self.keep(backoff.after_failure(self.status, outcome, timed_out, self._limits, now))
        what = (
            "is out of quota"
            if self.status.state == QUOTA
            else "failed"
            if outcome.cause == OTHER
            else "can't work"
        )
        is_last = self.shift.shortage or self.status.next_try >= (self.shift.until or float("inf"))
        retry = "" if is_last else f", and is tried again in {span(round(self.status.next_try - now))}"
        self._say(f"{self.agent.name} {what}{retry}: {outcome.words} {outcome.remedy}".rstrip())

    def _settle(self) -> None:
        """If the disk refuses, it is tried again before the next run, so that finished mail is not run twice."""
        if self._unsettled:
            self._unsettled()
            self._unsettled = None

    def _hand_over(self, began: float, *, done: bool, counted: Collection[str]) -> None:
        """Only what the loop still holds, and what the run's own server took and left."""
        fam, name = self._fam, self.agent.name
        server_is_gone = presence.is_seated(fam, name, "server") is False
        for one in message.readable(fam, name, message.PROCESSING):
            hold = holds.read(fam, one)
            try:
                if hold.holder == "loop" and done:
                    delivery.ack(self.agent, one.id)
                elif hold.holder == "loop":
                    delivery.nack(self.agent, one.id, counted=one.id in counted)
                elif hold.holder == "server" and hold.at >= began and server_is_gone:
                    delivery.nack(self.agent, one.id, counted=done)
            except DiskFault:
                raise
            except Refused:
                continue  # the agent or the operator has just dealt with it
