"""The marks in an item's first words: its checkbox, label, `[P]`, order and owner."""

import re
from collections.abc import Iterator, Sequence

from famstore.fam.names import nearest
from famstore.plans.plan import Item, State, refusal
from famstore.text import listed, one_line

LABEL = r"[Tt]-?\d{1,6}(?:\.\d{1,6})*[a-z]?|\d{1,6}(?:\.\d{1,6})*[a-z]?"
BOX = re.compile(r"\[([ xX✓✔✅~/>!?-]?)\](\\?\*(?=\s))?(?:\s+|$|(?=[\w*]))")
LEADING = re.compile(
    r"[*_\[]*([Tt]-?\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+[a-z]?|\d+(?=[.):]))[.):]?[*_\]]*[.:]?(?:\s+[-–—]\s+|\s+|$)"
)
DONE = re.compile(
    r"^[*_\s]*(✅|✔|✓|~~.*~~\s*$)|(✅|✔|✓|[(\[]((?i:done|completed?))[)\]]|[-–—] (DONE|COMPLETED?))[*_\s]*$"
)
STATUS_DONE = re.compile(r"(?im)^[-* \t]*(@status|status[*_]*:)[^\w\n]*(done|completed?)\b")
_SIDE_BY_SIDE = re.compile(r"\[[Pp]\](?!\():?\s*")
_WORD = r"(?:tasks?|steps?|items?|phases?)"
_REFERENCE = rf"(?:{_WORD}\s+)?#?(?:{LABEL})\b\.?"
REFERENCES = rf"{_REFERENCE}(?:(?:[\s,;&+/–-]|(?:and|through|to)\b)++{_REFERENCE})*+"
_WAITS = r"(?:after|depends(?:\s+on)?|blocked\s+by)"
_ORDER = re.compile(rf"[*_]{{0,3}}[(\[]\s*{_WAITS}\s*:?\s*({REFERENCES})([^()\[\]]{{0,200}})[)\]][*_]*", re.I)
_A_REMARK = (
    r"(?i)\s*([—–;:]|- |(is|are|being|has|have) |(complet|finish|land|pass|exist)\w*|done\b).*|,\s*\D*"
)
_OWNER = re.compile(r"(?<![\w@./-])@([A-Za-z0-9][\w-]*+)(?![/(]|\.\w)")
_CODE = re.compile(r"(?<!`)(`++).+?\1", re.S)


def outside_code(text: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return list(pattern.finditer(_CODE.sub(lambda match: "\0" * len(match[0]), text)))


def references(text: str) -> Iterator[tuple[str, str]]:
    for first, last in re.findall(
        rf"\b({LABEL})\b(?:\s*(?:[–-]|through|to)\s*(?:{_WORD}\s+)?({LABEL})\b)?", text
    ):
        yield first, last or first


def take_box(item: Item, words: str) -> str:
    if box := BOX.match(words):
        item.state = State.DONE if box[1] in tuple("xX✓✔✅") else State.OPTIONAL if box[2] else State.OPEN
    return words[box.end() :] if box else words


def take_parallel(item: Item, words: str) -> str:
    for mark in outside_code(words, _SIDE_BY_SIDE)[:1]:
        words, item.is_side_by_side = words[: mark.start()] + words[mark.end() :], True
    return words


def take_order(item: Item, words: str, *, is_strict: bool) -> str:
    """A remark after the labels stays in the words. A bare number before other words may not be a label at all."""
    for order in reversed(outside_code(words, _ORDER)):
        rest = order[2].strip()
        if not rest or re.fullmatch(_A_REMARK, order[2]) or re.match(rf"(?i)t-?\d|{_WORD}", order[1]):
            item.named[:0] = references(order[1])
            words = words if rest else words[: order.start()].rstrip() + words[order.end() :]
        elif is_strict and item.state is State.OPEN and not re.fullmatch(r"%|\w*s\b.*|\w+|%.*", rest):
            remedy = "Give only labels there, as in (after 1, 2), or put it in backticks."
            raise refusal(item.line, f"{one_line(order[0], 80)} can't be read as an order.", remedy)
    return words


def take_owner(item: Item, words: str, agents: Sequence[str], *, is_strict: bool) -> str:
    """A name at either end is only the owner's. Inside the sentence it stays, as does any other @word."""
    known = {name.lower(): name for name in agents}
    for found in outside_code(words, _OWNER):
        before, after = words[: found.start()], words[found.end() :]
        is_last = not after.strip(") ")
        if name := known.get(found[1].lower()):
            item.owner = name
            return after.lstrip(":, ") if not before else before.rstrip(" (-–—") if is_last else words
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
