"""The slow part of looking: git in each worktree, and the other fams on this machine."""

from contextlib import suppress

from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.oversight import strays
from famstore.oversight.snapshot import Survey
from famstore.team import changes


def survey(fam: Fam, *, git: bool = True) -> Survey:
    with suppress(Refused):  # the snapshot reports a fam that can't be read
        worktrees = {actor: checkout.top for actor, checkout in registry.agent_worktrees(fam).items()}
        return Survey(changes.survey(fam) if git else (), worktrees, strays.rival_roots(fam), done=True)
    return Survey(done=True)
