"""An agent's notes to its future self. Every save is a new version, so none can destroy another."""

import re
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files, locks
from famstore.errors import NotFound, Refused
from famstore.fam import journal
from famstore.fam.handles import Agent, Fam
from famstore.text import headline

_NAME = re.compile(r"(\d{6,})-(\d+)\.md")


class Version(Struct, frozen=True):
    version: int
    ts: float
    text: str


def _folder(fam: Fam, actor: str) -> Path:
    return fam.own / "context" / actor


def _saved(fam: Fam, actor: str) -> dict[int, re.Match[str]]:
    return {
        int(match[1]): match for name in files.names(_folder(fam, actor)) if (match := _NAME.fullmatch(name))
    }


def _load(fam: Fam, actor: str, name: re.Match[str]) -> Version:
    return Version(
        int(name[1]), int(name[2]), codec.decode_text(files.read(_folder(fam, actor) / name[0]) or b"")
    )


def save(agent: Agent, text: str) -> Version:
    text = codec.masked(text)
    fam = agent.writable()
    if not text.strip():
        raise Refused("The context is empty, so it was not saved.", remedy="Give the text to keep.")
    codec.check_value(text, "context")
    files.make_folder(folder := _folder(fam, agent.name))
    with locks.locked(folder):
        saved = Version(max(_saved(fam, agent.name), default=0) + 1, int(fam.clock()), text)
        fam.write(folder / f"{saved.version:06d}-{saved.ts:.0f}.md", text.encode())
    journal.record(agent, "save", "agent", agent.name, summary=f"its context: {headline(text)}")
    return saved


def show(fam: Fam, actor: str, version: int | None = None) -> Version | None:
    """The latest version unless one is named. None if nothing was ever saved."""
    saved = _saved(fam, actor)
    if version is not None and version not in saved:
        raise NotFound(f"There is no version {version} of {actor}'s context.", remedy="Look at its history.")
    return _load(fam, actor, saved[version or max(saved)]) if saved else None


def history(fam: Fam, actor: str, most: int = 50) -> list[Version]:
    """Newest first."""
    saved = _saved(fam, actor)
    return [_load(fam, actor, saved[number]) for number in sorted(saved, reverse=True)[:most]]


def restore(agent: Agent, version: int | None = None) -> Version:
    """Save an earlier version again, as the latest. With no number, the one before the latest."""
    numbers = sorted(_saved(agent.fam, agent.name))
    if version is None and len(numbers) < 2:
        raise NotFound("There is no earlier version to restore.")
    earlier = show(agent.fam, agent.name, numbers[-2] if version is None else version)
    assert earlier
    return save(agent, earlier.text)
