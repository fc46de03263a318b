"""The one way to run checks, and their one cache.

They run in order in a scratch checkout of one commit, until one fails. Before a change is blamed, its checks
are run again in case they are flaky, and its base is shown to pass them.
"""

from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from famstore.checkouts import provision, scratch
from famstore.checkouts.scratch_checkout import ScratchCheckout
from famstore.disk import codec, files
from famstore.errors import Interrupted, Refused
from famstore.execution import CarryOn, Result, always
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator, Writer

RED_BASE_LASTS = 1800.0
"""For how many seconds a base that failed is taken to fail still."""
_NOT_FOUND = (126, 127)


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    """The only one that blames the change."""
    BASE_FAILS = "base fails"
    COULD_NOT_RUN = "could not run"


class Outcome(Struct, frozen=True):
    verdict: Verdict
    results: tuple[Result, ...] = ()
    """Of the commit that is at fault, if one is. A set-up command that fails is the only result."""
    cause: str = ""
    """If nobody is blamed, why."""
    flaky: str = ""
    """A command that failed once, and then passed."""
    at: float = 0
    cached: bool = False

    @property
    def output(self) -> str:
        """The end of what the failing command printed."""
        return next((each.ending for each in self.results if not each.passed), "")


class Base(NamedTuple):
    """What a change is on top of."""

    commit: str
    name: str


def _run_once(fam: Fam, commit: str, commands: Sequence[str], carry_on: CarryOn) -> list[Result]:
    with scratch.folder() as folder:
        checkout = ScratchCheckout(fam, registry.operator_checkout(fam), folder, commit)
        results = [failed] if (failed := checkout.check_out(carry_on)) else []
        for command in commands:
            if all(each.passed for each in results):
                results.append(provision.run_in(fam, command, checkout.top, folder, carry_on))
    return results


def _run_twice(
    fam: Fam, commit: str, commands: Sequence[str], carry_on: CarryOn, failure: Verdict
) -> Outcome:
    """A command that fails gets a second try. One that hangs does not."""
    first = (results := _run_once(fam, commit, commands, carry_on))[-1]
    results = results if first.passed or first.timed_out else _run_once(fam, commit, commands, carry_on)
    verdict, flaky = (
        (Verdict.PASSED, first.command * (not first.passed)) if results[-1].passed else (failure, "")
    )
    return Outcome(verdict, tuple(each.shortened() for each in results), flaky=flaky, at=fam.clock())


class _Cache:
    """An agent's environment can sway a result, so the operator's results are kept apart from the agents'."""

    def __init__(self, writer: Writer, commands: Sequence[str]) -> None:
        self._fam = writer.fam
        self._terms = [commands, settings.load(writer.fam).worktrees.setup, isinstance(writer, Operator)]

    def _path(self, commit: str) -> Path:
        key = sha256(codec.encode([commit, *self._terms])).hexdigest()[:32]
        return self._fam.own / "evaluations" / f"{key}.json"

    def get(self, commit: str) -> Outcome | None:
        return codec.load(self._path(commit), Outcome, cached=True)

    def put(self, commit: str, outcome: Outcome | None) -> None:
        """None forgets what was known."""
        with suppress(Refused):
            path = self._path(commit)
            self._fam.write(path, codec.encode(outcome)) if outcome else files.remove(path)


def _blaming_nobody(last: Result, commands: Sequence[str], base_name: str) -> Outcome:
    if last.command not in commands:
        cause = f"The [worktrees] setup command {last.how}, so the checks can't run. {provision.CORRECT_IT}"
    elif last.code in _NOT_FOUND:
        cause = f"The checks can't run, even without this change: {last.in_words}."
    else:
        cause = f"{base_name} itself fails its checks, so nothing can be tested on it: {last.in_words}."
        return Outcome(Verdict.BASE_FAILS, (last,), cause)
    return Outcome(Verdict.COULD_NOT_RUN, (last,), cause)


def _against(
    writer: Writer, commit: str, commands: Sequence[str], base: Base, again: bool, carry_on: CarryOn
) -> Outcome:
    fam, cache = writer.fam, _Cache(writer, commands)
    if not again and (known := cache.get(commit)) and known.verdict is not Verdict.BASE_FAILS:
        return known
    outcome = _run_twice(fam, commit, commands, carry_on, Verdict.FAILED)
    if not (last := outcome.results[-1]).passed:
        # A base that passed earlier may fail now, for a reason outside the repo, so only its failure is reused.
        before = None if again else cache.get(base.commit)
        if (
            not before
            or before.verdict is Verdict.PASSED
            or not 0 <= fam.clock() - before.at < RED_BASE_LASTS
        ):
            cache.put(
                base.commit, before := _run_twice(fam, base.commit, commands, carry_on, Verdict.BASE_FAILS)
            )
        if before.verdict is not Verdict.PASSED:
            outcome = _blaming_nobody(before.results[-1], commands, base.name)
    # A slow machine or a failed download says little about the commit, so the next call runs them.
    cache.put(commit, None if outcome.cause or last.timed_out or last.command not in commands else outcome)
    return outcome


def run_checks(
    writer: Writer,
    commit: str,
    commands: Sequence[str],
    base: Base | None,
    *,
    again: bool = False,
    carry_on: CarryOn = always,
) -> Outcome:
    """`again` takes nothing from the cache. Raises `Interrupted` if `carry_on` ends them.

    A claim has no `base`, since it is about one commit and not a change. Its command runs once, and is not cached.
    """
    try:
        if base:
            return (
                _against(writer, commit, commands, base, again, carry_on)
                if commands
                else Outcome(Verdict.PASSED)
            )
        last = (results := _run_once(writer.fam, commit, commands, carry_on))[-1]
        verdict = Verdict.PASSED if last.passed else Verdict.FAILED
        return (
            Outcome(verdict, tuple(results))
            if last.command in commands
            else _blaming_nobody(last, commands, "")
        )
    except Interrupted:
        raise
    except Refused as refusal:
        return Outcome(Verdict.COULD_NOT_RUN, cause=f"The checks can't run. {refusal}")
