"""What landing and pushing share: only what the operator was shown leaves, and only once it has been tested."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from famstore.errors import Refused
from famstore.evidence.observation import in_words
from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions import holding
from famstore.oversight.actions.outcomes import Outcome, Preview
from famstore.pipeline import GateContext, changes, evidence, read_context
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.text import count, listed, short
from famstore.train import planner
from famstore.train.driver import TrainDriver
from famstore.train.line import trunk_of

Answers = Mapping[holding.Question, bool]
"""Which held changes the operator has chosen to let through, and which to leave out."""


def held(context: GateContext) -> list[Proposal]:
    return [each.proposal for each in changes.judge_open(context) if each.proposal.holds]


def still_held(found: Sequence[Proposal]) -> list[str]:
    return [f"Held, and left out: {listed(f'“{one.summary}”' for one in found)}."] * bool(found)


def _concerns(staying: Iterable[Proposal], context: GateContext) -> Iterator[tuple[str, str, str]]:
    return (
        (one.id, each.kind, each.text) for one in staying for each in changes.judge(one, context).concerns
    )


class Departure(NamedTuple):
    context: GateContext
    answers: Answers
    staying: Sequence[Proposal]
    """Any that is held has had a yes, or has yet to be asked about."""
    left: Sequence[Proposal]
    """The held changes that are to come off first."""
    is_tested: bool

    def question(self, again: Callable[[Answers], Outcome]) -> Preview | None:
        for one in (one for one in self.staying if one.holds and holding.question(one) not in self.answers):
            return holding.ask(
                one,
                *(partial(again, {**self.answers, holding.question(one): each}) for each in (True, False)),
            )
        return None

    @property
    def commands(self) -> tuple[str, ...]:
        return planner.commands_for(self.context.settings, self.staying)

    @property
    def uncompared(self) -> int:
        return sum(evidence.is_due(one, self.context) for one in self.staying)

    @property
    def still_held(self) -> list[str]:
        return still_held([one for one in held(self.context) if not self.answers.get(holding.question(one))])

    def lines(self) -> Iterator[str]:
        state = self.context.train
        for one in self.staying:
            yield f"  {one.guest or one.author}: {one.numbered}"
            said = changes.judge(one, self.context).evidence
            yield from (f"      {each.mark} {each.text}" for each in said if not each.is_a_concern)
        if self.left:
            yield "Without what is held, it is built and checked again first:"
        elif not self.is_tested:
            yield f"{state.trunk}, a change or the settings have changed, so it is built and checked again first:"
        elif self.commands:
            yield f"Together, as commit {short(state.commit)}, they pass:"
        yield from (f"  $ {command}" for command in self.commands)
        if due := self.uncompared:
            size = count(due, "change")
            yield f"First, the tests of {size} are compared. You are shown any doubt that this raises."
        yield from self.still_held
        aboard = planner.staying(self.context)
        if above := [f"“{one.summary}”" for one in aboard if one not in (*self.staying, *self.left)]:
            yield f"What needs that waits for it: {listed(above)}."

    def warnings(self) -> Iterator[str]:
        yield from [changes.NO_CHECKS] * (not self.commands)
        for one in self.staying:
            if found := changes.judge(one, self.context).concerns:
                yield f"“{one.summary}”: {in_words(found)}"

    def make_ready(self, operator: Operator, driver: TrainDriver) -> str:
        """Record the answers, and test and compare what is to leave. Gives how that differs from what was shown."""
        for one in self.left:
            holding.leave_out(operator, one)
        for one in (one for one in self.staying if one.holds):
            holding.let_through(operator, one)
        driver.tend_and_compare([one.id for one in self.staying])
        context, now = driver.context(), [logs.find(operator.fam, one.id) for one in self.staying]
        if context.train.by_change.keys() != {(one.id, one.commit) for one in self.staying}:
            return "The train has changed"
        known = {each for each in _concerns(self.staying, self.context) if each[1] != "pending"}
        is_as_shown = known.issuperset(_concerns(now, context)) and not any(one.holds for one in now)
        return "" if is_as_shown else "famtui has observed more"


def of(fam: Fam, answers: Answers, news: Sequence[str]) -> Departure:
    """Refused if nothing would leave."""
    state, aboard = (context := read_context(fam)).train, planner.staying(context)
    left = [one for one in aboard if answers.get(holding.question(one)) is False]
    trunk = trunk_of(fam)
    is_tested = not left and planner.is_whole(context, trunk.branch, trunk.commit)
    if (
        found := Departure(context, answers, planner.without(aboard, left, context), left, is_tested)
    ).staying:
        return found
    held_up = [f"At its last try: {state.problem}"] * bool(state.problem)
    opening = "Nothing else can land." if aboard else "Nothing is on the train."
    remedy = "" if found.still_held else "`famtui train run` tends it."
    raise Refused(" ".join([opening, *news[1:], *held_up, *found.still_held]), remedy=remedy)
