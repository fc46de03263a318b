"""Passes a pull request's comments and failed checks on: each to one change's author, or else to the operator."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec.structs import replace

from famstore.drift import dangers
from famstore.fam.handles import Operator
from famstore.forge import blaming, facts
from famstore.forge.facts import Check, Comment
from famstore.forge.markup import as_shown
from famstore.forge.record import Head, Part, Pull, Remark
from famstore.forge.remote import Remote
from famstore.pipeline.blockers import said_on_the_forge
from famstore.proposals import logs
from famstore.proposals.fold import OPEN
from famstore.text import one_line, uncoloured

_LONGEST, _MOST_REMARKS = 8000, 50


def tell(operator: Operator, proposal_id: str, said: Sequence[dict[str, Any]]) -> bool:
    """One notice for all that is new. False if no agent can be told."""
    with suppress(logs.Ended):
        with logs.changing(operator, proposal_id) as (one, log):
            if one.guest:
                return False
            known = {key for each in one.history if each.guest for key in each.addresses}
            new = [
                logs.event(operator, commit=one.commit, **each)
                for each in said
                if known.isdisjoint(each["addresses"])
            ]
            if not new:
                return True
            news = " ".join(dict.fromkeys(f"{said_on_the_forge(each)}." for each in new[:10]))
            # First, since once it is logged nothing would tell its author after a kill.
            logs.ask_author(
                operator,
                replace(one, history=(*one.history, *new)),
                news,
                "\n\n".join(e.text for e in new)[:_LONGEST],
                new,
            )
            for each in new:
                log.append(each)
        logs.announce(operator, proposal_id, "relay", f"sent it back. {news}")
        return True
    return False


def _subject(remote: Remote, pull: Pull, comment: Comment) -> tuple[Part | None, str]:
    """The change, and the text of the line. A comment may be on any commit that the pull request has had."""
    has_it = (
        each
        for each in reversed(pull.heads)
        if comment.commit == each.commit or any(comment.commit == part.commit for part in each.parts)
    )
    if not (head := pull.head_at(comment.commit) or next(has_it, pull.head_at(pull.head))):
        return None, ""
    if comment.path:
        return blaming.of_line(remote.top, head, comment)
    if comment.verdict != facts.OBJECTED:
        return None, ""
    return head.parts[0] if len(head.parts) == 1 else blaming.named_in(remote.top, head, comment.text), ""


def of_people(operator: Operator, remote: Remote, pull: Pull, own_login: str) -> Pull:
    """Only those who can write are heeded. An approval's words, and the operator's own chat, ask nothing."""
    comments, can_write = remote.forge.comments(pull.number), cache(remote.forge.can_write)
    verdicts = {each.author: each.verdict for each in comments if each.verdict}
    verdicts = {
        name: each for name, each in verdicts.items() if name in pull.verdicts or can_write(name) is not False
    }
    seen = set(pull.seen)
    new = [each._replace(text=as_shown(each.text)[:_LONGEST]) for each in comments if each.key not in seen]
    asking = [
        each
        for each in new
        if each.text
        and each.verdict != facts.APPROVED
        and (each.review or each.path or each.author != own_login)
    ]
    heeded = [each for each in asking if can_write(each.author)]
    unsure = [each for each in asking if can_write(each.author) is None]
    subjects = {each: _subject(remote, pull, each) for each in heeded}
    by_change: dict[str, list[Comment]] = {}
    for each in heeded:  # what a review says as a whole goes along with its comments on lines
        along = [other for other in heeded if other.path and other.review == each.review and not each.path]
        parts = filter(None, (subjects[other][0] for other in (each, *along * bool(each.review))))
        for proposal_id in {part.proposal for part in parts}:
            by_change.setdefault(proposal_id, []).append(each)

    def fields(one: Comment) -> dict[str, Any]:
        place = {
            "file": one.path,
            "line": one.line,
            "removed": one.is_on_a_removed_line,
            "cited": subjects[one][1],
        }
        said = {"guest": one.author, "text": one.text, "addresses": (f"#{pull.number} {one.key}",)}
        return {"kind": "commented", "ref": f"#{pull.number}", **said, **place}

    told = {
        each
        for key, group in by_change.items()
        if tell(operator, key, list(map(fields, group)))
        for each in group
    }
    remarks = (
        Remark(
            each.key,
            each.author,
            each.text,
            operator.fam.clock(),
            each.path + f":{each.line}" * bool(each.line),
            pull.url,
            each in unsure,
        )
        for each in (*heeded, *unsure)
        if each not in told
    )
    return replace(
        pull,
        verdicts=verdicts,
        seen=(*pull.seen, *(each.key for each in new)),
        remarks=(*pull.remarks, *remarks)[-_MOST_REMARKS:],
    )


def _overall(checks: Sequence[Check]) -> str:
    states = {facts.FAILING if each.state == facts.CANCELLED else each.state for each in checks}
    return next(
        (each for each in (facts.FAILING, facts.PENDING, facts.PASSED) if each in states), facts.NO_CHECKS
    )


def _blame(operator: Operator, remote: Remote, pull: Pull, head: Head, check: Check) -> bool:
    """Nobody is blamed for what the base fails too, nor for a revision that they have since replaced."""
    if any((each.name, each.state) == (check.name, facts.FAILING) for each in remote.forge.checks(head.base)):
        return False
    output = re.sub(r"\r(?!\n)", "\n", uncoloured(remote.forge.output_of(check)))
    if not (part := blaming.of_failure(remote.top, pull.heads, head, check.name, output)):
        return False
    if (one := logs.find(operator.fam, part.proposal)).state == OPEN and one.commit != part.revision:
        return True
    said = {"guest": one_line(check.name), "text": dangers.masked(output[-_LONGEST:]).strip()}
    key = f"#{pull.number} {head.commit} {check.name}"
    return tell(operator, one.id, [{"kind": "failed", "ref": f"#{pull.number}", "addresses": (key,), **said}])


def _recover(operator: Operator, head: Head, check: str) -> None:
    """The check was run again, and has passed."""
    for part in head.parts:
        with suppress(logs.Ended), logs.changing(operator, part.proposal) as (one, log):
            if any((each.event, each.guest) == ("failed", check) for each in one.feedback):
                log.append(logs.event(operator, "recovered", commit=one.commit, guest=check))


def withhold(operator: Operator, proposal_id: str, commit: str, why: str) -> None:
    with suppress(logs.Ended):
        with logs.changing(operator, proposal_id) as (one, log):
            if one.commit != commit or one.withheld:
                return
            log.append(logs.event(operator, "withheld", commit=commit, text=why))
        logs.announce(operator, proposal_id, "withhold", f"keeps it back for the operator. {why}")


def of_checks(operator: Operator, remote: Remote, pull: Pull) -> Pull:
    if not (head := pull.head_at(pull.head)):
        return pull
    checks, known = (
        remote.forge.checks(head.commit),
        {(each.name, each.summary, each.state) for each in pull.failing},
    )
    failing = [each for each in checks if each.state in (facts.FAILING, facts.CANCELLED)]
    shown = [replace(each, summary=one_line(dangers.masked(each.summary[:2000]), 300)) for each in failing]
    blamed = [
        whole.name
        for whole, each in zip(failing, shown, strict=True)
        if each.state == facts.FAILING
        and (each.name, each.summary, each.state) not in known
        and each.name not in pull.blamed
        and _blame(operator, remote, pull, head, whole)
    ]
    passed = tuple(sorted({each.name for each in checks if each.state == facts.PASSED}))
    for name in (name for name in pull.blamed if name in passed):
        _recover(operator, head, one_line(name))
    blamed = [name for name in (*pull.blamed, *blamed) if name not in passed]
    heads = tuple(replace(each, passed=passed) if each is head else each for each in pull.heads)
    return replace(pull, heads=heads, checks=_overall(checks), failing=tuple(shown), blamed=tuple(blamed))
