"""The git checkout that a folder is in.

Every command starts here, so the links between a repo's folders are read from their files, with no process started.
Anything else, such as a branch or a commit, is asked of git.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from famstore import git
from famstore.disk import codec, files
from famstore.errors import Damaged

POINTER = "famtui-root"  # in the common git dir: the fam's root
ACTOR_FILE = "famtui-actor"  # in a worktree's own git dir: whose worktree it is
SETUP_FILE = "famtui-setup"  # there too: the set-up command that has run in it
PLACEMENT_FILE = "famtui-placement"  # there too: the work that famtui has set it to
SEEN_FILE = "famtui-seen"  # there too: how it stood when it last agreed with the sandbox's git dir
HELD_BY_A_REBASE = [
    f"rebase-{kind}/{name}" for name in ("orig-head", "autostash") for kind in ("merge", "apply")
]
_WORKTREE_PREFIXES = ("wt-", "botfam-")
_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def is_within(top: Path, path: str) -> bool:
    """Whether no link or `..` leads it elsewhere. An agent can make its nested repo list any path."""
    return (
        real(parent := (top / path).parent) == parent
        and parent.is_relative_to(top)
        and Path(path).name not in ("", "..")
    )


def branch_of(actor: str) -> str:
    return f"agent/{actor}"


def read_line(path: Path) -> str:
    try:
        return codec.decode_text(files.read(path) or b"", "surrogateescape").strip("\n")
    except Damaged:
        return ""


class Checkout(Struct, frozen=True):
    top: Path
    git_dir: Path
    common_dir: Path

    @property
    def object_stores(self) -> list[Path]:
        """Its own object store, then those it borrows from."""
        stores = [real(self.common_dir / "objects")]
        for store in stores:
            for line in read_line(store / "info" / "alternates").splitlines():
                if line.strip() and not line.startswith("#") and real(store / line) not in stores:
                    stores.append(real(store / line))
        return stores

    def pointer(self) -> Path | None:
        for folder in (self.common_dir, *(store.parent for store in self.object_stores[1:])):
            if line := read_line(folder / POINTER):
                return real(line)
        return None

    @property
    def is_bare(self) -> bool:
        """The folder around a bare repo can look like a checkout. It has no index, so git is seldom asked."""
        return (
            self.git_dir == self.common_dir
            and not files.exists(self.git_dir / "index")
            and git.is_bare(self.top)
        )

    def under_way(self) -> str:
        """The operation that git is in the middle of here, if any."""
        for sign, operation in _UNDER_WAY.items():
            # A reftable repo keeps some of these as refs.
            is_a_ref = sign.isupper() and files.exists(self.common_dir / "reftable")
            if files.exists(self.git_dir / sign) or (is_a_ref and git.commit_at(self.top, sign)):
                return operation
        return ""

    def actor(self, roster: tuple[str, ...]) -> str | None:
        """The agent who works here. A worktree that its program makes inside its own is the agent's too."""
        return self.owner(roster) or self._host(roster)

    def _host(self, roster: tuple[str, ...]) -> str | None:
        around = enclosing(self.top.parent) if self.git_dir != self.common_dir else []
        return next((outer.actor(roster) for outer in around if outer.common_dir == self.common_dir), None)

    def owner(self, roster: tuple[str, ...]) -> str | None:
        """The agent whose own worktree this is."""
        if registered := read_line(self.git_dir / ACTOR_FILE).strip():
            return registered
        named = (self.top.name.removeprefix(p) for p in _WORKTREE_PREFIXES if self.top.name.startswith(p))
        return next((name for name in named if name in roster and not self._host(roster)), None)

    def has_any(self, commits: Iterable[str]) -> bool:
        """A shallow clone's first commit is no root in a deeper one, but is there."""
        return any(git.commit_at(self.top, commit) for commit in commits)

    def root_commits(self) -> list[str]:
        """Empty in a repo with no commit yet."""
        head = git.commit_at(self.top, "HEAD")
        return sorted(git.run(self.top, "rev-list", "--max-parents=0", head, "--").split()) if head else []


def checkout_at(top: Path) -> Checkout | None:
    git_dir = top / ".git"
    if git_dir.is_file():
        git_dir = top / read_line(git_dir).removeprefix("gitdir:").strip()
    if not files.exists(git_dir / "HEAD"):
        return None
    return Checkout(real(top), real(git_dir), real(git_dir / read_line(git_dir / "commondir")))


def enclosing(folder: Path) -> list[Checkout]:
    """The checkouts around a folder, innermost first. There are several inside a submodule."""
    start = real(folder)
    return [checkout for top in (start, *start.parents) if (checkout := checkout_at(top))]


def linked(common_dir: Path) -> dict[Path, Path]:
    """Each linked worktree's git dir, and where git was told that its folder is."""
    links = (common_dir / "worktrees" / name for name in files.names(common_dir / "worktrees"))
    return {link: real(link / top).parent for link in links if (top := read_line(link / "gitdir"))}


def worktrees(common_dir: Path) -> list[Checkout]:
    """A repo's main checkout, then its linked worktrees that still exist."""
    tops, own = [common_dir.parent, *linked(common_dir).values()], real(common_dir)
    return [found for top in tops if (found := checkout_at(top)) and found.common_dir == own]


def registered_worktrees(common_dir: Path) -> dict[str, Path]:
    """Where git was told that each agent's worktree is. It may be gone."""
    return {
        actor: top
        for link, top in linked(common_dir).items()
        if (actor := read_line(link / ACTOR_FILE).strip())
    }


def fam_id(root_commits: list[str]) -> str:
    from hashlib import sha256

    return sha256("\n".join(sorted(root_commits)).encode()).hexdigest()[:12]
