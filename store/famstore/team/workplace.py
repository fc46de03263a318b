"""Where an agent runs. One whose worktree is gone doesn't run at all: the operator's checkout is theirs."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from famstore.errors import Refused
from famstore.fam import registry, repo, roots
from famstore.fam.handles import Fam


class Workplace(Struct, frozen=True):
    top: Path
    own: repo.Checkout | None = None
    """None for an agent that was never given a worktree."""


def find(fam: Fam, actor: str, last: Workplace | None = None) -> Workplace:
    """`last` is where it was before, which spares looking at every other worktree."""
    if last and last.own and repo.checkout_at(last.top) == last.own and last.own.owner(fam.roster) == actor:
        return last
    if own := registry.agent_worktrees(fam).get(actor):
        return Workplace(own.top, own)
    if roots.former_git_dirs(fam) and not registry.checkouts(fam):
        raise roots.moved(fam)
    main = None
    with suppress(Refused):
        main = registry.operator_checkout(fam)
    if main and registry.had_a_worktree(main, actor):
        raise Refused(f"{actor}'s worktree is gone.", remedy="`famtui repair` finds it, or makes it again.")
    return Workplace(main.top if main else fam.root)
