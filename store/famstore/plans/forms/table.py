"""A table with a column of tasks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from markdown_it.tree import SyntaxTreeNode as Node

from famstore.errors import Refused
from famstore.plans import marks, waits
from famstore.plans.outline import Kind, Outline, Section, plain, span
from famstore.plans.plan import Item, Reading, State, refusal
from famstore.text import one_line

_COLUMNS = {
    "task": r"task( name| title| description)?|story|work item|to-?do|action item",
    "words": r"title|name|summary|description|what|item",
    "label": r"|#|id|no|nr|num(ber)?|key|ref|(task|story) (id|#|no)|step",
    "after": r"depends( on)?|dep(s|endency|endencies)|after|blocked by|blockers?|prereq\w*|requires|needs",
    "blocks": r"blocks|unblocks|before",
    "status": r"status|state|done|progress|complete",
    "owner": r"owner|assignee|assigned( to)?|who|agent",
}
_STATES = {
    State.DONE: r"done|completed?|closed|merged|shipped|finished|fixed|yes|x|100%|[✅✔✓☑]",
    State.OPTIONAL: r"cancell?ed|won['’]?t ?(do|fix)|dropped|skip(ped)?|optional|obsolete",
    State.DEFERRED: r"deferred|on hold|postponed|later|icebox",
}
_AN_ID = re.compile(r"[A-Za-z]{0,8}-?\d+(?:[.-]\d+)*[a-z]?")
_NOTHING = r"(?i)[-–—\s]*|none|n/?a|nothing|no"


def _rows(node: Node) -> list[tuple[int, list[str]]]:
    rows = (row for part in node.children for row in part.children)
    return [
        (span(row).start + 1, [cell.children[0].content.strip() for cell in row.children]) for row in rows
    ]


def _columns(node: Node) -> dict[str, int]:
    """Empty for any other table."""
    (_, names), *rows = _rows(node)
    found: dict[str, int] = {}
    for number, name in enumerate(names):
        for role in (role for role, pattern in _COLUMNS.items() if re.fullmatch(pattern, plain(name), re.I)):
            found.setdefault(role, number)
    if "task" in found and all(_AN_ID.fullmatch(plain(cells[found["task"]])) for _, cells in rows):
        found["label"] = found.pop("task")
        found |= {"task": found["words"]} if "words" in found else {}
    elif "task" not in found and found.keys() >= {"words", "label"} and found.keys() & {"after", "status"}:
        found["task"] = found["words"]
    return found if "task" in found and rows else {}


def tables(outline: Outline) -> list[tuple[Section, Node]]:
    found = [
        (section, node, kind)
        for section, node, kind in outline.blocks("table")
        if kind is not Kind.NEVER and _columns(node)
    ]
    return [(section, node) for section, node, kind in found if kind is not Kind.PROSE] or [
        each[:2] for each in found
    ]


def _named(cell: str, label: str) -> list[tuple[str, str]]:
    """By their labels, or else by their titles."""
    if re.fullmatch(_NOTHING, words := plain(cell)):
        return []
    ranged = re.sub(r"(?<=\d)-(?=\d)", "–", words) if label.isdigit() or not label else words
    found = re.findall(rf"\b({_AN_ID.pattern})\b(?: *(?:[–-]|to|through) *({_AN_ID.pattern})\b)?", ranged)
    return [(first, last or first) for first, last in found] or [
        (each, each) for each in re.split(r" *[,+&] *", words)
    ]


def _items(outline: Outline, section: Section, node: Node, agents: Sequence[str]) -> Iterator[Item]:
    columns, ((_, names), *rows) = _columns(node), _rows(node)
    known = {name.lower(): name for name in agents}
    for line, cells in rows:
        cell = {role: cells[number] for role, number in columns.items()}
        if sum(map(bool, cells)) < 2 < len(cells) and cells[0].startswith("**"):  # a heading among the rows
            continue
        label = plain(cell.get("label", "")).lstrip("#")
        item = Item(
            line,
            "",
            outline.path(section),
            label=label if _AN_ID.fullmatch(label) or re.fullmatch("[A-Z]", label) else "",
            scope=span(node).start,
        )
        words = waits.take(item, marks.take_box(item, cell["task"]), is_strict=False)
        if not item.label and (leading := marks.LEADING.match(words)):
            item.label, words = leading[1], words[leading.end() :]
        item.title = marks.take_owner(item, words, agents, is_strict=False)
        status = cell.get("status", "") or "x" * bool(
            marks.DONE.search(words) or label.lower() in ("[x]", "x")
        )
        whole = r"(?i)\W*?(?:{})\W*(?:\(.*|(?:in|on) [#\d].*|[#\d][-\d]*)?"
        item.state = next(
            (state for state, sign in _STATES.items() if re.fullmatch(whole.format(sign), status[:200])),
            item.state,
        )
        item.owner = known.get(cell.get("owner", "").lstrip("@").lower(), item.owner)
        if item.state is State.OPEN:
            item.named += _named(cell.get("after", ""), label)
            item.blocks += _named(cell.get("blocks", ""), label)
        shown = {number for role, number in columns.items() if role in ("task", "label", "after", "blocks")}
        shown |= (
            {columns.get("status", -1)}
            if re.fullmatch(r"(?i)\W*(|to ?do|open|pending|not started)\W*", status)
            else set()
        )
        others = (
            f"{plain(names[n])}: {text}"
            for n, text in enumerate(cells)
            if n not in shown and text.strip("-–— ")
        )
        item.description = "\n".join(
            each for each in others if not (item.owner and each.lower().endswith(item.owner.lower()))
        )
        if not item.title and any(cells):
            raise refusal(
                line,
                f"this row has nothing under {one_line(names[columns['task']])}.",
                "Say what is to be done.",
            )
        yield from [item] * bool(item.title)


def read(outline: Outline, agents: Sequence[str]) -> Reading:
    found = tables(outline)
    outline.used.update(number for _, node in found for number in span(node))
    return Reading("table", [item for each in found for item in _items(outline, *each, agents)])


def summarised(outline: Outline, agents: Sequence[str]) -> Iterator[Item]:
    """The rows of a table that only sums up tasks, and gives their order."""
    for section, node in (each for each in tables(outline) if span(each[1]).start not in outline.used):
        with suppress(Refused):
            yield from (row for row in _items(outline, section, node, agents) if row.label)
