"""A task that only writes failing tests could never board. So it is joined to the tasks that make them pass."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, pairwise, takewhile

from famstore.plans.outline import Outline, Section, span
from famstore.plans.plan import Item, digest
from famstore.plans.record import Part

Begun = Mapping[tuple[str, str], str]
"""By an item's heading and title, the id of the joined task that it is in, if that has been started."""
_MOST_JOINED = 8
_IS_RED = re.compile(r"\[RED\]|[(（](RED|Red)[)）]$")
_SAYS_SO = re.compile(
    r"\bRED:|\(RED\b|(?i:\b(write|add|create)\b.{0,40}\bfailing\b.{0,30}\b(test|spec)|"
    r"\btests? (that )?(must|should|will) fail\b(?! (with|when|if|on|for))|\(must fail|"
    r"\bwrite\b.{0,40}\btests? first)"
)
_ALSO_MENDS = re.compile(r"(?i)\b(then|and) (implement|fix|make (it|them|the tests?) pass)|\bGREEN\b")
_A_TEST = re.compile(r"(?i:(?<![a-z])(test|spec)s?(?![a-z]))|[a-z]Tests?\b|\bTest[A-Z]")
_OF_ITS_SECTION = re.compile(
    r"\bFAIL\b|\bRED\b|(?i:\btests? first\b|must fail|they fail|^\W*tests for (user story|us\d))"
)
_PROVES = re.compile(r"(?i)\b(run (the |all )?tests|tests? (now )?pass(es)?)\b")
_ENDS_THE_WORK = re.compile(r"(?i)\bpolish")


def must_fail(item: Item, outline: Outline, section: Section) -> bool:
    if _ALSO_MENDS.search(title := item.title[:400]) or not _A_TEST.search(title):
        return bool(_IS_RED.search(title)) and not _ALSO_MENDS.search(title)
    if _IS_RED.search(title) or _SAYS_SO.search(title) or re.search(r"\bMUST FAIL on\b", item.description):
        return True
    return _is_of_failing_tests(section, outline)


@lru_cache(maxsize=1)
def _is_of_failing_tests(section: Section, outline: Outline) -> bool:
    around = [each for each in section.lineage() if each is not outline.top][:2]
    opening = takewhile(
        lambda block: block.type in ("paragraph", "blockquote"), section.blocks[:3] if around else ()
    )
    said = [*(each.title for each in around), *(outline.text(span(block)) for block in opening)]
    is_later = around and re.search(
        r"(?i)\b(after|once|when)\b|\bimplementation for\b|\bGREEN\b", around[0].title
    )
    return not is_later and any(_OF_ITS_SECTION.search(each) for each in said)


def _making_them_pass(tests: Sequence[Item], later: Sequence[Item]) -> list[Item]:
    """Those that name them; or the rest of their parent, their phase or the next section.

    Or else all up to one that runs the tests, or only the next.
    """
    last, labels = tests[-1], {each.label for each in tests}
    work = list(takewhile(lambda each: not _ENDS_THE_WORK.search(each.heading), later))
    proofs = (n for n, each in enumerate(later[:_MOST_JOINED], 1) if _PROVES.search(each.title[:400]))
    return (
        [each for each in later if not (last.phase or labels.isdisjoint(each.after))]
        or [each for each in later if each.parent and each.parent is last.parent]
        or [each for each in later if each.phase and each.phase == last.phase]
        or (
            work
            if last.phase
            else [each for each in work if last.heading != each.heading == later[0].heading]
        )
        or list(later[: next(proofs, 1)])
    )


def groups(tasks: Sequence[Item], begun: Begun) -> Iterator[list[Item]]:
    """Each run of such tests, with the last few of the tasks that make them pass.

    Those before them land first, so all the code that the tests need is there. A group that has been started stays
    as it was, whatever has been ticked or added.
    """
    started = defaultdict[str, list[Item]](list)
    for item in tasks:
        item.was = begun.get((item.heading, item.title), "")
        started[item.was].append(item)
    runs = [(fails, list(run)) for fails, run in groupby(started.pop("", []), lambda item: item.must_fail)]
    yield from started.values()
    for (fails, tests), (_, later) in pairwise(runs):
        if fails:
            yield [*tests, *_making_them_pass(tests, later)[-_MOST_JOINED:]]


def join(group: Sequence[Item]) -> Item:
    """They all become the first that is not a test, which is given back."""
    lead = next((each for each in group if not each.must_fail), group[0])
    lead.parts = tuple(Part(each.heading, each.title, digest(each.text)) for each in group)
    parts = (
        "\n".join(
            [
                f"{each.label}. {each.title}",
                *(f"   {line}".rstrip() for line in each.description.splitlines()),
            ]
        )
        for each in group
    )
    opening = "These items are one task, since the tests need the code. Propose them together."
    lead.description, lead.owner = (
        "\n\n".join([opening, *parts]),
        next(filter(None, (each.owner for each in group)), ""),
    )
    return lead
