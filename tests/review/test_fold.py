"""What holds for any log at all, even one that was written without the store's checks."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from famstore.disk import codec
from famstore.execution import Result
from famstore.fam.settings import Profile, Settings
from famstore.pipeline import GateContext, judge
from famstore.proposals.fold import Event, fold

SETTINGS = Settings(profiles={"default": Profile(("test",))})
NOW = 100
repeatably = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def event(kind, actor, commit, **fields):
    return Event(event=kind, id="", actor=actor, ts=1, commit=commit, **fields)


def run(commit, code=0, command="test"):
    return event("evaluated", "bo", commit, commands=(command,), results=(Result(command, code, False, ""),))


ACTORS, COMMITS = ("ada", "bo", "cy", "dee"), ("a", "b")
APPROVALS = [event("approved", actor, commit) for actor in ACTORS for commit in COMMITS]
OTHER_STEPS = [
    *(event("revised", actor, commit) for actor in ("ada", "bo") for commit in COMMITS),
    *(event("critiqued", a, c, severity=s) for a in ACTORS for c in COMMITS for s in ("blocking", "minor")),
    *(run(commit, code, command) for commit in COMMITS for code in (0, 1) for command in ("test", "true")),
    *(event(kind, actor, "a") for kind in ("merged", "submitted") for actor in ("ada", "bo")),
    event("withdrawn", "bo", ""),
]
steps = st.lists(st.sampled_from(APPROVALS * 2 + OTHER_STEPS), max_size=12)


@st.composite
def logs(draw):
    """ada's proposal, whose checks start green so that its gate is often open."""
    first = event(
        "submitted",
        "ada",
        "a",
        reviewers=draw(
            st.sampled_from([("bo",), ("bo", "cy"), ("ada", "bo", "bo"), ("bo", "cy", "dee"), ()])
        ),
        quorum=draw(st.sampled_from(["any", "majority", "all"])),
        deadline=draw(st.sampled_from([0, 0, NOW + 1, NOW])),
    )
    return [replace(e, id=str(n)) for n, e in enumerate([first, run("a"), run("b"), *draw(steps)])]


def is_open(log, now=NOW):
    return judge(fold(log), GateContext(SETTINGS, now)).is_open


def open_by_the_rules(log):
    """The documented rules, worked out from the whole log and not step by step."""
    first, commit, approvals, since = log[0], "a", [], 0
    for at, e in enumerate(log):
        if (e.event, e.actor) == ("revised", "ada") and e.commit != commit:
            commit, since = e.commit, at
        elif e.event == "approved" and e.commit == commit:
            approvals.append((at, e))
    reviewers = set(first.reviewers) - {"ada"}
    yes = reviewers & {e.actor for at, e in approvals if at > since}
    quorum = {"any": True, "majority": 2 * len(yes) > len(reviewers), "all": yes == reviewers}[first.quorum]
    answered = all(
        c.commit != commit
        and any(at > raised and e.actor == c.actor and e.commit != c.commit for at, e in approvals)
        for raised, c in enumerate(log)
        if c.severity == "blocking" and c.actor != "ada"
    )
    green = [e for e in log if (e.commit, e.commands) == (commit, ("test",))][-1].results[0].code == 0
    return bool(yes) and quorum and answered and green and first.deadline != NOW


@repeatably
@given(logs(), st.lists(st.sampled_from(APPROVALS), max_size=6))
def test_after_every_step_the_gate_is_open_exactly_when_the_rules_say_so(log, approvals):
    log = [*log, *approvals]
    for end in range(3, len(log) + 1):
        assert is_open(log[:end]) == open_by_the_rules(log[:end])


@repeatably
@given(logs())
def test_nothing_that_the_author_writes_alone_opens_the_gate(log):
    assert not is_open([e for e in log if e.actor == "ada" or e.event == "evaluated"])


@repeatably
@given(logs())
def test_a_revision_leaves_no_approval_and_lifts_no_critique(log):
    revised = fold([*log, event("revised", "ada", "new", addresses=tuple(e.id for e in log))])
    unanswered = [c.event for c in fold(log).critiques if c.event.severity == "blocking" and not c.answered]
    assert (revised.commit, revised.approvals, revised.standing) == ("new", {}, unanswered)


@repeatably
@given(logs(), st.integers(0, 10**9))
def test_waiting_never_opens_a_shut_gate(log, wait):
    assert is_open(log, NOW + wait) <= is_open(log)


@repeatably
@given(logs(), st.sampled_from(["merged", "withdrawn"]), steps)
def test_once_it_has_ended_nothing_changes_it(log, ending, later):
    ended = [*log, event(ending, "operator", fold(log).commit)]
    assert (fold(ended).state, is_open(ended)) == (ending, False)
    assert fold([*ended, *later]) == fold(ended)


@repeatably
@given(logs())
def test_the_history_as_stored_replays_to_the_same_state(log):
    stored = [codec.shaped(json.loads(codec.encode(e)), Event) for e in fold(log).history]
    assert fold(stored) == fold(log)
