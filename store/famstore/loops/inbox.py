"""Which of an agent's unread mail wakes it, and which goes into its next run."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from famstore.disk import codec
from famstore.errors import Refused
from famstore.fam.handles import Agent
from famstore.mail import delivery
from famstore.mail.message import CALL, Message
from famstore.mail.unread import Unread
from famstore.pipeline import Stage, change_of
from famstore.proposals import logs
from famstore.proposals.fold import OPEN
from famstore.tasks import task

_MOST_MESSAGES = 50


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
            is_over = (
                change_of(agent.fam, proposal).stage is Stage.ON_THE_TRAIN
                if proposal.author == agent.name
                else has_verdict
            )
            return is_over or proposal.state != OPEN or proposal.commit != one.payload.get("commit")
        if one.type == "task:notice":
            found = task.find(agent.fam, str(one.payload.get("task_id")))
            return found.is_cancelled or (found.status != task.OPEN and found.owner != agent.name)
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

    def drop_moot(self) -> None:
        agent = self._agent
        for one in [one for one in self._live() if _is_moot(agent, one)]:
            with delivery.mailbox_lock(agent.fam, agent.name):
                delivery.retire(agent.fam, one, {"status": "overtaken"})

    def next_batch(self, suspects: Sequence[str], most_bytes: int) -> tuple[set[str], set[str]]:
        """All that has not failed yet. Then what has, one at a time and in turns, so that none sinks the rest.

        Gives the ids of all that wakes, too.
        """
        waiting = self._live()
        waking = {one.id for one in waiting if one.wakes}
        if not waking.difference(suspects):
            return set([each for each in suspects if each in waking][:1]), waking
        batch, size = set[str](), 0
        for one in sorted((one for one in waiting if one.id not in suspects), key=lambda one: not one.wakes):
            size += len(codec.encode(one.stored))
            if len(batch) == _MOST_MESSAGES or (batch and size > most_bytes):
                break
            batch.add(one.id)
        return batch, waking
