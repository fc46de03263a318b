"""Running commands in a clean, detached worktree of one commit, where nothing uncommitted can help them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from famstore.checks import commits
from famstore.disk.supervised import supervise
from famstore.errors import Refused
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


def run(
    fam: Fam, commit: str, commands: Sequence[str], timeout: float, carry_on: CarryOn = always
) -> list[Result]:
    """Each in turn, until one fails. The timeout is for each."""
    home, results = commits.home(fam), []
    with TemporaryDirectory(prefix="famtui-check-", ignore_cleanup_errors=True) as folder:
        tree = Path(folder) / "tree"
        commits.git(home, "worktree", "add", "--quiet", "--detach", str(tree), commit, timeout=600)
        try:
            for number, command in enumerate(commands):
                log = Path(folder) / f"{number}.log"
                ended = supervise(["/bin/sh", "-c", command], tree, log, timeout=timeout, carry_on=carry_on)
                if ended.stopped:
                    raise Refused("The run was interrupted, so it proves nothing.", remedy="Run it again.")
                results.append(Result(command, ended.code, ended.timed_out, ended.output))
                if not results[-1].passed:
                    break
        finally:
            with suppress(Refused):
                commits.git(home, "worktree", "remove", "--force", "--force", str(tree), timeout=600)
    return results
