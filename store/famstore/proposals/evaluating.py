"""Running a proposal's checks. The commands come from the fam's settings, never from the proposal."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from famstore.checks import cleanroom
from famstore.checks.cleanroom import CarryOn, Result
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
        raise Refused(
            f"The settings for the profile {profile} are missing or wrong.", remedy="Tell the operator."
        )
    return commands


def _cache(fam: Fam, commit: str, commands: tuple[str, ...]) -> Path:
    return fam.own / "evaluations" / f"{sha256(codec.encode([commit, commands])).hexdigest()[:32]}.json"


def _cached(path: Path) -> tuple[Result, ...] | None:
    with suppress(Damaged, msgspec.DecodeError):
        return msgspec.json.decode(files.read(path) or b"", type=tuple[Result, ...])
    return None


def evaluate(
    writer: Writer,
    reference: str,
    *,
    again: bool = False,
    shown: tuple[str, tuple[str, ...]] | None = None,
    carry_on: CarryOn = cleanroom.always,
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
        timeout = settings.load(fam).review.timeout
        results = tuple(
            result.shortened() for result in cleanroom.run(fam, commit, commands, timeout, carry_on)
        )
        if results[-1].timed_out:  # a slow machine says little about the commit, so the next call runs them
            files.remove(cache)
        else:
            fam.write(cache, codec.encode(results))
    with logs.changing(writer, proposal.id) as (proposal, log):
        if cached and (known := proposal.evaluation(commands)) and known.results == cached:
            return proposal, True
        log.append(logs.event(writer, "evaluated", commit=commit, commands=commands, results=results))
    outcome = "they passed" if results[-1].passed else f"`{results[-1].command}` {results[-1].how}"
    news = f"ran the checks on {short(commit)}: {outcome}."
    return logs.announce(writer, proposal.id, "evaluate", news), bool(cached)
