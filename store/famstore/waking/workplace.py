"""Where an agent runs. One whose worktree is gone doesn't run at all: the operator's checkout is theirs."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from famstore.disk import process
from famstore.errors import Refused
from famstore.fam import registry, repo
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout


class Workplace(Struct, frozen=True):
    top: Path
    own: Checkout | None = None
    """None for an agent that was never given a worktree."""


def _had_a_worktree(main: Checkout, actor: str) -> bool:
    """Git keeps a deleted worktree's git dir until it is pruned, and its branch after that."""
    if actor in repo.registered_worktrees(main.common_dir):
        return True
    branch = f"refs/heads/{repo.branch_of(actor)}"
    on_it = repo.read_line(main.git_dir / "HEAD") == f"ref: {branch}"
    return not on_it and process.try_git(main.top, "show-ref", "--verify", "--quiet", branch).code == 0


def find(fam: Fam, actor: str, last: Workplace | None = None) -> Workplace:
    """`last` is where it was before, which spares looking at every other worktree."""
    if last and last.own and repo.checkout_at(last.top) == last.own and last.own.actor(fam.roster) == actor:
        return last
    if own := registry.agent_worktrees(fam).get(actor):
        return Workplace(own.top, own)
    main = None
    with suppress(Refused):
        main = registry.operator_checkout(fam)
    if main and _had_a_worktree(main, actor):
        raise Refused(f"{actor}'s worktree is gone.", remedy="`famtui init --worktrees` makes it again.")
    return Workplace(main.top if main else fam.root)
