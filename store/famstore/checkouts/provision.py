"""What a new checkout needs: submodules, the files in `.worktreeinclude`, and the set-up command."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import NamedTemporaryFile

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import confined, own_tools, placement, scratch, submodules
from famstore.checkouts.manifests import MANIFESTS
from famstore.disk import codec, files
from famstore.errors import Damaged, Interrupted, Refused
from famstore.execution import CarryOn, Job, Result, always, in_shell
from famstore.execution.supervisor import supervise
from famstore.fam import registry, repo, settings
from famstore.fam.handles import Fam

INCLUDE = ".worktreeinclude"
_WORD = r"[\w./-]*\w"
_FOLLOWED = 1500
CORRECT_IT = "Correct it with `famtui config`."


def included(source: Path) -> list[str]:
    """The untracked files there that its `.worktreeinclude` names. The patterns are those of a .gitignore."""
    try:
        patterns = codec.decode_text(files.read(source / INCLUDE) or b"")
    except Damaged as damage:
        raise Refused(
            f"{source / INCLUDE} can't be read: {damage.cause}.", remedy="Save it as UTF-8."
        ) from damage
    if not patterns.strip():
        return []
    with NamedTemporaryFile("w", encoding="utf-8") as plain:
        print(patterns, file=plain, flush=True)
        found = git.fields(source, "ls-files", "-z", "--others", "--ignored", f"--exclude-from={plain.name}")
    return [path for path in found if not path.endswith("/")]  # that is a repo of its own


def lacking(top: Path, paths: Sequence[str]) -> list[str]:
    """Those that are not there, and that git would ignore there: any other could reach a commit."""
    absent = [p for p in paths if not os.path.lexists(top / p) and repo.real(top / p) == top / p]
    feed = "".join(f"./{path}\0" for path in absent)
    ignored = git.ask(top, "check-ignore", "-z", "--stdin", "--no-index", feed=feed) if absent else None
    return [path.removeprefix("./") for path in (ignored or "").split("\0")[:-1]]


def copy(source: Path, top: Path, path: str) -> None:
    files.make_folder((top / path).parent)
    ready = (top / path).with_name(f"{files.STAGING_PREFIX}{Path(path).name}")
    with files.explained("copy", source / path):
        try:
            shutil.copy2(source / path, ready, follow_symlinks=False)
            os.rename(ready, top / path)
        finally:
            files.remove(ready)


def run_in(
    fam: Fam,
    command: str,
    top: Path,
    folder: Path,
    carry_on: CarryOn,
    cell: confined.Confined | None,
    follow: Callable[[str], None] | None = None,
) -> Result:
    """Run a set-up command or a check in a checkout, with its log in a scratch folder."""
    chosen = settings.load(fam)
    job = Job(in_shell(f"{own_tools.only(fam, top)}{command}"), top, chosen.review.timeout)
    log, seen = files.staging_name(folder), 0

    def tend(pid: int) -> bool:
        nonlocal seen
        if follow and cell and (size := log.stat().st_size) != seen:
            with open(log, "rb") as file:
                file.seek(max((seen := size) - 2 * _FOLLOWED, 0))
                follow(cell.box.masks(file.read(2 * _FOLLOWED).decode(errors="replace"))[-_FOLLOWED:])
        return carry_on(pid)

    with cell.around(job) if cell else nullcontext(job) as job:
        ended = supervise(job, log, mark=scratch.mark(folder), carry_on=tend)
    if ended.stopped:
        raise Interrupted
    if not cell:
        return Result(command, ended.code, ended.timed_out, ended.out)
    output, lacking = cell.box.masks(ended.out), cell.box.refusals(ended.out) if ended.code else ""
    return Result(
        command,
        ended.code,
        ended.timed_out,
        f"{output.rstrip()}\n{lacking}\n" if lacking else output,
        tuple(cell.box.gate.refused) if ended.code else (),
        lacking,
    )


def set_up_worktree(fam: Fam, own: repo.Checkout, actor: str, carry_on: CarryOn = always) -> Result | None:
    """Gives the set-up command's result only if it failed. What it leaves for git to see is noted as its own."""

    def stamps() -> dict[str, str]:
        return {one.path: files.stamp(own.top / one.path) for one in git.status(own.top, "-uall")}

    placed = placement.read(own)
    agents = {path for path, stamp in stamps().items() if placed.made_by_set_up.get(path) != stamp}
    failed = None
    try:
        with scratch.folder() as folder:
            cell = confined.of_agent(fam, own, actor, carry_on)
            result = run_in(fam, settings.load(fam).worktrees.setup, own.top, folder, carry_on, cell)
        failed = None if result.passed else result
        placed = replace(placed, needs_set_up=bool(failed))
    finally:
        made = {path: stamp for path, stamp in stamps().items() if path not in agents}
        if (after := replace(placed, made_by_set_up=made)) != placement.read(own):
            placement.write(own, after)
    return failed


def installs_from(command: str, top: Path, paths: Iterable[str]) -> bool:
    """Whether a change to these paths may change what the set-up command does.

    They are manifests and lock files, and whatever the command names, or a script that it names does.
    """
    words = set(re.findall(_WORD, command))
    for script in (top / word for word in {*words, *["Makefile"] * ("make" in words)}):
        with suppress(Refused):
            words.update(re.findall(_WORD, repo.read_line(script)[:20_000]) if script.is_file() else ())
    named = {os.path.normpath(word) for word in words} | ({"Makefile"} if "make" in words else set())
    return any(
        path in named
        or name in named
        or any(fnmatchcase(name, each) for each in MANIFESTS)
        or "requirements" in path
        for path in paths
        for name in [os.path.basename(path)]
    )


def setup_failure(result: Result) -> Refused:
    cause = f"The [worktrees] setup command {result.how}" + (
        f":\n{result.ending}\n" if result.ending else "."
    )
    return Refused(cause, remedy=CORRECT_IT)


def provide(fam: Fam, top: Path) -> list[Path]:
    """Give a scratch checkout its submodules and files. Gives the object stores that the submodules borrow."""
    source = registry.operator_checkout(fam).top
    borrowed = submodules.fill(top, [source, *(other.top for other in registry.checkouts(fam))], borrow=True)
    for path in lacking(top, included(source)):
        copy(source, top, path)
    return borrowed
