"""Pruning what is derived or finished with. It is the one exception to "nothing is deleted"."""

from collections.abc import Iterator
from pathlib import Path

from famstore import git
from famstore.checkouts import scratch, trunk
from famstore.checks import claims, commits, runner
from famstore.disk import files
from famstore.fam import cache, journal, registry
from famstore.fam.handles import Fam, Operator
from famstore.loops import status
from famstore.mail import outbox
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.permissions import requests
from famstore.proposals import logs, pins
from famstore.proposals.fold import MERGED, OPEN
from famstore.runs import record
from famstore.text import count, span

_STILL_BEING_WRITTEN = 86400


def _needless_refs(fam: Fam) -> tuple[set[str], int]:
    """And how many ended proposals keep theirs."""
    if not registry.checkouts(fam):
        return set(), 0
    top, every = commits.home(fam), logs.every(fam)
    # Not HEAD: the operator may have checked out a withdrawn commit, to look at it.
    trunks = {
        f"refs/heads/{one.revision.trunk}" for one in every if one.state == MERGED and one.revision.trunk
    }
    merged = [f"--merged={each}" for each in trunks if git.commit_at(top, each)]
    present, on_trunk = pins.listed(top), pins.listed(top, *merged) if merged else {}
    # After a squash, an agent's branch still has the commits. Without their refs they would look unproposed.
    on_a_branch = {
        ref for own in registry.agent_worktrees(fam).values() for ref in pins.listed(own.top, "--merged=HEAD")
    }
    superseded = {ref for one in every if one.state == MERGED for ref in pins.of(one)} - on_a_branch
    needed = {
        ref
        for one in every
        if one.state != MERGED
        for ref in pins.of(one)
        if one.state == OPEN or ref not in on_trunk
    }
    needed |= {ref for claim in claims.every(fam) if (ref := commits.pin_of(claim.commit)) not in on_trunk}
    needed |= {ref for ref in present if ref.startswith(trunk.FETCHED)}
    going = ((superseded | on_trunk.keys()) & present.keys()) - needed
    return going, sum(
        one.state not in (OPEN, MERGED) and bool(pins.of(one) & needed & present.keys()) for one in every
    )


def _older(folder: Path, before: float) -> Iterator[Path]:
    for path in (folder / name for name in files.listing(folder)):
        if (found := files.status(path)) and found.st_mtime < before:
            yield path


def _run_events(fam: Fam, before: float) -> Iterator[Path]:
    ended = (run for run in record.Book(fam).every() if run.state != record.RUNNING)
    for run in (run for run in ended if (run.ended_at or run.started_at) <= before):
        yield from filter(files.exists, (record.events_path(fam, run), status.log_path(fam, run)))


def _leftovers(fam: Fam) -> Iterator[Path]:
    """What a killed write had staged. A committed send is mail, and so is whatever botfam left."""
    mail = set(outbox.committed(fam).values())
    for folder in (fam.staging, fam.own / "tmp"):
        old = _older(folder, fam.clock() - _STILL_BEING_WRITTEN)
        yield from (path for path in old if path.name.startswith(files.STAGING_PREFIX) and path not in mail)


def _files(fam: Fam, before: float) -> dict[str, list[Path]]:
    return {
        "transcripts and outputs of runs": list(_run_events(fam, before)),
        "closed permission requests": list(_older(requests.folder(fam, requests.CLOSED), before)),
        "cached results of checks": [
            folder / name for folder in runner.cache_folders(fam) for name in files.listing(folder)
        ],
        "search indexes and summaries, which are built again when needed": cache.every(fam),
        "leftovers of writes that were killed": list(_leftovers(fam)),
    }


def _size(paths: list[Path]) -> int:
    return sum(found.st_size for found in map(files.status, paths) if found)


def prune(operator: Operator, older_than: float) -> Outcome:
    fam = operator.writable()
    (refs, kept), going = _needless_refs(fam), _files(fam, fam.clock() - older_than)
    paths = [path for each in going.values() for path in each]
    data = {"refs": len(refs), "files": len(paths), "bytes": _size(paths)}
    staying = (
        [f"{count(kept, 'withdrawn or dropped proposal')} keep refs, which hold unmerged commits."]
        if kept
        else []
    )
    if not (refs or paths):
        return Report(" ".join(["There is nothing to prune.", *staying]), data=data)

    def proceed() -> Report:
        if refs:
            pins.delete(commits.home(fam), refs & _needless_refs(fam)[0])
        for path in paths:
            scratch.remove(path) if path.is_dir() else files.remove(path)
        summary = (
            f"{count(len(refs), 'git ref')} and {count(len(paths), 'file')}, {data['bytes'] / 1e6:,.1f} MB"
        )
        journal.record(operator, "prune", "fam", summary=summary)
        return Report(f"Pruned {summary}.", data=data)

    lines = [
        "Deletes, for good:",
        *([f"  {len(refs):,} git refs of work that has been merged"] if refs else []),
    ]
    lines += (f"  {len(each):,} {what} ({_size(each) / 1e6:,.1f} MB)" for what, each in going.items() if each)
    lines.append(
        "Mail, tasks, sessions and each run's cost stay."
        + f" So do the transcripts of the last {span(older_than)}." * bool(older_than)
    )
    return Preview("Prune these?", "Prune", (*lines, *staying), proceed)
