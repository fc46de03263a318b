"""What the operator should weigh before a merge, though it shuts no gate."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from famstore.fam.names import OPERATOR
from famstore.fam.settings import Settings
from famstore.proposals.fold import Proposal
from famstore.text import listed, one_line, span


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


def sensitivity(proposal: Proposal, settings: Settings) -> Iterator[str]:
    if touched := [
        path for path in proposal.revision.paths if _is_sensitive(path, settings.review.sensitive)
    ]:
        yield f"It touches sensitive paths: {listed(touched)}."


def of(proposal: Proposal, settings: Settings) -> Iterator[str]:
    yield from (f"A setting is ignored: {p}" for p in settings.problems_in.get("review", ()))
    for run in (run for run in proposal.evaluations[-1:] if run.flaky and run.commit == proposal.commit):
        yield f"`{one_line(run.flaky, 80)}` failed once, and then passed. It may be flaky."
    family = settings.family_of
    if family(proposal.author) and (
        kin := [r for r in proposal.reviewers if family(r) == family(proposal.author)]
    ):
        yield f"{listed([proposal.author, *kin])} share a model family ({family(proposal.author)})."
    for name, approval in proposal.approvals.items():
        if (took := approval.ts - proposal.revision.ts) < settings.review.hasty_within and name != OPERATOR:
            yield f"{name} approved within seconds ({span(took)} after it was proposed)."
    yield from sensitivity(proposal, settings)
