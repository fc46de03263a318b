"""Which items of a plan were loaded before. It goes by their words, since numbers shift."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from functools import cache
from hashlib import sha256

from famstore.plans.plan import Item, digest, gist
from famstore.plans.record import Entry

_ALIKE = 0.75
_COMMON = 50  # a word in more titles than this says nothing of which is meant


def exactly(text: str) -> str:
    """A digest that is the same however the text is wrapped or indented."""
    return sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:20]


def same(items: Sequence[Item], entries: Sequence[Entry], *, by_title: bool = True) -> dict[Item, Entry]:
    """Those with the same words, and then those with the same title. Of several, the one in the same place."""
    words, plain = {item: digest(item.text) for item in items}, cache(gist)
    keys: list[tuple[Callable[[Item], Hashable], Callable[[Entry], Hashable]]] = [
        (lambda item: item.was, lambda entry: entry.id),
        (
            lambda item: (words[item], item.heading, item.label),
            lambda entry: (entry.gist, entry.heading, entry.label),
        ),
        (lambda item: (words[item], item.heading), lambda entry: (entry.gist, entry.heading)),
        (lambda item: words[item], lambda entry: entry.gist or digest(entry.title)),
    ]
    if by_title:
        keys += [
            (
                lambda item: (plain(item.title), item.heading),
                lambda entry: (plain(entry.title), entry.heading),
            ),
            (lambda item: (plain(item.title), item.label), lambda entry: (plain(entry.title), entry.label)),
            (lambda item: plain(item.title), lambda entry: plain(entry.title)),
            (lambda item: plain(item.opening) or None, lambda entry: plain(entry.title)),  # it gained a line
        ]
    found, taken = dict[Item, Entry](), set[str]()
    for of_item, of_entry in keys:
        free = defaultdict[Hashable, list[Entry]](list)
        for entry in (entry for entry in reversed(entries) if entry.id not in taken):
            free[of_entry(entry)].append(entry)
        for item in items:
            if item not in found and (alike := free.get(of_item(item))):
                found[item] = alike.pop()
                taken.add(found[item].id)
    return found


def _words(title: str) -> set[str]:
    return set(re.findall(r"\w+", title[:300].lower()))


def _likeness(one: str, other: str) -> float:
    short, long = sorted((one[:300].lower(), other[:300].lower()), key=len)
    if len(words := _words(short)) > 1 and words <= _words(long):
        return max(_ALIKE, len(short) / len(long))
    matcher = SequenceMatcher(None, short, long, autojunk=False)
    return matcher.ratio() if matcher.quick_ratio() >= _ALIKE else 0


def alike(items: Sequence[Item], entries: Sequence[Entry]) -> dict[Item, Entry]:
    """Each may be a rewording of that entry, or may be new work. Only its author can tell."""
    by_word, by_label = (
        defaultdict[str, list[Entry]](list),
        {entry.label: entry for entry in reversed(entries)},
    )
    for entry in entries:
        for word in _words(entry.title):
            by_word[word].append(entry)
    scored = []
    for item in items:
        shared = Counter(
            each for word in _words(item.title) if len(by_word[word]) <= _COMMON for each in by_word[word]
        )
        near = {*(each for each, _ in shared.most_common(2)), *filter(None, [by_label.get(item.label)])}
        scored += [(_likeness(item.title, each.title), item, each) for each in near]
    found, taken = dict[Item, Entry](), set[str]()
    for score, item, entry in sorted(scored, key=lambda each: (-each[0], each[1].line, each[2].id)):
        if score >= _ALIKE and item not in found and entry.id not in taken:
            found[item] = entry
            taken.add(entry.id)
    return {item: found[item] for item in items if item in found}
