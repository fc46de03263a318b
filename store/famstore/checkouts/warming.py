"""Runs the trunk's own set-up, checks and hooks with cold caches, to learn the hosts that they reach.

They are the operator's code, so they may reach any public host. The caches that they fill are lent to the rest.
"""

import time
from contextlib import ExitStack

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import fastforward, provision, scratch, train
from famstore.checkouts.sideclone import SideClone
from famstore.disk import codec, files, locks
from famstore.errors import Interrupted, Refused
from famstore.execution import CarryOn, UiCallbacks
from famstore.fam import records, registry, settings
from famstore.fam.handles import Fam
from famstore.sandbox import confining, packages, private
from famstore.sandbox.confining import Learned


def _is_current(known: Learned, chosen: settings.Settings, tip: fastforward.Tip) -> bool:
    if known.of != chosen.checks_fingerprint or known.trunk == tip.commit:
        return known.of == chosen.checks_fingerprint
    if not git.commit_at(top := tip.checkout.top, known.trunk):
        return False
    changed = git.changed_paths(top, known.trunk, tip.commit)
    return ".pre-commit-config.yaml" not in changed and not provision.installs_from(
        chosen.worktrees.setup, top, changed
    )


def _learn(fam: Fam, known: Learned, tip: fastforward.Tip, carry_on: CarryOn) -> Learned:
    chosen, name = settings.load(fam), records.new_id(time.time())
    known = replace(known, asked=tuple(sorted(packages.asked())))
    private.write(private.of_fam(fam), confining.learned_path(fam).name, codec.encode(known))
    with scratch.folder() as folder:
        side = SideClone(fam, tip, folder, UiCallbacks(carry_on), learning_in=private.of_fam(fam) / name)
        if not (side.has_hooks or chosen.worktrees.setup.strip() or chosen.has_checks):
            return replace(known, of=chosen.checks_fingerprint)
        try:
            side.take(tip.commit)
            side.prepare_for_programs()
            is_set_up = True
            for command in dict.fromkeys(filter(str.strip, chosen.commands)):
                side.run(command)
            side.try_hooks()
        except Interrupted:
            raise
        except Refused:  # the check that follows says why, and the next one tries again
            is_set_up = False
        reached = side.confined.box.gate.reached if side.confined else ()
    of = chosen.checks_fingerprint * is_set_up
    return replace(known, of=of, reached=tuple(sorted({*known.reached, *reached})), home=name)


def see_to(fam: Fam, carry_on: CarryOn) -> None:
    """It does nothing unless the settings have changed, or the trunk has changed what they install from."""
    home = registry.operator_checkout(fam)
    tip, folder = fastforward.Tip(home, train.BRANCH, git.head(home.top)), private.of_fam(fam)
    if _is_current(confining.learned(fam), settings.load(fam), tip):
        return
    private.make_everyones()
    with ExitStack() as held:
        while not held.enter_context(locks.holding(folder / "learning.lock")):
            if not carry_on(0):
                raise Interrupted
            time.sleep(0.1)
        if not _is_current(known := confining.learned(fam), settings.load(fam), tip):
            now = replace(_learn(fam, known, tip, carry_on), trunk=tip.commit)
            private.write(folder, confining.learned_path(fam).name, codec.encode(now))
            for name in (each for each in files.subfolders(folder) if records.is_own_id(each)):
                if name not in (known.home, now.home):  # a check may still have the one before
                    scratch.remove(folder / name)
