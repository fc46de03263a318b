"""Proposing an agent's work for it, when it has stopped without doing so."""

from contextlib import closing

from famstore import git
from famstore.checkouts import confined, set_aside
from famstore.checkouts.set_aside import Aside
from famstore.checks import commits
from famstore.disk import files
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.oversight.reading.reading import Reading, worktree_of
from famstore.oversight.snapshot.state import Unproposed
from famstore.proposals import reviewing
from famstore.proposals.fold import Proposal
from famstore.runs import record
from famstore.team import changes
from famstore.text import count, headline, listed, short


def _as_it_is(fam: Fam, actor: str) -> tuple[Unproposed, Reading]:
    if (own := worktree_of(fam, actor)).under_way() or confined.left_by(fam, own, actor).operation:
        raise Refused(
            f"{actor} stopped in the middle of a merge or a rebase.", remedy="Send it back to finish that."
        )
    if (run := record.live(fam, actor, LockTable())) and run.state == record.RUNNING:
        raise Refused(f"{actor} is in a run.", remedy="Leave it to finish.")
    found = Unproposed(next(work for work in changes.survey(fam) if work.actor == actor))
    if found.work.problem or not found.summary:
        raise Refused(found.work.problem or f"{actor} has no work that is not proposed.")
    with closing(Reading(fam, found)) as reading:
        return found, reading


def _report(made: Proposal) -> Report:
    return Report(f"Proposed “{made.summary}” for {made.author}, as {short(made.id)}.", data={"id": made.id})


def propose(operator: Operator, actor: str, title: str = "", tree_read: str = "") -> Preview:
    """The proposal is the agent's to revise, and the log says that the operator submitted it.

    With nothing in the worktree, it is the agent's latest work that was set aside.
    """
    fam = operator.writable()
    left = [each for each in set_aside.every(fam) if each.actor == fam.check_member(actor)]
    if (
        left
        and not tree_read
        and not any(Unproposed(w).summary for w in changes.survey(fam) if w.actor == actor)
    ):
        return propose_aside(operator, left[-1], title)
    seen, reading = _as_it_is(fam, fam.check_member(actor))
    names = [
        *(one.summary for one in reading.tasks),
        *(headline(one.message) for one in reading.commits[::-1]),
    ]
    title = title or next(
        filter(None, names), f"{actor}'s work on {listed(sorted(seen.work.uncommitted), 2)}"
    )

    def proceed() -> Report:
        now = _as_it_is(fam, actor)[1]
        if (now.commit, now.tree) != (reading.commit, reading.tree):
            raise Refused(f"{actor}'s work has changed since the preview.", remedy="Look at it again.")
        top = worktree_of(fam, actor).top
        if seen.work.uncommitted:
            git.add_all(top)
            plainly = ["diff.ignoreSubmodules=dirty"]
            git.run(
                top,
                "commit",
                "--quiet",
                "--file=-",
                feed=title,
                settings=plainly,
                timeout=git.CHECKOUT_TIMEOUT,
            )
            if git.run(top, "rev-parse", "HEAD^{tree}") != reading.tree:
                raise Refused(f"{actor}'s work changed as it was committed.", remedy="Look at it again.")
        git.fetch(commits.home(fam), top, commit := git.head(top))
        return _report(reviewing.submit(operator, commit, title, author=actor))

    lines = [f"Puts {actor}'s {seen.summary} up for review, by you or by an agent."]
    if dirty := sorted(seen.work.uncommitted):
        lines.append(
            f"First it commits {count(len(dirty), 'file')} on {seen.work.branch}, as you: {listed(dirty)}."
        )
        lines.append("No hook runs for that commit, since the agent can write its worktree's.")
    warnings = ("It has changed since you read it.",) if tree_read not in ("", reading.tree) else ()
    return Preview(
        f"Propose {actor}'s work?",
        "Propose",
        tuple(lines),
        proceed,
        warnings,
        message=title,
        reworded=lambda text: propose(operator, actor, text.strip(), tree_read),
    )


def propose_aside(operator: Operator, seen: Aside, title: str = "") -> Preview:
    """Work that is no longer in a worktree."""
    fam, top = operator.writable(), commits.home(operator.fam)
    if not title and seen.base != seen.head:
        title = git.run(top, "log", "--max-count=1", "--format=%s", seen.head, "--")
    title = title or f"{seen.actor}'s work on {listed(seen.paths, 2)}"

    def proceed() -> Report:
        if not files.exists(path := set_aside.path(fam, seen)):
            raise Refused("That work has been taken up again since the preview.")
        commit = seen.head
        if seen.files != commit:
            commit = git.run(top, "commit-tree", f"{seen.files}^{{tree}}", "-p", commit, feed=title)
        made = reviewing.submit(operator, commit, title, author=seen.actor, aside=seen)
        files.remove(path)
        return _report(made)

    return Preview(
        f"Propose {seen.actor}'s work?",
        "Propose",
        (f"Puts {seen.actor}'s {seen.summary}, which were set aside, up for review.",),
        proceed,
        document=git.diff(top, seen.base, seen.files, "--stat=70,50,30"),
        message=title,
        reworded=lambda text: propose_aside(operator, seen, text.strip()),
    )
