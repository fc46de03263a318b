"""The merge gate: a pure function of a proposal, the settings, the time and what git says.

Nobody writes its verdict, and it fails shut. Silence is no consent, and what can't be read is no evidence.
"""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct

from famstore.checkouts.train import BRANCH, Train
from famstore.disk.codec import Json
from famstore.fam.names import OPERATOR
from famstore.fam.settings import Settings
from famstore.proposals import stacks
from famstore.proposals.fold import MERGED, OPEN, Proposal
from famstore.proposals.mergeability import Mergeability
from famstore.text import count, headline, listed, one_line, short, span

PASSED, FAILING, NOT_RUN, NONE_SET, UNKNOWN = "passed", "failing", "not run", "none set", "unknown"
_OF_CHECKS = ("", "profiles", "worktrees")


class Gate(Struct, frozen=True):
    reasons: tuple[str, ...]
    """Why it is shut."""
    checks: str
    cautions: tuple[str, ...]
    """What the operator should weigh, though it shuts nothing."""
    overdue: bool
    state: str
    """The proposal's; or merged, if its changes reached the trunk some other way."""
    prospect: Mergeability
    fails_to_merge: str
    """The reason, if it conflicts with the trunk or the train, or breaks the checks there."""
    is_aboard: bool = False
    may_board: bool = False
    """It lacks nothing that the train doesn't see to itself."""
    for_its_author: str = ""
    """A reason that only a revision can lift."""

    @property
    def is_open(self) -> bool:
        return not self.reasons

    @property
    def awaits_only_checks(self) -> bool:
        return self.checks == NOT_RUN and len(self.reasons) == 1


def commands_for(profile: str, settings: Settings) -> tuple[str, ...] | None:
    """None if the settings don't say for certain."""
    if settings.problems_in.keys() & set(_OF_CHECKS):
        return None
    if profile in settings.profiles:
        return tuple(command for command in settings.profiles[profile].commands if command.strip())
    return () if profile == "default" else None


def wrong_settings(profile: str, settings: Settings) -> str:
    problems = [problem for section in _OF_CHECKS for problem in settings.problems_in.get(section, ())]
    return " ".join([f"The settings for the profile {profile} are missing or wrong.", *problems[:1]])


def _checks(proposal: Proposal, settings: Settings, trunk: str) -> tuple[str, list[str]]:
    profile = proposal.submitted.profile
    if (commands := commands_for(profile, settings)) is None:
        return UNKNOWN, [wrong_settings(profile, settings)]
    if not commands:
        return NONE_SET, []
    evaluation = proposal.evaluation(commands, trunk)
    if evaluation and (failed := [result for result in evaluation.results if not result.passed]):
        where = f" once it is merged into {evaluation.ref}" if evaluation.base else ""
        return FAILING, [f"A check is failing{where}: `{one_line(failed[0].command, 80)}` {failed[0].how}."]
    if evaluation is None or len(evaluation.results) != len(commands):
        return NOT_RUN, [f"The checks have not been run on commit {short(proposal.commit)}."]
    return PASSED, []


def _is_sensitive(path: str, patterns: tuple[str, ...]) -> bool:
    """A pattern matches a path or any folder above it. One with no slash matches at any depth.

    Unlike in a .gitignore, `*` crosses slashes. Settings rely on that, so these are not pathspec's patterns.
    """
    parts = path.split("/")
    above = ["/".join(parts[: end + 1]) for end in range(len(parts))]
    return any(
        fnmatchcase(name, pattern.strip("/").removeprefix("**/")) or fnmatchcase(name, pattern.strip("/"))
        for pattern in patterns
        for name in (above if "/" in pattern.rstrip("/") else parts)
    )


def _cautions(proposal: Proposal, settings: Settings, checks: str) -> Iterator[str]:
    if checks == NONE_SET:
        yield "No check commands are set, so nothing has tested this commit."
    yield from (f"A setting is ignored: {p}" for p in settings.problems_in.get("review", ()))

    family = settings.family_of
    if family(proposal.author) and (
        kin := [r for r in proposal.reviewers if family(r) == family(proposal.author)]
    ):
        yield f"{listed([proposal.author, *kin])} share a model family ({family(proposal.author)})."
    for name, approval in proposal.approvals.items():
        if (took := approval.ts - proposal.revision.ts) < settings.review.hasty_within and name != OPERATOR:
            yield f"{name} approved within seconds ({span(took)} after it was proposed)."
    yield from sensitivity(proposal, settings)


def sensitivity(proposal: Proposal, settings: Settings) -> Iterator[str]:
    if touched := [
        path for path in proposal.revision.paths if _is_sensitive(path, settings.review.sensitive)
    ]:
        yield f"It touches sensitive paths: {listed(touched)}."


class Around(NamedTuple):
    """The other proposals that it may be built on, and the train."""

    others: Mapping[str, Proposal] = {}
    train: Train = Train()


ALONE = Around()


def gate(
    proposal: Proposal,
    settings: Settings,
    now: float,
    prospect: Mergeability | None = None,
    around: Around = ALONE,
) -> Gate:
    """Without a `prospect`, git has not been asked."""
    prospect = prospect or Mergeability()
    state = MERGED if proposal.state == OPEN and prospect.landed else proposal.state
    checks, reasons = _checks(proposal, settings, prospect.head)
    run = proposal.evaluation(commands_for(proposal.submitted.profile, settings) or (), prospect.head)
    fails_to_merge = reasons[0] if checks == FAILING and run and run.base else ""
    if prospect.conflicts:
        paths = one_line(listed(prospect.conflicts), 400)
        reasons.append(fails_to_merge := f"Merge conflict in {paths}, against {prospect.trunk}.")
    if is_aboard := around.train.carries(proposal.id, proposal.commit):
        checks, reasons, fails_to_merge = PASSED if around.train.commands else NONE_SET, [], ""
    of_the_trunk = 0 if checks == UNKNOWN else len(reasons)
    if (back := proposal.returned) and back.ref == BRANCH:
        if back.results and checks == NOT_RUN:
            checks, reasons, of_the_trunk = FAILING, reasons[1:], of_the_trunk - 1
        reasons.append(fails_to_merge := f"The train sent it back. {back.text}")
    stacked = list(stacks.obstacles(proposal, around.others, around.train))
    reasons += (each.words for each in stacked)
    overdue = state == OPEN and not is_aboard and 0 < proposal.deadline <= now
    if len(proposal.approvers) < proposal.needed:
        silent = listed(
            n for n in proposal.reviewers if n not in proposal.approvals and not settings.has_left(n)
        )
        reasons.append(
            f"The quorum ({proposal.submitted.quorum}) is not met: commit {short(proposal.commit)} has "
            f"{count(len(proposal.approvers), 'approval')}, and needs {proposal.needed}. "
            f"It waits for {silent or 'a reviewer'}."
        )
    for critique in proposal.standing:
        reasons.append(
            f"The operator sent commit {short(critique.commit)} back, and has not approved it since."
            if critique.actor == OPERATOR and not critique.file
            else f"{critique.actor}'s blocking critique {short(critique.id)} of {critique.where} stands."
        )
    if overdue:
        reasons.append(f"The deadline passed {span(now - proposal.deadline)} ago.")
    if proposal.damage:
        reasons.append(f"Its log is damaged: {proposal.damage}. The operator can dismiss the line.")
    if state != OPEN:
        reasons, fails_to_merge = [f"It is {state}."], ""
    unknown = [f"Git can't say whether it merges: {prospect.problem}"] if prospect.problem else []
    cautions = (*_cautions(proposal, settings, checks), *unknown)
    faults = [
        fails_to_merge,
        *(each.words for each in stacked if each.is_final),
        *(
            f"{each.actor} has a blocking critique: {headline(each.text).rstrip('.')}."
            for each in proposal.standing
            if each.commit == proposal.commit
        ),
        *reasons[: checks == FAILING],
    ]
    is_open = state == OPEN
    return Gate(
        tuple(reasons),
        checks,
        cautions,
        overdue,
        state,
        prospect,
        fails_to_merge,
        is_aboard and is_open,
        is_open and len(reasons) == of_the_trunk,
        next(filter(None, faults), "") * is_open,
    )


def as_json(proposal: Proposal, verdict: Gate) -> Json:
    first, standing = proposal.submitted, proposal.standing
    critiques = [
        {
            name: getattr(e, name)
            for name in ("id", "actor", "ts", "commit", "file", "line", "removed", "severity", "text")
        }
        | {"standing": e in standing}
        for e in (critique.event for critique in proposal.critiques)
    ]
    return {
        "id": proposal.id,
        "title": first.text,
        "author": proposal.author,
        "state": verdict.state,
        "ref": proposal.revision.ref,
        "commit": proposal.commit,
        "base": proposal.revision.base,
        "reviewers": proposal.reviewers,
        "quorum": first.quorum,
        "deadline": proposal.deadline or None,
        "profile": first.profile,
        "task_ids": proposal.tasks,
        "built_on": list(proposal.revision.holds),
        "on_train": verdict.is_aboard,
        "approvals": list(proposal.approvals),
        "critiques": critiques,
        "results": proposal.results,
        "gate": {
            "open": verdict.is_open,
            "reasons": verdict.reasons,
            "checks": verdict.checks,
            "cautions": verdict.cautions,
        },
    }
