"""What a plan's items are to the tasks that were posted before: the same, reworded, alike, or new."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from famstore.fam.handles import Fam
from famstore.pipeline.reader import Pipeline
from famstore.pipeline.stages import LOST, Stage
from famstore.plans import matching, ordering, record
from famstore.plans.plan import Item, Labels, Plan, digest
from famstore.plans.record import Entry, Loaded
from famstore.plans.test_first import Begun
from famstore.tasks.task import OPEN, Task, leases, readable

_FEW_WORDS, _OTHER_PLANS = 4, 20
TICKED = {"text": "It was ticked in the plan."}
"""The result of a task that nobody had begun."""


class Earlier(NamedTuple):
    """What an earlier load posted."""

    entry: Entry
    task: Task | None
    stage: Stage
    may_change: bool = True
    """An agent's load changes only what that side has posted, and the operator has not taken up."""

    @property
    def is_queued(self) -> bool:
        return self.stage in (Stage.WAITING, Stage.READY)

    @property
    def is_over(self) -> bool:
        return self.stage in (Stage.LANDED, Stage.DONE, Stage.MISSING) and not self.was_ticked

    @property
    def is_lost(self) -> bool:
        return self.was_ticked or (self.stage in LOST and not self.is_over)

    @property
    def is_live(self) -> bool:
        return not (self.is_over or self.is_lost)

    @property
    def was_ticked(self) -> bool:
        return bool(self.task and self.task.result == TICKED and not self.task.owner)

    def has_the_words_of(self, item: Item) -> bool:
        """A queued task takes the smallest change. With no digest, only an unedited one can be told."""
        entry, task = self.entry, self.task
        if not entry.words:
            is_as_posted = task and self.is_queued and not task.edited_at
            return not is_as_posted or matching.exactly(_text_of(task)) == matching.exactly(item.text)
        if item.was:
            return set(item.parts) <= set(entry.parts)
        return (
            entry.words == matching.exactly(item.text) if self.is_queued else entry.gist == digest(item.text)
        )


class Fate(Enum):
    """Of an item that was loaded before."""

    SAME = auto()
    REWORDED = auto()
    """Its task is in the queue, and takes the new words."""
    RETRIED = auto()
    """Its task was lost or ticked, and goes back in the queue with the new words."""
    TOO_LATE = auto()
    """Its task keeps the old words."""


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
        left = set(self.records[0].ids if self.records[0] else ()) - {
            each.entry.id for each in self.known.values()
        }
        return [each for each in self.unmatched if each.entry.id in left]

    @property
    def ticked_off(self) -> list[Item]:
        """Those whose tasks leave the queue, as done. One on no line only stands in for an earlier issue."""
        known = ((item, self.known.get(item)) for item in self.plan.ticked if item.line)
        return [
            item
            for item, each in known
            if each and each.is_queued and each.may_change
            if each.has_the_words_of(item) or item.heading == each.entry.heading
        ]

    def settled(self, rewordings: Collection[Item]) -> "Draft":
        """With these of the unsure taken for what they resemble, and the rest for new work."""
        return self._replace(known=self.known | {item: self.unsure[item] for item in rewordings}, unsure={})

    def fate(self, item: Item) -> Fate:
        if (earlier := self.known[item]).was_ticked and earlier.may_change:
            return Fate.RETRIED
        if earlier.has_the_words_of(item):
            return Fate.SAME
        if earlier.may_change and (earlier.is_queued or earlier.is_lost):
            return Fate.REWORDED if earlier.is_queued else Fate.RETRIED
        return Fate.TOO_LATE

    def those(self, *fates: Fate) -> list[Item]:
        return [item for item in self.plan.tasks if item in self.known and self.fate(item) in fates]

    def reordered(self) -> dict[Item, list[str]]:
        """The fields of each task's order that the file has changed. Until it does, an edit by hand stands."""
        ids = {item.label: item.label for item in self.plan.tasks}
        ids |= {item.label: earlier.entry.id for item, earlier in self.known.items() if item.label in ids}
        in_file = set(ids.values())
        ids = {item.label: earlier.entry.id for item, earlier in self.known.items()} | ids
        digest_of = order_digests(ids)
        differs = cache(lambda labels, was: {ids[each] for each in labels} != in_file.intersection(was))
        found = {}
        for item in (item for item in self.plan.tasks if item in self.known):
            entry, task, _, may_change = earlier = self.known[item]
            fields = ["after"] * (earlier.is_queued or self.fate(item) is Fate.RETRIED)
            fields += ["follows"] * (not self.keeps_follows)
            was = dict(zip(("after", "follows"), entry.order, strict=False))
            found[item] = [
                field
                for field in (fields if task and may_change and not earlier.is_over else ())
                if was.get(field) not in (None, digest_of(getattr(item, field)))
                and differs(getattr(item, field), getattr(task, field))
            ]
        return {item: fields for item, fields in found.items() if fields}

    def has_a_new_owner(self, item: Item) -> bool:
        entry, _, _, may_change = earlier = self.known[item]
        is_queued = earlier.is_queued or self.fate(item) is Fate.RETRIED
        return bool(entry.words and may_change and is_queued and item.owner != entry.owner)

    def rearranged(self) -> list[Item]:
        """Those in the queue that get a new order or owner."""
        reordered = self.reordered()
        queued = (item for item in self.plan.tasks if item in self.known and self.known[item].is_queued)
        return [item for item in queued if item in reordered or self.has_a_new_owner(item)]

    def steps(self) -> list[list[Item]]:
        """The new tasks, in groups that wait only for earlier groups."""
        levels = ordering.levels(new := self.new, lambda item: (item.after, item.follows), lambda _: 0, 1)
        steps: list[list[Item]] = [[] for _ in range(max(levels.values(), default=-1) + 1)]
        for item in new:
            steps[levels[item]].append(item)
        return steps


def order_digests(ids: dict[str, str]) -> Callable[[Labels], str]:
    return cache(lambda labels: matching.exactly(" ".join(sorted(ids[each] for each in labels)))[:10])


def _text_of(task: Task | None) -> str:
    return str(task.payload.get("text")) if task else ""


def _as_it_is(entry: Entry, task: Task | None) -> Entry:
    return replace(entry, words=matching.exactly(_text_of(task)), gist=digest(_text_of(task)))


def records_of(fam: Fam, file: str, is_operators: bool) -> tuple[Loaded | None, Loaded | None]:
    own, other = (
        record.load(fam, record.name_of(file, is_operators=each)) for each in (is_operators, not is_operators)
    )
    return own, other


def standing(fam: Fam, entries: Collection[Entry]) -> dict[str, Earlier]:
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


def _is_unsure(item: Item, earlier: Earlier) -> bool:
    """A title may be used again: under another heading, or once its work is over. So may a few words."""
    has_moved, is_reworded = item.heading != earlier.entry.heading, not earlier.has_the_words_of(item)
    if earlier.is_over:
        return bool(earlier.entry.words) and (
            is_reworded or (has_moved and len(item.text.split()) <= _FEW_WORDS)
        )
    return bool(earlier.entry.words) and has_moved and earlier.entry.gist != digest(item.text) and is_reworded


def _elsewhere(
    fam: Fam, items: Sequence[Item], file: str, taken: Collection[str]
) -> tuple[dict[Item, Entry], set[str]]:
    """Those whose very words another recent load has, or a task with no plan.

    It also gives the ids of those that are plainly of this plan, though it has been renamed or another loaded it.
    """
    names = record.recent_names(fam) if items else []
    records = list(
        filter(None, (record.load(fam, name) for name in {*names[:_OTHER_PLANS], *names[-_OTHER_PLANS:]}))
    )
    loose = (one for one in (*readable(fam, OPEN), *leases(fam)) if not one.plan) if items else ()
    entries = {one.id: _as_it_is(Entry(one.label, one.summary, one.id), one) for one in loose}
    for loaded in sorted(records, key=lambda each: each.loaded_at):
        entries |= {entry.id: entry for entry in loaded.entries if entry.id not in taken}
    found = matching.same(items, list(entries.values())[::-1], by_title=False)
    ids = {entry.id for entry in found.values()}
    shared = Counter({n: len(ids.intersection(each.ids)) for n, each in enumerate(records)})
    ours = (
        each for n, each in enumerate(records) if each.file == file or 2 * shared[n] > max(each.current, 2)
    )
    return found, {task_id for each in ours for task_id in each.ids}


def _begun(earlier: Iterable[Earlier]) -> Begun:
    started = (each.entry for each in earlier if not (each.is_queued or each.is_lost))
    return {(part.heading, part.title): entry.id for entry in started for part in entry.parts}


def compared(
    fam: Fam, file: str, read: Callable[[Begun], Plan], order: bool | None, is_operators: bool
) -> Draft:
    own, other = loaded = records_of(fam, file, is_operators)
    earlier = standing(fam, own.entries if own else ())
    plan = read(_begun(earlier.values()))
    same = matching.same([*plan.tasks, *plan.ticked], [each.entry for each in earlier.values()])
    known = {item: earlier.pop(entry.id) for item, entry in same.items()}
    unsure = {item: known.pop(item) for item in plan.tasks if item in known and _is_unsure(item, known[item])}
    unmatched, own_ids = (
        [*earlier.values(), *unsure.values()],
        {each.id for each in own.entries} if own else set(),
    )

    found, ours = _elsewhere(fam, [item for item in plan.tasks if item not in same], file, own_ids)
    taken = own_ids | {entry.id for entry in found.values()}
    others = [each for each in (other.entries if other else ()) if each.id not in taken]
    rest = [item for item in plan.tasks if item not in same and item not in found]
    alike = matching.alike(rest, [*(each.entry for each in earlier.values()), *others])
    earlier |= standing(fam, [each for each in (*found.values(), *alike.values()) if each.id not in earlier])
    unsure |= {item: earlier[entry.id] for item, entry in alike.items()}
    for item, entry in found.items():
        one = earlier[entry.id]
        is_plain = entry.id in ours or (one.is_live and len(item.text.split()) > _FEW_WORDS)
        if is_operators and one.task and one.task.added_by and one.is_queued:  # the agent may have edited it
            one = one._replace(entry=_as_it_is(entry, one.task))
        (known if is_plain else unsure)[item] = one
    theirs = {each.id for each in other.entries} if other else set()
    for each in () if is_operators else (known, unsure):
        for item, one in each.items():
            is_own = one.entry.id in own_ids and one.entry.id not in theirs
            each[item] = one._replace(may_change=bool(is_own and one.task and one.task.added_by))
    keeps_follows = order is None and not any(item.follows for item in plan.tasks)
    return Draft(file, plan, is_operators, loaded, known, unsure, unmatched, keeps_follows)
