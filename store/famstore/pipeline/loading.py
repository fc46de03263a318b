"""Posting a plan's tasks, all or none, and what loading the same file again does to those posted before."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from famstore import git
from famstore.disk import codec, files
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import journal, records, registry, repo
from famstore.fam.handles import Fam, Writer
from famstore.fam.names import OPERATOR
from famstore.pipeline.reader import Pipeline
from famstore.pipeline.stages import LOST, Stage
from famstore.plans import matching, ordering, reading, record
from famstore.plans.plan import Item, Labels, Plan
from famstore.plans.record import Entry, Loaded
from famstore.sandbox import inside
from famstore.tasks import batch, order, queue, unproposed, waiting
from famstore.tasks.task import OPEN, Task, readable
from famstore.text import count, from_home, one_line

_OVER = (Stage.LANDED, Stage.DONE, Stage.MISSING)
_FEW_WORDS = 4


class Earlier(NamedTuple):
    """What an earlier load posted."""

    entry: Entry
    task: Task | None
    stage: Stage

    @property
    def is_queued(self) -> bool:
        return self.stage in (Stage.WAITING, Stage.READY)

    @property
    def is_live(self) -> bool:
        return self.stage not in (*_OVER, *LOST)

    @property
    def is_over(self) -> bool:
        return self.stage in _OVER


class Fate(StrEnum):
    """Of an item that was loaded before."""

    SAME = "same"
    REWORDED = "reworded"
    """Its task is in the queue, and takes the new words."""
    RETRIED = "retried"
    """Its task was lost, and goes back in the queue with the new words."""
    TOO_LATE = "too late"
    """Its task keeps the old words. It has been started, or it is the operator's and an agent is loading."""


class Draft(NamedTuple):
    file: str
    plan: Plan
    is_operators: bool
    records: tuple[Loaded | None, Loaded | None]
    """The loader's own for this file, and the other side's."""
    known: dict[Item, Earlier]
    unsure: dict[Item, Earlier]
    """Each is posted as new work, unless `settled` says that it is not."""
    unmatched: list[Earlier]
    keeps_follows: bool
    """This load gives no order of its own, so that of an earlier one stands."""

    @property
    def new(self) -> list[Item]:
        return [item for item in self.plan.tasks if item not in self.known]

    @property
    def gone(self) -> list[Earlier]:
        """Those that were in the file at its last load, and are not now."""
        last, found = (
            set(self.records[0].ids if self.records[0] else ()),
            {e.entry.id for e in self.known.values()},
        )
        return [each for each in self.unmatched if each.entry.id in last and each.entry.id not in found]

    def settled(self, rewordings: Collection[Item]) -> "Draft":
        """With these of the unsure taken for what they resemble."""
        unsure = {item: earlier for item, earlier in self.unsure.items() if item not in rewordings}
        return self._replace(
            known=self.known | {item: self.unsure[item] for item in rewordings}, unsure=unsure
        )

    def _may_change(self, task: Task) -> bool:
        return self.is_operators or bool(task.added_by)

    def fate(self, item: Item) -> Fate:
        entry, task, stage = earlier = self.known[item]
        if _has_its_words(item, earlier) or (stage in _OVER and not entry.words):
            return Fate.SAME
        if not task or not self._may_change(task):
            return Fate.TOO_LATE
        return Fate.REWORDED if earlier.is_queued else Fate.RETRIED if stage in LOST else Fate.TOO_LATE

    def those(self, *fates: Fate) -> list[Item]:
        return [item for item in self.plan.tasks if item in self.known and self.fate(item) in fates]

    def rearranged(self) -> list[Item]:
        """Those in the queue whose order or owner the file has changed. An order that was edited by hand stands."""
        ids = {
            item.label: self.known[item].entry.id if item in self.known else item.label
            for item in self.plan.tasks
        }
        in_file = set(ids.values())
        differs = cache(lambda labels, was: {ids[each] for each in labels} != in_file.intersection(was))
        return [
            item
            for item in self.plan.tasks
            if (earlier := self.known.get(item))
            and (task := earlier.task)
            and self.is_ordered_by_the_file(item)
            if differs(item.after, task.after)
            or (not self.keeps_follows and differs(item.follows, task.follows))
            or item.owner != earlier.entry.owner
        ]

    def is_ordered_by_the_file(self, item: Item) -> bool:
        entry, task, _ = earlier = self.known[item]
        is_queued = earlier.is_queued or self.fate(item) is Fate.RETRIED
        return bool(
            task and entry.words and is_queued and self._may_change(task) and "own_order" not in task.stored
        )

    def steps(self) -> list[list[Item]]:
        """The new tasks, in groups that wait only for earlier groups."""
        levels = ordering.levels(new := self.new, lambda item: (item.after, item.follows), lambda _: 0, 1)
        steps: list[list[Item]] = [[] for _ in range(max(levels.values(), default=-1) + 1)]
        for item in new:
            steps[levels[item]].append(item)
        return steps


def _has_its_words(item: Item, earlier: Earlier) -> bool:
    posted = earlier.entry.words or matching.digest(str(earlier.task and earlier.task.payload.get("text")))
    return posted == matching.digest(item.text)


def _is_unsure(item: Item, earlier: Earlier) -> bool:
    """Once work is over, its title may be used again, and so may a few words under another heading."""
    if earlier.stage not in _OVER or not earlier.entry.words:
        return False
    has_moved = item.heading != earlier.entry.heading and len(item.text.split()) <= _FEW_WORDS
    return has_moved or not _has_its_words(item, earlier)


def _shown_name(fam: Fam, path: Path) -> str:
    """From the top of its checkout, so that it is the same plan in any worktree."""
    tops = [checkout.top for checkout in registry.checkouts(fam) if path.is_relative_to(checkout.top)]
    return str(path.relative_to(max(tops, key=lambda top: len(top.parts)))) if tops else from_home(path)


def _records(fam: Fam, file: str, is_operators: bool) -> tuple[Loaded | None, Loaded | None]:
    own, other = (
        record.load(fam, record.name_of(file, is_operators=each)) for each in (is_operators, not is_operators)
    )
    return own, other


def _standing(fam: Fam, entries: Collection[Entry]) -> dict[str, Earlier]:
    if not entries:
        return {}
    (pipeline := Pipeline(fam, known=readable(fam, OPEN))).open_changes()
    found = {each.task.id: each for each in pipeline.tasks(entry.id for entry in entries)}
    return {
        entry.id: Earlier(entry, *found[entry.id][:2])
        if entry.id in found
        else Earlier(entry, None, Stage.MISSING)
        for entry in entries
    }


def read(fam: Fam, path: Path, order: bool | None = None, *, is_operators: bool = True) -> Draft:
    """With `order` at True each task waits for the one before, and at False the form's own order is dropped."""
    file = _shown_name(fam, repo.real(Path(os.environ.get(inside.CALLERS_FOLDER, ""), path)))
    plan, loaded = reading.read(path, fam.agents(), order), _records(fam, file, is_operators)
    entries: dict[str, Entry] = {}
    for entry in (entry for each in filter(None, loaded) for entry in each.entries):
        entries.setdefault(entry.id, entry)
    earlier = _standing(fam, entries.values())
    same = matching.same([*plan.tasks, *plan.ticked], list(entries.values()))
    known = {item: earlier.pop(entry.id) for item, entry in same.items()}
    unsure = {item: known.pop(item) for item in plan.tasks if item in known and _is_unsure(item, known[item])}
    alike = matching.alike(
        [item for item in plan.tasks if item not in same], [each.entry for each in earlier.values()]
    )
    unmatched = [*earlier.values(), *unsure.values()]
    unsure |= {item: earlier[entry.id] for item, entry in alike.items()}
    keeps_follows = order is None and not any(item.follows for item in plan.tasks)
    return Draft(file, plan, is_operators, loaded, known, unsure, unmatched, keeps_follows)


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


def _changed(fam: Fam, draft: Draft, name: str, rearranged: Collection[Item]) -> Iterator[tuple[Item, Task]]:
    """The tasks that were posted before, and that this load changes in all but their order."""
    for item in draft.those(Fate.SAME, Fate.REWORDED, Fate.RETRIED):
        entry, task, _ = earlier = draft.known[item]
        if not task or not (draft.is_operators or task.added_by):
            continue
        fate, changes, payload = draft.fate(item), Json(), task.payload
        if fate is not Fate.SAME:
            payload = records.changed(
                payload, dict.fromkeys(records.SUMMARY_KEYS) | _payload(draft.file, item)
            )
            changes = (
                queue.retrying(task, "", fam.clock()) if fate is Fate.RETRIED else {"edited_at": fam.clock()}
            )
        if item in rearranged and item.owner != entry.owner:
            payload = records.changed(payload, {"suggested_owner": item.owner or None})
        if (
            changes
            or item in rearranged
            or (earlier.is_queued and (task.label, task.plan) != (item.label, name))
        ):
            yield (
                item,
                queue.with_changes(
                    fam, task, changes | {"payload": payload, "label": item.label, "plan": name}
                ),
            )


def _in_order(
    fam: Fam, draft: Draft, tasks: dict[Item, Task], ordered: Collection[Item], ids: dict[str, str]
) -> None:
    """A task still needs what it did, if that has been started and is no longer open in the file."""
    in_file = {ids[item.label] for item in draft.plan.tasks}
    begun = {
        each.entry.id
        for each in (*draft.known.values(), *draft.unmatched)
        if not each.is_queued and each.stage not in LOST
    }
    begun -= in_file

    @cache
    def fields(field: str, labels: Labels, kept: Labels = ()) -> Json:
        return order.fields(
            fam, field, [*filter(begun.__contains__, kept), *(ids[label] for label in labels)]
        )

    for item in ordered:
        follows = {} if draft.keeps_follows else fields("follows", item.follows)
        tasks[item] = queue.with_changes(
            fam, tasks[item], fields("after", item.after, tasks[item].after) | follows
        )


def _check_no_cycle(fam: Fam, draft: Draft, tasks: Collection[Task]) -> None:
    """The file has none. But its order may go against one that was edited by hand, or that an earlier load gave."""
    queued = {one.id: one for one in (*readable(fam, OPEN), *tasks)}
    free = waiting.chains(queued.values())
    for one in (
        one for one in tasks if one.id not in free and one in waiting.behind(queued.values(), [one.id])
    ):
        raise Refused(
            f"{draft.file}: task {one.name} would wait for itself, through the order that the queue already has.",
            remedy="Load it with --in-order or --any-order, or change what waits with `famtui task edit`.",
        )


def _loaded(writer: Writer, draft: Draft, ids: dict[str, str]) -> Loaded:
    """A task that kept its old words keeps its entry, so that it can take the new ones later."""
    own, late = draft.records[0], set(draft.those(Fate.TOO_LATE))
    entries = [
        draft.known[item].entry
        if item in late and draft.known[item].stage not in _OVER
        else Entry(
            item.label, item.title, ids[item.label], matching.digest(item.text), item.heading, item.owner
        )
        for item in (*draft.plan.tasks, *draft.plan.ticked)
        if item.label in ids
    ]
    current = set(ids.values())
    gone = [each for each in own.entries if each.id not in current] if own else []
    title, added_by = one_line(draft.plan.title), "" if draft.is_operators else writer.name
    return Loaded(
        draft.file, title, writer.fam.clock(), (*entries, *gone), len(entries), draft.plan.context, added_by
    )


def _check_unchanged(fam: Fam, draft: Draft) -> None:
    """What was shown is what is done."""
    if _records(fam, draft.file, draft.is_operators) != draft.records:
        raise Refused(f"{draft.file} has just been loaded by someone else.", remedy="Load it again.")
    now = _standing(fam, [each.entry for each in draft.known.values()])
    for item, earlier in draft.known.items():
        was_to_change = draft.fate(item) in (Fate.REWORDED, Fate.RETRIED)
        draft.known[item] = now[earlier.entry.id]
        if was_to_change != (draft.fate(item) in (Fate.REWORDED, Fate.RETRIED)):
            raise Refused(
                f"Task {one_line(item.label)} is now {draft.known[item].stage}.",
                remedy="Load the plan again.",
            )


def post(writer: Writer, draft: Draft) -> dict[str, str]:
    """Gives each task's id, by its label."""
    assert draft.is_operators == (writer.name == OPERATOR)
    fam, name = writer.writable(), record.name_of(draft.file, is_operators=draft.is_operators)
    files.make_folder(fam.root / "tasks")
    with queue.changing(writer):
        _check_unchanged(fam, draft)
        new, rearranged = _new(writer, draft, name), set(draft.rearranged())
        ids = {item.label: earlier.entry.id for item, earlier in draft.known.items()}
        ids |= {item.label: one.id for item, one in new.items()}
        tasks = new | dict(_changed(fam, draft, name, rearranged))
        _in_order(fam, draft, tasks, [*new, *rearranged], ids)
        if rearranged:
            _check_no_cycle(fam, draft, tasks.values())
        loaded, own = _loaded(writer, draft, ids), draft.records[0]
        is_same = own and (own.entries, own.current, own.context) == (
            loaded.entries,
            loaded.current,
            loaded.context,
        )
        if tasks or not (is_same or (not own and not draft.is_operators)):
            for item in draft.those(Fate.RETRIED):
                if lost := draft.known[item].task:
                    queue.change(
                        fam, lost, queue.retrying(lost, "", fam.clock()) | {"payload": tasks[item].payload}
                    )
                    unproposed.forget(fam, lost.id)
            batch.post(fam, list(tasks.values()), {name: codec.encode(loaded)})
            journal.record(writer, "load", "plan", "", summary=f"{draft.file}: {count(len(new), 'task')}")
    return ids
