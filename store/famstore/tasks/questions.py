"""A question to the operator about a task. Its holder keeps the lease until it has read the answer."""

from collections.abc import Iterable

from msgspec.structs import replace

from famstore.disk import files
from famstore.fam import records
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.mail import answers, message, sending
from famstore.mail.message import Message
from famstore.tasks.task import CLAIMED, Task


def _is_about(one: Message, lease: Task) -> bool:
    is_its = one.payload.get("task_id", lease.id) == lease.id
    return is_its and one.wakes and one.ts >= lease.claimed_at and not sending.is_notice(one)


def kept(lease: Task, operators: Iterable[Message], holders: Iterable[Message]) -> Task:
    """The lease, with any `question` that keeps it. These are the two's mail that has yet to be dealt with."""
    for one in (one for one in operators if one.sender == lease.owner and _is_about(one, lease)):
        if one.type == answers.QUESTION or "?" in str(one.payload):  # a report of progress waits for nothing
            return replace(lease, question=one.summary)
    for one in (
        one for one in holders if one.sender == OPERATOR and one.in_reply_to and _is_about(one, lease)
    ):
        return replace(lease, question=one.summary, is_answered=True)
    return lease


def as_kept(fam: Fam, task: Task) -> Task:
    """The same, from the files."""

    def pending(actor: str) -> Iterable[Message]:
        first, now = records.first_name_at(task.claimed_at - 1), fam.clock()
        for state in (message.NEW, message.PROCESSING):
            names = [name for name in files.names(message.folder(fam, actor, state)) if name >= first]
            yield from (one for one in message.readable(fam, actor, state, names) if not one.has_expired(now))

    return kept(task, pending(OPERATOR), pending(task.owner)) if task.status == CLAIMED else task
