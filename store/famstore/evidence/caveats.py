"""What an author has said of its own change that the operator would want to hear."""

import re
from functools import lru_cache

from famstore.drift import dangers
from famstore.evidence.observation import Observation
from famstore.text import one_line

_CAVEAT = (
    r"(?i)\b(still (fail|broken|red|crash|need|miss|ha[sv]|do)\w*"
    r"|(tests?|checks?|build) (\w+ )?(fail(s|ing)?|red|broken)(?! (without|before|on the base))"
    r"|not (yet|implemented|tested|sure|finished|working|complete|done|run)"
    r"|(could|ca|can|did|do|does|was|were)(n['’]t| ?not) (able|get|run|test|fix|reproduce|work|finish|pass)"
    r"|unable to|please (look|check|double)|untested|unfinished|unsure|workaround|caveat|wip|for now|had to"
    r"|known (issue|bug|problem|limit)\w*|I (skipped|disabled|removed|guessed|assumed|hard-?coded))\b"
)


def _quoted(text: str) -> str:
    return f"“{one_line(dangers.masked(text), 300)}”"


@lru_cache(maxsize=1024)
def found_in(text: str) -> tuple[Observation, ...]:
    """The first sentences of a title or a commit's message that sound like one."""
    sentences = (each.strip() for each in re.split(r"(?<=[.!?])\s+|\n\s*\n|\n(?=[-*] )", text[:20_000]))
    said = [each for each in dict.fromkeys(sentences) if re.search(_CAVEAT, each)][:3]
    return tuple(Observation("caveat", f"Its author says: {_quoted(each)}") for each in said)


@lru_cache(maxsize=1024)
def of_note(text: str) -> tuple[Observation, ...]:
    """Words that were meant for the reviewer or the operator are passed on, whatever they sound like."""
    found = found_in(text)
    if found and len(text) > 300:
        return found
    return (Observation("caveat" if found else "note", f"Its author says: {_quoted(text[:20_000])}"),)


def of_reason(text: str) -> Observation:
    return Observation("reason", f"Its author's reason: {_quoted(text[:20_000])}")
