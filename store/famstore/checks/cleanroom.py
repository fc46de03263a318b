"""Running commands in a clean, detached worktree of one commit, where nothing uncommitted can help them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from famstore.checks import commits
from famstore.disk import files
from famstore.disk.supervised import supervise
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam

KEPT_OUTPUT = 16_000
CarryOn = Callable[[int], bool]


def always(pid: int) -> bool:
    return True


class Result(Struct, frozen=True):
    command: str
    code: int
    timed_out: bool
    output: str

    @property
    def passed(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def how(self) -> str:
        return (
            "timed out" if self.timed_out else "passed" if self.passed else f"exited with status {self.code}"
        )

    def shortened(self) -> "Result":
        return Result(self.command, self.code, self.timed_out, self.output[-KEPT_OUTPUT:])


def _check_out(common_dir: Path, commit: str, folder: Path) -> Path:
    """A linked worktree whose own git dir is beside it, not in the repo.

    So nothing is written in the repo: an agent's sandbox needs no grant there, and a kill leaves nothing there.
    """
    tree, git_dir = folder / "tree", folder / "git"
    links = {
        tree / ".git": f"gitdir: {git_dir}",
        git_dir / "gitdir": str(tree / ".git"),
        git_dir / "commondir": str(common_dir),
        git_dir / "HEAD": commit,
    }
    for path, line in links.items():
        files.create(path, os.fsencode(f"{line}\n"), sync=False)
    if files.exists(common_dir / "reftable"):
        files.make_folder(git_dir / "reftable")
    commits.git(tree, "update-ref", "--no-deref", "HEAD", commit)
    commits.git(tree, "read-tree", "-u", "--reset", "--no-recurse-submodules", commit, timeout=600)
    return tree


def run(
    fam: Fam, commit: str, commands: Sequence[str], timeout: float, carry_on: CarryOn = always
) -> list[Result]:
    """Each in turn, until one fails. The timeout is for each."""
    results = []
    with TemporaryDirectory(prefix="famtui-check-", ignore_cleanup_errors=True) as folder:
        tree = _check_out(registry.operator_checkout(fam).common_dir, commit, Path(folder))
        for number, command in enumerate(commands):
            log = Path(folder) / f"{number}.log"
            ended = supervise(["/bin/sh", "-c", command], tree, log, timeout=timeout, carry_on=carry_on)
            if ended.stopped:
                raise Refused("The run was interrupted, so it proves nothing.", remedy="Run it again.")
            results.append(Result(command, ended.code, ended.timed_out, ended.output))
            if not results[-1].passed:
                break
    return results
