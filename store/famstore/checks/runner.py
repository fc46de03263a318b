"""The one way to run checks, and their one cache.

They run in order in a scratch checkout of one commit, until one fails. Before a change is blamed, its checks
are run again in case they are flaky, and its base is shown to pass them.
"""

from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from famstore.checkouts import provision, scratch
from famstore.checkouts.scratch_checkout import ScratchCheckout
from famstore.disk import codec, files
from famstore.errors import Interrupted, Refused
from famstore.execution import CarryOn, Result, always
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator, Writer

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
    cached: bool = False

    @property
    def output(self) -> str:
        """The end of what the failing command printed."""
        return next((each.ending for each in self.results if not each.passed), "")


class Base(NamedTuple):
    """What a change is on top of."""

    commit: str
    name: str
    failure: Result | None = None
    """How the caller has just seen it fail, so that it need not be run again."""


def _run_once(fam: Fam, commit: str, commands: Sequence[str], carry_on: CarryOn) -> list[Result]:
    with scratch.folder() as folder:
        checkout = ScratchCheckout(fam, registry.operator_checkout(fam), folder, commit)
        results = [failed] if (failed := checkout.check_out(carry_on)) else []
        for command in commands:
            if all(each.passed for each in results):
                results.append(provision.run_in(fam, command, checkout.top, folder, carry_on))
    return results


def _run_twice(fam: Fam, commit: str, commands: Sequence[str], carry_on: CarryOn) -> Outcome:
    """A command that fails gets a second try. One that hangs does not."""
    results = _run_once(fam, commit, commands, carry_on)
    failed = [each for each in results if not each.passed]
    if failed and not failed[0].timed_out:
        results = _run_once(fam, commit, commands, carry_on)
    kept = tuple(each.shortened() for each in results)
    if not all(each.passed for each in results):
        return Outcome(Verdict.FAILED, kept)
    return Outcome(Verdict.PASSED, kept, flaky="".join(each.command for each in failed))


def _blaming_nobody(last: Result, commands: Sequence[str], base_name: str) -> Outcome:
    if last.command not in commands:
        cause = f"The [worktrees] setup command {last.how}, so the checks can't run. {provision.CORRECT_IT}"
    elif last.code in _NOT_FOUND:
        cause = f"The checks can't run, even without this change: {last.in_words}."
    else:
        cause = f"{base_name} itself fails its checks, so nothing can be tested on it: {last.in_words}."
        return Outcome(Verdict.BASE_FAILS, (last,), cause)
    return Outcome(Verdict.COULD_NOT_RUN, (last,), cause)


def _judge(fam: Fam, commit: str, commands: Sequence[str], base: Base, carry_on: CarryOn) -> Outcome:
    if (outcome := _run_twice(fam, commit, commands, carry_on)).verdict is Verdict.PASSED:
        return outcome
    # The base must get as far as the change did. It is run now, since it may fail for a reason outside the repo.
    reached, known = [each.command for each in outcome.results if each.command in commands], base.failure
    if not known or known.command in set(commands).difference(reached):
        before = _run_twice(fam, base.commit, reached, carry_on).results
        known = next((each for each in before if not each.passed), None)
    return _blaming_nobody(known, commands, base.name) if known else outcome


def _through_the_cache(
    writer: Writer, commit: str, commands: Sequence[str], base: Base, again: bool, carry_on: CarryOn
) -> Outcome:
    """An agent's environment can sway a result, so the operator's results are kept apart from the agents'."""
    key = [commit, commands, settings.load(fam := writer.fam).worktrees.setup, isinstance(writer, Operator)]
    path = fam.own / "evaluations" / f"{sha256(codec.encode(key)).hexdigest()[:32]}.json"
    if not again and (known := codec.load(path, Outcome, cached=True)):
        return known
    outcome = _judge(fam, commit, commands, base, carry_on)
    # A slow machine or a failed download says little about the commit, so the next call runs them.
    is_unsure = outcome.cause or any(
        each.timed_out or each.command not in commands for each in outcome.results
    )
    with suppress(Refused):
        files.remove(path) if is_unsure else fam.write(path, codec.encode(outcome))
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
                _through_the_cache(writer, commit, commands, base, again, carry_on)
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
