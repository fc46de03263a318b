"""A worker's copy of a fam: its repo with no files, and its settings. Checks run against it as they do at home."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import provision, scratch
from famstore.checks.workers.messages import HOME, Ending, Job, Place, Wanted
from famstore.disk import codec, files, locks
from famstore.errors import Refused
from famstore.execution import executor
from famstore.fam import manifest, repo, settings
from famstore.fam.handles import Fam
from famstore.sandbox import private

PACK, LARGE_FILE, INCLUDED = "pack", "large file", "included"
_LFS = {"clean": "git-lfs clean -- %f", "smudge": "git-lfs smudge -- %f", "process": "git-lfs filter-process"}


def large_file(git_dir: Path, oid: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{64}", oid):
        raise Refused("That is not the id of a large file.")
    return git_dir / "lfs/objects" / oid[:2] / oid[2:4] / oid


def stamp(path: Path) -> str:
    """It goes to every worker, so it says nothing of what is in the file."""
    return f"{found.st_size} {int(found.st_mtime)}" if (found := files.status(path)) else ""


def inside(top: Path, path: str) -> Path:
    """A commit can name any path for a submodule."""
    parts = PurePosixPath(path).parts
    if any(part.lower() in ("/", "..", ".git") for part in parts) or repo.real(top / path) != top / path:
        raise Refused(f"{path} is not a path in the repo.")
    return top / path


class Mirror:
    def __init__(self, place: Place) -> None:
        self.folder = repo.real(Path.home() / HOME / f"{place.fam}{'-included' * place.has_included}")
        self.top, self.fam = self.folder / "repo" / place.name, Fam(self.folder / "fam")

    @property
    def checkout(self) -> repo.Checkout:
        return repo.Checkout(self.top, self.top / ".git", self.top / ".git")

    def changing(self) -> AbstractContextManager[None]:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        return locks.locked(self.folder)

    def _repo(self, path: str, commit: str) -> Path:
        if not files.exists((top := inside(self.top, path)) / ".git/HEAD"):
            private.make_everyones()
            files.make_folder(top)
            git.run(
                top,
                "init",
                "--quiet",
                "--template=",
                f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}",
            )
            for key, value in (_LFS | {"required": "true"}).items():
                git.run(top, "config", f"filter.lfs.{key}", value)
        return top

    def _keep(self, path: Path, text: str) -> None:
        if files.read(path) != (data := os.fsencode(text)):
            files.make_folder(path.parent)
            files.write(self.folder, path, data, sync=False)

    def take(self, job: Job, worker: str) -> list[Wanted]:
        """Brings it up to date with what the job carries. Gives what is still lacking."""
        top, git_dir = self._repo("", job.commit), self.top / ".git"
        lines = {"repo_paths": str(top), "object_stores": str(git_dir / "objects")}
        self._keep(
            self.fam.root / manifest.FILE,
            "".join(f"{k} = {codec.encode([v]).decode()}\n" for k, v in lines.items()),
        )
        self._keep(settings.path(self.fam), job.settings)
        if job.pack and git.commit_at(top, job.base):
            git.run(top, "index-pack", "--stdin", feed=os.fsdecode(job.pack))
        named = "".join(f"{each}\n" for each in (job.commit, *job.refs.values()))
        found = git.run(top, "cat-file", "--batch-check", feed=named).splitlines()
        if absent := tuple(line.split()[0] for line in found if line.endswith(" missing")):
            return [Wanted(commits=absent, has=self._tips(top))]
        if job.refs:
            self._follow_trunk(job)
        included = job.included if worker in job.included_on else {}
        if job.refs and not job.included_on:  # it may have been named before
            scratch.remove(Mirror(replace(job.place, has_included=True)).folder)
        return [*self._lacking("", job.commit), *self._lacking_files(included)]

    def _tips(self, top: Path) -> tuple[str, ...]:
        return tuple(git.refs(top, "refs/heads", "refs/sent").values())

    def _follow_trunk(self, job: Job) -> None:
        known = set(git.refs(self.top, "refs/heads", "refs/tags"))
        if job.shallow:
            self._keep(self.top / ".git/shallow", f"{job.shallow}\n")
        gone, moves = known - job.refs.keys(), (f"update {ref} {at}\n" for ref, at in job.refs.items())
        for lines in ((f"delete {ref}\n" for ref in gone), moves):  # apart, since `a` may make way for `a/b`
            git.run(self.top, "update-ref", "--no-deref", "--stdin", feed="".join(lines))
        for left in self.folder.glob(f"{files.STAGING_PREFIX}*"):
            if (found := files.status(left)) and found.st_mtime < time.time() - 3600:
                files.remove(left)
        git.run(self.top, "symbolic-ref", "HEAD", next(iter(job.refs)))
        git.attempt(
            self.top,
            "gc",
            "--auto",
            "--quiet",
            settings=["gc.autoDetach=false"],
            timeout=git.CHECKOUT_TIMEOUT,
        )

    def _lacking(self, path: str, commit: str) -> Iterator[Wanted]:
        top = self._repo(path, commit)
        if path and not git.commit_at(top, commit):
            yield Wanted(path, (commit,), self._tips(top))
            return
        if git.uses_lfs(top, commit):
            if not shutil.which("git-lfs"):
                raise Refused("The repo uses Git LFS, which is not installed there.")
            oids = dict.fromkeys(
                re.findall(r"(?m)^\w{64}", git.run(top, "lfs", "ls-files", "--long", commit))
            )
            if absent := tuple(oid for oid in oids if not files.exists(large_file(top / ".git", oid))):
                yield Wanted(path, large_files=absent)
        for inner, at in git.submodules(top, commit).items():
            yield from self._lacking(os.path.join(path, inner), at)

    def _lacking_files(self, included: dict[str, str]) -> Iterator[Wanted]:
        """Those that are no longer for this worker are removed."""
        listing = self.folder / "included"
        for path in set(os.fsdecode(files.read(listing) or b"").split("\0")) - {"", *included}:
            files.remove(inside(self.top, path))
        self._keep(listing, "\0".join(included))
        patterns = "".join(f"{git.ignore_pattern(path)}\n" for path in included)
        self._keep(self.top / provision.INCLUDE, patterns)
        self._keep(self.top / ".git/info/exclude", patterns)
        stale = (path for path, known in included.items() if stamp(inside(self.top, path)) != known)
        yield from [Wanted(included=absent)] if (absent := tuple(stale)) else []

    def receive(self, path: str, staged: Path, ending: Ending) -> None:
        """For a pack, `name` is a commit that it completes."""
        top, (kind, name, mode, changed_at) = inside(self.top, path), ending
        if kind == PACK:
            indexing = git.job(top, "index-pack", "--stdin")
            with (
                open(staged, "rb") as pack,
                executor.start(indexing, stdin=pack, stdout=executor.PIPE, stderr=executor.PIPE) as child,
            ):
                errors = child.communicate()[1]
            if child.returncode:
                raise Refused(f"git index-pack failed: {os.fsdecode(errors).strip()}")
            git.run(top, "update-ref", f"refs/sent/{name[0]}", name)  # at most sixteen are kept
        else:
            target = large_file(top / ".git", name) if kind == LARGE_FILE else inside(top, name)
            files.make_folder(target.parent)
            staged.chmod(mode)
            os.utime(staged, (changed_at, changed_at))
            files.move(staged, target, sync=False)
