"""A held change lands only if the operator says so of that change, by name."""

from collections.abc import Callable, Iterator

from famstore.errors import Refused
from famstore.evidence.observation import Observation
from famstore.fam.handles import Operator
from famstore.oversight.actions.outcomes import Outcome, Preview
from famstore.pipeline import landed
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.text import listed, one_line

Question = tuple[str, tuple[Observation, ...]]


def question(one: Proposal) -> Question:
    """What an answer is to, so that it stands for no other commit or hold."""
    return one.id + one.commit, one.holds


def lines(one: Proposal) -> Iterator[str]:
    yield from (f"  {each.text}" for each in one.holds)
    if not one.reason:
        yield f"{one.author} has given no reason."
        return
    yield f"{one.author}'s reason: “{one_line(one.reason.text, 2000)}”"
    yield f"{listed(one.approvers)} accepted that." if one.approvers else "No reviewer has accepted that."


def _log(operator: Operator, seen: Proposal, kind: str, news: str) -> None:
    with logs.changing(operator, seen.id) as (now, log):
        if (now.commit, now.holds) != (seen.commit, seen.holds):
            raise Refused(landed.CHANGED, remedy="Look at it again.")
        log.append(logs.event(operator, kind, commit=seen.commit, observed=seen.holds))
    logs.announce(operator, seen.id, kind, news)


def let_through(operator: Operator, seen: Proposal) -> None:
    _log(operator, seen, "let through", "has seen what holds it, and lets it land.")


def leave_out(operator: Operator, seen: Proposal) -> None:
    _log(operator, seen, "left out", "has left it off the train, since it is held.")


def ask(seen: Proposal, after_a_yes: Callable[[], Outcome], otherwise: Callable[[], Outcome]) -> Preview:
    """The answer is recorded only with the landing that it is for."""
    return Preview(
        f"“{seen.summary}” is held. Let it land?",
        "Leave it out",
        (f"famtui has observed this of {seen.author}'s change:", *lines(seen)),
        otherwise,
        other=("Let it land", after_a_yes),
        proceeds_on_no=True,
    )
