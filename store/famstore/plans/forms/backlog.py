"""Backlog.md: one file for each task, with its facts in the front matter."""

import re
from collections.abc import Mapping, Sequence

from famstore.errors import Refused
from famstore.plans.forms.trackers import priority_of, state_of
from famstore.plans.plan import Item, LeftOut, Reading
from famstore.plans.source import FRONT_MATTER
from famstore.text import one_line

_LONGEST = 2**16


def is_a_task(text: str) -> bool:
    found = FRONT_MATTER.match(text[:_LONGEST])
    return bool(found and all(re.search(rf"(?m)^{key}:", found[1]) for key in ("id", "title", "status")))


def _facts(name: str, text: str) -> tuple[dict[str, list[str]], str]:
    """Each as a list of texts, and then the body. Backlog.md writes `@ada` with no quotes, which YAML forbids."""
    import yaml

    found = FRONT_MATTER.match(text)
    assert found
    try:
        table = yaml.load(
            re.sub(r"(?m)(^\s*- +|: +|\[ *|, *)(@[\w.-]+)(?= *($|[,\]]))", r'\1"\2"', found[1]),
            yaml.BaseLoader,
        )
    except (yaml.YAMLError, RecursionError) as error:
        raise Refused(f"the front matter of {name} is not YAML ({one_line(str(error))}).") from error
    lists = (
        (key, value if isinstance(value, list) else [value])
        for key, value in (table.items() if isinstance(table, dict) else ())
    )
    body = re.sub(r"(?m)^<!-- [A-Z_:]+ -->\n?", "", text[found.end() :])
    return {
        key: [each.strip() for each in values if isinstance(each, str) and each.strip()]
        for key, values in lists
    }, body.strip()


def read(texts: Mapping[str, str], agents: Sequence[str]) -> Reading:
    """By the name of each file."""
    reading, parents = Reading("Backlog.md", [], is_a_tracker=True), dict[Item, str]()
    for name, text in texts.items():
        if not is_a_task(text):
            reading.left_out.append(LeftOut(1, f"{one_line(name)}, which has no id, title and status"))
            continue
        facts, body = _facts(name, text)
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
