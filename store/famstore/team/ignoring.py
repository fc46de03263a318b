"""Keeping famtui's own files out of git, and none of the user's.

`info/exclude` applies to every worktree, so it names only famtui's files in the operator's checkout. An agent's
worktree gets an ignore file of its own. That takes the place of the user's global one, which is copied into it.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from famstore import git
from famstore.disk import codec, files
from famstore.errors import Refused
from famstore.fam import registry, repo
from famstore.fam.handles import Fam
from famstore.team.steps import Step, Undo, edit, read_existing

_HEADING = "# famtui init"
_WHAT = "keeps famtui's files out of git"


def _exclude(common_dir: Path) -> Path:
    return common_dir / "info" / "exclude"


def _own_folder(common_dir: Path) -> Path:
    """Not in the worktree's git dir, which the agent's sandbox may write: git settings can name programs."""
    return common_dir / "famtui"


def _ours(lines: Sequence[str], known: Collection[str]) -> set[int]:
    """The positions of famtui's lines."""
    found: set[int] = set()
    for index, line in enumerate(lines):
        if line == _HEADING or (index - 1 in found and line.startswith("/") and line[1:] in known):
            found.add(index)
    return found


def in_every_checkout(common_dir: Path, names: Collection[str], unwanted: Collection[str] = ()) -> list[Step]:
    def change(text: str) -> str:
        lines = text.splitlines()
        ours = _ours(lines, {*names, *unwanted})
        dropped = {index for index in ours if lines[index][1:] in unwanted and lines[index][1:] not in names}
        missing = [f"/{name}" for name in names if f"/{name}" not in lines]
        if not (dropped or missing):
            return text
        kept = [line for index, line in enumerate(lines) if index not in dropped]
        kept = [
            line
            for line, after in zip(kept, [*kept[1:], ""], strict=False)
            if line != _HEADING or after.startswith("/")
        ]
        return "\n".join([*kept, *([_HEADING, *missing] if missing else []), ""])

    return edit(_WHAT, _exclude(common_dir), read_existing(_exclude(common_dir)), change)


def who_ignores(checkout: repo.Checkout, path: str, known: Collection[str]) -> str:
    """`user`, `famtui`, or empty if git shows the file."""
    found = git.ask(checkout.top, "check-ignore", "--verbose", "--stdin", "-z", feed=f"./{path}\0")
    source, number, pattern, *_ = (found or "\0\0!").split("\0")
    if pattern.startswith("!"):
        return ""
    file = repo.real(checkout.top / source)
    is_ours = file.parent == _own_folder(checkout.common_dir) or file == repo.real(
        _exclude(checkout.common_dir)
    )
    return (
        "famtui"
        if is_ours
        and int(number) - 1
        in _ours(codec.decode_text(read_existing(file) or b"", "replace").split("\n"), known)
        else "user"
    )


def _global_patterns(main: Path, common_dir: Path) -> str:
    named = (git.ask(main, "config", "--type=path", "--get-all", "core.excludesFile") or "").splitlines()
    theirs = [path for path in named if Path(path).parent != _own_folder(common_dir)]
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    path = main / theirs[-1] if theirs else usual
    return codec.decode_text(read_existing(path) or b"", "replace") if path.is_file() else ""


def in_one_worktree(top: Path, main: Path, common_dir: Path, names: Collection[str]) -> list[Step]:
    """The worktree may be still to be made."""
    patterns = [_HEADING, *(f"/{name}" for name in names), "# copied from the user's global ignore file"]
    text = "\n".join([*patterns, _global_patterns(main, common_dir)])

    def wanted(name: str) -> tuple[str, dict[Path, bytes]]:
        ignore, config = (_own_folder(common_dir) / f"{name}.{kind}" for kind in ("ignore", "config"))
        setting = git.config_text([("core.excludesFile", str(ignore))])
        contents = {ignore: text.encode(), config: os.fsencode(setting)}
        return f"includeIf.gitdir:**/worktrees/{name}.path", contents

    def run(undo: Undo) -> None:
        if (made := repo.checkout_at(top)) is None:
            raise Refused(f"{top} is not a worktree.")
        key, contents = wanted(made.git_dir.name)
        for path, data in contents.items():
            undo.write(path, data)
        undo.keep(common_dir / "config")
        git.run(main, "config", "--local", key, f"famtui/{made.git_dir.name}.config")

    key, contents = wanted(found.git_dir.name if (found := repo.checkout_at(top)) else top.name)
    path = next(iter(contents))
    if not (names or files.exists(path)):
        return []
    if all(read_existing(p) == data for p, data in contents.items()) and git.ask(
        main, "config", "--get", key
    ):
        return []
    return [Step("update" if files.exists(path) else "create", f"{_WHAT}, in {top.name} only", path, run)]


def refresh(fam: Fam, own: repo.Checkout) -> None:
    """Before an agent works, so that it can't commit what the user has since come to ignore.

    Only `init` takes patterns out, since a loop's environment may not lead to the user's file.
    """
    path = _own_folder(own.common_dir) / f"{own.git_dir.name}.ignore"
    text = codec.decode_text(files.read(path) or b"", "replace")
    theirs = _global_patterns(registry.operator_checkout(fam).top, own.common_dir) if text else ""
    if new := [line for line in theirs.splitlines() if line not in text.splitlines()]:
        files.write(path.parent, path, "\n".join([text.rstrip("\n"), *new, ""]).encode(), sync=False)


def everywhere_undone(main: Path, common_dir: Path, known: Collection[str]) -> list[Step]:
    """Takes out famtui's exclude lines, and each worktree's own ignore file."""

    def run(undo: Undo) -> None:
        undo.keep(common_dir / "config")
        listing = (
            "config",
            "--local",
            "--name-only",
            "--get-regexp",
            r"^includeif\.gitdir:",
            r"^famtui/.*\.config$",
        )
        for key in (git.ask(main, *listing) or "").splitlines():
            git.run(
                main,
                "config",
                "--local",
                "--remove-section",
                f"includeIf.{key.partition('.')[2]}".removesuffix(".path"),
            )
        for path in (folder / name for name in files.listing(folder)):
            undo.keep(path)
            files.remove(path)
        folder.rmdir()

    folder = _own_folder(common_dir)
    removal = [Step("remove", "the worktrees' own ignore files", folder, run)] if files.exists(folder) else []
    return [*in_every_checkout(common_dir, (), known), *removal]
