"""The parts that details share: a payload, an outcome, a timeline and a list of items."""

import re
from collections.abc import Iterable, Iterator, Sequence

from famstore.disk.codec import Json
from famstore.evidence.observation import Observation
from famstore.fam.records import SUMMARY_KEYS
from famstore.oversight.findings.items import Target, id_of, record_of, type_of
from famstore.pipeline import Stage
from famstore.text import clock_time, short
from famtui.console.content import GAP, Block, Detail, Part, Span, fact, heading, line, text_parts
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, PLAIN, STRONG, WARN
from famtui.console.views.view import Scene

MOST_LISTED = 50
_LONG_ID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}")
_FENCED = re.compile(
    r"^ *+(?P<fence>`{3,}+|~{3,}+) *+(?P<language>[\w+#-]++).*+\n(?P<code>(?:.*+\n){1,500}?)(?= *+(?P=fence))",
    re.M,
)


def _in_words(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    text = str(value) if value not in ("", [], {}) else "none"
    return short(text) if _LONG_ID.fullmatch(text) else text


def _outline(value: object, indent: str = "") -> Iterator[str]:
    """Any JSON as lines that a person can read. `v` shows it as it is stored."""
    if isinstance(value, dict):
        entries = [
            (f"{key.replace('_', ' ').removesuffix(' id').capitalize()}:", each)
            for key, each in value.items()
        ]
    else:
        entries = [("-", each) for each in value] if isinstance(value, list) else [("", value)]
    for label, each in entries:
        if each and isinstance(each, dict | list):
            yield from (f"{indent}{label}", *_outline(each, f"{indent}  "))
        else:
            yield f"{indent}{label} {_in_words(each)}" if label else _in_words(each)


def prose_parts(text: str) -> list[Part]:
    """As it was typed, with colours in its fenced code."""
    parts, done = list[Part](), 0
    for fence in _FENCED.finditer(text[:100_000]):
        if len(code := fence["code"]) < 20_000:
            parts += text_parts(text[done : fence.start("code")])
            parts.append(
                (Block((code.replace("\r\n", "\n").removesuffix("\n"),), language=fence["language"]),)
            )
            done = fence.end("code")
    return parts + text_parts(text[done:])


def payload_parts(payload: Json, *, is_notice: bool = False) -> list[Part]:
    """The prose first, then whatever else the payload holds. A notice's prose has said all of that."""
    prose = [key for key in SUMMARY_KEYS if isinstance(payload.get(key), str)]
    parts: list[Part] = [(GAP,)] if prose else []
    for key in prose:
        parts += (
            text_parts(payload[key], STRONG) if key in ("subject", "title") else prose_parts(payload[key])
        )
    rest = {
        key: value
        for key, value in payload.items()
        if key not in prose and (not is_notice or key == "output")
    }
    if rest:
        parts += [(GAP,), *text_parts("\n".join(_outline(rest)), DIM)]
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
    return [heading(title), *prose_parts(value if isinstance(value, str) else "\n".join(_outline(value)))]


def arranged(why: Part, facts: Sequence[Block], words: list[Part]) -> list[Part]:
    """Under a reason the words come first, since a small terminal has room for little else."""
    if why:
        return [why, *words, (GAP, *facts)]
    return [tuple(facts), *words]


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


_STAGE_TONES = {
    **dict.fromkeys((Stage.READY, Stage.IN_REVIEW, Stage.APPROVED), ACCENT),
    **dict.fromkeys((Stage.CAN_MERGE, Stage.ON_THE_TRAIN), GOOD),
    **dict.fromkeys((Stage.NOT_PROPOSED, Stage.SENT_BACK, Stage.HELD, Stage.LEFT_OUT), WARN),
}


def staged(stage: Stage) -> Span:
    return str(stage), _STAGE_TONES.get(stage, DIM)


def evidence_blocks(evidence: Iterable[Observation]) -> list[Block]:
    tones = {"!": WARN, "✓": GOOD, "·": DIM}
    return [
        Block(
            (
                (
                    "Held: " * each.holds + each.text,
                    BAD if each.holds else WARN if each.is_a_concern else PLAIN,
                ),
            ),
            (f"  {each.mark} ", tones[each.mark]),
        )
        for each in evidence
    ]
