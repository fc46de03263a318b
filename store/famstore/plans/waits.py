"""The ways in which a plan says that one item waits for another."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from famstore.plans.marks import LABEL, outside_code
from famstore.plans.plan import FIRST, PREVIOUS, Item, State, refusal
from famstore.text import one_line

_WORD = r"(?:tasks?|steps?|items?|phases?)"
_ONE = rf"(?:{_WORD}\s+)?#?(?:{LABEL})\b\.?"
_MANY = rf"{_ONE}(?:(?:[\s,，、;&+/–-]|(?:and|through|to)\b)++{_ONE})*+"
_PLAINLY = r"after|depends(?:\s+on)?|blocked\s+by"
_WAITS = rf"(?:{_PLAINLY}|needs|requires|once|deps?|dependenc(?:y|ies)|prerequisites?"
_WAITS += "|nach|hängt ab von|après|después de|依赖|依存)"
_IN_BRACKETS = re.compile(
    rf"[*_]{{0,3}}[(\[（]\s*(?:({_WAITS})|before|blocks)\s*[:：]?\s*({_MANY})([^()\[\]）]{{0,200}})[)\]）][*_]{{0,3}}",
    re.I,
)
_AT_THE_END = re.compile(rf"(?i)(?:[.;] | [-–—] )(?:{_PLAINLY}|needs|requires):? ({_MANY})$")
_ABOVE = re.compile(
    r"(?i) ?\((?:after|depends on) (?:(?:the )?(?:previous|above|last)(?: (?:one|task|step|item))?"
    r"|(all(?: of)?(?: the)?(?: above| others| previous)?|everything(?: else| above)?))\)"
)
_LOOKS_LIKE_ONE = re.compile(rf"(?i)[(\[](?:{_PLAINLY})\b[^()\[\]]{{0,80}}[)\]]")
_A_REMARK = (
    r"(?i)\s*([—–;:]|- |(is|are|being|has|have) |(complet|finish|land|pass|exist)\w*|done\b).*|,\s*\D*"
)
_A_QUANTITY = r"%.*|\w+|(\w+ed )?\w*s\b.*"  # as in "after 3 failed attempts"
_ON_A_LINE = re.compile(
    rf"(?im)^[-* \t]*{_WAITS}[*_]*(?::[*_]*| (?=\d|{_WORD}))[ \t]*(?:\n[ \t]*[-*] )?({_MANY})(?= *($|[(—–;,.]|- ))"
)
_A_STATEMENT = re.compile(rf"(?i)[-* \t]*({_MANY}):? {_WAITS}:? ({_MANY})\W*")
_ARROW = r" *(?:→|-+>|=>) *"
_A_CHAIN = re.compile(rf"(?i)[-* \t]*(?:[a-z ]{{,24}}[*_]*:[*_]* *)?({_MANY}(?:{_ARROW}{_MANY})+)\W*")


def references(text: str) -> Iterator[tuple[str, str]]:
    for first, last in re.findall(
        rf"\b({LABEL})\b(?: *(?:[–-]|through|to) *(?:{_WORD} +)?({LABEL})\b)?", text
    ):
        yield first, last or first


def take(item: Item, words: str, *, is_strict: bool) -> str:
    """A remark after the labels stays in the words. A bare number before other words may not be a label at all."""
    for order in reversed(outside_code(words, _IN_BRACKETS)[:50]):
        verb, labels, rest = order[1], order[2], order[3].strip()
        is_plain = re.fullmatch(_PLAINLY, verb or "", re.I)
        if not rest or re.fullmatch(_A_REMARK, order[3]) or re.match(rf"(?i)t-?\d|{_WORD}", labels):
            (item.named if is_plain else item.mentioned if verb else item.blocks)[:0] = references(labels)
            words = words if rest or not is_plain else words[: order.start()].rstrip() + words[order.end() :]
        elif is_strict and is_plain and item.state is State.OPEN and not re.fullmatch(_A_QUANTITY, rest):
            remedy = "Give only labels there, as in (after 1, 2), or put it in backticks."
            raise refusal(item.line, f"{one_line(order[0], 80)} can't be read as an order.", remedy)
    for order in outside_code(words, _ABOVE)[:1]:
        item.named.append((FIRST if order[1] else PREVIOUS, PREVIOUS))
        words = words[: order.start()] + words[order.end() :]
    for order in outside_code(words[-200:], _AT_THE_END):
        item.mentioned += references(order[1])
    if not (item.named or item.mentioned):
        item.unread += (each[0] for each in outside_code(words, _LOOKS_LIKE_ONE)[:1])
    return words


def note_lines(item: Item, text: str) -> None:
    """Such as `Depends on: 1`, in its description."""
    for line in (each for each in _ON_A_LINE.finditer(text) if "phase" not in each[1].lower()):
        item.mentioned += references(line[1])


def note_apart(items: Sequence[Item], lines: Sequence[str]) -> None:
    """Such as `2 depends on 1` or `T1 → T2`, outside the items."""
    by_label = {item.label.lower(): item for item in items if item.label}
    for line in (each for each in lines if len(each) < 500 and "phase" not in each.lower()):
        said, chain = _A_STATEMENT.fullmatch(line), _A_CHAIN.fullmatch(line)
        links = [(said[2], said[1])] if said else pairwise(re.split(_ARROW, chain[1])) if chain else ()
        for earlier, later in links:
            for label in (first.lower() for first, _ in references(later) if first.lower() in by_label):
                by_label[label].mentioned += references(earlier)
