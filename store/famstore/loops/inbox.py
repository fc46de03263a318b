"""Which of an agent's unread mail wakes it, and which goes into its next run."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from famstore.disk import codec
from famstore.errors import Refused
from famstore.fam.handles import Agent
from famstore.fam.names import OPERATOR
from famstore.loops import assignments
from famstore.mail import delivery
from famstore.mail.message import CALL, Message
from famstore.mail.unread import Unread
from famstore.pipeline import ABOARD, change_of
from famstore.proposals import logs
from famstore.proposals.fold import OPEN, Proposal
from famstore.tasks import task, unproposed

_MOST_MESSAGES = 50


def has_failed_since(proposal: Proposal, asked_at: float) -> bool:
    """Whether the checks have sent it back since its review was asked for, so that the review is wasted."""
    return any(
        run.commit == proposal.commit and run.ts >= asked_at and not all(each.passed for each in run.results)
        for run in proposal.evaluations[-1:]
        if run.actor == OPERATOR
    )


def _is_moot(agent: Agent, one: Message) -> bool:
    """A call is never for a loop. What else asks for something may have been overtaken."""
    if one.quiet == CALL or one.payload.get("asks") is not True:
        return one.quiet == CALL
    with suppress(Refused):
        if one.type == "proposal:notice":
            proposal = logs.find(agent.fam, str(one.payload.get("proposal_id")))
            # Only what lasts counts here, since the mail is never sent again.
            has_verdict = agent.name in proposal.approvals or (
                proposal.has_its_quorum and not proposal.standing
            )
            if proposal.author == agent.name and (named := one.payload.get("feedback")):
                return proposal.state != OPEN or not any(each.id in named for each in proposal.feedback)
            if proposal.author == agent.name:
                change = change_of(agent.fam, proposal)
                was_undone = any(each.event == "undone" and each.ts >= one.ts for each in proposal.history)
                is_settled = proposal.was_told_of_a_hold and not change.fault
                is_over = change.stage in ABOARD or is_settled or (was_undone and not change.fault)
            elif one.payload.get("second_look"):
                is_over = False
            else:
                is_held = bool(proposal.holds and not proposal.reason)
                is_over = has_verdict or is_held or has_failed_since(proposal, one.ts)
            return is_over or proposal.state != OPEN or proposal.commit != one.payload.get("commit")
        if one.type == "task:notice":
            found = task.find(agent.fam, str(one.payload.get("task_id")))
            is_done = found.status == task.DONE and not unproposed.of(agent.fam, found.id)
            return found.is_cancelled or is_done or (found.status != task.OPEN and found.owner != agent.name)
    return False


class Inbox:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._unread = Unread(agent.fam, agent.name)

    def _live(self) -> list[Message]:
        now = self._agent.fam.clock()
        return [one for one in self._unread if not one.has_expired(now)]

    def has_waking(self, but: Collection[str] = ()) -> bool:
        now = self._agent.fam.clock()
        return any(one.wakes and not one.has_expired(now) and one.id not in but for one in self._unread)

    def waking(self) -> list[Message]:
        return [one for one in self._live() if one.wakes]

    def drop_moot(self) -> None:
        agent = self._agent
        for one in [one for one in self._live() if _is_moot(agent, one)]:
            with delivery.mailbox_lock(agent.fam, agent.name):
                delivery.retire(agent.fam, one, {"status": "overtaken"})

    def _for_one_run(self, waiting: Sequence[Message]) -> list[Message]:
        """A worktree is set to one piece of work. Other mail goes with the task that the agent holds, if any."""
        held = [one.id for one in task.readable(self._agent.fam, task.CLAIMED, self._agent.name)]
        subjects = {one.id: assignments.subject_of(one) for one in waiting}
        first = next((subjects[one.id] for one in waiting if one.wakes and (held or subjects[one.id])), "")
        if held and (not first or first in held):
            return [one for one in waiting if subjects[one.id] in ("", first or held[-1])]
        return [
            one
            for one in waiting
            if subjects[one.id] == first or not (subjects[one.id] or (held and one.wakes))
        ]

    def next_batch(self, suspects: Sequence[str], most_bytes: int) -> tuple[list[Message], set[str]]:
        """All that has not failed yet. Then what has, one at a time and in turns, so that none sinks the rest.

        Gives the ids of all that wakes, too.
        """
        waiting = self._live()
        waking = {one.id: one for one in waiting if one.wakes}
        if not waking.keys() - suspects:
            return [waking[each] for each in suspects if each in waking][:1], set(waking)
        batch, size = list[Message](), 0
        fresh = self._for_one_run([one for one in waiting if one.id not in suspects])
        for one in sorted(fresh, key=lambda one: not one.wakes):
            size += len(codec.encode(one.stored))
            if len(batch) == _MOST_MESSAGES or (batch and size > most_bytes):
                break
            batch.append(one)
        return batch, set(waking)
