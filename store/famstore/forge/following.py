"""Asks the forge what has become of the pull request, and brings the fam up to date with that."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import train, trials, trunk
from famstore.checks import commits
from famstore.errors import Refused
from famstore.fam import journal
from famstore.fam.handles import Fam, Operator
from famstore.forge import facts, feedback, guests, record
from famstore.forge.client import Unreachable
from famstore.forge.facts import PullRequest
from famstore.forge.record import Head, Pull, Trouble
from famstore.forge.remote import Remote
from famstore.pipeline import landed, returns
from famstore.proposals import logs, pins, reviewing
from famstore.proposals.fold import DROPPED, MERGED, OPEN, WITHDRAWN, Proposal
from famstore.text import short
from famstore.train import record as trains

_NOTED_EVERY = 300.0


def at(pull: Pull, commit: str) -> Pull:
    """With that head on the forge. What CI said of another no longer counts."""
    return (
        pull
        if pull.head == commit
        else replace(pull, head=commit, checks=facts.NO_CHECKS, failing=(), blamed=(), conflicts=())
    )


def with_its_branch(operator: Operator, remote: Remote, pull: Pull, commit: str) -> Pull:
    """For a branch that the forge says is at this commit."""
    if not pull.head_at(commit):
        commit = remote.fetch(f"refs/heads/{pull.branch}", record.REFS)
    if not (head := pull.head_at(commit)):
        head = guests.head_of(operator, remote.top, pull, commit, remote.fetch_trunk(pull.trunk), adopts=True)
        if git.is_ancestor(remote.top, trunk.of(remote.top, pull.trunk)[1], head.base):
            trunk.follow(remote.top, pull.trunk, head.base)
    if commit != pull.head and head != pull.heads[-1]:  # famtui's own push is noted last, before it is made
        for proposal_id, revision in pull.changes - head.changes:
            if (one := logs.find(operator.fam, proposal_id)).guest and one.state == OPEN:
                reviewing.withdraw(operator, proposal_id)
            feedback.withhold(operator, proposal_id, revision, f"Someone took it off {pull.name}.")
        pull = replace(pull, heads=(*(each for each in pull.heads if each != head), head))
    return record.write(operator.fam, at(pull, commit))


def _last_head(operator: Operator, remote: Remote, pull: Pull, now: PullRequest) -> Head:
    """Gitea's `head` goes on following the branch after a merge, and the pull request's own ref does not."""
    commit = remote.head_of(ref := f"refs/pull/{now.number}/head") or now.head
    if known := pull.head_at(commit):
        return known
    return guests.head_of(operator, remote.top, pull, remote.fetch(ref, record.REFS), "", adopts=False)


def _keep_the_rest(operator: Operator, top: Path, one: Proposal, pushed: str) -> None:
    """An earlier revision has landed, so this one becomes only what it adds to that, or takes out of it."""
    was = next(each for each in one.revisions if each.commit == pushed)
    is_done = any((each.event, each.commit) == ("rebased", one.commit) for each in one.history)
    if is_done or not (both := trials.apply(top, was.base, pushed, one.revision.base)) or both.conflicts:
        return
    commits.pin(operator, base := git.scaffold(top, both.tree, one.revision.base))
    diff = {
        "base": base,
        "paths": git.changed_paths(top, base, one.commit),
        "size": git.size_of(top, base, one.commit),
    }
    with logs.changing(operator, one.id) as (_, log):
        log.append(logs.event(operator, "rebased", commit=one.commit, **diff))


def _land(operator: Operator, remote: Remote, pull: Pull, now: PullRequest) -> Pull:
    """A change that was revised after its last push stays open, for what the revision adds."""
    fam, top, fetched = operator.fam, remote.top, remote.fetch_trunk(now.trunk)
    merge = now.merge_commit or fetched
    if not (git.commit_at(top, merge) and git.is_ancestor(top, merge, fetched)):
        raise Unreachable(
            f"The forge says that it was merged as {short(merge)}, which its {now.trunk} does not have."
        )
    head = _last_head(operator, remote, pull, now)
    for part in head.parts:
        with suppress(Refused):  # another process may have recorded it just now
            if (one := logs.find(fam, part.proposal)).state in (
                DROPPED,
                WITHDRAWN,
            ) and one.commit == part.revision:
                logs.take_back(operator, one.id, one.history[-1].id)
            if (one := logs.find(fam, part.proposal)).state == OPEN and one.commit != part.revision:
                _keep_the_rest(operator, top, one, part.revision)
            elif one.state == OPEN:
                trunk.follow(top, now.trunk, fetched)  # first, or what waits for it could start without it
                own = part.commit if git.is_ancestor(top, part.commit, fetched) else merge
                with landed.record_landed(operator, [(one, own)], now.trunk):
                    pass
    trunk.follow(top, now.trunk, fetched)
    left = (logs.find(fam, part.proposal) for part in head.parts)
    if any(one.state == OPEN and (one.id, one.commit) in head.changes for one in left):
        raise Unreachable("It has been merged, and famtui could not yet record all of its changes as landed.")
    state = train.read(fam)
    if state.trunk == now.trunk and all(logs.find(fam, car.proposal).state == MERGED for car in state.cars):
        with suppress(Refused):  # the train's next run sees to that
            trains.store(fam, state, train.Train(trunk=state.trunk, base=trunk.of(top, state.trunk)[1]))
    returns.after_the_trunk_moved(operator)
    pins.delete(top, [ref for ref in pins.listed(top) if ref.startswith(f"{record.REFS}/")])
    return replace(pull, heads=(head,), head=head.commit, refusal=None, remarks=())


def _conflicts(remote: Remote, pull: Pull) -> tuple[str, ...]:
    """The forge's word can be wrong, so git is asked. If there are any, the train is built on what it fetched."""
    top, fetched = remote.top, remote.fetch_trunk(pull.trunk)
    if not (tried := trials.merge(top, fetched, pull.head)) or not tried.conflicts:
        return ()
    if git.is_ancestor(top, trunk.of(top, pull.trunk)[1], fetched):
        trunk.follow(top, pull.trunk, fetched)
    return tried.conflicts


def look(operator: Operator, remote: Remote, pull: Pull) -> Pull:
    """The caller is `changing` the record. Each step can be taken again after a kill."""
    fam, forge, before = operator.fam, remote.forge, pull
    if not (now := forge.pull(pull.number) if pull.number else forge.pull_from(pull.branch)):
        return record.write(fam, replace(pull, trouble=None))
    pull = replace(pull, number=now.number, url=now.url)
    if now.state == facts.MERGED:
        pull = _land(operator, remote, pull, now)
    elif now.state == facts.OPEN:
        pull = replace(pull, state=now.state)
        # Just after a push, the API may still name the head before.
        if now.head != pull.head and (commit := remote.head_of(f"refs/heads/{pull.branch}")):
            pull = with_its_branch(operator, remote, pull, commit)
        pull = record.write(fam, feedback.of_people(operator, remote, pull, now.author))
        pull = feedback.of_checks(operator, remote, pull)
        pull = replace(pull, conflicts=_conflicts(remote, pull) if now.may_conflict else ())
    elif before.state != now.state:  # it may say why it was closed
        pull = feedback.of_people(operator, remote, pull, now.author)
    pull, time = replace(pull, state=now.state, trouble=None), fam.clock()
    if before.state not in ("", pull.state):
        journal.record(operator, "learn", "train", "", "", f"Pull request #{pull.number} is {pull.state}")
    if pull != replace(before, trouble=None):
        pull = replace(pull, changed_at=time, asked_at=time)
    return record.write(fam, replace(pull, asked_at=time) if time - pull.asked_at > _NOTED_EVERY else pull)


def note(fam: Fam, field: Literal["trouble", "refusal"], refusal: Refused) -> Trouble:
    with record.changing(fam) as pull:
        record.write(
            fam, replace(pull, **{field: (found := _troubled(getattr(pull, field), refusal, fam.clock()))})
        )
    return found


def _troubled(earlier: Trouble | None, refusal: Refused, now: float) -> Trouble:
    since, tries = (earlier.since, earlier.tries + 1) if earlier else (now, 1)
    return Trouble(
        str(refusal), since, tries, isinstance(refusal, Unreachable), getattr(refusal, "until", 0), now
    )
