"""Turns what a reader found into tasks, each with its own label and with what it waits for.

Many tasks may wait for the same many others, so each such set is made once, and shared.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import chain, filterfalse, starmap

from famstore.errors import Refused
from famstore.plans import test_first
from famstore.plans.forms.list_orders import as_written
from famstore.plans.labels import Names
from famstore.plans.labels import ranges as ranges_of
from famstore.plans.plan import Item, Labels, LeftOut, Plan, Reading, State, refusal
from famstore.tasks.order import LONGEST_INLINE
from famstore.text import one_line

MOST_TASKS = 10_000
_DEEPEST, _MOST_TEXT = 20, 32 * 2**20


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


def _resolve(reading: Reading, names: Names, tasks: list[Item]) -> list[Item]:
    """Waiting for a heading is waiting for all under it, and what a heading waits for, they do.

    Gives those that can be done, which is less any that wait for one that is deferred.
    """
    ranges, under = ranges_of(reading, names), defaultdict[Item, list[str]](list)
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


def _join(
    tasks: list[Item], steps: list[list[Item]], begun: test_first.Begun
) -> tuple[list[Item], dict[str, Labels]]:
    """Gives the tasks that remain. What comes between a test and its joined task no longer waits for the test."""
    places = {item: number for number, step in enumerate(steps) for item in step}
    ordered = sorted(tasks, key=lambda item: places.get(item, 0)) if len(places) >= len(tasks) else tasks
    groups, position = (
        list(test_first.groups(ordered, begun)),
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


def plan_of(reading: Reading, order: bool | None, begun: test_first.Begun) -> Plan:
    """With `order` at True each waits for the one before, and at False the form's own order is dropped."""
    if len(items := reading.items) > MOST_TASKS * (1 + 4 * reading.is_a_tracker):
        raise Refused(f"it has over {MOST_TASKS:,} items.", remedy="Split it.")
    names = Names(items, nest=not reading.is_a_tracker)
    for item in (item for item in items if any(n > _DEEPEST for n, _ in enumerate(item.lineage()))):
        raise refusal(item.line, f"it is nested over {_DEEPEST} deep.", "Flatten it.")
    headings = {item.parent for item in items if item.state is not State.OPTIONAL}
    states = {item: _state(item, reading.is_a_tracker) for item in items}
    tasks = [item for item in items if item not in headings and states[item] is State.OPEN]
    if len(tasks) > MOST_TASKS:
        raise Refused(f"it has over {MOST_TASKS:,} open items.", remedy="Split it.")
    for item in (item for item in tasks if not item.text):
        raise refusal(item.line, "this item is empty.", "Say what is to be done, or take it out.")
    if sum(len(each.description) for item in tasks for each in item.lineage()) > _MOST_TEXT:
        raise Refused(
            "its tasks, each with the text of the items above it, come to over 32 MiB.", remedy="Split it."
        )
    alive = {each for item in tasks for each in item.lineage()}
    for item in tasks:
        above = list(item.lineage())[1:]
        item.owner = next(filter(None, (each.owner for each in item.lineage())), "")
        item.heading = " › ".join(filter(None, [item.heading, *(each.title for each in reversed(above))]))
        item.description = "\n\n".join(filter(None, (each.description for each in item.lineage())))
    tasks = _resolve(reading, names, tasks)
    in_order(tasks, lambda item: [item.after])
    steps = as_written(tasks) if order else reading.steps
    tasks, joined = _join(tasks, steps, begun)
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
        [LeftOut(item.line, one_line(each, 120)) for item in tasks for each in item.unread[:1]],
    )
