"""A plan of changes to the operator's machine, made all or not at all.

Everything is read and checked while planning, so a refusal comes before the first change, a dry run shows exactly
what would happen, and a second run has no steps. If a step fails, those before it are undone. After a kill, the
next plan has the steps that are left.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import tomlkit
from msgspec import Struct
from tomlkit.exceptions import TOMLKitError

from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam import repo
from famstore.text import listed


class Undo:
    """A step says how to undo each change before it makes it."""

    def __init__(self, stack: ExitStack, lasting: Iterable[str]) -> None:
        self._stack = stack
        self.lasting = list(lasting)

    def cannot(self, what: str) -> None:
        self.lasting.append(what)

    def by(self, action: Callable[..., object], *arguments: object) -> None:
        def quietly() -> None:
            with suppress(Refused, OSError):  # the rest is undone all the same
                action(*arguments)

        self._stack.callback(quietly)

    def keep_folders(self, path: Path) -> None:
        """Those above it that are still to be made."""
        for folder in reversed([folder for folder in path.parents if not files.exists(folder)]):
            self.by(os.rmdir, folder)

    def keep(self, path: Path) -> None:
        """Put this file back as it is now."""
        path = repo.real(path)
        self.keep_folders(path)
        before = read_existing(path)
        self.by(files.remove, path) if before is None else self.by(_write, path, before)

    def write(self, path: Path, data: bytes) -> None:
        self.keep(path)
        _write(path, data)


class Step(Struct, frozen=True):
    action: str
    """create, update or remove"""
    what: str
    path: Path
    run: Callable[[Undo], object]


def carry_out(steps: Iterable[Step], lasting: Iterable[str] = ()) -> None:
    """`lasting` is what has been done already, and stays."""
    with ExitStack() as stack:
        undo = Undo(stack, lasting)
        for step in steps:
            try:
                with files.explained("write", step.path):
                    step.run(undo)
            except Refused as refusal:
                but = f", but for {listed(undo.lasting)}" if undo.lasting else ""
                raise Refused(
                    refusal.cause, remedy=f"Nothing was changed{but}. {refusal.remedy}".strip()
                ) from refusal
        stack.pop_all()


def _write(path: Path, data: bytes) -> None:
    """Through a link, and with the file's own permissions, as an editor would."""
    path = repo.real(path)
    found, ready = files.status(path), path.with_name(f"{files.STAGING_PREFIX}{path.name}")
    files.remove(ready)  # a kill may have left it
    try:
        files.create(ready, data)
        if found:
            os.chmod(ready, found.st_mode)
        files.move(ready, path)
    finally:
        files.remove(ready)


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


def edit(what: str, path: Path, before: bytes | None, change: Callable[[str], str]) -> list[Step]:
    """The step that applies `change` to a file's text, if that changes it."""

    def run(undo: Undo) -> None:
        # Read again: a checkout hook or filter may have filled a new worktree with more than its commit holds.
        if (data := _edited(path, read_existing(path), change)) is not None:
            undo.write(path, data)

    if _edited(path, before, change) is None:
        return []
    return [Step("create" if before is None else "update", what, path, run)]


def parse_toml(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except (TOMLKitError, RecursionError) as error:
        raise Damaged(f"it is not TOML ({error})") from error
