"""A worker's copy of a fam: its repo with no files, and its settings. Checks run against it as they do at home."""

import os
import re
import shutil
from collections.abc import Iterator
from hashlib import file_digest
from pathlib import Path, PurePosixPath

from famstore import git
from famstore.checkouts import provision
from famstore.checks.workers.messages import HOME, Job, Place, Wanted
from famstore.disk import codec, files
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


def digest(path: Path) -> str:
    with files.explained("read", path), open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()


def inside(top: Path, path: str) -> Path:
    """A commit can name any path for a submodule."""
    parts = PurePosixPath(path).parts
    if any(part.lower() in ("/", "..", ".git") for part in parts) or repo.real(top / path) != top / path:
        raise Refused(f"{path} is not a path in the repo.")
    return top / path


class Mirror:
    def __init__(self, place: Place) -> None:
        self.folder = repo.real(Path.home() / HOME / place.fam)
        self.top, self.fam = self.folder / "repo" / place.name, Fam(self.folder / "fam")

    @property
    def checkout(self) -> repo.Checkout:
        return repo.Checkout(self.top, self.top / ".git", self.top / ".git")

    def _repo(self, path: str, commit: str) -> Path:
        if not files.exists((top := inside(self.top, path)) / ".git/HEAD"):
            private.make_everyones()
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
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
        return [*self._lacking("", job.commit), *self._lacking_files(included)]

    def _tips(self, top: Path) -> tuple[str, ...]:
        return tuple(
            git.run(top, "for-each-ref", "--format=%(objectname)", "refs/heads", "refs/sent").split()
        )

    def _follow_trunk(self, job: Job) -> None:
        gone = (
            set(git.run(self.top, "for-each-ref", "--format=%(refname)", "refs/tags").split())
            - job.refs.keys()
        )
        moves = [
            *(f"delete {ref}\n" for ref in gone),
            *(f"update {ref} {at}\n" for ref, at in job.refs.items()),
        ]
        if job.shallow:
            self._keep(self.top / ".git/shallow", f"{job.shallow}\n")
        git.run(self.top, "update-ref", "--stdin", feed="".join(moves))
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
        if (
            git.ask(top, "grep", "--quiet", "filter=lfs", commit, "--", ":(glob)**/.gitattributes")
            is not None
        ):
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
        patterns = "".join(
            "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") + "\n" for path in included
        )
        self._keep(self.top / provision.INCLUDE, patterns)
        self._keep(self.top / ".git/info/exclude", patterns)
        stale = (
            path
            for path, known in included.items()
            if not files.exists(at := inside(self.top, path)) or digest(at) != known
        )
        yield from [Wanted(included=absent)] if (absent := tuple(stale)) else []

    def receive(self, path: str, kind: str, name: str, staged: Path, mode: int) -> None:
        """For a pack, `name` is a commit that it completes."""
        top = inside(self.top, path)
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
            files.move(staged, target, sync=False)
