"""Compares a change with its own base, and logs what that shows."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from famstore import git
from famstore.checks import runner, slots
from famstore.checks.runner import Outcome, Verdict
from famstore.checks.slots import Rank
from famstore.disk import files
from famstore.errors import Interrupted, Refused
from famstore.evidence import judging, paths, scanning, trees
from famstore.evidence.judging import could_not, failing, trouble
from famstore.evidence.observation import FOR_THE_REVIEWER, Observation, in_order, in_words, named
from famstore.execution import CarryOn, UiCallbacks, always
from famstore.fam import presence, settings
from famstore.fam.handles import Operator, Writer
from famstore.fam.names import OPERATOR
from famstore.fam.repo import Checkout
from famstore.mail import sending
from famstore.mail.message import NEWS
from famstore.pipeline import Reason, change_of, evidence, read_context, returns
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.text import short
from famstore.train import planner
from famstore.train.line import Line, on_the_train, trunk_of

_DEPENDENCIES = {paths.Role.DEPENDENCIES, paths.Role.MANIFEST}


class _Runs:
    """Each tree is run once, and a run that gave way to the train starts again."""

    def __init__(
        self, writer: Writer, one: Proposal, source: Checkout, carry_on: CarryOn, rank: Rank, on: str | None
    ) -> None:
        self._writer, self._source, self._carry_on, self._rank = writer, source, carry_on, rank
        self._commands = planner.commands_for(settings.load(writer.fam), [one])
        self._known: dict[str, list[Outcome]] = {}
        self._on = on

    def _run(self, commit: str) -> Outcome:
        while True:
            try:
                return runner.run_checks(
                    self._writer,
                    commit,
                    self._commands,
                    None,
                    carry_on=self._carry_on,
                    rank=self._rank,
                    source=self._source,
                    to_the_end=True,
                    again=self._on is not None,
                    on=self._on,
                )
            except Interrupted:
                if not self._carry_on(0):
                    raise
                time.sleep(0.1)

    def of(self, commit: str, *, tries: int = 2) -> Outcome:
        """A failure may be flaky, so it gets a second try."""
        made = self._known.setdefault(git.tree_of(self._source.top, commit), [])
        while not made or (
            len(made) < tries and made[-1].verdict is Verdict.FAILED and not trouble(made[-1], "")
        ):
            made.append(self._run(commit))
        return made[-1]


def _observe(
    writer: Writer,
    one: Proposal,
    base: str,
    commit: str,
    carry_on: CarryOn,
    rank: Rank,
    on: str | None = None,
) -> Iterator[Observation]:
    chosen = settings.load(writer.fam)
    with runner.workbench(writer.fam, commit) as bench:
        scan = scanning.scan(bench.top, base, commit, chosen)
        yield from scan.observations if one.revision.observed is None and on is None else ()
        with_old_tests, with_old_code = trees.crossed(bench.top, base, commit, chosen)
        roles = set(paths.roles(one.revision.paths, chosen).values())
        is_the_same = git.tree_of(bench.top, with_old_tests) == git.tree_of(bench.top, commit)
        if not evidence.can_differ(one, chosen) or (is_the_same and not chosen.reports):
            return
        runs, found = _Runs(writer, one, bench.checkout, carry_on, rank, on), list[Outcome]()
        places = ("on its base", "on the change", "with the base's tests on its code")
        for tree, where in zip((base, commit, with_old_tests), places, strict=True):
            found.append(outcome := runs.of(tree))
            newly = [each for each in failing(outcome) if each not in failing(found[0])] * (len(found) == 2)
            if why := trouble(outcome, where) or f"the change fails {named(newly)}" * bool(newly):
                yield could_not(why)
                return
        # A new version of a dependency is all the code that such a change has.
        is_an_upgrade = paths.Role.CODE not in roles and bool(failing(found[2]) and roles & _DEPENDENCIES)
        if is_an_upgrade:
            with_old_code = trees.with_old_dependencies(bench.top, base, commit, chosen)
        old_code = runs.of(with_old_code, tries=1 + bool(failing(found[2])))
    has_code, has_tests = paths.Role.CODE in roles or is_an_upgrade, paths.Role.TEST in roles
    seen = list(
        judging.observations(
            judging.Runs(found[0], found[1], found[2], old_code, has_code, has_tests, scan.loosened)
        )
    )
    machines = {each.worker for outcome in (*found, old_code) for each in outcome.results}
    if len(machines) > 1 and any(each.holds for each in seen):  # a test may be skipped on only one of them
        seen = list(_observe(writer, one, base, commit, carry_on, rank, runner.HERE))
    yield from seen


def _is_unsure(observed: Iterable[Observation]) -> bool:
    return any(each.kind == "not_compared" for each in observed)


def _observed(writer: Writer, one: Proposal, carry_on: CarryOn, rank: Rank) -> tuple[Observation, ...]:
    """On its own base; or, where that says nothing, on the train as it is. No failure to compare lifts a hold."""
    found: list[Observation] = []
    try:
        found += _observe(writer, one, one.revision.base, one.commit, carry_on, rank)
        if _is_unsure(found):
            with Line(writer.fam, trunk_of(writer.fam, one.planned_for), UiCallbacks(carry_on)) as line:
                commit, base = on_the_train(line, writer.fam, one)
                line.export(commit)
            if commit != one.commit:
                again = list(_observe(writer, one, base.commit, commit, carry_on, rank))
                found = [*found, *(each for each in again if each.holds)] if _is_unsure(again) else again
    except Interrupted:
        raise
    except Refused as refusal:
        found.append(could_not(refusal.cause))
    if _is_unsure(found) and (before := one.comparison) and not any(each.holds for each in found):
        found += (each for each in before.observed or () if each.holds)
    return in_order(found)


def _tell_reviewers(writer: Writer, before: Proposal, observed: Iterable[Observation]) -> None:
    """Those who approved it before this was known get a second look. Their approvals stand meanwhile."""
    news = [each for each in observed if each.kind in FOR_THE_REVIEWER and each not in before.observed]
    words = (
        f"since you approved it, famtui has compared its tests. {in_words(news)} If its task calls for that, do "
        f'nothing. If not: `famtui proposal critique {short(before.id)} "…" --at FILE:LINE --severity blocking`.'
    )
    for name in (name for name in before.approvals if news and name != OPERATOR):
        asks = bool(presence.is_seated(writer.fam, name, "loop"))
        payload = logs.notice(writer.fam, before, words, asks=asks) | {"second_look": True}
        sending.notify(writer, name, "proposal", payload, quiet="" if asks else NEWS)


def compare(
    writer: Writer,
    proposal_id: str,
    *,
    again: bool = False,
    carry_on: CarryOn = always,
    rank: Rank = Rank.ASKED,
) -> None:
    """Unless that has been done. An agent's environment can sway a result, so the operator's is made apart."""
    fam, is_an_agent = writer.writable(), not isinstance(writer, Operator)
    lock = runner.cache_folders(fam)[is_an_agent] / f"{proposal_id}.lock"
    with ExitStack() as held, suppress(logs.Ended):
        slots.wait_for(held, lock, carry_on)
        held.callback(files.remove, lock)
        seen, context = logs.find_open(fam, proposal_id), read_context(fam)
        chosen, is_settled = (
            context.settings,
            is_an_agent and seen.comparison and seen.comparison.actor == OPERATOR,
        )
        is_due = evidence.is_due(seen, context, trusts_agents=is_an_agent) or (again and seen.comparison)
        if is_settled or not is_due:
            return
        chosen.checks(seen.submitted.profile)  # with wrong settings it would seem to have none
        is_unsure = _is_unsure(observed := _observed(writer, seen, carry_on, rank))
        terms = {"terms": evidence.terms(seen, chosen), "settings": chosen.checks_fingerprint * is_unsure}
        with logs.changing(writer, seen.id) as (before, log):
            log.append(logs.event(writer, "compared", commit=seen.commit, observed=observed, **terms))
        change = change_of(fam, logs.find(fam, seen.id))
        if change.is_untold and change.blocked_by(Reason.HELD):
            if writer.name != seen.author:
                returns.tell_author(writer, change)
        elif before.commit == seen.commit and not change.proposal.holds:
            _tell_reviewers(writer, before, observed)


def catch_up(operator: Operator, proposals: Iterable[Proposal], carry_on: CarryOn) -> bool:
    """Compare those that are due, side by side. Says whether any was."""
    context, is_wanted = read_context(operator.fam), True
    due = [one.id for one in proposals if evidence.is_due(context.proposals.get(one.id, one), context)]
    with ThreadPoolExecutor(slots.count(operator.fam)) as pool:
        try:
            list(
                pool.map(
                    lambda each: compare(operator, each, carry_on=lambda pid: is_wanted and carry_on(pid)),
                    due,
                )
            )
        finally:
            is_wanted = False
    return bool(due)
