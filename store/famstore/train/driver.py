"""Carries out the planner's moves: merges each change on top of the others, and keeps it if the checks pass there.

It trusts no agent's result. It works on a copy of the train's record, and stores that only if nobody has
changed the record meanwhile, so a kill or a second driver leaves nothing untested aboard.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import sideclone, train
from famstore.checkouts.fastforward import Tip
from famstore.checkouts.train import BRANCH, Car, Train
from famstore.checks.runner import Base, Outcome, Verdict, run_checks
from famstore.disk import locks
from famstore.errors import Interrupted, Refused
from famstore.execution import NO_UI, Result, UiCallbacks
from famstore.fam import journal, registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.pipeline import Change, GateContext, Reason, changes, landed, read_context, returns, steps
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.text import listed, one_line
from famstore.train import planner

_REF = f"refs/heads/{BRANCH}"
_MOST_PAST = 1000
_RETRY_AFTER, _RED_RETRY_AFTER = 30.0, 1800.0


def _sync_branch(fam: Fam, state: Train) -> None:
    top = registry.operator_checkout(fam).top
    if (at := git.commit_at(top, _REF)) == state.commit or (not state.cars and at is None):
        return
    _check_branch(fam, state)
    git.run(top, "update-ref", "-m", "famtui: the train", _REF, state.commit, at or "")


def _check_branch(fam: Fam, state: Train) -> None:
    top = registry.operator_checkout(fam).top
    if holder := git.run(top, "for-each-ref", "--format=%(worktreepath)", _REF):
        raise Refused(
            f"{BRANCH} is checked out in {holder}, so it can't move.", remedy="Switch that to another branch."
        )
    at = git.commit_at(top, _REF)
    if at and at not in state.past and not git.is_ancestor(top, at, f"refs/heads/{state.trunk}"):
        raise Refused(
            f"The branch {BRANCH} has commits that the train did not make.", remedy="Rename or delete it."
        )


def _with(state: Train, car: Car) -> Train:
    past = tuple(dict.fromkeys([*state.past, car.merged]))[-_MOST_PAST:]
    return replace(state, cars=(*state.cars, car), past=past, problem="", output="", held_up=())


class TrainDriver:
    def __init__(
        self,
        operator: Operator,
        callbacks: UiCallbacks = NO_UI,
        say: Callable[[str], None] = lambda line: None,
        is_in_a_run: Callable[[str], bool] = lambda actor: False,
    ) -> None:
        """A change that was sent back is not tried again while its author `is_in_a_run`, and may be revising it."""
        self._operator, self.fam, self._callbacks, self._say = operator, operator.fam, callbacks, say
        self._reader, self._is_in_a_run = logs.Reader(operator.fam), is_in_a_run
        self._held_up: dict[tuple[str, ...], float] = {}
        """The boardings that could not be judged, and when each may be tried again."""
        self._failures: dict[str, Result] = {}
        """How each base has failed since `tend` was last called."""

    def context(self) -> GateContext:
        return read_context(self.fam, self._reader)

    def tend(self) -> None:
        """Make moves until none is left. What stops it is kept with the train, and raised."""
        self._failures.clear()
        try:
            while self.bring_up_to_date() or self._board_next():
                pass
        except Refused as refusal:
            if self._callbacks.carry_on(0):
                queue = steps.boardings(changes.judge_open(self.context()))
                self._hold_up(str(refusal), "", [each.proposal.id for each in queue])
            raise

    def _trunk(self, state: Train) -> tuple[str, str]:
        """It keeps to its branch while anything is aboard, wherever the operator's checkout goes."""
        top = registry.operator_checkout(self.fam).top
        if state.cars and (head := git.commit_at(top, f"refs/heads/{state.trunk}")):
            return state.trunk, head
        if (branch := git.branch(top)) in (None, BRANCH):
            raise Refused(
                f"The train can't tell its trunk: {top} is not on one.", remedy="Check out your own branch."
            )
        return branch or "", git.head(top)

    def bring_up_to_date(self) -> bool:
        """Rebuild the train if the planner says so, and say whether it did."""
        trunk, head = self._trunk(state := train.read(self.fam))
        if head != state.base or not state.cars:
            landed.record_arrivals(self._operator, for_the_train=True)
        state = (context := self.context()).train
        if move := planner.rebuild(context, trunk, head):
            empty = Train(trunk=trunk, base=head, past=state.past)
            self._alone(state, lambda: self._store(state, self._rebuilt(state, empty, move) or empty))
        else:
            _sync_branch(self.fam, state)
        return bool(move)

    def _alone(self, planned_on: Train, move: Callable[[], object]) -> None:
        """Make a move, so that no other driver repeats its checks. If one is at a move, wait a moment instead."""
        with locks.holding(train.home(self.fam) / "moving.lock") as is_ours:
            if not self._callbacks.carry_on(0):
                raise Interrupted
            if not is_ours:
                time.sleep(0.5)
            elif train.read(self.fam) == planned_on:
                move()

    def _check(self, commit: str, commands: Sequence[str], onto: str, name: str) -> Outcome:
        base, carry_on = Base(onto, name, self._failures.get(onto)), self._callbacks.carry_on
        outcome = run_checks(self._operator, commit, commands, base, again=True, carry_on=carry_on)
        self._failures.update((onto, each) for each in outcome.results if outcome.cause)
        return outcome

    def _rebuilt(self, old: Train, built: Train, move: planner.Rebuild) -> Train | None:
        """All at once, with one run of the checks. If that fails, they board again one by one."""
        with suppress(sideclone.Conflict):
            for one in move.staying:
                known = next(car for car in old.cars if car.proposal == one.id)
                is_same = (built.base, built.cars) == (old.base, old.cars[: old.cars.index(known)])
                built = _with(built, known if is_same else replace(known, merged=self._merge(built, one)))
            outcome = self._check(built.commit, move.commands, built.base, built.trunk)
            if outcome.cause and not outcome.results:  # no checkout could be made, which says nothing of them
                raise Refused(outcome.cause)
            return replace(built, commands=move.commands) if outcome.verdict is Verdict.PASSED else None
        return None

    def _merge(self, state: Train, one: Proposal) -> str:
        message = logs.merge_message(self.fam, one, since=one.revision.base)
        with sideclone.of(
            self.fam, Tip(registry.operator_checkout(self.fam), state.trunk, state.commit), self._callbacks
        ) as side:
            return side.merge(one.commit, message)

    def _board_next(self) -> bool:
        """Try the next change that is due, and say whether there was one."""
        judged = changes.judge_open(context := self.context())
        for change in (each for each in judged if each.is_untold and each.blocked_by(Reason.STRANDED)):
            returns.tell_author(self._operator, change, BRANCH)
        for change in (queue := steps.boardings(judged)):
            attempt = (change.proposal.commit, context.train.commit, context.settings.checks_fingerprint)
            may_be_revised = not change.may_board and self._is_in_a_run(change.proposal.author)
            if time.monotonic() > self._held_up.get(attempt, 0) and not may_be_revised:
                self._alone(context.train, partial(self._board, change, attempt))
                return True
        if context.train.problem and not queue:
            self._hold_up("", "", [])
        return False

    def _board(self, change: Change, attempt: tuple[str, ...]) -> None:
        context, one = change.context, change.proposal
        _check_branch(self.fam, state := context.train)
        commands, onto = (
            planner.commands_for(context.settings, [*planner.staying(context), one]),
            BRANCH if state.cars else state.trunk,
        )
        try:
            merged = self._merge(state, one)
        except sideclone.Conflict as conflict:
            return self._send_back(
                change, onto, f"It conflicts with {onto} in {one_line(listed(conflict.paths, 12), 600)}."
            )
        if (outcome := self._check(merged, commands, state.commit, onto)).cause:
            self._held_up[attempt] = time.monotonic() + (
                _RED_RETRY_AFTER if outcome.results else _RETRY_AFTER
            )
            return self._hold_up(outcome.cause, outcome.output, [*state.held_up, one.id])
        if outcome.verdict is Verdict.FAILED:
            return self._send_back(
                change, onto, f"On top of {onto}, {outcome.results[-1].in_words}.", outcome.results
            )
        # A command that failed on this commit before, with these settings, may have passed only by luck.
        earlier = change.blocked_by(Reason.RETURNED)
        flaky = outcome.flaky or (earlier.results[-1].command if earlier and earlier.results else "")
        car = Car(one.id, one.commit, merged, one.author, one.summary, self.fam.clock(), flaky)
        if self._store(state, replace(_with(state, car), commands=commands)):
            journal.record(self._operator, "board", "proposal", one.id, one.author, one.summary)
            self._say(f"“{one.summary}” is on the train.")
            if one.returned:  # or that would stand again if it ever came off the train
                with suppress(Refused), logs.changing(self._operator, one.id) as (_, log):
                    log.append(logs.event(self._operator, "released", commit=one.commit, ref=BRANCH))
        return None

    def _send_back(self, change: Change, onto: str, why: str, results: tuple[Result, ...] = ()) -> None:
        """Return a change that failed on the train. Its author is not woken twice for the same kind of fault."""
        one, context, earlier = change.proposal, change.context, change.blocked_by(Reason.RETURNED)
        is_known = earlier is not None and bool(earlier.results) == bool(results)
        about = {"ref": BRANCH, "base": context.train.commit, "settings": context.settings.checks_fingerprint}
        # If the train has landed meanwhile, the change deserves another try.
        if train.read(self.fam).commit == context.train.commit:
            returns.send_back(
                self._operator, one, why, merge=onto, quietly=is_known, results=results, **about
            )
            self._say(f"“{one.summary}” {'stays with' if is_known else 'goes back to'} {one.author}. {why}")

    def _hold_up(self, problem: str, output: str, ids: Sequence[str]) -> None:
        with train.changing(self.fam):
            before = train.read(self.fam)
            if (
                after := replace(
                    before,
                    problem=problem,
                    settings=settings.load(self.fam).checks_fingerprint,
                    output=output,
                    held_up=tuple(dict.fromkeys(ids)),
                )
            ) != before:
                train.write(self.fam, after)
        if problem not in ("", before.problem):
            self._say(f"The train is held up. {problem}")

    def _store(self, before: Train, after: Train) -> bool:
        top = registry.operator_checkout(self.fam).top
        counts = [
            line.split("\t")[:2] for line in git.diff(top, after.base, after.commit, "--numstat").splitlines()
        ]
        added, removed = (
            sum(int(row[column]) for row in counts if row[column].isdigit()) for column in (0, 1)
        )
        with train.changing(self.fam):
            now = train.read(self.fam)
            if (now.base, now.cars) != (before.base, before.cars):
                return False
            # The old trunk may be where the branch stands, though the new one no longer has it.
            after = replace(
                after,
                size=(added, removed),
                past=tuple(dict.fromkeys([*filter(None, [now.base]), *after.past])),
            )
            train.write(self.fam, after)
            _sync_branch(self.fam, after)
        return True
