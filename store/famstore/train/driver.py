"""Carries out the planner's moves: merges each change on top of the others, and keeps it if the checks pass there.

It trusts no agent's result. It works on a copy of the train's record, and stores that only if nobody has
changed the record meanwhile, so a kill or a second driver leaves nothing untested aboard.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import sideclone, train
from famstore.checkouts.fastforward import Tip
from famstore.checkouts.train import BRANCH, Car, Train
from famstore.checks.runner import RED_BASE_LASTS, Base, Verdict, run_checks
from famstore.disk import locks
from famstore.errors import Interrupted, Refused
from famstore.execution import NO_UI, Result, UiCallbacks
from famstore.fam import journal, registry
from famstore.fam.handles import Fam, Operator
from famstore.pipeline import Change, GateContext, Reason, changes, landed, read_context, returns, steps
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.text import listed, one_line
from famstore.train import planner
from famstore.train.planner import Boarding, Rebuild

_REF = f"refs/heads/{BRANCH}"
_MOST_PAST = 1000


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

    def context(self) -> GateContext:
        return read_context(self.fam, self._reader)

    def tend(self) -> None:
        """Make moves until none is left. What stops it is kept with the train, and raised."""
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
            landed.record_arrivals(self._operator)
        state = (context := self.context()).train
        if move := planner.rebuild(context, trunk, head):
            empty = Train(trunk=trunk, base=head, past=state.past)
            self._store(state, self._rebuilt(state, empty, move) or empty)
        else:
            _sync_branch(self.fam, state)
        return bool(move)

    def _rebuilt(self, old: Train, built: Train, move: Rebuild) -> Train | None:
        """All at once, with one run of the checks. If that fails, they board again one by one."""
        with suppress(sideclone.Conflict):
            for one in move.staying:
                known = next(car for car in old.cars if car.proposal == one.id)
                is_same = (built.base, built.cars) == (old.base, old.cars[: old.cars.index(known)])
                built = _with(built, known if is_same else replace(known, merged=self._merge(built, one)))
            base, carry_on = Base(built.base, built.trunk), self._callbacks.carry_on
            outcome = run_checks(
                self._operator, built.commit, move.commands, base, again=True, carry_on=carry_on
            )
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
        """Make one boarding, if any is due. While another driver is at one, wait, so that no check runs twice."""
        context = self.context()
        for change in changes.judge_open(context):
            if change.is_untold and change.fault and change.fault.reason is Reason.STRANDED:
                returns.tell_author(self._operator, change, BRANCH)
        for move in (queue := planner.boardings(context)):
            one, chosen = move.change.proposal, context.settings.checks_fingerprint
            is_held = time.monotonic() < self._held_up.get(
                attempt := (one.commit, context.train.commit, chosen), 0
            )
            if not is_held and (move.change.may_board or not self._is_in_a_run(one.author)):
                with locks.holding(train.home(self.fam) / "boarding.lock") as is_ours:
                    if not self._callbacks.carry_on(0):
                        raise Interrupted
                    if not is_ours:
                        time.sleep(0.5)
                    elif train.read(self.fam).commit == context.train.commit and not self._board(move):
                        self._held_up[attempt] = time.monotonic() + RED_BASE_LASTS
                return True
        if context.train.problem and not queue:
            self._hold_up("", "", [])
        return False

    def _board(self, move: Boarding) -> bool:
        """False if the train is held up, and nothing could be learnt of the change."""
        state, one = move.change.context.train, move.change.proposal
        _check_branch(self.fam, state)
        base = Base(state.commit, BRANCH if state.cars else state.trunk)
        try:
            merged = self._merge(state, one)
        except sideclone.Conflict as conflict:
            self._send_back(
                move.change,
                base,
                f"It conflicts with {base.name} in {one_line(listed(conflict.paths, 12), 600)}.",
            )
            return True
        # Once this driver has seen the base fail, it need not be run again for each change that waits.
        again, carry_on = not (state.problem and self._held_up), self._callbacks.carry_on
        outcome = run_checks(self._operator, merged, move.commands, base, again=again, carry_on=carry_on)
        if outcome.cause:
            self._hold_up(outcome.cause, outcome.output, [*state.held_up, one.id])
        elif outcome.verdict is Verdict.FAILED:
            self._send_back(
                move.change, base, f"On top of {base.name}, {outcome.results[-1].in_words}.", outcome.results
            )
        else:
            car = Car(one.id, one.commit, merged, one.author, one.summary, self.fam.clock(), outcome.flaky)
            if self._store(state, replace(_with(state, car), commands=move.commands)):
                journal.record(self._operator, "board", "proposal", one.id, one.author, one.summary)
                self._say(f"“{one.summary}” is on the train.")
                self._lift_return(one)
        return not outcome.cause

    def _lift_return(self, seen: Proposal) -> None:
        """Or its old cause would be back if it ever came off the train."""
        if seen.returned:
            with suppress(Refused), logs.changing(self._operator, seen.id) as (_, log):
                log.append(logs.event(self._operator, "released", commit=seen.commit))

    def _send_back(self, change: Change, base: Base, why: str, results: tuple[Result, ...] = ()) -> None:
        """Unless the train has changed meanwhile. Its author is not woken twice for the same kind of fault."""
        one, earlier = change.proposal, change.blocked_by(Reason.RETURNED)
        is_known = earlier is not None and bool(earlier.results) == bool(results)
        if train.read(self.fam).commit == base.commit:
            about = {
                "ref": BRANCH,
                "base": base.commit,
                "settings": change.context.settings.checks_fingerprint,
            }
            returns.send_back(
                self._operator, one, why, merge=base.name, quietly=is_known, results=results, **about
            )
            self._say(f"“{one.summary}” {'stays with' if is_known else 'goes back to'} {one.author}. {why}")

    def _hold_up(self, problem: str, output: str, ids: Sequence[str]) -> None:
        with train.changing(self.fam):
            before = train.read(self.fam)
            if (
                after := replace(before, problem=problem, output=output, held_up=tuple(dict.fromkeys(ids)))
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
