"""Tending the train: each approved proposal is merged on top of the others, and stays only if the checks pass
there.

The train runs the checks itself, and trusts no other result. It works on a copy of its state, and stores that
only if nobody has changed it meanwhile, so a kill or a second tender leaves nothing untested aboard.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import messages, sideclone, train
from famstore.checkouts.callbacks import NO_UI, UiCallbacks
from famstore.checkouts.fastforward import Tip
from famstore.checkouts.train import BRANCH, Car, Train
from famstore.checks import cleanroom
from famstore.checks.cleanroom import Result
from famstore.errors import Refused
from famstore.fam import journal, registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.proposals import gate, landed, logs, mergeability, returning, stacks
from famstore.proposals.fold import OPEN, Proposal
from famstore.proposals.gate import Around
from famstore.text import listed, one_line

_REF = f"refs/heads/{BRANCH}"
_MOST_PAST = 1000


class Trial(NamedTuple):
    results: Sequence[Result] = ()
    flaky: str = ""

    @property
    def failure(self) -> str:
        last = self.results[-1] if self.results else None
        return f"`{one_line(last.command, 80)}` {last.how}" if last and not last.passed else ""


def commands_for(fam: Fam, proposals: Sequence[Proposal]) -> tuple[str, ...]:
    """The default profile's, and those of any other that is aboard."""
    chosen, found = settings.load(fam), list[str]()
    for profile in dict.fromkeys(["default", *(one.submitted.profile for one in proposals)]):
        if (commands := gate.commands_for(profile, chosen)) is None:
            raise Refused(gate.wrong_settings(profile, chosen), remedy="Correct them with `famtui config`.")
        found += commands
    return tuple(dict.fromkeys(found))


def sound_cars(fam: Fam, state: Train, around: Around) -> list[Proposal]:
    """The proposals aboard that may stay: not revised, blocked or ended since, nor built on one that is."""
    chosen, now, staying = settings.load(fam), fam.clock(), list[Proposal]()
    for car in state.cars:
        one = around.others.get(car.proposal)
        if (
            one
            and one.commit == car.commit
            and gate.gate(one, chosen, now, None, Around(around.others, state)).may_board
        ):
            staying += [one] if _follows(one, around, [each.id for each in staying]) else []
    return staying


def _follows(one: Proposal, around: Around, aboard: Sequence[str]) -> bool:
    """Whether all that it is built on is aboard, or has ended."""
    below = (around.others.get(other) for other in stacks.beneath(one, around.others))
    return all(other and (other.state != OPEN or other.id in aboard) for other in below)


def sync_branch(fam: Fam, state: Train) -> None:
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


class Tender:
    def __init__(
        self,
        operator: Operator,
        callbacks: UiCallbacks = NO_UI,
        say: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._operator, self._fam, self._attendance, self._say = operator, operator.fam, callbacks, say
        self._reader = logs.Reader(operator.fam)
        self._trials: dict[tuple[str, tuple[str, ...]], Trial] = {}
        self._blocked: set[tuple[str, str, tuple[str, ...]]] = set()

    def tend(self) -> None:
        """Until there is nothing more to do. What stops it is kept with the train, and raised."""
        try:
            while self.step():
                pass
        except Refused as refusal:
            if self._attendance.carry_on(0):
                self._hold_up(
                    str(refusal),
                    "",
                    [one.id for one in self._queue(train.read(self._fam), self._reader.around())],
                )
            raise

    def forget_failures(self) -> None:
        """What held it up may have passed."""
        self._trials.clear()
        self._blocked.clear()

    def work(self) -> object:
        """Something that changes whenever there is more to do, but for the trunk.

        None if there is nothing at all.
        """
        around = self._reader.around()
        is_wanted = around.train.cars or around.train.problem or self._queue(around.train, around)
        return [(one.id, len(one.history)) for one in around.others.values()] if is_wanted else None

    def _queue(self, state: Train, around: Around) -> list[Proposal]:
        chosen, now, aboard = (
            settings.load(self._fam),
            self._fam.clock(),
            [car.proposal for car in state.cars],
        )
        waiting = (one for one in around.others.values() if one.state == OPEN and one.id not in aboard)
        approved = (one for one in waiting if gate.gate(one, chosen, now, None, around).may_board)
        return sorted(
            (one for one in approved if _follows(one, around, aboard)), key=lambda one: one.history[-1].ts
        )

    def step(self) -> bool:
        """One change to the train, if any is due."""
        if self.bring_up_to_date():
            return True
        around = self._reader.around()
        state, aboard = around.train, sound_cars(self._fam, around.train, around)
        self._return_the_stranded(around)
        for one in (queue := self._queue(state, around)):
            commands = commands_for(self._fam, [*aboard, one])
            if (one.commit, state.commit, commands) not in self._blocked:
                self._board(state, one, commands)
                return True
        if state.problem and not queue:
            self._hold_up("", "", [])
        return False

    def _return_the_stranded(self, around: Around) -> None:
        for one in (one for one in around.others.values() if one.state == OPEN and not one.returned):
            for final in (
                each for each in stacks.obstacles(one, around.others, around.train) if each.is_final
            ):
                returning.send_back(self._operator, one, BRANCH, around.train.commit, final.words)

    def _trunk(self, state: Train) -> tuple[str, str]:
        """It keeps to its branch while anything is aboard, wherever the operator's checkout goes."""
        top = registry.operator_checkout(self._fam).top
        if state.cars and (head := git.commit_at(top, f"refs/heads/{state.trunk}")):
            return state.trunk, head
        if (branch := git.branch(top)) in (None, BRANCH):
            raise Refused(
                f"The train can't tell its trunk: {top} is not on one.", remedy="Check out your own branch."
            )
        return branch or "", git.head(top)

    def bring_up_to_date(self) -> bool:
        """With the trunk, the settings, and whatever has become of those aboard. Whether that took a change."""
        fam, state = self._fam, train.read(self._fam)
        trunk, head = self._trunk(state)
        if head != state.base or not state.cars:
            self._record_landed(state, trunk)
        around = self._reader.around()
        staying = sound_cars(fam, state, around)
        commands = commands_for(fam, staying) if staying else ()
        is_whole = (trunk, head, len(staying)) == (state.trunk, state.base, len(state.cars))
        if is_whole and set(commands) <= set(state.commands):
            sync_branch(fam, state)
            return False
        empty = replace(
            state, trunk=trunk, base=head, cars=(), commands=(), size=(0, 0), problem="", held_up=()
        )
        self._store(state, self._rebuilt(state, empty, staying, commands) or empty)
        return True

    def _record_landed(self, state: Train, trunk: str) -> None:
        """After a landing that was killed, a pull request, or a merge by hand."""
        around, top = self._reader.around(), registry.operator_checkout(self._fam).top
        found = [around.others[car.proposal] for car in state.cars if car.proposal in around.others]
        found = [one for one in (*found, *self._queue(state, around)) if one.state == OPEN]
        standing = mergeability.of(self._fam, found)
        for one in found:
            holder = (known := standing.get(one.commit)) and known.landed
            if holder and git.is_ancestor(top, holder, f"refs/heads/{trunk}"):
                landed.record(self._operator, one, holder)
                logs.announce(self._operator, one.id, "merge", f"merged it into {trunk}.")

    def _rebuilt(
        self, old: Train, built: Train, staying: Sequence[Proposal], commands: tuple[str, ...]
    ) -> Train | None:
        """All at once, with one run of the checks. If that fails, they board again one by one."""
        for one in staying:
            known = next(car for car in old.cars if car.proposal == one.id)
            try:
                is_same = (built.base, built.cars) == (old.base, old.cars[: old.cars.index(known)])
                built = self._with(
                    built, known if is_same else replace(known, merged=self._merge(built, one))
                )
            except sideclone.Conflict:
                return None
        if not staying or self._test(built.commit, commands).failure:
            return None
        return replace(built, commands=commands)

    def _with(self, state: Train, car: Car) -> Train:
        past = tuple(dict.fromkeys([*state.past, car.merged]))[-_MOST_PAST:]
        return replace(state, cars=(*state.cars, car), past=past, problem="", output="", held_up=())

    def _merge(self, state: Train, one: Proposal) -> str:
        fam, checkout = self._fam, registry.operator_checkout(self._fam)
        credit = f"Proposed by {one.author}, and approved by {listed(one.approvers, 99)}."
        title = messages.without_local_paths(fam, one.summary)
        message = messages.for_merge(checkout.top, one.commit, title, credit, since=one.revision.base)
        with sideclone.of(fam, Tip(checkout, state.trunk, state.commit), self._attendance) as side:
            return side.merge(one.commit, message)

    def _test(self, commit: str, commands: tuple[str, ...]) -> Trial:
        """A check that fails is run once more, in case it is flaky. One that hangs is not."""

        def run() -> Trial:
            timeout = settings.load(self._fam).review.timeout
            found = (
                cleanroom.run(self._fam, commit, commands, timeout, self._attendance.carry_on)
                if commands
                else []
            )
            return Trial([each.shortened() for each in found])

        if (commit, commands) not in self._trials:
            if (trial := run()).failure and not trial.results[-1].timed_out:
                again = run()
                trial = again if again.failure else again._replace(flaky=trial.results[-1].command)
            self._trials[commit, commands] = trial
        return self._trials[commit, commands]

    def _board(self, state: Train, one: Proposal, commands: tuple[str, ...]) -> None:
        _check_branch(self._fam, state)
        against = BRANCH if state.cars else state.trunk
        try:
            merged = self._merge(state, one)
        except sideclone.Conflict as conflict:
            return self._send_back(state, one, returning.conflict_in(conflict.paths, against))
        if not (trial := self._test(merged, commands)).failure:
            car = Car(one.id, one.commit, merged, one.author, one.summary, self._fam.clock(), trial.flaky)
            if self._store(state, replace(self._with(state, car), commands=commands)):
                journal.record(self._operator, "board", "proposal", one.id, one.author, one.summary)
                self._say(f"“{one.summary}” is on the train.")
            return None
        # What passed earlier may fail now, for a reason outside the repo. That is not this proposal's fault.
        if not self._trials.get((state.commit, commands), Trial()).failure:
            self._trials.pop((state.commit, commands), None)
        if (before := self._test(state.commit, commands)).failure:
            self._blocked.add((one.commit, state.commit, commands))
            problem = f"{against} itself fails its checks, so nothing can be tested on it: {before.failure}."
            return self._hold_up(problem, before.results[-1].ending, [*state.held_up, one.id])
        return self._send_back(state, one, f"On top of {against}, {trial.failure}.", trial.results)

    def _send_back(self, state: Train, one: Proposal, why: str, results: Sequence[Result] = ()) -> None:
        """Unless the train has changed meanwhile, and it deserves another try."""
        if train.read(self._fam).commit == state.commit:
            returning.send_back(
                self._operator,
                one,
                BRANCH,
                state.commit,
                why,
                results,
                merge=BRANCH if state.cars else state.trunk,
            )
            self._say(f"“{one.summary}” goes back to {one.author}. {why}")

    def _hold_up(self, problem: str, output: str, ids: Sequence[str]) -> None:
        with train.changing(self._fam):
            before = train.read(self._fam)
            if (
                after := replace(before, problem=problem, output=output, held_up=tuple(dict.fromkeys(ids)))
            ) != before:
                train.write(self._fam, after)
        if problem not in ("", before.problem):
            self._say(f"The train is held up. {problem}")

    def _store(self, before: Train, after: Train) -> bool:
        top = registry.operator_checkout(self._fam).top
        counts = [
            line.split("\t")[:2] for line in git.diff(top, after.base, after.commit, "--numstat").splitlines()
        ]
        added, removed = (
            sum(int(row[column]) for row in counts if row[column].isdigit()) for column in (0, 1)
        )
        with train.changing(self._fam):
            now = train.read(self._fam)
            if (now.base, now.cars) != (before.base, before.cars):
                return False
            # The old trunk may be where the branch stands, though the new one no longer has it.
            after = replace(
                after,
                size=(added, removed),
                past=tuple(dict.fromkeys([*filter(None, [now.base]), *after.past])),
            )
            train.write(self._fam, after)
            sync_branch(self._fam, after)
        return True
