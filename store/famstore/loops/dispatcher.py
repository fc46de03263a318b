"""Carries out the pipeline's next steps for the idle agents of this process's loops, and looks after their leases.

What has been offered is on disk, and changes under one lock, so any number of processes make one offer at a time.
An offer is a notice in the agent's own mailbox.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from famstore.disk import codec, files, locks
from famstore.disk.folders import Records
from famstore.errors import Refused
from famstore.fam import presence
from famstore.fam.handles import Agent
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
    landed,
    read_context,
    returns,
    steps,
)
from famstore.plans import offers
from famstore.proposals import logs
from famstore.proposals.fold import OPEN
from famstore.proposals.mergeability import Mergeability
from famstore.tasks import batch, questions, queue, unproposed
from famstore.tasks import task as tasks
from famstore.tasks.task import Task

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
        return replace(context, mergeability=self._from_git)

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
        self._complete_those_aboard(idle[0].agent, judged := changes.judge_open(context))
        for task in tasks.leases(fam):
            with suppress(Refused):  # its holder may have dealt with it just now
                self._see_to_lease(task, idle, context)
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

    def _complete_those_aboard(self, writer: Agent, judged: Sequence[Change]) -> None:
        """The train does so as they board, unless it is killed just then."""
        live = {one.id for one in (*tasks.leases(self._fam), *self._queue.refresh())}
        for change in (each for each in judged if each.is_aboard and live.intersection(each.proposal.tasks)):
            landed.complete_tasks(writer, change.proposal)

    def _see_to_lease(self, task: Task, idle: Sequence[Loop], context: GateContext) -> None:
        """A task that a run left is complete if it was proposed, and otherwise is taken back.

        A holder that waits for an answer keeps it.
        """
        fam, loop = self._fam, self._loops.get(task.owner)
        made = context.by_task.get(task.id, ())
        is_proposed = any(one.state == OPEN and one.author == task.owner for one in made)
        if loop and loop in idle and loop.finished_at >= task.claimed_at:
            with _resting(loop) as is_idle:
                if is_idle and self._awaits_something(task):
                    loop.renew_leases()
                elif is_idle and is_proposed:
                    queue.complete(loop.agent, task.id)
                elif is_idle:
                    queue.abandon(loop.agent, task.id, offers.UNFINISHED)
        elif questions.as_kept(fam, task).has_expired(fam.clock()) and not (
            loop and (loop.status.state == status.RUNNING or loop.waits_for_quota)
        ):
            if is_proposed:
                queue.complete_for(idle[0].agent, task.id, task.owner, fam.clock())
            else:
                queue.sweep(idle[0].agent)

    def _awaits_something(self, task: Task) -> bool:
        fam, actor = self._fam, task.owner
        if requests.is_held_up(fam, actor):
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
        elif step.action is Action.PROPOSE:
            payload = assignments.to_propose(subject)
        else:
            payload = assignments.offer(
                subject, any(one.state == OPEN for one in self._reader.of_task(subject.id))
            )
        sent = sending.dispatch(loop.agent, [step.actor], [], f"{topic}:{sending.NOTICE}", payload, {})
        made = offers.Offers(
            made.version, (*made.asked[: -1 if step.passes_on else None], step.actor), sent.file_name, sent.ts
        )
        self._fam.write(offers.path(self._fam, subject.id), codec.encode(made), sync=False)
