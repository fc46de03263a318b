"""The steps of a review. Each is refused unless it is about the exact commit under review."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.checkouts import placement, train
from famstore.checkouts import trunk as trunks
from famstore.checkouts.set_aside import Aside
from famstore.checks import commits
from famstore.disk import codec
from famstore.drift import dangers
from famstore.errors import Refused
from famstore.evidence import scanning
from famstore.evidence.observation import Observation
from famstore.fam import names, registry, settings
from famstore.fam.handles import Fam, Writer
from famstore.mail import addressing, message
from famstore.proposals import logs, stacks
from famstore.proposals.fold import Event, Proposal, Quorum, Severity
from famstore.runs import record as runs
from famstore.tasks import task as tasks
from famstore.tasks import unproposed
from famstore.text import LONGEST_WAIT, UNSAFE, count, headline, listed, one_line, short


def _prerequisites(fam: Fam, own: Sequence[tasks.Task]) -> tuple[str, ...]:
    """The tasks that these wait for. One that made no change stands for those that it waited for."""
    reader, found = logs.Reader(fam), list[str]()
    seen = set(asked := list(dict.fromkeys(each for one in own for each in one.after)))
    for task_id in asked:
        found.append(task_id)
        with suppress(Refused):
            if not reader.of_task(task_id):
                asked += (more := [each for each in tasks.find(fam, task_id).after if each not in seen])
                seen.update(more)
    return tuple(each for each in found if all(each != one.id for one in own))


def _check_parts(fam: Fam, commit: str, parts: stacks.Parts, revises: Proposal | None) -> None:
    if twin := parts.twin:
        raise Refused(
            f"Commit {short(commit)} is already change {short(twin.id)} ({twin.summary}), which is {twin.state}.",
            remedy="Commit your work first. If a commit failed, see why.",
        )
    for above in (logs.find(fam, each) for each in parts.holds if revises):
        if revises and (revises.id in above.revision.holds or set(revises.tasks) & set(above.revision.after)):
            raise Refused(
                f"Commit {short(commit)} holds change {short(above.id)}, which is itself built on this one.",
                remedy="Make it on top of this change's own commit, or submit it as a new one.",
            )


def _check_settled(top: Path, commit: str, paths: Sequence[str]) -> None:
    """The markers that famtui put in a worktree must not be committed."""
    searching = ("grep", "--files-with-matches", "-E", rf"^>{{7,}} .*\({placement.MARKED}\)", commit)
    if paths and (found := git.ask(top, *searching, *git.literal(*paths))):
        names = (line.partition(":")[2] for line in found.splitlines())
        raise Refused(
            f"Commit {short(commit)} still has conflict markers in {one_line(listed(names, 12), 600)}.",
            remedy="Settle those, and commit again.",
        )


def _pinned(
    writer: Writer,
    author: str,
    ref: str,
    commit: str,
    task_ids: Sequence[str],
    revises: Proposal | None = None,
    start: str = "",
    title: str = "",
) -> codec.Json:
    """The fields of a revision: its commit, its own diff, and what it needs."""
    fam, own = writer.fam, commits.checkout_of(writer)
    home, for_tasks = commits.home(fam), [tasks.find(fam, each) for each in task_ids]
    commits.share(writer, commit)
    planned = next((one.trunk for one in for_tasks if git.branch_head(home, one.trunk)), "")
    trunk, head = trunks.of(home, planned)
    is_on_trunk = own.top != home and trunk and git.is_ancestor(home, commit, head)
    fork = commit if is_on_trunk else commits.fork_point(home, commit, head)
    made_in = registry.agent_worktrees(fam).get(author, own) if author != writer.name else own
    parts = stacks.split(
        fam, home, fork, commit, stacks.Work(made_in, author, task_ids, trunk, revises, start)
    )
    _check_parts(fam, commit, parts, revises)
    if not (paths := git.changed_paths(home, parts.base, commit)):
        holder = "train" if train.read(fam).cars else "operator's branch"
        raise Refused(
            f"Commit {short(commit)} has no change that the {holder} lacks.",
            remedy="Commit your work first.",
        )
    _check_settled(home, commit, paths if placement.read(own).conflicts else ())
    commits.pin(writer, commit)
    if parts.base != fork and not git.is_ancestor(home, parts.base, commit):
        commits.pin(writer, parts.base)
    added = (
        Observation(
            "added", f"{one_line(one.added_by)} added its task ({one.name}), and the operator did not."
        )
        for one in for_tasks
        if one.added_by
    )
    fields = {"ref": ref, "commit": commit, "paths": paths, "trunk": trunk, "planned": bool(planned)}
    fields |= {
        "base": parts.base,
        "own": parts.own,
        "holds": parts.holds,
        "size": git.size_of(home, parts.base, commit),
        "label": "" if revises else next((one.name for one in for_tasks if one.label), ""),
        "after": _prerequisites(fam, for_tasks),
        "observed": (
            *scanning.scan(home, parts.base, commit, settings.load(fam), title).observations,
            *added,
        ),
    }
    if revises and (placed := placement.read(own)).revising == revises.commit:  # famtui carried it there
        fields |= {"holds": revises.revision.holds | parts.holds, "resolves": bool(placed.conflicts)}
    return fields


def _deadline(writer: Writer, within: float | None) -> float:
    if within is not None and within >= LONGEST_WAIT:
        raise Refused("The deadline is too far off.", remedy="Give a duration such as 2h.")
    if within is not None and not within > 0:
        raise Refused("The deadline must be in the future.", remedy="Give a duration such as 2h.")
    return writer.fam.clock() + within if within else 0


def _completed_for(fam: Fam, author: str, task_id: str) -> Iterator[tasks.Task]:
    """The task that it is still at, though famtui has completed that."""
    with suppress(Refused):
        if task_id and (found := tasks.find(fam, task_id)).stored.get("completed_for") == author:
            yield found


def _tasks_of(fam: Fam, author: str, named: str) -> tuple[str, ...]:
    if not named:
        held = sorted(tasks.readable(fam, tasks.CLAIMED, author), key=lambda one: one.claimed_at)
        owed = (*(one.id for one in held[-1:]), *unproposed.by(fam, author))
        own = registry.agent_worktrees(fam).get(author)
        placed = placement.read(own) if own else placement.Placement()
        if placed.subject in owed:  # the others' work is not in this worktree
            return tuple(
                each for each in owed if each == placed.subject or any(one.id == each for one in held)
            )
        return owed or tuple(one.id for one in _completed_for(fam, author, placed.subject))
    found = tasks.find(fam, named)
    if found.status == tasks.CLAIMED and author not in (found.owner, names.OPERATOR):
        raise Refused(f"Task {short(found.id)} is {found.owner}'s.", remedy="Name one of your own.")
    return (found.id,)


def obvious_title(writer: Writer, ref: str) -> str:
    """The subject of the commit."""
    commit = commits.resolve(writer, ref)
    return git.run(commits.checkout_of(writer).top, "log", "--max-count=1", "--format=%s", commit, "--")


def submit(
    writer: Writer,
    ref: str,
    title: str,
    *,
    reviewers: addressing.Names = "@all",
    quorum: Quorum = "any",
    within: float | None = None,
    profile: str = "default",
    task: str = "",
    author: str = "",
    aside: Aside | None = None,
) -> Proposal:
    """It belongs to `task`, or else to the one that its author holds, or has completed without proposing.

    Only the operator can name another `author`, or give the work that was set `aside` that this is.
    """
    fam = writer.writable()
    if author and writer.name != names.OPERATOR:
        raise Refused("Only the operator can propose another's work.", remedy="Leave it to its author.")
    codec.check_text(title, "title")
    name = author or writer.name
    others = tuple(each for each in addressing.expand(fam, reviewers) if each != name)
    if not others and reviewers == "@all" and name != names.OPERATOR:
        others = (names.OPERATOR,)
    if not others:
        raise Refused("A change needs a reviewer other than its author.", remedy="Name another agent.")
    if profile not in (known := ["default", *settings.load(fam).profiles]):
        remedy = names.suggestion(profile, known, f"The fam has {listed(known)}.")
        raise Refused(f"There is no profile {one_line(profile, 70)}.", remedy=remedy)
    terms = {
        "text": dangers.without_secrets(title),
        "reviewers": others,
        "quorum": quorum,
        "deadline": _deadline(writer, within),
        "profile": profile,
    }
    owed, start = _tasks_of(fam, name, task), ""
    if aside:
        owed, start = (
            tuple(each for each in unproposed.ids(fam) if each == aside.placed.subject),
            aside.placed.start,
        )
    revision = _pinned(writer, name, ref, commits.resolve(writer, ref), owed, start=start, title=title)
    first = logs.event(writer, "submitted", tasks=owed, author=author, **terms, **revision)
    stacks.pin(commits.home(fam), first.id, first)
    for task_id in owed:
        logs.note_task(fam, task_id, first.id)
    fam.write(logs.ledger(fam, first.id).path, codec.encode(first) + b"\n")
    for task_id in owed:
        unproposed.forget(fam, task_id)
        if (done := tasks.find(fam, task_id)).status == tasks.DONE:
            logs.note_result(writer, done)
    return logs.announce(writer, first.id, "submit", f"asks for a review of commit {first.commit[:12]}.")


def _check_current(proposal: Proposal, commit: str) -> None:
    if not (re.fullmatch(r"[0-9a-fA-F]{7,64}", commit) and proposal.commit.startswith(commit.lower())):
        raise Refused(
            f"Change {short(proposal.id)} is at commit {proposal.commit[:12]}, not {one_line(commit, 40)}.",
            remedy="Review that commit, and name it by 7 digits or more.",
        )


def _cited_line(writer: Writer, commit: str, at: str) -> codec.Json:
    match = re.fullmatch(r"(.+):0*([1-9]\d{0,8})", at.strip())
    if not match or UNSAFE.search(at):
        raise Refused(
            f"{one_line(at, 80)!r} is not FILE:LINE.", remedy="Cite a line, such as src/auth.py:42."
        )
    file, line = posixpath.normpath(match[1]), int(match[2])
    is_outside = file.startswith(("/", "../")) or file == ".." or "\n" in file
    if (shown := None if is_outside else git.blob(commits.home(writer.fam), commit, file)) is None:
        raise Refused(
            f"There is no file {file} at commit {short(commit)}.", remedy="Give its path from the repo's top."
        )
    lines = os.fsdecode(shown).removesuffix("\n").split("\n") if shown else []
    if line > len(lines):
        raise Refused(
            f"{file} has {count(len(lines), 'line')} at commit {short(commit)}.", remedy="Cite one of them."
        )
    return {"file": file, "line": line, "cited": one_line(lines[line - 1])}


def _said(critique: Event) -> str:
    quoted = f" (`{critique.cited}`)" if critique.cited else ""
    return f"- {critique.where}{quoted}: {critique.text}"


def add_critique(
    writer: Writer,
    reference: str,
    text: str,
    severity: Severity,
    commit: str,
    cite: Callable[[str], codec.Json],
    journalled: Callable[[Event], codec.Json] = lambda made: {},
) -> Proposal:
    """`cite` gives the fields that say which line of a commit is meant, and `journalled` more for the journal."""
    codec.check_text(text, "critique")
    with logs.changing(writer, reference) as (proposal, log):
        _check_current(proposal, commit or proposal.commit)
        if severity == "blocking" and writer.name == proposal.author:
            raise Refused("An author can't block their own change.", remedy="Revise it, or withdraw it.")
        about = cite(proposal.commit)
        log.append(
            made := logs.event(
                writer, "critiqued", commit=proposal.commit, text=text, severity=severity, **about
            )
        )
    news = f"has a {severity} critique of {made.where}: {headline(text).rstrip('.')}."
    if writer.name == names.OPERATOR and severity == "blocking":
        news = "\n".join(["sends it back:", *map(_said, [*proposal.operators_comments, made])])
    return logs.announce(
        writer, proposal.id, "critique", news, sends_back=severity == "blocking", **journalled(made)
    )


def critique(
    writer: Writer, reference: str, text: str, at: str, severity: Severity, commit: str = ""
) -> Proposal:
    """Only the operator may leave `at` empty."""
    is_general = not at and writer.name == names.OPERATOR
    return add_critique(
        writer,
        reference,
        text,
        severity,
        commit,
        lambda own: {} if is_general else _cited_line(writer, own, at),
    )


def approve(writer: Writer, reference: str, commit: str, *, overrule: bool = False) -> Proposal:
    """With `overrule`, the operator also sets others' blocking critiques aside, and lets a held change land."""
    if overrule and writer.name != names.OPERATOR:
        raise Refused("Only the operator can overrule a critique.", remedy="Leave it to its author.")
    with logs.changing(writer, reference) as (proposal, log):
        if writer.name == proposal.author and not proposal.guest:
            raise Refused(
                "An author can't approve their own change.", remedy=f"Ask {listed(proposal.reviewers)}."
            )
        critics = (critique.actor for critique in proposal.standing)
        if writer.name not in (*proposal.reviewers, *critics, names.OPERATOR):
            raise Refused(
                f"{writer.name} is not one of its reviewers.",
                remedy=f"Leave it to {listed(proposal.reviewers)}.",
            )
        _check_current(proposal, commit)
        aside = [each for each in proposal.standing if overrule and each.actor != writer.name]
        lifts = writer.name == names.OPERATOR and (proposal.feedback or proposal.withheld)
        if overrule and proposal.holds:
            log.append(logs.event(writer, "let through", commit=proposal.commit, observed=proposal.holds))
        elif writer.name in proposal.approvals and not (aside or lifts):
            return proposal
        log.append(logs.event(writer, "approved", commit=proposal.commit))
        if aside:
            log.append(
                logs.event(writer, "set aside", commit=proposal.commit, addresses=tuple(e.id for e in aside))
            )
    also = f", and overruled {listed(dict.fromkeys(each.actor for each in aside))}" if aside else ""
    return logs.announce(writer, proposal.id, "approve", f"approved commit {short(proposal.commit)}{also}.")


def _critique_ids(proposal: Proposal, references: addressing.Names) -> tuple[str, ...]:
    found = []
    for reference in addressing.split(references):
        matches = [c.event.id for c in proposal.critiques if c.event.id.startswith(reference)]
        if len(matches) != 1:
            raise Refused(
                f"{one_line(reference, 40)} is not the id of one of its critiques.",
                remedy="Look at the change.",
            )
        found += matches
    return tuple(found)


def _revised_commit(writer: Writer, proposal: Proposal, ref: str, title: str) -> str:
    commit, own = commits.resolve(writer, ref), commits.checkout_of(writer)
    if commit == proposal.commit and title:  # a revision is known by its commit
        return git.scaffold(own.top, commit, commit, message=title)
    placed = placement.read(own)
    is_only_carried = placed.revising == proposal.commit and commit in placed.kept and proposal.standing
    if commit == proposal.commit or (is_only_carried and not title):
        raise Refused(f"It is already at commit {short(commit)}.", remedy="Commit your changes first.")
    return commit


def _unheard(fam: Fam, proposal: Proposal) -> tuple[str, ...]:
    """The feedback whose notice its author's run was not given."""
    if not (proposal.feedback and runs.live(fam, proposal.author)):
        return ()
    unread = message.readable(fam, proposal.author, message.NEW)
    named = {
        each for one in unread if one.sender == names.OPERATOR for each in one.payload.get("feedback", ())
    }
    return tuple(each.id for each in proposal.feedback if each.id in named)


def revise(
    writer: Writer,
    reference: str,
    ref: str,
    *,
    addresses: addressing.Names = (),
    within: float | None = None,
    title: str = "",
) -> Proposal:
    """Every approval is void. Saying that a critique is addressed tells its author, and doesn't lift it.

    A `title` takes the place of the old one, and is the message of the change's commit.
    """
    if title:
        codec.check_text(title, "title")
    with logs.changing(writer, reference) as (proposal, log):
        if writer.name != proposal.author:
            raise Refused(f"Only its author, {proposal.author}, can revise it.", remedy="Write a critique.")
        commit = _revised_commit(writer, proposal, ref, title)
        terms = {"addresses": _critique_ids(proposal, addresses), "deadline": _deadline(writer, within)}
        pinned = _pinned(
            writer, writer.name, ref, commit, proposal.tasks, proposal, title=title or proposal.title
        )
        revision = logs.event(
            writer,
            "revised",
            text=dangers.without_secrets(title),
            unheard=_unheard(writer.fam, proposal),
            **terms,
            **pinned,
        )
        stacks.pin(commits.home(writer.fam), proposal.id, revision)
        log.append(revision)
    for task_id in proposal.tasks:
        unproposed.forget(writer.fam, task_id)
    answering = f" It addresses {listed(map(short, revision.addresses))}." if revision.addresses else ""
    return logs.announce(
        writer,
        proposal.id,
        "revise",
        f"revised it to commit {commit[:12]}. Earlier approvals are void.{answering}",
    )


def explain(writer: Writer, reference: str, text: str) -> Proposal:
    """The author's reason for what holds its change, or may once it is compared. Its reviewers then judge that."""
    codec.check_text(text, "reason")
    text = dangers.masked(text)
    with logs.changing(writer, reference) as (proposal, log):
        if writer.name != proposal.author:
            raise Refused(f"Only its author, {proposal.author}, can explain it.", remedy="Write a critique.")
        was = proposal.reason
        if was and (was.commit, was.text) == (proposal.commit, text) and not proposal.feedback:
            return proposal
        kinds = tuple(each.kind for each in proposal.holds)
        log.append(
            logs.event(
                writer,
                "explained",
                commit=proposal.commit,
                text=text,
                addresses=kinds,
                unheard=_unheard(writer.fam, proposal),
            )
        )
    return logs.announce(writer, proposal.id, "explain", f"gave a reason: {headline(text).rstrip('.')}.")


def withdraw(writer: Writer, reference: str) -> Proposal:
    with logs.changing(writer, reference) as (proposal, log):
        if writer.name not in (proposal.author, names.OPERATOR):
            raise Refused(f"Only its author, {proposal.author}, can withdraw it.", remedy="Write a critique.")
        log.append(logs.event(writer, "withdrawn"))
    return logs.announce(writer, proposal.id, "withdraw", "withdrew it.")
