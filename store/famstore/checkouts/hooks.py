"""The user's git hooks, for a commit that is made outside their checkout.

They are found from that checkout, since `core.hooksPath` often names a folder that no other checkout has. They are
run from a copy, since many go to the repo by their own path, and would act on the operator's files.
"""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.disk import codec, files
from famstore.errors import Damaged
from famstore.execution import Finished, Job, executor, in_shell
from famstore.fam import repo

TIMEOUT = 300.0
BEFORE_A_COMMIT = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg")
ON_A_REF = "reference-transaction"
DURING_A_COMMIT = (*BEFORE_A_COMMIT, ON_A_REF, "post-index-change")
_TOOLS = ("node_modules/.bin", ".venv/bin")


class Hooks:
    def __init__(self, checkout: repo.Checkout) -> None:
        self._top, self._usual = checkout.top, checkout.common_dir / "hooks"
        self.folder = repo.real(
            self._top / git.run(self._top, "rev-parse", "--git-path", "hooks", hooks=True)
        )

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file() and os.access(self.folder / name, os.X_OK)

    def text(self, name: str) -> str:
        """With the script of that name one folder up, which is what husky's hooks run."""
        with suppress(Damaged):
            if self.has(name):
                scripts = (files.read(folder / name) or b"" for folder in (self.folder, self.folder.parent))
                return "\n".join(codec.decode_text(script, "replace") for script in scripts)
        return ""

    def environment(self) -> dict[str, str]:
        """What is installed in the user's checkout is found, after everything else."""
        tools = (str(self._top / folder) for folder in _TOOLS if (self._top / folder).is_dir())
        return {"PATH": os.pathsep.join([os.environ.get("PATH", os.defpath), *tools])}

    def needs(self, clone: Path) -> list[Path]:
        """What a sandbox must show them: the user's installed tools, and hooks that have no copy in the clone."""
        scripts = (repo.real(each) for each in self._sources() if each.is_file())
        outside = (each for each in (self.folder, *scripts) if self.twin(each, clone) == each)
        return [*((self._top / folder).parent for folder in _TOOLS), *outside]

    def twin(self, path: Path, clone: Path) -> Path:
        """Where the clone has it. What is outside the repo stays where it is."""
        if path.is_relative_to(self._usual):
            return clone / ".git/hooks" / path.relative_to(self._usual)
        return clone / path.relative_to(self._top) if path.is_relative_to(self._top) else path

    def _sources(self) -> Iterator[Path]:
        for folder in {repo.real(self._usual), self.folder}:  # hooks call their helpers in the usual one
            yield from folder.iterdir() if folder == self._top else folder.rglob("*")
        yield from (self.folder.parent / name for name in files.listing(self.folder) if self.has(name))

    def copy_into(self, clone: Path) -> None:
        """A link leads to the clone's copy of its script."""
        with files.explained("copy the hooks in", self.folder):
            for source in filter(Path.is_file, self._sources()):
                script, target = repo.real(source), self.twin(source, clone)
                if (copy := self.twin(script, clone)) != script and repo.real(copy.parent).is_relative_to(
                    clone
                ):
                    files.make_folder(copy.parent)
                    files.remove(copy)
                    shutil.copy(script, copy)
                if target not in (source, copy) and not os.path.lexists(target):
                    files.make_folder(target.parent)
                    target.symlink_to(copy)

    def relay(self, folder: Path, names: Iterable[str], source: Path, failed: Path) -> Path:
        """Fill `folder` with hooks that call those in `source`, and that write in `failed` which one failed."""
        for name in filter(self.has, names):
            call, note = shlex.quote(str(source / name)), shlex.quote(str(failed))
            script = f'#!/bin/sh\ntest ! -e {call} || {call} "$@" || {{ echo {name} > {note}; exit 1; }}\n'
            files.create(folder / name, os.fsencode(script), sync=False).chmod(0o755)
        return folder

    def run(self, hook: Path, top: Path, *arguments: str) -> Finished:
        call = [*in_shell('"$0" "$@"'), str(hook), *arguments]
        return executor.run(
            Job(call, top, TIMEOUT, executor.search_paths(anchored=False) | self.environment())
        )
