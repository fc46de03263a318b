"""The one way to make a scratch checkout: a repo of its own in a temporary folder, for checks and for commits.

It borrows the objects of the operator's repo, and has a copy of its refs and settings. Whatever runs there can
change only those copies, which are thrown away with it.
"""

import os
import re
import shutil
from pathlib import Path

from famstore import git
from famstore.checkouts import provision
from famstore.disk import files
from famstore.execution import CarryOn, Result
from famstore.fam import repo
from famstore.fam.handles import Fam

_NOT_COPIED = re.compile(
    r"include(if)?\.|core\.(bare|worktree|repositoryformatversion)$|extensions\.(?!partialclone)"
)
_OWN_SETTINGS = (
    *("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "rerere.enabled=false"),
    *("gc.auto=0", "maintenance.auto=false", "merge.autoStash=false"),
)


def _config_of(top: Path) -> list[tuple[str, str]]:
    """As git reads it there, so with what is included only for that folder or branch, such as an identity."""
    listing = git.fields(top, "config", "--list", "-z", "--show-scope")
    entries = (
        entry.partition("\n")
        for scope, entry in zip(listing[::2], listing[1::2], strict=True)
        if scope != "command"
    )
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def _config_text(entries: list[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in entries:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines.append(f"[{section} {quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"\t{name} = {quoted(value)}")
    return "\n".join([*lines, ""])


class ScratchCheckout:
    """It stands at `commit`, on `branch` if one is named. It has no files until `check_out`."""

    def __init__(self, fam: Fam, source: repo.Checkout, folder: Path, commit: str, branch: str = "") -> None:
        self.fam, self.source, self.folder = fam, source, folder
        self.top = folder / "tree" / source.top.name
        self.config = [entry for entry in _config_of(source.top) if not _NOT_COPIED.match(entry[0])]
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
            "config": repo.read_line(git_dir / "config") + "\n" + _config_text([*self.config, *own]),
            "HEAD": f"ref: refs/heads/{branch}" if branch else commit,
        } | ({f"refs/heads/{branch}": commit} if branch else {})
        for name, text in texts.items():
            files.write(git_dir, git_dir / name, os.fsencode(f"{text}\n" * bool(text)), sync=False)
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

    def check_out(self, carry_on: CarryOn) -> Result | None:
        """Write the commit's files, and provision them. Gives the set-up command's result only if it failed."""
        # What a partial clone must fetch for this is kept in the repo, so that it is fetched only once.
        shared = {"GIT_OBJECT_DIRECTORY": str(self.source.common_dir / "objects")}
        reading = ("read-tree", "-u", "--reset", "HEAD")
        git.run(self.top, *reading, settings=_OWN_SETTINGS, env=shared, timeout=git.CHECKOUT_TIMEOUT)
        return provision.provide(self.fam, self.top, self.folder, carry_on)
