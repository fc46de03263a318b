"""Settling a conflict in a changelog, where every change writes at the same place.

Only the change's own lines are applied. Git's union merge would keep the lines beside them too, and so bring back
the entry of a change that was left out.
"""

import re
from difflib import SequenceMatcher
from itertools import takewhile

MARKER_SIZE = 41
_NAMES = "change_?-?log|changes|history|news|release[-_]?notes|whats[-_]?new"
# With no extension and no capital, it is as likely to be a program.
_NAME = re.compile(
    rf"(^|/)((?i:({_NAMES})\.(md|markdown|rst|txt|adoc|org))|(?=[A-Z])(?i:{_NAMES})|debian/changelog)$"
)
_HEADING = re.compile(r"^(#+ .*|=+ .*|.+\n([-=~^])\2{2,})\r?\n", re.M)
_MARKERS = (rf"^{re.escape(sign)}{{{MARKER_SIZE}}}[^\n]*\n" for sign in "<|=>")
_CONFLICT = re.compile("(.*?)".join(_MARKERS), re.M | re.S)


def is_one(path: str) -> bool:
    return bool(_NAME.search(path))


def _shared(first: list[str], second: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))


def _lost_headings(ours: list[str], base: list[str]) -> set[str]:
    """The lines of any section that the change wrote in, and that came with one that is left out."""
    lines = {line for found in _HEADING.finditer("".join(base)) for line in found[0].splitlines(True)} - {
        *ours
    }
    return lines | {line for line in base if lines and not line.strip()}


def _own_lines(ours: list[str], base: list[str], theirs: list[str]) -> list[str] | None:
    added, kept, lost = list[str](), list(ours), _lost_headings(ours, base)
    for how, start, end, first, last in SequenceMatcher(None, base, theirs, autojunk=False).get_opcodes():
        if how == "equal":
            added += (line for line in theirs[first:last] if line in lost)
        else:
            added += theirs[first:last]
            for line in base[start:end]:
                if line not in kept:  # it edits an entry that is not there
                    return None
                kept.remove(line)
    # Both may have opened the same section.
    heading = _shared(kept, added)
    ending = _shared(kept[heading:][::-1], added[heading:][::-1]) if heading else 0
    return kept[: len(kept) - ending] + added[heading:]


def settled(merged: str) -> str | None:
    """`merged` has the markers of `git merge-file --diff3`. None if its author must see to it."""
    parts = _CONFLICT.split(merged)
    text = parts[0]
    for index in range(1, len(parts), 4):
        *sides, rest = parts[index : index + 4]
        if (lines := _own_lines(*(re.findall(r".*\n", side) for side in sides))) is None:
            return None
        text += "".join(lines) + rest
    return text
