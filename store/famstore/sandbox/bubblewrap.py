"""The sandbox on Linux."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from famstore.disk import files
from famstore.execution import Job, executor
from famstore.fam import repo
from famstore.sandbox import access, inside, private
from famstore.sandbox.cell import Cell, Mount, is_in
from famstore.sandbox.doors import Doors

NAME = "bwrap"
_FLAGS = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
    *("--proc", "/proc", "--dev", "/dev"),
)
_NOT_ROOT = "1000"
_DOORS = Path("/run/famtui")
# The command gets SIGTERM and can tidy up. If bubblewrap died of it, the command would be killed at once.
_DEAF = ("/bin/sh", "-c", 'trap "" TERM INT; exec "$@"', "sh")


def remedy(said: str) -> str:
    """The step that lets it start on this system. Empty if none is known."""
    if not shutil.which(NAME):
        tools = {
            "apt-get": "apt-get install",
            "dnf": "dnf install",
            "pacman": "pacman -S",
            "zypper": "zypper install",
            "apk": "apk add",
        }
        how = next((f": sudo {words} bubblewrap" for tool, words in tools.items() if shutil.which(tool)), ".")
        return f"Install bubblewrap{how}"
    if any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv"))):
        return ""
    if repo.read_line(Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")) == "1":
        profile = "bwrap-userns-restrict"
        return (
            "AppArmor keeps it from starting. Run: sudo apt-get install apparmor-profiles && sudo cp "
            f"/usr/share/apparmor/extra-profiles/{profile} /etc/apparmor.d/ && sudo apparmor_parser -r "
            f"/etc/apparmor.d/{profile}"
        )
    for name, value in (("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 15000)):
        if repo.read_line(Path("/proc/sys", name.replace(".", "/"))) == "0":
            return f"User namespaces are off. Run: sudo sysctl {name}={value}"
    return "Upgrade bubblewrap." if re.search("Unknown option", said) else ""


def door(folder: Path) -> Path:
    """Where the folder with its socket is, inside."""
    return _DOORS


def _as_a_user(folder: Path) -> Iterator[Mount]:
    """Under root a cell has an ordinary user, since many tools act otherwise for root."""
    for name, line in (
        ("passwd", f"agent:x:{_NOT_ROOT}:{_NOT_ROOT}::{Path.home()}:/bin/sh"),
        ("group", f"agent:x:{_NOT_ROOT}:"),
    ):
        if not files.exists(folder / name):
            private.write(folder, name, os.fsencode(f"{line}\n{repo.read_line(Path('/etc', name))}\n"))
        yield Mount(Path("/etc", name), folder / name)


@cache
def can_lend() -> bool:
    """Whether a home can be lent with no copy. An old bubblewrap can't, nor can a disk that is an overlay."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as made:
        for name in (names := ("lower", "upper", "work")):
            os.mkdir(f"{made}/{name}")
        lower, upper, work = (f"{made}/{name}" for name in names)
        words = [
            NAME,
            *_FLAGS[:4],
            "--ro-bind",
            "/",
            "/",
            "--overlay-src",
            lower,
            "--overlay",
            upper,
            work,
            lower,
            "true",
        ]
        return not executor.run(Job(words, Path("/"), 30)).code


def _home(cell: Cell) -> list[str | Path]:
    if not cell.private:
        return ["--tmpfs", Path.home()]
    own = cell.private / private.HOME
    if cell.lent_home:
        files.make_folder(work := cell.private / "overlay")
        return ["--overlay-src", cell.lent_home, "--overlay", own, work, Path.home()]
    return ["--bind", own, Path.home()]


def _make_room(mounts: Sequence[Mount], cell: Cell) -> None:
    """Each mount point is in the innermost folder that is mounted around it."""
    assert cell.private
    own = [
        Mount(Path.home(), cell.private / private.HOME, True),
        Mount(Path("/tmp"), cell.private / private.TEMPORARY, True),
    ]
    for each in (*own, *mounts):
        around = [
            one for one in (*own, *mounts) if each.target != one.target and is_in(each.target, one.target)
        ]
        outer = max(around, key=lambda one: len(one.target.parts), default=None)
        if outer and is_in(outer.source, cell.private):
            private.make_room(
                outer.source, each.target.relative_to(outer.target), for_a_folder=each.source.is_dir()
            )


def _is_shown_already(one: Mount, mounts: Sequence[Mount], hidden: Sequence[Path]) -> bool:
    """A link can't be mounted on, and need not be where the folder around it shows."""
    around = [
        each.target
        for each in mounts
        if each.source == each.target and each.target != one.target and is_in(one.target, each.target)
    ]
    around += (each for each in access.SYSTEM if is_in(one.target, each))
    nearest = max(around, key=lambda each: len(each.parts), default=None)
    is_covered = nearest and any(is_in(each, nearest) and is_in(one.target, each) for each in hidden)
    return bool(
        nearest and not is_covered and one.target == one.source and repo.real(one.target) != one.target
    )


def words(cell: Cell, *more: Mount) -> list[str]:
    """Those that go before a command. More options may follow them."""
    mounts = [
        each for each in {one.target: one for one in (*cell.mounts, *more)}.values() if each.source.exists()
    ]
    mounts = [each for each in mounts if not _is_shown_already(each, mounts, cell.hidden)]
    is_root, steps = os.geteuid() == 0, list[tuple[Path, list[str | Path]]]()
    if cell.private:
        mounts += _as_a_user(cell.private) if is_root else ()
        _make_room(mounts, cell)
    for path in access.SYSTEM:
        steps.append(
            (
                path,
                ["--symlink", os.readlink(path), path]
                if path.is_symlink()
                else ["--ro-bind-try", path, path],
            )
        )
    temporary: list[str | Path] = (
        ["--bind", cell.private / private.TEMPORARY] if cell.private else ["--tmpfs"]
    )
    steps += [(Path("/tmp"), [*temporary, "/tmp"]), (Path("/var/tmp"), ["--tmpfs", "/var/tmp"])]
    shown = (*access.SYSTEM, *(each.target for each in mounts if each.source == each.target))
    for path in cell.hidden:
        if path != Path.home() and os.path.exists(path) and any(is_in(path.parent, each) for each in shown):
            steps.append((path, ["--tmpfs", path] if path.is_dir() else ["--ro-bind", "/dev/null", path]))
    steps.append((Path.home(), _home(cell)))
    steps += (
        (each.target, ["--bind" if each.writable else "--ro-bind", each.source, each.target])
        for each in mounts
    )
    steps.sort(key=lambda step: len(step[0].parts))
    user = ("--uid", _NOT_ROOT, "--gid", _NOT_ROOT) if is_root else ()
    return [shutil.which(NAME) or NAME, *_FLAGS, *user, *(str(word) for _, step in steps for word in step)]


def job(cell: Cell, unconfined: Job, doors: Doors) -> Job:
    first = (sys.executable, "-IS", inside.__file__, str(_DOORS / "door"), ",".join(map(str, doors.ports)))
    ending = ("--remount-ro", "/", "--chdir", str(unconfined.cwd))
    command = [*_DEAF, *words(cell, Mount(_DOORS, doors.folder)), *ending, *first, *unconfined.command]
    env = {**cell.env, **unconfined.env, "PWD": str(unconfined.cwd)}
    return Job(command, Path("/"), unconfined.timeout, env, unconfined.feed, inherits=False)
