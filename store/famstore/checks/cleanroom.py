"""Running commands in a clean, detached worktree of one commit, where nothing uncommitted can help them."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from famstore import git
from famstore.checkouts import provision, scratch
from famstore.checkouts.callbacks import CarryOn, always
from famstore.disk import files
from famstore.disk.supervised import Ended, supervise
from famstore.errors import Refused
from famstore.fam import registry, settings
from famstore.fam.handles import Fam
from famstore.text import uncoloured

KEPT_OUTPUT = 16_000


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

    @property
    def ending(self) -> str:
        return uncoloured(self.output[-4000:]).strip()[-2500:]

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
    if files.exists(common_dir / "git-crypt"):
        (git_dir / "git-crypt").symlink_to(common_dir / "git-crypt")
    git.run(tree, "update-ref", "--no-deref", "HEAD", commit)
    whole = ("core.sparseCheckout=false", "core.splitIndex=false")
    git.run(tree, "read-tree", "-u", "--reset", commit, settings=whole, timeout=git.CHECKOUT_TIMEOUT)
    return tree


def _result(command: str, ended: Ended) -> Result:
    if ended.stopped:
        raise Refused("The run was interrupted, so it proves nothing.", remedy="Run it again.")
    return Result(command, ended.code, ended.timed_out, ended.output)


def check_set_up(results: Sequence[Result], commands: Sequence[str]) -> None:
    """For a caller to whom a failed set-up says nothing about the commit."""
    if (last := results[-1]).command not in commands:
        raise provision.setup_failure(last.how, last.output)


def run(
    fam: Fam, commit: str, commands: Sequence[str], timeout: float, carry_on: CarryOn = always
) -> list[Result]:
    """Each in turn, until one fails. The timeout is for each. A set-up command that fails is the only result."""
    results, home = [], registry.operator_checkout(fam)
    git.head(home.top)  # the clean checkout is ours, so there git would not object to the repo's owner
    with scratch.folder() as folder:
        tree = _check_out(home.common_dir, commit, folder)
        if failed := provision.provide(fam, tree, folder, carry_on):
            return [_result(settings.load(fam).worktrees.setup, failed)]
        for number, command in enumerate(commands):
            shell, log = ["/bin/sh", "-c", command], folder / f"{number}.log"
            ended = supervise(shell, tree, log, timeout=timeout, mark=scratch.mark(folder), carry_on=carry_on)
            results.append(_result(command, ended))
            if not results[-1].passed:
                break
    return results
