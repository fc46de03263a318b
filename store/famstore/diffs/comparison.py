"""The files that differ between two trees, and each one's patch. Git writes only to a scratch folder."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from famstore import git
from famstore.checkouts import scratch, trials
from famstore.diffs import patch
from famstore.diffs.patch import Extent, Patch
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam.repo import Checkout

BINARY, GENERATED, LARGE = "binary", "generated", "large"
_LARGE = 2 * 2**20
_GENERATED = (
    *("*.lock", "*-lock.json", "*-lock.yaml", "*.lockb", "go.sum", "npm-shrinkwrap.json"),
    *("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*.pb.go", "*.snap"),
)


class File(NamedTuple):
    status: str
    """Git's letter: A, D, M, R or T."""
    path: str
    was: str
    modes: tuple[str, str]
    objects: tuple[str, str]
    added: int = 0
    removed: int = 0
    fold: str = ""
    """Why its lines are shown only on request."""
    size: int = 0
    """Of a binary or large one."""

    @property
    def is_submodule(self) -> bool:
        return git.SUBMODULE in self.modes


class Comparison:
    """`compare` fills it. It holds files open until it is closed."""

    def __init__(self, checkout: Checkout, *others: Checkout) -> None:
        """`checkout` is the operator's, whose attributes count. The others' commits can be compared too."""
        self.files: list[File] = []
        self._top, self._held = checkout.top, ExitStack()
        self._folder = self._held.enter_context(scratch.folder())
        files.create(
            self._folder / "info/alternates",
            b"\n".join(os.fsencode(each.common_dir / "objects") for each in (checkout, *others)),
            sync=False,
        )
        self._env = {"GIT_OBJECT_DIRECTORY": str(self._folder)}
        self.base = self.tree = ""
        self._places: dict[str, tuple[BinaryIO, list[Extent]]] = {}
        self._patches: dict[str, Patch] = {}

    def close(self) -> None:
        self._held.close()

    def replayed(self, base: str, commit: str, onto: str) -> str:
        """The tree with that diff on top of `onto`, and any conflict marked. With an old git, the commit itself."""
        applied = trials.apply(self._top, base, commit, onto, self._env)
        return applied.tree if applied else commit

    def working_tree(self, checkout: Checkout) -> str:
        """What `git add --all` would make of a checkout's files. Its own index is left alone."""
        env = self._env | {"GIT_INDEX_FILE": str(index := self._folder / "index")}
        with files.explained("copy", checkout.git_dir / "index"):
            shutil.copy2(checkout.git_dir / "index", index)
        git.add_all(checkout.top, env)
        return git.run(checkout.top, "write-tree", env=env)

    def _diff(self, *options: str, paths: Sequence[str] = ()) -> str:
        arguments = (*git.DIFF, "-M", *options, self.base, self.tree, *git.literal(*paths))
        return git.run(self._top, *arguments, settings=[f"core.bigFileThreshold={_LARGE}"], env=self._env)

    def _spooled(self, *options: str, paths: Sequence[str] = ()) -> tuple[BinaryIO, list[Extent]]:
        path = files.staging_name(self._folder)
        self._diff("--patch", f"--output={path}", *options, paths=paths)
        spool = self._held.enter_context(path.open("rb"))
        path.unlink()
        return spool, patch.sections(spool)

    def _listed(self) -> Iterator[File]:
        fields, found = iter(self._diff("--raw", "--numstat", "-z").split("\0")[:-1]), list[File]()
        counted = iter(found)
        for field in fields:
            if field.startswith(":"):
                old_mode, mode, old, new, status = field[1:].split()
                was = next(fields) if status[0] == "R" else ""
                found.append(File(status[0], next(fields), was, (old_mode, mode), (old, new)))
                continue
            added, removed, _ = field.split("\t", 2)
            if (one := next(counted)).was:
                next(fields), next(fields)
            yield (
                one._replace(fold=BINARY)
                if added == "-"
                else one._replace(added=int(added), removed=int(removed))
            )

    def _folded(self, found: list[File]) -> Iterator[File]:
        asking = ("check-attr", "--stdin", "-z", "linguist-generated")
        marks = git.run(self._top, *asking, feed="".join(f"{one.path}\0" for one in found)).split("\0")[2::3]
        blobs = [each for one in found if one.fold for each in one.objects if each.strip("0")]
        measuring = ("cat-file", "--batch-check=%(objectsize)")
        answers = (
            git.run(self._top, *measuring, feed="\n".join(blobs), env=self._env).split("\n") if blobs else []
        )
        sizes = {blob: int(size) for blob, size in zip(blobs, answers, strict=True) if size.isdigit()}
        for one, mark in zip(found, marks, strict=True):
            is_named_so = any(fnmatchcase(Path(one.path).name, pattern) for pattern in _GENERATED)
            if one.fold:
                size = max(sizes.get(each, 0) for each in one.objects)
                yield one._replace(fold=LARGE if size > _LARGE else BINARY, size=size)
            elif mark in ("set", "true") or (is_named_so and mark == "unspecified"):
                yield one._replace(fold=GENERATED)
            else:
                yield one

    def compare(self, base: str, tree: str) -> None:
        self.base, self.tree = base, tree
        self.files = list(self._folded(list(self._listed())))

    def read_patches(self) -> None:
        spool, extents = self._spooled()
        counts = [1 + (one.status == "T") for one in self.files]  # a file that became a link goes, and comes
        if sum(counts) != len(extents):
            raise Refused("Git's diff does not match its list of files.")
        each = iter(extents)
        self._places = {
            one.path: (spool, list(islice(each, n))) for one, n in zip(self.files, counts, strict=True)
        }

    def unfold(self, one: File) -> None:
        """A binary or large file is read as text, which may take a while."""
        if one.fold in (BINARY, LARGE):
            self._patches[one.path] = Patch(*self._spooled("--text", paths=[one.path, one.was or one.path]))

    def patch(self, one: File) -> Patch:
        if one.path not in self._patches:
            self._patches[one.path] = Patch(*self._places[one.path])
        return self._patches[one.path]
