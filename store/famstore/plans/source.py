"""Mends what people type, and CommonMark would read as something else. Every line keeps its number."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from famstore.plans.plan import refusal

FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?=\s*\w[\w-]*:)(.*?)\n---[ \t]*$", re.S | re.M)
_FENCE = re.compile(r"([ \t>]*(?:[-*+] +|\d+[.)] +)?)(`{3,}(?!.*`)|~{3,})[ \t]*(.*)")
_LOOSE_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪‣–—][ \t]*|[-*+](?=\[[ xX]?\])|(?=\[[ xX]\] )|(?=[☐☑☒]))")
_LOOSE_NUMBER = re.compile(r"^([ \t]*\d{1,3}[.)])(?=\[[ xX]?\]|[A-Z][a-z])")
_OTHER_STOP = re.compile(r"^([ \t]*\d{1,3})(?:[、．] ?|\\\. )")
_SUMMARY = re.compile(r"^(?:<details[^>]*>)? *<summary>(.*)</summary> *$")
_IN_BOLD = re.compile(r"(?i)\*\*\W{0,3}(?:task |step |phase |(?=\d+[.)] ))\d[^*]*\*\*:? *")
LEAD_IN = "lead-in"
"""The words of a heading that stands for a line that introduces a list."""
_LEAD_IN = re.compile(r"[*_]*[^\W\d].{0,60}:[*_]* *|\*\*[^*]+\*\* *")
_ALL_FENCED = re.compile(r"\A(\s*)(`{3,})(?:markdown|md)? *\n(.*\n)\2\s*\Z", re.S)
_NUMBER = re.compile(r"^([ \t]*)(\d{1,3}[a-z]?)(?=[.)][ \t]+\S)")
_AN_ITEM = re.compile(r" {0,3}(?:[-*+] +\S|\d+[.)] +\S|#{2,} +\S)")
_BOXES = str.maketrans({"☐": "[ ]", "☑": "[x]", "☒": "[x]"})


class Source(NamedTuple):
    lines: list[str]
    """As they are shown."""
    to_parse: str


def _fences(lines: list[str], *, nest: bool) -> Iterator[tuple[int, int]]:
    """Each block's first line and its last, which is past the end if it is never closed."""
    start, mark, depth = 0, "", 0
    for number, found in (
        (n, _FENCE.fullmatch(line)) for n, line in enumerate(lines) if "```" in line or "~~~" in line
    ):
        if found and not depth:
            start, mark, depth = number, found[2], 1
        elif found and found[2].startswith(mark) and not found[1].strip(" \t>"):
            depth += -1 if not found[3] else nest and found[2] == mark
            yield from [(start, number)] * (not depth)
    yield from [(start, len(lines))] * bool(depth)


def _code(lines: list[str]) -> list[tuple[int, int]]:
    """A fence with a language, inside another, opens a block of its own."""
    nested = list(_fences(lines, nest=True))
    if not nested or nested[-1][1] < len(lines):
        return nested
    start, plain = nested[-1][0], list(_fences(lines, nest=False))
    end = next((last for first, last in plain if first == start), len(lines))
    is_markdown = re.search(r"\b(md|markdown)\b", lines[start]) and plain[-1][1] < len(lines)
    if not is_markdown and any(map(_AN_ITEM.match, lines[start + 1 : end])):
        raise refusal(start + 1, "this code fence is never closed, so it hides what follows.", "Close it.")
    return plain


def _uncommented(lines: list[str], code: set[int]) -> None:
    last = max((number for number, line in enumerate(lines) if "-->" in line), default=-1)
    is_inside = False
    for number, line in enumerate(lines):
        opens = number not in code and number <= last and line.lstrip().startswith("<!--")
        if is_inside or opens:
            _, end, rest = line.partition("-->")
            lines[number], is_inside = rest, not end


def mended(text: str) -> Source:
    text = re.sub(r"\r\n?", "\n", text).replace("\u00a0", " ").replace("\0", "")
    text = re.sub(r"(?m)^</?details> *$", "", text)
    text = _ALL_FENCED.sub(r"\1\n\3", text)
    text = FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    lines = textwrap.dedent(text).split("\n")
    blocks = _code(lines)
    code = {number for first, last in blocks for number in range(first, last + 1)}
    _uncommented(lines, code)
    for number in (number for number in range(len(lines)) if number not in code):
        line = _OTHER_STOP.sub(r"\1. ", _LOOSE_BULLET.sub(r"\1- ", _SUMMARY.sub(r"**\1**", lines[number])))
        lines[number] = _LOOSE_NUMBER.sub(r"\1 ", line[:24].translate(_BOXES) + line[24:])
    # Only a list that starts at 1 may follow a line of text, so each is made to.
    shown = [_NUMBER.sub(lambda found: found[1] + "1".zfill(len(found[2])), line) for line in lines]
    bold = [number for number, line in enumerate(lines) if number not in code and _IN_BOLD.fullmatch(line)]
    if len(bold) > 1 and not any(re.match(r"(?i)#+ \W*((task|step|phase) )?t?\d", line) for line in lines):
        for number in bold:  # they are all the headings that it has for its work
            shown[number] = "###### ."
    for number in range(1, len(lines) - 1):  # typed straight after an item, it would be read as part of that
        is_a_lead_in = (
            _LEAD_IN.fullmatch(shown[number]) and number not in code and _AN_ITEM.match(lines[number - 1])
        )
        if is_a_lead_in and _AN_ITEM.match(lines[number + 1] or "".join(lines[number + 2 : number + 3])):
            shown[number] = f"###### {LEAD_IN}"
    for first, last in blocks:
        if found := _FENCE.fullmatch(lines[first]):
            inside = re.sub(r"[^\s>]", " ", found[1])
            shown[first], shown[first + 1 : last + 1] = (
                f"{found[1]}```",
                [f"{inside}." for _ in lines[first + 1 : last + 1]],
            )
            shown[last : last + 1] = [f"{inside}```"] * (last < len(lines))
    return Source(lines, "\n".join(shown))
