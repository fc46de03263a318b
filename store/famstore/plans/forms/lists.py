"""A list or a checklist: a plain one, or that of Spec Kit, Kiro or OpenSpec."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it.tree import SyntaxTreeNode as Node

from famstore.plans import marks, test_first, waits
from famstore.plans.forms import list_orders
from famstore.plans.outline import LISTS, Kind, Outline, Section, is_called, kind_of, plain, span
from famstore.plans.plan import TO_DRAFT, Item, Reading, State, refusal

PLAIN, SPEC_KIT, KIRO, OPEN_SPEC = "list", "Spec Kit", "Kiro", "OpenSpec"
_MARKER = re.compile(r"[\s>]*(?:(?:[-*+]|(\d+[a-z]?)[.)])(?:\s+|$))?(?:#+ )?")
_NEW_SENTENCE = re.compile(r"[A-Z]|[*_]+\w")
_IS_OVER = re.compile(
    r"(?i)\((done|completed?|rejected|cancell?ed|dropped|deferred|postponed|not chosen)\)\W*$"
)
_IN_ORDER = re.compile(
    r"(?i)\bin (this |that |strict |the given )?order(?! (to|of|for|that)\b)\b|one after (the other|another)"
)
_RUNS_ON = re.compile(r"(?i)(,|\b(an?|the|and|or|of|to|in|on|for|with|from|by|as|that|is))$")


class _List(NamedTuple):
    section: Section
    node: Node
    kind: Kind


def _own_lines(outline: Outline, node: Node) -> list[str]:
    """Those of an item's first paragraph, less its bullet."""
    if not node.children or node.children[0].type not in ("paragraph", "heading"):
        return []
    first, *rest = (outline.lines[number] for number in span(node.children[0]))
    found = _MARKER.match(first)
    return [first[found.end() if found else 0 :].strip(), *(line.lstrip(" \t>").rstrip() for line in rest)]


def _words(outline: Outline, node: Node) -> str:
    return next(iter(_own_lines(outline, node)), "") if node.type == "list_item" else ""


def boxes(outline: Outline, node: Node) -> Iterator[str]:
    """The words of each item with a checkbox in it, at any depth."""
    for each in node.walk():
        if box := marks.BOX.match(words := _words(outline, each)):
            yield words[box.end() :]


def _label_of(words: str) -> str:
    return found[1] if (found := marks.LEADING.match(words.removeprefix("[P] "))) else ""


def dialect(outline: Outline) -> str:
    """Their tools number each checkbox."""
    tops = (
        item for _, node, kind in outline.blocks(*LISTS) if kind is not Kind.NEVER for item in node.children
    )
    labels = [
        _label_of(words[box.end() :])
        for item in tops
        if (box := marks.BOX.match(words := _words(outline, item)))
    ]
    text, numbered = "\n".join(outline.lines), [each for each in labels if each[:1].isdigit()]
    if 3 * sum(each[:1] in ("T", "t") for each in labels) > len(labels):
        return SPEC_KIT if re.search(r"\[P\]|(?im:^#+ .*\bphase\b)", text) else PLAIN
    if numbered and re.search(
        r'(?m)^[ \t]*[-*] +[_*]+[^_*\n:：]{1,20}[:：] *\d|"waves"|\[ \]\\?\* |^# Implementation Plan', text
    ):
        return KIRO
    is_dotted = 2 * sum("." in each for each in numbered) > len(labels)
    return OPEN_SPEC if is_dotted else PLAIN


def _is_a_document(outline: Outline, found: Sequence[_List]) -> bool:
    """Lists that are strewn among prose, under headings that don't say which of them is the work."""
    sections = {each.section for each in found}
    in_lists = sum(bool(outline.lines[number].strip()) for each in found for number in span(each.node))
    size = sum(
        bool(outline.lines[n].strip())
        for each in outline.sections
        for block in each.blocks
        for n in span(block)
    )
    is_described = sum(each.kind is Kind.PROSE for each in outline.sections) > 1
    with_prose = sum(any(block.type not in (*LISTS, "hr") for block in each.blocks) for each in sections)
    is_prose = 2 * in_lists < size or 2 * with_prose > len(sections)
    return len(sections) > 2 and (3 * in_lists < size or (is_described and is_prose))


def _is_set_aside(outline: Outline, one: _List) -> bool:
    """Its heading says that it is over, or it only states facts, as in `- **Goal:** speed`."""
    leads = [re.match(r"[*_]*([^:*_]{1,30})[*_]*:", _words(outline, each)) for each in one.node.children]
    is_of_facts = all(lead and kind_of(lead[1]) in (Kind.PROSE, Kind.NEVER) for lead in leads)
    return is_of_facts or any(
        _IS_OVER.search(each.title) for each in one.section.lineage() if each is not outline.top
    )


def chosen(outline: Outline, form: str = PLAIN) -> list[_List]:
    """The lists that hold the tasks."""
    every = [_List(*each) for each in outline.blocks(*LISTS)]
    if form == SPEC_KIT:
        return [
            each
            for each in every
            if each.kind is not Kind.NEVER
            and any(_label_of(w)[:1] in ("T", "t") for w in boxes(outline, each.node))
        ]
    every = [each for each in every if each.kind is not Kind.NEVER and not _is_set_aside(outline, each)]
    counts = {each.node: sum(1 for _ in boxes(outline, each.node)) for each in every}
    bare = [each for each in every if each.kind is not Kind.PROSE and not counts[each.node]]
    if not any(counts.values()) and all(each.section.kind is not Kind.WORK for each in bare):
        bare = [] if _is_a_document(outline, bare) else bare
    work = [each for each in bare if each.kind is Kind.WORK]
    bare = [each for each in work if not is_called(each.section.title, "next steps")] or work or bare
    if not any(counts.values()):
        return bare
    numbered = [each for each in bare if each.node.type == "ordered_list" and form == PLAIN]
    is_numbered = sum(len(each.node.children) for each in numbered) > sum(counts.values())
    also = {each.node for each in numbered if is_numbered}
    # Beside a plan, the checkboxes under "Verification" and the like are not its tasks.
    has_others = also or any(counts[each.node] and each.kind is not Kind.PROSE for each in every)
    has_work = form == PLAIN and (also or any(counts[each.node] and each.kind is Kind.WORK for each in every))
    return [
        each
        for each in every
        if each.node in also
        or (counts[each.node] and not (each.kind is Kind.PROSE and has_others and has_work))
    ]


class _Reader:
    def __init__(self, outline: Outline, form: str, agents: Sequence[str]) -> None:
        self._outline, self._form, self._agents = outline, form, agents
        self.items: list[Item] = []
        self.sections: dict[Item, Section] = {}
        self._has_labels = False

    def _is_a_step(self, node: Node) -> bool:
        """Of the item above it: a step or a criterion, and no task of its own."""
        words = marks.BOX.sub("", _words(self._outline, node), 1)
        if self._form != PLAIN:
            return not _label_of(words)
        holder = node.parent
        before = holder and (holder.previous_sibling or holder.parent)
        lead = self._outline.lines[span(before)[-1]] if before and before.type == "paragraph" else ""
        lead = re.split(r"(?<=[.!?]) ", _MARKER.sub("", lead, 1))[-1]
        return bool(re.match(r"[*_]*Step \d", words)) or kind_of(lead) is Kind.NEVER

    def _under(self, node: Node) -> Iterator[Node]:
        """The nearest items below it that are tasks."""
        for child in node.children:
            if marks.BOX.match(_words(self._outline, child)):
                yield from () if self._is_a_step(child) else [child]
            elif child.type in (*LISTS, "list_item", "blockquote"):
                yield from self._under(child)

    def _title(self, item: Item, lines: list[str], number: str) -> str:
        """Takes the marks out of its first paragraph. Gives the lines of that which are not its title."""
        breaks = (
            n
            for n in range(1, len(lines))
            if _NEW_SENTENCE.match(lines[n]) and not _RUNS_ON.search(lines[n - 1])
            if len(lines[n - 1]) < 64 or lines[n - 1][-1] in ".)*" or lines[n][0] in "*_"
        )
        cut, is_strict = next(breaks, len(lines)), self._form == PLAIN
        words = marks.take_parallel(item, marks.take_box(item, " ".join(" ".join(lines[:cut]).split())))
        leading = marks.LEADING.match(words)
        if leading and re.fullmatch(r"\d+(\.\d+)+\s+", leading[0]) and not item.parent:
            leading = leading if self._has_labels and not number else None  # "3.12 support" is only words
        if leading and leading.end() == len(words) and (number or len(lines) == 1):
            leading = None  # it has no other words
        if leading:
            words = "**" * (leading[0].count("*") % 4 == 2) + words[leading.end() :]
        item.label = leading[1] if leading else number
        if (
            item.state is State.OPEN
            and is_strict
            and not marks.BOX.match("".join(lines[:1]))
            and marks.DONE.search(words)
        ):
            item.state = State.DONE
        if is_strict and "".join(lines[:1]).startswith("[-]"):
            item.state = State.OPTIONAL
        words = waits.take(item, re.sub(r"^TODO:? ", "", words), is_strict=is_strict)
        item.title = marks.take_owner(item, words, self._agents, is_strict=is_strict).strip()
        if cut > 1:
            item.opening = item.title.removesuffix(" ".join(" ".join(lines[1:cut]).split())).strip()
        rest = waits.take(item, "\n".join(lines[cut:]), is_strict=False)
        return rest if item.owner else marks.take_owner(item, rest, self._agents, is_strict=False)

    def _item(self, node: Node, section: Section, parent: Item | None, number: str, by_boxes: bool) -> Item:
        outline, lines = self._outline, _own_lines(self._outline, node)
        item = Item(span(node).start + 1, "", outline.path(section), parent=parent, scope=section.start)
        rest, below = self._title(item, lines, number), list(self._under(node)) if by_boxes else []
        skipped = {number for each in below for number in span(each)}
        start = span(node.children[0]).stop if lines else span(node).start + (not node.children)
        body = outline.text(number for number in range(start, span(node).stop) if number not in skipped)
        item.description = "\n".join(filter(None, [rest, body])).strip()
        if not item.owner:
            marks.take_owner(
                item,
                "\n".join(re.findall(r"(?im)^\W*(?:owner|assignee)\W*:.*", body)),
                self._agents,
                is_strict=False,
            )
        self.items.append(item)
        self.sections[item] = section
        outline.used.update(span(node))
        for each in below:
            self._item(each, section, item, "", by_boxes)
        return item

    def _numbers(self, node: Node) -> list[str]:
        """As they were typed, unless all of a longer list have the same one and leave the counting to Markdown."""
        typed = [
            (found[1] or "") if (found := _MARKER.match(self._outline.lines[span(each).start])) else ""
            for each in node.children
        ]
        is_lazy = typed[0].isdigit() and len(typed) > 1 and typed[0] == typed[1] == typed[-1]
        return [str(int(typed[0]) + n) for n in range(len(typed))] if is_lazy else typed

    def _add_what_follows(self, item: Item, blocks: Sequence[Node], *, is_last: bool) -> None:
        """Words after a section's last item may be meant for them all, so those stay in the context too."""
        if blocks and not (is_last and self._form != PLAIN):
            lines = range(span(blocks[0]).start, span(blocks[-1]).stop)
            item.description = f"{item.description}\n\n{self._outline.text(lines)}".strip()
            if not (is_last and any(each.type in ("paragraph", "table", *LISTS) for each in blocks)):
                self._outline.used.update(lines)

    def _list(self, one: _List, by_boxes: bool) -> Item | None:
        """Gives its last item."""
        last, is_numbered = None, one.node.type == "ordered_list"
        for node, number in zip(one.node.children, self._numbers(one.node), strict=True):
            words = _words(self._outline, node)
            is_a_task = bool(marks.BOX.match(words)) or not by_boxes or (is_numbered and self._form == PLAIN)
            if self._form == SPEC_KIT and not _label_of(marks.BOX.sub("", words, 1)):
                is_a_task = is_a_task and bool(re.search(r"^\S+ \S*\W*T[X\d]", words))
            if is_a_task or any(self._under(node)):
                last = self._item(node, one.section, None, number, by_boxes)
            elif last and self._form != PLAIN:
                self._add_what_follows(last, [node], is_last=False)
        return last

    def read(self, found: Sequence[_List]) -> None:
        outline, lists = self._outline, {each.node: each for each in found}
        words = [marks.BOX.sub("", _words(outline, item), 1) for each in found for item in each.node.children]
        self._has_labels = self._form != PLAIN or sum(bool(marks.LEADING.match(each)) for each in words) > 1
        by_boxes = any(any(True for _ in boxes(outline, each.node)) for each in found)
        kinds = {node: kind for _, node, kind in outline.blocks(*LISTS)}
        for section in dict.fromkeys(each.section for each in found):
            last, after, was_numbered = None, list[Node](), False
            for index, node in enumerate(section.blocks):
                # Bullets that are not indented under a numbered item are still its own.
                is_its_own = (
                    last is not None
                    and was_numbered
                    and node.type == "bullet_list"
                    and not any(True for _ in boxes(outline, node))
                )
                is_a_break = node.type == "hr" or kinds.get(node) is Kind.NEVER
                if is_a_break or (node in lists and not is_its_own):
                    is_led_in = after and node.type != "hr" and outline.lead_in(section, index)
                    if last:
                        self._add_what_follows(last, after[: -1 if is_led_in else None], is_last=is_a_break)
                    last, after = self._list(lists[node], by_boxes) if node in lists else None, []
                    was_numbered = node.type == "ordered_list"
                elif last:
                    after.append(node)
            if last:
                self._add_what_follows(last, after, is_last=True)


def read(outline: Outline, agents: Sequence[str]) -> Reading | None:
    if not (found := chosen(outline, form := dialect(outline))):
        return None
    (reader := _Reader(outline, form, agents)).read(found)
    for section in dict.fromkeys(each for item, each in reader.sections.items() if item.state is State.OPEN):
        opening = (n for block in section.blocks[:1] if block.type == "paragraph" for n in span(block))
        for line in (n for n in opening if form == PLAIN and marks.STATUS_DONE.match(outline.lines[n])):
            raise refusal(
                line + 1,
                "this says that the section is done, and it has open items.",
                f"Tick them, or take this out. {TO_DRAFT}",
            )
        if waits.take(probe := Item(section.start + 1, ""), section.title, is_strict=False) and probe.named:
            remedy = "Number each task's heading, or give the order on the items under it."
            raise refusal(probe.line, "this heading is no task, so it can't wait for one.", remedy)
    list_orders.note_phases(reader.sections)
    for item, section in reader.sections.items():
        item.must_fail = test_first.must_fail(item, outline, section)
        waits.note_lines(item, item.description)
    options = {
        each.section.title for each in found if re.match(r"(?i)\W*(option|approach) \w\b", each.section.title)
    }
    for second in [each for each in found if each.section.title in options][-1:] * (len(options) > 1):
        raise refusal(
            second.section.start + 1,
            "this is one option of several.",
            f"Keep the one that you want. {TO_DRAFT}",
        )
    lead_in = "\n".join(outline.lines[: span(found[0].node).start][-4:])
    is_of_phases = all(list_orders.PHASE.match(plain(item.title)) for item in reader.items)
    if form == PLAIN and (is_of_phases or _IN_ORDER.search(lead_in)):
        steps = list_orders.as_written(reader.items)
    elif form == PLAIN or (form == OPEN_SPEC and any(item.named for item in reader.items)):
        steps = list_orders.by_phase(reader.items)
    else:
        steps = list_orders.by_waves(outline, reader.items) or list_orders.as_written(reader.items)
    return Reading(form, reader.items, steps)
