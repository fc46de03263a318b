"""The slow part of looking: git in each worktree, and the other fams on this machine."""

from contextlib import suppress

from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.oversight.snapshot import strays
from famstore.oversight.snapshot.state import Survey
from famstore.pipeline import ask_git
from famstore.proposals import logs
from famstore.tasks import unproposed
from famstore.team import changes


def survey(fam: Fam) -> Survey:
    with suppress(Refused):  # the snapshot reports a fam that can't be read
        checkouts = registry.checkouts(fam)
        worktrees = {actor: own.top for actor, own in registry.agent_worktrees(fam, checkouts).items()}
        work = (*changes.survey(fam, checkouts), *changes.unusable(fam, checkouts))
        standing = ask_git(fam, logs.every(fam, ended=False), unproposed.ids(fam))
        return Survey(work, worktrees, strays.second_roots(fam, checkouts), standing, done=True)
    return Survey(done=True)
