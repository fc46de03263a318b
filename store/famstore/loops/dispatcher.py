"""Carries out the pipeline's next steps for the idle agents of this process's loops, and looks after their leases.

What has been offered is on disk, and changes under one lock, so any number of processes make one offer at a time.
An offer is a notice in the agent's own mailbox.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from famstore.disk import codec, files, locks
from famstore.disk.folders import Records
from famstore.errors import Refused
from famstore.fam import presence
from famstore.loops import assignments, availability, by_hand, status
from famstore.loops.loop import Loop
from famstore.mail import delivery, message, sending, threads
from famstore.permissions import requests
from famstore.pipeline import (
    Action,
    AgentState,
    Change,
    Crew,
    GateContext,
    Pipeline,
    Step,
    ask_git,
    changes,
    read_context,
    returns,
    steps,
)
from famstore.plans import offers
from famstore.proposals import logs
from famstore.proposals.fold import DROPPED, WITHDRAWN
from famstore.proposals.mergeability import Mergeability
from famstore.tasks import batch, queue, unproposed
from famstore.tasks import task as tasks
from famstore.tasks.task import Task
from famstore.team import branches

_GIT_EVERY = 5.0


@contextmanager
def _resting(loop: Loop) -> Iterator[bool]:
    """Says whether the loop is idle. No run of its starts meanwhile."""
    has_it = loop.turning.acquire(timeout=0.1)
    try:
        yield has_it and loop.is_idle()
    finally:
        if has_it:
            loop.turning.release()


class Dispatcher:
    def __init__(self, loops: Sequence[Loop]) -> None:
        self._loops, self._fam = {loop.agent.name: loop for loop in loops}, (fam := loops[0].agent.fam)
        self._reader, self._offers = logs.Reader(fam), Records(offers.folder(fam), partial(offers.load, fam))
        self._queue = Records(tasks.folder(fam, tasks.OPEN), partial(tasks.load, fam, tasks.OPEN, ""))
        self._from_git, self._git_due = dict[str, Mergeability](), 0.0

    def turn(self) -> None:
        fam = self._fam
        if not (idle := [loop for loop in self._loops.values() if loop.is_idle()]) or fam.why_read_only():
            return
        if batch.is_unfinished(fam):
            with queue.changing(idle[0].agent):
                pass
        live = {one.id for one in (*tasks.leases(fam), *self._queue.refresh())}
        live.update((one.id for one in self._reader.open()), unproposed.ids(fam))
        if live:
            files.make_folder(offers.folder(fam))
            with locks.locked(offers.folder(fam)):
                self._hand_out(idle)
        offers.clear_all_but(fam, live)

    def _context(self) -> GateContext:
        context = read_context(self._fam, self._reader)
        if time.monotonic() > self._git_due:
            off = (
                one
                for one in context.proposals.values()
                if not (context.is_tended and context.train.carries(one.id, one.commit))
            )
            self._from_git, self._git_due = (
                ask_git(self._fam, off, unproposed.ids(self._fam)),
                time.monotonic() + _GIT_EVERY,
            )
        return context._replace(mergeability=self._from_git)

    def _crew(self, silent_after: float) -> Crew:
        fam, table, made = self._fam, locks.LockTable(), dict(self._offers.refresh())
        pending = [(each.asked[-1], state, key) for key, each in made.items() if (state := each.state(fam))]

        def state_of(actor: str) -> AgentState:
            loop = status.view(fam, actor, bool(presence.is_seated(fam, actor, "loop", table)))
            unread, taken = (
                frozenset(key for name, state, key in pending if (name, state) == (actor, folder))
                for folder in (message.NEW, message.PROCESSING)
            )
            return availability.of(loop, by_hand.of(fam, actor, silent_after, table))._replace(
                unread=unread, taken=taken
            )

        return Crew({actor: state_of(actor) for actor in fam.agents()}, made)

    def _hand_out(self, idle: Sequence[Loop]) -> None:
        fam, context = self._fam, self._context()
        judged = changes.judge_open(context)
        for task in tasks.leases(fam):
            with suppress(Refused):  # its holder may have dealt with it just now
                self._see_to_lease(task, idle, judged)
        live = (*tasks.leases(fam), *self._queue.refresh())
        pipeline, crew = (
            Pipeline(fam, self._reader, live, context),
            self._crew(context.settings.thresholds.silent_after),
        )
        standings = pipeline.tasks([*(one.id for one in live), *unproposed.ids(fam)])
        failures = {loop.agent.name: loop.status.failures for loop in idle}
        for step in steps.next_steps(context, crew, judged, standings, failures):
            with _resting(loop := self._loops[step.actor]) as is_idle:
                if is_idle and step.action is Action.REVISE and isinstance(step.subject, Change):
                    returns.tell_author(loop.agent, step.subject)
                elif is_idle:
                    self._ask(loop, step, context, crew)
            loop.rung.set()

    def _see_to_lease(self, task: Task, idle: Sequence[Loop], judged: Sequence[Change]) -> None:
        """A task that a run left unfinished is taken back, unless its holder waits for an answer or a verdict."""
        fam, loop = self._fam, self._loops.get(task.owner)
        if loop and loop in idle and loop.finished_at >= task.claimed_at:
            with _resting(loop) as is_idle:
                if is_idle and self._awaits_something(task, judged):
                    loop.renew_leases()
                elif is_idle:
                    queue.abandon(loop.agent, task.id, offers.UNFINISHED)
        elif task.has_expired(fam.clock()) and not (loop and loop.status.state == status.RUNNING):
            queue.sweep(idle[0].agent)

    def _awaits_something(self, task: Task, judged: Sequence[Change]) -> bool:
        fam, actor = self._fam, task.owner
        own = (each for each in judged if each.proposal.author == actor and task.id in each.proposal.tasks)
        if requests.is_held_up(fam, actor) or any(map(steps.is_unsettled, own)):
            return True
        sent = threads.sent(fam, actor, limit=5, window=fam.clock() - task.claimed_at)
        return any(
            one.wakes and one.ts >= task.claimed_at and one.state in (message.NEW, message.PROCESSING)
            for one in sent
        )

    def _take_back(self, made: offers.Offers) -> bool:
        with delivery.mailbox_lock(self._fam, made.asked[-1]):
            unread = message.load(self._fam, made.asked[-1], message.NEW, made.message)
            return bool(unread and delivery.retire(self._fam, unread, {"status": "passed on"}))

    def _ask(self, loop: Loop, step: Step, context: GateContext, crew: Crew) -> None:
        subject = step.subject if isinstance(step.subject, Task) else step.subject.proposal
        made, topic = crew.offers_of(subject), "task" if isinstance(subject, Task) else "proposal"
        if step.passes_on and not self._take_back(made):
            return
        if not isinstance(subject, Task):
            payload = assignments.review(self._fam, subject, step.actor, context.is_tended)
        else:
            payload = (
                assignments.to_propose(subject)
                if step.action is Action.PROPOSE
                else self._offer(loop, subject, context)
            )
        sent = sending.dispatch(loop.agent, [step.actor], [], f"{topic}:{sending.NOTICE}", payload, {})
        made = offers.Offers(
            made.version, (*made.asked[: -1 if step.passes_on else None], step.actor), sent.file_name, sent.ts
        )
        self._fam.write(offers.path(self._fam, subject.id), codec.encode(made), sync=False)

    def _offer(self, loop: Loop, task: Task, context: GateContext) -> codec.Json:
        """The agent's branch is brought up to date first."""
        branch = ""
        with suppress(Refused):  # the run will name a worktree that is gone
            if own := loop.find_workplace().own:
                branch = branches.bring_up_to_date(
                    self._fam, own, [one.commit for one in context.proposals.values()]
                )
        has_one = any(one.state not in (WITHDRAWN, DROPPED) for one in self._reader.of_task(task.id))
        return assignments.offer(task, branch, has_one)
