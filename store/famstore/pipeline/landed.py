"""The one writer of "merged" in a proposal's log, however its change reached the trunk."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from famstore import git
from famstore.checkouts import trunk
from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Operator, Writer
from famstore.pipeline.changes import Change
from famstore.pipeline.reader import Pipeline
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.tasks import queue

CHANGED = "The change or the branch has moved since the preview."


def complete_tasks(writer: Writer, accepted: Proposal) -> None:
    """A task whose change is aboard, or has landed, is done whether or not its holder said so."""
    for task_id in accepted.tasks:
        with suppress(Refused):
            queue.complete_for(writer, task_id, accepted.author, accepted.submitted.ts)


@contextmanager
def record_landed(operator: Operator, merges: Sequence[tuple[Proposal, str]], trunk: str) -> Iterator[None]:
    """Record each proposal as merged in the commit beside it, if the block, which moves the trunk, succeeds.

    The block runs under their logs' locks, so no critique or revision comes between its last look and the landing.
    """
    with ExitStack() as held:
        opened = [held.enter_context(logs.changing(operator, seen.id)) for seen, _ in merges]
        if [now.commit for now, _ in opened] != [seen.commit for seen, _ in merges]:
            raise Refused(CHANGED, remedy="Look at it again.")
        yield
        for (seen, merge_commit), (_, log) in zip(merges, opened, strict=True):
            log.append(logs.event(operator, "merged", commit=seen.commit, merge_commit=merge_commit))
    for seen, _ in merges:
        complete_tasks(operator, seen)
        with suppress(Refused):  # it has landed, and the caller has more to do
            logs.announce(operator, seen.id, "merge", f"merged it into {trunk}.")


def _is_there_to_stay(top: Path, change: Change, holder: str, for_the_train: bool) -> bool:
    """A merge by hand may be only a trial. It shows as landed, and is recorded only if the train would take it."""
    one, train = change.proposal, change.context.train
    if for_the_train and train.carries(
        one.id, one.commit
    ):  # the train builds on the local trunk, whatever its upstream has
        return git.is_ancestor(top, holder, trunk.of(top, train.trunk)[1])
    is_approved = for_the_train and one.has_its_quorum and not one.standing
    return is_approved or (bool(one.revision.trunk) and not git.is_ancestor(top, one.commit, holder))


def record_arrivals(operator: Operator, *, for_the_train: bool = False) -> None:
    """Record what reached the trunk without famtui: by a forge, by hand, or by a landing that was killed."""
    with suppress(Refused):  # the next call gets what is left
        for change in Pipeline(operator.fam).open_changes():
            one, now = change.proposal, change.context.git_says(change.proposal.commit)
            if now.landed and _is_there_to_stay(
                registry.operator_checkout(operator.fam).top, change, now.landed, for_the_train
            ):
                with record_landed(operator, [(one, now.landed)], now.trunk):
                    pass
