"""The words with which a loop hands an agent something to do."""

from famstore.disk.codec import Json
from famstore.fam.handles import Fam
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.tasks.task import Task
from famstore.text import short


def _about(task: Task, text: str) -> Json:
    return {"text": text, "task_id": task.id, "task": task.summary, "asks": True}


def offer(task: Task, branch: str, proposed: bool) -> Json:
    name = short(task.id)
    steps = (
        "It has a proposal already. If that is all of it, only claim and complete it."
        if proposed
        else 'Do the work, commit it, and run `famtui proposal submit HEAD --title "…"`.'
    )
    return _about(
        task,
        f"Task {task.name} is ready for you: {task.summary}\n{branch}\nRun `famtui task claim "
        f"{name}`, which prints "
        f"all of it. {steps} Then run `famtui task complete {name}`, and stop. If you can't do "
        "it, abandon it and say why.",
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
    words = (
        f"{proposal.author} asks for your review of commit {commit}.\n{again}Read "
        f"`famtui proposal show {name}` "
        f"and `git diff {proposal.revision.base[:12]} {commit}`. {checks} Then give a verdict: "
        "`famtui proposal approve "
        f'{name} --commit {commit}`, or `famtui proposal critique {name} "…" --at FILE:LINE --severity blocking`.'
    )
    return logs.notice(fam, proposal, words, asks=True)
