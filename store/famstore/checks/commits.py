"""Pinning a commit, so that evidence is about one exact tree and that tree can't be collected."""

import re
from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.checkouts import confined
from famstore.checkouts.train import PINS
from famstore.errors import Refused
from famstore.fam import presence, registry, repo
from famstore.fam.handles import Fam, Writer
from famstore.fam.repo import Checkout
from famstore.text import UNSAFE, one_line, short


def fork_point(top: Path, commit: str, head: str = "HEAD") -> str:
    """Where the commit leaves `head`, the trunk's.

    If the checkout is itself on the work, as when an agent shares it, that would hide every change. The nearest
    branch that lacks the commit stands in then, whatever its name, or else the commit's parent.
    """
    if (base := git.ask(top, "merge-base", head, commit)) is None:
        raise Refused(f"Commit {short(commit)} shares no history with {top}.", remedy="Branch from there.")
    if base != commit:
        return base
    refs = git.refs(top, "--sort=-committerdate", f"--no-contains={commit}", "refs/heads", "refs/remotes")
    own = git.branch(top)
    lacking = [ref for ref in refs if "/agent/" not in ref][:200]
    # Its own pushed copy is a part of the work, unless there is no other branch.
    others = [ref for ref in lacking if not ref.endswith(f"/{own}")] or lacking
    nearest = git.ask(top, "merge-base", commit, *others) if others else None
    return nearest or git.commit_at(top, f"{commit}^") or commit


def home(fam: Fam) -> Path:
    """The checkout whose repo holds every pinned commit."""
    return registry.operator_checkout(fam).top


def checkout_of(writer: Writer) -> Checkout:
    fam = writer.fam
    if fam.checkout and fam.has_member(fam.checkout):
        return fam.checkout
    return registry.agent_worktrees(fam).get(writer.name) or registry.operator_checkout(fam)


def _pushed(writer: Writer, top: Path, ref: str) -> str:
    """For an agent on another machine, whose HEAD is not known here."""
    branch = repo.branch_of(writer.name)
    if (ref == branch or re.fullmatch(r"[0-9a-f]{7,64}", ref)) and (known := git.commit_at(top, ref)):
        return known
    raise Refused(
        f"You work on another machine, and {one_line(ref, 80)!r} names no commit that the fam has.",
        remedy=f"Push it to the fam's host as {branch}, with the key that starts this server. Then give its id.",
    )


def resolve(writer: Writer, ref: str) -> str:
    """The commit that `ref` names now, in the writer's own checkout."""
    top = (own := checkout_of(writer)).top
    git.head(top)  # if git can't use the checkout, that is the cause to name
    if presence.is_remote(writer):
        return _pushed(writer, top, ref)
    if ref.strip() and not UNSAFE.search(ref):
        if (inside := confined.catch_up(writer.fam, own)) and (found := inside.resolve(ref)):
            return found
        with suppress(Refused):
            if known := git.commit_at(top, ref):
                return known
    raise Refused(
        f"{one_line(ref, 80)!r} names no commit in {top}.", remedy="Commit your work, and name its branch."
    )


def share(writer: Writer, commit: str) -> None:
    """Bring a clone's commit into the operator's repo. A worktree's is there already."""
    own, shared = checkout_of(writer), registry.operator_checkout(writer.fam)
    if own.common_dir != shared.common_dir:
        git.fetch(shared.top, own.top, commit)


def pin_of(commit: str) -> str:
    return f"{PINS}/{commit}"


def pin(writer: Writer, commit: str) -> None:
    """The commit has been shared."""
    git.run(home(writer.fam), "update-ref", pin_of(commit), commit)
