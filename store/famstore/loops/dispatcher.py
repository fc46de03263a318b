"""Handing out work: a review, or else a ready task, to each idle agent of this process's loops.

What has been offered is on disk, and changes under one lock, so any number of processes make one offer at a time.
An offer is a notice in the agent's own mailbox.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial

from msgspec.structs import replace

from famstore.checkouts import train
from famstore.disk import codec, files, locks
from famstore.disk.codec import Json
from famstore.disk.folders import Records
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.fam import presence, settings
from famstore.loops import assignments, availability, by_hand, status
from famstore.loops.availability import TROUBLED, UP
from famstore.loops.loop import Loop
from famstore.mail import delivery, message, sending, threads
from famstore.permissions import requests
from famstore.plans import offers
from famstore.plans.offers import UNFINISHED, Offers
from famstore.plans.readiness import Readiness
from famstore.proposals import gate, logs, mergeability, returning
from famstore.proposals.fold import OPEN, Proposal
from famstore.proposals.gate import Gate
from famstore.proposals.mergeability import Mergeability
from famstore.tasks import batch, queue, unproposed, waiting
from famstore.tasks import task as tasks
from famstore.tasks.task import Task
from famstore.team import branches

_GIT_EVERY = 5.0


class Dispatcher:
    def __init__(self, loops: Sequence[Loop]) -> None:
        self.loops = {loop.agent.name: loop for loop in loops}
        self.fam = fam = loops[0].agent.fam
        self.reader = logs.Reader(fam)
        self.open_tasks = Records(tasks.folder(fam, tasks.OPEN), partial(tasks.load, fam, tasks.OPEN, ""))
        self._prospects: dict[str, Mergeability] = {}
        self._git_due = 0.0

    def prospect(self, one: Proposal) -> Mergeability | None:
        if time.monotonic() > self._git_due:
            self._git_due, self._prospects = (
                time.monotonic() + _GIT_EVERY,
                mergeability.of(self.fam, self.reader.open()),
            )
        return self._prospects.get(one.commit)

    def turn(self) -> None:
        fam = self.fam
        if not (idle := [loop for loop in self.loops.values() if loop.is_idle()]) or fam.why_read_only():
            return
        if batch.is_unfinished(fam):
            with queue.changing(idle[0].agent):
                pass
        held = tasks.leases(fam)
        live = {task.id for task in (*held, *self.open_tasks.refresh())}
        live.update((one.id for one in self.reader.open()), unproposed.ids(fam))
        if live:
            files.make_folder(offers.folder(fam))
            with locks.locked(offers.folder(fam)):
                _Round(self, idle, held).play()
        offers.clear_all_but(fam, live)


class _Round:
    def __init__(self, dispatcher: Dispatcher, idle: Sequence[Loop], held: Sequence[Task]) -> None:
        self._dispatcher, self._fam, self._held = dispatcher, dispatcher.fam, held
        self._idle = {loop.agent.name: loop for loop in idle}
        self._chosen, self._table = settings.load(self._fam), LockTable()
        self._has_a_train = train.is_tended(self._fam, self._table)
        self._around = dispatcher.reader.around()

    def play(self) -> None:
        for task in self._held:
            with suppress(Refused):  # its holder may have dealt with it just now
                self._see_to(task)
        for proposal in self._gates:
            self._see_to_proposal(self._around.others[proposal])
        for loop in list(self._idle.values()):
            self._ask_to_propose(loop)
        self._offer_tasks()

    @cached_property
    def _gates(self) -> dict[str, Gate]:
        now, found = self._fam.clock(), (one for one in self._around.others.values() if one.state == OPEN)
        ask_git = (lambda one: None) if self._has_a_train else self._dispatcher.prospect
        return {one.id: gate.gate(one, self._chosen, now, ask_git(one), self._around) for one in found}

    @cached_property
    def _states(self) -> dict[str, str]:
        def of(actor: str) -> str:
            loop = status.view(fam, actor, bool(presence.is_seated(fam, actor, "loop", self._table)))
            return availability.of(
                loop, by_hand.of(fam, actor, self._chosen.thresholds.silent_after, self._table)
            )

        fam = self._fam
        return {actor: of(actor) for actor in fam.agents()}

    def _unsettled(self, actor: str) -> list[Proposal]:
        """Its proposals that are not yet on the train; or, with no train, whose gate is still shut."""

        def is_settled(verdict: Gate) -> bool:
            return verdict.state != OPEN or verdict.is_aboard or (verdict.is_open and not self._has_a_train)

        own = (self._around.others[each] for each, verdict in self._gates.items() if not is_settled(verdict))
        return [one for one in own if one.author == actor]

    def _awaits_something(self, task: Task) -> bool:
        fam, actor = self._fam, task.owner
        if requests.is_held_up(fam, actor) or any(task.id in one.tasks for one in self._unsettled(actor)):
            return True
        sent = threads.sent(fam, actor, limit=5, window=fam.clock() - task.claimed_at)
        return any(
            one.wakes and one.ts >= task.claimed_at and one.state in (message.NEW, message.PROCESSING)
            for one in sent
        )

    def _see_to(self, task: Task) -> None:
        """A task that a run left unfinished is taken back, unless its holder is waiting for an answer or a
        verdict.
        """
        fam, loop = self._fam, self._dispatcher.loops.get(task.owner)
        if loop and task.owner in self._idle and loop.finished_at >= task.claimed_at:
            with self._resting(loop) as is_idle:
                if is_idle and self._awaits_something(task):
                    loop.renew_leases()
                elif is_idle:
                    queue.abandon(loop.agent, task.id, UNFINISHED)
        elif task.has_expired(fam.clock()) and not (loop and loop.status.state == status.RUNNING):
            queue.sweep(next(iter(self._idle.values())).agent)

    @contextmanager
    def _resting(self, loop: Loop) -> Iterator[bool]:
        """No run of its starts meanwhile."""
        if not loop.turning.acquire(timeout=0.1):
            yield False
            return
        try:
            yield loop.is_idle()
        finally:
            loop.turning.release()

    def _offers(self, subject: Task | Proposal) -> Offers:
        found = offers.load(self._fam, offers.path(self._fam, subject.id).name)
        return offers.current(subject, found and found[1])

    def _is_pending(
        self, subject: Task | Proposal, made: Offers, others: Sequence[str]
    ) -> tuple[bool, Offers]:
        """One that its agent can't get to is taken back, if somebody else can."""
        fam, state = self._fam, made.state(self._fam)
        if not state:
            return False, made
        actor = made.asked[-1]
        if (
            state == message.NEW
            and self._states.get(actor) != UP
            and any(self._states.get(o) == UP for o in others if o != actor)
        ):
            with delivery.mailbox_lock(fam, actor):
                unread = message.load(fam, actor, message.NEW, made.message)
                if unread and delivery.retire(fam, unread, {"status": "passed on"}):
                    fam.write(
                        offers.path(fam, subject.id),
                        codec.encode(made := Offers(made.version, made.asked[:-1])),
                        sync=False,
                    )
                    return False, made
        return True, made

    def _usable(self, names: Sequence[str]) -> list[str]:
        """If all are in trouble, one is asked all the same, so that its trouble shows and it is tried again."""
        return next(
            (
                found
                for state in (UP, TROUBLED)
                if (found := [n for n in names if self._states.get(n) == state])
            ),
            [],
        )

    def _ask(self, loop: Loop, subject: Task | Proposal, made: Offers, payload: Json) -> None:
        name, topic = loop.agent.name, "task" if isinstance(subject, Task) else "proposal"
        sent = sending.dispatch(loop.agent, [name], [], f"{topic}:{sending.NOTICE}", payload, {})
        made = replace(made, asked=(*made.asked, name), message=sent.file_name, at=sent.ts)
        self._fam.write(offers.path(self._fam, subject.id), codec.encode(made), sync=False)
        del self._idle[name]
        loop.rung.set()

    def _see_to_proposal(self, proposal: Proposal) -> None:
        verdict, made = self._gates[proposal.id], self._offers(proposal)
        if verdict.state != OPEN or verdict.is_aboard:
            return
        if verdict.for_its_author:
            if (
                (author := self._idle.get(proposal.author))
                and (not self._has_a_train or returning.has_failed_its_own_checks(proposal, verdict))
                and returning.tell_author(author.agent, proposal, verdict)
            ):
                del self._idle[proposal.author]
                author.rung.set()
            return
        wanted = offers.reviewers(proposal, made)
        is_pending, made = self._is_pending(proposal, made, wanted)
        if is_pending or verdict.overdue:
            return
        usable = self._usable(offers.reviewers(proposal, made))
        family = self._chosen.family_of(proposal.author)
        strangers = [name for name in usable if family and self._chosen.family_of(name) != family]
        idle = [self._idle[name] for name in strangers or usable if name in self._idle]
        for loop in sorted(idle, key=self._fitness)[:1]:
            self._ask(
                loop,
                proposal,
                made,
                assignments.review(self._fam, proposal, loop.agent.name, self._has_a_train),
            )

    def _fitness(self, loop: Loop) -> tuple[int, bool, bool]:
        """For a review: best one who could take no task now."""
        name = loop.agent.name
        return loop.status.failures, self._chosen.agent(name).role != "reviewer", not self._unsettled(name)

    def _ask_to_propose(self, loop: Loop) -> None:
        for task_id in unproposed.by(self._fam, loop.agent.name):
            task = Readiness(self._fam).find(task_id)
            if task and task.status == tasks.DONE and self._offers(task).at < task.completed_at:
                return self._ask(loop, task, self._offers(task), assignments.to_propose(task))
        return None

    def _offer_tasks(self) -> None:
        dispatcher, fam = self._dispatcher, self._fam
        holders = {task.owner for task in tasks.leases(fam)}
        free = {name for name in self._idle if name not in holders and not self._unsettled(name)}
        if not free or not (found := dispatcher.open_tasks.refresh()):
            return
        known = {one.id: one for one in found}
        readiness, lengths = (
            Readiness(fam, dispatcher.reader, known, dispatcher.prospect),
            waiting.chains(found),
        )
        ready = (
            one
            for one in found
            if not any(each in known for each in one.after) and not readiness.awaited(one)
        )
        troubled = [name for name, state in self._states.items() if state == TROUBLED]
        for task in sorted(ready, key=partial(waiting.rank, lengths=lengths)):
            if not free:
                return
            takers = partial(offers.takers, task, chosen=self._chosen, agents=fam.agents(), troubled=troubled)
            made = self._offers(task)
            is_pending, made = self._is_pending(task, made, takers(replace(made, asked=made.asked[:-1])))
            if not is_pending and (name := self._best(task, made, self._usable(takers(made)), free)):
                free.remove(name)
                self._offer(self._idle[name], task, made)

    def _best(self, task: Task, made: Offers, usable: Sequence[str], free: set[str]) -> str | None:
        """Whoever left it unfinished has a second go, since their worktree has the work.

        Then it is others' turn.
        """
        resumes = task.abandoned_by if task.abandoned_reason == UNFINISHED and len(made.asked) == 1 else ""
        fewest = min((made.asked.count(name) for name in usable), default=0)
        fitting = (
            [resumes]
            if resumes in free and resumes in usable
            else [n for n in usable if made.asked.count(n) == fewest]
        )
        return min(
            (name for name in fitting if name in free),
            key=lambda name: self._idle[name].status.failures,
            default=None,
        )

    def _offer(self, loop: Loop, task: Task, made: Offers) -> None:
        with self._resting(loop) as is_idle:
            if not is_idle:
                return
            branch, proposed = "", [one.commit for one in self._around.others.values()]
            with suppress(Refused):  # the run will name a worktree that is gone
                if own := loop.find_workplace().own:
                    branch = branches.bring_up_to_date(self._fam, own, proposed)
            has_one = any(
                one.state not in ("withdrawn", "dropped") for one in self._dispatcher.reader.of_task(task.id)
            )
            self._ask(loop, task, made, assignments.offer(task, branch, has_one))
