"""The slow part of looking: git in each worktree, and the other fams on this machine."""

from contextlib import suppress

from famstore import git
from famstore.checkouts import train
from famstore.errors import Refused
from famstore.fam import registry, settings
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
        is_asked = checkouts and train.read(fam).cars
        has_a_remote = (
            is_asked and settings.load(fam).forge.remote in git.run(checkouts[0].top, "remote").split()
        )
        return Survey(
            work, worktrees, strays.second_roots(fam, checkouts), standing, True, bool(has_a_remote)
        )
    return Survey(done=True)
