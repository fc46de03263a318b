"""A file or a folder as a plan. Its structure says which form it is, whatever its name."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.plans import ordering
from famstore.plans.forms import front_matter, markdown, trackers
from famstore.plans.plan import TO_DRAFT, Plan, Reading
from famstore.plans.test_first import Begun
from famstore.programs import BROKERED
from famstore.sandbox import inside
from famstore.text import uncoloured

_MOST_BYTES, _MOST_LINES = 4 * 2**20, 50_000
_LONGEST_LINE = 100_000


def _reading(text: str, agents: Sequence[str]) -> Reading:
    text = re.sub(r"(?s)\A(\s*)```jsonl? *(\n.*\n)```\s*\Z", r"\1\2", uncoloured(text))
    if re.match(r'\s*(\{|\[\s*[{"\]](?! \S))', text):
        try:
            return trackers.read(text)
        except Damaged as damage:
            raise Refused(f"{damage.cause}.", remedy=TO_DRAFT) from damage
    if len(text) > _MOST_BYTES:
        raise Refused("it is over 4 MiB.", remedy="Split it.")
    if text.count("\n") > _MOST_LINES or max(map(len, text.split("\n"))) > _LONGEST_LINE:
        raise Refused(
            f"it has over {_MOST_LINES:,} lines, or one of over {_LONGEST_LINE:,} characters.",
            remedy="Split it.",
        )
    if todos := front_matter.todos(text):
        return todos
    return (
        front_matter.read({"it": text}, agents)
        if front_matter.is_a_task(text)
        else markdown.read(text, agents)
    )


def parse(text: str, agents: Sequence[str], order: bool | None = None) -> Plan:
    return ordering.plan_of(_reading(text, agents), order, {})


def _contents(path: Path) -> bytes | None:
    """A confined run lends the file that it has opened, since its path may lead anywhere out here."""
    if BROKERED not in os.environ:
        return files.read(path)
    return os.pread(int(lent), _MOST_BYTES + 1, 0) if (lent := os.environ.get(inside.LENT_FILE)) else None


def _text(path: Path) -> str:
    if (data := _contents(path)) is None:
        raise Refused("there is no such file.")
    if len(data) > _MOST_BYTES:
        raise Refused("it is over 4 MiB.", remedy="Split it.")
    return codec.decode_text(data)


def _folder(path: Path, agents: Sequence[str]) -> Reading:
    """Backlog.md's `tasks`, or a folder above that."""
    folder = next((each for each in (path / "backlog/tasks", path / "tasks") if each.is_dir()), path)
    names = sorted(name for name in files.listing(folder) if name.lower().endswith(".md"))
    if len(names) > ordering.MOST_TASKS:
        raise Refused(f"it has over {ordering.MOST_TASKS:,} files.", remedy="Split it.")
    texts = {}
    for name in names:
        try:
            texts[name] = _text(folder / name)
        except Refused as refusal:
            raise Refused(f"{name}: {refusal.cause.rstrip('.')}.", remedy=refusal.remedy) from refusal
    if not (reading := front_matter.read(texts, agents)).items:
        raise Refused("it is a folder, and has none of Backlog.md's tasks.", remedy="Name the plan's file.")
    return reading


def read(path: Path, agents: Sequence[str], order: bool | None = None, begun: Begun | None = None) -> Plan:
    """Each refusal names the file."""
    try:
        is_a_folder = BROKERED not in os.environ and path.is_dir()
        found = _folder(path, agents) if is_a_folder else _reading(_text(path), agents)
        return ordering.plan_of(found, order, begun or {})
    except Refused as refusal:
        cause, remedy = (
            (f"{refusal.cause}.", TO_DRAFT)
            if isinstance(refusal, Damaged)
            else (refusal.cause, refusal.remedy)
        )
        raise Refused(
            f"{path}{', ' if cause.startswith('line ') else ': '}{cause}", remedy=remedy
        ) from refusal
