"""One thing that famtui has observed of a change. Its text says what happened, and never why."""

from collections.abc import Iterable

from msgspec import Struct

from famstore.text import listed, one_line

LABELS = {
    "test_disabled": "a failing test is off",
    "old_tests_fail": "old tests fail",
    "key": "a key",
    "conflict_markers": "conflict markers",
    "large_binary": "a large binary",
    "reason": "a reason given",
    "caveat": "author's caveat",
    "no_test": "no test added",
    "changed_expectations": "old tests changed",
    "passes_without": "tests pass without it",
    "tests_removed": "fewer tests",
    "ci": "CI changed",
    "sensitive": "a sensitive path",
    "secret": "maybe a secret",
    "stub": "a stub",
    "skip": "a skip",
    "flaky": "a flaky check",
    "not_compared": "could not compare",
    "hasty": "a hasty approval",
    "pending": "still to be compared",
    "fails_without": "has tests",
    "new_tests": "new tests",
    "added": "an agent's task",
    "guest": "from the forge",
    "note": "",
}
"""Each kind, in the order in which they are told, with its words for a row."""
GOOD_NEWS = ("fails_without", "new_tests")
FOR_THE_REVIEWER = ("changed_expectations", "passes_without")
"""A reviewer who approved before one of these was known is told of it."""


class Observation(Struct, frozen=True):
    kind: str
    text: str
    holds: bool = False
    """Only the operator can let the change land."""

    @property
    def is_a_concern(self) -> bool:
        return self.kind not in (*GOOD_NEWS, "added", "guest", "note")

    @property
    def mark(self) -> str:
        return "!" if self.is_a_concern else "✓" if self.kind in GOOD_NEWS else "·"


def in_order(observations: Iterable[Observation]) -> tuple[Observation, ...]:
    ranks = {kind: number for number, kind in enumerate(LABELS)}
    return tuple(sorted(dict.fromkeys(observations), key=lambda each: ranks.get(each.kind, 0)))


def in_words(observations: Iterable[Observation]) -> str:
    return " ".join(each.text for each in observations)


def named(names: Iterable[str], most: int = 3) -> str:
    """Paths or tests, which an agent has chosen."""
    return listed((f"`{one_line(name, 80)}`" for name in dict.fromkeys(names)), most)
