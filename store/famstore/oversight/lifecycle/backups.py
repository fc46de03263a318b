"""A backup: one gzipped tar file, with the fam's files and a git bundle of the commits that they name.

What moves between folders is read under the locks that guard its moves. All else only grows or is replaced whole,
and is read afterwards, so the agents wait only for the live work to be read.
"""

import fcntl
import io
import os
import stat
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from msgspec import Struct

from famstore import git
from famstore.checkouts import scratch, train
from famstore.checks import commits
from famstore.disk import codec, files, locks
from famstore.errors import Refused
from famstore.fam import registry, repo
from famstore.fam.handles import FORMAT_VERSION, Fam, Operator
from famstore.fam.records import Time
from famstore.mail import delivery, message, outbox
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.permissions import requests
from famstore.tasks import queue, task
from famstore.team import changes
from famstore.text import count, from_home, listed

ABOUT, BUNDLE, FOLDER = "famtui-backup.json", "commits.bundle", "fam"
BRANCHES = ("refs/heads/agent", f"refs/heads/{train.BRANCH}")
# These speak of this machine's processes, or are still being written.
_LEFT_OUT = (
    *(
        "*.lock",
        f"*/{files.STAGING_PREFIX}*",
        ".famtui/tmp/*",
        ".famtui/presence/*.server",
        ".famtui/presence/*.loop",
        ".famtui/presence/*.remote",
        ".famtui/workers/*",
    ),
    *(".famtui/loops/*/stop*", ".famtui/loops/*/mark", ".famtui/train/tender"),
)
Held = dict[str, tuple[bytes, float]]


class About(Struct, frozen=True):
    format: int
    name: str
    made_at: Time
    root_set: tuple[str, ...]
    worktrees: tuple[str, ...]
    """The agents who had one."""
    trunk: str = ""
    head: str = ""
    """The operator's branch, and its commit."""


def _leads_back(folder: Path) -> bool:
    """A linked folder is part of the fam, unless it is a way round to where the walk already is."""
    return folder.is_symlink() and any(
        repo.real(above).is_relative_to(repo.real(folder)) for above in folder.parents
    )


def _walk(fam: Fam, folder: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise files.fault("list", error.filename, error)

    for top, subfolders, names in os.walk(folder, onerror=refuse, followlinks=True):
        subfolders[:] = [name for name in subfolders if not _leads_back(Path(top, name))]
        relative = top.removeprefix(str(fam.root)).lstrip("/")
        yield from (os.path.join(relative, name) for name in sorted(names))


def _read_all(fam: Fam, folder: Path) -> Held:
    found: Held = {}
    for name in _walk(fam, folder):
        if (status := files.status(path := fam.root / name)) and stat.S_ISREG(status.st_mode):
            with files.explained("read", path), suppress(FileNotFoundError):
                found[name] = path.read_bytes(), status.st_mtime
    return found


def _one_moment(operator: Operator) -> tuple[Held, list[str], list[Path]]:
    """The live work's bytes, the names of the finished work, and the folders that those two cover."""
    fam, boxes = operator.fam, operator.fam.mailboxes()
    moving = [
        message.folder(fam, box, state) for box in boxes for state in message.STATES if state != message.CUR
    ]
    moving += [task.folder(fam, task.OPEN), task.folder(fam, task.CLAIMED), requests.home(fam)]
    moving += [fam.own / "contracts/open", fam.own / "runs/live"]
    finished = [*(message.folder(fam, box, message.CUR) for box in boxes), task.folder(fam, task.DONE)]
    with ExitStack() as locked:
        locked.enter_context(queue.changing(operator))
        locked.enter_context(requests.changing(fam))
        for box in boxes:
            files.make_folder(fam.root / box)  # the folder is the lock
            locked.enter_context(delivery.mailbox_lock(fam, box))
        # A send takes no lock. One that is committed by now is finished, and a later one is left out.
        unread = [message.folder(fam, box, message.NEW) for box in boxes]
        sent = {*outbox.committed(fam), *(name for folder in unread for name in files.listing(folder))}
        outbox.finish(fam)
        held: Held = {}
        for folder in moving:
            held |= {
                k: v
                for k, v in _read_all(fam, folder).items()
                if folder not in unread or os.path.basename(k) in sent
            }
        return held, [name for folder in finished for name in _walk(fam, folder)], moving + finished


def _add(archive: tarfile.TarFile, name: str, source: io.BufferedIOBase, size: int, modified: float) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mtime, entry.mode = size, modified, 0o600
    archive.addfile(entry, source)


def _add_file(archive: tarfile.TarFile, name: str, path: Path) -> bool:
    """A log is taken as far as its last finished append."""
    if not ((found := files.status(path)) and stat.S_ISREG(found.st_mode)):
        return False
    with files.explained("read", path), suppress(FileNotFoundError), open(path, "rb") as file:
        if path.suffix == ".jsonl":
            locks.acquire(file.fileno(), path)
        found = os.fstat(file.fileno())
        fcntl.flock(file, fcntl.LOCK_UN)
        _add(archive, name, file, found.st_size, found.st_mtime)
        return True
    return False


def _add_fam(archive: tarfile.TarFile, operator: Operator) -> int:
    fam = operator.fam
    held, finished, covered = _one_moment(operator)
    prefixes, number = tuple(f"{fam.relative(folder)}/" for folder in covered), 0
    for name, (data, modified) in held.items():
        if not name.endswith(".lock"):
            _add(archive, f"{FOLDER}/{name}", io.BytesIO(data), len(data), modified)
            number += 1
    for name in finished:
        if not _add_file(archive, f"{FOLDER}/{name}", fam.root / name) and not files.exists(fam.root / name):
            raise Refused(f"{name} was put back to work during the backup.", remedy="Try again.")
    rest = (name for name in _walk(fam, fam.root) if not name.startswith(prefixes))
    wanted = (name for name in rest if not any(fnmatchcase(name, each) for each in _LEFT_OUT))
    return (
        number
        + len(finished)
        + sum(_add_file(archive, f"{FOLDER}/{name}", fam.root / name) for name in wanted)
    )


def _checked_out(operator: Operator) -> Iterator[str]:
    """The branch that each agent's worktree is on, whatever its name. A commit that is on none is pinned."""
    for own in registry.agent_worktrees(operator.fam).values():
        with suppress(Refused):  # the preview has said that it can't be read
            if branch := git.branch(own.top):
                yield f"refs/heads/{branch}"
            else:
                commits.pin(operator, git.head(own.top))


def _add_commits(archive: tarfile.TarFile, top: Path, branches: Iterable[str]) -> None:
    """Last, since a commit is pinned before any record names it. With all their history."""
    named = git.run(top, "for-each-ref", "--format=%(refname)", *BRANCHES, *branches).split()
    if refs := named + [f"--glob={train.PINS}/*"] * bool(
        git.run(top, "for-each-ref", "--count=1", train.PINS)
    ):
        with scratch.folder() as folder:
            git.run(
                top, "bundle", "create", "--quiet", str(folder / BUNDLE), *refs, timeout=git.CHECKOUT_TIMEOUT
            )
            _add_file(archive, BUNDLE, folder / BUNDLE)


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[tarfile.TarFile]:
    staged = files.staging_name(path.parent)
    try:
        with files.explained("write", path), open(staged, "xb", opener=partial(os.open, mode=0o600)) as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
                yield archive
            file.flush()
            files.flush_to_disk(file.fileno())
        files.move(staged, path)
    finally:
        files.remove(staged)


def back_up(operator: Operator, path: Path) -> Preview:
    fam, path = operator.writable(), repo.real(path)
    if files.exists(path):
        raise Refused(f"{path} exists.", remedy="Name a new file.")
    if not path.parent.is_dir() or path.is_relative_to(fam.root):
        raise Refused(f"{path.parent} is not a folder outside the fam.", remedy="Name a file in one that is.")
    top, work = registry.operator_checkout(fam).top if registry.checkouts(fam) else None, changes.survey(fam)

    def proceed() -> Report:
        about = About(
            FORMAT_VERSION,
            fam.name,
            fam.clock(),
            fam.manifest.root_set,
            tuple(one.actor for one in work),
            *((git.branch(top) or "", git.commit_at(top, "HEAD") or "") if top else ()),
        )
        with _whole_or_absent(path) as archive:
            _add(archive, ABOUT, io.BytesIO(data := codec.encode(about)), len(data), about.made_at)
            number = _add_fam(archive, operator)
            if top:
                trunk = [f"refs/heads/{about.trunk}"] if about.trunk else []
                _add_commits(archive, top, [*_checked_out(operator), *trunk])
        return Report(
            f"Backed up {count(number, 'file')} to {from_home(path)}.",
            data={"file": str(path), "files": number},
        )

    lines = [f"Writes all of the fam to {from_home(path)}. Its agents can go on working."]
    lines += (
        ["With it go the commits of its changes, its train, its agents' branches and yours."] if top else []
    )
    dirty = [one.actor for one in work if one.uncommitted]
    warnings = [f"The uncommitted files of {listed(dirty)} are not in it."] if dirty else []
    warnings += (f"{one.actor}'s worktree can't be read: {one.problem}" for one in work if one.problem)
    warnings += [] if top else ["The fam's repo is not on this machine, so no commit is in it."]
    return Preview(f"Back up {fam.name}?", "Back up", tuple(lines), proceed, tuple(warnings))
