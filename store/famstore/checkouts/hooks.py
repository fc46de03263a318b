"""The user's git hooks, for a commit that is made outside their checkout.

They are found from that checkout, since `core.hooksPath` often names a folder that no other checkout has.
"""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.disk import codec, files, process
from famstore.errors import Damaged, Refused

TIMEOUT = 300.0
BEFORE_A_COMMIT = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg")
_TOOLS = ("node_modules/.bin", ".venv/bin")


class Hooks:
    def __init__(self, top: Path) -> None:
        self._top = top
        self._folder = top / git.run(top, "rev-parse", "--git-path", "hooks", hooks=True)

    def has(self, name: str) -> bool:
        return (self._folder / name).is_file() and os.access(self._folder / name, os.X_OK)

    def text(self, name: str) -> str:
        """With the script of that name one folder up, which is what husky's hooks run."""
        with suppress(Damaged):
            if self.has(name):
                scripts = (files.read(folder / name) or b"" for folder in (self._folder, self._folder.parent))
                return "\n".join(codec.decode_text(script, "replace") for script in scripts)
        return ""

    def environment(self) -> dict[str, str]:
        """What is installed in the user's checkout is found, after everything else."""
        tools = (str(self._top / folder) for folder in _TOOLS if (self._top / folder).is_dir())
        return {"PATH": os.pathsep.join([os.environ.get("PATH", os.defpath), *tools])}

    def relay(self, folder: Path, failed: Path) -> Path:
        """Fill `folder` with hooks that call these, and that write in `failed` which one failed.

        Those that follow a commit are left out: they are for `run`, once it has landed.
        """
        for name in filter(self.has, (*BEFORE_A_COMMIT, "reference-transaction", "post-index-change")):
            call, note = shlex.quote(str(self._folder / name)), shlex.quote(str(failed))
            script = f'#!/bin/sh\n{call} "$@" || {{ echo {name} > {note}; exit 1; }}\n'
            files.create(folder / name, os.fsencode(script), sync=False).chmod(0o755)
        return folder

    def run(self, name: str, top: Path, *arguments: str) -> None:
        """As with git, its failure changes nothing."""
        with suppress(Refused):
            call = ["/bin/sh", "-c", '"$0" "$@"', str(self._folder / name), *arguments]
            process.run(call, top, timeout=TIMEOUT, env=self.environment())
