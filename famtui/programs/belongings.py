"""What of a program's own folder an agent has in the sandbox, where that folder is in its usual place."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from famstore.disk import files
from famstore.disk.codec import Json
from famstore.fam import settings
from famstore.sandbox import access
from famstore.sandbox.cell import Mount, readable
from famtui.programs.base import Wake, table


class Belongings:
    def __init__(self, wake: Wake, program: str, theirs: Path, usual: str = "") -> None:
        """`theirs` is the operator's folder, and `usual` its place in a home if that is not `.PROGRAM`."""
        self._wake, self._program, self._theirs, self._name = wake, program, theirs, usual or f".{program}"
        self._chosen = settings.load(wake.agent.fam).sandbox

    def mounts(self, *names: str) -> Iterator[Mount]:
        """The program, these of its files and folders, and what a link directly in one of those leads to."""
        yield from readable(*access.of_program(self._program), Path.home() / ".agents")
        for name in names:
            yield from {
                Mount(Path.home() / self._name / name, source := self._theirs / name),
                Mount(source, source),
            }
            inner = (source / each for each in files.listing(source)) if source.is_dir() else ()
            yield from readable(*(Path(os.path.realpath(each)) for each in inner if each.is_symlink()))

    def conversation(self, *patterns: str) -> dict[str, bytes]:
        """The one to resume, if it began outside the sandbox and has not been taken up inside."""
        home, found = self._wake.home, [each for pattern in patterns for each in self._theirs.glob(pattern)]
        if not (home and self._wake.resume) or any((home / self._name).glob(patterns[0])):
            return {}
        return {
            f"{self._name}/{each.relative_to(self._theirs)}": each.read_bytes()
            for each in found
            if each.is_file()
        }

    def servers(self, known: Any, *also: str) -> Json:
        """The user's own MCP servers may hold tokens, so only those that the settings name are on."""
        return {name: entry for name, entry in table(known).items() if name in (*self._chosen.mcp, *also)}

    def files_of(self, servers: Json) -> Iterable[Mount]:
        """Those that the servers' commands name."""
        words = (
            str(word)
            for one in servers.values()
            if isinstance(one, dict)
            for given in (one.get("command", ""), one.get("args", []))
            for word in (given if isinstance(given, list) else [given])
        )
        return readable(*(path for word in words for path in access.files_in(word, [Path.home()])))
