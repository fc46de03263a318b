"""Whole files: written completely or not at all, and moved by one rename.

A write goes to a staging folder, is synced, is renamed into place, and its folder is synced. A rename is
the compare-and-swap: of two processes that move one file, exactly one succeeds. Folders are made by the
first write that needs them, never by a read.
"""

import errno
import fcntl
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from famstore.errors import Damaged, DiskFault

MAX_RECORD = 16 * 2**20
STAGING_PREFIX = ".famtui-"

CLOCK_TICK = 0.05
_SMALL = 8192
_LITTER_ENDINGS = ("~", ".swp", ".swo", ".swx", ".bak", ".orig", ".tmp", ":Zone.Identifier")
_LITTER_NAMES = frozenset({"Thumbs.db", "desktop.ini", "Icon\r", "4913"})  # 4913: vim's write test
_REMEDIES = {
    errno.ENOSPC: "Free some disk space, then try again.",
    errno.EDQUOT: "Free some disk space, then try again.",
    errno.EROFS: "The store is read-only here. Its owner must make it writable.",
    errno.EACCES: "Its owner must give this user access.",
    errno.EPERM: "Its owner must give this user access.",
}

AnyPath = Path | str


def fault(verb: str, path: AnyPath, error: OSError) -> DiskFault:
    reason = error.strerror or str(error)
    return DiskFault(f"Can't {verb} {path}: {reason}.", remedy=_REMEDIES.get(error.errno or 0, ""))


@contextmanager
def explained(verb: str, path: AnyPath) -> Iterator[None]:
    """Turn the filesystem's errors into a refusal that names the path."""
    try:
        yield
    except OSError as error:
        raise fault(verb, path, error) from error


@lru_cache(maxsize=2048)
def inside(folder: Path, *names: str) -> Path:
    """For the paths that every look at a fam needs. Making a `Path` takes longer than a `stat` of it."""
    return folder.joinpath(*names)


def is_litter(name: str) -> bool:
    """Whether an editor or a file manager left this name behind."""
    return name[0] in ".#" or name.endswith(_LITTER_ENDINGS) or name in _LITTER_NAMES


def listing(folder: AnyPath) -> list[str]:
    """Every name in a folder, in no order. A missing folder is an empty one."""
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise fault("list", folder, error) from error


def check_listable(folder: AnyPath) -> None:
    """Raises what `listing` would, and reads no name."""
    with explained("list", folder), suppress(FileNotFoundError):
        os.scandir(folder).close()


def _less_litter(some: list[str]) -> list[str]:
    # Nearly every name is a record's, and those are let through without a call.
    return [n for n in some if (n[0] == "0" and n[-5:] == ".json") or not is_litter(n)]


def names(folder: AnyPath) -> list[str]:
    """The sorted names in a folder, less litter."""
    return sorted(_less_litter(listing(folder)))


def names_in_parts(folder: AnyPath) -> Iterator[list[str]]:
    """A `listing`, a little at a time."""
    with explained("list", folder), suppress(FileNotFoundError), os.scandir(folder) as entries:
        while some := [entry.name for entry in islice(entries, 2000)]:
            yield some


def last_names(folder: AnyPath, most: int, pause: Callable[[], None] = lambda: None) -> tuple[list[str], int]:
    """The end of `names`, and its length. The rest are never in memory together. `pause` is called now and then."""
    last, total = list[str](), 0
    for some in map(_less_litter, names_in_parts(folder)):
        pause()
        total += len(some)
        least = last[0] if len(last) >= most else ""
        last = sorted(last + [name for name in some if name > least])[-most:]
    return last, total


def subfolders(folder: AnyPath) -> list[str]:
    with explained("list", folder), suppress(FileNotFoundError), os.scandir(folder) as entries:
        found = [e.name for e in entries if e.is_dir(follow_symlinks=False) or os.path.isdir(e)]
        return sorted(_less_litter(found))
    return []


def exists(path: AnyPath) -> bool:
    return os.access(path, os.F_OK)


def status(path: AnyPath) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def stamp(path: AnyPath) -> str:
    """A value that changes whenever the file is replaced, edited or moved. Empty if there is no file."""
    return stamp_of(status(path))


def stamp_of(found: os.stat_result | None) -> str:
    return f"{found.st_ino}:{found.st_ctime_ns}:{found.st_size}" if found else ""


def is_fresh(path: AnyPath) -> bool:
    """Whether it changed so lately that another change could leave its stamp the same."""
    return is_recent(status(path))


def is_recent(found: os.stat_result | None) -> bool:
    """`is_fresh`, for a caller that already has the status."""
    return found is not None and abs(time.time() - found.st_ctime) <= CLOCK_TICK


def read(path: AnyPath) -> bytes | None:
    """A file's bytes, or None if it is not there."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a FIFO must not hang the reader
    except (FileNotFoundError, NotADirectoryError):
        if os.path.islink(path):
            raise Damaged("it is a link to nothing") from None
        return None
    except OSError as error:
        raise Damaged(f"it can't be opened ({error.strerror})") from error
    try:
        if 0 < len(data := os.pread(fd, _SMALL, 0)) < _SMALL:  # nearly every file is, and needs no `stat`
            return data
        found = os.fstat(fd)
        if not stat.S_ISREG(found.st_mode):
            raise Damaged("it is not a regular file")
        if found.st_size > MAX_RECORD:
            raise Damaged(f"it is {found.st_size:,} bytes, over the 16 MiB limit for a record")
        return os.read(fd, found.st_size + 1)
    except OSError as error:
        is_odd = error.errno in (errno.EISDIR, errno.ESPIPE)
        raise Damaged(
            "it is not a regular file" if is_odd else f"it can't be read ({error.strerror})"
        ) from error
    finally:
        os.close(fd)


def read_ahead(path: AnyPath) -> None:
    """Have the disk start on a file that will be read soon. It serves many at once far faster than one by one."""
    if sys.platform == "linux":
        with suppress(OSError):
            fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                os.posix_fadvise(fd, 0, _SMALL, os.POSIX_FADV_WILLNEED)
            finally:
                os.close(fd)


def open_to_read(path: AnyPath) -> BinaryIO:
    """A FIFO must not hang the reader."""
    return open(path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK))


def flush_to_disk(fd: int) -> None:
    """On macOS `fsync` reaches only the drive's cache. Some filesystems there can do no better."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):
            fcntl.fcntl(fd, full_sync)
            return
    os.fsync(fd)


def sync_folder(folder: AnyPath) -> None:
    try:
        fd = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:  # emptied and removed by another process, which synced it
        return
    try:
        flush_to_disk(fd)
    finally:
        os.close(fd)


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, so that they outlast a power cut."""
    if folder.is_dir():
        return
    make_folder(folder.parent)
    with explained("create", folder):
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def open_creating(path: Path, flags: int) -> int:
    try:
        return os.open(path, flags | os.O_CREAT, 0o666)
    except FileNotFoundError:
        make_folder(path.parent)
        return os.open(path, flags | os.O_CREAT, 0o666)


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def staging_name(staging: Path) -> Path:
    return staging / f"{STAGING_PREFIX}{os.getpid()}-{os.urandom(6).hex()}"


def create(path: Path, data: bytes, *, sync: bool = True) -> Path:
    """Write a file that nobody is looking at yet. A failed write leaves none."""
    with explained("write in", path.parent):
        fd = open_creating(path, os.O_WRONLY | os.O_EXCL)
        try:
            write_all(fd, data)
            if sync:
                flush_to_disk(fd)
        except BaseException:
            remove(path)
            raise
        finally:
            os.close(fd)
    return path


@contextmanager
def staged(staging: Path, data: bytes, *, sync: bool = True) -> Iterator[Path]:
    """A complete file, ready to be moved into place. It is removed if the block fails."""
    path = create(staging_name(staging), data, sync=sync)
    try:
        yield path
    except BaseException:
        remove(path)
        raise


@contextmanager
def staged_folder(staging: Path, target: Path) -> Iterator[Path]:
    """A folder to fill, which then appears at `target` whole. If anything fails, none of it does."""
    folder = staging_name(staging)
    try:
        yield folder
        with explained("write", target):
            sync_folder(folder)
        if not move(folder, target):
            raise DiskFault(f"Can't write {target}: its staged copy was removed.", remedy="Try again.")
    except BaseException:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
        raise


def move(source: Path, target: Path, *, sync: bool = True) -> bool:
    """Rename, replacing `target`. False if another process moved `source` first."""
    with explained("write", target):
        try:
            os.rename(source, target)
        except FileNotFoundError:
            if not os.path.lexists(source):
                return False
            make_folder(target.parent)
            try:
                os.rename(source, target)
            except FileNotFoundError:
                return False
        if sync:
            sync_folder(target.parent)
    return True


def write(staging: Path, path: Path, data: bytes, *, sync: bool = True) -> None:
    """Create or replace a file. Readers see the old bytes or the new, never a mix."""
    with staged(staging, data, sync=sync) as ready:
        if not move(ready, path, sync=sync):
            raise DiskFault(f"Can't write {path}: its staged copy was removed.", remedy="Try again.")


def remove(path: Path) -> None:
    with explained("remove", path), suppress(FileNotFoundError):
        os.unlink(path)
