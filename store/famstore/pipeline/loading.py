"""Posting a plan's tasks, all or none, and changing those that an earlier load of it posted."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from famstore import git
from famstore.disk import codec, files
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import journal, records, registry, repo
from famstore.fam.handles import Fam, Writer
from famstore.fam.names import OPERATOR
from famstore.pipeline import reloading
from famstore.pipeline.reloading import Draft, Fate
from famstore.plans import matching, reading, record
from famstore.plans.plan import Item, Labels, digest
from famstore.plans.record import Entry, Loaded
from famstore.sandbox import inside
from famstore.tasks import batch, order, queue, unproposed, waiting
from famstore.tasks.task import DONE, OPEN, Task, leases, readable
from famstore.text import count, from_home, one_line

_CHANGED = (Fate.REWORDED, Fate.RETRIED)


def _shown_name(fam: Fam, path: Path) -> str:
    """From the top of its checkout, so that it is the same plan in any worktree."""
    tops = [checkout.top for checkout in registry.checkouts(fam) if path.is_relative_to(checkout.top)]
    return str(path.relative_to(max(tops, key=lambda top: len(top.parts)))) if tops else from_home(path)


def read(fam: Fam, path: Path, order: bool | None = None, *, is_operators: bool = True) -> Draft:
    """With `order` at True each task waits for the one before, and at False the form's own order is dropped."""
    file = _shown_name(fam, repo.real(Path(os.environ.get(inside.CALLERS_FOLDER, ""), path)))
    return reloading.compared(
        fam, file, partial(reading.read, path, fam.agents(), order), order, is_operators
    )


def _trunk(fam: Fam) -> str:
    """The branch that the plan will belong to."""
    with suppress(Refused):
        return git.branch(registry.operator_checkout(fam).top) or ""
    return ""


def _payload(file: str, item: Item) -> Json:
    try:
        return records.check_payload(
            {"text": item.text, "plan": " › ".join(filter(None, [file, item.heading]))}
        )
    except Refused as refusal:
        raise Refused(f"{file}, line {item.line}: {refusal.cause}", remedy=refusal.remedy) from refusal


def _new(writer: Writer, draft: Draft, name: str) -> dict[Item, Task]:
    trunk = _trunk(writer.fam)
    return {
        item: queue.draft(
            writer,
            _payload(draft.file, item) | ({"suggested_owner": item.owner} if item.owner else {}),
            label=item.label,
            priority=item.priority,
            trunk=trunk,
            plan=name,
        )
        for item in draft.new
    }


def _changes(fam: Fam, draft: Draft, name: str) -> Iterator[tuple[Item, Json]]:
    """To the tasks that were posted before and are to be in the queue, but for their order."""
    for item in draft.those(Fate.SAME, *_CHANGED):
        _, task, _, may_change = earlier = draft.known[item]
        if not (task and may_change and (earlier.is_queued or draft.fate(item) is Fate.RETRIED)):
            continue
        changes, payload = Json(label=item.label, plan=name), task.payload
        if (fate := draft.fate(item)) is not Fate.SAME:
            payload = records.changed(
                payload, dict.fromkeys(records.SUMMARY_KEYS) | _payload(draft.file, item)
            )
            changes |= (
                queue.retrying(task, "", fam.clock()) if fate is Fate.RETRIED else {"edited_at": fam.clock()}
            )
        if draft.has_a_new_owner(item):
            payload = records.changed(payload, {"suggested_owner": item.owner or None})
        yield item, changes | {"payload": payload} | ({"posted_by": OPERATOR} if draft.is_operators else {})


def _orders(fam: Fam, draft: Draft, ids: dict[str, str]) -> Iterator[tuple[Item, Json]]:
    """A task still needs what it did, if that has been started and is no longer open in the file."""
    earlier = (*draft.known.values(), *draft.unmatched)
    begun = {each.entry.id for each in earlier if each.task and not (each.is_queued or each.is_lost)}
    begun -= {ids[item.label] for item in draft.plan.tasks}

    @cache
    def stored(field: str, labels: Labels, kept: Labels) -> Json:
        return order.fields(
            fam, field, [*filter(begun.__contains__, kept), *(ids[label] for label in labels)]
        )

    for item, fields in (dict.fromkeys(draft.new, ("after", "follows")) | draft.reordered()).items():
        task = draft.known[item].task if item in draft.known else None
        after = stored("after", item.after, task.after if task else ()) if "after" in fields else {}
        yield item, after | (stored("follows", item.follows, ()) if "follows" in fields else {})


def _check_no_cycle(fam: Fam, draft: Draft, tasks: Collection[Task]) -> None:
    """The file has none. But its order may go against one that was edited by hand, or that an earlier load gave."""
    lost = (each.task for each in (*draft.known.values(), *draft.unmatched) if each.task and each.is_lost)
    every = {one.id: one for one in (*readable(fam, OPEN), *leases(fam), *lost, *tasks)}.values()
    free = waiting.chains(every)
    for one in (
        one for one in tasks if one.id not in free and one in waiting.Waiters(every).behind([one.id])
    ):
        raise Refused(
            f"{draft.file}: task {one.name} would wait for itself, through the order that the queue already has.",
            remedy="Load it with --in-order or --any-order, or change what waits with `famtui task edit`.",
        )


def _loaded(writer: Writer, draft: Draft, ids: dict[str, str]) -> Loaded:
    """A task that has kept its old words keeps its entry, so that it can take the new ones later."""
    own, digest_of = draft.records[0], reloading.order_digests(ids)

    def entry(item: Item) -> Entry:
        earlier = draft.known.get(item)
        if earlier and (item.was or (not earlier.is_over and draft.fate(item) is Fate.TOO_LATE)):
            return earlier.entry
        orders = digest_of(item.after), digest_of(item.follows)
        words = matching.exactly(item.text), digest(item.text)
        return Entry(
            item.label, item.title, ids[item.label], *words, orders, item.parts, item.heading, item.owner
        )

    entries = [
        *map(entry, draft.plan.tasks),
        *(draft.known[i].entry for i in draft.plan.ticked if i in draft.known),
    ]
    current = set(ids.values())
    gone = [each for each in own.entries if each.id not in current] if own else []
    title, added_by = one_line(draft.plan.title), "" if draft.is_operators else writer.name
    return Loaded(
        draft.file, title, writer.fam.clock(), (*entries, *gone), len(entries), draft.plan.context, added_by
    )


def _as_it_stands(fam: Fam, draft: Draft) -> Draft:
    """What was shown is what is done."""
    if reloading.records_of(fam, draft.file, draft.is_operators) != draft.records:
        raise Refused(f"{draft.file} has just been loaded by someone else.", remedy="Load it again.")
    found = reloading.standing(fam, [each.entry for each in draft.known.values()])
    known = {
        item: found[each.entry.id]._replace(may_change=each.may_change) for item, each in draft.known.items()
    }
    for item in set(draft.those(*_CHANGED)) ^ set((now := draft._replace(known=known)).those(*_CHANGED)):
        raise Refused(
            f"Task {one_line(item.label)} is now {known[item].stage}.", remedy="Load the plan again."
        )
    return now


def post(writer: Writer, draft: Draft) -> dict[str, str]:
    """Gives each task's id, by its label.

    The queue changes in one step. Tasks outside it are changed just before, which another load would only repeat.
    """
    assert draft.is_operators == (writer.name == OPERATOR)
    fam, name = writer.writable(), record.name_of(draft.file, is_operators=draft.is_operators)
    files.make_folder(fam.root / "tasks")
    with queue.changing(writer):
        new = _new(writer, draft := _as_it_stands(fam, draft), name)
        was = new | {item: each.task for item, each in draft.known.items() if each.task}
        ids = {item.label: each.entry.id for item, each in draft.known.items()}
        ids |= {item.label: one.id for item, one in new.items()}
        changes = dict(_changes(fam, draft, name))
        for item, fields in _orders(fam, draft, ids):
            changes[item] = changes.get(item, {}) | fields
        tasks = {item: queue.with_changes(fam, was[item], fields) for item, fields in changes.items()}
        tasks = {item: one for item, one in tasks.items() if item in new or one.stored != was[item].stored}
        if draft.reordered():
            _check_no_cycle(fam, draft, tasks.values())
        loaded, own = _loaded(writer, draft, ids), draft.records[0]
        is_same = own and (own.entries, own.current, own.context) == (
            loaded.entries,
            loaded.current,
            loaded.context,
        )
        if tasks or not (is_same or (not own and not draft.is_operators)):
            for item in (item for item in tasks if was[item].status != OPEN):
                queue.change(fam, was[item], changes[item])
                if tasks[item].status == OPEN:
                    unproposed.forget(fam, tasks[item].id)
            queued = [one for item, one in tasks.items() if was[item].status == OPEN]
            batch.post(fam, queued, {name: codec.encode(loaded)})
            journal.record(writer, "load", "plan", "", summary=f"{draft.file}: {count(len(new), 'task')}")
        for item in draft.ticked_off:
            ending = {"status": DONE, "result": reloading.TICKED, "completed_at": fam.clock()}
            queue.log(writer, "complete", queue.change(fam, was[item], ending))
    return ids
