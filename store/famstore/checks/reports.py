"""The JUnit XML that the checks write, as each test's name and how it ended."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from famstore.sandbox import private

PASSED, SKIPPED, FAILED = _ORDER = ("passed", "skipped", "failed")
Tests = dict[str, dict[str, str]]
"""By suite, and then by name."""
_MOST_FILES, _MOST_BYTES = 5000, 64 * 2**20


def _found(top: Path, patterns: tuple[str, ...]) -> list[Path]:
    every = (path.relative_to(top) for pattern in patterns for path in top.glob(pattern))
    return sorted(set(islice(every, _MOST_FILES)))


def clear(top: Path, patterns: tuple[str, ...]) -> None:
    """One that was committed, or that the set-up left, is no result."""
    for path in _found(top, patterns):
        private.remove(top, path)


def _cases(suite: Any, above: tuple[str, ...], top: Path) -> Iterator[tuple[str, str, str]]:
    """Node's runner has cases that are in no suite, and names a file that can't load by its whole path."""
    from junitparser import TestCase, TestSuite

    for case in suite.iterchildren(TestCase):
        where, name = " ".join([*above, case.classname or ""]), case.name or ""
        status = SKIPPED if case.is_skipped else PASSED if case.is_passed else FAILED
        yield where.replace(f"{top}/", "")[:500], name.replace(f"{top}/", "")[:500], status
    for inner in suite.iterchildren(TestSuite):
        yield from _cases(inner, (*above, inner.name or ""), top)


def read(top: Path, patterns: tuple[str, ...]) -> Tests:
    """A report that can't be read names no test. Of tests that share a name, the worst counts."""
    tests: Tests = {}
    for path in _found(top, patterns):
        from junitparser import JUnitXml, JUnitXmlError

        with suppress(JUnitXmlError, SyntaxError, ValueError, LookupError, RecursionError):
            for suite, name, status in _cases(
                JUnitXml.fromstring(private.read(top, path, _MOST_BYTES)), (), top
            ):
                cases = tests.setdefault(suite, {})
                cases[name] = max(status, cases.get(name, PASSED), key=_ORDER.index)
    return tests
