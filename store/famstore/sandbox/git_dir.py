"""A cell's own git dir. It borrows the repo's objects, and has copies of its refs and of its harmless settings.

No mount can make a shared `.git` safe: whoever may commit on one branch there can move them all.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore import git
from famstore.disk import codec, files, locks
from famstore.fam import repo, settings
from famstore.fam.handles import Fam
from famstore.sandbox import access, confining, private
from famstore.sandbox.cell import Cell, Mount, readable, writable

_COPIED = re.compile(
    r"user\.(name|email)$|(alias|apply|blame|commit|diff|filter|hook|i18n|index|init|log|merge|pull|rebase|status)\."
    r"|core\.(?!bare|worktree|repositoryformatversion|sshcommand|askpass|fsmonitor|editor|pager|gitproxy|excludesfile)"
    r"|(remote|submodule)\..*\.(url|fetch|promisor|partialclonefilter|active)$|extensions\.partialclone"
)
_OWN = {"gc.auto": "0", "maintenance.auto": "false", "commit.gpgsign": "false", "log.showsignature": "false"}
_UNDER_WAY = ("rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_PROGRAMS = re.compile(r"filter\..*\.(clean|smudge|process)$|merge\..*\.driver$")
_LFS = re.compile(r"git[- ]lfs ")
_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_FILTERS_KEYS = ("git-crypt", "crypt")


class _Seen(Struct, frozen=True):
    """How the checkout stood when the two last agreed."""

    head: str = ""
    branch: str = ""
    index: str = ""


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


def guard(fam: Fam, own: repo.Checkout, config: Sequence[tuple[str, str]], *, nests: bool = True) -> None:
    """From now on, famtui's own git confines what agents' code can make it run in this checkout.

    Until that code `nests` repos there, only the filters and merge drivers need it.
    """
    named = [
        (key, value) for key, value in config if _PROGRAMS.match(key) and value and not _LFS.match(value)
    ]
    if not (named or nests):
        return
    chosen, secret = settings.load(fam).sandbox, access.hidden(fam)
    env, backend = access.environment(chosen), confining.backend(chosen)
    cell = Cell(top=own.top, mounts=access.mounts(replace(chosen, write=()), secret), hidden=secret)
    clean = ["env", "-i", *(f"{name}={env[name]}" for name in env if name not in chosen.env)]
    keys = readable(*(own.common_dir / name for name in _FILTERS_KEYS))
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


class GitDir:
    def __init__(self, fam: Fam, own: repo.Checkout, folder: Path) -> None:
        self._fam, self._own, self._folder, self.path = fam, own, folder, folder / private.GIT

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

    def hand_over(self) -> None:
        """Before a job. What the agent left under way stays, unless the checkout has been changed from outside."""
        own, record = self._own, self._folder / "seen.json"
        files.make_folder(self.path)
        now, config = _seen(own), git.config(own.top)
        guard(self._fam, own, config)
        self._write_settings(config, now.head)
        refs = git.run(
            own.top,
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        )
        names = {line.partition(" ")[2] for line in refs.splitlines()}
        theirs = (
            line
            for line in self._read("packed-refs").splitlines()
            if _ID.match(line) and line.partition(" ")[2] not in names
        )
        self._write("packed-refs", "\n".join([*refs.splitlines(), *theirs]))
        is_as_left = codec.load(record, _Seen) == now and self._tip() == now.head
        for path in (self.path / "refs").rglob("*"):
            if (name := str(path.relative_to(self.path))) in names and not (
                is_as_left and name == now.branch
            ):
                private.remove(self.path, name)
        if not is_as_left:
            for name in (*_UNDER_WAY, "index"):
                private.remove(self.path, name)
            self._write("HEAD", now.head if now.branch == "HEAD" else f"ref: {now.branch}")
            for index in filter(files.exists, (own.git_dir / "index", *own.git_dir.glob("sharedindex.*"))):
                private.write(self.path, index.name, index.read_bytes())
                shutil.copystat(
                    index, self.path / index.name
                )  # git trusts an entry only if it is older than the index
            private.write(self._folder, record.name, codec.encode(now))
        private.remove(self.path, "index.lock")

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
        for name in ("hooks", *_FILTERS_KEYS):
            for folder in (self.path, cover)[: 1 + cover.is_dir()]:
                yield Mount(folder / name, repo.real(own.common_dir / name))

    def _tip(self) -> str:
        """The commit that its work has reached, or had before a rebase began. No git is run there."""
        head = (
            self._read("rebase-merge/orig-head") or self._read("rebase-apply/orig-head") or self._read("HEAD")
        )
        if head.startswith("ref: refs/") and ".." not in head:
            name = head.removeprefix("ref: ")
            packed = (line.partition(" ") for line in self._read("packed-refs").splitlines())
            head = self._read(name) or next((commit for commit, _, ref in packed if ref == name), "")
        return head if _ID.fullmatch(head) else ""

    def _confined_git(self) -> list[str]:
        chosen = settings.load(self._fam).sandbox
        stores = map(Mount, self._stores(), self._own.object_stores)
        cell = Cell(
            top=self.path,
            mounts=(*readable(self.path, *access.of_program("git")), *stores),
            hidden=access.hidden(self._fam),
        )
        return [
            "env",
            "-i",
            f"PATH={os.environ.get('PATH', os.defpath)}",
            *confining.backend(chosen).words(cell),
            "git",
        ]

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
            git.fetch(self._own.top, self.path, commit, upload_pack=self._confined_git())
            self._take_large_files()

    def resolve(self, name: str) -> str:
        """The commit that has this name inside, brought out. Empty if there is none."""
        found = self._tip()
        if name != "HEAD":
            asking = (
                f"--git-dir={self.path}",
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                f"{name}^{{commit}}",
            )
            found = git.unguarded([*self._confined_git(), *asking]).strip()
        if not _ID.fullmatch(found):
            return ""
        self.bring_out(found)
        return found

    def collect(self) -> None:
        """Its commit becomes the checkout's. No other ref, and no hook or setting, ever leaves."""
        with locks.locked(self._folder):
            seen = codec.load(self._folder / "seen.json", _Seen)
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
            private.write(self._folder, "seen.json", codec.encode(_seen(self._own)))
