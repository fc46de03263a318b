"""One actor's loop: wait for mail, reserve it, run the agent once, and ack or hand back.

The run inherits the loop's lock, so a loop that is killed can't be replaced while its run goes on. Whatever
a dead loop left reserved, the next one returns first. CC copies ride along, and wake nobody.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from famstore.disk import codec, files
from famstore.disk.supervised import Ended, supervise
from famstore.disk.watch import RECONCILE
from famstore.errors import Refused
from famstore.fam import journal, records, registry
from famstore.fam.handles import Agent
from famstore.fam.presence import Seat
from famstore.fam.settings import LoopSettings
from famstore.mail import delivery, holds, message, outbox
from famstore.mail.message import PROCESSING, Message
from famstore.mail.unread import Unread
from famstore.tasks import queue, task
from famstore.text import count, one_line, span
from famstore.waking import quota, status
from famstore.waking.runners import Runner
from famstore.waking.status import BACKING_OFF, OVER_BUDGET, QUOTA, RUNNING, STOPPED, WAITING, Status

_HOUR = 3600.0
_LONGEST_BACK_OFF = 900.0
_MOST_MESSAGES, _MOST_BYTES = 50, 4 * 2**20
_RENEW_WITHIN = 60.0
_NOT_STARTED = (126, 127)


class Shift:
    """What the loops of one command share: when to stop, and how many wakes are left."""

    def __init__(self, until: float | None = None, max_total: int | None = None) -> None:
        self.until = until
        self.left = max_total
        self.interrupted = False
        """Set by a signal. Runs under way are ended too."""
        self._lock = threading.Lock()

    def is_over(self, now: float) -> bool:
        return self.interrupted or self.left == 0 or (self.until is not None and now >= self.until)

    def spend(self) -> bool:
        with self._lock:
            if self.left is not None and self.left > 0:
                self.left -= 1
                return True
            return self.left is None


def workplace(agent: Agent) -> Path:
    fam = agent.fam
    if own := registry.agent_worktrees(fam).get(agent.name):
        return own.top
    with suppress(Refused):
        return registry.operator_checkout(fam).top
    return fam.root


class Loop:
    def __init__(
        self, agent: Agent, runner: Runner, limits: LoopSettings, shift: Shift, say: Callable[[str], None]
    ) -> None:
        self.agent = agent
        self.rung = threading.Event()
        self._fam = agent.fam
        self._runner = runner
        self._limits = limits
        self.shift = shift
        self._say = say
        self._seat = Seat(agent, "loop")
        self._unread = Unread(agent.fam, agent.name)
        self._suspects: set[str] = set()
        self.status = Status()

    def __enter__(self) -> "Loop":
        name = self.agent.name
        if not self._seat.take():
            raise Refused(
                f"A loop for {name}, or its last run, is still going.", remedy="Leave it to finish."
            )
        # The budget and a wait for quota outlast a restart, or a service manager would undo them.
        before = status.read(self._fam, name) or Status()
        self.status = replace(before, run_pid=0, next_try=before.next_try if before.state == QUOTA else 0)
        self._enter(QUOTA if self.status.next_try > self._fam.clock() else WAITING)
        delivery.roll_back(self.agent, "loop")
        if before.failures:
            self._suspects = {one.id for one in self._unread}
        return self

    def __exit__(self, *_: object) -> None:
        if self.shift.left == 0 and not self.status.failures and self._next_message():
            self._enter(OVER_BUDGET, reason="the loops have used all the wakes they were given", next_try=0)
        elif self.status.state not in (QUOTA, OVER_BUDGET):
            self._enter(STOPPED, next_try=0)
        self._seat.leave()

    def _enter(self, state: str, **fields: Any) -> None:
        since = self.status.since if state == self.status.state else self._fam.clock()
        if (state == OVER_BUDGET and not self.status.failures) or fields.get("failures") == 1:
            fields["troubled_since"] = since
        if state == WAITING and not fields.get("failures", self.status.failures):
            fields["reason"] = ""
        self.status = replace(self.status, state=state, since=since, **fields)
        status.write(self._fam, self.agent.name, self.status)

    def _next_message(self) -> Message | None:
        now = self._fam.clock()
        return next((one for one in self._unread if not one.is_cc and not one.has_expired(now)), None)

    def run(self) -> None:
        while not self.shift.is_over(self._fam.clock()):
            if not self.turn():
                self.rung.wait(RECONCILE)
                self.rung.clear()

    def turn(self) -> bool:
        """Wake the agent if that is due, and say whether it was."""
        try:
            if self._may_wake() and self.shift.spend():
                self.wake()
                return True
        except Exception as error:  # a loop that died here would keep its lock, and pass for asleep
            self._failed(str(error) if isinstance(error, Refused) else repr(error))
        return False

    def _may_wake(self) -> bool:
        fam, now = self._fam, self._fam.clock()
        outbox.finish(fam)
        resumed = status.resumed_at(fam, self.agent.name)
        if now < self.status.next_try and resumed <= self.status.since:
            return False
        if self.status.state != WAITING:
            self._enter(WAITING, next_try=0)
        if files.exists(status.pause_path(fam, self.agent.name)) or not self._next_message():
            return False
        wakes = [ts for ts in self.status.wakes if ts > now - _HOUR and ts >= resumed]
        if len(wakes) < self._limits.max_wakes:
            return True
        reason = f"it was woken {count(len(wakes), 'time')} within an hour"
        cause = self.status.reason if self.status.failures else reason  # a larger budget would not mend those
        self._enter(OVER_BUDGET, reason=cause, next_try=wakes[-self._limits.max_wakes] + _HOUR)
        self._say(f"{self.agent.name} is over budget: {reason}.")
        return False

    def _reserve(self, only: str) -> list[Message]:
        """Everything that waits. After a failed run, one at a time, so that one bad message can't sink the rest."""
        self._suspects &= {one.id for one in self._unread if not one.is_cc}
        single = bool(only or self._suspects)
        batch: list[Message] = []
        size = 0

        def wanted(one: Message) -> bool:
            return one.id == only if only else not (one.is_cc and (single or not batch))

        while len(batch) < (1 if single else _MOST_MESSAGES) and size < _MOST_BYTES:
            if (one := delivery.reserve(self.agent, wanted, "loop", limit=self._limits.timeout)) is None:
                break
            batch.append(one)
            size += len(codec.encode(one.payload))
        return sorted(batch, key=lambda one: one.file_name)

    def wake(self, only: str = "") -> None:
        """One run, on what is waiting or on the one message named."""
        ok = counted = False
        try:
            if batch := self._reserve(only):
                ok, counted = self._judged(self._run(batch), batch)
        finally:
            self._settle(ok, counted)

    def _run(self, batch: list[Message]) -> Ended:
        fam, name, now = self._fam, self.agent.name, self._fam.clock()
        command, feed = self._runner.launch(batch)
        for old in status.runs(fam, name)[: -status.RUNS_KEPT + 1]:
            files.remove(old)
        wakes = (*(ts for ts in self.status.wakes if ts > now - _HOUR), now)
        self._enter(RUNNING, wakes=wakes, next_try=0, run_pid=0, run_deadline=now + self._limits.timeout)
        journal.record(self.agent, "run", "agent", name, summary=f"woken by {count(len(batch), 'message')}")
        self._say(f"{name} wakes with {count(len(batch), 'message')}.")
        assert self._seat.fd is not None
        return supervise(
            command,
            workplace(self.agent),
            status.folder(fam, name) / "runs" / f"{records.first_name_at(now)}.log",
            timeout=self._limits.timeout,
            feed=feed,
            env={"COLLAB_ACTOR": name, "COLLAB_ROOT": str(fam.root)},
            inherit=[self._seat.fd],
            carry_on=self._tend,
        )

    def _tend(self, pid: int) -> bool:
        if self.status.run_pid != pid:
            self._enter(RUNNING, run_pid=pid)
        with suppress(Refused):  # the agent may finish a task just as it is renewed
            for lease in task.readable(self._fam, task.CLAIMED, self.agent.name):
                if lease.lease_expires_at < self._fam.clock() + _RENEW_WITHIN:
                    queue.heartbeat(self.agent, lease.id)
        return not self.shift.interrupted

    def _judged(self, ended: Ended, batch: list[Message]) -> tuple[bool, bool]:
        """Whether the run succeeded, and if not, whether it counts as a delivery."""
        name, now, verdict = self.agent.name, self._fam.clock(), self._runner.judge(ended)
        if ended.stopped:
            return False, False
        if verdict.ok and not ended.timed_out:
            self._enter(WAITING, failures=0, timed_out=False, run_pid=0)
            self._say(f"{name} is done.")
            return True, True
        if not ended.timed_out and (words := quota.complaint(ended)):
            next_try = quota.reset_time(words, now) or now + self._limits.quota_wait
            self._enter(QUOTA, reason=words, next_try=next_try, run_pid=0, wakes=self.status.wakes[:-1])
            self._say(f"{name} is out of quota, and is tried again in {span(next_try - now)}: {words}")
            return False, False
        self._suspects |= {one.id for one in batch}
        last_words = one_line(verdict.last_words or ended.output.strip()[-1000:].rpartition("\n")[2])
        how = (
            f"it was ended after {span(self._limits.timeout)}"
            if ended.timed_out
            else f"it exited with status {ended.code}"
        )
        self._failed(f"{how}: {last_words}" if last_words else how, ended.timed_out)
        return False, verdict.saw_the_mail and ended.code not in _NOT_STARTED

    def _failed(self, reason: str, timed_out: bool = False) -> None:
        failures = self.status.failures + 1
        wait = min(self._limits.retry_after * 2 ** min(failures - 1, 20), _LONGEST_BACK_OFF)
        self._enter(
            BACKING_OFF,
            reason=reason,
            failures=failures,
            timed_out=timed_out,
            next_try=self._fam.clock() + wait,
            run_pid=0,
        )
        retry = "" if self.shift.is_over(self.status.next_try) else f", and is tried again in {span(wait)}"
        self._say(f"{self.agent.name} failed{retry}: {reason}")

    def _settle(self, ok: bool, counted: bool) -> None:
        """Only what the loop still holds. The agent or the operator may have dealt with some of it."""
        for one in message.readable(self._fam, self.agent.name, PROCESSING):
            if holds.read(self._fam, one).holder == "loop":
                with suppress(Refused):
                    if ok:
                        delivery.ack(self.agent, one.id)
                    else:
                        delivery.nack(self.agent, one.id, counted=counted)
