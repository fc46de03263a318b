"""What a loop hands an agent to do: the words of the notice, and the work that such a notice is about."""

from contextlib import suppress
from typing import NamedTuple

from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import settings
from famstore.fam.handles import Agent, Fam
from famstore.fam.names import OPERATOR
from famstore.mail import sending
from famstore.mail.message import Message
from famstore.proposals import logs
from famstore.proposals.fold import OPEN, Proposal
from famstore.runs.recording import Charge
from famstore.tasks.task import CLAIMED, Task, find
from famstore.text import short


class Assignment(NamedTuple):
    """A task to do or to propose; or a proposal to review or to revise."""

    task: Task | None = None
    proposal: Proposal | None = None
    is_a_review: bool = False

    @property
    def charge(self) -> Charge | None:
        one = self.proposal
        return Charge(dict.fromkeys(one.tasks, one.summary), self.is_a_review) if one else None


def is_an_answer(one: Message) -> bool:
    """To a question about a task."""
    return one.sender == OPERATOR and one.wakes and bool(one.in_reply_to and one.payload.get("task_id"))


def _answered(agent: Agent, task: Task) -> Assignment | None:
    """What the agent was at when it asked, if that is still its to do."""
    if (task.status, task.owner) == (CLAIMED, agent.name):
        return Assignment(task=task)
    for one in (one for one in logs.Reader(agent.fam).of_task(task.id) if one.state == OPEN):
        if agent.name in (one.author, *one.reviewers):
            return Assignment(proposal=one, is_a_review=one.author != agent.name)
    return None


def subject_of(one: Message) -> str:
    """The id of the task or the proposal that a message asks its reader to work on, if it does."""
    if is_an_answer(one):
        return str(one.payload["task_id"])
    is_an_ask = one.wakes and one.payload.get("asks") is True and sending.is_notice(one)
    return str(one.payload.get("proposal_id") or one.payload.get("task_id") or "") if is_an_ask else ""


def of(agent: Agent, one: Message) -> Assignment | None:
    with suppress(Refused):
        if is_an_answer(one):
            return _answered(agent, find(agent.fam, subject_of(one)))
        if (subject := subject_of(one)) and one.type == "task:notice":
            return Assignment(task=find(agent.fam, subject))
        if subject:
            proposal = logs.find(agent.fam, subject)
            return Assignment(proposal=proposal, is_a_review=proposal.author != agent.name)
    return None


def _about(task: Task, text: str) -> Json:
    return {"text": text, "task_id": task.id, "task": task.summary, "asks": True}


def offer(task: Task, proposed: bool) -> Json:
    name = short(task.id)
    steps = (
        "It has a proposal already. If that is all of it, only claim and complete it."
        if proposed
        else 'Do the work, commit it, and run `famtui proposal submit HEAD --title "…"`.'
    )
    return _about(
        task,
        f"Task {task.name} is ready for you: {task.summary}\nRun `famtui task claim "
        f"{name}`. {steps} Then run `famtui task complete {name}`, and stop. If you can't do "
        "it, ask the operator, or abandon it and say why.",
    )


def to_propose(task: Task) -> Json:
    return _about(
        task,
        f"Task {task.name} is complete, but no proposal holds its changes: {task.summary}\n"
        f'Commit them, and run `famtui proposal submit HEAD --title "…" --task {short(task.id)}`.',
    )


def review(fam: Fam, proposal: Proposal, reviewer: str, has_a_train: bool) -> Json:
    name, commit = short(proposal.id), proposal.commit[:12]
    again = "You blocked an earlier commit of it. " * any(
        each.actor == reviewer for each in proposal.standing
    )
    checks = "The train runs the checks." if has_a_train else f"Run `famtui proposal evaluate {name}`."
    checks = checks if settings.load(fam).has_checks else "No checks are set."
    words = (
        f"{proposal.author} asks for your review of commit {commit}.\n{again}Read "
        f"`famtui proposal show {name}` "
        f"and `git diff {proposal.revision.base[:12]} {commit}`. {checks} Then give a verdict: "
        "`famtui proposal approve "
        f'{name} --commit {commit}`, or `famtui proposal critique {name} "…" --at FILE:LINE --severity blocking`.'
    )
    return logs.notice(fam, proposal, words, asks=True)
