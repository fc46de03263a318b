"""An agent program's conversations: its last one, and the one that each recent task and review has had."""

import re
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec
from famstore.fam import repo
from famstore.fam.handles import Fam, Writer
from famstore.loops import status

KEPT = 200
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")  # never taken for a flag


class _Topics(Struct):
    conversations: dict[str, str] = {}


def _last_path(fam: Fam, actor: str) -> Path:
    return status.folder(fam, actor) / "conversation"


def _topics_path(fam: Fam, actor: str) -> Path:
    return status.folder(fam, actor) / "topics.json"


def _topics(fam: Fam, actor: str) -> dict[str, str]:
    return (codec.load(_topics_path(fam, actor), _Topics) or _Topics()).conversations


def checked(conversation: str) -> str:
    return conversation if _ID.fullmatch(conversation) else ""


def of(fam: Fam, actor: str, topic: str = "") -> str:
    """With no topic, the last. Empty if none is known."""
    known = _topics(fam, actor).get(topic, "") if topic else repo.read_line(_last_path(fam, actor))
    return checked(known)


def _keep(writer: Writer, topics: dict[str, str]) -> None:
    latest = _Topics(dict(list(topics.items())[-KEPT:]))
    writer.writable().write(_topics_path(writer.fam, writer.name), codec.encode(latest))


def remember(writer: Writer, conversation: str, topic: str = "") -> None:
    fam, name = writer.fam, writer.name
    if not _ID.fullmatch(conversation):
        return
    if conversation != of(fam, name):
        writer.writable().write(_last_path(fam, name), conversation.encode())
    if topic and conversation != of(fam, name, topic):
        _keep(writer, _topics(fam, name) | {topic: conversation})


def forget(writer: Writer, *conversations: str) -> None:
    """They are full, or gone."""
    if of(writer.fam, writer.name) in conversations:
        writer.writable().write(_last_path(writer.fam, writer.name), b"")
    _keep(writer, {k: v for k, v in _topics(writer.fam, writer.name).items() if v not in conversations})
