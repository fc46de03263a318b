"""The one way to run checks, and their one cache.

They run in order in a scratch checkout of one commit, until one fails. Before a change is blamed, its checks
are run again in case they are flaky, and its base is shown to pass them. One result serves all who ask about the
same tree, commands and set-up.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from enum import StrEnum
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from famstore import git
from famstore.checkouts import provision, scratch, train
from famstore.checkouts.scratch_checkout import ScratchCheckout
from famstore.checks import executor, reports, slots
from famstore.checks.slots import Rank
from famstore.checks.workers import record as workers
from famstore.disk import codec, files
from famstore.errors import Interrupted, Refused
from famstore.execution import CarryOn, Result, always
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator, Writer
from famstore.fam.repo import Checkout

HERE = ""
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
    tests: reports.Tests = {}
    """What the profiles' JUnit reports name."""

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


class _Run(NamedTuple):
    fam: Fam
    source: Checkout
    """A repo that has the commits."""
    carry_on: CarryOn
    to_the_end: bool
    rank: Rank
    on: str | None = None
    """The only worker that will do. It is `HERE` for none."""

    def once(self, commit: str, commands: Sequence[str]) -> executor.Ran:
        """On a worker, if one can run them."""
        order, chosen = (
            executor.Order(self.source, commit, commands, self.to_the_end),
            settings.load(self.fam),
        )
        if self.on != HERE and workers.read(self.fam, chosen).of(workers.READY, workers.STARTING):
            from famstore.checks.workers import remote

            if ran := remote.run(self.fam, order, self.carry_on, self.on):
                return ran
        own = slots.one(self.fam, self.rank, self.carry_on, is_here=True)
        with own if chosen.has_workers else nullcontext(self.carry_on) as carry_on:
            return executor.run(self.fam, order, carry_on)

    def twice(self, commit: str, commands: Sequence[str], failed_once: str = "") -> Outcome:
        """A command that fails gets a second try. One that hangs does not."""
        results, tests = self.once(commit, commands)
        if not (failed_once or all(each.passed or each.timed_out for each in results)):
            failed_once, (results, tests) = results[-1].command, self.once(commit, commands)
        kept = tuple(each.shortened() for each in results)
        if not all(each.passed for each in results):
            return Outcome(Verdict.FAILED, kept)
        return Outcome(Verdict.PASSED, kept, flaky=failed_once, tests=tests)


def blaming_nobody(last: Result, commands: Sequence[str], base_name: str) -> Outcome:
    verdict = Verdict.COULD_NOT_RUN
    if last.refused:
        cause = f"{last.in_words}."
    elif last.command not in commands:
        cause = f"The [worktrees] setup command {last.how}, so the checks can't run."
        cause += f" {provision.CORRECT_IT}" * (not last.lacking)
    elif last.code in _NOT_FOUND:
        cause = f"The checks can't run, even without this change: {last.in_words}."
    else:
        cause = f"{base_name} itself fails its checks, so nothing can be tested on it: {last.in_words}."
        verdict = Verdict.BASE_FAILS
    return Outcome(verdict, (last,), f"{cause} {last.lacking}".strip())


def _judge(run: _Run, commit: str, commands: Sequence[str], base: Base | None, failed_once: str) -> Outcome:
    if not base:
        results, tests = run.once(commit, commands)
        if results[-1].command not in commands:
            return blaming_nobody(results[-1], commands, "")
        verdict = Verdict.PASSED if all(each.passed for each in results) else Verdict.FAILED
        return Outcome(verdict, tuple(results), tests=tests)
    if (outcome := run.twice(commit, commands, failed_once)).verdict is Verdict.PASSED:
        return outcome
    if outcome.results[-1].refused:  # only the operator can say whether it may go there
        return blaming_nobody(outcome.results[-1], commands, base.name)
    # The base must get as far as the change did, on the same machine. It may fail for a reason outside the repo.
    reached, known = [each.command for each in outcome.results if each.command in commands], base.failure
    if not known or known.command in set(commands).difference(reached):
        where = outcome.results[-1].worker
        of_base = run._replace(on=where).twice(base.commit, reached).results
        known = next((each for each in of_base if not each.passed), None)
        if where and (
            known or any(each.worker != where for each in of_base)
        ):  # the fault may be the worker's
            workers.doubt(run.fam, where)
            return _judge(run._replace(on=HERE), commit, commands, base, "")
    return blaming_nobody(known, commands, base.name) if known else outcome


def cache_folders(fam: Fam) -> tuple[Path, Path]:
    """The operator's, which no agent can write, and the agents'."""
    return train.home(fam) / "checked", fam.own / "evaluations"


class _Cache:
    """An agent's environment can sway a result, so only agents are given agents' results."""

    def __init__(self, writer: Writer, tree: str, commands: Sequence[str]) -> None:
        self._fam, self._commands = writer.fam, commands
        chosen = settings.load(writer.fam)
        key = sha256(
            codec.encode([tree, commands, chosen.worktrees.setup, chosen.sandbox, chosen.reports])
        ).hexdigest()
        folders = cache_folders(writer.fam)[: 1 if isinstance(writer, Operator) else 2]
        self._paths = [folder / f"{key[:32]}.json" for folder in reversed(folders)]
        self.lock = self._paths[0].with_suffix(".lock")

    def get(self, *, failures: bool) -> Outcome | None:
        found = next(filter(None, (codec.load(path, Outcome, cached=True) for path in self._paths)), None)
        return found if found and (failures or found.verdict is Verdict.PASSED) else None

    def put(self, outcome: Outcome, *, is_judged: bool) -> None:
        # A slow machine or a failed download says little about the tree, so the next call runs them.
        is_unsure = outcome.cause or any(
            each.timed_out or each.command not in self._commands or not (each.passed or is_judged)
            for each in outcome.results
        )
        kept = replace(outcome, results=tuple(each.shortened() for each in outcome.results))
        with suppress(Refused):
            if not is_unsure:
                self._fam.write(self._paths[0], codec.encode(kept))
            elif is_judged:
                files.remove(self._paths[0])
            files.remove(self.lock)


def run_checks(
    writer: Writer,
    commit: str,
    commands: Sequence[str],
    base: Base | None,
    *,
    again: bool = False,
    carry_on: CarryOn = always,
    rank: Rank = Rank.ASKED,
    source: Checkout | None = None,
    failed_once: str = "",
    to_the_end: bool = False,
    on: str | None = None,
) -> Outcome:
    """With no `base` they run once, and a failure blames nobody in particular. `to_the_end` goes on past one.

    `again` takes nothing from the cache. `source` has the commit, if the operator's repo does not. `failed_once`
    is a command that the caller has seen fail here, so this is its second try. Raises `Interrupted` if `carry_on`
    ends them. With `on` as `HERE`, they go to no worker.
    """
    if not commands:
        return Outcome(Verdict.PASSED)
    try:
        source = source or registry.operator_checkout(writer.fam)
        cache = _Cache(writer, git.tree_of(source.top, commit), commands)
        with ExitStack() as held:
            slots.wait_for(held, cache.lock, carry_on)  # whoever holds it is running these very checks
            # The train runs a failure again, since its cause may have gone.
            if not again and (known := cache.get(failures=rank is not Rank.TRAIN and not to_the_end)):
                files.remove(cache.lock)
                return known
            run = _Run(
                writer.fam,
                source,
                held.enter_context(slots.one(writer.fam, rank, carry_on)),
                to_the_end,
                rank,
                on,
            )
            cache.put(outcome := _judge(run, commit, commands, base, failed_once), is_judged=bool(base))
        return outcome
    except Interrupted:
        raise
    except Refused as refusal:
        return Outcome(Verdict.COULD_NOT_RUN, cause=f"The checks can't run. {refusal}")


@contextmanager
def workbench(fam: Fam, commit: str) -> Iterator[ScratchCheckout]:
    """A repo with no files, in which to make commits that are only to be checked. It is their `source`."""
    with scratch.folder() as folder:
        yield ScratchCheckout(fam, registry.operator_checkout(fam), folder, commit)
