"""A Markdown plan as tasks, in the ways that people, Spec Kit and Kiro write one. Each refusal names its line."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from famstore.errors import Refused
from famstore.fam.names import suggestion
from famstore.text import listed, one_line

_LABEL = r"[Tt]-?\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)*"
_BOX = re.compile(r"\[([ xX✓✔~/-]?)\](\\?\*(?=\s))?(?:\s+|$|(?=\w))")
_LEADING = re.compile(
    r"[*_\[]*([Tt]-?\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+|\d+(?=[.):]))[.):]?[*_\]]*[.:]?(?:\s+[-–—]\s+|\s+|$)"
)
_SIDE_BY_SIDE = re.compile(r"\[[Pp]\](?!\()\s*")
_REFERENCE = rf"(?:tasks?\s+|steps?\s+)?#?(?:{_LABEL})\.?"
_WAITS = r"(?:after|depends(?:\s+on)?|blocked\s+by)"
_ORDER = re.compile(
    rf"\s*[*_]*[(\[]\s*{_WAITS}\s*:?\s*({_REFERENCE}(?:(?:[\s,;&+–-]|(?:and|through|to)\b)+{_REFERENCE})*)\s*[)\]][*_]*",
    re.I,
)
_ALMOST_AN_ORDER = re.compile(rf"\(\s*{_WAITS}\s*:?\s*{_REFERENCE}[\s,;][^)]*\)?", re.I)
_OWNER = re.compile(r"(?<![\w@./-])@([A-Za-z0-9][\w-]*+)(?![/(]|\.\w)")
_CODE = re.compile(r"(`+).+?\1", re.S)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=\w[\w-]*:).*?\n---[ \t]*$", re.S | re.M)
_LOOSE_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪‣–—][ \t]*|[-*+](?=\[[ xX]?\])|(?=\[[ xX]\] ))", re.M)


@dataclass(eq=False)
class Item:
    line: int
    title: str
    heading: str
    description: str = ""
    label: str = ""
    is_ticked: bool = False
    is_optional: bool = False
    is_side_by_side: bool = False
    owner: str = ""
    after: list[str] = field(default_factory=list)
    parent: "Item | None" = None
    is_heading: bool = False

    @property
    def text(self) -> str:
        return f"{self.title}\n\n{self.description}".strip()

    def lineage(self) -> Iterator["Item"]:
        yield self
        yield from self.parent.lineage() if self.parent else ()


@dataclass
class Plan:
    title: str
    tasks: list[Item]
    """Each one's `after` has the labels of the others that it waits for."""
    ticked: list[Item]
    optional: list[Item]
    context: str
    """All that the file says outside its items."""


def _refusal(item: Item, cause: str, remedy: str) -> Refused:
    return Refused(f"line {item.line}: {cause}", remedy=remedy)


def _key(label: str) -> str:
    """`T012` and `t12` are one label."""
    return re.sub(r"(?<![\d])0+(?=\d)|-", "", label.lower())


def _first_paragraph(node: SyntaxTreeNode) -> SyntaxTreeNode | None:
    return node.children[0] if node.children and node.children[0].type in ("paragraph", "heading") else None


def _words(node: SyntaxTreeNode) -> str:
    return first.children[0].content.strip() if (first := _first_paragraph(node)) and first.children else ""


def _has_a_box(node: SyntaxTreeNode) -> bool:
    return node.type == "list_item" and bool(_BOX.match(_words(node)))


def _is_wanted_box(node: SyntaxTreeNode) -> bool:
    return bool((box := _BOX.match(_words(node))) and not box[2])


def _number(node: SyntaxTreeNode) -> str:
    """As it was typed, unless every item of a longer list has the same one and leaves the counting to Markdown."""
    siblings = node.siblings
    if node.info and len(siblings) > 2 and siblings[1].info == siblings[0].info == siblings[-1].info:
        return str(int(node.info) + next(n for n, each in enumerate(siblings) if each is node))
    return node.info


def _outside_code(text: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return list(pattern.finditer(_CODE.sub(lambda match: "\0" * len(match[0]), text)))


def _references(text: str) -> Iterator[str]:
    for first, last in re.findall(rf"({_LABEL})(?:\s*(?:[–-]|through|to)\s*({_LABEL}))?", text):
        start, end = (re.fullmatch(r"(.*?)(\d{1,4})", each) for each in (first, last))
        if start and end:
            yield from (
                f"{start[1]}{number:0{len(start[2])}}" for number in range(int(start[2]), int(end[2]))
            )
        yield last or first


class _Reader:
    def __init__(self, text: str, agents: Sequence[str]) -> None:
        text = re.sub(r"\r\n?", "\n", text).replace("\u00a0", " ")
        text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
        parser = MarkdownIt("commonmark").enable("table")
        fences = (token.map for token in parser.parse(text) if token.type == "fence")
        code = {number for lines in fences if lines for number in range(*lines)}
        self._lines = [
            line if number in code else _LOOSE_BULLET.sub(r"\1- ", line)
            for number, line in enumerate(text.split("\n"))
        ]
        self._agents = {name.lower(): name for name in agents}
        self._root = SyntaxTreeNode(parser.parse("\n".join(self._lines)))
        items = (_BOX.sub("", _words(node), 1) for node in self._root.walk() if node.type == "list_item")
        self._has_labels = sum(bool(_LEADING.match(words)) for words in items) > 1
        self._by_boxes = any(map(_has_a_box, self._root.walk()))
        self.title = self._heading = ""
        self.items: list[Item] = []
        self._in_items: set[int] = set()
        self._read(self._root, None)

    @property
    def context(self) -> str:
        rest = "\n".join(line for number, line in enumerate(self._lines) if number not in self._in_items)
        return re.sub(r"\n\s*\n", "\n\n", rest).strip()

    def _read(self, node: SyntaxTreeNode, parent: Item | None) -> None:
        # A numbered list with checkboxes only under its items is the plan, and those are its steps.
        is_outline = (
            node.type == "ordered_list"
            and any(map(_has_a_box, node.walk()))
            and not any(map(_has_a_box, node.children))
        )
        for child in node.children:
            if child.type == "heading" and node is self._root:
                self._heading = one_line(child.children[0].content)
                self.title = self.title or self._heading
                if child.map and _outside_code(self._heading, _ORDER):
                    raise Refused(
                        f"line {child.map[0] + 1}: a heading is no task, so it can't wait for one.",
                        remedy="Make it a list item, or give the order on the items under it.",
                    )
            elif child.type == "list_item" and (not self._by_boxes or _has_a_box(child) or is_outline):
                self.items.append(item := self._item(child, parent))
                if self._by_boxes:
                    self._read(child, item)
            elif child.type != "inline":
                self._read(child, parent)

    def _item(self, node: SyntaxTreeNode, parent: Item | None) -> Item:
        assert node.map
        self._in_items.update(range(*node.map))
        words, first = " ".join(_words(node).split()), _first_paragraph(node)
        item = Item(node.map[0] + 1, words, self._heading, parent=parent)
        if box := _BOX.match(words):
            words, item.is_ticked, item.is_optional = (
                words[box.end() :],
                box[1] in tuple("xX✓✔"),
                bool(box[2]),
            )
        if marks := _outside_code(words, _SIDE_BY_SIDE):
            words, item.is_side_by_side = words[: marks[0].start()] + words[marks[0].end() :], True
        leading = _LEADING.match(words)
        if leading and re.fullmatch(r"\d+(\.\d+)+\s+", leading[0]) and not parent:
            leading = leading if self._has_labels and not node.info else None  # "3.12 support" is only words
        if leading:
            words = (
                words[leading.end() :] if leading[0].count("*") % 4 != 2 else f"**{words[leading.end() :]}"
            )
        item.label = leading[1] if leading else _number(node) * (parent is None)
        for order in reversed(_outside_code(words, _ORDER)):
            words, item.after = (
                words[: order.start()] + words[order.end() :],
                [*_references(order[1]), *item.after],
            )
        for odd in () if item.is_ticked else _outside_code(words, _ALMOST_AN_ORDER):
            remedy = "Give only labels there, as in (after 1, 2), or put it in backticks."
            raise _refusal(item, f"{one_line(odd[0], 80)} can't be read as an order.", remedy)
        item.title = self._without_owner(item, words).strip()
        below = [each for each in node.walk() if each is not node and _has_a_box(each) and each.map]
        item.is_heading = any(map(_is_wanted_box, below))
        skipped = {number for each in below if each.map for number in range(*each.map)}
        start = first.map[1] if first and first.map else node.map[0] + (not node.children)
        rest = (self._lines[number] for number in range(start, node.map[1]) if number not in skipped)
        item.description = textwrap.dedent("\n".join(line.expandtabs(4).rstrip() for line in rest)).strip()
        return item

    def _without_owner(self, item: Item, words: str) -> str:
        """A name at either end is only the owner's. Inside the sentence it stays."""
        if not (mentions := _outside_code(words, _OWNER)):
            return words
        for name in (
            each[1] for each in mentions if each[1].lower() not in self._agents and not item.is_ticked
        ):
            known = list(self._agents.values())
            remedy = suggestion(
                name, known, f"The fam has {listed(known, 12)}. Put any other @word in backticks."
            )
            raise _refusal(item, f"@{one_line(name, 64)} is not one of the fam's agents.", remedy)
        item.owner = self._agents.get((first := mentions[0])[1].lower(), "")
        before, after = words[: first.start()], words[first.end() :]
        return (
            after.lstrip(":, ") if not before else before.rstrip(" (-–—") if not after.strip(") ") else words
        )


def _label(items: Sequence[Item]) -> dict[str, Item]:
    by_label: dict[str, Item] = {}
    tops = {item for item in items if item.parent is None}
    counts: dict[Item | None, int] = {}
    for item in items:
        counts[item.parent] = number = counts.get(item.parent, 0) + 1
        item.label = item.label or (f"{item.parent.label}.{number}" if item.parent else str(number))
        if (other := by_label.setdefault(_key(item.label), item)) is not item:
            raise _refusal(
                item,
                f"the label {item.label} is on line {other.line} too.",
                "Give each item its own. One with none has its number in the list.",
            )
    for item in items:
        if (
            item.parent is None
            and (above := by_label.get(_key(item.label.rpartition(".")[0])))
            and above in tops
        ):
            item.parent = above
            above.is_heading |= not item.is_optional
    return by_label


def _in_order(tasks: Sequence[Item]) -> None:
    """Neighbours under one heading that are marked [P] are one step."""
    before: list[str] = []
    for _, step in groupby(tasks, lambda item: item.heading if item.is_side_by_side else item):
        members = list(step)
        for item in members:
            item.after = [*before, *item.after]
        before = [item.label for item in members]


def _resolve(tasks: Sequence[Item], items: Sequence[Item], by_label: dict[str, Item]) -> None:
    """Waiting for a heading is waiting for all under it, and what a heading waits for, they do."""
    under: dict[Item, list[Item]] = {}
    for task in tasks:
        for each in task.lineage():
            under.setdefault(each, []).append(task)
    for item in items:
        for label in (label for label in item.after if _key(label) not in by_label and not item.is_ticked):
            hint = suggestion(label, [each.label for each in items], "Name an item by its number or label.")
            raise _refusal(item, f"it waits for {label}, and no item has that label.", hint)
    named = {item: [_key(label) for each in item.lineage() for label in each.after] for item in items}
    for task in tasks:
        awaited = [by_label[key] for key in named[task] if key in by_label]
        for one in awaited:  # an optional one is skipped, but not what it waits for
            passed_on = named[one] if one.is_optional and not one.is_ticked else ()
            awaited += (by_label[key] for key in passed_on if by_label[key] not in awaited)
        task.after = list(dict.fromkeys(each.label for one in awaited for each in under.get(one, ())))
        task.owner = next(filter(None, (each.owner for each in task.lineage())), "")


def parse(text: str, agents: Sequence[str], *, in_order: bool = False) -> Plan:
    read = _Reader(text, agents)
    by_label = _label(read.items)
    leaves = [item for item in read.items if not item.is_heading]
    optional = [
        item for item in leaves if not item.is_ticked and any(each.is_optional for each in item.lineage())
    ]
    tasks = [
        item for item in leaves if not item.is_ticked and not any(each.is_optional for each in item.lineage())
    ]
    if not leaves:
        raise Refused(
            "it has no list of tasks.", remedy="Write each as a list item, such as `- [ ] Add paging`."
        )
    for item in (item for item in tasks if not item.text):
        raise _refusal(item, "this item is empty.", "Say what is to be done, or take it out.")
    _resolve(tasks, read.items, by_label)
    if in_order:
        _in_order(tasks)
    for item in tasks:
        item.after = list(dict.fromkeys(item.after))
        above = list(item.lineage())[1:]
        item.heading = " › ".join(filter(None, [item.heading, *(each.title for each in reversed(above))]))
        item.description = "\n\n".join(filter(None, (each.description for each in item.lineage())))
    try:
        TopologicalSorter({item.label: item.after for item in tasks}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise _refusal(
            by_label[_key(cycle[0])], f"a cycle: {' waits for '.join(cycle[:12])}.", "Take out one of those."
        ) from None
    alive = {each for item in tasks for each in item.lineage()}
    finished = (item for item in read.items if item.is_ticked or (item.is_heading and item not in alive))
    return Plan(read.title, tasks, list(finished), optional, read.context)
