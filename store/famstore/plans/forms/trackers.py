"""The JSON of Task Master, Ralph and beads."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.errors import Damaged, Refused
from famstore.plans.plan import TO_DRAFT, Item, LeftOut, Reading, State, refusal
from famstore.text import listed, one_line

_STATES = {
    **dict.fromkeys(("done", "completed", "complete", "closed", "review"), State.DONE),
    **dict.fromkeys(("cancelled", "canceled", "tombstone", "wontdo", "pinned"), State.OPTIONAL),
    **dict.fromkeys(("deferred", "draft", "onhold"), State.DEFERRED),
}
_PRIORITIES = {"critical": 2, "high": 1, "low": -1}
_NO_WORK = ("message", "gate", "molecule", "milestone", "event", "agent", "role")


def state_of(status: object) -> State:
    return _STATES.get(re.sub(r"[\W_]", "", str(status).lower()), State.OPEN)


def priority_of(word: object) -> int:
    return _PRIORITIES.get(str(word).lower(), 0)


def _words(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return "\n".join(f"- {_words(each)}" for each in value)
    return "" if value is None else value.strip() if isinstance(value, str) else codec.encode(value).decode()


def _many(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _item(fields: object, line: int, parts: dict[str, str]) -> Item:
    """`parts` has the fields of its description, each with its heading."""
    if not isinstance(fields, dict) or not isinstance(title := fields.get("title"), str) or not title.strip():
        raise refusal(line, "an item here has no title.", "Give it one, or take it out.")
    said = ((heading, _words(fields.get(key))) for key, heading in parts.items())
    description = "\n\n".join(f"{heading}\n{text}".strip() for heading, text in said if text)
    item = Item(line, " ".join(title.split()), description=description, label=_words(fields.get("id")))
    item.state = state_of(fields.get("status"))
    return item


def _with_lines(text: str, records: Sequence[object]) -> Iterator[tuple[Any, int]]:
    """Each with the line of its title, as near as can be told."""
    place, line = 0, 1
    for record in records:
        title = record.get("title") if isinstance(record, dict) else None
        if (
            isinstance(title, str)
            and (found := text.find(json.dumps(title, ensure_ascii=False), place, place + 200_000)) >= 0
        ):
            place, line = found + 1, line + text.count("\n", place, found + 1)
        yield record, line


def _subtask(fields: object, line: int) -> str:
    one = _item(fields, line, {"description": "", "details": "", "testStrategy": "How to test it:"})
    body = f"\n{one.description}".replace("\n", "\n  ") if one.description and one.state is State.OPEN else ""
    return f"- [{' ' if one.state is State.OPEN else 'x'}] {one.title}{body}"


def task_master(text: str, document: Json) -> Reading | None:
    tags = {
        name: tag["tasks"]
        for name, tag in document.items()
        if isinstance(tag, dict) and isinstance(tag.get("tasks"), list)
    }
    tags = {"master": document["tasks"]} if isinstance(document.get("tasks"), list) else tags
    live = [
        name
        for name, tasks in tags.items()
        if any(not isinstance(each, dict) or state_of(each.get("status")) is State.OPEN for each in tasks)
    ]
    if not tags or any(
        isinstance(each, dict) and "label" in each and "title" not in each
        for each in next(iter(tags.values()))
    ):
        return None
    if len(live) > 1 and "master" not in live:
        raise Refused(
            f"the tags {one_line(listed(live))} each have open tasks.",
            remedy="Copy one of them to a file of its own.",
        )
    name = "master" if "master" in live else next(iter(live or tags))
    reading = Reading("Task Master", [], title=name * (name != "master"), is_a_tracker=True)
    for fields, line in _with_lines(text, tags[name]):
        item = _item(fields, line, {"description": "", "details": "", "testStrategy": "How to test it:"})
        if subtasks := [_subtask(each, line) for each in _many(fields.get("subtasks"))]:
            item.description = "\n".join([item.description, "", "Subtasks:", *subtasks]).strip()
        awaited = (_words(each).partition(".")[0] for each in _many(fields.get("dependencies")))
        item.named = [(each, each) for each in awaited if each != item.label]
        item.priority = priority_of(fields.get("priority"))
        reading.items.append(item)
    for other in (other for other in live if other != name):
        line = text.count("\n", 0, max(text.find(json.dumps(other)), 0)) + 1
        reading.left_out.append(LeftOut(line, f"The tag {one_line(other, 80)}, which has open tasks too"))
    return reading


def ralph(text: str, document: Json) -> Reading | None:
    if not isinstance(stories := document.get("userStories"), list):
        return None
    ranks: dict[Item, float] = {}
    for fields, line in _with_lines(text, stories):
        item = _item(
            fields, line, {"description": "", "acceptanceCriteria": "Acceptance criteria:", "notes": "Notes:"}
        )
        item.state = State.DONE if str(fields.get("passes")).lower() == "true" else item.state
        item.named = [
            (each, each) for each in map(_words, _many(fields.get("dependsOn") or fields.get("dependencies")))
        ]
        rank = _words(fields.get("priority"))
        ranks[item] = float(rank) if re.fullmatch(r"-?\d{1,9}(\.\d+)?", rank) else float("inf")
    steps = [[item] for item in sorted(ranks, key=ranks.__getitem__)]
    about = (
        f"{key}: {_words(value)}"
        for key, value in document.items()
        if key not in ("userStories", "branchName")
    )
    return Reading(
        "Ralph",
        list(ranks),
        steps,
        one_line(_words(document.get("project"))),
        "\n".join(about),
        is_a_tracker=True,
    )


def _lines(text: str) -> Iterator[tuple[int, Json]]:
    for number, line in ((n, each) for n, each in enumerate(text.split("\n"), 1) if each.strip()):
        try:
            yield number, codec.decode_object(line.encode(errors="surrogatepass"))
        except Damaged as damage:
            raise refusal(number, f"{damage.cause}.") from damage


def beads(records: Iterable[tuple[int, Json]]) -> Reading:
    parts = {
        "description": "",
        "design": "Design:",
        "acceptance_criteria": "Acceptance criteria:",
        "notes": "Notes:",
    }
    issues: dict[str, tuple[int, Json]] = {}
    for line, fields in (each for each in records if each[1].get("_type", "issue") == "issue"):
        if (twin := issues.setdefault(key := _words(fields.get("id")) or str(line), (line, fields)))[
            1
        ] != fields:
            raise refusal(line, f"the id {one_line(key, 80)} is on line {twin[0]} too.", "Keep one of them.")
    items = {key: _item(fields, line, parts) for key, (line, fields) in issues.items()}
    for key, item in items.items():
        fields = issues[key][1]
        item.priority = 2 - int(rank) if (rank := _words(fields.get("priority"))) in tuple("01234") else 0
        if item.state is State.OPEN and (
            fields.get("issue_type") in _NO_WORK or fields.get("is_template") or fields.get("ephemeral")
        ):
            item.state = State.OPTIONAL
        for link in (each for each in _many(fields.get("dependencies")) if isinstance(each, dict)):
            other, kind = _words(link.get("depends_on_id")), link.get("type", "blocks")
            if kind in ("blocks", "waits-for", "conditional-blocks"):
                item.named.append((other, other))
            elif kind == "parent-child" and other in items and item not in items[other].lineage():
                item.parent = items[other]
    return Reading("beads", list(items.values()), is_a_tracker=True)


def read(text: str) -> Reading:
    first = text.lstrip().partition("\n")[0].rstrip()
    if (
        first.endswith("}")
        and re.search(r'"(title|_type)"', first)
        and not re.search(r'"(tasks|userStories)" *: *\[', first)
    ):
        return beads(_lines(text))
    document = codec.decode(text.encode(errors="surrogatepass"))
    if isinstance(document, list) and all(
        isinstance(each, dict) and "issue_type" in each for each in document
    ):
        return beads(
            (line, fields) for fields, line in _with_lines(text, document)
        )  # as `bd list --json` has them
    found = [
        each for form in (task_master, ralph) if isinstance(document, dict) and (each := form(text, document))
    ]
    if len(found) != 1:
        cause = (
            "it could be Task Master's or Ralph's."
            if found
            else "it is JSON, but not Task Master's, Ralph's or beads'."
        )
        raise Refused(cause, remedy=TO_DRAFT)
    return found[0]
