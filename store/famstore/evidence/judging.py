"""What four runs of the checks say of a change. These are pure functions.

Exit statuses decide. Where the runs name their tests, the same is asked of each test function, so that a real
feature can't hide a skip.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from famstore.checks.reports import FAILED, PASSED, SKIPPED
from famstore.checks.runner import Outcome, Verdict
from famstore.drift import dangers
from famstore.evidence.observation import Observation, named
from famstore.text import count

Cases = dict[str, str]
Function = tuple[str, str]
"""Its suite, and its name without parameters."""
_PARAMETERS = r"(?s)^(Test\w*)/.*|\[.*\]$"
_OFF = {
    "skips": "skips {}",
    "fails": "lets the checks pass all the same",
    "gone": "no longer runs {}",
    "loosened": "alters {} to pass with or without this code",
}


class Runs(NamedTuple):
    base: Outcome
    own: Outcome
    old_tests: Outcome
    """The base's tests on the change's code."""
    old_code: Outcome
    """The change's tests on the base's code."""
    has_code: bool
    has_tests: bool
    loosened: dict[str, bool]


def could_not(why: str) -> Observation:
    return Observation("not_compared", f"Could not compare: {why.rstrip('.')}.")


def failing(outcome: Outcome) -> list[str]:
    return [each.name for each in outcome.results if not each.passed]


def trouble(outcome: Outcome, where: str) -> str:
    """Why a run says nothing, if that is so."""
    for each in (each for each in outcome.results if each.timed_out or each.refused):
        return f"{each.in_words} {where}"
    if outcome.verdict is not Verdict.COULD_NOT_RUN:
        return ""
    return f"the set-up command {outcome.results[-1].how} {where}" if outcome.results else outcome.cause


def _functions(outcome: Outcome) -> Mapping[Function, Cases]:
    found = defaultdict[Function, Cases](dict)
    for suite, cases in outcome.tests.items():
        for name, status in cases.items():
            found[suite, re.sub(_PARAMETERS, r"\1", name)][name] = status
    return found


def _those(cases: Cases, *statuses: str) -> set[str]:
    return {name for name, status in cases.items() if status in statuses}


def _fate(base: Cases, own: Cases, old_tests: Cases, old_code: Cases, loosened: bool | None) -> str:
    """What became of one of the base's test functions. Empty if nothing did."""
    ran, passing = _those(base, PASSED, FAILED), _those(own, PASSED)
    broken = ran & _those(old_tests, FAILED, SKIPPED) if old_tests else ran
    if _those(base, PASSED) & broken & _those(own, FAILED):
        return "fails"
    if not (broken := broken - _those(own, FAILED)):
        return "removed" * bool(ran and not _those(own, PASSED, FAILED))
    if broken & _those(own, SKIPPED):
        return "skips"
    if not passing:
        return "" if _those(own, FAILED) else "gone"
    if not old_tests:
        return "gone" if len(own) < len(base) else "loosened" if loosened else "unloaded"
    shown = passing & _those(old_code, FAILED)
    if len(broken - passing) > len(shown) and (old_code or len(own) < len(base)):
        return "gone"
    is_loosened = not shown and (old_code or loosened is not None) and broken & _those(base, PASSED)
    return "loosened" if is_loosened else "rewritten"


def _fates(runs: Runs) -> dict[str, list[str]]:
    """The names of the base's test functions, by what became of them."""
    base, own, old_tests, old_code = map(_functions, runs[:4])
    added, fates = {key[1]: key for key in own if key not in base}, defaultdict[str, list[str]](list)
    sizes, followed = Counter(suite for suite, _ in base), Counter(s for s, name in base if name in added)
    for key, cases in base.items():
        (suite, name), was = key, old_tests.get(key, {})
        if not (was or _those(cases, PASSED)):  # it is only a file that the base could not load
            continue
        # A new test may share its name by chance, so one that fails has moved only if its whole suite has.
        may_move = not _those(was, FAILED) or (
            suite not in runs.own.tests and 2 * followed[suite] > sizes[suite]
        )
        now = added.get(name, key) if key not in own and may_move else key
        fate = _fate(cases, own.get(now, {}), was, old_code.get(now, {}), runs.loosened.get(name))
        in_its_suite = runs.old_tests.tests.get(suite, {})
        is_whole = len(in_its_suite) >= len(runs.base.tests[suite]) and FAILED not in in_its_suite.values()
        if fate == "gone" and not was and is_whole:  # the code names this test, as with a doctest
            fate = "renamed"
        if fate != "fails" or not failing(runs.own):
            fates[fate].append(dangers.masked(name))
    return fates


def _size(outcome: Outcome) -> int:
    return sum(status != SKIPPED for cases in outcome.tests.values() for status in cases.values())


def _by_name(runs: Runs, fates: dict[str, list[str]]) -> Iterator[Observation]:
    before, now = _size(runs.base), _size(runs.own)
    fewer = f" {count(before, 'test')} ran before, and {now:,} now." * (now < before)
    for fate, does in _OFF.items():
        if names := fates[fate]:
            verb, them = ("do", "them") if len(set(names)) > 1 else ("does", "it")
            text = f"The base's {named(names)} {verb} not pass on this code. The change {does.format(them)}."
            yield Observation("test_disabled", text + fewer, holds=True)
            fewer = ""
    if names := fates["rewritten"]:
        what = count(len(names), "test expects", "tests expect")
        yield Observation("changed_expectations", f"It changes what {what}: {named(names)}.")
    if names := fates["unloaded"]:
        what = count(len(names), "test")
        yield Observation(
            "changed_expectations", f"{what} of the base can't load on this code: {named(names)}."
        )
    if names := fates["renamed"]:
        yield Observation(
            "tests_removed", f"It has no test named {named(names)} any more, and others are new."
        )
    if names := fates["removed"]:
        what = count(len(names), "test that still passes", "tests that still pass")
        yield Observation("tests_removed", f"It no longer runs {what}: {named(names)}.{fewer}")


def _by_status(runs: Runs, commands: list[str]) -> Iterator[Observation]:
    """For commands that pass on the base and on the change, and fail with the old tests."""
    if why := trouble(runs.old_code, "with its tests on the base's code"):
        yield could_not(f"the base's tests fail on this code, and {why}")
    elif unreplaced := [each for each in commands if each not in failing(runs.old_code)]:
        text = f"With the base's tests and their configuration, {named(unreplaced)} fails on this code."
        yield Observation("old_tests_fail", f"{text} No test goes from failing to passing.", holds=True)
    else:
        text = f"It changes what old tests expect: with the base's, {named(commands)} fails on this code."
        yield Observation("changed_expectations", text)


def _what_it_shows(runs: Runs) -> Iterator[Observation]:
    passing = [
        (runs.old_code.tests.get(suite, {}).get(name), name in runs.base.tests.get(suite, {}))
        for suite, cases in runs.own.tests.items()
        for name in _those(cases, PASSED)
    ]
    fails = set(failing(runs.old_code)) - set(failing(runs.own))
    if why := trouble(runs.old_code, "with its tests on the base's code"):
        yield could_not(why)
    elif number := sum(status == FAILED for status, _ in passing):
        what = count(number, "test fails", "tests fail")
        yield Observation(
            "fails_without", f"{what} without this change and pass{'es' * (number == 1)} with it."
        )
    elif fails and (number := passing.count((None, False))):
        what = count(number, "new test passes", "new tests pass")
        yield Observation("new_tests", f"{what} with this change, and can't load without it.")
    elif fails:
        yield Observation(
            "fails_without", f"With its tests, {named(sorted(fails))} fails without it and passes with it."
        )
    elif runs.has_tests and not failing(runs.old_code):
        yield Observation("passes_without", "Its tests also pass without it, as they would for a refactor.")


def observations(runs: Runs) -> Iterator[Observation]:
    fates = _fates(runs) if runs.base.tests else defaultdict(list)
    yield from (found := list(_by_name(runs, fates)))
    is_held = any(each.holds for each in found)
    red = [each for each in failing(runs.old_tests) if each in failing(runs.base)]
    broken = [each for each in failing(runs.old_tests) if each not in (*red, *failing(runs.own))]
    if red:
        yield could_not(f"the base itself fails {named(red)}")
    # The named tests account for one command at most.
    if len(broken) > any(each.kind != "tests_removed" for each in found) and not is_held:
        yield from (found := list(_by_status(runs, broken)))
        is_held = any(each.holds for each in found)
    if runs.has_code:
        yield from (
            each for each in _what_it_shows(runs) if not ((is_held or red) and each.kind == "passes_without")
        )
