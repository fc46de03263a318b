"""Letting git collect the commits of a change that has ended, as when it held a key."""

from famstore import git
from famstore.checkouts import set_aside, train
from famstore.checks import commits
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import journal
from famstore.fam.handles import Operator
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.proposals import logs, pins
from famstore.proposals.fold import MERGED, OPEN
from famstore.text import count, listed, short

COLLECT = "git reflog expire --expire-unreachable=now --all && git gc --prune=now"


def forget(operator: Operator, reference: str) -> Outcome:
    fam = operator.writable()
    top, one = commits.home(fam), logs.find(fam, reference)
    if one.state in (OPEN, MERGED):
        remedy = f"Withdraw it first: famtui proposal withdraw {short(one.id)}" * (one.state == OPEN)
        raise Refused(
            f"Change {short(one.id)} is {one.state}, so its commits are still needed.", remedy=remedy
        )
    if any(car.proposal == one.id for car in train.read(fam).cars):
        raise Refused(
            f"Change {short(one.id)} is still on the train.", remedy="`famtui train run` takes it off."
        )
    own = {
        commit for each in one.revisions for commit in (each.commit, *each.own) if git.commit_at(top, commit)
    }
    holding = [f"--contains={commit}" for commit in sorted(own)]
    refs = set(pins.listed(top, *holding)) if own else set()
    for other in (each for each in logs.every(fam, ended=False) if pins.of(each) & refs):
        raise Refused(
            f"Change {short(other.id)}, “{other.summary}”, is open and holds those commits too.",
            remedy="Withdraw it first.",
        )
    named = git.run(top, "for-each-ref", "--format=%(refname)", *holding).split() if own else []
    others = [ref.split("/", 2)[-1] for ref in named if ref not in refs]
    warnings = [f"{listed(others)} still holds them. Reset or delete that too."] * bool(others)
    then = [*warnings, f"Then git collects them with: {COLLECT}", "Revoke any key that was in them."]
    if not refs:
        return Report("\n".join([f"famtui keeps no commit of “{one.summary}”.", *then]), data={"refs": 0})
    asides = [each for each in set_aside.every(fam) if each.ref in refs]

    def proceed() -> Report:
        for each in asides:
            files.remove(set_aside.path(fam, each))
        pins.delete(top, refs)
        journal.record(operator, "prune", "proposal", one.id, summary=f"the commits of {short(one.id)}")
        return Report("\n".join([f"Deleted {count(len(refs), 'git ref')}.", *then]), data={"refs": len(refs)})

    lines = [
        f"Deletes, for good, the {count(len(refs), 'git ref')} that keep its commits, or any on top of them.",
        *(f"With them goes {each.actor}'s work that was set aside: {each.summary}." for each in asides),
        "Its log stays, but its diff can no longer be read or put back.",
    ]
    return Preview(f"Forget “{one.summary}”?", "Forget", tuple(lines), proceed, tuple(warnings))
