"""A plan whose headings are its tasks, as superpowers, ralphex and agents' plan modes write one."""

import re
from collections.abc import Sequence

from famstore.plans import marks, test_first, waits
from famstore.plans.forms import list_orders, lists, table
from famstore.plans.outline import LISTS, NOT_NOW, OPENING, Kind, Outline, Section, is_called, plain, span
from famstore.plans.plan import Item, LeftOut, Reading, State
from famstore.text import one_line

_NUMBER = r"\d{1,6}(?:\.\d{1,6})*[a-z]?"
_END = r"(?:[.:)：]|\b)(?:\s*[-–—:：]\s*|\s+|$|(?<=[:：]))"
_TASK = re.compile(
    rf"(?i)(?:(?:task|iteration|ticket|work item|pr|commit|tarea|tarefa|tâche"
    rf"|aufgabe|задача|任[务務]|タスク)"
    rf"(?: +|(?=[#\d]))#?([A-Z]?-?{_NUMBER}|(?-i:[A-Z])\b)"
    rf"|((?:T|US|TASK)-?{_NUMBER})){_END}"
)
_STEP = re.compile(
    rf"(?i)(?:(?:step|story|feature|fix|bug|issue|item|pass?o|étape|schritt|шаг|步[骤驟]) *#?({_NUMBER})|"
    rf"(\d{{1,3}}(?:\.\d+)+|\d{{1,3}}(?=[.):]))){_END}"
)
_PHASE = re.compile(rf"{list_orders.PHASE.pattern}{_END}")
_AN_ORDER = re.compile(
    r"(?i)()(?=(?:add|allow|build|change|clean|convert|create|delete|document|drop|enable|extract|fix|handle|implement"
    r"|improve|make|migrate|move|refactor|remove|rename|replace|rewrite|show|split|support|update|write) \S)"
)
_THE_LAST = re.compile(r"(?i)()(?:final|last) (?:task|step) *[:–—-] *")
Found = dict[Section, re.Match[str]]


def _words(section: Section) -> str:
    return marks.BOX.sub("", plain(section.title), 1)


def _matching(outline: Outline, pattern: re.Pattern[str], *kinds: Kind) -> Found:
    """`kinds` are those of the sections that such a heading can't be in."""
    return {
        section: found
        for section in outline.sections[1:]
        if section is not outline.top and (found := pattern.match(_words(section)))
        if section.kind is not Kind.NEVER and not (section.parent and section.parent.kind in kinds)
    }


def _outermost(found: Found) -> Found:
    return {
        one: match
        for one, match in found.items()
        if not any(each in found for each in list(one.lineage())[1:])
    }


def named_tasks(outline: Outline) -> Found:
    """Such a heading is a task even if its level puts it under the plan's rules or criteria."""
    sections = (each for each in outline.sections[1:] if each is not outline.top)
    found = {section: match for section in sections if (match := _TASK.match(_words(section)))}
    return _outermost(
        {
            one: match
            for one, match in found.items()
            if not any(is_called(each.title, NOT_NOW) for each in one.lineage() if each is not outline.top)
        }
    )


def _numbered(outline: Outline) -> Found:
    found = _matching(outline, _STEP, Kind.PROSE)
    chapters = {
        (one.parent, one.level)
        for one in found
        if one.kind is Kind.PROSE and is_called(one.title, f"{OPENING}|architecture")
    }
    if chapters:  # a document numbers all its chapters, so only one that is named as the work holds any
        found = {
            one: m
            for one, m in found.items()
            if one.parent and one.parent.kind is Kind.WORK and (one.parent, one.level) not in chapters
        }
    work = {one.parent for one in found if one.kind is Kind.WORK}
    found = {one: match for one, match in found.items() if one.parent in work} or found
    groups = {one.parent for one, match in found.items() if "." in (match[1] or match[2])}
    return _outermost({one: match for one, match in found.items() if one not in groups})


def _phases(outline: Outline) -> Found:
    """Unless their lists are the tasks: they have checkboxes, or the phases have little else."""
    found = _outermost(_matching(outline, _PHASE, Kind.PROSE))
    within = [each for each in outline.sections if any(one in found for one in each.lineage())]
    blocks = [block for each in within for block in each.blocks if block.type != "hr"]
    if any(any(True for _ in lists.boxes(outline, block)) for block in blocks):
        return {}
    is_only_lists = len(within) == len(found) and all(
        sum(block.type in LISTS for block in each.blocks) == 1
        and sum(block.type != "hr" for block in each.blocks) <= 2
        for each in found
    )
    return {} if is_only_lists else found


def _orders(outline: Outline) -> Found:
    """Headings such as "Add paging", with prose under them and no checkbox."""
    found = _outermost(_matching(outline, _AN_ORDER, Kind.PROSE))
    parents = {each.parent for each in found}
    beside = (each for each in outline.sections if each.parent in parents and each.kind is Kind.UNKNOWN)
    has_boxes = any(
        any(True for _ in lists.boxes(outline, node))
        for _, node, kind in outline.blocks(*LISTS)
        if kind is not Kind.NEVER
    )
    has_prose = any(each.blocks and each.blocks[0].type == "paragraph" for each in found)
    return found if has_prose and not has_boxes and all(each in found for each in beside) else {}


def numbered(outline: Outline) -> Found:
    found = _numbered(outline)
    found = found if len(found) > 1 else _phases(outline) or _orders(outline)
    return found if len(found) > 1 else {}


def _item(outline: Outline, section: Section, match: re.Match[str], agents: Sequence[str]) -> Item:
    item = Item(
        section.start + 1,
        "",
        outline.path(section.parent),
        scope=section.parent.start if section.parent else 0,
    )
    marks.take_box(item, plain(section.title))
    item.label = next(filter(None, match.groups()), "")
    words = marks.take_parallel(item, match.string[match.end() :])
    words = marks.take_owner(item, waits.take(item, words, is_strict=False), agents, is_strict=False)
    item.description = outline.text(range(section.body, section.end))
    item.title = words.strip(" :") or plain(section.title)
    outline.used.update(range(section.start, section.end))
    return item


def _is_a_slip(section: Section) -> bool:
    """It has tasks under it, and words of its own, and is no phase."""
    return bool(section.blocks) and not _PHASE.match(_words(section))


def read(outline: Outline, found: Found, agents: Sequence[str]) -> Reading:
    parents, first = {each.parent for each in found}, min(each.start for each in found)
    beside = [
        each
        for each in outline.sections
        if each.parent in parents and each.start > first and each not in found
    ]
    found |= {each: match for each in beside if (match := _THE_LAST.match(_words(each)))}
    items = {
        each: _item(outline, each, found[each], agents) for each in sorted(found, key=lambda each: each.start)
    }
    others = [
        LeftOut(each.start + 1, f"The heading {one_line(each.title, 120)}")
        for each in beside
        if each not in found
        and (each not in parents or _is_a_slip(each))
        and each.kind in (Kind.UNKNOWN, Kind.WORK)
    ]
    by_label = {item.label.lower(): item for item in items.values()}
    for row in table.summarised(outline, agents):
        by_label.get(row.label.lower(), row).mentioned += row.named
    prose = {section: list[str]() for section in items}
    for section, node, _ in outline.blocks("paragraph", "heading", *LISTS):
        for each in (each for each in section.lineage() if each in prose):
            prose[each] += (outline.lines[number] for number in span(node))
    for section, item in items.items():
        text = "\n".join(prose[section])
        ticks = re.findall(r"(?m)^[ \t]*(?:[-*+]|\d+[.)]) +\[([ xX])\]", text)
        if marks.DONE.search(section.title) or marks.STATUS_DONE.search(text) or (ticks and " " not in ticks):
            item.state = State.DONE
        waits.note_lines(item, text)
        item.must_fail = test_first.must_fail(item, outline, section.parent or section)
    list_orders.note_phases({item: section.parent or section for section, item in items.items()})
    return Reading(
        "headings", list(items.values()), list_orders.as_written(list(items.values())), left_out=others
    )
