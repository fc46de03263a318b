"""Chooses the form of a Markdown plan by its structure. A file that fits none, or two, is refused."""

from collections.abc import Sequence

from famstore.errors import Refused
from famstore.plans import waits
from famstore.plans.forms import headings, lists, table
from famstore.plans.outline import LISTS, Kind, Outline, is_called, span
from famstore.plans.plan import TO_DRAFT, Item, Reading, State, refusal


def _two_forms(line: int, what: str, other_line: int, other: str) -> Refused:
    cause = f"either {what} or {other} on line {other_line} could be the tasks."
    return refusal(
        line, cause, f"Keep one of them, or put the other under a heading such as Notes. {TO_DRAFT}"
    )


def _one_task(outline: Outline) -> Reading | None:
    """A title, with criteria and no other list of work."""
    criteria = [
        each for each in outline.sections if is_called(each.title, "(acceptance|success) criteria|done when")
    ]
    if not (outline.top and len(criteria) == 1) or any(
        kind in (Kind.UNKNOWN, Kind.WORK) for *_, kind in outline.blocks(*LISTS, "table")
    ):
        return None
    item = Item(
        outline.top.start + 1,
        outline.title,
        description=outline.text(range(outline.top.body, len(outline.lines))),
    )
    ticks = [line for line in outline.lines[criteria[0].body : criteria[0].end] if line.strip()]
    item.state = State.DONE if ticks and all("[x]" in line.lower() for line in ticks) else State.OPEN
    outline.used.update(range(outline.top.start, len(outline.lines)))
    return Reading("one task", [item])


def _read(outline: Outline, agents: Sequence[str]) -> Reading | None:
    dialect, named = lists.dialect(outline), headings.named_tasks(outline)
    if named and dialect != lists.SPEC_KIT:
        return headings.read(outline, named, agents)
    if dialect != lists.PLAIN:
        return lists.read(outline, agents)
    found, tables, candidates = headings.numbered(outline), table.tables(outline), lists.chosen(outline)
    apart = [each for each in candidates if not any(one in found for one in each.section.lineage())]
    checklists = [
        each.node for each in apart if each.kind is not Kind.PROSE and any(lists.boxes(outline, each.node))
    ]
    if found and tables and all(any(one in found for one in section.lineage()) for section, _ in tables):
        found = {}  # the headings only group the tables
    if found and checklists:
        raise _two_forms(
            span(checklists[0]).start + 1, "this checklist", next(iter(found)).start + 1, "the headings"
        )
    if found:
        return headings.read(outline, found, agents)
    if tables:
        for node in checklists or [each.node for each in candidates if each.node.type == "ordered_list"]:
            raise _two_forms(span(node).start + 1, "this list", span(tables[0][1]).start + 1, "the table")
        return table.read(outline, agents)
    return lists.read(outline, agents) or _one_task(outline)


def read(text: str, agents: Sequence[str]) -> Reading:
    if not ((reading := _read(outline := Outline(text), agents)) and reading.items):
        has_lists = any(outline.blocks(*LISTS, "table"))
        cause = (
            "famtui can't tell which of its lists or tables are tasks."
            if has_lists
            else "it has no list of tasks."
        )
        raise Refused(cause, remedy=f"Write each as a list item, such as `- [ ] Add paging`. {TO_DRAFT}")
    if reading.form in (lists.PLAIN, "headings", "table"):  # the tools' own forms have an order already
        waits.note_apart(
            reading.items, [line for n, line in enumerate(outline.lines) if n not in outline.used]
        )
    return outline.finish(reading)
