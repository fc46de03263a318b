"""A task that only writes failing tests could never board. So it is joined to the tasks that make them pass."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile

from famstore.plans.outline import Outline, Section, span
from famstore.plans.plan import Item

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
_ENDS_THE_WORK = re.compile(r"(?i)\bpolish")


def must_fail(item: Item, outline: Outline, section: Section) -> bool:
    if _ALSO_MENDS.search(title := item.title[:400]) or not _A_TEST.search(title):
        return bool(_IS_RED.search(title)) and not _ALSO_MENDS.search(title)
    if _IS_RED.search(title) or _SAYS_SO.search(title) or re.search(r"\bMUST FAIL on\b", item.description):
        return True
    around = [each for each in section.lineage() if each is not outline.top][:2]
    opening = takewhile(
        lambda block: block.type in ("paragraph", "blockquote"), section.blocks[:3] if around else ()
    )
    said = [*(each.title for each in around), *(outline.text(span(block)) for block in opening)]
    is_later = around and re.search(
        r"(?i)\b(after|once|when)\b|\bimplementation for\b|\bGREEN\b", around[0].title
    )
    return not is_later and any(_OF_ITS_SECTION.search(each) for each in said)


def groups(tasks: Sequence[Item]) -> Iterator[list[Item]]:
    """Each run of such tests, with the last few tasks that follow it: in its phase, or else in the next ones.

    Those before them land first, so all the code that the tests need is there.
    """
    runs = [(fails, list(run)) for fails, run in groupby(tasks, lambda item: item.must_fail)]
    for (fails, tests), (_, later) in pairwise(runs):
        if not fails:
            continue
        labels = {each.label for each in tests}
        own = [each for each in later if not labels.isdisjoint(each.after)] if not tests[-1].phase else []
        own = own or [each for each in later if each.parent and each.parent is tests[-1].parent]
        own = own or [each for each in later if each.phase == tests[-1].phase]
        own = own or list(takewhile(lambda each: not _ENDS_THE_WORK.search(each.heading), later)) or later
        yield [*tests, *own[-_MOST_JOINED:]]


def join(group: Sequence[Item]) -> Item:
    """They all become the first that is not a test, which is given back."""
    lead = next(each for each in group if not each.must_fail)
    parts = (
        "\n".join(
            [
                f"{each.label}. {each.title}",
                *(f"   {line}".rstrip() for line in each.description.splitlines()),
            ]
        )
        for each in group
    )
    opening = "These items are one task, since its tests fail until the rest is done. Propose them together."
    lead.description, lead.owner = (
        "\n\n".join([opening, *parts]),
        next(filter(None, (each.owner for each in group)), ""),
    )
    return lead
