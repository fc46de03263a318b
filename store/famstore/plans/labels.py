"""Gives each item a label of its own, and finds the items that a label means."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from famstore.errors import Refused
from famstore.fam.names import suggestion
from famstore.plans.plan import FIRST, PREVIOUS, Item, LeftOut, Reading, State, refusal
from famstore.text import one_line

Ranges = list[tuple[Item, Item]]


def _key(label: str) -> str:
    """`T012` and `t12` are one label."""
    return re.sub(r"(?<!\d)0+(?=\d)|(?<=^t)-", "", label.lower())


class Names:
    """Where numbering starts again, a label gains its section's number, and a reference looks in its own first."""

    def __init__(self, items: Sequence[Item], *, nest: bool) -> None:
        self._items, self._places = items, {item: number for number, item in enumerate(items)}
        self._written = defaultdict[str, dict[int, Item]](dict)
        self._repeats, self._titled = Counter[str](), {item.title.lower(): item for item in reversed(items)}
        counts, unnamed = Counter[Item | None](), []
        for item in items:
            counts[item.parent] += 1
            if not item.label:
                unnamed.append((item, counts[item.parent]))
            elif (other := self._written[_key(item.label)].setdefault(item.scope, item)) is not item:
                if item.state is State.DONE:  # nothing need tell it from the other
                    continue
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
        spare = 0
        for item in [item for item in items if item.label]:
            if restarts and item.label.isdigit():
                self._rename(item, f"{scopes[item.scope]}.{item.label}")
            elif next(iter(self._written[_key(item.label)].values())) is not item:
                self._rename(item, item.label)
        for item, number in unnamed:
            while not item.parent and str(number) in self._taken:
                number = spare = max(number, spare) + 1
            self._rename(item, f"{item.parent.label}.{number}" if item.parent else str(number))
        self._given = {_key(item.label): item for item in items}

    def _rename(self, item: Item, wanted: str) -> None:
        label = wanted
        while _key(label) in self._taken:
            self._repeats[wanted] += 1
            label = f"{wanted}~{self._repeats[wanted] + 1}"
        self._taken.add(_key(label))
        item.label = label

    def find(self, label: str, asker: Item) -> Item | None:
        if label in (FIRST, PREVIOUS):
            return self._above(asker, is_nearest=label == PREVIOUS)
        same = self._written.get(_key(label), {})
        if len(same) > 1 and asker.scope not in same:
            cause = f"it waits for {one_line(label)}, and several items have that label."
            raise refusal(
                asker.line, cause, f"Name one as famtui does, such as {next(iter(same.values())).label}."
            )
        return (
            same.get(asker.scope)
            or next(iter(same.values()), None)
            or self._given.get(_key(label))
            or self._titled.get(label.lower())
        )

    def _above(self, item: Item, *, is_nearest: bool) -> Item | None:
        place, own = self._places[item], set(item.lineage())
        order = range(place - 1, -1, -1) if is_nearest else range(place)
        return next((self._items[n] for n in order if self._items[n] not in own), None)

    def between(self, first: Item, last: Item) -> Sequence[Item]:
        low, high = sorted((self._places[first], self._places[last]))
        return self._items[low : high + 1]


def ranges(reading: Reading, names: Names) -> dict[Item, Ranges]:
    """What each item waits for, each from its first item to its last."""
    found: dict[Item, Ranges] = {item: [] for item in reading.items}

    def known(item: Item, pairs: Sequence[tuple[str, str]]) -> Ranges:
        """Words that may mean something else count only if they plainly mean other items."""
        try:
            named = [(names.find(first, item), names.find(last, item)) for first, last in pairs]
        except Refused:
            named = [(None, None)] * len(pairs)
        item.unread += (
            f"that it waits for {pair[0]}" for pair, ends in zip(pairs, named, strict=True) if not all(ends)
        )
        return [(first, last) for first, last in named if first and last and item not in (first, last)]

    for item in (item for item in reading.items if item.state is not State.DONE):
        for pair in item.named:
            first, last = (names.find(label, item) for label in pair)
            missing = one_line(pair[bool(first)], 80) if pair[1] != PREVIOUS else "the item above"
            if first and last:
                found[item].append((first, last))
            elif reading.is_a_tracker:
                reading.left_out.append(
                    LeftOut(item.line, f"That {one_line(item.label)} waits for {missing}, which is not here")
                )
            else:
                hint = suggestion(
                    missing, [each.label for each in reading.items], "Name an item by its number or label."
                )
                raise refusal(item.line, f"it waits for {missing}, and no item has that label.", hint)
        found[item] += known(item, item.mentioned)
        for later in (each for pair in known(item, item.blocks) for each in names.between(*pair)):
            found[later].append((item, item))
    return found
