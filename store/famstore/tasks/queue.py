"""The leased queue: post, claim, renew, finish, give up.

A change takes a rename and a rewrite, so it runs under the queue's brief lock. A claim moves first, since
the rename is what decides a race with botfam; every other change rewrites first, so a task never reaches
`done/` without its result. Either way a crash leaves the task in exactly one folder.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

from famstore.disk import codec, files, locks
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import journal, presence, records
from famstore.fam.handles import Agent, Fam, Writer
from famstore.fam.names import OPERATOR, is_name
from famstore.mail import addressing, answers, message, outbox, sending
from famstore.tasks import batch, order, questions, unproposed, waiting
from famstore.tasks.task import (
    CLAIMED,
    DONE,
    OPEN,
    Task,
    find,
    folder,
    leases,
    path_of,
    readable,
    with_its_order,
)
from famstore.text import LONGEST_WAIT, listed, one_line, short

if TYPE_CHECKING:
    from famstore.pipeline import Pipeline

DEFAULT_TTL = 120.0
OFFER = "task:notice"
_UNFINISHED: Json = {"result": None, "completed_at": None, "cancelled_by": None, "completed_for": None}
_UNCLAIMED: Json = {"status": OPEN, "owner": None, "lease_expires_at": None, **_UNFINISHED}


def queue_lock(fam: Fam) -> AbstractContextManager[None]:
    return locks.locked(fam.root / "tasks")


@contextmanager
def changing(writer: Writer) -> Iterator[None]:
    outbox.finish(writer.writable())
    with queue_lock(writer.fam):
        batch.finish(writer.fam)
        yield


def _pipeline(fam: Fam) -> "Pipeline":
    from famstore.pipeline import Pipeline

    return Pipeline(fam)


def log(writer: Writer, action: str, task: Task, **detail: object) -> None:
    journal.record(writer, action, "task", task.id, task.owner, task.summary, **detail)


def _task(fields: Json, file_name: str) -> Task:
    return records.shaped(fields, file_name, Task)


def draft(writer: Writer, payload: Json, type: str = "task", **more: object) -> Task:
    """A task that is checked, and not yet posted."""
    fam = writer.writable()
    records.check_payload(payload)
    if isinstance(suggested := payload.get("suggested_owner"), str) and suggested:
        fam.check_member(suggested)
    now = fam.clock()
    task_id = records.new_id(now)
    fields = {"id": task_id, "type": records.check_type(type), "payload": payload, "status": OPEN}
    given = {key: value for key, value in more.items() if value}
    return _task(fields | {"created_at": now, "posted_by": writer.name} | given, records.file_name(task_id))


def with_changes(fam: Fam, task: Task, changes: Json) -> Task:
    """As it would be. Nothing is written."""
    return with_its_order(fam, _task(records.changed(task.stored, changes), task.file_name))


def _earlier(fam: Fam, references: addressing.Names) -> dict[str, Task]:
    found = {one.id: one for one in (find(fam, reference) for reference in addressing.split(references))}
    for one in (one for one in found.values() if one.is_cancelled):
        raise Refused(whereabouts(one), remedy="Nothing can wait for it.")
    return found


def _checked_priority(priority: int) -> int:
    if not isinstance(priority, int) or isinstance(priority, bool) or abs(priority) > 10**6:
        raise Refused(
            "A priority is a whole number, up to a million either way.", remedy="Higher goes first."
        )
    return priority


def _tell_owner(writer: Writer, task: Task) -> None:
    if task.suggested_owner and (not task.waits or _pipeline(writer.fam).can_start(task)):
        text = f"{writer.name} posted task {short(task.id)} for you: {task.summary}"
        sending.call(writer, task.suggested_owner, "task", {"text": text, "task_id": task.id})


def post(
    writer: Writer,
    payload: Json,
    *,
    type: str = "task",
    suggested_owner: str | None = None,
    after: addressing.Names = (),
    priority: int = 0,
) -> Task:
    """Add a task to the queue. It is ready once the tasks in `after` are done, and their changes have arrived."""
    fam = writer.writable()
    if suggested_owner:
        payload = records.check_payload(payload) | {"suggested_owner": suggested_owner}
    earlier = _earlier(fam, after)
    trunk = next((one.trunk for one in earlier.values() if one.trunk), "")
    task = draft(
        writer, payload, type, after=list(earlier), priority=_checked_priority(priority), trunk=trunk
    )
    outbox.finish(fam)
    fam.write(path_of(fam, task), records.file_bytes(task.stored))
    log(writer, "post", task)
    _tell_owner(writer, task)
    return task


def edit(
    writer: Writer,
    task_id: str,
    text: str | None = None,
    *,
    suggested_owner: str | None = None,
    after: addressing.Names | None = None,
    priority: int | None = None,
) -> Task:
    """Change what is given of an open task. An empty owner or `after` clears it."""
    fam = writer.writable()
    if text is not None and not text.strip():
        raise Refused("The text is empty.", remedy="Say what is to be done.")
    with changing(writer):
        if (task := find(fam, task_id)).status != OPEN:
            raise Refused(whereabouts(task), remedy="Only a task that is in the queue can be edited.")
        payload: Json = {} if text is None else dict.fromkeys(records.SUMMARY_KEYS) | {"text": text}
        if suggested_owner is not None:
            payload["suggested_owner"] = fam.check_member(suggested_owner) if suggested_owner else None
        changes: Json = {"payload": records.check_payload(records.changed(task.payload, payload))}
        if after is not None:
            changes |= order.NO_ORDER | {
                "after": (ids := list(_earlier(fam, after))) or None,
            }
            later = waiting.Waiters([*readable(fam, OPEN), *leases(fam)]).behind([task.id])
            for one in (one for one in (task, *later) if one.id in ids):
                raise Refused(
                    f"Task {task.name} would wait for itself, through {one.name}.",
                    remedy="Leave that one out.",
                )
        if priority is not None:
            changes["priority"] = _checked_priority(priority) or None
        edited = change(fam, task, changes | {"edited_at": fam.clock()})
    log(writer, "edit", edited)
    if edited.suggested_owner != task.suggested_owner:
        _tell_owner(writer, edited)
    return edited


def _lease_end(fam: Fam, ttl: float) -> float:
    if not 0 < ttl < LONGEST_WAIT:
        raise Refused(f"A lease can't last {ttl:g} seconds.", remedy="Give a positive length, such as 120.")
    return fam.clock() + ttl


def claim(
    agent: Agent,
    task_id: str | None = None,
    *,
    type: str | None = None,
    suggested_owner: str | None = None,
    ttl: float = DEFAULT_TTL,
) -> Task | None:
    """Lease the named task, or the first that is ready and matches. If none does, expired leases are swept.

    A task that someone else had started has their name in `swept_from` or `abandoned_by`.
    """
    fam = agent.fam
    _lease_end(fam, ttl)

    def wanted(task: Task) -> bool:
        return type in (None, "", task.type) and suggested_owner in (None, "", task.suggested_owner)

    with changing(agent):
        if task_id:
            named = find(fam, task_id)
            if named.status != OPEN and not _has_run_out(fam, named):
                if (named.status, named.owner) == (CLAIMED, agent.name):
                    if named.id in offered_ids(agent):
                        return named  # the run that had this offer failed, and is tried again
                    raise Refused(f"You already hold task {short(named.id)}.", remedy="Go on with it.")
                raise Refused(whereabouts(named), remedy="Claim another task.")
            if not wanted(named):
                raise Refused(
                    f"Task {short(named.id)} doesn't match the filters.", remedy="Claim by id alone."
                )
            if named.waits and (awaited := _pipeline(fam).task(named).awaited):
                raise Refused(
                    f"Task {short(named.id)} waits for {listed(map(str, awaited))}.",
                    remedy="Claim another task.",
                )
            return _take(agent, named if named.status == OPEN else _reopen(agent, named), ttl)
        for task in filter(wanted, chain(_offered(agent), _ready(fam), _sweep(agent))):
            if claimed := _take(agent, task, ttl):
                return claimed
    return None


def offered_ids(agent: Agent) -> list[str]:
    taken = message.readable(agent.fam, agent.name, message.PROCESSING)
    offers = (str(one.payload.get("task_id")) for one in taken if one.type == OFFER and one.wakes)
    return list(filter(is_name, offers))


def _offered(agent: Agent) -> Iterator[Task]:
    """What woke it comes first, so that two agents who are woken together don't swap their tasks."""
    fam = agent.fam
    for task_id in offered_ids(agent):
        found = readable(fam, OPEN, names=records.candidates(folder(fam, OPEN), task_id))
        yield from (task for task in found if not task.waits or _pipeline(fam).can_start(task))


def _ready(fam: Fam) -> Iterator[Task]:
    """Each is read again first. The folder is certain to have been listed before it is said that there is none."""
    index, pipeline = waiting.of(fam.root), cache(lambda: _pipeline(fam))
    index.refresh()
    for is_last in (False, True):
        for known in index.ready(lambda task: not task.waits or pipeline().can_start(task)):
            yield from (
                one for one in readable(fam, OPEN, names=[known.file_name]) if is_last or one == known
            )
        if is_last or not index.refresh(surely=True):
            return


def _move_out(fam: Fam, task: Task, claimed: Task) -> bool:
    was_current = (index := waiting.of(fam.root)).is_current()
    if (moved := files.move(path_of(fam, task), path_of(fam, claimed))) and was_current:
        index.follow(task, is_open=False)
    return moved


def _take(agent: Agent, task: Task, ttl: float) -> Task | None:
    fam = agent.fam
    lease = {"owner": agent.name, "claimed_at": fam.clock(), "lease_expires_at": _lease_end(fam, ttl)}
    claimed = with_changes(fam, task, _UNFINISHED | lease | {"status": CLAIMED})
    with files.staged(fam.staging, records.rewritten(claimed.stored, {})) as ready:
        if not _move_out(fam, task, claimed):
            files.remove(ready)
            return None
        files.move(ready, path_of(fam, claimed))
    log(agent, "claim", claimed)
    return claimed


def change(fam: Fam, task: Task, changes: Json) -> Task:
    """Rewrite a task, then move it to where its new fields say. The caller holds the queue's lock."""
    after = with_changes(fam, task, changes)
    files.make_folder(folder(fam, after.status, after.owner))
    comes_back = task.status != OPEN == after.status and (index := waiting.of(fam.root)).is_current()
    fam.write(path_of(fam, task), records.rewritten(after.stored, {}))
    if path_of(fam, after) != path_of(fam, task) and not files.move(path_of(fam, task), path_of(fam, after)):
        raise Refused(f"Another program moved task {short(task.id)} just now.", remedy="Look at it again.")
    if comes_back:
        index.follow(after, is_open=True)
    return after


def whereabouts(task: Task) -> str:
    """One sentence on what became of a task."""
    name = f"Task {short(task.id)}"
    if task.status == CLAIMED:
        return f"{name} now belongs to {task.owner}."
    if task.is_cancelled:
        return f"{name} was cancelled by the operator."
    if task.status == DONE:
        return f"{name} was already completed by {task.owner or 'someone'}."
    return f"{name} is in the queue, and nobody holds it."


def _held(agent: Agent, task_id: str) -> Task:
    """A lease that has run out is still its owner's until someone sweeps it."""
    task = find(agent.fam, task_id)
    if task.status == CLAIMED and task.owner == agent.name:
        return task
    remedies = {
        CLAIMED: f"Stop working on it, and tell {task.owner} what you finished.",
        OPEN: "Claim it first.",
        DONE: "Nothing more is needed.",
    }
    raise Refused(whereabouts(task), remedy=remedies[task.status])


def heartbeat(agent: Agent, task_id: str, ttl: float = DEFAULT_TTL) -> Task:
    """Renew a lease, to `ttl` seconds from now."""
    with changing(agent):
        lease = {"status": CLAIMED, "owner": agent.name, "lease_expires_at": _lease_end(agent.fam, ttl)}
        task = change(agent.fam, _held(agent, task_id), lease)
    log(agent, "heartbeat", task)
    return task


def complete(agent: Agent, task_id: str, result: object = None) -> Task:
    codec.check_value(result, "result")
    with changing(agent):
        done = {"status": DONE, "owner": agent.name, "result": result, "completed_at": agent.fam.clock()}
        if (held := find(agent.fam, task_id)).stored.get("completed_for") != agent.name:
            held = _held(agent, task_id)
        unproposed.note(agent, held)
        task = change(agent.fam, held, done | {"completed_for": None})
    log(agent, "complete", task)
    if result:
        from famstore.proposals import logs

        logs.note_result(agent, task)
    return task


def complete_for(writer: Writer, task_id: str, author: str, proposed_at: float) -> None:
    """Its change has been accepted, so it is done. Its author may still say so, once."""
    with changing(writer):
        if (task := find(writer.fam, task_id)).status == DONE or task.retried_at > proposed_at:
            return
        done = {"status": DONE, "owner": author, "completed_at": writer.fam.clock(), "completed_for": author}
        task = change(writer.fam, task, done)
    log(writer, "complete", task)


def retrying(task: Task, text: str, now: float) -> Json:
    """The changes that make a task ready again, with `text` added to it."""
    said = task.payload.get("text")
    payload = task.payload | {"text": f"{said}\n\n{text}" if said and isinstance(said, str) else text}
    if text and records.summary(payload) != records.summary(task.payload):
        payload = task.payload | {"retry": text}
    times = {"edited_at": now, "retried_at": now}
    return _UNCLAIMED | times | ({"payload": records.check_payload(payload)} if text else {})


def ask(agent: Agent, task_id: str, text: str) -> message.Message:
    """A reviewer or a reviser may ask too. One who has been offered the task takes it, so that it waits."""
    codec.check_text(text, "question", "Say what you need to know.")
    about = find(agent.writable(), task_id)
    if about.status == OPEN and about.id in offered_ids(agent):
        claim(agent, about.id)
    payload = records.check_payload({"text": text, "task_id": about.id, "task": about.summary})
    # Not through `send`, which would copy in any agent whom the text names.
    return sending.dispatch(agent, [OPERATOR], [], answers.QUESTION, payload, {})


def abandon(agent: Agent, task_id: str, reason: str = "") -> Task:
    """Put a task back in the queue for someone else."""
    codec.check_value(reason, "reason")
    with changing(agent):
        why = {
            "abandoned_at": agent.fam.clock(),
            "abandoned_by": agent.name,
            "abandoned_reason": reason or None,
        }
        task = change(agent.fam, _held(agent, task_id), _UNCLAIMED | why)
    log(agent, "abandon", task, reason=one_line(reason))
    return task


def reopening(task: Task, now: float) -> Json:
    """The changes that take a task from its holder and put it back in the queue."""
    return _UNCLAIMED | {"swept_at": now, "swept_from": task.owner}


def sweep(writer: Writer) -> list[Task]:
    """Return every task whose lease has run out to the queue."""
    with changing(writer):
        return list(_sweep(writer))


def _has_run_out(fam: Fam, lease: Task) -> bool:
    """A run under way renews its leases, but can't while the machine sleeps."""
    is_late = lease.has_expired(now := fam.clock()) and questions.as_kept(fam, lease).has_expired(now)
    return is_late and not presence.is_in_a_run(fam, lease.owner)


def _sweep(writer: Writer) -> Iterator[Task]:
    yield from (_reopen(writer, task) for task in leases(writer.fam) if _has_run_out(writer.fam, task))


def _reopen(writer: Writer, task: Task) -> Task:
    reopened = change(writer.fam, task, reopening(task, writer.fam.clock()))
    log(writer, "sweep", task)
    return reopened


class Sweeper:
    """An agent that waits for mail sweeps now and then, so that expired leases return while nobody claims."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._due = 0.0

    def sweep_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + 5
            with suppress(Refused):
                sweep(self._writer)
