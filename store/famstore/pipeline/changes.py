"""Where a change stands: a pure function of its proposal and the gate's context. Nobody writes a verdict."""

from msgspec import Struct

from famstore.disk.codec import Json
from famstore.evidence.observation import Observation
from famstore.execution import Result
from famstore.lazy import cached_property
from famstore.pipeline import blockers, evidence, needs
from famstore.pipeline.blockers import TRAIN_FINDS_OUT, Blocker, Party, Reason
from famstore.pipeline.context import GateContext
from famstore.pipeline.stages import Stage
from famstore.proposals.fold import MERGED, OPEN, Proposal
from famstore.text import listed

PASSED, FAILING, NOT_RUN, NONE_SET, UNKNOWN = "passed", "failing", "not run", "none set", "unknown"
NO_CHECKS = "No check commands are set, so nothing has tested this."
_CHECKS = {Reason.NOT_CHECKED: NOT_RUN, Reason.CANNOT_CHECK: NOT_RUN, Reason.WRONG_SETTINGS: UNKNOWN}


class Change(Struct, frozen=True, dict=True):
    """A proposal, as the gate judges it."""

    proposal: Proposal
    context: GateContext
    state: str
    """The proposal's; or merged, if its changes reached the trunk some other way."""
    blockers: tuple[Blocker, ...]

    @cached_property
    def stage(self) -> Stage:
        if self.state != OPEN:
            return Stage.LANDED if self.state == MERGED else Stage(self.state)
        if self.is_open:
            return Stage.ON_THE_TRAIN if self.is_aboard else Stage.CAN_MERGE
        if self.is_aboard and self.lacks_only(Reason.EXPLAINED):
            return Stage.HELD
        if self.lacks_only(Reason.LEFT_OUT, Reason.NOT_CHECKED) and self.blocked_by(Reason.LEFT_OUT):
            return Stage.LEFT_OUT
        parties = {each.who for each in self.blockers}
        return (
            Stage.SENT_BACK
            if Party.AUTHOR in parties
            else Stage.IN_REVIEW
            if Party.REVIEWERS in parties
            else Stage.APPROVED
        )

    @property
    def is_open(self) -> bool:
        """Whether its gate is open, so that it could be merged."""
        return not self.blockers

    @property
    def is_aboard(self) -> bool:
        return self.state == OPEN and self.context.train.carries(self.proposal.id, self.proposal.commit)

    def blocked_by(self, *reasons: Reason) -> Blocker | None:
        return next((each for each in self.blockers if each.reason in reasons), None)

    def lacks_only(self, *reasons: Reason) -> bool:
        return all(each.reason in reasons for each in self.blockers)

    @property
    def may_board(self) -> bool:
        return self.lacks_only(Reason.EXPLAINED, *TRAIN_FINDS_OUT)

    @property
    def is_for_the_train(self) -> bool:
        """It may board, or could if the train had not sent it back."""
        return self.lacks_only(Reason.RETURNED, Reason.EXPLAINED, *TRAIN_FINDS_OUT)

    @property
    def is_held_up(self) -> bool:
        """It would board, but the train is in trouble through no fault of its own."""
        train = self.context.train
        if not (train.problem and self.may_board) or self.is_aboard:
            return False
        return any(one.id in train.held_up for one in needs.in_order([self.proposal], self.context))

    @property
    def boards_after(self) -> tuple[str, ...]:
        """The ids of the changes that must board first; or land first, if its plan is for another branch."""
        one, train = self.proposal, self.context.train
        if (
            one.planned_for
            and train.cars
            and self.context.git_says(one.commit).trunk not in ("", train.trunk)
        ):
            return tuple(car.proposal for car in train.cars)
        found = (need.change for need in needs.of(one, self.context))
        return tuple(other.id for other in found if other and not train.carries(other.id, other.commit))

    @property
    def awaits_only_checks(self) -> bool:
        unchecked = (Reason.NOT_CHECKED, Reason.CANNOT_CHECK)
        return bool(self.blocked_by(*unchecked)) and self.lacks_only(Reason.EXPLAINED, *unchecked)

    @property
    def fault(self) -> Blocker | None:
        """The chief thing that its author must mend. `Reason` lists those first, in that order."""
        own = (each for each in self.blockers if each.who is Party.AUTHOR)
        return min(own, key=lambda each: each.reason.value, default=None)

    @property
    def is_untold(self) -> bool:
        """Whether its author has yet to hear of a fault that no step announced. It hears once for each commit.

        Of a hold it hears only once.
        """
        fault, one = self.fault, self.proposal
        if fault and fault.reason is Reason.HELD:
            return not (one.was_told_of_a_hold or one.waits_for_the_operator)
        is_told = one.returned and (
            not blockers.is_trains_verdict(one.returned) or self.blocked_by(Reason.RETURNED)
        )
        if not fault or is_told or one.waits_for_the_operator:
            return False
        is_own_run = fault.reason is Reason.CHECK_FAILS and one.evaluations[-1].actor == one.author
        return is_own_run or fault.reason is Reason.CONFLICT

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(each.words for each in self.blockers)

    @property
    def checks(self) -> str:
        if self.context.train.carries(self.proposal.id, self.proposal.commit):
            return PASSED if self.context.train.commands else NONE_SET
        found = (*self.blockers, *blockers.of_checks(self.proposal, self.context))
        for each in (each for each in found if each.results or each.reason in _CHECKS):
            return _CHECKS.get(each.reason, FAILING)
        return PASSED if self.context.settings.checks(self.proposal.submitted.profile) else NONE_SET

    @property
    def worker(self) -> str:
        """Where those checks ran, if not on this machine."""
        car = self.context.train.by_change.get((self.proposal.id, self.proposal.commit))
        return car.worker if car else next((each.worker for each in self.results), "")

    @property
    def results(self) -> tuple[Result, ...]:
        """The run that `checks` stands on. The train keeps no output of a pass."""
        passed = self.proposal.results if all(each.passed for each in self.proposal.results) else ()
        return next(
            (each.results for each in self.blockers if each.results), passed * (self.checks == PASSED)
        )

    @cached_property
    def evidence(self) -> tuple[Observation, ...]:
        return evidence.of(self.proposal, self.context)

    @property
    def concerns(self) -> list[Observation]:
        return [each for each in self.evidence if each.is_a_concern]

    @property
    def doubts(self) -> list[str]:
        """What limits the gate itself, whatever the change."""
        one, chosen = self.proposal, self.context.settings
        problem, family = self.context.git_says(one.commit).problem, chosen.family_of(one.author)
        kin = [name for name in one.approvers or one.reviewers if family and chosen.family_of(name) == family]
        return [
            *[NO_CHECKS] * (self.checks == NONE_SET),
            *(f"A setting is ignored: {each}" for each in chosen.problems_in.get("review", ())),
            *[f"{listed([one.author, *kin])} share a model family ({family})."] * bool(kin),
            *[f"Git can't say whether it merges: {problem}"] * bool(problem),
        ]

    @property
    def cautions(self) -> tuple[str, ...]:
        """What the operator should weigh, though it shuts no gate."""
        return (*(each.text for each in self.concerns if not each.holds), *self.doubts)


def judge(proposal: Proposal, context: GateContext) -> Change:
    judged = None if 0 < proposal.deadline <= context.now else context.judged  # all else is timeless
    if judged and (known := judged.get(proposal.id)) and known.proposal is proposal:
        return known
    state = MERGED if proposal.state == OPEN and context.git_says(proposal.commit).landed else proposal.state
    found = (
        blockers.of(proposal, context)
        if state == OPEN
        else [Blocker(Reason.ENDED, Party.NOBODY, f"It is {state}.")]
    )
    change = Change(proposal, context, state, tuple(found))
    if judged is not None:
        judged[proposal.id] = change
    return change


def judge_open(context: GateContext) -> list[Change]:
    every = (judge(one, context) for one in context.proposals.values() if one.state == OPEN)
    return [change for change in every if change.state == OPEN]


def as_json(change: Change) -> Json:
    proposal = change.proposal
    first, standing = proposal.submitted, proposal.standing
    critiques = [
        {
            name: getattr(e, name)
            for name in ("id", "actor", "ts", "commit", "file", "line", "removed", "severity", "text")
        }
        | {"standing": e in standing, "overruled": e in proposal.overruled}
        for e in (critique.event for critique in proposal.critiques)
    ]
    return {
        "id": proposal.id,
        "title": proposal.title,
        "author": proposal.author,
        "state": change.state,
        "stage": change.stage,
        "ref": proposal.revision.ref,
        "commit": proposal.commit,
        "base": proposal.revision.base,
        "reviewers": proposal.reviewers,
        "quorum": first.quorum,
        "deadline": proposal.deadline or None,
        "profile": first.profile,
        "task_ids": proposal.tasks,
        "built_on": list(proposal.revision.holds),
        "needs": [need.id for need in needs.of(proposal, change.context)] if change.state == OPEN else [],
        "on_train": change.is_aboard,
        "approvals": list(proposal.approvals),
        "critiques": critiques,
        "feedback": [
            {"from": e.guest, "pull_request": e.ref, "standing": e in proposal.feedback}
            | {name: getattr(e, name) for name in ("ts", "commit", "file", "line", "text")}
            for e in proposal.history
            if e.event in ("commented", "failed")
        ],
        "results": proposal.results,
        "evidence": change.evidence,
        "gate": {
            "open": change.is_open,
            "reasons": change.reasons,
            "checks": change.checks,
            "cautions": change.cautions,
        },
    }
