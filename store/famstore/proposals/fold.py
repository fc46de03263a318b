"""A proposal's state, as a pure function of its log.

The fold trusts no writer: an event that breaks a rule, such as an approval by the author or of an old
commit, has no effect even if it is in the log.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from famstore.evidence.observation import Observation
from famstore.execution import Result
from famstore.fam.names import OPERATOR
from famstore.fam.records import Time
from famstore.text import headline

OPEN, MERGED, WITHDRAWN, DROPPED = "open", "merged", "withdrawn", "dropped"
MOST_RETURNS = 3
Quorum = Literal["any", "majority", "all"]
Severity = Literal["blocking", "minor"]


class Event(Struct, frozen=True, omit_defaults=True, kw_only=True):
    event: Literal[
        "submitted",
        "revised",
        "critiqued",
        "approved",
        "evaluated",
        "withdrawn",
        "merged",
        "set aside",
        "returned",
        "released",
        "dropped",
        "prepared",
        "undone",
        "compared",
        "noted",
        "held",
        "explained",
        "let through",
        "left out",
        "commented",
        "failed",
        "withheld",
        "recovered",
        "rebased",
    ]
    id: str
    actor: str
    ts: Time
    commit: str = ""
    text: str = ""
    ref: str = ""
    base: str = ""
    trunk: str = ""
    """Its plan's branch, or else the operator's at the time."""
    planned: bool = False
    """`trunk` is its plan's, and so holds wherever the operator's checkout goes."""
    after: tuple[str, ...] = ()
    """The ids of the tasks whose changes it needs."""
    resolves: bool = False
    """The revision settles a conflict, so the change keeps the message that it had."""
    hook: str = ""
    """The one that refused it."""
    paths: tuple[str, ...] = ()
    size: tuple[int, ...] = ()
    """The lines that it adds and removes."""
    tasks: tuple[str, ...] = ()
    label: str = ""
    """Its task's, in the plan."""
    author: str = ""
    """Whose work it is, if the operator submitted it for them."""
    guest: str = ""
    """The person on the forge whose commit or comment this is, or the CI check that failed there."""
    unheard: tuple[str, ...] = ()
    """The ids of the feedback that came while its author was at work, and that this does not answer."""
    own: tuple[str, ...] = ()
    """The commits that are this revision's, and no other proposal's."""
    holds: dict[str, tuple[str, ...]] = {}
    """Those of other proposals that it is built on, by their ids."""
    reviewers: tuple[str, ...] = ()
    quorum: Quorum = "any"
    deadline: Time = 0
    profile: str = "default"
    addresses: tuple[str, ...] = ()
    file: str = ""
    line: int = 0
    cited: str = ""
    """The text of that line."""
    removed: bool = False
    """The line is one that the commit takes out, and is counted in the base."""
    severity: Severity = "minor"
    commands: tuple[str, ...] = ()
    results: tuple[Result, ...] = ()
    flaky: str = ""
    """A command that failed once, and then passed."""
    base_results: tuple[Result, ...] = ()
    """For checks that say nothing of the commit: what failed without it. `text` then has the cause."""
    settings: str = ""
    """The fingerprint of the settings that its checks ran with."""
    on_top_of: str = ""
    """The train's commit that its checks ran on, if anything was aboard."""
    merge_commit: str = ""
    observed: tuple[Observation, ...] | None = None
    """In a revision's diff, or in a comparison. None if nobody has looked."""
    terms: str = ""
    """The fingerprint of the settings that say what a comparison compares."""

    @property
    def where(self) -> str:
        """What a critique is about. The operator's may be about a whole file, or the whole change."""
        line = f":{self.line}{' (removed)' * self.removed}" if self.line else ""
        return f"{self.file}{line}" or "the whole change"


class Critique(Struct, frozen=True):
    event: Event
    answered: bool = False
    """Its author has since approved another commit."""
    retracted: bool = False
    """The operator has approved the very commit that they faulted, or has taken over a removed agent's."""


class Proposal(Struct, frozen=True, kw_only=True):
    submitted: Event
    revision: Event
    """The event that named the current commit."""
    deadline: float
    state: str = OPEN
    approvals: dict[str, Event] = {}
    """Of the current revision only."""
    critiques: tuple[Critique, ...] = ()
    evaluations: tuple[Event, ...] = ()
    history: tuple[Event, ...] = ()
    message: str = ""
    """Of the current revision's commit on the train, once the hooks have passed it."""
    comparison: Event | None = None
    """The latest of the current revision. An agent's never replaces the operator's."""
    notes: tuple[str, ...] = ()
    """What its author said on completing its task."""
    reviews_voided: int = 0
    """How often this revision has had to be reviewed again, for what holds it."""
    unreadable: dict[int, str] = {}
    """Why each line of its log can't be read, less those that the operator has set aside."""

    @property
    def damage(self) -> str:
        return next(iter(self.unreadable.values()), "")

    @property
    def id(self) -> str:
        return self.submitted.id

    @property
    def author(self) -> str:
        first = self.submitted
        return first.author if first.author and first.actor == OPERATOR else first.actor

    @property
    def revisions(self) -> list[Event]:
        return [event for event in self.history if event.event in ("submitted", "revised")]

    @property
    def title(self) -> str:
        """With its note, which is the lines after the first."""
        return self.revision.text or next((e.text for e in reversed(self.revisions) if e.text), "")

    @property
    def summary(self) -> str:
        return headline(self.title)

    @property
    def numbered(self) -> str:
        """Its title, after its task's label."""
        return f"{self.submitted.label} {self.summary}".strip()

    @property
    def observed(self) -> tuple[Observation, ...]:
        return (*(self.revision.observed or ()), *((self.comparison and self.comparison.observed) or ()))

    @property
    def holds(self) -> tuple[Observation, ...]:
        """Less those that the operator has let through."""
        found = [each for each in self.observed if each.holds]
        waivers = (e for e in self.history if (e.event, e.commit) == ("let through", self.commit))
        waived = {each for e in waivers for each in e.observed or ()} if found else ()
        return tuple(each for each in found if each not in waived)

    @property
    def reason(self) -> Event | None:
        """Its author's. One that was given for an earlier revision stands for the same kinds of hold."""
        kinds = {each.kind for each in self.observed if each.holds}
        given = (e for e in reversed(self.history) if e.event == "explained")
        return next(
            (e for e in given if e.commit == self.commit or (kinds and kinds <= {*e.addresses})), None
        )

    @property
    def was_told_of_a_hold(self) -> bool:
        return any(e.event == "held" for e in self.history)

    @property
    def is_left_out(self) -> bool:
        """The operator has landed the train without this revision."""
        return any((e.event, e.commit) == ("left out", self.commit) for e in self.history)

    @property
    def guest(self) -> str:
        """Who put it on the pull request, if anyone. They can write to the repo, so it needs no review."""
        return self.submitted.guest * (self.submitted.actor == OPERATOR)

    @property
    def feedback(self) -> list[Event]:
        """What the forge has said of it since its author, or the operator, last answered."""
        found: list[Event] = []
        for e in self.history:
            if e.event in ("commented", "failed"):
                found.append(e)
            elif e.event == "recovered":
                found = [each for each in found if (each.event, each.guest) != ("failed", e.guest)]
            elif e.event in ("revised", "explained") or (e.event, e.actor) == ("approved", OPERATOR):
                found = [each for each in found if each.id in e.unheard]
        return found

    @property
    def withheld(self) -> Event | None:
        """Why this commit is not to be pushed, until the operator approves it."""
        theirs = (e for e in reversed(self.history) if (e.actor, e.commit) == (OPERATOR, self.commit))
        last = next((e for e in theirs if e.event in ("withheld", "approved")), None)
        return last if last and last.event == "withheld" else None

    @property
    def planned_for(self) -> str:
        return self.revision.trunk if self.revision.planned else ""

    @property
    def overruled(self) -> list[Event]:
        """The critiques that the operator has set aside with an approval."""
        ids = {each for e in self.history if e.event == "set aside" and e.commit for each in e.addresses}
        return [each.event for each in self.critiques if each.event.id in ids]

    @property
    def waived(self) -> set[str]:
        """The ids of the changes and tasks that the operator has said it can do without."""
        return {each for e in self.history if e.event == "released" for each in e.addresses}

    @property
    def commit(self) -> str:
        return self.revision.commit

    @property
    def reviewers(self) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(self.submitted.reviewers) if name != self.author)

    @property
    def approvers(self) -> list[str]:
        """Those who count towards the quorum. The operator is a reviewer of every proposal."""
        return [name for name in dict.fromkeys((*self.reviewers, OPERATOR)) if name in self.approvals]

    @property
    def needed(self) -> int:
        if self.guest:
            return 0
        overruled = {each.actor for each in self.overruled} if self.critiques else ()
        number = sum(name not in overruled or name in self.approvals for name in self.reviewers)
        return max({"any": 1, "majority": number // 2 + 1, "all": number}[self.submitted.quorum], 1)

    @property
    def has_its_quorum(self) -> bool:
        return len(self.approvers) >= self.needed

    @property
    def standing(self) -> list[Event]:
        """Blocking critiques. Going back to the very commit that one faults revives it."""
        blocking = (c for c in self.critiques if c.event.severity == "blocking" and not c.retracted)
        return [c.event for c in blocking if not c.answered or c.event.commit == self.commit]

    @property
    def operators_comments(self) -> list[Event]:
        """Those since their last verdict."""
        found: list[Event] = []
        for event in (each for each in self.history if each.actor == OPERATOR):
            if event.event == "approved" or event.severity == "blocking":
                found.clear()
            elif event.event == "critiqued":
                found.append(event)
        return found

    @property
    def last_step(self) -> Event:
        """A minor critique moves nothing on."""
        return next(e for e in reversed(self.history) if e.event != "critiqued" or e.severity == "blocking")

    @property
    def tasks(self) -> tuple[str, ...]:
        return self.submitted.tasks

    @property
    def commits(self) -> set[str]:
        """Its own, of every revision."""
        return {commit for event in self.revisions for commit in (event.commit, *event.own)}

    @property
    def returned(self) -> Event | None:
        """Why this commit was last sent back, unless the operator has released it since, or it has boarded."""
        recent = takewhile(lambda e: e.event != "released", reversed(self.history))
        return next((e for e in recent if e.event == "returned" and e.commit == self.commit), None)

    @property
    def returns(self) -> int:
        """How many of its commits have gone back to its author since the operator last had a say.

        A conflict is nobody's fault, so it counts only when a revision has failed to settle it.
        """
        commits, conflicted = set[str](), dict[str, str]()
        for e in self.history:
            is_a_say = (e.event == "released" and not e.ref) or (e.event == "set aside" and e.commit)
            if e.actor == OPERATOR and (e.severity == "blocking" or is_a_say or e.event == "commented"):
                commits.clear()
            elif (
                e.hook
                or e.event == "failed"
                or e.severity == "blocking"
                or any(not r.passed for r in e.results)
                or (e.event == "returned" and conflicted.setdefault(e.base, e.commit) != e.commit)
            ):
                commits.add(e.commit)
        return len(commits)

    @property
    def waits_for_the_operator(self) -> bool:
        return self.returns > MOST_RETURNS

    @property
    def results(self) -> tuple[Result, ...]:
        """Of the latest run on the current commit, whatever its commands."""
        return next((e.results for e in reversed(self.evaluations) if e.commit == self.commit), ())

    def evaluation(self, commands: tuple[str, ...], trunk: str = "") -> Event | None:
        """The latest run of exactly these commands on the current commit.

        One that failed on its merge with the trunk has that as its `base`, and counts until the trunk moves.
        """
        runs = (e for e in reversed(self.evaluations) if (e.commit, e.commands) == (self.commit, commands))
        return next((run for run in runs if not (run.base and trunk) or run.base == trunk), None)


def _after_approval(critique: Critique, approval: Event) -> Critique:
    if critique.event.actor != approval.actor:
        return critique
    if critique.event.commit != approval.commit:
        return replace(critique, answered=True)
    return replace(critique, retracted=critique.retracted or approval.actor == OPERATOR)


def _for_review_again(proposal: Proposal) -> dict[str, object]:
    """An approval accepts a reason only if it comes after both that and what it is a reason for."""
    return {"approvals": {}, "reviews_voided": proposal.reviews_voided + 1}


def _after_comparison(proposal: Proposal, event: Event) -> dict[str, object] | None:
    if proposal.comparison and proposal.comparison.actor == OPERATOR != event.actor:
        return None
    after = replace(proposal, comparison=event)
    if set(after.holds) <= set(proposal.holds):
        return {"comparison": event, "history": proposal.history}  # it is no step of the review
    return {"comparison": event} | (_for_review_again(proposal) if after.reason else {})


def _changes(proposal: Proposal, event: Event) -> dict[str, object] | None:
    own, current = event.actor == proposal.author, event.commit == proposal.commit
    match event.event:
        case "revised" if own and not current:
            afresh: dict[str, object] = {
                "approvals": {},
                "message": "",
                "comparison": None,
                "notes": (),
                "reviews_voided": 0,
            }
            kept = {"notes": proposal.notes} if event.resolves else {}
            return {"revision": event, "deadline": event.deadline or proposal.deadline, **afresh, **kept}
        case "rebased" if current and event.actor == OPERATOR:
            revision = replace(proposal.revision, base=event.base, paths=event.paths, size=event.size)
            return {"revision": revision, "message": "", "comparison": None}
        case "compared" if current:
            return _after_comparison(proposal, event)
        case "noted" if own:
            return {"notes": (*proposal.notes, event.text), "history": proposal.history}
        case "explained" if own and current:
            return _for_review_again(proposal) if proposal.holds else {}
        case "let through" | "left out" | "commented" | "failed" | "withheld" | "recovered" if (
            current and event.actor == OPERATOR
        ):
            return {}
        case "critiqued" if not (own and event.severity == "blocking"):
            takes_back = current and event.actor == OPERATOR and event.severity == "blocking"
            approvals = {n: e for n, e in proposal.approvals.items() if not (takes_back and n == OPERATOR)}
            return {"critiques": (*proposal.critiques, Critique(event)), "approvals": approvals}
        case "approved" if current and (proposal.guest or not own):
            critiques = tuple(_after_approval(each, event) for each in proposal.critiques)
            return {"approvals": {event.actor: event} | proposal.approvals, "critiques": critiques}
        case "evaluated":
            return {"evaluations": (*proposal.evaluations, event)}
        case "withdrawn" if own or event.actor == OPERATOR:
            return {"state": WITHDRAWN}
        case "set aside" | "released" if event.actor == OPERATOR:
            lifted = (
                replace(c, retracted=True) if c.event.id in event.addresses else c for c in proposal.critiques
            )
            return {"critiques": tuple(lifted)}
        case "returned" | "held" if current:
            return {}
        case "prepared" if current and event.actor == OPERATOR:
            return {"message": event.text, "history": proposal.history}  # it is no step of the review
        case "undone" if event.actor == OPERATOR:
            return {}
        case "dropped" if event.actor == OPERATOR:
            return {"state": DROPPED}
        case "merged" if current and event.actor == OPERATOR:
            return {"state": MERGED}
    return None


def fold(events: Sequence[Event]) -> Proposal | None:
    """None if nothing was submitted. Once it has ended, only the operator's undoing of that changes it."""
    proposal = None
    undone = {each for e in events if (e.event, e.actor) == ("undone", OPERATOR) for each in e.addresses}
    for event in (
        e for e in events if e.id not in undone or e.event not in ("dropped", "withdrawn", "critiqued")
    ):
        if proposal is None and event.event == "submitted":
            proposal = Proposal(submitted=event, revision=event, deadline=event.deadline, history=(event,))
        elif proposal and proposal.state == OPEN and (changes := _changes(proposal, event)) is not None:
            proposal = replace(proposal, **{"history": (*proposal.history, event)} | changes)
    return proposal
