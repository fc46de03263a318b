"""Temporary folders for checkouts. What a killed process left in one, running or not, the next clears away."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from famstore.disk import files, locks
from famstore.errors import Refused

_PREFIX = "famtui-check-"
_UNLOCKED_FOR = (
    86400  # a new folder has no lock for an instant, and for good if its maker was killed just then
)


_in_use: set[Path] = set()


def mark(folder: Path) -> Path:
    """The file by which `leftovers` knows the commands that run there."""
    return folder / "mark"


def remove(folder: Path) -> None:
    """Some tools leave read-only folders. A link is not followed."""
    if folder.is_symlink():
        files.remove(folder)
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, _ in os.walk(folder):
        for inner in (path for name in folders if not (path := Path(parent, name)).is_symlink()):
            with suppress(OSError):
                inner.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def _clear_abandoned() -> None:
    from famstore.execution import leftovers

    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError, Refused):
            found = folder.lstat()
            if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
                continue
            if not files.exists(folder / "lock"):
                if found.st_mtime < time.time() - _UNLOCKED_FOR:
                    remove(folder)
            elif locks.is_free(folder / "lock"):
                leftovers.end(mark(folder))
                remove(folder)


def clear_own() -> None:
    """For a process that is about to leave while its threads still use theirs."""
    for each in list(_in_use):
        remove(each)


@contextmanager
def folder() -> Iterator[Path]:
    with files.explained("make a folder in", "the temporary folder"):
        _clear_abandoned()
        made = Path(os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX)))
    with locks.holding(made / "lock.new"), ExitStack() as leaving:
        leaving.callback(remove, made)
        _in_use.add(made)
        leaving.callback(_in_use.discard, made)
        files.move(made / "lock.new", made / "lock", sync=False)  # named only once it is held
        yield made
