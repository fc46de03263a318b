"""Running a proposal's checks. The commands come from the fam's settings, never from the proposal."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from famstore.checkouts.callbacks import CarryOn, always
from famstore.checkouts.fastforward import Tip
from famstore.checks import cleanroom
from famstore.checks.cleanroom import Result
from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam import settings
from famstore.fam.handles import Fam, Writer
from famstore.proposals import gate, logs
from famstore.proposals.fold import Proposal
from famstore.text import short


def commands_of(fam: Fam, proposal: Proposal) -> tuple[str, ...]:
    profile = proposal.submitted.profile
    if (commands := gate.commands_for(profile, settings.load(fam))) is None:
        raise Refused(gate.wrong_settings(profile, settings.load(fam)), remedy="Tell the operator.")
    return commands


def _cache(fam: Fam, commit: str, commands: tuple[str, ...]) -> Path:
    key = [commit, commands, *filter(None, [settings.load(fam).worktrees.setup])]
    return fam.own / "evaluations" / f"{sha256(codec.encode(key)).hexdigest()[:32]}.json"


def _cached(path: Path) -> tuple[Result, ...] | None:
    with suppress(Damaged, msgspec.DecodeError):
        return msgspec.json.decode(files.read(path) or b"", type=tuple[Result, ...])
    return None


def _run(fam: Fam, commit: str, commands: tuple[str, ...], carry_on: CarryOn) -> tuple[Result, ...]:
    timeout = settings.load(fam).review.timeout
    return tuple(result.shortened() for result in cleanroom.run(fam, commit, commands, timeout, carry_on))


def evaluate(
    writer: Writer,
    reference: str,
    *,
    again: bool = False,
    shown: tuple[str, tuple[str, ...]] | None = None,
    carry_on: CarryOn = always,
) -> tuple[Proposal, bool]:
    """The proposal, and whether the results were cached. `shown` is the commit and commands that were previewed."""
    fam = writer.writable()
    proposal = logs.find_open(fam, reference)
    commit, commands = proposal.commit, commands_of(fam, proposal)
    if shown not in (None, (commit, commands)):
        raise Refused("The commit or the commands changed since the preview.", remedy="Look at it again.")
    if not commands:
        return proposal, False
    cache = _cache(fam, commit, commands)
    results = cached = None if again else _cached(cache)
    if results is None:
        results = _run(fam, commit, commands, carry_on)
        # A slow machine or a failed set-up says little about the commit, so the next call runs them.
        if results[-1].timed_out or results[-1].command not in commands:
            files.remove(cache)
        else:
            fam.write(cache, codec.encode(results))
    with logs.changing(writer, proposal.id) as (proposal, log):
        if cached and (known := proposal.evaluation(commands)) and (known.base or known.results == cached):
            return proposal, True
        log.append(logs.event(writer, "evaluated", commit=commit, commands=commands, results=results))
    outcome = "they passed" if results[-1].passed else f"`{results[-1].command}` {results[-1].how}"
    news = f"ran the checks on {short(commit)}: {outcome}."
    failed = "" if results[-1].passed else results[-1].ending
    return logs.announce(
        writer, proposal.id, "evaluate", news, sends_back=not results[-1].passed, output=failed
    ), bool(cached)


def check_merged(writer: Writer, proposal: Proposal, onto: Tip, merged: str, carry_on: CarryOn) -> None:
    """Refuse unless the checks pass on the merge commit. A failure shuts the gate, and the author is told."""
    commands = commands_of(writer.fam, proposal)
    if not commands or (results := _run(writer.fam, merged, commands, carry_on))[-1].passed:
        return
    cleanroom.check_set_up(results, commands)
    run = {"commands": commands, "results": results, "base": onto.commit, "ref": onto.branch}
    with logs.changing(writer, proposal.id) as (_, log):
        log.append(logs.event(writer, "evaluated", commit=proposal.commit, **run))
    outcome = f"`{results[-1].command}` {results[-1].how}"
    news, said = (
        f"tried it on top of {onto.branch}, where {outcome}. Merge {onto.branch}.",
        results[-1].ending,
    )
    logs.announce(writer, proposal.id, "evaluate", news, sends_back=True, output=said)
    raise Refused(f"The checks fail on the merged result, so nothing landed: {outcome}.\n{said}".strip())
