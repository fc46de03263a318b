"""The one poller of the forge. A night's also pushes the train, if the operator has said that it may.

It asks often just after something has happened, and once a minute when all is quiet.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Literal, NamedTuple

from famstore.checkouts import train
from famstore.disk import locks
from famstore.errors import Interrupted, Refused
from famstore.execution import CarryOn, UiCallbacks, always
from famstore.fam import journal
from famstore.fam.handles import Operator
from famstore.forge import facts, feedback, following, publishing, record
from famstore.forge.record import CHANGES_CI, Pull, Trouble
from famstore.forge.remote import Remote
from famstore.oversight.actions import holding
from famstore.pipeline import GateContext, evidence, judge_open, read_context, steps
from famstore.proposals import logs
from famstore.text import count, listed, one_line
from famstore.train import planner
from famstore.train.driver import TrainDriver
from famstore.train.line import trunk_of

_TURN, _SOONEST, _LATEST, _SETTLES_IN = 1.0, 3.0, 60.0, 4.0


class Consent(NamedTuple):
    """The operator's, to push without being asked."""

    address: str
    commit: str
    """Their trunk's, when they gave it. No later commit of their own is published."""
    at: float


def consent(operator: Operator) -> tuple[Consent, list[str]]:
    """Refused now, and not at dawn, if the forge can't be used. It also gives what the operator should know."""
    with closing(publishing.connect(operator.fam)) as remote:
        publishing.catch_up(operator, remote)
        remote.forge.check_access()
        fetched = publishing.build_on_the_latest(remote, branch := trunk_of(operator.fam).branch)
        remote.check_may_push(fetched, f"{train.BRANCH}-trial")
        own = publishing.unpublished(remote, commit := trunk_of(operator.fam).commit, fetched)
    said = [f"The train is pushed to {remote.address} as a pull request, whenever the agents have finished."]
    if own:
        subjects = listed((f"“{one_line(each, 60)}”" for each in own), 4)
        said.append(
            f"That also publishes {count(len(own), 'commit')} of yours that its {branch} lacks: {subjects}."
        )
    return Consent(remote.address, commit, operator.fam.clock()), said


class Courier(threading.Thread):
    def __init__(
        self,
        operator: Operator,
        is_over: threading.Event,
        may_push: Consent | None = None,
        is_at_rest: Callable[[], bool] | None = None,
        say: Callable[[str], None] = lambda line: None,
        carry_on: CarryOn = always,
    ) -> None:
        """A night's has `is_at_rest`, which says that no agent is at work. Any other gives way to a night's."""
        super().__init__(name="forge", daemon=True)
        self._operator, self._fam, self._consent, self._say = operator, operator.fam, may_push, say
        self._is_at_rest, self._carry_on, self._reader = is_at_rest, carry_on, logs.Reader(operator.fam)
        self._remote: Remote | None = None
        self._lock: int | None = None
        self._is_over = is_over
        self._built_for: set[tuple[str, str]] = set()
        self._asked_at = self._busy_at = self._push_due = 0.0

    def run(self) -> None:
        while not self._is_over.is_set():
            with journal.guarded(self._fam, "forge"):
                self.turn()
            self._is_over.wait(_TURN)
        self._let_go()

    def _let_go(self) -> None:
        self._disconnect()
        if self._lock is not None:
            locks.release(self._lock)
        self._lock = None

    def _disconnect(self) -> None:
        if self._remote:
            self._remote.close()
        self._remote = None

    def _connected(self) -> Remote:
        self._remote = self._remote or publishing.connect(self._fam)
        return self._remote

    def _is_the_poller(self) -> bool:
        if not self._is_at_rest and train.is_tended(self._fam):
            self._let_go()
            return False
        self._lock = locks.take(train.home(self._fam) / "poller.lock") if self._lock is None else self._lock
        return self._lock is not None

    def _is_time_to_ask(self, pull: Pull) -> bool:
        now, trouble = self._fam.clock(), pull.trouble
        quiet = (now - pull.changed_at) / 10
        gap = min(max(_SOONEST * 2 ** min(trouble.tries - 1, 9) if trouble else quiet, _SOONEST), _LATEST)
        is_allowed = not trouble or now >= trouble.not_before
        return pull.is_followed(now) and is_allowed and time.monotonic() - self._asked_at >= gap

    def _note(self, field: Literal["trouble", "refusal"], refusal: Refused) -> Trouble:
        """After a refusal that will not pass by itself, the settings and the token are read again."""
        if (trouble := following.note(self._fam, field, refusal)).tries == 1:
            self._say(one_line(trouble.problem, 600))
        if not trouble.may_pass:
            self._disconnect()
        return trouble

    def ask(self) -> None:
        before = record.read(self._fam)
        try:
            if self._remote and self._remote.address != before.address:
                self._disconnect()
            pull = publishing.catch_up(self._operator, self._connected())
            if (pull.state, pull.in_words()) != (before.state, before.in_words()):
                self._say(pull.told(self._fam.clock()))
            if new := len(pull.seen) - len(before.seen):
                self._say(f"Pull request #{pull.number} has {count(new, 'new comment')}.")
        except Refused as refusal:
            self._note("trouble", refusal)
        finally:
            self._asked_at = time.monotonic()

    def turn(self) -> None:
        if self._is_time_to_ask(record.read(self._fam)) and self._is_the_poller():
            self.ask()
        if not (self._consent and self._is_at_rest):
            return
        context, pull, now = read_context(self._fam, self._reader), record.read(self._fam), time.monotonic()
        is_boarding = any(
            each.may_board and not each.is_held_up and not each.boards_after
            for each in steps.boardings(judge_open(context))
        )
        if is_boarding or not self._is_at_rest():
            self._busy_at = now
        revised = {each for each, _ in pull.changes - context.train.by_change.keys() if pull.is_open}
        is_due = now - self._busy_at >= _SETTLES_IN or bool(revised)
        is_allowed = now >= self._push_due and not (pull.trouble and pull.is_open)
        if is_due and is_allowed and self._has_news(context, pull):
            self._push(None)

    def _has_news(self, context: GateContext, pull: Pull) -> bool:
        """While a change of the pull request is being mended, that stays as it is. A closed one has said no."""
        assert self._consent
        aboard = planner.staying(context)
        if not aboard or (pull.state == facts.CLOSED and pull.changed_at > self._consent.at):
            return False
        answered = any(
            e.event == "explained" and e.ts > pull.described_at for one in aboard for e in one.history
        )
        is_there = pull.carries(context.train) and not (answered or pull.refusal)
        return not is_there and all(
            one.withheld or one.is_left_out for one in publishing.off_the_train(self._fam, pull, aboard)
        )

    def _keep_back(self, context: GateContext, pull: Pull) -> bool:
        """What only the operator may send comes off the train. Says whether anything did."""
        aboard = planner.staying(context)
        for one in (held := [one for one in aboard if one.holds]):
            holding.leave_out(self._operator, one)
        unseen = [
            one for one in publishing.changing_ci(aboard, pull) if self._operator.name not in one.approvals
        ]
        for one in unseen:
            feedback.withhold(self._operator, one.id, one.commit, CHANGES_CI)
        return bool(held or unseen)

    def _ready(self, driver: TrainDriver | None) -> GateContext | None:
        """The train, if it can be pushed as it is. With no `driver`, the night is left to make it so."""
        while True:
            if driver:
                driver.tend_and_compare()
            context, trunk = read_context(self._fam, self._reader), trunk_of(self._fam)
            is_compared = not any(evidence.is_due(one, context) for one in planner.staying(context))
            if not (is_compared and planner.is_whole(context, trunk.branch, trunk.commit)):
                return None
            if not self._keep_back(context, pull := record.read(self._fam)):
                return context if self._has_news(context, pull) else None
            if not driver:
                return None

    def _push(self, driver: TrainDriver | None) -> None:
        assert self._consent
        try:
            if not self._ready(driver):
                return
            if (remote := self._connected()).address != self._consent.address:
                raise Refused(f"The remote is no longer {self._consent.address}, so nothing is pushed.")
            pull = publishing.catch_up(self._operator, remote)
            # Only once for the same changes, or a busy trunk would have it tested again without end.
            state, built_for = train.read(self._fam), self._built_for
            self._built_for = set(state.by_change)
            fetched = publishing.build_on_the_latest(
                remote, state.trunk, only_fetches=built_for == self._built_for
            )
            self._push_due = time.monotonic() + _SOONEST
            if not (context := self._ready(driver)):
                return
            if own := publishing.unpublished(
                remote, context.train.base, fetched, self._consent.commit, pull.head * pull.is_open
            ):
                raise Refused(
                    f"Pushing would publish {count(len(own), 'commit')} that you have made since the night began.",
                    remedy="`famtui train push` shows them first.",
                )
            pull, is_new = publishing.publish(self._operator, remote, context)
            if is_new:
                self._say(f"Pushed {count(len(context.train.cars), 'change')} to {pull.name}: {pull.url}")
        except (Interrupted, logs.Ended):
            return
        except Refused as refusal:
            trouble = self._note("refusal", refusal)
            wait = min(_SOONEST * 2 ** min(trouble.tries, 9), _LATEST * (1 if trouble.may_pass else 10))
            self._push_due = time.monotonic() + max(wait, trouble.not_before - self._fam.clock())

    def finish(self) -> None:
        """At a night's end, unless that was told to stop at once."""
        self._is_over.set()
        self.join(None if self._carry_on(0) else _TURN)
        if self._consent and self._carry_on(0):
            with journal.guarded(self._fam, "forge"):
                self._push(TrainDriver(self._operator, UiCallbacks(self._carry_on), self._say))
            self._disconnect()
