"""The leased queue: post, claim, renew, finish, give up.

A change takes a rename and a rewrite, so it runs under the queue's brief lock. A claim moves first, since
the rename is what decides a race with botfam; every other change rewrites first, so a task never reaches
`done/` without its result. Either way a crash leaves the task in exactly one folder.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain

from famstore.disk import codec, files, locks
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import journal, records
from famstore.fam.handles import Agent, Fam, Writer
from famstore.mail import outbox, sending
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task, find, folder, leases, path_of, readable
from famstore.text import LONGEST_WAIT, one_line, short

DEFAULT_TTL = 120.0
_UNFINISHED: Json = {"result": None, "completed_at": None, "cancelled_by": None}
_UNCLAIMED: Json = {"status": OPEN, "owner": None, "lease_expires_at": None, **_UNFINISHED}


def queue_lock(fam: Fam) -> AbstractContextManager[None]:
    return locks.locked(fam.root / "tasks")


def _begin(writer: Writer) -> AbstractContextManager[None]:
    outbox.finish(writer.writable())
    return queue_lock(writer.fam)


def log(writer: Writer, action: str, task: Task, **detail: object) -> None:
    journal.record(writer, action, "task", task.id, task.owner, task.summary, **detail)


def _task(fields: Json, file_name: str) -> Task:
    return codec.shaped(fields, Task, stored=fields, file_name=file_name)


def post(writer: Writer, payload: Json, *, type: str = "task", suggested_owner: str | None = None) -> Task:
    """Add a task to the queue, and tell its suggested owner."""
    fam = writer.writable()
    records.check_payload(payload)
    if suggested_owner:
        payload = payload | {"suggested_owner": suggested_owner}
    if isinstance(suggested := payload.get("suggested_owner"), str) and suggested:
        fam.check_member(suggested)
    now = fam.clock()
    task_id = records.new_id(now)
    fields = {"id": task_id, "type": records.check_type(type), "payload": payload, "status": OPEN}
    task = _task(fields | {"created_at": now, "posted_by": writer.name}, records.file_name(task_id))
    outbox.finish(fam)
    fam.write(path_of(fam, task), records.file_bytes(task.stored))
    log(writer, "post", task)
    text = f"{writer.name} posted task {short(task.id)} for you: {task.summary}"
    sending.notify(writer, task.suggested_owner, "task", {"text": text, "task_id": task.id})
    return task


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
    """Lease the named task, or the oldest that matches. If none does, expired leases are swept.

    A task that someone else had started has their name in `swept_from` or `abandoned_by`.
    """
    fam = agent.fam
    _lease_end(fam, ttl)

    def wanted(task: Task) -> bool:
        return type in (None, "", task.type) and suggested_owner in (None, "", task.suggested_owner)

    with _begin(agent):
        if task_id:
            named = find(fam, task_id)
            if named.status != OPEN and not named.has_expired(fam.clock()):
                raise Refused(whereabouts(named), remedy="Claim another task.")
            if not wanted(named):
                raise Refused(
                    f"Task {short(named.id)} doesn't match the filters.", remedy="Claim by id alone."
                )
            return _take(agent, named if named.status == OPEN else _reopen(agent, named), ttl)
        for task in filter(wanted, chain(readable(fam, OPEN), _sweep(agent))):
            if claimed := _take(agent, task, ttl):
                return claimed
    return None


def _take(agent: Agent, task: Task, ttl: float) -> Task | None:
    fam = agent.fam
    lease = {"owner": agent.name, "claimed_at": fam.clock(), "lease_expires_at": _lease_end(fam, ttl)}
    claimed = _task(records.changed(task.stored, _UNFINISHED | lease | {"status": CLAIMED}), task.file_name)
    with files.staged(fam.staging, records.rewritten(claimed.stored, {})) as ready:
        if not files.move(path_of(fam, task), path_of(fam, claimed)):
            files.remove(ready)
            return None
        files.move(ready, path_of(fam, claimed))
    log(agent, "claim", claimed)
    return claimed


def change(fam: Fam, task: Task, changes: Json) -> Task:
    """Rewrite a task, then move it to where its new fields say. The caller holds the queue's lock."""
    after = _task(records.changed(task.stored, changes), task.file_name)
    files.make_folder(folder(fam, after.status, after.owner))
    fam.write(path_of(fam, task), records.rewritten(after.stored, {}))
    if path_of(fam, after) != path_of(fam, task) and not files.move(path_of(fam, task), path_of(fam, after)):
        raise Refused(f"Another program moved task {short(task.id)} just now.", remedy="Look at it again.")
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
    with _begin(agent):
        lease = {"status": CLAIMED, "owner": agent.name, "lease_expires_at": _lease_end(agent.fam, ttl)}
        task = change(agent.fam, _held(agent, task_id), lease)
    log(agent, "heartbeat", task)
    return task


def complete(agent: Agent, task_id: str, result: object = None) -> Task:
    codec.check_value(result, "result")
    with _begin(agent):
        done = {"status": DONE, "owner": agent.name, "result": result, "completed_at": agent.fam.clock()}
        task = change(agent.fam, _held(agent, task_id), done)
    log(agent, "complete", task)
    return task


def abandon(agent: Agent, task_id: str, reason: str = "") -> Task:
    """Put a task back in the queue for someone else."""
    codec.check_value(reason, "reason")
    with _begin(agent):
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
    with _begin(writer):
        return list(_sweep(writer))


def _sweep(writer: Writer) -> Iterator[Task]:
    for task in leases(writer.fam):
        if task.has_expired(writer.fam.clock()):
            yield _reopen(writer, task)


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
