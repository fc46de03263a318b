"""Reading and writing in a folder that confined code can write too, and where any name may have become a link."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath

from famstore.disk import files
from famstore.fam import registry, repo
from famstore.fam.handles import Fam

HOME, TEMPORARY, GIT = "home", "tmp", "git"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def everyones() -> Path:
    return registry.data_home() / "sandbox"


def of_fam(fam: Fam) -> Path:
    """It is outside the fam, since it holds logins and packages that no backup should."""
    return everyones() / repo.fam_id([ascii(str(fam.root))])


def of_agent(fam: Fam, actor: str) -> Path:
    return of_fam(fam) / "agents" / actor


def make_everyones() -> None:
    with files.explained("make", everyones()):
        everyones().mkdir(0o700, parents=True, exist_ok=True)


def make(folder: Path) -> Path:
    make_everyones()
    with files.explained("make", folder):
        for name in (HOME, TEMPORARY):
            (folder / name).mkdir(0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def _parent(root: Path, name: PurePath, *, making: bool) -> Iterator[int]:
    with ExitStack() as opened:
        opened.callback(os.close, fd := os.open(root, _FOLDER))
        for part in name.parts[:-1]:
            if making:
                with suppress(FileNotFoundError):
                    if not stat.S_ISDIR(os.lstat(part, dir_fd=fd).st_mode):
                        os.unlink(part, dir_fd=fd)
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=fd)
            opened.callback(os.close, fd := os.open(part, _FOLDER, dir_fd=fd))
        yield fd


def read(root: Path, name: str | PurePath, most: int = files.MAX_RECORD) -> bytes:
    """Empty unless it is a plain file."""
    with suppress(OSError), _parent(root, path := PurePath(name), making=False) as parent:
        fd = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        with open(fd, "rb") as file:
            return file.read(most) if stat.S_ISREG(os.fstat(fd).st_mode) else b""
    return b""


def _clear(parent: int, name: str) -> None:
    with suppress(FileNotFoundError):
        is_a_folder = stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode)
        shutil.rmtree(name, dir_fd=parent) if is_a_folder else os.unlink(name, dir_fd=parent)


def remove(root: Path, name: str | PurePath) -> None:
    with suppress(OSError), _parent(root, path := PurePath(name), making=False) as parent:
        _clear(parent, path.name)


def write(root: Path, name: str | PurePath, data: bytes) -> None:
    with files.explained("write", root / name), _parent(root, path := PurePath(name), making=True) as parent:
        ready = files.staging_name(Path()).name
        with open(os.open(ready, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "wb") as file:
            file.write(data)
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(os.lstat(path.name, dir_fd=parent).st_mode):
                _clear(parent, path.name)
        os.rename(ready, path.name, src_dir_fd=parent, dst_dir_fd=parent)


def link(root: Path, name: str | PurePath, target: Path) -> None:
    with files.explained("write", root / name), _parent(root, path := PurePath(name), making=True) as parent:
        _clear(parent, path.name)
        os.symlink(target, path.name, dir_fd=parent)


def make_room(root: Path, name: PurePath, *, for_a_folder: bool) -> None:
    """For a mount, which would follow a link that was left in its place."""
    with (
        files.explained("write", root / name),
        _parent(root, name, making=True) as parent,
        suppress(FileNotFoundError),
    ):
        mode = os.lstat(name.name, dir_fd=parent).st_mode
        if not (stat.S_ISDIR(mode) if for_a_folder else stat.S_ISREG(mode)):
            _clear(parent, name.name)
