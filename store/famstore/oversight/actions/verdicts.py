"""The operator as a reviewer. Each verdict is about the commit that they saw, and no other."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from famstore.diffs.comparison import Comparison
from famstore.diffs.patch import REMOVED, SAME, Line
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.oversight.reading import marks
from famstore.oversight.reports import states
from famstore.pipeline import change_of
from famstore.proposals import logs, reviewing
from famstore.proposals.fold import Proposal
from famstore.text import count, one_line, short

_SEE_COMMENTS = "Please see to each comment."


class Spot(NamedTuple):
    """What a comment is about: the whole change, a file, or a line of its diff."""

    file: str = ""
    line: Line | None = None

    def cited(self) -> Json:
        if not self.line:
            return {"file": self.file}
        about = {
            "line": self.line.number,
            "cited": one_line(self.line.text),
            "removed": self.line.kind == REMOVED,
        }
        return {"file": self.file, **about}

    def __str__(self) -> str:
        number = f":{self.line.number}" if self.line and self.line.number else ""
        return f"{self.file}{number}" or "the whole change"


def _in_own_diff(fam: Fam, proposal: Proposal, spot: Spot) -> Spot:
    """The line as the proposal's own diff numbers it. If that lacks it, only its words are kept."""
    with closing(Comparison(registry.operator_checkout(fam))) as comparison:
        comparison.compare(proposal.revision.base, proposal.commit)
        comparison.read_patches()
        for patch in (comparison.patch(one) for one in comparison.files if one.path == spot.file):
            if line := spot.line:
                row = patch.row_of(one_line(line.text), line.number, removed=line.kind == REMOVED)
                if row is not None:
                    return Spot(spot.file, patch.line(row))
    return Spot(spot.file, spot.line and spot.line._replace(number=0))


def whose(fam: Fam, proposals: Sequence[Proposal], spot: Spot) -> Iterator[tuple[Proposal, Spot]]:
    """For a diff that is not a proposal's own: those that changed the line, or else the file, or else all."""
    found = [(one, _in_own_diff(fam, one, spot)) for one in proposals if spot.file in one.revision.paths]
    changed = [(one, own) for one, own in found if own.line and own.line.number and own.line.kind != SAME]
    unnumbered = Spot(spot.file, spot.line and spot.line._replace(number=0))
    yield from changed or found or ((one, unnumbered) for one in proposals)


def _unrevised(fam: Fam, seen: Proposal) -> Proposal:
    if (now := logs.find_open(fam, seen.id)).commit != seen.commit:
        raise Refused(
            f"{seen.author} has revised it to commit {short(now.commit)}, so this was not applied.",
            remedy="Read the revision first.",
        )
    return now


def commit_read(fam: Fam, proposal: Proposal) -> str:
    """The one that a verdict at the command line is about, if none is named."""
    if proposal.revision is not proposal.submitted and marks.load(fam, proposal.id).named != proposal.commit:
        raise Refused(
            f"Proposal {short(proposal.id)} has been revised since you looked.",
            remedy=f"Read it in the console, or with `famtui proposal show {short(proposal.id)}`.",
        )
    return proposal.commit


def note_as_shown(fam: Fam, proposal: Proposal) -> None:
    marks.save(fam, proposal.id, replace(marks.load(fam, proposal.id), named=proposal.commit))


def comment(operator: Operator, seen: Proposal, spot: Spot, text: str) -> Report:
    _unrevised(operator.fam, seen)
    reviewing.add_critique(operator, seen.id, text, "minor", seen.commit, lambda commit: spot.cited())
    return Report(f"Commented on {spot}. It wakes nobody until you send the change back.")


def send_back(operator: Operator, seen: Proposal, text: str = "") -> Report:
    """It stays shut until the operator approves it, or a revision."""
    fam, comments = operator.fam, _unrevised(operator.fam, seen).operators_comments
    if settings.load(fam).has_left(seen.author):
        raise Refused(
            f"{seen.author} was removed, so nobody can revise it.", remedy="Approve it, or withdraw it."
        )
    if not (text.strip() or comments):
        raise Refused("There is no comment to send it back with.", remedy="Say what should change.")
    reviewing.critique(operator, seen.id, text.strip() or _SEE_COMMENTS, "", "blocking", seen.commit)
    along = f", with {count(len(comments), 'comment')}" if comments else ""
    return Report(
        f"Sent “{seen.summary}” back to {seen.author}{along}. {states.when_read(fam, [seen.author])}"
    )


def approve(operator: Operator, seen: Proposal) -> Report:
    fam = operator.fam
    _unrevised(fam, seen)
    change = change_of(fam, reviewing.approve(operator, seen.id, seen.commit))
    if change.may_board and not change.is_aboard and change.context.is_tended:
        then = "The train tests it next."
    else:
        then = "Its gate is open." if change.is_open else f"Its gate is still shut. {change.reasons[0]}"
    return Report(f"Approved “{seen.summary}”. {then}")


def preview_of_approval(operator: Operator, seen: Proposal) -> Preview:
    """For a row of a list, whose commit may have changed under the cursor."""
    looks = marks.load(operator.fam, seen.id).looks
    is_read = any(commit == seen.commit for _, commit in looks)
    warning = "It has been revised since you read it." if looks else "You have not opened its diff."
    lines = (
        f"Commit {short(seen.commit)} by {seen.author}, which changes {count(len(seen.revision.paths), 'file')}.",
    )
    return Preview(
        f"Approve “{seen.summary}”?",
        "Approve",
        lines,
        partial(approve, operator, seen),
        () if is_read else (warning,),
    )
