"""Plans in YAML front matter: Backlog.md has one file for each task, and Cursor one list of `todos`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from famstore.errors import Refused
from famstore.plans.forms.trackers import priority_of, state_of
from famstore.plans.plan import TO_DRAFT, Item, LeftOut, Reading
from famstore.plans.source import FRONT_MATTER
from famstore.text import one_line

_LONGEST = 2**16


def is_a_task(text: str) -> bool:
    found = FRONT_MATTER.match(text[:_LONGEST])
    return bool(found and all(re.search(rf"(?m)^{key}:", found[1]) for key in ("id", "title", "status")))


def _table(name: str, text: str) -> tuple[dict[str, Any], str]:
    """Its front matter, and the rest. Backlog.md writes `@ada` with no quotes, which YAML forbids."""
    import yaml

    found = FRONT_MATTER.match(text)
    assert found
    try:
        quoted = re.sub(r"(?m)(^ *- +|: +|\[ *|, *)(@[\w.-]+)(?= *($|[,\]]))", r'\1"\2"', found[1])
        table = yaml.load(quoted, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError) as error:
        raise Refused(
            f"the front matter of {name} is not YAML ({one_line(str(error))}).", remedy=TO_DRAFT
        ) from error
    return table if isinstance(table, dict) else {}, re.sub(
        r"(?m)^<!-- [A-Z_:]+ --> *\n?|(?<! ) +$", "", text[found.end() :]
    ).strip()


def _facts(table: object) -> dict[str, list[str]]:
    """Each as a list of texts."""
    pairs = table.items() if isinstance(table, dict) else ()
    lists = ((key, value if isinstance(value, list) else [value]) for key, value in pairs)
    return {
        key: [each.strip() for each in values if isinstance(each, str) and each.strip()]
        for key, values in lists
    }


def todos(text: str) -> Reading | None:
    if not ((found := FRONT_MATTER.match(text[:_LONGEST])) and re.search(r"(?m)^todos: *\n *- ", found[1])):
        return None
    table, body = _table("it", text)
    items = []
    for facts in map(_facts, table.get("todos") or ()):
        label, title, status = (" ".join(facts.get(key, ())) for key in ("id", "content", "status"))
        items.append(item := Item(1, " ".join(title.split()), label=label, state=state_of(status)))
        item.named = [(each, each) for each in facts.get("dependencies", ())]
    steps = [] if any(item.named for item in items) else [[item] for item in items]
    title, overview = (" ".join(_facts(table).get(key, ())) for key in ("name", "overview"))
    return Reading("Cursor's todos", items, steps, title, f"{overview}\n\n{body}".strip(), is_a_tracker=True)


def read(texts: Mapping[str, str], agents: Sequence[str]) -> Reading:
    """By the name of each file."""
    reading, parents = Reading("Backlog.md", [], is_a_tracker=True), dict[Item, str]()
    for name, text in texts.items():
        if not is_a_task(text):
            reading.left_out.append(LeftOut(1, f"{one_line(name)}, which has no id, title and status"))
            continue
        table, body = _table(name, text)
        facts = _facts(table)
        label, title, status, priority, parent = (
            " ".join(facts.get(key, ())) for key in ("id", "title", "status", "priority", "parent_task_id")
        )
        if not title:
            raise Refused(f"{one_line(name)} has no title.", remedy="Give it one.")
        item = Item(
            1, title, description=body, label=label, state=state_of(status), priority=priority_of(priority)
        )
        item.named = [(each, each) for each in facts.get("dependencies", ())]
        item.owner = next(
            (
                each
                for each in agents
                for name in facts.get("assignee", ())
                if name.lstrip("@").lower() == each.lower()
            ),
            "",
        )
        reading.items.append(item)
        parents[item] = parent.lower()
    by_label = {item.label.lower(): item for item in reading.items}
    for item, parent in parents.items():
        if (above := by_label.get(parent)) and item not in above.lineage():
            item.parent = above
    reading.items.sort(key=lambda item: [each.zfill(9) for each in re.findall(r"\d+", item.label)])
    return reading
