"""Others' commits on the pull request's branch. Each joins the train as a change, so no push loses it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import scratch, trials
from famstore.checks import commits
from famstore.disk import codec
from famstore.errors import Refused
from famstore.evidence.observation import Observation
from famstore.fam import journal
from famstore.fam.handles import Operator
from famstore.forge import feedback
from famstore.forge.record import Head, Part, Pull
from famstore.proposals import logs, stacks
from famstore.proposals.commit_message import REVIEWED
from famstore.text import one_line, sanitise

_MOST = 100


def _as_a_change(top: Path, expected: str, theirs: str) -> tuple[str, str]:
    """The base and commit of a person's edit: how their commit differs from what git alone would have made."""
    about = git.run(top, "log", "-1", "--date=raw", "--format=%cn%n%ce%n%cd%n%s", theirs)
    name, email, date, subject = about.split("\n", 3)
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
    base = git.scaffold(top, expected, f"{theirs}^")
    return base, git.scaffold(top, theirs, base, message=f"Amend “{subject}”", env=author)


def _taking(top: Path, tree: str, paths: Sequence[str], source: str) -> str:
    """The tree, with these paths as `source` has them."""
    with scratch.folder() as folder:
        env = {"GIT_INDEX_FILE": str(folder / "index")}
        git.run(top, "read-tree", tree, env=env)
        git.run(top, "reset", "--quiet", source, *git.literal(*paths), env=env)
        return git.run(top, "write-tree", env=env)


def _pass_on(
    operator: Operator, top: Path, pull: Pull, theirs: str, paths: Sequence[str], below: Sequence[Part]
) -> None:
    """The train meets the same conflict, so the author is shown how the person settled it."""
    for part in below:
        if own := [each for each in git.changed_paths(top, f"{part.commit}^", part.commit) if each in paths]:
            name = git.run(top, "log", "-1", "--format=%cn", theirs)
            diff = git.run(top, *git.DIFF, "-p", part.commit, theirs, *git.literal(*own))[:7000]
            text = f"Its conflict with {pull.trunk} was settled by hand, in commit {theirs}. Keep to that:\n{diff}"
            said = {
                "guest": one_line(name, 80),
                "text": sanitise(text),
                "file": own[0],
                "addresses": (theirs,),
            }
            feedback.tell(operator, part.proposal, [{"kind": "commented", "ref": f"#{pull.number}", **said}])


def _edit_in(
    operator: Operator, top: Path, pull: Pull, theirs: str, copy_of: Part | None, below: Sequence[Part]
) -> tuple[str, str] | None:
    """What a person has written in a commit, which may be a merge, or a copy of ours as a rebase makes."""
    parents = git.run(top, "rev-parse", f"{theirs}^@").split()
    if not (copy_of or parents[1:]):
        return (parents[0], theirs) if parents else None
    expected = (
        trials.apply(top, f"{copy_of.commit}^", copy_of.commit, parents[0])
        if copy_of
        else trials.merge(top, parents[0], parents[1])
    )
    if not expected:
        raise Refused(f"Someone has rewritten {pull.branch}, and git 2.38 is needed to keep their work.")
    if not expected.conflicts:
        return _as_a_change(top, expected.tree, theirs)
    _pass_on(operator, top, pull, theirs, expected.conflicts, [copy_of] if copy_of else below)
    return _as_a_change(top, _taking(top, expected.tree, expected.conflicts, theirs), theirs)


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
    every = list(dict.fromkeys(each for head in pull.heads for each in head.parts))
    known = {each.commit for each in every} | {head.commit for head in pull.heads}
    by_revision = {each.revision[:40]: each for each in every}
    bases = {trunk, *(head.base for head in pull.heads)}
    listing = (
        "log",
        "-z",
        "--reverse",
        "--topo-order",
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
        ours = next((by_revision[each] for each in reviewed if each in by_revision), None)
        if own in known:
            parts += (each for each in every if each.commit == own)
            continue
        parts += [replace(ours, commit=own)] if ours else []
        edit = _edit_in(operator, top, pull, own, ours, parts) if adopts else None
        if edit and git.changed_paths(top, *edit):
            parts.append(Part(_propose(operator, top, pull, *edit, parts), edit[1], own))
    base = git.ask(top, "merge-base", commit, *filter(None, bases)) or pull.heads[-1].base
    return Head(commit, base, tuple(parts))
