"""Puts this same famtui on a box, with the versions of its libraries that are here. The box needs no pip."""

import io
import re
import shlex
import sys
import sysconfig
import tarfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct
from packaging.requirements import Requirement

from famstore.checks.workers import boxes, messages
from famstore.errors import Refused
from famstore.execution import Job, executor
from famstore.fam.settings import WorkerSettings
from famstore.text import listed, one_line

_NEEDED = ("distributed", "junitparser", "msgspec", "platformdirs", "psutil", "tomlkit", "webencodings")
_MARK = "famtui-box "
_ASKING = f"""
import json, platform, shutil, sys, sysconfig
assert sys.version_info >= (3, 11)
print("{_MARK}" + json.dumps(dict(
    python=sys.executable, version="%d.%d" % sys.version_info[:2], abi=sysconfig.get_config_var("SOABI"),
    system=sys.platform, machine=platform.machine(), libc=platform.libc_ver()[1], macos=platform.mac_ver()[0],
    tools=[name for name in ("git", "bwrap", "srt") if shutil.which(name)])))
"""
_PYTHONS = ("python3", *(f"python3.{minor}" for minor in range(15, 10, -1)))
_STARTING = (
    "import sys; sys.path.insert(0, sys.argv[1]); from famstore.checks.workers import serving; serving.main()"
)
_UNPACKING = """
import os, shutil, sys, tarfile
home, name = os.path.expanduser("~/" + sys.argv[1]), sys.argv[2]
os.makedirs(home, 0o700, exist_ok=True)
ready = os.path.join(home, "famtui-new")
shutil.rmtree(ready, ignore_errors=True)
with tarfile.open(fileobj=sys.stdin.buffer, mode="r|gz") as archive:
    archive.extractall(ready, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
for old in set(os.listdir(home)) - {"famtui-new"}:
    if old.startswith("famtui-"):
        shutil.rmtree(os.path.join(home, old))
os.rename(ready, os.path.join(home, name))
"""


class Machine(Struct, frozen=True):
    python: str
    version: str
    abi: str
    system: str
    machine: str
    libc: str
    macos: str
    tools: list[str]

    @property
    def platforms(self) -> list[str]:
        if self.macos:
            return [f"macosx_{self.macos.partition('.')[0]}_0_{self.machine}"]
        minors = range(17, int(self.libc.split(".")[1]) + 1) if self.libc else ()
        kinds = (
            [*(f"manylinux_2_{each}" for each in minors), "manylinux2014"] if minors else ["musllinux_1_2"]
        )
        return [f"{kind}_{self.machine}" for kind in kinds]


def look_at(name: str, box: WorkerSettings) -> Machine:
    """Refused with all that it lacks."""
    asking = f"$each -I - <<'END' 2>/dev/null && break\n{_ASKING}\nEND\n"
    script = f"for each in {' '.join(_PYTHONS)}; do {asking}done; true"
    asked = executor.run(boxes.job(box, "sh -s", feed=script.encode()))
    if asked.code:
        raise Refused(f"{name} can't be reached: {boxes.why_it_failed(box, asked.err)}")
    if not (found := re.search(f"{_MARK}(.*)", asked.out)):
        raise Refused(f"{name} has no Python 3.11 or later on its PATH.", remedy="Install one there.")
    machine = msgspec.json.decode(found[1], type=Machine)
    needed = {"git": "git"} | (
        {"srt": "srt, for the sandbox"} if machine.macos else {"bwrap": "bubblewrap, for the sandbox"}
    )
    if lacking := [words for tool, words in needed.items() if tool not in machine.tools]:
        raise Refused(
            f"{name} lacks {listed(lacking)}.", remedy=f"Install {'them' if lacking[1:] else 'it'} there."
        )
    return machine


def _libraries(machine: Machine) -> dict[str, metadata.Distribution | None]:
    """By name. None for one that only the box's Python needs."""
    there = {"python_version": machine.version, "python_full_version": f"{machine.version}.0", "extra": ""}
    found, due = dict[str, metadata.Distribution | None](), list(_NEEDED)
    while due:
        if (name := re.sub(r"[-_.]+", "-", due.pop().lower())) not in found:
            found[name] = known = next(iter(metadata.distributions(name=name)), None)
            needs = map(Requirement, (known and known.requires) or ())
            due += (
                each.name
                for each in needs
                if not each.marker or each.marker.evaluate(there | {"sys_platform": machine.system})
            )
    return found


def _fetch(wanted: list[str], machine: Machine, folder: Path) -> None:
    """With a pip of its own, since famtui's may have been installed without one."""
    terms = [
        "--only-binary=:all:",
        f"--python-version={machine.version}",
        *(f"--platform={each}" for each in machine.platforms),
    ]
    fetching = [str(folder / "pip/bin/python"), "-m", "pip", "install", "--quiet", "--no-compile", *terms]
    for command in ([sys.executable, "-m", "venv", "pip"], [*fetching, "--target=lib", *wanted]):
        if (ended := executor.run(Job(command, folder, 600))).code:
            raise Refused(f"The libraries for its Python can't be fetched: {one_line(ended.reason, 400)}")


def _contents(machine: Machine, folder: Path) -> Iterator[tuple[Path, str]]:
    """Compiled libraries are fetched for a box of another kind than this machine. The rest are copied."""
    is_alike, wanted = machine.abi == sysconfig.get_config_var("SOABI"), []
    for name, known in _libraries(machine).items():
        paths = [
            each
            for each in (known and known.files) or ()
            if not {"..", "__pycache__", "tests"} & set(each.parts)
        ]
        if known and paths and (is_alike or not any(each.suffix == ".so" for each in paths)):
            yield from ((Path(each.locate()), str(each)) for each in paths)
        else:
            wanted.append(f"{name}=={known.version}" if known else name)
    if wanted:
        _fetch(wanted, machine, folder)
        yield from ((each, each.name) for each in (folder / "lib").iterdir())
    own = messages.own_files()
    yield from ((each, str(each.relative_to(Path(__file__).parents[3]))) for each in own)
    start = f'#!/bin/sh\nexec {shlex.join([machine.python, "-I", "-c", _STARTING])} "${{0%/*}}"\n'
    (path := folder / "start").write_text(start)
    path.chmod(0o755)
    yield path, "start"


def install(name: str, box: WorkerSettings, machine: Machine) -> None:
    with (
        TemporaryDirectory(prefix="famtui-worker-") as folder,
        tarfile.open(
            fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1, dereference=True
        ) as archive,
    ):
        for path, there in _contents(machine, Path(folder)):
            archive.add(path, there)
    code = f"exec(bytes.fromhex({_UNPACKING.encode().hex()!r}))"  # on one line, for any login shell
    unpacking = shlex.join([machine.python, "-I", "-c", code, messages.HOME, f"famtui-{messages.version()}"])
    if (ended := executor.run(boxes.job(box, unpacking, feed=packed.getvalue()))).code:
        raise Refused(f"famtui can't be installed on {name}: {boxes.why_it_failed(box, ended.err)}")
