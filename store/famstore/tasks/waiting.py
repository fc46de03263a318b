"""The open tasks in the order in which they are handed out: by priority, the longest chain that waits on them,
and age.

It is kept between claims, and follows this process's own changes, so a claim costs the same however many tasks
wait.
"""

import heapq
import time
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path

from famstore.disk import files
from famstore.disk.folders import Records
from famstore.fam.handles import Fam
from famstore.tasks import task as tasks
from famstore.tasks.order import Ids
from famstore.tasks.task import OPEN, Task

Order = tuple[Ids, Ids]  # a task's `after` and `follows`
Rank = tuple[int, int, str]
_TRUSTED_FOR = (
    1.0  # another's change in the same tick of the clock as ours leaves the folder's stamp as it was
)


def _by_waits(found: Iterable[Task]) -> tuple[dict[Ids, list[Task]], dict[str, list[Ids]]]:
    """Many tasks may wait for the same many others, so each such set is looked at once.

    Gives the tasks that wait for each set, and the sets that each id is in.
    """
    waiters, sets = defaultdict[Ids, list[Task]](list), defaultdict[str, list[Ids]](list)
    for one in found:
        waiters[one.waits].append(one)
    for ids in waiters:
        for task_id in ids:
            sets[task_id].append(ids)
    return waiters, sets


def chains(found: Collection[Task]) -> dict[str, int]:
    """For each, the most tasks that wait on it one after another.

    One that is in a cycle, or before one, is left out.
    """
    by_id, (waiters, sets) = {one.id: one for one in found}, _by_waits(found)
    waiters_left, sets_left = (
        {ids: len(group) for ids, group in waiters.items()},
        {k: len(v) for k, v in sets.items()},
    )
    lengths, of_sets = defaultdict[str, int](int), defaultdict[Ids, int](int)
    for one in (known := [one for one in found if one.id not in sets_left]):
        ids = one.waits
        of_sets[ids] = length = max(of_sets[ids], lengths[one.id] + 1)
        waiters_left[ids] -= 1
        for earlier in () if waiters_left[ids] else ids:
            lengths[earlier] = max(lengths[earlier], length)
            sets_left[earlier] -= 1
            if not sets_left[earlier] and earlier in by_id:
                known.append(by_id[earlier])
    return {one.id: lengths[one.id] for one in known}


def depths(found: Collection[Task]) -> dict[str, int]:
    """For each, the most of these that it needs one after another. One in a cycle, or after one, is left out."""
    ids, waiters, sets = (
        {one.id for one in found},
        defaultdict[Ids, list[Task]](list),
        defaultdict[str, list[Ids]](list),
    )
    for one in found:
        waiters[one.after].append(one)
    left = {after: ids.intersection(after) for after in waiters}
    for after, needed in left.items():
        for task_id in needed:
            sets[task_id].append(after)
    known = [(one.id, 0) for after, group in waiters.items() if not left[after] for one in group]
    for task_id, depth in known:
        for after in sets[task_id]:
            left[after].discard(task_id)
            known += ((one.id, depth + 1) for one in waiters[after]) if not left[after] else ()
    return dict(known)


def rank(one: Task, lengths: Mapping[str, int]) -> Rank:
    return -one.priority, -lengths.get(one.id, 0), one.file_name


class Waiters:
    """Who waits for whom, for asking about many."""

    def __init__(self, found: Iterable[Task]) -> None:
        self._waiters, self._sets = _by_waits(found)

    def behind(self, ids: Collection[str], *, are_lost: bool = False) -> list[Task]:
        """Those that wait on any of these, directly or not. One that is lost holds up only those that need it."""
        seen, visited, given = dict[str, Task](), set[Ids](), set(ids)
        if are_lost:
            sets = dict.fromkeys(each for task_id in ids for each in self._sets.get(task_id, ()))
            seen = {
                one.id: one for each in sets for one in self._waiters[each] if not given.isdisjoint(one.after)
            }
        for task_id in (reached := list(seen if are_lost else ids)):
            for each in (each for each in self._sets.get(task_id, ()) if each not in visited):
                visited.add(each)
                reached += (one.id for one in self._waiters[each] if one.id not in seen)
                seen.update((one.id, one) for one in self._waiters[each])
        return list(seen.values())


class Waiting:
    """Its user holds the queue's lock."""

    def __init__(self, root: Path) -> None:
        self._folder = tasks.folder(fam := Fam(root), OPEN)
        self._records = Records(self._folder, partial(tasks.load, fam, OPEN, ""))
        self._stamp: str | None = None
        self._doubted_at: float | None = None
        self._open: dict[str, Task] = {}
        self._lengths: dict[str, int] = {}
        self._groups: dict[Order, list[tuple[Rank, Task]]] = {}
        self._waiting_on = defaultdict[str, list[Order]](list)
        self._front: set[Order] = set()
        """The groups that wait for no open task."""

    def _note_stamp(self) -> None:
        self._stamp = files.stamp(self._folder)
        if self._doubted_at is None and files.is_fresh(self._folder):
            self._doubted_at = time.monotonic() + _TRUSTED_FOR

    def refresh(self, *, surely: bool = False) -> bool:
        """Whether it read the folder again."""
        is_doubted = self._doubted_at is not None and (surely or time.monotonic() > self._doubted_at)
        if files.stamp(self._folder) == self._stamp and not is_doubted:
            return False
        self._doubted_at = None
        self._note_stamp()
        found = self._records.refresh()
        self._open, self._lengths = {one.id: one for one in found}, chains(found)
        self._groups, self._waiting_on = {}, defaultdict(list)
        for one in sorted(found, key=partial(rank, lengths=self._lengths)):
            self._group(one).append((rank(one, self._lengths), one))
        self._front = set(filter(self._is_in_front, self._groups))
        return True

    def _group(self, one: Task) -> list[tuple[Rank, Task]]:
        if (order := (one.after, one.follows)) not in self._groups:
            for earlier in one.waits:
                self._waiting_on[earlier].append(order)
        return self._groups.setdefault(order, [])

    def _is_in_front(self, order: Order) -> bool:
        return bool(self._groups[order]) and all(map(self._open.keys().isdisjoint, order))

    def is_current(self) -> bool:
        return self._stamp is not None and files.stamp(self._folder) == self._stamp

    def follow(self, one: Task, *, is_open: bool) -> None:
        """Our own change, made while it was current, has taken this task out or put it in."""
        group, key = self._group(one), rank(one, self._lengths)
        if known := self._open.pop(one.id, None):
            del group[bisect_left(group, rank(known, self._lengths), key=lambda entry: entry[0])]
        if is_open:
            self._open[one.id] = one
            insort(group, (key, one), key=lambda entry: entry[0])
        for order in ((one.after, one.follows), *self._waiting_on.get(one.id, ())):
            (self._front.add if self._is_in_front(order) else self._front.discard)(order)
        self._note_stamp()

    def ready(self, can_start: Callable[[Task], bool]) -> Iterator[Task]:
        groups = [group for order in self._front if can_start((group := self._groups[order])[0][1])]
        return (one for _, one in heapq.merge(*groups, key=lambda entry: entry[0]))


@lru_cache(maxsize=4)
def of(root: Path) -> Waiting:
    return Waiting(root)
