"""Turns what a reader found into tasks, each with its own label and with what it waits for.

Many tasks may wait for the same many others, so each such set is made once, and shared.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import chain, filterfalse, starmap

from famstore.errors import Refused
from famstore.fam.names import suggestion
from famstore.plans import test_first
from famstore.plans.forms.list_orders import as_written
from famstore.plans.plan import Item, Labels, LeftOut, Plan, Reading, State, refusal
from famstore.tasks.order import LONGEST_INLINE
from famstore.text import one_line

MOST_TASKS = 10_000
_DEEPEST = 20


def _key(label: str) -> str:
    """`T012` and `t12` are one label."""
    return re.sub(r"(?<!\d)0+(?=\d)|(?<=^t)-", "", label.lower())


class _Names:
    """Where numbering starts again, a label gains its section's number, and a reference looks in its own first."""

    def __init__(self, items: Sequence[Item], *, nest: bool) -> None:
        self._items, self._places = items, {item: number for number, item in enumerate(items)}
        self._written = defaultdict[str, dict[int, Item]](dict)
        counts, unnamed = Counter[Item | None](), []
        for item in items:
            counts[item.parent] += 1
            if not item.label:
                unnamed.append((item, counts[item.parent]))
            elif (other := self._written[_key(item.label)].setdefault(item.scope, item)) is not item:
                cause = f"the label {one_line(item.label)} is on line {other.line} too."
                raise refusal(item.line, cause, "Give each item its own.")
        for item in (item for item in items if nest and item.parent is None and "." in item.label):
            above = self._written.get(_key(item.label.rpartition(".")[0]), {})
            item.parent = (
                above.get(item.scope) or next(iter(above.values()), None)
                if len(above) == 1
                else above.get(item.scope)
            )
        self._taken, scopes = (
            set(self._written),
            {scope: n for n, scope in enumerate(dict.fromkeys(i.scope for i in items), 1)},
        )
        restarts = any(len(same) > 1 and key.isdigit() for key, same in self._written.items())
        for item in [item for item in items if item.label]:
            if restarts and item.label.isdigit():
                self._rename(item, f"{scopes[item.scope]}.{item.label}")
            elif next(iter(self._written[_key(item.label)].values())) is not item:
                self._rename(item, item.label)
        for item, number in unnamed:
            self._rename(item, f"{item.parent.label}.{number}" if item.parent else str(number))
        self._given = {_key(item.label): item for item in items}

    def _rename(self, item: Item, wanted: str) -> None:
        number = 1
        while _key(label := wanted + f"~{number}" * (number > 1)) in self._taken:
            number += 1
        self._taken.add(_key(label))
        item.label = label

    def find(self, label: str, asker: Item) -> Item | None:
        same = self._written.get(_key(label), {})
        if len(same) > 1 and asker.scope not in same:
            cause = f"it waits for {one_line(label)}, and several items have that label."
            raise refusal(
                asker.line, cause, f"Name one as famtui does, such as {next(iter(same.values())).label}."
            )
        by_title = (item for item in self._items if " " in label and item.title.lower() == label.lower())
        return (
            same.get(asker.scope)
            or next(iter(same.values()), None)
            or self._given.get(_key(label))
            or next(by_title, None)
        )

    def between(self, first: Item, last: Item) -> Sequence[Item]:
        low, high = sorted((self._places[first], self._places[last]))
        return self._items[low : high + 1]


def _ranges(reading: Reading, names: _Names) -> dict[Item, tuple[tuple[Item, Item], ...]]:
    found = {}
    for item in reading.items:
        ranges = []
        for pair in item.named if item.state is not State.DONE else ():
            first, last = (names.find(label, item) for label in pair)
            missing = one_line(pair[bool(first)], 80)
            if first and last:
                ranges.append((first, last))
            elif reading.is_a_tracker:
                reading.left_out.append(
                    LeftOut(item.line, f"That {one_line(item.label)} waits for {missing}, which is not here")
                )
            else:
                hint = suggestion(
                    missing, [each.label for each in reading.items], "Name an item by its number or label."
                )
                raise refusal(item.line, f"it waits for {missing}, and no item has that label.", hint)
        found[item] = tuple(ranges)
    return found


def _state(item: Item, is_a_tracker: bool) -> State:
    """In a tracker, an open issue is open whatever has become of its epic."""
    states = {each.state for each in item.lineage()}
    if item.state is State.DONE or (
        State.DONE in states and not is_a_tracker and item.state is not State.OPEN
    ):
        return State.DONE
    return next((each for each in (State.DEFERRED, State.OPTIONAL) if each in states), State.OPEN)


def in_order(tasks: Sequence[Item], waits: Callable[[Item], Iterable[Labels]]) -> list[Item | Labels]:
    """The tasks and the sets that they wait for, each after all that it waits for."""
    by_label, graph = {item.label: item for item in tasks}, dict[Item | Labels, list[Item | Labels]]()
    for item in tasks:
        graph[item] = list(filter(None, waits(item)))
        for labels in (each for each in graph[item] if isinstance(each, tuple) and each not in graph):
            graph[labels] = [by_label[label] for label in labels if label in by_label]
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = [each for each in error.args[1][::-1] if isinstance(each, Item)]
        cycle += cycle[:1] * (len(cycle) == 1 or cycle[0] is not cycle[-1])
        words = " waits for ".join(one_line(each.label) for each in cycle[:12])
        raise refusal(cycle[0].line, f"a cycle: {words}.", "Take out one of those.") from None


def levels(
    tasks: Sequence[Item], waits: Callable[[Item], Iterable[Labels]], least: Callable[[Item], int], gap: int
) -> dict[Item, int]:
    """For each task: its `least`, or `gap` more than the most of what it waits for."""
    found, of_labels, of_sets = dict[Item, int](), dict[str, int](), dict[Labels, int]()
    for each in in_order(tasks, waits):
        if isinstance(each, tuple):
            of_sets[each] = max((of_labels[label] + gap for label in each if label in of_labels), default=-1)
        else:
            found[each] = of_labels[each.label] = max(
                [least(each), *(of_sets[one] for one in waits(each) if one)]
            )
    return found


def _resolve(reading: Reading, names: _Names, tasks: list[Item]) -> list[Item]:
    """Waiting for a heading is waiting for all under it, and what a heading waits for, they do.

    Gives those that can be done, which is less any that wait for one that is deferred.
    """
    ranges, under = _ranges(reading, names), defaultdict[Item, list[str]](list)
    for task in tasks:
        for each in task.lineage():
            under[each].append(task.label)
    put_off = {item for item in reading.items if _state(item, reading.is_a_tracker) is State.DEFERRED}

    optional = {item for item in reading.items if item.state is State.OPTIONAL}
    stands_for = {item: [item.label] if item in put_off else under.get(item, []) for item in reading.items}

    def asked(item: Item) -> tuple[tuple[Item, Item], ...]:
        return tuple(pair for each in item.lineage() for pair in ranges[each])

    @cache
    def labels(wanted: tuple[tuple[Item, Item], ...]) -> Labels:
        awaited = dict.fromkeys(chain(*starmap(names.between, wanted)))
        for one in (skipped := list(filter(optional.__contains__, awaited))):  # but not what it waits for
            more = [each for each in chain(*starmap(names.between, asked(one))) if each not in awaited]
            awaited |= dict.fromkeys(more)
            skipped += filter(optional.__contains__, more)
        return tuple(dict.fromkeys(chain.from_iterable(map(stands_for.__getitem__, awaited))))

    whole = {task.label: labels(asked(task)) for task in tasks if not task.must_fail}

    @cache
    def shortened(after: Labels) -> Labels:
        """A long list need not repeat what its last member waits for."""
        if len(after) <= LONGEST_INLINE:
            return after
        return (*filterfalse(set(whole.get(after[-1], ())).__contains__, after[:-1]), after[-1])

    for task in tasks:
        task.after = shortened(labels(asked(task)))
    if not put_off:
        return tasks
    blocked = {item.label for item in put_off}
    for task in (each for each in in_order(tasks, lambda item: [item.after]) if isinstance(each, Item)):
        if why := next((label for label in task.after if label in blocked), ""):
            blocked.add(task.label)
            reading.left_out.append(
                LeftOut(
                    task.line,
                    one_line(f"{task.label} {task.title}", 120) + f", which waits for {one_line(why)}",
                )
            )
    return [task for task in tasks if task.label not in blocked]


def _join(tasks: list[Item], steps: list[list[Item]]) -> tuple[list[Item], dict[str, Labels]]:
    """Gives the tasks that remain. What comes between a test and its joined task no longer waits for the test."""
    places = {item: number for number, step in enumerate(steps) for item in step}
    ordered = sorted(tasks, key=lambda item: places.get(item, 0)) if len(places) >= len(tasks) else tasks
    groups, position = (
        list(test_first.groups(ordered)),
        {item.label: number for number, item in enumerate(ordered)},
    )
    leads = [test_first.join(group) for group in groups]
    becomes = {each.label: lead.label for group, lead in zip(groups, leads, strict=True) for each in group}
    for group, lead in zip(groups, leads, strict=True):
        lead.after = tuple(dict.fromkeys(label for each in group for label in each.after))
    for task in tasks if groups else ():
        if not becomes.keys().isdisjoint(task.after):
            now = (
                becomes.get(label, label)
                for label in task.after
                if label not in becomes or position[becomes[label]] < position[task.label]
            )
            task.after = tuple(dict.fromkeys(now))
    joined = {
        lead.label: tuple(each.label for each in group) for group, lead in zip(groups, leads, strict=True)
    }
    return [task for task in tasks if becomes.get(task.label, task.label) == task.label], joined


def _imply(tasks: Sequence[Item], steps: Sequence[Sequence[Item]]) -> None:
    """A task that is said to wait for a later one moves back to that one's step."""
    places = {item: number for number, step in enumerate(steps) for item in step}
    found, members = (
        levels(tasks, lambda item: [item.after], lambda item: places.get(item, -1), 0),
        defaultdict[int, list[Item]](list),
    )
    for task in (task for task in tasks if task in places):
        members[found[task]].append(task)
    before: Labels = ()
    for number in sorted(members):
        for task in members[number]:
            task.follows = before
        before = tuple(task.label for task in members[number])


def plan_of(reading: Reading, order: bool | None) -> Plan:
    """With `order` at True each waits for the one before, and at False the form's own order is dropped."""
    if len(items := reading.items) > MOST_TASKS * (1 + 4 * reading.is_a_tracker):
        raise Refused(f"it has over {MOST_TASKS:,} items.", remedy="Split it.")
    names = _Names(items, nest=not reading.is_a_tracker)
    for item in (item for item in items if any(n > _DEEPEST for n, _ in enumerate(item.lineage()))):
        raise refusal(item.line, f"it is nested over {_DEEPEST} deep.", "Flatten it.")
    headings = {item.parent for item in items if item.state is not State.OPTIONAL}
    states = {item: _state(item, reading.is_a_tracker) for item in items}
    tasks = [item for item in items if item not in headings and states[item] is State.OPEN]
    if len(tasks) > MOST_TASKS:
        raise Refused(f"it has over {MOST_TASKS:,} open items.", remedy="Split it.")
    for item in (item for item in tasks if not item.text):
        raise refusal(item.line, "this item is empty.", "Say what is to be done, or take it out.")
    alive = {each for item in tasks for each in item.lineage()}
    for item in tasks:
        above = list(item.lineage())[1:]
        item.owner = next(filter(None, (each.owner for each in item.lineage())), "")
        item.heading = " › ".join(filter(None, [item.heading, *(each.title for each in reversed(above))]))
        item.description = "\n\n".join(filter(None, (each.description for each in item.lineage())))
    tasks = _resolve(reading, names, tasks)
    in_order(tasks, lambda item: [item.after])
    steps = as_written(tasks) if order else reading.steps
    tasks, joined = _join(tasks, steps)
    _imply(tasks, [] if order is False else steps)
    put_off = (item for item in items if item.state is State.DEFERRED)
    reading.left_out += (
        LeftOut(each.line, one_line(f"{each.label} {each.title}", 120) + ", which is deferred")
        for each in put_off
    )
    optional = [item for item in items if item not in headings and states[item] is State.OPTIONAL]
    ticked = [
        item
        for item in items
        if item.state is State.DONE or (item in headings and item not in alive and states[item] is State.OPEN)
    ]
    return Plan(
        reading.form,
        reading.title,
        reading.context,
        tasks,
        ticked,
        optional,
        sorted(reading.left_out),
        joined,
    )
