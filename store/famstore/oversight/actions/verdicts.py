"""The operator as a reviewer. Each verdict is about the commit that they saw, and no other."""

from contextlib import closing
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from famstore.checkouts import train
from famstore.diffs.comparison import Comparison
from famstore.diffs.patch import REMOVED, Line
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.fam.names import OPERATOR
from famstore.oversight.actions import dropping, holding, landing, undo
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.oversight.reading import marks
from famstore.oversight.reports import states
from famstore.pipeline import change_of
from famstore.proposals import logs, reviewing
from famstore.proposals.fold import Event, Proposal
from famstore.text import count, headline, listed, one_line, short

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


def in_own_diff(fam: Fam, proposal: Proposal, spot: Spot) -> Spot:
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
            f"Change {short(proposal.id)} has been revised since you looked.",
            remedy=f"Read it in the console, or with `famtui proposal show {short(proposal.id)}`.",
        )
    return proposal.commit


def note_as_shown(fam: Fam, proposal: Proposal) -> None:
    marks.save(fam, proposal.id, replace(marks.load(fam, proposal.id), named=proposal.commit))


def comment(operator: Operator, seen: Proposal, spot: Spot, text: str) -> Report:
    _unrevised(operator.fam, seen)
    reviewing.add_critique(operator, seen.id, text, "minor", seen.commit, lambda commit: spot.cited())
    return Report(f"Commented on {spot}. It wakes nobody until you send the change back.")


def _send_back(operator: Operator, seen: Proposal, text: str) -> Report:
    fam, comments, batch = operator.fam, _unrevised(operator.fam, seen).operators_comments, undo.Batch()
    was_aboard = train.read(fam).carries(seen.id, seen.commit)

    def way_back(made: Event) -> Json:
        return {"undo": undo.of_event(fam, batch, seen.id, made.id, was_aboard=was_aboard)}

    reviewing.add_critique(operator, seen.id, text, "blocking", seen.commit, lambda commit: {}, way_back)
    along = f", with {count(len(comments), 'comment')}" if comments else ""
    return Report(
        f"Sent “{seen.summary}” back to {seen.author}{along}. {states.when_read(fam, [seen.author])}",
        undoable=undo.is_next(fam, batch),
        afterwards=partial(landing.rebuild, operator) if was_aboard else None,
    )


def send_back(operator: Operator, seen: Proposal, text: str = "") -> Outcome:
    """It stays shut until the operator approves it, or a revision. It asks first if others leave the train too."""
    fam, comments = operator.fam, _unrevised(operator.fam, seen).operators_comments
    if settings.load(fam).has_left(seen.author):
        raise Refused(
            f"{seen.author} was removed, so nobody can revise it.", remedy="Approve it, or withdraw it."
        )
    if not (text.strip() or comments):
        raise Refused("There is no comment to send it back with.", remedy="Say what should change.")
    proceed = partial(_send_back, operator, seen, text.strip() or _SEE_COMMENTS)
    if not ((found := dropping.consequences(fam, seen)) and found.others_come_off):
        return proceed()
    lines = (f"Takes it off the train, for {seen.author} to revise.", *found.lines)
    return Preview(f"Send “{seen.summary}” back?", "Send back", lines, proceed)


def _objections(seen: Proposal) -> list[Event]:
    return [each for each in seen.standing if each.actor != OPERATOR]


def _approve(operator: Operator, seen: Proposal, overrule: bool = False) -> Report:
    fam = operator.fam
    now = _unrevised(fam, seen)
    if overrule and (_objections(now), now.holds) != (_objections(seen), seen.holds):
        raise Refused(
            "Its critiques or its evidence have changed since you looked.", remedy="Read them first."
        )
    change = change_of(fam, reviewing.approve(operator, seen.id, seen.commit, overrule=overrule))
    if change.may_board and not change.is_aboard and change.context.is_tended:
        then = "The train tests it next."
    else:
        then = "It can land." if change.is_open else f"It still cannot land. {change.reasons[0]}"
    over = f", and overruled {listed(dict.fromkeys(each.actor for each in _objections(seen)))}"
    over = over * bool(overrule and _objections(seen)) + ", and let it through" * bool(
        overrule and seen.holds
    )
    return Report(f"Approved “{seen.summary}”{over}. {then}")


def approve(operator: Operator, seen: Proposal) -> Outcome:
    """For one that they are reading. It asks only if there is a critique or a hold that they could overrule."""
    return (
        preview_of_approval(operator, seen) if _objections(seen) or seen.holds else _approve(operator, seen)
    )


def preview_of_approval(operator: Operator, seen: Proposal) -> Preview:
    """For a row of a list, whose commit may have changed under the cursor."""
    looks, objections = marks.load(operator.fam, seen.id).looks, _objections(seen)
    is_read = any(commit == seen.commit for _, commit in looks)
    warning = "It has been revised since you read it." if looks else "You have not opened its diff."
    lines = (
        f"Commit {short(seen.commit)} by {seen.author}, which changes {count(len(seen.revision.paths), 'file')}.",
        *["It can't land while these stand, unless you overrule them:"] * bool(objections),
        *(f"  {each.actor}, at {one_line(each.where)}: {headline(each.text)}" for each in objections),
        *(["It is held, and can't land unless you let it:", *holding.lines(seen)] if seen.holds else []),
    )
    overruling = "Approve and overrule" if objections else "Approve, and let it land"
    return Preview(
        f"Approve “{seen.summary}”?",
        "Approve",
        lines,
        partial(_approve, operator, seen),
        () if is_read else (warning,),
        other=(overruling, partial(_approve, operator, seen, True)) if objections or seen.holds else None,
    )
