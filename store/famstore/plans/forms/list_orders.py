"""The orders that a file implies, as steps."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby

import msgspec

from famstore.plans.outline import Outline, Section, plain, span
from famstore.plans.plan import Item, refusal

PHASE = re.compile(
    r"(?i)(?:phase|stage|milestone|sprint|wave|week|day|part|chunk) +(\d+(?:\.\d+)*[a-z]?|[A-Z]\b|[IVX]+\b)"
)
Steps = list[list[Item]]


class _Wave(msgspec.Struct):
    tasks: list[str | int | float]


class _Graph(msgspec.Struct):
    waves: list[_Wave]


def note_phases(sections: Mapping[Item, Section]) -> None:
    for item, section in sections.items():
        phases = (
            each
            for each in section.lineage()
            if PHASE.match(plain(each.title))
            or re.match(r"(?i)(final|polish) phase|phase n\b", plain(each.title))
        )
        item.phase = next((each.start + 1 for each in phases), 0)


def _leaves(items: Sequence[Item]) -> list[Item]:
    parents = {item.parent for item in items}
    return [item for item in items if item not in parents]


def by_phase(items: Sequence[Item]) -> Steps:
    """What is outside every phase waits for none."""
    return [list(step) for phase, step in groupby(items, lambda item: item.phase) if phase]


def as_written(items: Sequence[Item]) -> Steps:
    """Neighbours under one heading that are marked [P] are one step."""
    return [
        list(step) for _, step in groupby(items, lambda item: item.heading if item.is_side_by_side else item)
    ]


def _graph(outline: Outline) -> _Graph | None:
    for _, node, _ in outline.blocks("fence", "paragraph"):
        if '"waves"' in (text := outline.text(span(node))):
            with suppress(msgspec.MsgspecError, RecursionError, UnicodeError):
                return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=_Graph)
            remedy = 'Write them as {"waves": [{"id": 0, "tasks": ["1.1"]}]}, or take them out.'
            raise refusal(span(node).start + 1, "these waves can't be read.", remedy)
    return None


def by_waves(outline: Outline, items: Sequence[Item]) -> Steps:
    """An item that no wave names, such as a checkpoint, comes after all that is written before it."""
    if not (graph := _graph(outline)):
        return []
    waves = {str(label): number for number, wave in enumerate(graph.waves) for label in wave.tasks}
    steps, latest = defaultdict[tuple[int, int], list[Item]](list), -1
    headings = {item.label.rpartition(".")[0] for item in items}
    for item in (item for item in _leaves(items) if item.label not in headings):
        names = (*(each.label for each in item.lineage()), item.label.rpartition(".")[0])
        wave = next((waves[name] for name in names if name in waves), None)
        latest = max(latest, wave if wave is not None else -1)
        steps[(latest, item.line) if wave is None else (wave, 0)].append(item)
    return [steps[key] for key in sorted(steps)]
