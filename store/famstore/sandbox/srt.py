"""The sandbox on macOS: Anthropic's sandbox-runtime. It runs on Linux too, where it is tested.

It can't show one path at another. So HOME is the private home, with links to what is granted in the real one, and
a `git` in front of PATH leads to the private git dir.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from famstore.disk import files
from famstore.execution import Job
from famstore.fam import repo
from famstore.sandbox import access, inside, private
from famstore.sandbox.cell import Cell, Mount, readable
from famstore.sandbox.doors import Doors

NAME = "srt"
_PEOPLES = (
    "/Users",
    "/Volumes",
    "/home",
    "/root",
    "/media",
    "/mnt",
    "/tmp",
    "/var/tmp",
    "/var/folders",
    "/run/user",
)
_GIT = """#!/bin/sh
unset GIT_DIR GIT_WORK_TREE
here=$(for word; do
    case $after in -C) cd "$word"; after=; continue;; -c) after=; continue;; esac
    case $word in -C|-c) after=$word;; init|clone|--git-dir*) exit;; -*) ;; *) break;; esac
done 2>/dev/null; pwd -P)
while [ -n "$here" ] && [ "$here" != {top} ] && [ ! -e "$here/.git" ]; do here=${{here%/*}}; done
[ "$here" != {top} ] || exec {git} --git-dir={git_dir} --work-tree={top} "$@"
exec {git} "$@"
"""


def remedy(said: str) -> str:
    if not shutil.which(NAME):
        return "Install it: npm install -g @anthropic-ai/sandbox-runtime"
    return "" if shutil.which("rg") else "Install ripgrep, which it needs."


def door(folder: Path) -> Path:
    return folder


def _place(cell: Cell, path: Path) -> Path:
    """Where a path inside really is."""
    moved = [each for each in cell.mounts if each.source != each.target and path.is_relative_to(each.target)]
    return moved[-1].source / path.relative_to(moved[-1].target) if moved else path


def _link(cell: Cell, folder: Path) -> None:
    home = folder / private.HOME
    mounts = [each for each in cell.mounts if each.source.exists()]
    for each in mounts:
        is_inner = any(
            one.target in each.target.parents and one.target.is_relative_to(Path.home()) for one in mounts
        )
        if Path.home() in each.target.parents and not is_inner:
            private.link(home, each.target.relative_to(Path.home()), each.source)
        elif folder / private.GIT in each.target.parents:
            private.link(folder / private.GIT, each.target.relative_to(folder / private.GIT), each.source)


def can_lend() -> bool:
    return False


def _git(cell: Cell, folder: Path) -> Iterator[str]:
    """The folder that goes in front of PATH, if the cell has a git dir of its own."""
    if (git_dir := folder / private.GIT).is_dir():
        paths = {"top": _place(cell, cell.top), "git_dir": git_dir, "git": shutil.which("git")}
        private.write(
            folder, "bin/git", os.fsencode(_GIT.format(**{k: shlex.quote(str(v)) for k, v in paths.items()}))
        )
        (folder / "bin/git").chmod(0o700)
        yield str(folder / "bin")


def _settings(cell: Cell, path: Path, *more: Mount, network: dict[str, object] | None = None) -> list[str]:
    mounts = [each for each in (*cell.mounts, *more) if each.source.exists()]
    own = [cell.private / name for name in (private.HOME, private.TEMPORARY)] if cell.private else []
    written = [*own, *(each.source for each in mounts if each.writable)]
    guarded = [
        each.source
        for each in mounts
        if not each.writable and any(one in each.source.parents for one in written)
    ]
    guarded += [_place(cell, cell.top) / ".git"] * any(
        each.target == cell.top / ".git" and each.source != each.target for each in mounts
    )
    shown = [*own, *(each.source for each in mounts), *access.of_program(NAME)]
    paths = {
        "denyRead": [
            each for each in (*cell.hidden, *map(Path, _PEOPLES)) if each.exists() and each not in shown
        ],
        "allowRead": shown,
        "allowWrite": written,
        "denyWrite": guarded,
    }
    chosen = {
        "filesystem": {name: sorted({str(repo.real(each)) for each in some}) for name, some in paths.items()}
        | {"allowGitConfig": True},
        "network": {"allowedDomains": [], "deniedDomains": [], **(network or {})},
        "allowPty": True,
    }
    private.write(path.parent, path.name, json.dumps(chosen).encode())
    return [shutil.which(NAME) or NAME, "--settings", str(path), "--"]


def words(cell: Cell, *more: Mount) -> list[str]:
    """For a command that needs no network and no home."""
    files.make_folder(folder := private.everyones() / "srt")
    return _settings(cell, folder / f"{repo.fam_id([ascii((cell, more))])}.json", *more)


def job(cell: Cell, unconfined: Job, doors: Doors) -> Job:
    assert cell.private
    _link(cell, folder := cell.private)
    port, home = doors.proxy_on_this_machine(), folder / private.HOME
    network = {
        "httpProxyPort": port,
        "allowLocalBinding": True,
        "allowUnixSockets": [str(doors.folder / "door")],
    }
    network |= {"allowAllUnixSockets": sys.platform != "darwin"}  # on Linux it is all or none
    front = list(_git(cell, folder))
    before = _settings(cell, folder / "srt.json", *readable(doors.folder, folder / "bin"), network=network)
    env = {
        name: value
        for name, value in {**cell.env, **unconfined.env}.items()
        if not name.lower().endswith("_proxy")
    }
    own = {"HOME": home, "TMPDIR": folder / private.TEMPORARY, "PATH": os.pathsep.join([*front, env["PATH"]])}
    first = (
        "env",
        *(f"{name}={value}" for name, value in own.items()),
        sys.executable,
        "-IS",
        inside.__file__,
        "",
        "",
    )
    env["TMPDIR"] = str(doors.folder)  # srt keeps its own sockets there
    cwd = _place(cell, unconfined.cwd)
    return Job(
        [*before, *first, *unconfined.command], cwd, unconfined.timeout, env, unconfined.feed, inherits=False
    )
