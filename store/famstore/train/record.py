"""Stores the train, and moves its branch after it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import train, trunk
from famstore.checkouts.train import BRANCH, Train
from famstore.errors import Refused
from famstore.fam import registry, settings
from famstore.fam.handles import Fam

_REF, _MOVED_BY_US = f"refs/heads/{BRANCH}", "famtui: the train"
_MOST_PAST = 1000


def _is_ours(top: Path, at: str, state: Train) -> bool:
    """The record may be older than the branch, as after a restore."""
    last_move = git.reflog(top, BRANCH, 1)
    return last_move == [(at, _MOVED_BY_US)] or git.is_ancestor(top, at, trunk.of(top, state.trunk)[1])


def check_branch(fam: Fam, state: Train) -> None:
    top = registry.operator_checkout(fam).top
    at, _, holder = git.run(top, "for-each-ref", "--format=%(objectname) %(worktreepath)", _REF).partition(
        " "
    )
    if holder:
        raise Refused(
            f"{BRANCH} is checked out in {holder}, so it can't move.", remedy="Switch that to another branch."
        )
    if at and at not in state.past and not _is_ours(top, at, state):
        raise Refused(
            f"The branch {BRANCH} has commits that the train did not make.", remedy="Rename or delete it."
        )


def _move_branch(fam: Fam, state: Train) -> None:
    top = registry.operator_checkout(fam).top
    if (at := git.commit_at(top, _REF)) != state.commit and (state.cars or at):
        check_branch(fam, state)
        git.run(top, "update-ref", "--create-reflog", "-m", _MOVED_BY_US, _REF, state.commit, at or "")


def sync_branch(fam: Fam) -> None:
    with train.changing(fam):
        _move_branch(fam, train.read(fam))


def store(fam: Fam, before: Train, after: Train) -> bool:
    """False if another has changed the train since `before` was read."""
    top = registry.operator_checkout(fam).top
    added, removed = git.size_of(top, after.base, after.commit)
    with train.changing(fam):
        if ((now := train.read(fam)).base, now.cars) != (before.base, before.cars):
            return False
        # The old trunk may be where the branch stands, though the new one no longer has it.
        past = dict.fromkeys([*now.past, *filter(None, [now.base]), *(car.merged for car in after.cars)])
        after = replace(after, size=(added, removed), past=tuple(past)[-_MOST_PAST:], is_linear=True)
        train.write(fam, after)
        _move_branch(fam, after)
    return True


def hold_up(fam: Fam, problem: str, output: str, ids: Sequence[str]) -> bool:
    """With no `problem`, it is held up no more. Says whether this one is news."""
    with train.changing(fam):
        before, terms = train.read(fam), settings.load(fam).checks_fingerprint * bool(problem)
        after = replace(before, problem=problem, settings=terms, output=output, held_up=tuple(ids))
        if after != before:
            train.write(fam, after)
    return problem not in ("", before.problem)
