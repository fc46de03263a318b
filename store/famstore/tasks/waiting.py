"""The open tasks in the order in which they are handed out: by priority, the longest chain that waits on them,
and age.

It is kept between claims, and follows this process's own changes, so a claim costs the same however many tasks
wait.
"""

import heapq
import time
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path

from famstore.disk import files
from famstore.disk.folders import Records
from famstore.fam.handles import Fam
from famstore.tasks import task as tasks
from famstore.tasks.task import OPEN, Task

After = tuple[str, ...]
Rank = tuple[int, int, str]
_TRUSTED_FOR = (
    1.0  # another's change in the same tick of the clock as ours leaves the folder's stamp as it was
)


def chains(found: Collection[Task]) -> dict[str, int]:
    """For each, the most tasks that wait on it one after another.

    One that is in a cycle, or before one, has none.
    """
    by_id, waiters = {one.id: one for one in found}, defaultdict[str, int](int)
    for one in found:
        for earlier in set(one.after):
            waiters[earlier] += 1
    lengths, last = defaultdict[str, int](int), [one for one in found if not waiters[one.id]]
    for one in last:
        for earlier in set(one.after):
            lengths[earlier] = max(lengths[earlier], lengths[one.id] + 1)
            waiters[earlier] -= 1
            last += [by_id[earlier]] if not waiters[earlier] and earlier in by_id else []
    return dict(lengths)


def rank(one: Task, lengths: Mapping[str, int]) -> Rank:
    return -one.priority, -lengths.get(one.id, 0), one.file_name


def behind(found: Collection[Task], ids: Collection[str]) -> list[Task]:
    """Those that wait on any of these, directly or not."""
    waiters = defaultdict[str, list[Task]](list)
    for one in found:
        for earlier in one.after:
            waiters[earlier].append(one)
    reached, seen = list(ids), dict[str, Task]()
    for task_id in reached:
        for one in (one for one in waiters[task_id] if one.id not in seen):
            seen[one.id] = one
            reached.append(one.id)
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
        self._groups: dict[After, list[tuple[Rank, Task]]] = {}
        self._waiting_on = defaultdict[str, set[After]](set)
        self._front: set[After] = set()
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
        self._groups, self._waiting_on = {}, defaultdict(set)
        for one in sorted(found, key=partial(rank, lengths=self._lengths)):
            self._group(one.after).append((rank(one, self._lengths), one))
        self._front = set(filter(self._is_in_front, self._groups))
        return True

    def _group(self, after: After) -> list[tuple[Rank, Task]]:
        for earlier in after:
            self._waiting_on[earlier].add(after)
        return self._groups.setdefault(after, [])

    def _is_in_front(self, after: After) -> bool:
        return bool(self._groups[after]) and not any(earlier in self._open for earlier in after)

    def is_current(self) -> bool:
        return self._stamp is not None and files.stamp(self._folder) == self._stamp

    def follow(self, one: Task, *, is_open: bool) -> None:
        """Our own change, made while it was current, has taken this task out or put it in."""
        group, key = self._group(one.after), rank(one, self._lengths)
        if known := self._open.pop(one.id, None):
            del group[bisect_left(group, rank(known, self._lengths), key=lambda entry: entry[0])]
        if is_open:
            self._open[one.id] = one
            insort(group, (key, one), key=lambda entry: entry[0])
        for after in {one.after, *self._waiting_on.get(one.id, ())}:
            (self._front.add if self._is_in_front(after) else self._front.discard)(after)
        self._note_stamp()

    def ready(self, has_arrived: Callable[[str], bool]) -> Iterator[Task]:
        groups = [self._groups[after] for after in self._front if all(map(has_arrived, after))]
        return (one for _, one in heapq.merge(*groups, key=lambda entry: entry[0]))


@lru_cache(maxsize=4)
def of(root: Path) -> Waiting:
    return Waiting(root)
