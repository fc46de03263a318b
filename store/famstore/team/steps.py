"""A plan of changes to the operator's machine.

Everything is read and checked while planning, so a refusal comes before the first change, a dry run
shows exactly what would happen, and a second run has no steps.
"""

import os
from collections.abc import Callable
from pathlib import Path

import tomlkit
from msgspec import Struct
from tomlkit.exceptions import TOMLKitError

from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam import repo


class Step(Struct, frozen=True):
    action: str
    """create or update"""
    what: str
    path: Path
    run: Callable[[], object]
    tracked: bool = False
    """Git tracks the file, so the change will show as the operator's."""


def _write(path: Path, data: bytes) -> None:
    """Through a link, and with the file's own permissions, as an editor would."""
    path = repo.real(path)
    found = files.status(path)
    with files.staged(path.parent, data) as ready, files.explained("write", path):
        if found:
            os.chmod(ready, found.st_mode)
        files.move(ready, path)


def read_existing(path: Path) -> bytes | None:
    try:
        return files.read(path)
    except Damaged as damage:
        raise unparsable(path, damage) from damage


def unparsable(path: Path, damage: Damaged) -> Refused:
    return Refused(f"Can't merge into {path}: {damage.cause}.", remedy="Correct it, and run init again.")


def _edited(path: Path, before: bytes | None, change: Callable[[str], str]) -> bytes | None:
    """None if `change` leaves the text as it is. The encoding and the line ends stay."""
    try:
        old = codec.decode_text(before or b"")
        new = change(old)
    except Damaged as damage:
        raise unparsable(path, damage) from damage
    return None if new == old else codec.encode_like(new, before or b"")


def edit(
    what: str, path: Path, before: bytes | None, change: Callable[[str], str], *, tracked: bool = False
) -> list[Step]:
    """The step that applies `change` to a file's text, if that changes it."""

    def run() -> None:
        # Read again: a checkout hook or filter may have filled a new worktree with more than its commit holds.
        if (data := _edited(path, read_existing(path), change)) is not None:
            _write(path, data)

    if _edited(path, before, change) is None:
        return []
    return [Step("create" if before is None else "update", what, path, run, tracked)]


def parse_toml(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except (TOMLKitError, RecursionError) as error:
        raise Damaged(f"it is not TOML ({error})") from error
