"""Pinning a commit, so that evidence is about one exact tree and that tree can't be collected."""

from pathlib import Path

from famstore.disk import process
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam, Writer
from famstore.fam.repo import Checkout
from famstore.text import UNSAFE, one_line, short

PINS = "refs/famtui"
NO_HOOKS = ("core.hooksPath=/dev/null", "core.fsmonitor=false")


def git(top: Path, *arguments: str, timeout: float = 60) -> str:
    """Git that runs none of the project's hooks."""
    return process.git(top, *arguments, timeout=timeout, settings=(*NO_HOOKS, "core.quotePath=false"))


def changed_paths(top: Path, base: str, commit: str) -> tuple[str, ...]:
    """Both names of a renamed file are among them."""
    return tuple(git(top, "diff", "--name-only", "-z", "--no-renames", base, commit, "--").split("\0")[:-1])


def is_on_branch(top: Path, commit: str) -> bool:
    """Whether the checkout's branch has the commit. A detached one may only be trying it out."""
    asked = (("symbolic-ref", "--quiet", "HEAD"), ("merge-base", "--is-ancestor", commit, "HEAD"))
    return all(process.try_git(top, *arguments).code == 0 for arguments in asked)


def fork_point(top: Path, commit: str) -> str:
    """Where the commit leaves the checkout's branch.

    If the checkout is itself on the work, as when an agent shares it, that would hide every change. The trunk
    stands in then, or else the commit's parent.
    """
    for other in ("HEAD", "main", "master", "origin/HEAD", f"{commit}^"):
        base = process.try_git(top, "merge-base", other, commit).out.strip()
        if not base and other == "HEAD":
            raise Refused(
                f"Commit {short(commit)} shares no history with {top}.", remedy="Branch from there."
            )
        if base not in ("", commit):
            return base
    return commit


def home(fam: Fam) -> Path:
    """The checkout whose repo holds every pinned commit."""
    return registry.operator_checkout(fam).top


def checkout_of(writer: Writer) -> Checkout:
    fam = writer.fam
    if fam.checkout and fam.has_member(fam.checkout):
        return fam.checkout
    return registry.agent_worktrees(fam).get(writer.name) or registry.operator_checkout(fam)


def resolve(writer: Writer, ref: str) -> str:
    """The commit that `ref` names now, in the writer's own checkout."""
    top = checkout_of(writer).top
    if ref.strip() and not UNSAFE.search(ref):
        found = process.try_git(
            top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
        )
        if found.code == 0 and found.out.strip().isalnum():
            return found.out.strip()
    raise Refused(
        f"{one_line(ref, 80)!r} names no commit in {top}.", remedy="Commit your work, and name its branch."
    )


def share(writer: Writer, commit: str) -> None:
    """Bring a clone's commit into the operator's repo. A worktree's is there already."""
    own, shared = checkout_of(writer), registry.operator_checkout(writer.fam)
    if own.common_dir != shared.common_dir:
        git(shared.top, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", str(own.top), commit)


def pin(writer: Writer, commit: str) -> None:
    """The commit has been shared."""
    git(home(writer.fam), "update-ref", f"{PINS}/{commit}", commit)
