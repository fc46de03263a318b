"""A cell's own git dir. It borrows the repo's objects, and has copies of its refs and of its harmless settings.

No mount can make a shared `.git` safe: whoever may commit on one branch there can move them all.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore import git
from famstore.disk import codec, files, locks
from famstore.errors import Refused
from famstore.fam import repo, settings
from famstore.fam.handles import Fam
from famstore.sandbox import access, confining, guarding, private
from famstore.sandbox.cell import Cell, Mount, readable, writable

_COPIED = re.compile(
    r"user\.(name|email)$|(alias|apply|blame|commit|diff|filter|hook|i18n|index|init|log|merge|pull|rebase|status)\."
    r"|core\.(?!bare|worktree|repositoryformatversion|sshcommand|askpass|fsmonitor|editor|pager|gitproxy|excludesfile)"
    r"|(remote|submodule)\..*\.(url|fetch|promisor|partialclonefilter|active)$|extensions\.partialclone"
)
_OWN = {"gc.auto": "0", "maintenance.auto": "false", "commit.gpgsign": "false", "log.showsignature": "false"}
_SHOWN = ("refs/heads", "refs/remotes", "refs/tags")
_UNDER_WAY = ("rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# Both sides find a submodule's git dir only if it is inside the submodule.
_MOVE_INTO_ITS_SUBMODULE = """cd "$1" && cd "$(git -C / config -f "$1/config" core.worktree)" && test -f .git &&
rm -rf .git.new && mv "$1" .git.new && git -C / config -f "$PWD/.git.new/config" --unset core.worktree &&
rm .git && mv .git.new .git"""


class _Seen(Struct, frozen=True):
    """How the checkout stood when the two last agreed."""

    head: str = ""
    branch: str = ""
    index: str = ""


class Left(Struct, frozen=True):
    """What is in the private git dir, and not in the checkout's own."""

    operation: str = ""
    by_rebase: tuple[str, ...] = ()
    branch_tip: str = ""
    staged: str = ""
    """A commit of its index."""
    not_the_agents: frozenset[str] = frozenset()
    """The paths that the operation has changed."""


def _refs_in(text: str) -> dict[str, str]:
    lines = (line.partition(" ") for line in text.splitlines())
    return {name: commit for commit, _, name in lines if _ID.fullmatch(commit)}


def _refs_at(folder: Path, name: str) -> dict[str, str]:
    return _refs_in(os.fsdecode(private.read(folder, name, -1)))


def _seen(own: repo.Checkout) -> _Seen:
    head, branch = git.run(own.top, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
    return _Seen(head, branch, files.stamp(own.git_dir / "index"))


def harmless(config: Sequence[tuple[str, str]], commit: str) -> list[tuple[str, str]]:
    """A repo's whole settings, with none of the operator's keys or passwords."""
    layout = {
        "core.repositoryformatversion": "1",
        "core.bare": "false",
        "extensions.objectformat": "sha256" if len(commit) == 64 else "sha1",
    }
    copied = [(key, re.sub(r"(?<=://)[^/\s@]+@", "", value)) for key, value in config if _COPIED.match(key)]
    return [*layout.items(), *copied, *_OWN.items()]


class GitDir:
    def __init__(self, fam: Fam, own: repo.Checkout, folder: Path) -> None:
        self._fam, self._own, self._folder, self.path = fam, own, folder, folder / private.GIT
        self._record = own.git_dir / repo.SEEN_FILE

    def _write(self, name: str, text: str) -> None:
        private.write(self.path, name, os.fsencode(f"{text}\n" * bool(text)))

    def _read(self, name: str) -> str:
        return os.fsdecode(private.read(self.path, name)).strip()

    def _stores(self) -> list[Path]:
        """A scratch checkout's own objects are behind its `.git`, so they are shown at another path."""
        return [
            self._folder / "objects" if each.is_relative_to(self._own.top) else each
            for each in self._own.object_stores
        ]

    def _write_settings(self, config: Sequence[tuple[str, str]], head: str) -> None:
        own = self._own
        self._write("config", git.config_text(harmless(config, head)))
        identity = [
            each for each in config if re.fullmatch(r"user\.(name|email)|init\.defaultbranch", each[0])
        ]
        for_other_repos = os.fsencode(git.config_text(identity))
        private.write(self._folder / private.HOME, ".config/git/config", for_other_repos)
        self._write("objects/info/alternates", "\n".join(map(str, self._stores())))
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        ignored = (
            os.path.expanduser(dict(config).get("core.excludesfile", usual)),
            own.common_dir / "info/exclude",
        )
        self._write("info/exclude", "\n".join(repo.read_line(own.top / each) for each in ignored))
        for name, folder in (
            ("info/attributes", own.common_dir),
            ("shallow", own.common_dir),
            ("info/sparse-checkout", own.git_dir),
        ):
            self._write(name, text) if (text := repo.read_line(folder / name)) else private.remove(
                self.path, name
            )
        private.remove(self.path, "commondir")
        self._write("refs/heads/.keep", "")
        private.remove(self.path, "refs/heads/.keep")

    def _is_as_left(self, now: _Seen) -> bool:
        """Whether nobody has changed the checkout from outside. A `git status` there rewrites only the index."""
        if not (seen := codec.load(self._record, _Seen)) or replace(seen, index=now.index) != now:
            return False
        return (
            seen == now
            or git.ask(self._own.top, "diff-index", "--cached", "--quiet", "HEAD", "--") is not None
        )

    def _write_refs(self, staying: Collection[str], going: Iterable[str]) -> None:
        """They follow the repo's, but for those `staying`. A commit that would be lost gets a `kept/` branch."""
        listing = git.run(self._own.top, "for-each-ref", "--format=%(objectname) %(refname)", *_SHOWN)
        refs, given = _refs_in(listing), _refs_at(self._folder, "refs")
        packed = _refs_at(self.path, "packed-refs")
        names = (str(path.relative_to(self.path)) for path in (self.path / "refs").rglob("*"))
        loose = {name: found for name in names if name in refs and _ID.fullmatch(found := self._read(name))}
        theirs = {
            name: commit
            for name, commit in (packed | loose).items()
            if name in staying or given.get(name) != commit
        }
        lost = {*going, *(commit for name, commit in theirs.items() if name in refs and name not in staying)}
        kept = {
            f"refs/heads/kept/{commit[:12]}": commit
            for commit in lost.difference(refs.values())
            if _ID.fullmatch(commit) and not git.commit_at(self._own.top, commit)
        }
        whole = theirs | refs | kept | {name: theirs[name] for name in staying if name in theirs}
        self._write("packed-refs", "\n".join(f"{commit} {name}" for name, commit in whole.items()))
        private.write(self._folder, "refs", os.fsencode(listing))
        for name in loose:
            private.remove(self.path, name)

    def hand_over(self, *, keeps_commits: bool) -> None:
        """Before a job. What the agent left under way stays, unless the checkout has been changed from outside.

        With `keeps_commits`, so do commits that could not be collected, for the agent to mend.
        """
        own = self._own
        files.make_folder(self.path)
        now, config, tip = _seen(own), git.config(own.top), self._tip()
        guarding.guard(self._fam, own, config)
        self._write_settings(config, now.head)
        self._move_submodules(own.git_dir / "modules", own.git_dir / "modules")
        if self._is_as_left(now) and (tip == now.head or (tip and keeps_commits)):
            self._write_refs((now.branch, self._read("HEAD").removeprefix("ref: ")), ())
        else:
            self._write_refs((), (tip, *map(self._read, repo.HELD_BY_A_REBASE)) if keeps_commits else ())
            for name in (*_UNDER_WAY, "index"):
                private.remove(self.path, name)
            self._write("HEAD", now.head if now.branch == "HEAD" else f"ref: {now.branch}")
            for index in filter(files.exists, (own.git_dir / "index", *own.git_dir.glob("sharedindex.*"))):
                private.write(self.path, index.name, index.read_bytes())
                # Git trusts an entry only if it is older than the index.
                shutil.copystat(index, self.path / index.name)
            self._note(now)
        private.remove(self.path, "index.lock")

    def _note(self, seen: _Seen) -> None:
        files.write(self._own.git_dir, self._record, codec.encode(seen), sync=False)

    def _move_submodules(self, modules: Path, around: Path) -> None:
        """`git submodule` keeps their git dirs in one that only the inside, or only the outside, can see."""
        for folder, inner, names in os.walk(modules, topdown=False) if not modules.is_symlink() else ():
            if {"HEAD", "config"} <= set(names) and "objects" in inner:
                confined = self._confined(*writable(around, self._own.top))
                git.unguarded([*confined, "/bin/sh", "-c", _MOVE_INTO_ITS_SUBMODULE, "sh", folder])

    def mounts(self) -> Iterator[Mount]:
        own, cover = self._own, self._own.top / ".git"
        yield from writable(self.path)
        if cover.is_dir():
            yield Mount(cover, self.path, True)
        else:
            private.write(self._folder, "pointer", os.fsencode(f"gitdir: {self.path}\n"))
            yield Mount(cover, self._folder / "pointer")
        for store, shown in zip(own.object_stores, self._stores(), strict=True):
            yield Mount(shown, store)
            yield from readable(repo.real(store.parent / "lfs/objects")) if shown == store else ()
        for name in ("hooks", *guarding.FILTERS_KEYS):
            for folder in (self.path, cover)[: 1 + cover.is_dir()]:
                yield Mount(folder / name, repo.real(own.common_dir / name))

    def _at(self, ref: str) -> str:
        loose = self._read(ref) if ".." not in ref else ""
        return loose or _refs_at(self.path, "packed-refs").get(ref, "")

    def _tip(self) -> str:
        """The commit that its work has reached, or had before a rebase began. No git is run there."""
        head = (
            self._read("rebase-merge/orig-head") or self._read("rebase-apply/orig-head") or self._read("HEAD")
        )
        head = self._at(head.removeprefix("ref: ")) if head.startswith("ref: refs/") else head
        return head if _ID.fullmatch(head) else ""

    def _confined(self, *more: Mount) -> list[str]:
        """The words that go before a command, to confine it to this git dir."""
        stores = map(Mount, self._stores(), self._own.object_stores)
        cell = Cell(
            top=self.path,
            mounts=(*readable(self.path, *access.of_program("git")), *stores, *more),
            hidden=access.hidden(self._fam),
        )
        words = confining.backend(settings.load(self._fam).sandbox).words(cell)
        return ["env", "-i", f"PATH={os.environ.get('PATH', os.defpath)}", *words]

    def _ask(self, *arguments: str) -> str:
        """What git prints there."""
        nobody = ("-c", "user.name=famtui", "-c", "user.email=famtui@invalid")
        confined = self._confined(*writable(self.path))
        return git.unguarded([*confined, "git", *nobody, f"--git-dir={self.path}", *arguments]).strip()

    def _take_large_files(self) -> None:
        store = self._own.common_dir / "lfs/objects"
        for path in (self.path / "lfs/objects").glob("??/??/*"):
            if not files.exists(target := store / path.relative_to(path.parents[2])):
                data = private.read(self.path, path.relative_to(self.path), -1)
                if sha256(data).hexdigest() == path.name:
                    files.write(self._own.common_dir, target, data)

    def bring_out(self, commit: str) -> None:
        """Git reads the agent's repo only from inside a cell, since its alternates could lead anywhere."""
        if not git.commit_at(self._own.top, commit):
            git.fetch(self._own.top, self.path, commit, upload_pack=[*self._confined(), "git"])
            self._take_large_files()

    def resolve(self, name: str) -> str:
        """The commit that has this name inside, brought out. Empty if there is none."""
        asking = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if not _ID.fullmatch(found := self._tip() if name == "HEAD" else self._ask(*asking)):
            return ""
        self.bring_out(found)
        return found

    def _brought_out(self, commit: str) -> str:
        """Empty if it can't be. The next `hand_over` then gives it a branch."""
        with suppress(Refused):
            if _ID.fullmatch(commit):
                self.bring_out(commit)
                return commit
        return ""

    def left(self, branch: str) -> Left:
        if not (files.exists(self._record) and self._is_as_left(_seen(self._own))):
            return Left()
        operation = repo.Checkout(self._own.top, self.path, self.path).under_way()
        by_rebase = tuple(filter(None, map(self._brought_out, map(self._read, repo.HELD_BY_A_REBASE))))
        changed, staged = self._ask("diff-index", "--cached", "--name-only", "-z", "HEAD", "--"), ""
        if changed and (tree := self._ask("write-tree")):  # it has none while anything is unmerged
            staged = self._brought_out(self._ask("commit-tree", "-m", "Staged files", tree))
        theirs = self._ask("ls-files", "-z") if by_rebase else changed * bool(operation)
        tip = self._brought_out(self._at(f"refs/heads/{branch}"))
        return Left(operation, by_rebase, tip, staged, frozenset(theirs.split("\0")))

    def collect(self) -> None:
        """Its commit becomes the checkout's. No other ref, and no hook or setting, ever leaves."""
        with locks.locked(self._folder):
            self._move_submodules(self.path / "modules", self.path)
            seen = codec.load(self._record, _Seen)
            if not seen or (tip := self._tip()) in ("", seen.head):
                return
            self.bring_out(tip)
            if (
                git.head(self._own.top) != seen.head
            ):  # it has been moved from outside meanwhile, and that stands
                git.run(self._own.top, "update-ref", f"refs/famtui/{tip}", tip)
                return
            git.run(self._own.top, "update-ref", "-m", "famtui: its run", "HEAD", tip)
            if git.changed_paths(self._own.top, seen.head, tip):
                git.run(self._own.top, "read-tree", "--reset", "-i", "HEAD")  # it reads no file
            self._note(_seen(self._own))
