"""Confines what agents' code can make famtui's own git run: filters, merge drivers, and git in nested repos."""

import re
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from famstore import git
from famstore.disk import codec, files
from famstore.fam import repo, settings
from famstore.fam.handles import Fam
from famstore.sandbox import access, confining
from famstore.sandbox.cell import Cell, readable, writable

_PROGRAMS = re.compile(r"filter\..*\.(clean|smudge|process)$|merge\..*\.driver$")
_LFS = re.compile(r"git[- ]lfs ")
FILTERS_KEYS = ("git-crypt", "crypt")


def guard(fam: Fam, own: repo.Checkout, config: Sequence[tuple[str, str]], *, nests: bool = True) -> None:
    """It holds from now on. Until agents' code `nests` repos there, only filters and merge drivers need it."""
    named = [
        (key, value) for key, value in config if _PROGRAMS.match(key) and value and not _LFS.match(value)
    ]
    if not (named or nests):
        return
    chosen, secret = settings.load(fam).sandbox, access.hidden(fam)
    env, backend = access.environment(chosen), confining.backend(chosen)
    cell = Cell(top=own.top, mounts=access.mounts(replace(chosen, write=()), secret), hidden=secret)
    clean = ["env", "-i", *(f"{name}={env[name]}" for name in env if name not in chosen.env)]
    keys = readable(*(own.common_dir / name for name in FILTERS_KEYS))
    # A merge driver is given files in the checkout, and writes its result to one.
    words = [*clean, *backend.words(cell, *writable(own.top), *readable(own.top / ".git"), *keys)]
    programs = [
        f"{key}={shlex.join([*words, '/bin/sh', '-c', *_script(value)])}" + _placeholders(value)
        for key, value in named
    ]
    made = git.Guard(words * nests, programs, backend.NAME == "bwrap")
    files.write(own.git_dir, own.git_dir / git.GUARD_FILE, codec.encode(made), sync=False)


def _script(command: str) -> list[str]:
    """Git quotes what it puts in for `%f` and the like, so those become arguments."""
    names = list(dict.fromkeys(re.findall(r"%[fOABLPSXY]", command)))
    script = re.sub(r"%[fOABLPSXY]", lambda found: f'"${names.index(found[0]) + 1}"', command)
    return [script, "sh"]


def _placeholders(command: str) -> str:
    return "".join(f" {name}" for name in dict.fromkeys(re.findall(r"%[fOABLPSXY]", command)))
