"""The one way to make a scratch checkout: a repo of its own in a temporary folder, for checks and for commits.

It borrows the objects of the operator's repo, and has a copy of its refs and settings. Whatever runs there can
change only those copies, which are thrown away with it.
"""

import json
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from famstore import git
from famstore.checkouts import provision
from famstore.checkouts.confined import Confined
from famstore.disk import files
from famstore.execution import CarryOn, Result, always
from famstore.fam import repo, settings
from famstore.fam.handles import Fam
from famstore.lazy import cached_property

_NOT_COPIED = re.compile(
    r"include(if)?\.|core\.(bare|worktree|repositoryformatversion)$|extensions\.(?!partialclone)"
)
_OWN_SETTINGS = (
    *git.WHOLE_INDEX,
    *("rerere.enabled=false", "gc.auto=0", "maintenance.auto=false", "merge.autoStash=false"),
)


class ScratchCheckout:
    """It stands at `commit`, on `branch` if one is named. It has no files until `check_out`."""

    def __init__(self, fam: Fam, source: repo.Checkout, folder: Path, commit: str, branch: str = "") -> None:
        self.is_the_operators = False
        """Only the operator's own code runs there, so that is not confined."""
        self.learning_in: Path | None = None
        """The trunk's code runs there, to warm the caches in this folder."""
        self.follow: Callable[[str], None] | None = None
        """It is given the end of a command's output, as that grows."""
        self._carry_on: CarryOn = always
        self._borrowed: list[Path] = []
        self.fam, self.source, self.folder = fam, source, folder
        self.top = folder / "tree" / source.top.name
        self.config = [entry for entry in git.config(source.top) if not _NOT_COPIED.match(entry[0])]
        git_dir, own = self.top / ".git", [each.partition("=")[::2] for each in _OWN_SETTINGS]
        files.make_folder(self.top)
        layout = f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}"
        git.run(self.top, "init", "--quiet", "--template=", layout, env={"GIT_DEFAULT_REF_FORMAT": "files"})
        refs = (
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        )
        texts = {
            "objects/info/alternates": str(source.common_dir / "objects"),
            "packed-refs": git.run(source.top, *refs),
            "config": repo.read_line(git_dir / "config") + "\n" + git.config_text([*self.config, *own]),
            "HEAD": f"ref: refs/heads/{branch}" if branch else commit,
        } | ({f"refs/heads/{branch}": commit} if branch else {})
        for name, text in texts.items():
            files.write(git_dir, git_dir / name, os.fsencode(f"{text}\n" * bool(text)), sync=False)
        files.make_folder(git_dir / "hooks")
        with files.explained("copy from", source.common_dir):
            for name in ("shallow", "info/attributes", "info/exclude"):
                if files.exists(source.common_dir / name):
                    files.make_folder((git_dir / name).parent)
                    shutil.copy(source.common_dir / name, git_dir / name)
            for name in ("lfs", "git-crypt", "crypt"):  # filters keep their files and keys there
                if files.exists(source.common_dir / name):
                    (git_dir / name).symlink_to(source.common_dir / name)

    def git(self, *arguments: str, feed: str = "") -> str:
        return git.run(self.top, *arguments, feed=feed, timeout=git.CHECKOUT_TIMEOUT)

    def write_files(self, carry_on: CarryOn) -> None:
        """Those of the commit, of its submodules, and of `.worktreeinclude`."""
        # What a partial clone must fetch for this is kept in the repo, so that it is fetched only once.
        shared = {"GIT_OBJECT_DIRECTORY": str(self.source.common_dir / "objects")}
        shared["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = json.dumps(
            str(self.top / ".git/objects"), ensure_ascii=False
        )
        reading = ("read-tree", "-u", "--reset", "HEAD")
        if not self.is_the_operators and settings.load(self.fam).sandbox.enabled:
            from famstore.sandbox import guarding, probe

            probe.require(self.fam)
            guarding.guard(self.fam, self.checkout, self.config, nests=False)
        git.run(self.top, *reading, settings=_OWN_SETTINGS, env=shared, timeout=git.CHECKOUT_TIMEOUT)
        self._carry_on, self._borrowed = carry_on, provision.provide(self.fam, self.top)

    def check_out(self, carry_on: CarryOn) -> Result | None:
        """The same, and the set-up command. Gives its result only if it failed."""
        self.write_files(carry_on)
        command = settings.load(self.fam).worktrees.setup
        result = self.run(command) if command.strip() else None
        return result if result and not result.passed else None

    @property
    def checkout(self) -> repo.Checkout:
        return repo.Checkout(self.top, self.top / ".git", self.top / ".git")

    @cached_property
    def confined(self) -> Confined | None:
        if self.is_the_operators or not settings.load(self.fam).sandbox.enabled:
            return None
        own = self.learning_in or self.folder / "cell"
        made = Confined(self.fam, self.checkout, own, self._carry_on, is_learning=bool(self.learning_in))
        made.show(*self._borrowed)
        return made

    def run(self, command: str) -> Result:
        return provision.run_in(
            self.fam, command, self.top, self.folder, self._carry_on, self.confined, self.follow
        )
