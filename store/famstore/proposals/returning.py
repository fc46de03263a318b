"""Sending a proposal back to its author, once for each commit, because of what it would be merged with."""

from collections.abc import Sequence
from contextlib import suppress

from famstore.checkouts.train import BRANCH
from famstore.checks.cleanroom import Result
from famstore.errors import Refused
from famstore.fam.handles import Agent, Writer
from famstore.mail import sending
from famstore.proposals import logs, stacks
from famstore.proposals.fold import Proposal
from famstore.proposals.gate import FAILING, Gate
from famstore.text import listed, one_line


def conflict_in(paths: Sequence[str], branch: str) -> str:
    return f"It conflicts with {branch} in {one_line(listed(paths, 12), 600)}."


def send_back(
    writer: Writer,
    seen: Proposal,
    branch: str,
    onto: str,
    why: str,
    results: Sequence[Result] = (),
    *,
    merge: str = "",
) -> None:
    """`merge` is the branch that its author should merge, if that is the way to mend it."""
    with logs.changing(writer, seen.id) as (proposal, log):
        if proposal.commit != seen.commit or (proposal.returned and proposal.returned.ref == branch):
            return
        about = {"commit": seen.commit, "ref": branch, "base": onto, "text": why, "results": tuple(results)}
        log.append(logs.event(writer, "returned", **about))
    how = f" Start with `git merge {merge}`." if merge else ""
    output = results[-1].ending if results else ""
    action = "return" if branch == BRANCH else "reject"
    logs.announce(writer, seen.id, action, f"sent it back. {why}{how}", sends_back=True, output=output)


def after_the_trunk_moved(writer: Writer) -> None:
    """Each author whose proposal now conflicts is told. The train tells of its own."""
    with suppress(Refused):
        found = logs.Reader(writer.fam).open()
        for proposal, verdict in zip(found, logs.all_judged(writer.fam, found), strict=True):
            if (now := verdict.prospect).conflicts and not (verdict.is_aboard or proposal.returned):
                send_back(
                    writer,
                    proposal,
                    now.trunk,
                    now.head,
                    conflict_in(now.conflicts, now.trunk),
                    merge=now.trunk,
                )


def has_failed_its_own_checks(proposal: Proposal, verdict: Gate) -> bool:
    """Nobody tells an author of a run that it made itself."""
    return verdict.checks == FAILING and [each.actor for each in proposal.evaluations[-1:]] == [
        proposal.author
    ]


def is_untold(proposal: Proposal, verdict: Gate) -> bool:
    """Whether it has a fault that nobody's step has announced."""
    is_news = verdict.prospect.conflicts or verdict.for_its_author.startswith(stacks.HOLDS)
    return bool(is_news or has_failed_its_own_checks(proposal, verdict)) and not proposal.returned


def tell_author(author: Agent, proposal: Proposal, verdict: Gate) -> bool:
    """For its own loop."""
    if not is_untold(proposal, verdict) or proposal.waits_for_the_operator:
        return False
    trunk = verdict.prospect.trunk
    send_back(author, proposal, trunk, verdict.prospect.head, verdict.for_its_author)
    start = "" if has_failed_its_own_checks(proposal, verdict) else f" Start from {trunk} as it is now."
    words = f"{verdict.for_its_author}{start} {logs.how_to_revise(proposal)}"
    sending.dispatch(
        author,
        [author.name],
        [],
        f"proposal:{sending.NOTICE}",
        logs.notice(author.fam, proposal, words, asks=True),
        {},
    )
    return True
