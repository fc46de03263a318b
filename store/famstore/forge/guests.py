"""Others' commits on the pull request's branch. Each joins the train as a change, so no push loses it."""

from pathlib import Path

from famstore import git
from famstore.checkouts import trials
from famstore.checks import commits
from famstore.disk import codec
from famstore.errors import Refused
from famstore.evidence.observation import Observation
from famstore.fam import journal
from famstore.fam.handles import Operator
from famstore.forge.record import Head, Part, Pull
from famstore.proposals import logs, stacks
from famstore.proposals.commit_message import REVIEWED
from famstore.text import one_line

_MOST = 100


def _amendment(top: Path, ours: Part, theirs: str) -> tuple[str, str] | None:
    """For a copy of our commit, as a rebase makes: the base and commit of whatever else was changed in it."""
    expected = trials.apply(top, f"{ours.commit}^", ours.commit, f"{theirs}^")
    if not expected or expected.conflicts or expected.tree == git.tree_of(top, theirs):
        return None
    name, email, date, subject = git.run(
        top, "log", "-1", "--date=raw", "--format=%cn%n%ce%n%cd%n%s", theirs
    ).split("\n")
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
    base = git.scaffold(top, expected.tree, f"{theirs}^")
    return base, git.scaffold(top, theirs, base, message=f"Amend “{subject}”", env=author)


def _propose(operator: Operator, top: Path, pull: Pull, base: str, commit: str, below: list[Part]) -> str:
    """Gives the change's id. It needs those `below` whose files it changes."""
    fam, paths = operator.fam, git.changed_paths(top, base, commit)
    for known in (one for one in logs.every(fam, ended=False) if one.commit == commit):
        return known.id
    name, message = git.run(top, "log", "-1", "--format=%an%n%B", commit).partition("\n")[::2]
    holds = {
        each.proposal: (each.commit,)
        for each in below
        if not set(paths).isdisjoint(git.changed_paths(top, f"{each.commit}^", each.commit))
    }
    guest = one_line(name, 80) or "Someone"
    first = logs.event(
        operator,
        "submitted",
        guest=guest,
        text=message.strip()[:8000] or "No message",
        ref=pull.branch,
        commit=commit,
        base=base,
        own=(commit,),
        holds=holds,
        paths=paths,
        size=git.size_of(top, base, commit),
        trunk=pull.trunk,
        planned=True,
        observed=(
            Observation("guest", f"{guest} put it on the pull request, and no agent has reviewed it."),
        ),
    )
    commits.pin(operator, base)
    stacks.pin(top, first.id, first)
    fam.write(logs.ledger(fam, first.id).path, codec.encode(first) + b"\n")
    journal.record(operator, "submit", "proposal", first.id, operator.name, one_line(message))
    return first.id


def head_of(operator: Operator, top: Path, pull: Pull, commit: str, trunk: str, *, adopts: bool) -> Head:
    """What a head that famtui did not push is made of. `trunk` is the forge's, before any merge of this."""
    known = {each.commit: each for head in pull.heads for each in head.parts}
    by_revision = {each.revision[:40]: each for each in known.values()}
    bases = {trunk, *(head.base for head in pull.heads)}
    listing = (
        "log",
        "-z",
        "--reverse",
        "--topo-order",
        "--no-merges",
        "--ignore-missing",
        f"--format=%H %(trailers:key={REVIEWED},valueonly)",
    )
    found = [each.split() for each in git.fields(top, *listing, commit, "--not", *filter(None, bases), "--")]
    if adopts and len([each for each in found if each[0] not in known]) > _MOST + len(known):
        raise Refused(
            f"Someone has put over {_MOST} commits on {pull.branch}.",
            remedy="Merge it as it is, or take those off.",
        )
    parts: list[Part] = []
    for own, *reviewed in found:
        ours = known.get(own) or next((by_revision[each] for each in reviewed if each in by_revision), None)
        parts += [Part(ours.proposal, ours.revision, own)] if ours else []
        if adopts and own not in known and git.commit_at(top, f"{own}^"):
            theirs = _amendment(top, ours, own) if ours else (git.run(top, "rev-parse", f"{own}^"), own)
            if theirs and git.changed_paths(top, *theirs):
                parts.append(Part(_propose(operator, top, pull, *theirs, parts), theirs[1], own))
    base = git.ask(top, "merge-base", commit, *filter(None, bases)) or pull.heads[-1].base
    return Head(commit, base, tuple(parts))
