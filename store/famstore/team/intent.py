"""What each agent says it is working on: one line, replaced at will."""

from pathlib import Path

from msgspec import Struct

from famstore.disk import codec
from famstore.errors import Refused
from famstore.fam import journal
from famstore.fam.handles import Agent, Fam
from famstore.fam.records import Time
from famstore.text import headline

LONGEST = 500


class Intent(Struct, frozen=True):
    actor: str
    text: str
    ts: Time


def _path(fam: Fam, actor: str) -> Path:
    return fam.own / "intent" / f"{actor}.json"


def declare(agent: Agent, text: str) -> Intent:
    """An empty text clears it."""
    fam = agent.writable()
    codec.check_value(text, "intent")
    if len(text) > LONGEST:
        raise Refused(
            f"The intent is longer than the limit of {LONGEST} characters.", remedy="Say it in a line."
        )
    intent = Intent(agent.name, text.strip(), fam.clock())
    fam.write(_path(fam, agent.name), codec.encode(intent))
    journal.record(agent, "intend", "agent", agent.name, summary=headline(text) or "nothing")
    return intent


def of(fam: Fam, actor: str) -> Intent | None:
    intent = codec.load(_path(fam, actor), Intent, actor=actor)
    return intent if intent and intent.text else None
