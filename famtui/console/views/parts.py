"""The parts that details share: a payload, an outcome, a timeline and a list of items."""

from collections.abc import Sequence

from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.fam.records import SUMMARY_KEYS
from famstore.oversight.findings.items import Target, id_of, record_of, type_of
from famstore.text import clock_time, short
from famtui.console.content import GAP, Block, Detail, Part, fact, heading, line, text_parts
from famtui.console.tones import DIM, PLAIN, STRONG
from famtui.console.views.view import Scene

MOST_LISTED = 50


def as_text(value: object) -> str:
    return value if isinstance(value, str) else codec.encode(value, indent=2).decode()


def payload_parts(payload: Json) -> list[Part]:
    """The prose first, then whatever else the payload holds."""
    prose = [key for key in SUMMARY_KEYS if isinstance(payload.get(key), str)]
    parts: list[Part] = []
    for key in prose:
        parts += [(GAP,)] if not parts else []
        parts += text_parts(payload[key], STRONG if key in ("subject", "title") else PLAIN)
    rest = {key: as_text(value) for key, value in payload.items() if key not in prose}
    if rest:
        parts += [(GAP,), *text_parts("\n".join(f"{key}: {value}" for key, value in rest.items()), DIM)]
    return parts


def history_parts(item: Target, scene: Scene) -> list[Part]:
    moments = type_of(item).history(scene.fam, item)[-MOST_LISTED:]
    lines = [(fact(clock_time(ts, scene.now), words, width=7),) for ts, words in moments]
    return [(GAP,), *lines] if lines else []


def reason_alone(item: Target, scene: Scene, why: Part) -> Detail:
    """For an item whose own detail would only repeat the finding's reason."""
    return Detail(parts=[why, *history_parts(item, scene)])


def outcome_parts(title: str, value: object) -> list[Part]:
    match value:
        case None:
            return []
        case {"answered_by": str(answer), **rest} if not rest:
            value = f"Answered in message {short(answer)}."
        case {"forwarded_to": str(names), "forwarded_as": str(copy), **rest} if not rest:
            value = f"Forwarded to {names} as message {short(copy)}."
    return [heading(title), *text_parts(as_text(value))]


def arranged(why: Part, facts: Sequence[Block], payload: Json) -> list[Part]:
    """Under a reason the words come first, since a small terminal has room for little else."""
    if why:
        return [why, *payload_parts(payload), (GAP, *facts)]
    return [tuple(facts), *payload_parts(payload)]


def listed_items(items: Sequence[object]) -> list[Part]:
    parts: list[Part] = [(GAP,)]
    for record in map(record_of, items[:MOST_LISTED]):
        if summary := getattr(record, "summary", ""):
            parts.append((fact(short(id_of(record)), summary, width=10),))
        else:
            parts.append((line(id_of(record)),))
    if len(items) > MOST_LISTED:
        parts.append((line((f"and {len(items) - MOST_LISTED:,} more", DIM)),))
    return parts
