"""Works out from a failed command's output what it lacked in the sandbox, and the settings that would grant it."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from famstore.fam.settings import SandboxSettings
from famstore.sandbox import access, proxy
from famstore.sandbox.cell import Cell
from famstore.text import listed

_MOST, _LOOKED_AT = 5, 16_000
_SEATBELTS = "|operation not permitted|EPERM" * (sys.platform == "darwin")
READ_ONLY = f"read-only file system|EROFS{_SEATBELTS}"
_ABSENT = rf"no such file|not found|not exist|can.t (?:open|cd)|cannot|ENOENT|read-only{_SEATBELTS}"
_NO_SERVER = re.compile(
    r"connection ?refused|ECONNREFUSED|(?:failed|unable|could.?n.t|can.t) (?:to )?connect", re.I
)


def _paths_in(output: str, signs: str) -> Iterator[Path]:
    complaints = "\n".join(line for line in output.splitlines() if re.search(signs, line, re.I))
    quoted = re.findall(r"""['"‘`](/[^'"’`\n]+)""", complaints)
    bare = (each.rstrip(".") for each in re.findall(r"(?<![\w.:/])/[\w.@+-]+(?:/[\w.@+-]+)+", complaints))
    return (Path(os.path.normpath(each)) for each in (*quoted, *bare))


def _to_read(output: str, cell: Cell) -> Iterator[Path]:
    """A script's own modules are beside it."""
    shown = (*access.SYSTEM, Path("/proc"), cell.private or cell.top, *(each.target for each in cell.mounts))
    beside = (
        each.target.with_name(name)
        for module in re.findall(r"No module named '(\w+)", output)
        for name in (module, f"{module}.py")
        for each in cell.mounts
        if each.target.suffix == ".py"
    )
    for path in (*_paths_in(output, _ABSENT), *beside):
        is_shown = any(path.is_relative_to(one) or one.is_relative_to(path) for one in shown)
        yield from [path] * (not is_shown and (os.path.isfile(path) or os.path.isdir(path)))


def _to_write(output: str, chosen: SandboxSettings) -> Iterator[Path]:
    for path in _paths_in(output, READ_ONLY):
        yield from (each for each in access.named(chosen.read) if path.is_relative_to(each))


def _ports(output: str, chosen: SandboxSettings) -> list[str]:
    """Those that it names, and on which something listens out here."""
    import psutil

    named = set(map(int, re.findall(r"(?i)(?::|port\W{1,3}|['\"], )(\d{2,5})\b", output)))
    with suppress(psutil.Error, OSError):
        served = {
            each.laddr.port
            for each in psutil.net_connections("tcp")
            if each.status == "LISTEN" and each.laddr
        }
        return [f"localhost:{port}" for port in sorted(named & served - set(proxy.local_ports(chosen.hosts)))]
    return []


def _spelled(paths: Iterable[Path]) -> list[str]:
    home = Path.home()
    return [
        f"~/{each.relative_to(home)}" if home in each.parents else str(each) for each in dict.fromkeys(paths)
    ]


def explain(output: str, cell: Cell, chosen: SandboxSettings, hosts: Iterable[str]) -> str:
    """One line, or none. `hosts` are those that the proxy refused. Each setting is given whole, to paste."""
    output = output[-_LOOKED_AT:]
    names = dict.fromkeys(re.findall(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b", output))
    ports = _ports(output, chosen) if (wants_a_server := _NO_SERVER.search(output)) else []
    found = {
        "hosts": [*hosts, *ports[:_MOST]],
        "read": _spelled(_to_read(output, cell))[:_MOST],
        "write": _spelled(_to_write(output, chosen))[:_MOST],
        "env": [name for name in names if name in os.environ and name not in cell.env][:_MOST],
    }
    lines = [
        f"`{key} = {json.dumps([*getattr(chosen, key), *values], ensure_ascii=False)}`"
        for key, values in found.items()
        if values
    ]
    named = listed((each for values in found.values() for each in values), 12)
    granting = f"The sandbox refused {named}. To grant that, run `famtui config` and set under [sandbox]: "
    said = [f"{granting}{' and '.join(lines)}."] * bool(lines)
    if wants_a_server and not ports:
        said.append(
            'A server on this machine is reached only if [sandbox] `hosts` has it, as "localhost:5432".'
        )
    said += (
        f"{name} is not set where famtui was started."
        for name in chosen.env
        if name in names and name not in os.environ
    )
    return " ".join(said)


def doubts(chosen: SandboxSettings) -> Iterator[str]:
    """Grants that do nothing, or that undo the sandbox."""
    for key in ("read", "write"):
        for name, path in zip(getattr(chosen, key), access.named(getattr(chosen, key)), strict=True):
            if not os.path.exists(path):
                yield f"[sandbox] {key} has {name}, which does not exist."
            elif Path.home().is_relative_to(path):
                yield f"[sandbox] {key} has {name}, so agents' code can {key} all of your home, keys included."
    yield from (
        f"[sandbox] env has {name}, which is not set here." for name in chosen.env if name not in os.environ
    )
