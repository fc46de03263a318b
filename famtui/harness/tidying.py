"""Taking out of the user's files the paths of this machine that earlier releases put in. Their own edits stay."""

import os
from contextlib import suppress

from msgspec.structs import replace

from famstore import git
from famstore.disk import codec
from famstore.errors import Damaged
from famstore.team.steps import Step, Undo, edit
from famtui.harness.site import Config, holds_a_path

_WHAT = "takes famtui's entries out again"


def _text(data: bytes | None) -> str:
    return codec.decode_text(data or b"", "replace")


def untracked(config: Config) -> list[Step]:
    data = config.place.read(config.path)
    return (
        edit(_WHAT, config.place.top / config.path, data, config.unmerged)
        if holds_a_path(_text(data))
        else []
    )


def _staged(config: Config, committed: str) -> list[Step]:
    top, name = config.place.top, config.path
    before = git.blob(top, "", name) or b""
    if not holds_a_path(_text(before)):
        return []
    after = codec.encode_like(config.unmerged(_text(before), committed), before)

    def run(undo: Undo) -> None:
        mode, old, *_ = git.run(top, "ls-files", "--stage", *git.literal(name)).split()
        new = git.run(top, "hash-object", "-w", "--stdin", feed=os.fsdecode(after))
        undo.by(git.run, top, "update-index", "--cacheinfo", f"{mode},{old},{name}")
        git.run(top, "update-index", "--cacheinfo", f"{mode},{new},{name}")

    return [Step("update", f"{_WHAT}, in what is staged", top / name, run)]


def tracked(config: Config) -> list[Step]:
    """What is committed already is the user's to change."""
    top, name = config.place.top, config.path
    if config.place.planned_from or holds_a_path(committed := _text(git.blob(top, "HEAD", name))):
        return []
    steps = []
    with suppress(Damaged):
        if holds_a_path(_text(data := config.place.read(name))):
            steps += edit(_WHAT, top / name, data, lambda text: config.unmerged(text, committed))
        steps += _staged(config, committed)
    return [replace(step, tracked=True) for step in steps]
