"""Agents that only answer each other, and roles that would leave a night with nothing to do."""

import pytest

from famstore import tasks
from famstore.fam import settings
from famstore.loops.chatter import MOST_RUNS
from famstore.oversight.actions.agents import toggle_pause
from famstore.team import roles
from support.loops import configure, loop_findings, loop_of, night, offered, tell, texts


def exchange(fam, clock, loops, most=30, meanwhile=lambda agent: None):
    """Each thanks the next from inside its run. Gives how many runs there were."""
    for number in range(most):
        loop, other = loops[number % len(loops)], loops[(number + 1) % len(loops)]

        def thank(*terms, loop=loop, other=other, tend=loop._tend):
            if not texts(fam, f"{other.agent.name}/new"):
                clock.advance(1)
                meanwhile(loop.agent)
                tell(loop.agent, other.agent.name, "Thanks")
                clock.advance(1)
            return tend(*terms)

        loop._tend = thank
        clock.advance(5)
        woke = loop.turn()
        del loop._tend
        if not woke:
            return number
    return most


def test_thanks_end_after_a_few_rounds_with_a_row_and_the_mail_is_kept(fam, ada, bo, operator, clock):
    tell(operator, "ada", "Thank bo")
    with loop_of(ada, "sleep 0.05") as adas, loop_of(bo, "sleep 0.05") as bos:
        assert (exchange(fam, clock, [adas, bos]), texts(fam, "ada/new"), adas.is_idle()) == (
            MOST_RUNS,
            ["Thanks"],
            True,
        )
        clock.advance(7200)
        ((kind, actor, why),) = loop_findings(fam)
        assert (kind, actor, "between bo and ada" in why) == ("loop_only_talking", "ada", True)
        assert toggle_pause(operator, ["ada"]).summary == "Resumed waking for ada."
        assert exchange(fam, clock, [adas, bos]) == MOST_RUNS
        tell(operator, "ada", "Something else")
        assert (adas.turn(), texts(fam, "ada/new"), loop_findings(fam)) == (True, [], [])


def test_an_exchange_that_gets_work_done_goes_on_until_the_budget_which_names_the_sender(
    fam, ada, bo, operator, clock
):
    tell(operator, "ada", "Plan it with bo")
    with loop_of(ada, "sleep 0.05", max_wakes=7) as adas, loop_of(bo, "sleep 0.05") as bos:
        assert (
            exchange(fam, clock, [adas, bos], meanwhile=lambda agent: tasks.post(agent, {"text": "More"}))
            == 14
        )
        assert "7 times within an hour, mostly by bo's mail" in adas.status.reason


@pytest.mark.parametrize(
    ("given", "takers", "words"),
    [
        (("Implementer", " REVIEWER"), ["ada"], ""),
        (("reviwer", "implementor"), ["bo"], "is taken to mean reviewer."),
        (("docs", ""), ["bo"], "only the tasks that name it."),
        (("backend", "reviewer"), ["ada"], "It is offered any task."),
        (("coordinator", "reviewer"), [], "No agent's role is to implement"),
    ],
)
def test_a_role_works_or_is_explained(fam, ada, bo, operator, given, takers, words):
    others = "".join(
        f'[agents.{name}]\nrole = "reviewer"\n' for name in fam.agents() if name not in ("ada", "bo")
    )
    configure(fam, '[agents.ada]\nrole = "{}"\n[agents.bo]\nrole = "{}"\n'.format(*given) + others)
    tasks.post(operator, {"text": "Work"})
    with night(ada, bo) as turn:
        turn(only_offer=True)
    said = " ".join(roles.notes(settings.load(fam), ["ada", "bo"], fam.agents()))
    assert ([name for name in ("ada", "bo") if offered(fam, name)], words in said, bool(said)) == (
        takers,
        True,
        bool(words),
    )
