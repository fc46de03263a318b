"""The marks in an item's first words: its checkbox, label, `[P]` and owner."""

import re
from collections.abc import Sequence

from famstore.fam.names import nearest
from famstore.plans.plan import Item, State, refusal
from famstore.text import listed, one_line

LABEL = r"[Tt]-?\d{1,6}(?:\.\d{1,6})*[a-z]?|\d{1,6}(?:\.\d{1,6})*[a-z]?"
BOX = re.compile(r"\[([ xX✓✔✅~/>!?-]?)\](\\?\*(?=\s))?(?:\s+|$|(?=[\w*]))")
LEADING = re.compile(
    r"[*_\[]*([Tt]-?\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+[a-z]?|\d+(?=[.):]))[.):]?[*_\]]*[.:]?(?:\s+[-–—]\s+|\s+|$)"
)
DONE = re.compile(
    r"^[*_\s]*(✅|✔|✓|DONE\b|~~.*~~\s*$)"
    r"|(✅|✔|✓|[(\[]((?i:done|completed?))[)\]]|[-–—] (DONE|COMPLETED?))(\s*\[P\])?[*_\s]*$"
)
STATUS_DONE = re.compile(
    r"(?im)^[-* \t]*(@status|status[*_]*:)[^\w\n]*(done|completed?)[^\w\n]*(\(.*|[-–—] .*|on .*)?$"
)
_SIDE_BY_SIDE = re.compile(r"\[[Pp]\](?!\():?\s*")
_OWNER = re.compile(r"(?<![\w@./-])@([A-Za-z0-9][\w-]*+)(?![/(]|\.\w)")
_OWNED_BY = re.compile(r"(?im)(?:^[-* \t]*|\()(?:owner|assignee)[*_]*:[*_ ]*@?([\w-]+)[*_]*(?:\)|$)")
_CODE = re.compile(r"(?<!`)(`++).+?\1", re.S)


def outside_code(text: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return list(pattern.finditer(_CODE.sub(lambda match: "\0" * len(match[0]), text)))


def take_box(item: Item, words: str) -> str:
    if box := BOX.match(words):
        item.state = State.DONE if box[1] in tuple("xX✓✔✅") else State.OPTIONAL if box[2] else State.OPEN
    return words[box.end() :] if box else words


def take_parallel(item: Item, words: str) -> str:
    for mark in outside_code(words, _SIDE_BY_SIDE)[:1]:
        words, item.is_side_by_side = words[: mark.start()] + words[mark.end() :], True
    return words


def _closed(words: str) -> str:
    return words + ")" * (words.rfind("(") > words.rfind(")"))


def take_owner(item: Item, words: str, agents: Sequence[str], *, is_strict: bool) -> str:
    """A name at either end is only the owner's. Inside the sentence it stays, as does any other @word."""
    known = {name.lower(): name for name in agents}
    for found in (each for each in outside_code(words, _OWNED_BY) if each[1].lower() in known):
        item.owner = known[found[1].lower()]
        return words
    mentions = outside_code(words, _OWNER)
    ends = [
        each
        for each in (*mentions[:1], *mentions[-1:])
        if not (each.start() and words[each.end() :].strip(") "))
    ]
    for found in (*ends, *mentions[:20]):
        before, after = words[: found.start()], words[found.end() :]
        is_last = not after.strip(") ")
        if name := known.get(found[1].lower()):
            item.owner = name
            return (
                after.lstrip(":, ") if not before else _closed(before.rstrip(" ,(-–—")) if is_last else words
            )
        is_placed = (is_last or not before) and not re.search(
            r"\b(use|with|add|the|an?|to|of) $", before, re.I
        )
        near = (
            nearest(found[1], agents)
            if is_placed and len(found[1]) <= 2 + max(map(len, agents), default=0)
            else None
        )
        if is_strict and item.state is State.OPEN and (near or (is_placed and found[1].islower())):
            others = f"The fam has {listed(agents, 12)}. Put any other @word in backticks."
            cause = f"@{one_line(found[1], 64)} is not one of the fam's agents."
            raise refusal(item.line, cause, f"Did you mean {near}?" if near else others)
    return words
