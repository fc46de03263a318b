"""Taking out of the user's files the paths of this machine that earlier releases put in. Their own edits stay."""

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


def tracked(config: Config) -> list[Step]:
    """What is committed already is the user's to change."""
    top, name = config.place.top, config.path
    data = None if config.place.planned_from else config.place.read(name)
    if not holds_a_path(_text(data)):
        return []
    committed = _text(git.blob(top, "HEAD", name))
    if holds_a_path(committed):
        return []
    steps = []
    with suppress(Damaged):
        steps = edit(_WHAT, top / name, data, lambda text: config.unmerged(text, committed))
    was_staged = holds_a_path(_text(git.blob(top, "", name)))
    is_all_staged = was_staged and git.ask(top, "diff", "--quiet", *git.literal(name)) is not None

    def run(undo: Undo) -> None:
        steps[0].run(undo)
        if is_all_staged:
            git.run(top, "add", *git.literal(name))

    return [replace(step, run=run, tracked=True) for step in steps]
