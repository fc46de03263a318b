"""Pushes the train to a branch of famtui's own, and opens or updates the pull request for it."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import train, trunk
from famstore.checkouts.train import Train
from famstore.errors import Refused
from famstore.evidence import paths
from famstore.fam import journal
from famstore.fam.handles import Fam, Operator
from famstore.forge import description, facts, following, issues, record
from famstore.forge.client import Rejected
from famstore.forge.record import Head, Part, Pull
from famstore.forge.remote import Remote
from famstore.pipeline import GateContext, judge
from famstore.plans import record as plans
from famstore.proposals import logs
from famstore.proposals.fold import MERGED, OPEN, Proposal
from famstore.tasks import task
from famstore.text import count, listed

_MOST_HEADS = 50


def connect(fam: Fam) -> Remote:
    pull = record.read(fam)
    return Remote(fam, pull.address * pull.is_open)


def catch_up(operator: Operator, remote: Remote) -> Pull:
    """With the pull request, if there is one."""
    with record.changing(operator.fam) as pull:
        is_followed = (
            pull.is_followed(operator.fam.clock()) and pull.address.lower() == remote.address.lower()
        )
        return following.look(operator, remote, pull) if is_followed else pull


def build_on_the_latest(remote: Remote, branch: str, *, only_fetches: bool = False) -> str:
    """If the trunk is only behind the forge's, the train is built on that. Gives the forge's commit."""
    if not remote.head_of(f"refs/heads/{branch}"):
        raise Refused(
            f"The train is for {branch}, and {remote.name} has no such branch to take a pull request.",
            remedy=f"Push {branch} first.",
        )
    fetched, own = remote.fetch_trunk(branch), trunk.of(remote.top, branch)[1]
    if git.ask(remote.top, "merge-base", own, fetched) is None:
        raise Refused(
            f"{branch} shares no history with {remote.name}'s.", remedy="Set forge.remote to its own."
        )
    if own != fetched and not only_fetches and git.is_ancestor(remote.top, own, fetched):
        trunk.follow(remote.top, branch, fetched)
    return fetched


def unpublished(remote: Remote, commit: str, *known: str) -> list[str]:
    """The subjects of the commits beneath the train that pushing it would publish too."""
    listing = ("log", "-z", "--ignore-missing", "--format=%s", commit, "--not", *filter(None, known), "--")
    return git.fields(remote.top, *listing)


def changing_ci(aboard: Sequence[Proposal], pull: Pull) -> list[Proposal]:
    """Less those that the pull request has already."""
    there = pull.changes if pull.is_open else set()
    new = (one for one in aboard if not one.guest and (one.id, one.commit) not in there)
    return [one for one in new if any(paths.matches(path, paths.CI) for path in one.revision.paths)]


def off_the_train(fam: Fam, pull: Pull, aboard: Sequence[Proposal]) -> list[Proposal]:
    """The open changes that the pull request has, and would lose."""
    ids = {each for each, _ in pull.changes if pull.is_open} - {one.id for one in aboard}
    return [one for one in map(logs.Reader(fam).get, sorted(ids)) if one and one.state == OPEN]


def check_keeps_guests(fam: Fam, pull: Pull, aboard: Sequence[Proposal]) -> None:
    if lost := [f"{one.guest}'s “{one.summary}”" for one in off_the_train(fam, pull, aboard) if one.guest]:
        raise Refused(
            f"Pushing would take {listed(lost)} off {pull.name}, since it is not on the train.",
            remedy="`famtui status` says why.",
        )


def _head(remote: Remote, pull: Pull, state: Train, fam: Fam) -> Head:
    """Changes that the operator has landed by hand since the last push are still in it, beneath the train.

    If the forge has the very same changes and files, its head stays, and so do its approvals and CI's results.
    """
    last, top = pull.head_at(pull.head), remote.top
    landed = (each for each in (last.parts if last else ()) if logs.find(fam, each.proposal).state == MERGED)
    beneath = [
        replace(each, has_landed=True) for each in landed if git.is_ancestor(top, each.commit, state.base)
    ]
    parts = (*beneath, *(Part(car.proposal, car.commit, car.merged) for car in state.cars))
    head = Head(state.commit, last.base if last and beneath else state.base, parts)
    is_same = (
        last
        and last.changes == head.changes
        and git.tree_of(top, last.commit) == git.tree_of(top, head.commit)
    )
    return last if last and is_same else head


def _words(remote: Remote, head: Head, context: GateContext, fam: Fam) -> tuple[str, str]:
    changes = [(judge(logs.find(fam, each.proposal), context), each.commit) for each in head.parts]
    tasks = {each.proposal.id: [task.find(fam, one) for one in each.proposal.tasks] for each, _ in changes}
    closes = {key: issues.numbers_of(remote, own) for key, own in tasks.items()}
    named = {
        (loaded := plans.of_task(fam, one)) and not loaded.is_of_issues and loaded.title
        for own in tasks.values()
        for one in own
    }
    plan = named.pop() if len(named) == 1 else ""
    title = description.title(fam, [each for each, _ in changes], plan or "")
    return title, description.body(fam, changes, closes, context.train.commands)


def _describe(remote: Remote, pull: Pull, title: str, body: str) -> Pull:
    """A title that someone has changed is theirs."""
    forge = remote.forge
    if not pull.number:
        try:
            made = forge.open_pull(pull.branch, pull.trunk, title, description.within("", body))
        except Rejected:  # an earlier try may have opened it
            if not (found := forge.pull_from(pull.branch)):
                raise
            made = found
        return replace(pull, number=made.number, url=made.url, state=facts.OPEN, title=made.title)
    if (now := forge.pull(pull.number)).state != facts.OPEN:
        raise Refused(f"Pull request #{pull.number} was {now.state} just now.", remedy="Push again.")
    wanted = title if now.title == pull.title or not pull.title else now.title
    whole = description.within(now.body, body)
    if (wanted, whole.split()) != (now.title, now.body.split()):
        forge.edit_pull(pull.number, wanted, whole)
    return replace(pull, title=title if wanted == title else pull.title)


def publish(operator: Operator, remote: Remote, context: GateContext) -> tuple[Pull, bool]:
    """The context's train is whole, and none of it is held. Also says whether the branch moved."""
    fam, state = operator.fam, context.train
    with record.changing(fam) as pull:
        if pull.is_open and pull.trunk != state.trunk:
            raise Refused(
                f"The train is for {state.trunk}, and {pull.name} is open for {pull.trunk}.",
                remedy="Merge or close that first.",
            )
        is_the_same = (pull.address.lower(), pull.trunk) == (remote.address.lower(), state.trunk)
        if not (pull.branch and is_the_same and pull.state in ("", facts.OPEN)):
            branch = f"{train.BRANCH}-{os.urandom(4).hex()}"
            pull = Pull(address=remote.address, branch=branch, trunk=state.trunk, remarks=pull.remarks)
        there = remote.head_of(f"refs/heads/{pull.branch}") if pull.heads else ""
        pull = following.with_its_branch(operator, remote, pull, there) if there else pull
        check_keeps_guests(fam, pull, [context.proposals[car.proposal] for car in state.cars])
        head = _head(remote, pull, state, fam)
        title, body = _words(remote, head, context, fam)
        if head.commit != there:
            git.run(remote.top, "update-ref", f"{record.REFS}/{head.commit}", head.commit)
            heads = (*(each for each in pull.heads if each.commit != head.commit), head)[-_MOST_HEADS:]
            pull = record.write(fam, replace(pull, heads=heads))
            remote.push(head.commit, pull.branch, there)
            pull = record.write(fam, replace(following.at(pull, head.commit), changed_at=fam.clock()))
        was_open, pull = pull.number, _describe(remote, pull, title, body)
        pull = record.write(
            fam,
            replace(
                pull,
                refusal=None,
                trouble=None,
                asked_at=fam.clock(),
                described=head.commit,
                described_at=context.now,
            ),
        )
    if is_new := head.commit != there or not was_open:
        journal.record(
            operator, "push", "train", "", "", f"{count(len(head.parts), 'change')} to {pull.name}"
        )
    return pull, is_new
