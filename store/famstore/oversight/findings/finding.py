"""A finding: one cause that needs the operator, why, and the names of its fixes."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct

from famstore.disk.codec import Json
from famstore.disk.packed import Packed
from famstore.oversight import dismissals
from famstore.oversight.findings.items import MESSAGE, Target, id_of, version_of
from famstore.oversight.snapshot.state import Snapshot

T = TypeVar("T")
K = TypeVar("K")

# Questions come first, then the worst.
QUESTION, URGENT, READY, WARNING = SEVERITIES = ("question", "urgent", "ready", "warning")
MARKS = {QUESTION: "?", URGENT: "!!", READY: "✓", WARNING: "!"}
_NOT_BY_WORDS = ("dangerous_command", "expired_lease", "worktree_broken")
_PUBLISHED = (
    "kind",
    "key",
    "id",
    "actor",
    "severity",
    "summary",
    "since",
    "why",
    "fixes",
    "waiting",
    "advice",
)


class Finding(Struct, frozen=True, kw_only=True):
    kind: str
    cause: str
    """With the kind, this is the same from one snapshot to the next for as long as the trouble lasts."""
    title: str
    severity: str
    actor: str
    summary: str
    since: float
    why: str
    fixes: tuple[str, ...]
    targets: Sequence[Target]
    waiting: tuple[str, ...] = ()
    """Who is held up by it."""
    advice: str = ""
    is_fault: bool = True
    """False for what is only the fam's ordinary business."""
    stands_for: tuple[Target, ...] = ()
    """What would have a row of its own, but for this one. No key acts on it here, and more of it ends a snooze."""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.cause}"

    @property
    def id(self) -> str:
        return id_of(self.targets[0])

    @property
    def is_a_prod(self) -> bool:
        """Telling its agents is a fix. The row then rests, and comes back if they don't act."""
        return MESSAGE in self.fixes and self.severity != QUESTION and self.kind not in _NOT_BY_WORDS

    @property
    def fingerprint(self) -> str:
        """Changes when the finding does, and not as it ages."""
        versions = sorted([*map(version_of, self.targets), *map(version_of, self.stands_for)])
        return f"{dismissals.digest(self.key)}-{dismissals.digest(versions)}"

    def as_json(self) -> Json:
        targets = self.targets
        ids = [one.id for one in targets.packed] if isinstance(targets, Packed) else [*map(id_of, targets)]
        return {name: getattr(self, name) for name in _PUBLISHED} | {"ids": ids}


def is_dismissed(snapshot: Snapshot, target: Target) -> bool:
    return dismissals.digest(version_of(target)) in snapshot.dismissed


def grouped(items: Iterable[T], cause: Callable[[T], K]) -> dict[K, list[T]]:
    """One cause is one row, however many items it touched."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(cause(item), []).append(item)
    return groups


def others(names: Iterable[str], actor: str) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if name and name != actor)
