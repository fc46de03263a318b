"""Bringing an agent's branch up to the train, or the trunk, before it is offered a task.

Commits that a proposal holds are pinned, so the branch lets go of them. Any others stay on it.
"""

from collections.abc import Sequence

from famstore import git
from famstore.checkouts import submodules, train
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.text import count, one_line

_UNSIGNED = ("commit.gpgSign=false", "merge.autoStash=false", "rerere.enabled=false")


def _update(fam: Fam, own: Checkout, proposed: Sequence[str]) -> str:
    home, state, top = registry.operator_checkout(fam), train.read(fam), own.top
    base, name = (
        (state.commit, train.BRANCH)
        if state.cars
        else (git.head(home.top), git.branch(home.top) or "the trunk")
    )
    head, branch = git.head(top), git.branch(top)
    if head == base:
        return f"Your branch is at {name}."
    if own.common_dir != home.common_dir:
        return f"Your clone is not brought up to date for you: fetch {name} first."
    if branch is None or any(git.status(top, "-unormal", "--ignore-submodules=dirty")):
        why = "has uncommitted changes" if branch else "is not on a branch"
        return f"Your worktree {why}, so it was not brought up to date. See to that, and `git merge {name}`."
    if not (loose := train.loose_commits(fam, top, base, *proposed)):
        git.run(
            top,
            "checkout",
            "--quiet",
            "--no-overwrite-ignore",
            "-B",
            branch,
            base,
            timeout=git.CHECKOUT_TIMEOUT,
        )
        list(submodules.follow(top, head, [other.top for other in registry.checkouts(fam)]))
        return f"Your branch has been moved to {name}."
    has = f"Your branch has {count(len(loose), 'commit')} that no proposal holds"
    if len(git.run(top, "rev-list", "--no-merges", head, f"^{base}", "--").split()) > len(loose):
        return (
            f"{has}, on top of work that {name} lacks. `git reset --keep {name}`, and cherry-pick your own."
        )
    if not git.is_ancestor(top, base, head):
        merging = ("merge", "--quiet", "--no-edit", "--no-ff", "--no-overwrite-ignore", base)
        if git.attempt(top, *merging, settings=_UNSIGNED, timeout=git.CHECKOUT_TIMEOUT).code:
            git.attempt(top, "merge", "--abort")
            return f"{has}, and {name} does not merge into it cleanly. Start with `git merge {name}`."
    return f"{has}, and all of {name}."


def bring_up_to_date(fam: Fam, own: Checkout, proposed: Sequence[str]) -> str:
    """Gives what the agent should know. `proposed` are the commits of open proposals."""
    try:
        return _update(fam, own, proposed)
    except Refused as refusal:
        return f"Your branch could not be brought up to date: {one_line(refusal.cause, 300)}"
