"""What loading a plan would do, in words, apart from the tasks that it would post."""

from collections.abc import Iterable, Iterator

from famstore.errors import Refused
from famstore.pipeline import FINISHED
from famstore.pipeline.reloading import Draft, Earlier, Fate
from famstore.plans.plan import Item
from famstore.text import count, listed, one_line, short

_MOST = 20


def _titled(label: str, title: str) -> str:
    return f"{one_line(label, 20)} “{one_line(title, 70)}”"


def _rows(heading: str, rows: Iterable[str]) -> Iterator[str]:
    if found := list(rows):
        yield from (f"{heading}:", *(f"  {row}" for row in found[:_MOST]))
        yield from [f"  and {len(found) - _MOST:,} more, which --json lists"] * (len(found) > _MOST)


def _labels(heading: str, items: Iterable[Item]) -> list[str]:
    return (
        [f"{heading}: {found}."]
        if (found := listed((one_line(item.label, 20) for item in items), 30))
        else []
    )


def resemblance(item: Item, earlier: Earlier) -> str:
    title, was = _titled(item.label, item.title), f"“{one_line(earlier.entry.title, 70)}”"
    if item.title == earlier.entry.title:
        return (
            f"{title} has an earlier task's title ({earlier.stage}), with other details or in another place."
        )
    return f"{title} resembles {was} ({earlier.stage})."


def _of_the_file(draft: Draft) -> Iterator[str]:
    plan = draft.plan
    for label, parts in plan.joined.items():
        yield f"{listed(parts, 12)} are one task, {label}, since the tests fail until the rest is done."
    yield from _labels(
        "Ticked, so done",
        (one for one in plan.ticked if one not in draft.known or not draft.known[one].is_queued),
    )
    yield from _rows(
        "Ticked, so they leave the queue", (_titled(one.label, one.title) for one in draft.ticked_off)
    )
    yield from _labels("Optional or cancelled, so skipped", plan.optional)
    yield from _rows("Not taken as tasks", (f"line {each.line}: {each.text}" for each in plan.left_out))
    yield from _rows(
        "Not taken as an order, since no item has that label",
        (f"line {n}: {text}" for n, text in plan.unread),
    )
    if any(item.follows for item in draft.new):
        yield "The order is the file's own. --any-order leaves only what each item names."
    elif any(item.is_side_by_side for item in draft.new) and draft.keeps_follows:
        yield "Its [P] marks count only with --in-order. Without it, items wait only for what they name."


def of_earlier_tasks(draft: Draft) -> Iterator[str]:
    def with_stages(items: Iterable[Item]) -> Iterator[str]:
        return (f"{_titled(item.label, item.title)} ({draft.known[item].stage})" for item in items)

    same = draft.those(Fate.SAME)
    changed = (item for item in draft.those(Fate.REWORDED, Fate.RETRIED) if not draft.known[item].was_ticked)
    yield from _rows("Reworded, so their tasks take the new words", with_stages(changed))
    yield from _labels("Back in the queue", draft.those(Fate.RETRIED))
    yield from _rows("Reworded, and their tasks keep the old words", with_stages(draft.those(Fate.TOO_LATE)))
    yield from _labels("With a new order or owner", draft.rearranged())
    yield from _labels("Already landed or done", (item for item in same if draft.known[item].is_over))
    yield from _labels("Loaded before", (item for item in same if draft.known[item].is_live))
    lost = (item for item in same if draft.known[item].is_lost)
    yield from _rows(
        "Loaded before, and not done again until `famtui task retry ID`",
        (f"{short(draft.known[item].entry.id)} {next(with_stages([item]))}" for item in lost),
    )


def _of_what_has_gone(draft: Draft) -> Iterator[str]:
    yield from _rows(
        "Gone from the file, and still to be done unless you `famtui dismiss ID`",
        (
            f"{short(each.entry.id)} {_titled(each.entry.label, each.entry.title)} ({each.stage})"
            for each in draft.gone
            if each.is_live and each.stage not in FINISHED
        ),
    )
    if over := sum(not each.is_live or each.stage in FINISHED for each in draft.gone):
        yield f"Gone from the file: {count(over, 'task')} that had ended."
    yield from _rows("Taken as new work", (resemblance(*each) for each in draft.unsure.items()))


def remarks(draft: Draft) -> list[str]:
    return [*_of_the_file(draft), *of_earlier_tasks(draft), *_of_what_has_gone(draft)]


def changes(draft: Draft) -> tuple[int, int]:
    """How many tasks it would post, and how many it would change."""
    return len(draft.new), len(
        {*draft.those(Fate.REWORDED, Fate.RETRIED), *draft.rearranged(), *draft.ticked_off}
    )


def in_words(draft: Draft, post: str, change: str) -> str:
    """Empty if it would do neither."""
    return " and ".join(
        f"{verb} {count(n, 'task')}" for verb, n in zip((post, change), changes(draft), strict=True) if n
    )


def check_has_work(draft: Draft, file: object) -> None:
    if not (draft.plan.tasks or draft.known):
        left = "\n".join(
            _rows("Not taken as tasks", (f"line {each.line}: {each.text}" for each in draft.plan.left_out))
        )
        raise Refused(f"{file}: every item is ticked or optional, so there is nothing to post.", remedy=left)
